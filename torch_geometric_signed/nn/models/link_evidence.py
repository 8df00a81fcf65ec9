"""What a signed graph says about its nodes and pairs before anything is learned."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_signed.ops import SignedAdjacency, SparseMatrix, low_rank
from torch_geometric_signed.ops.sorted_rows import SortedRows

# The link states without contradiction: one-way in or out, and mutual, by sign.
_STATES = [1, 2, 4, 8, 5, 6, 9, 10]
# Recent edges are those of the latest hundredth, twentieth and quarter.
_HORIZONS = (0.01, 0.05, 0.25)


def edge_channels(weights: bool, times: bool) -> int:
    return weights + times * len(_HORIZONS)


def edge_attributes(data: Data, weights: bool, times: bool) -> Tensor:
    """Return each edge's relative weight and its recency, in units that do not matter."""
    columns = [data.edge_sign.new_zeros(data.num_edges, 0, dtype=torch.float32)]
    if weights:
        weight = data.edge_weight.float()
        columns.append((weight / weight.mean().clamp(min=1e-30)).log1p().unsqueeze(1))
    if times:
        time = data.edge_time
        age = 1 - torch.searchsorted(time.sort().values, time, right=True) / max(1, len(time))
        columns.append((-age.unsqueeze(1) / age.new_tensor(_HORIZONS)).exp())
    return torch.cat(columns, dim=1)


class LinkEvidence:
    """Node statistics, and low-rank evidence for pairs, of one visible graph.

    Args:
        adj: The graph.
        edge_attr: ``[num_edges, k]`` numbers that are summed by direction and sign.
        rank: The rank of the factorisations, or 0 for none.
    """

    def __init__(self, adj: SignedAdjacency, edge_attr: Tensor, rank: int) -> None:
        self.adj, self.edge_attr = adj, edge_attr
        edges = SparseMatrix(adj.source, adj.target, adj.size)  # Unlike adj's own, it is let go.
        positive = (adj.edge_sign > 0).float()
        self.mean = ((positive.sum() + 1) / (positive.numel() + 2)).logit()
        self.tendencies, residual = _tendencies(adj, positive, self.mean)
        del positive
        self.terms: list[low_rank.Bilinear] = []
        if rank:
            matrix = edges.with_value(residual.mul_(2))
            for source in (edges, matrix):
                self.terms += low_rank.two_sided_votes(matrix, low_rank.factorise([source], rank))
            place = low_rank.factorise([edges, edges.t()], rank).rows
            self.terms += low_rank.two_sided_votes(matrix, low_rank.Bilinear(place, place))
        if edge_attr.size(1):
            self.rows, self.order = SortedRows.of(adj.source, adj.target, adj.size)

    @staticmethod
    def channels(edge_channels: int, rank: int) -> tuple[int, int]:
        """Return the widths of :meth:`of_nodes` and :meth:`of_pairs`."""
        return 16 + 4 * edge_channels, 1 + 12 * bool(rank) + 2 * edge_channels

    def of_nodes(self) -> Tensor:
        """Return links by state, degrees by direction and sign, tendencies, and edge attributes."""
        sides = (self.adj, self.adj.flip())
        counts = [self.adj.neighborhoods().state_counts()[:, _STATES]]
        counts += [side.degree()[:, :2] for side in sides]
        for side in sides if self.edge_attr.size(1) else ():
            total = self.edge_attr.new_zeros(side.size[1] * 3, self.edge_attr.size(1))
            total.index_add_(0, side.target * 3 + side.relation(), self.edge_attr)
            counts.append(3 * total.unflatten(0, (-1, 3))[:, :2].flatten(1))
        return torch.cat([torch.cat(counts, dim=1).log1p(), self.tendencies], dim=1)

    def of_pairs(self, pairs: Tensor) -> Tensor:
        """Return the tendencies' logit, similar nodes' votes, and the reverse edge's attributes."""
        logit = self.mean + self.tendencies[pairs[0], :1] + self.tendencies[pairs[1], 1:2]
        reverse = self.edge_attr.new_zeros(pairs.size(1), 2, self.edge_attr.size(1))
        if self.edge_attr.size(1):
            found, entry = self.rows.find(pairs[1], pairs[0])
            edge = self.order[entry]
            reverse[found, (self.adj.edge_sign[edge] < 0).long()] = 2 * self.edge_attr[edge]
        return torch.cat([logit, low_rank.evaluate(self.terms, pairs), reverse.flatten(1)], dim=1)


def _tendencies(
    adj: SignedAdjacency, positive: Tensor, mean: Tensor, sweeps: int = 4
) -> tuple[Tensor, Tensor]:
    """Fit ``logit = mean + source's kindness + target's standing`` with a unit ridge penalty.

    Returns both numbers with their precisions for each node, and each edge's residual.
    """
    ends, logit = (adj.source, adj.target), mean.expand_as(positive)
    effect, precision = (positive.new_zeros(2, adj.size[0]) for _ in range(2))
    for _ in range(sweeps):
        for side, end in enumerate(ends):  # One damped Newton step for all nodes at once.
            p = logit.sigmoid()
            precision[side].zero_().scatter_add_(0, end, p * (1 - p))
            slope = effect[side].neg().scatter_add_(0, end, positive - p)
            step = (slope / (precision[side] + 1)).clamp_(-1, 1)
            effect[side] += step
            logit = logit + step.index_select(0, end)
    return torch.cat([effect, precision.log1p()]).t(), positive - logit.sigmoid()
