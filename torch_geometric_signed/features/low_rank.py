"""What similar rows and similar columns of a sparse matrix say about one of its empty cells."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from torch_geometric_signed.features.base import PairFeature, PairLookup, VisibleGraph, names
from torch_geometric_signed.features.ratings import fit_offsets
from torch_geometric_signed.features.spectral import truncated_svd
from torch_geometric_signed.features.tendencies import fit_tendencies
from torch_geometric_signed.ops import SparseMatrix

# Added to degrees, so that nodes with a link or two do not dominate a factorisation.
_DAMPING = 3
#: The two results of :func:`votes`.
VOTES = ("opinion", "likeness")


@dataclass(frozen=True)
class SignVotes(PairFeature):
    """How nodes like the source judged the target, and how the source judged nodes like the target.

    Nodes are alike by three truncated SVDs of this ``rank``: of the links, of the residuals that
    :class:`TendencyLogit` leaves, and of the links without direction.
    """

    rank: int = 32

    @property
    def columns(self) -> list[str]:
        return names(["links", "residuals", "undirected"], ["sources", "targets"], VOTES)

    def compute(self, graph: VisibleGraph) -> PairLookup:
        links = graph.shared(link_matrix)
        residual, terms = links.with_value(graph.shared(fit_tendencies).residual), []
        for matrix in (links, residual):
            terms += two_sided_votes(residual, factorise([matrix], self.rank))
        place = factorise([links, links.t()], self.rank).rows
        return PairLookup(evaluate, terms + two_sided_votes(residual, Bilinear(place, place)))


@dataclass(frozen=True)
class RatingVotes(PairFeature):
    """How users like this one rated the item, and how the user rated items like it.

    They are alike by truncated SVDs of this ``rank``: of what was rated, and of the residuals.
    """

    rank: int = 16

    @property
    def columns(self) -> list[str]:
        return names(["rated", "residuals"], ["users", "items"], VOTES)

    def compute(self, graph: VisibleGraph) -> PairLookup:
        residual = graph.shared(fit_offsets).residual
        factors = factorise([graph.ratings().rated], self.rank), graph.shared(tastes, self.rank)
        return PairLookup(evaluate, [t for f in factors for t in two_sided_votes(residual, f)])


def link_matrix(graph: VisibleGraph) -> SparseMatrix:
    """Return sources by targets."""
    adj = graph.adjacency()
    return SparseMatrix(adj.source, adj.target, adj.size)


def tastes(graph: VisibleGraph, rank: int) -> "Bilinear":
    """Factorise the ratings' residuals, so that alike users agree and do not just overlap."""
    return factorise([graph.shared(fit_offsets).residual], rank)


class Bilinear(NamedTuple):
    """A number for each cell, as the product of a row's and a column's vector."""

    rows: Tensor
    cols: Tensor

    def at(self, pairs: Tensor) -> Tensor:
        return (self.rows.index_select(0, pairs[0]) * self.cols.index_select(0, pairs[1])).sum(1)

    def t(self) -> "Bilinear":
        return Bilinear(self.cols, self.rows)


def _counts(matrix: SparseMatrix) -> Tensor:
    return matrix.row_counts().unsqueeze(1).float()


class ScaledSum(NamedTuple):
    """A sum of sparse matrices with scaled rows and columns, which stores no entry twice."""

    parts: list[SparseMatrix]
    rows: Tensor
    cols: Tensor

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape

    def matmul(self, x: Tensor) -> Tensor:
        x = x * self.cols
        return reduce(Tensor.add_, (part.matmul(x) for part in self.parts)).mul_(self.rows)

    def t(self) -> "ScaledSum":
        return ScaledSum([part.t() for part in self.parts], self.cols, self.rows)


def factorise(parts: list[SparseMatrix], rank: int) -> Bilinear:
    """Return ``U * S`` and ``V * S`` of the parts' sum, with each entry over its ends' √degrees."""
    transposed, value = [part.t() for part in parts], parts[0].value
    if parts[0].shape[0] < parts[0].shape[1]:
        return factorise(transposed, rank).t()
    rows, cols = (
        reduce(torch.add, map(_counts, side)).add(_DAMPING).rsqrt() for side in (parts, transposed)
    )
    like = rows if value is None else value
    left, right = truncated_svd(ScaledSum(parts, rows, cols), rank, like, iterations=1)
    return Bilinear(left, right.mul_(left.square().sum(dim=0).sqrt()))


def directions(embedding: Tensor) -> Tensor:
    """Scale rows to length 1; the floor keeps rounding noise from becoming a direction."""
    return normalize(embedding, dim=1, eps=1e-4)


def votes(residual: SparseMatrix, embedding: Tensor) -> list[Bilinear]:
    """Ask the rows that have an entry in a cell's column, by their likeness to the cell's row.

    Returns their residuals weighted by cosine, and the mean cosine itself.
    """
    unit, count = directions(embedding), _counts(residual.t())
    opinion = residual.t().matmul(unit).div_((count + _DAMPING).sqrt())
    return [
        Bilinear(unit, opinion),
        Bilinear(unit, residual.with_value(None).t().matmul(unit).div_(count + 1)),
    ]


def two_sided_votes(residual: SparseMatrix, factors: Bilinear) -> list[Bilinear]:
    """Return the :func:`votes` of similar rows, and those of similar columns."""
    return votes(residual, factors.rows) + [v.t() for v in votes(residual.t(), factors.cols)]


def evaluate(terms: list[Bilinear], pairs: Tensor) -> Tensor:
    """Return ``[num_pairs, len(terms)]``, squashed to suit a network's input."""
    return (4 * torch.stack([term.at(pairs) for term in terms], dim=1)).asinh()
