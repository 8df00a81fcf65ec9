from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.nn import Linear
from torch_geometric.nn.resolver import activation_resolver

from torch_geometric_signed.nn.conv.signed_message_passing import SignedMessagePassing
from torch_geometric_signed.ops import Edges, SignedAdjacency
from torch_geometric_signed.ops.edges import (
    NumNodes,
    check_edge_index,
    check_per_edge,
    checked_nodes,
)
from torch_geometric_signed.ops.histogram import distance_bin, distance_histogram


def polarity(adj: SignedAdjacency, smoothing: float, dtype: torch.dtype = torch.float32) -> Tensor:
    """Return SiNP eq. 1 from each node's incoming edges, as ``[num_nodes, 2]``."""
    count = adj.degree()[:, :2].to(dtype) + smoothing
    return (count.sum(dim=1, keepdim=True) / count).log()


class PolarityEncoding(SignedMessagePassing):
    r"""Encode how far a node's polarity lies from that of a set of target nodes.

    This is SiNP eq. 1 to 5. From a node's incoming edges, counted by sign, and a smoothing
    :math:`s`:

    .. math::
        p^\pm = -\ln \frac{d^\pm + s}{d^+ + d^- + 2s}, \quad
        \gamma_{ij} = \Vert p_i - p_j \Vert_2, \quad
        h_i = \sigma(W \, \mathrm{aggr}_{j \in T} \, \mathrm{onehot}(\gamma_{ij}) + b)

    The target set :math:`T` is chosen by :meth:`forward`'s ``target``. No N x N matrix is built.
    In a bipartite graph a sender's polarity comes from its outgoing edges.

    Args:
        out_channels: The width of the output.
        num_bins: The length of the one-hot code of a distance.
        max_distance: The bins divide the distances up to this evenly; the last takes the rest.
        smoothing: Added to both counts, so that polarities are finite.
        act: The activation :math:`\sigma`, or its name.
        **kwargs: Arguments of ``MessagePassing``; ``aggr`` (``"mean"`` by default) is the fusion.

    Example:
        >>> encode = PolarityEncoding(8)
        >>> edge_index, edge_sign = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([1, -1, 1])
        >>> encode(edge_index, edge_sign).shape
        torch.Size([3, 8])
        >>> encode(edge_index, edge_sign, target=torch.tensor([[0], [2]])).shape
        torch.Size([1, 8])
    """

    def __init__(
        self,
        out_channels: int,
        *,
        num_bins: int = 16,
        max_distance: float = 4.0,
        smoothing: float = 1.0,
        act: str | Callable[[Tensor], Tensor] | None = "relu",
        **kwargs: Any,
    ) -> None:
        if min(num_bins, max_distance, smoothing) <= 0:
            raise ValueError("'num_bins', 'max_distance' and 'smoothing' must be positive")
        kwargs.setdefault("aggr", "mean")
        super().__init__(**kwargs)
        self.out_channels, self.num_bins = out_channels, num_bins
        self.max_distance, self.smoothing = max_distance, smoothing
        self.lin = Linear(num_bins, out_channels)
        self.act = torch.nn.Identity() if act is None else activation_resolver(act)

    def forward(
        self,
        edge_index: Edges,
        edge_sign: Tensor | None = None,
        edge_weight: Tensor | None = None,
        size: NumNodes = None,
        *,
        target: Tensor | None = None,
        node: Tensor | None = None,
        histogram: Tensor | None = None,
    ) -> Tensor:
        """Return ``[num_nodes, out_channels]``, or one row for each pair of ``target``.

        Args:
            edge_index: The graph.
            edge_sign: The sign of each edge.
            edge_weight: Scales each neighbour's code; the degrees stay counts.
            size: The number of nodes, or a pair for a bipartite graph. Give it with plain edge
                tensors whose last nodes may have no edges.
            target: ``None`` for each node's in-neighbours; ``[T]`` for one set of nodes, which
                all nodes are compared with; or ``[2, P]`` for pairs (eq. 4).
            node: With pairs, the node to encode for each one; by default its first.
            histogram: The result of :meth:`histogram`, if that was computed beforehand.
        """
        if histogram is not None:
            return self.encode(histogram)
        if node is not None and (target is None or target.dim() != 2):
            raise ValueError("'node' needs pairs as the 'target'")
        if edge_weight is not None and target is not None:
            raise ValueError("'edge_weight' applies only when the targets are the neighbours")
        _, _, adj = self.orient(None, edge_index, edge_sign, size, edge_weight)
        is_bipartite = isinstance(size, (tuple, list)) or adj.size[0] != adj.size[1]
        if target is None:
            return self.encode(self.histogram(adj, is_bipartite, edge_weight))
        senders, receivers = self._polarities(adj, is_bipartite)
        if target.dim() == 1:
            code = self._among_nodes(receivers, _rows(senders, target, "target"))
        else:
            check_edge_index(target, "target")
            polarities = self.along_flow((senders, receivers))
            first, second = (_rows(polarities[k], target[k], "target") for k in range(2))
            check_per_edge("node", node, target.size(1))
            own = first if node is None else _rows(polarities[0], node, "node")
            codes = [self._code(self._bin(own, end)) for end in (first, second)]
            code = self.aggr_module(torch.stack(codes, dim=1), dim=1).squeeze(1)
        return self.encode(code)

    def histogram(
        self, adj: SignedAdjacency, is_bipartite: bool = False, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return eq. 3: each node's fused distances to its in-neighbours, ``[n, num_bins]``."""
        build = partial(self._among_neighbors, adj, is_bipartite, edge_weight)
        options = (self.num_bins, self.max_distance, self.smoothing, self.reduce, is_bipartite)
        is_fixed = edge_weight is None and self.is_fused
        return adj.derived((*options, self.lin.weight.dtype), build) if is_fixed else build()

    def encode(self, histogram: Tensor) -> Tensor:
        """Return eq. 5."""
        return self.act(self.lin(histogram))

    def polarity(self, adj: SignedAdjacency) -> Tensor:
        """Return eq. 1, from incoming edges: ``[num_nodes, 2]`` with :math:`p^+` first."""
        dtype = torch.promote_types(self.lin.weight.dtype, torch.float32)
        return polarity(adj, self.smoothing, dtype)

    def _polarities(self, adj: SignedAdjacency, is_bipartite: bool) -> tuple[Tensor, Tensor]:
        receivers = self.polarity(adj)
        return self.polarity(adj.flip()) if is_bipartite else receivers, receivers

    def _bin(self, a: Tensor, b: Tensor) -> Tensor:
        return distance_bin(a, b, self.max_distance / self.num_bins, self.num_bins)

    def _code(self, bins: Tensor) -> Tensor:
        return one_hot(bins, self.num_bins).to(self.lin.weight.dtype)

    def _among_neighbors(
        self, adj: SignedAdjacency, is_bipartite: bool, edge_weight: Tensor | None
    ) -> Tensor:
        senders, receivers = self._polarities(adj, is_bipartite)
        bins = self._bin(senders.index_select(0, adj.source), receivers.index_select(0, adj.target))
        if not self.is_fused:
            # Each edge sends the one-hot row of its bin.
            table = self._code(torch.arange(self.num_bins, device=bins.device))
            return self.scatter(table, bins, adj.target, adj.size[1], edge_weight)
        weight = senders.new_ones(1).expand_as(bins) if edge_weight is None else edge_weight
        total = senders.new_zeros(adj.size[1] * self.num_bins)
        slot = bins.add(adj.target, alpha=self.num_bins)
        total = total.scatter_add(0, slot, weight.to(total.dtype)).view(-1, self.num_bins)
        if self.reduce == "mean":
            total = total / adj.edge_counts().sum(dim=1, keepdim=True).clamp(min=1)
        return total.to(self.lin.weight.dtype)

    def _among_nodes(self, points: Tensor, targets: Tensor) -> Tensor:
        if self.aggr not in ("sum", "add", "mean"):
            raise ValueError("A set of target nodes needs aggr='sum' or 'mean'")
        width = self.max_distance / self.num_bins
        total = distance_histogram(points, targets, width, self.num_bins).to(points.dtype)
        divisor = max(1, targets.size(0)) if self.reduce == "mean" else 1
        return (total / divisor).to(self.lin.weight.dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.out_channels}, num_bins={self.num_bins})"


def _rows(table: Tensor, index: Tensor, name: str) -> Tensor:
    return table.index_select(0, checked_nodes(index, table.size(0), name))
