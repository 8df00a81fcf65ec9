"""The model ``rating = mean + user's offset + item's offset``, and what it leaves over.

Ratings should have a spread of about 1.
"""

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
    pair_rows,
)
from torch_geometric_signed.graph import WRITES
from torch_geometric_signed.ops import RatingMatrix, SparseMatrix

_SHRINKAGE = 5.0
_LEVELS = 6


class OffsetFit(NamedTuple):
    user: Tensor
    item: Tensor
    residual: SparseMatrix  # Users by items.


def fit_offsets(graph: VisibleGraph) -> OffsetFit:
    ratings = graph.ratings()
    user, item = ratings.offsets(_SHRINKAGE, _SHRINKAGE)
    index = torch.stack([ratings.rated.row, ratings.rated.col])
    of_user, of_item = pair_rows(user, item, index)
    residual = ratings.rating - (ratings.mean + of_user + of_item)
    return OffsetFit(user, item, ratings.rated.with_value(residual))


@dataclass(frozen=True)
class RatingBaseline(PairFeature):
    """The sum of the user's and the item's offset."""

    @property
    def columns(self) -> list[str]:
        return ["offsets"]

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(_sum_of_offsets, *graph.shared(fit_offsets)[:2])


def _sum_of_offsets(user: Tensor, item: Tensor, pairs: Tensor) -> Tensor:
    return torch.add(*pair_rows(user, item, pairs)).unsqueeze(1)


@dataclass(frozen=True)
class RatingStatistics(NodeFeature):
    """The ratings of each ``"user"`` or each ``"item"``, and the other ends of those ratings."""

    node_type: str

    @property
    def columns(self) -> list[str]:
        own = ["offset", "count", "rarity", "mean", "spread", "skew"]
        others = names(["others", "residual_by_others"], ["offset", "count"])
        return [*own, *names(["level"], range(_LEVELS)), *others]

    def compute(self, graph: VisibleGraph) -> Tensor:
        is_user, residual = self.node_type == "user", graph.shared(fit_offsets).residual
        residual = residual if is_user else residual.t()
        own, others = graph.shared(_statistics, is_user), graph.shared(_statistics, not is_user)
        others = others[:, :2] - others[:, :2].mean(dim=0)
        sums = torch.cat([residual.with_value(None).matmul(others), residual.matmul(others)], dim=1)
        return torch.cat([own, sums / (residual.row_counts().unsqueeze(1) + 2)], dim=1)


@dataclass(frozen=True)
class Unrated(NodeFeature):
    """Whether a user or an item has no rating, and neither any ``links`` nor ``authors``."""

    node_type: str
    links: bool = False
    authors: bool = False

    @property
    def columns(self) -> list[str]:
        return ["unrated"]

    def compute(self, graph: VisibleGraph) -> Tensor:
        ratings, links = graph.ratings(), graph.adjacency()
        is_unrated = (ratings.user_count if self.node_type == "user" else ratings.item_count) == 0
        if self.node_type == "user" and self.links:
            is_unrated &= ~(links.degree() + links.flip().degree()).any(dim=1)
        if self.node_type == "item" and self.authors:
            is_unrated[graph.data[WRITES].edge_index[1]] = False
        return is_unrated.unsqueeze(1)


def _statistics(graph: VisibleGraph, of_users: bool) -> Tensor:
    ratings, fit = graph.ratings(), graph.shared(fit_offsets)
    offset, residual = (fit.user, fit.residual) if of_users else (fit.item, fit.residual.t())
    node, n, value = residual.row.long(), residual.row_counts().float(), residual.values()

    def total(values: Tensor) -> Tensor:
        return torch.zeros_like(offset).scatter_add_(0, node, values)

    spread = ((total(value.square()) + 1) / (n + 2)).sqrt()
    skew = (total(value**3) / (n + 3)).asinh()
    mean = total(ratings.rating - ratings.mean) / (n + 1)
    columns = torch.stack([2 * offset, n.log1p() / 2, (n + 1).rsqrt(), mean, spread, skew], dim=1)
    return torch.cat([columns, _unusual_levels(ratings, node, n.unsqueeze(1))], dim=1)


def _unusual_levels(ratings: RatingMatrix, node: Tensor, count: Tensor) -> Tensor:
    """Return each node's histogram less everyone's; a rating between two levels counts for both."""
    low, high = ratings.bounds()
    level = (ratings.rating - low) / (high - low).clamp(min=1e-6) * (_LEVELS - 1)
    below = level.floor().clamp_(max=_LEVELS - 2)
    slot, above = below.long().add_(node, alpha=_LEVELS), level.sub_(below)
    histogram = count.new_zeros(len(count) * _LEVELS).scatter_add_(0, slot, 1 - above)
    histogram = histogram.scatter_add_(0, slot + 1, above).view(-1, _LEVELS)
    usual = histogram.sum(dim=0) / max(1, len(node))
    return 3 * (histogram - count * usual) / (count + 2)
