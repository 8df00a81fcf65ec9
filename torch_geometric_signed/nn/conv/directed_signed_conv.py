from typing import Any

from torch import Tensor
from torch_geometric.nn import Linear

from torch_geometric_signed.nn.conv.signed_message_passing import (
    Channels,
    Features,
    SignedMessagePassing,
    weight_of,
)
from torch_geometric_signed.ops import Edges, SignedAdjacency
from torch_geometric_signed.ops.convolve import RelationalLinear
from torch_geometric_signed.ops.edges import NumNodes


class DirectedSignedConv(SignedMessagePassing):
    r"""A convolution that tells apart whom a node trusts and distrusts, and who does so to it.

    With means :math:`m` over the neighbours of each direction and sign (neutral edges are
    ignored):

    .. math::
        x' = W_{in} [m_{in}^+(x) \Vert m_{in}^-(x)] + W_{out} [m_{out}^+(x) \Vert m_{out}^-(x)]
        + W x + b

    A pair ``(x_source, x_target)`` stands for the two node sets of a bipartite graph, whatever the
    tensors hold. Its receivers have no outgoing edges, so that term is absent there, unless
    ``outgoing`` gives its edges: those from the senders to the receivers, without weights.

    Args:
        in_channels: The width of ``x``; a pair for bipartite input; -1 to read it from the input.
        out_channels: The width of the output.
        bias: Whether there is a bias.
        **kwargs: Arguments of ``MessagePassing``, such as ``aggr`` and ``flow``.

    Shapes:
        - **input:** ``x`` ``[N, in_channels]``; the graph; ``edge_sign``, ``edge_weight`` ``[E]``
        - **output:** ``[N, out_channels]``

    Example:
        >>> import torch
        >>> conv = DirectedSignedConv(8, 16)
        >>> conv(torch.randn(3, 8), torch.tensor([[0, 1], [2, 2]]), torch.tensor([1, -1])).shape
        torch.Size([3, 16])
    """

    def __init__(
        self, in_channels: Channels, out_channels: int, bias: bool = True, **kwargs: Any
    ) -> None:
        kwargs.setdefault("aggr", "mean")
        super().__init__(**kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        sender, receiver = self.along_flow(in_channels)
        self.lin_in = Linear(2 * sender if sender > 0 else -1, out_channels, bias=False)
        self.lin_out = Linear(2 * receiver if receiver > 0 else -1, out_channels, bias=False)
        self.lin_root = Linear(receiver, out_channels, bias=bias)

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        edge_weight: Tensor | None = None,
        size: NumNodes = None,
        outgoing: SignedAdjacency | None = None,
    ) -> Tensor:
        is_bipartite = not isinstance(x, Tensor)
        x, x_root, adj = self.orient(x, edge_index, edge_sign, size, edge_weight)
        width = (x if x_root is None else x_root).size(1)
        incoming = weight_of(self.lin_in, 2 * x.size(1))
        root = None if x_root is None else weight_of(self.lin_root, width)
        linear = RelationalLinear(incoming, root, self.lin_root.bias)
        out = self.propagate_linear(adj, x, x_root, edge_weight, linear)
        if x_root is None:
            return out
        linear = RelationalLinear(weight_of(self.lin_out, 2 * width))
        if outgoing is not None:
            return out + self.propagate_linear(outgoing, x, None, None, linear)
        if is_bipartite:
            return out
        return out + self.propagate_linear(adj.flip(), x, None, edge_weight, linear)
