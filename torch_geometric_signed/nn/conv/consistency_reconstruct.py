from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.nn.conv.signed_message_passing import Features, SignedMessagePassing
from torch_geometric_signed.ops import Edges, SignedAdjacency
from torch_geometric_signed.ops.edges import NumNodes


class ConsistencyReconstruct(SignedMessagePassing):
    r"""Keep the signs that agree with the nodes' embeddings and make the others neutral.

    This is ESSRec's reconstruction. With :math:`s` the cosine of an edge's two ends (eq. 4), a
    positive edge with :math:`s \ge \beta` is *similar* (+1), a negative edge with
    :math:`s < \beta` is *dissimilar* (-1), and every other edge is *neutral* (0). A zero vector
    has similarity 0. Signs have no gradient; :meth:`similarity` has one.

    Args:
        beta: The least similarity that counts as high.
        **kwargs: Arguments of ``MessagePassing``.

    Shapes:
        - **input:** ``x`` ``[N, channels]``, the graph, ``edge_sign`` ``[E]``
        - **output:** signs ``[E]`` in the order of the edges, of ``edge_sign``'s type if given

    Example:
        >>> x = torch.tensor([[1.0, 0.0], [2.0, 1.0], [-1.0, 0.0]])
        >>> edge_index = torch.tensor([[0, 0, 0, 0], [1, 2, 1, 2]])
        >>> ConsistencyReconstruct()(x, edge_index, torch.tensor([1, 1, -1, -1]))
        tensor([ 1,  0,  0, -1])
    """

    def __init__(self, beta: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.beta = beta
        self.fuse = type(self).edge_update is ConsistencyReconstruct.edge_update

    def forward(
        self, x: Features, edge_index: Edges, edge_sign: Tensor | None = None, size: NumNodes = None
    ) -> Tensor:
        with torch.no_grad():
            senders, receivers, adj = self.orient(x, edge_index, edge_sign, size)
            is_high = self._cosine(senders, receivers, adj) >= self.beta
        out = adj.edge_sign * (is_high == (adj.edge_sign > 0))
        return out.to(torch.long if edge_sign is None else edge_sign.dtype)

    def similarity(
        self, x: Features, edge_index: Edges, edge_sign: Tensor | None = None, size: NumNodes = None
    ) -> Tensor:
        """Return the cosine of each edge's two ends."""
        return self._cosine(*self.orient(x, edge_index, edge_sign, size))

    def _cosine(self, senders: Tensor, receivers: Tensor, adj: SignedAdjacency) -> Tensor:
        unit_senders = _unit(senders)
        unit_receivers = unit_senders if receivers is senders else _unit(receivers)
        if self.is_fused:
            return adj.pattern().sampled_dot(unit_receivers, unit_senders)
        edge_index = torch.stack(self.along_flow((adj.source, adj.target)))
        # edge_updater_type: (x: Tuple[Tensor, Tensor])
        return self.edge_updater(edge_index, x=self.along_flow((unit_senders, unit_receivers)))

    def edge_update(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return (x_i * x_j).sum(dim=-1)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(beta={self.beta})"


def _unit(x: Tensor) -> Tensor:
    length = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    return x / length.masked_fill(length == 0, 1)
