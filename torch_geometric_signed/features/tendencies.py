"""The logistic model ``logit = mean + source's kindness + target's standing``."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.features.base import NodeFeature, PairFeature, PairLookup, VisibleGraph

_SWEEPS = 4


class TendencyFit(NamedTuple):
    mean: Tensor
    effect: Tensor  # [2, num_nodes]: kindness and standing.
    precision: Tensor  # The same shape: the curvature of the likelihood in each.
    residual: Tensor  # For each edge, its sign less the expected sign.


def fit_tendencies(graph: VisibleGraph) -> TendencyFit:
    """Fit the model with a unit ridge penalty."""
    adj = graph.adjacency()
    positive = (adj.edge_sign > 0).float()
    mean = ((positive.sum() + 1) / (positive.numel() + 2)).logit()
    effect, precision = (positive.new_zeros(2, adj.size[0]) for _ in range(2))
    logit = mean.expand_as(positive)
    for _ in range(_SWEEPS):
        # One damped Newton step for all sources at once, and then one for all targets.
        for side, end in enumerate((adj.source, adj.target)):
            p = logit.sigmoid()
            precision[side].zero_().scatter_add_(0, end, p * (1 - p))
            slope = effect[side].neg().scatter_add_(0, end, positive - p)
            step = (slope / (precision[side] + 1)).clamp_(-1, 1)
            effect[side] += step
            logit = logit + step.index_select(0, end)
    return TendencyFit(mean, effect, precision, (positive - logit.sigmoid()).mul_(2))


@dataclass(frozen=True)
class Tendencies(NodeFeature):
    """Half of a node's kindness as a source and its standing as a target, and how sure both are."""

    @property
    def columns(self) -> list[str]:
        return ["kindness", "standing", "kindness_precision", "standing_precision"]

    def compute(self, graph: VisibleGraph) -> Tensor:
        fit = graph.shared(fit_tendencies)
        return torch.cat([fit.effect, fit.precision.log1p()]).t() / 2


@dataclass(frozen=True)
class TendencyLogit(PairFeature):
    """The logit that a pair is positive, by its source's kindness and its target's standing."""

    @property
    def columns(self) -> list[str]:
        return ["tendency_logit"]

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(sum_of_effects, *graph.shared(fit_tendencies)[:2])


def sum_of_effects(mean: Tensor, effect: Tensor, pairs: Tensor) -> Tensor:
    return (mean + effect[0, pairs[0]] + effect[1, pairs[1]]).unsqueeze(1)
