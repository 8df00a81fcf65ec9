from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from torch_geometric_signed.nn.conv.signed_message_passing import (
    Channels,
    Features,
    SignedMessagePassing,
)
from torch_geometric_signed.ops import Edges
from torch_geometric_signed.ops.edges import NumNodes


class NeutralConv(SignedMessagePassing):
    r"""The neutral embedding of ESSRec: what a user tolerates.

    With means :math:`m^+`, :math:`m^-` and :math:`m^0` over positive, negative and neutral
    in-neighbours, the first layer is eq. 6 and a deeper layer, which has no parameters, is
    eq. 10 with our self term:

    .. math::
        O' = W [m^0(x) \Vert x], \qquad
        O' = O + (m^+(O) + m^-(O) + m^0(P + N + O)) / 5

    :math:`P` and :math:`N` are the halves of :class:`BalancedSignedConv`'s output.

    Args:
        in_channels: The width of ``x`` in a first layer and of each third in a deeper one; a pair
            for bipartite input; -1 to read it from the first input.
        out_channels: The width of the output.
        first_aggr: Whether the input is plain features, and not ``[P, N, O]``.
        bias: Whether the first layer has a bias.
        self_term: Whether a node's own features enter its output.
        **kwargs: Arguments of ``MessagePassing``, such as ``aggr`` and ``flow``.

    Shapes:
        - **input:** ``x`` ``[N, in_channels]`` if ``first_aggr``, else ``[N, 3 * in_channels]``;
          the graph; ``edge_sign`` and ``edge_weight`` ``[E]``
        - **output:** ``[N, out_channels]``

    Example:
        >>> conv = NeutralConv(1, 1, first_aggr=False)
        >>> x = torch.tensor([[1.0, 2.0, 7.0], [0.0, 0.0, 1.0]])
        >>> conv(x, torch.tensor([[0], [1]]), torch.tensor([0])).flatten()
        tensor([7., 3.])
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        first_aggr: bool,
        bias: bool = True,
        *,
        self_term: bool = True,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("aggr", "mean")
        super().__init__(**kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.first_aggr, self.self_term = first_aggr, self_term

        sender, receiver = self.along_flow(in_channels)
        if first_aggr:
            self.lin_l = Linear(sender, out_channels, bias=bias and not self_term)
            self.lin_r = Linear(receiver, out_channels, bias=bias) if self_term else None
        elif {sender, receiver} - {-1, out_channels}:
            raise ValueError("A deeper layer has no weights, so it keeps its width")

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        edge_weight: Tensor | None = None,
        size: NumNodes = None,
    ) -> Tensor:
        x, x_root, adj = self.orient(x, edge_index, edge_sign, size, edge_weight)
        x_root = x_root if self.self_term else None
        if self.first_aggr:
            weight = (adj.edge_sign == 0).to(x.dtype)
            weight = weight if edge_weight is None else weight * edge_weight
            out = self.lin_l(self.propagate_relations(adj, x, weight, 3, combine=True).squeeze(1))
            if self.lin_r is None:
                return out
            if x_root is None:
                return out if self.lin_r.bias is None else out + self.lin_r.bias
            return out + self.lin_r(x_root)

        if x.size(1) != 3 * self.out_channels:
            raise ValueError(f"Expected 3 * {self.out_channels} channels, got {x.size(1)}")
        balanced, unbalanced, neutral = x.chunk(3, dim=1)
        by_relation = torch.stack([neutral, neutral, balanced + unbalanced + neutral], dim=1)
        total = self.propagate_relations(adj, by_relation, edge_weight, 3, combine=True).squeeze(1)
        return total / 5 if x_root is None else x_root.chunk(3, dim=1)[2].add(total, alpha=0.2)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"first_aggr={self.first_aggr})"
        )
