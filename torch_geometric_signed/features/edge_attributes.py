"""The weights and times of edges, in a form in which their units do not matter."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_signed.features.base import (
    Feature,
    NodeFeature,
    PairFeature,
    PairLookup,
    VisibleGraph,
    names,
)
from torch_geometric_signed.features.degrees import DIRECTIONS, SIGNS
from torch_geometric_signed.ops.sorted_rows import SortedRows

# Recent edges are those of the latest hundredth, twentieth and quarter.
_HORIZONS = (0.01, 0.05, 0.25)


@dataclass(frozen=True)
class _OfAttributes(Feature):
    weights: bool = False
    times: bool = False

    @property
    def attributes(self) -> list[str]:
        return ["weight"] * self.weights + names(["recency"], _HORIZONS) * self.times


def _attributes(graph: VisibleGraph, weights: bool, times: bool) -> Tensor:
    """Return each edge's weight relative to the mean, and its recency by rank."""
    columns = []
    if weights:
        weight = graph.data.edge_weight.float()
        columns.append((weight / weight.mean().clamp(min=1e-30)).log1p().unsqueeze(1))
    if times:
        time = graph.data.edge_time
        age = 1 - torch.searchsorted(time.sort().values, time, right=True) / max(1, len(time))
        columns.append((-age.unsqueeze(1) / age.new_tensor(_HORIZONS)).exp())
    return torch.cat(columns, dim=1)


class AttributeSums(_OfAttributes, NodeFeature):
    """The logarithms of a node's summed ``weights`` and recencies, by direction and sign."""

    @property
    def columns(self) -> list[str]:
        return names(DIRECTIONS, SIGNS, self.attributes)

    def compute(self, graph: VisibleGraph) -> Tensor:
        values, sums = graph.shared(_attributes, self.weights, self.times), []
        for side in (graph.adjacency(), graph.adjacency().flip()):
            total = values.new_zeros(side.size[1] * 3, values.size(1))
            total.index_add_(0, side.target * 3 + side.relation(), values)
            sums.append(total.unflatten(0, (-1, 3))[:, :2].flatten(1))
        return (3 * torch.cat(sums, dim=1)).log1p() / 2


class ReverseAttributes(_OfAttributes, PairFeature):
    """The weight and recency of the edge from a pair's target to its source, under its sign."""

    @property
    def columns(self) -> list[str]:
        return names(["reverse"], SIGNS, self.attributes)

    def compute(self, graph: VisibleGraph) -> PairLookup:
        adj, values = graph.adjacency(), graph.shared(_attributes, self.weights, self.times)
        rows, order = SortedRows.of(adj.source, adj.target, adj.size)
        return PairLookup(_of_reverse_edges, rows, adj.edge_sign[order] < 0, values[order])


def _of_reverse_edges(
    edges: SortedRows, is_negative: Tensor, values: Tensor, pairs: Tensor
) -> Tensor:
    out = values.new_zeros(pairs.size(1), 2, values.size(1))
    found, edge = edges.find(pairs[1], pairs[0])
    out[found, is_negative[edge].long()] = 2 * values[edge]
    return out.flatten(1)
