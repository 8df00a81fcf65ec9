"""What the visible links' signed weights say, in units of their root mean square."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.features.base import (
    NodeFeature,
    PairFeature,
    PairLookup,
    VisibleGraph,
    names,
)
from torch_geometric_signed.features.degrees import DIRECTIONS, SIGNS
from torch_geometric_signed.features.tendencies import sum_of_effects
from torch_geometric_signed.ops.paths import Neighborhoods

_SWEEPS, _RIDGE = 4, 2.0


class WeightFit(NamedTuple):
    """The model ``signed weight = mean + source's offset + target's offset``."""

    mean: Tensor
    effect: Tensor  # [2, num_nodes]: the offsets as a source and as a target.
    value: Tensor  # Each edge's signed weight.
    residual: Tensor


def fit_weights(graph: VisibleGraph) -> WeightFit:
    adj = graph.adjacency()
    value = graph.data.edge_weight.float() * adj.edge_sign
    value = value / value.square().mean().sqrt().nan_to_num().clamp(min=1e-30)
    mean = value.mean().nan_to_num()
    effect, residual = value.new_zeros(2, adj.size[0]), value - mean
    ends = [(end, end.bincount(minlength=adj.size[0])) for end in (adj.source, adj.target)]
    for _ in range(_SWEEPS):
        for side, (end, count) in enumerate(ends):
            step = (-_RIDGE * effect[side]).index_add_(0, end, residual) / (count + _RIDGE)
            effect[side] += step
            residual = residual - step[end]
    return WeightFit(mean, effect, value, residual)


@dataclass(frozen=True)
class WeightBaseline(PairFeature):
    """The mean signed weight, plus the shrunk offsets of a pair's source and of its target."""

    @property
    def columns(self) -> list[str]:
        return ["weight_baseline"]

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(sum_of_effects, *graph.shared(fit_weights)[:2])


@dataclass(frozen=True)
class WeightStatistics(NodeFeature):
    """A node's two offsets, and the mean and mean square of its weights by direction and sign."""

    @property
    def columns(self) -> list[str]:
        moments = names(DIRECTIONS, SIGNS, ["mean_weight", "mean_square_weight"])
        return ["given_offset", "received_offset", *moments]

    def compute(self, graph: VisibleGraph) -> Tensor:
        fit, adj = graph.shared(fit_weights), graph.adjacency()
        powers = torch.stack([fit.value.abs(), fit.value.square() / 2], dim=1)
        columns = [1.5 * fit.effect.t()]
        for side in (adj, adj.flip()):
            total = powers.new_zeros(side.size[1] * 3, 2)
            total.index_add_(0, side.target * 3 + side.relation(), powers)
            mean = total.unflatten(0, (-1, 3)) / (side.degree().unsqueeze(2) + 0.5)
            columns.append(mean[:, :2].flatten(1))
        return _bounded(torch.cat(columns, dim=1))


@dataclass(frozen=True)
class WeightPaths(PairFeature):
    """How far the reverse link and the links to common neighbours exceed their baselines.

    For a common neighbour, each end has the residual of its link to it, that of the link from it,
    and the number 1. The products of one end's numbers with the other's are summed, and averaged.
    """

    @property
    def columns(self) -> list[str]:
        numbers = ["given", "received", "linked"]
        products = names(["residual_sum", "residual_mean"], names(numbers, numbers)[:-1])
        return [*products, "reverse_residual", "reverse_weight"]

    def compute(self, graph: VisibleGraph) -> PairLookup:
        fit, adj = graph.shared(fit_weights), graph.adjacency()
        links = adj.neighborhoods()
        # For each link: its three numbers, and the weight of its incoming edge.
        values = fit.value.new_tensor([0, 0, 1, 0]).repeat(len(links.keys), 1)
        edge, entry = links.find(adj.source, adj.target)
        values[entry, 0] = fit.residual[edge]
        edge, entry = links.find(adj.target, adj.source)
        values[entry, 1], values[entry, 3] = fit.residual[edge], fit.value[edge]
        return PairLookup(_along_paths, links, values)


def _along_paths(links: Neighborhoods, values: Tensor, pairs: Tensor) -> Tensor:
    sums, reverse = values.new_zeros(pairs.size(1), 9), values.new_zeros(pairs.size(1), 2)
    for pair, first, second, _ in links.intersect(pairs[0], links, pairs[1]):
        products = (values[first, :3, None] * values[second, None, :3]).flatten(1)
        sums.index_add_(0, pair, products * links.damping[links.column(first), None].sqrt())
    found, entry = links.find(pairs[0], pairs[1])
    reverse[found] = values[entry, 1::2]
    means = sums[:, :8] / (sums[:, 8:] + 0.5)
    return torch.cat([(2 * sums[:, :8]).asinh(), _bounded(3 * means), _bounded(1.5 * reverse)], 1)


def _bounded(x: Tensor) -> Tensor:
    """Leave usual values nearly as they are, and compress the outliers of heavy-tailed weights."""
    return 4 * (x / 4).asinh()
