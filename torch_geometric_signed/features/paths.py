from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_signed.features.base import PairFeature, PairLookup, VisibleGraph, names
from torch_geometric_signed.ops.paths import Neighborhoods

#: A step goes along (>) or against (<) a positive or a negative edge.
STEPS = ("+>", "->", "<+", "<-")


@dataclass(frozen=True)
class Paths(PairFeature):
    """The counts of :class:`~torch_geometric_signed.nn.PairEncoding`, scaled for a network.

    The damped counts are given both as logarithms and as the roots of their shares.
    """

    budget: int | None = 256

    @property
    def columns(self) -> list[str]:
        out = ["reverse_positive", "reverse_negative", *names(["triads"], STEPS, STEPS)]
        for length in (2,) if self.budget == 0 else (2, 3):
            out += [*names(["paths", "share"], *[STEPS] * length), f"paths_of_{length}"]
        return out

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(_scaled_counts, graph.adjacency().neighborhoods(), self.budget)


def _scaled_counts(graph: Neighborhoods, budget: int | None, pairs: Tensor) -> Tensor:
    reverse, triads, *damped = graph.pair_counts(pairs, budget).tensor_split([2, 18, 34], dim=1)
    out = [2 * reverse, triads.log1p()]
    for paths in damped[: 1 if budget == 0 else 2]:
        total = paths.sum(dim=1, keepdim=True)
        out += [(3 * paths).log1p() * 0.7, 2 * (paths / (total + 0.1)).sqrt(), total.log1p()]
    return torch.cat(out, dim=1)
