"""What the users' links add to their ratings."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_signed.features import low_rank
from torch_geometric_signed.features.base import (
    NodeFeature,
    PairFeature,
    PairLookup,
    VisibleGraph,
    names,
)
from torch_geometric_signed.features.degrees import DIRECTIONS, SIGNS
from torch_geometric_signed.features.ratings import fit_offsets
from torch_geometric_signed.nn import ConsistencyReconstruct
from torch_geometric_signed.ops import SignedAdjacency, aggregate
from torch_geometric_signed.ops.sorted_rows import SortedRows

# A user's links or an item's raters that one pair looks through.
_LIMIT = 512
_KINDS = ("similar", "dissimilar", "neutral_trusted", "neutral_distrusted", "fans", "foes")


def reconstructed_links(graph: VisibleGraph, rank: int, beta: float | None) -> SignedAdjacency:
    """Return the links, with those made neutral that the users' tastes contradict."""
    links = graph.adjacency()
    if beta is None:
        return links
    return links.with_sign(
        ConsistencyReconstruct(beta)(graph.shared(low_rank.tastes, rank).rows, links)
    )


@dataclass(frozen=True)
class NeighborOffsets(NodeFeature):
    """By sign and direction, a user's degree, and the neighbours' mean offset and activity."""

    @property
    def columns(self) -> list[str]:
        return names(SIGNS, DIRECTIONS, ["degree", "offset", "activity"])

    def compute(self, graph: VisibleGraph) -> Tensor:
        offset, count = graph.shared(fit_offsets).user, graph.ratings().user_count
        x = torch.stack([4 * offset * count / (count + 3), count.log1p() / 2], dim=1)
        columns = []
        for side in (graph.adjacency(), graph.adjacency().flip()):
            degree = side.degree()[:, :2].unsqueeze(2)
            mean = aggregate(x, side, reduce="sum", num_relations=2) / (degree + 2)
            columns += [degree.log1p() / 2, mean]
        return torch.cat(columns, dim=2).flatten(1)


@dataclass(frozen=True)
class NeighborRatings(PairFeature):
    """How each kind of a user's neighbours rated the item, and how users like them did.

    Args:
        rank: The length of the taste vectors.
        beta: The least similarity of tastes that counts as high; ``None`` keeps the links' signs.
    """

    rank: int = 16
    beta: float | None = 0.0

    @property
    def columns(self) -> list[str]:
        circles = names(["like_out_neighbors", "like_in_neighbors"], low_rank.VOTES)
        return [*names(["residual", "count"], _KINDS), *circles]

    def compute(self, graph: VisibleGraph) -> PairLookup:
        links, residual = graph.adjacency(), graph.shared(fit_offsets).residual
        is_neutral = graph.shared(reconstructed_links, self.rank, self.beta).edge_sign == 0
        is_negative, neighbors = (links.edge_sign < 0).long(), []
        for side, kind in ((links, is_negative + 2 * is_neutral), (links.flip(), is_negative + 4)):
            rows, order = SortedRows.of(side.source, side.target, links.size)
            neighbors.append((rows, kind[order]))
        raters, order = SortedRows.of(residual.col, residual.row, residual.t().shape)

        signed = links.pattern().with_value(links.edge_sign.float())
        unit = low_rank.directions(graph.shared(low_rank.tastes, self.rank).rows)
        circles = (signed.t().matmul(unit), signed.matmul(unit))
        terms = [term for circle in circles for term in low_rank.votes(residual, circle)]
        return PairLookup(_of_neighbors, neighbors, raters, residual.values()[order], terms)


def _of_neighbors(
    neighbors: list[tuple[SortedRows, Tensor]],
    raters: SortedRows,
    residual: Tensor,
    terms: list[low_rank.Bilinear],
    pairs: Tensor,
) -> Tensor:
    total, count = (residual.new_zeros(pairs.size(1) * len(_KINDS)) for _ in range(2))
    limit = pairs.new_tensor(_LIMIT)
    for rows, kind in neighbors:
        for pair, link, rating, _ in rows.intersect(pairs[0], raters, pairs[1], limit):
            slot = pair * len(_KINDS) + kind[link]
            total.scatter_add_(0, slot, residual[rating])
            count.scatter_add_(0, slot, count.new_ones(len(slot)))
    direct = [x.view(-1, len(_KINDS)) for x in ((3 * total / (count + 2)).asinh(), count.log1p())]
    return torch.cat([*direct, low_rank.evaluate(terms, pairs)], dim=1)
