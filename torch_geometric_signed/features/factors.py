"""Latent factors that are fitted to the signs by likelihood, on top of the tendencies."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from torch_geometric_signed.features.base import (
    PairFeature,
    PairLookup,
    VisibleGraph,
    names,
    pair_rows,
)
from torch_geometric_signed.features.low_rank import factorise, link_matrix
from torch_geometric_signed.features.tendencies import fit_tendencies
from torch_geometric_signed.ops import SparseMatrix
from torch_geometric_signed.ops.backends.common import aligned, expand_rows
from torch_geometric_signed.ops.blocks import entries_of, row_blocks
from torch_geometric_signed.ops.kernels import multiply, sddmm
from torch_geometric_signed.ops.matrix import CSRPattern

_SWEEPS, _RIDGE = 5, 4.0
# Keeps a step short where the model is sure of every edge.
_MIN_CURVATURE = 0.02
# When both ends of an edge move at once, whole steps would overshoot.
_JOINT_STEP = 0.7
# Edges taken at one time, so that the vectors which they read four times stay in the cache.
_BLOCK = 1 << 18


@dataclass(frozen=True)
class SignFactors(PairFeature):
    r"""Two logistic factorisations of the signs, each of this ``rank`` and with a ridge penalty.

    With the :class:`TendencyLogit` :math:`t_{uv}`, the first has the logit
    :math:`t_{uv} + a_u + b_v + p_u^\top q_v`, so that a node has one vector as a source and another
    as a target. For voters and bills that is the ideal point model. The second has
    :math:`t_{uv} + z_u^\top z_v`. Each gives what it adds to :math:`t_{uv}`, the cosine of the two
    vectors, and their lengths.
    """

    rank: int = 16

    @property
    def columns(self) -> list[str]:
        parts = ["logit", "cosine", "source_length", "target_length"]
        return names(["directed_factors", "shared_factors"], parts)

    def compute(self, graph: VisibleGraph) -> PairLookup:
        adj, fit = graph.adjacency(), graph.shared(fit_tendencies)
        residual = graph.shared(link_matrix).with_value(fit.residual)
        sides = _sides(residual, (fit.mean + fit.effect[0], fit.effect[1]), adj.edge_sign > 0)
        directed = _fit_directed(residual, sides, self.rank)
        shared = pad(_fit_shared(residual, sides, self.rank), (1, 0))
        return PairLookup(_compare, [directed, (shared, shared)])


class _Side(NamedTuple):
    """The edges by one of their ends, and the part of each logit that the step leaves alone."""

    pattern: CSRPattern
    is_positive: Tensor  # In the pattern's order.
    row_logit: Tensor
    col_logit: Tensor


def _sides(
    edges: SparseMatrix, tendency: tuple[Tensor, Tensor], is_positive: Tensor
) -> list[_Side]:
    """Return the edges by their sources, and by their targets."""
    patterns = edges.layout(), edges.t().layout()
    return [
        _Side(pattern, is_positive.index_select(0, pattern.order), *logits)
        for pattern, logits in zip(patterns, (tendency, tendency[::-1]), strict=True)
    ]


def _fit_directed(residual: SparseMatrix, sides: list[_Side], rank: int) -> tuple[Tensor, Tensor]:
    """Return the sources' and the targets' vectors, each with its offset in the first column."""
    start = aligned(pad(1.5 * _start([residual], rank), (1, 0)))
    vectors = [torch.zeros_like(start), start]
    for _ in range(_SWEEPS):
        for own, other, side in zip(vectors, vectors[::-1], sides, strict=True):
            inputs = pad(other[:, 1:], (1, 0), value=1.0)
            own += _descend(own, inputs, [side._replace(col_logit=side.col_logit + other[:, 0])])
    return vectors[0][:, : rank + 1].contiguous(), vectors[1][:, : rank + 1].contiguous()


def _fit_shared(residual: SparseMatrix, sides: list[_Side], rank: int) -> Tensor:
    vectors = aligned(_start([residual, residual.t()], rank))
    for _ in range(_SWEEPS):
        vectors += _JOINT_STEP * _descend(vectors, vectors, sides)
    return vectors[:, :rank]


def _start(parts: list[SparseMatrix], rank: int) -> Tensor:
    """Return the columns' singular vectors, scaled to a mean square length of 1 over the edges."""
    vectors, count = factorise(parts, rank).cols, parts[0].t().row_counts()
    mean_square = (vectors.square().sum(dim=1) * count).sum() / count.sum().clamp(min=1)
    return vectors * mean_square.clamp(min=1e-12).rsqrt()


def _descend(vectors: Tensor, inputs: Tensor, sides: list[_Side]) -> Tensor:
    """Return a step for each row's logistic regression on the ``inputs`` of its columns."""
    step, squares = torch.empty_like(vectors), inputs.square()
    for rows in row_blocks(_BLOCK, *(side.pattern for side in sides)):
        step[rows] = _step_of_rows(rows, vectors[rows], inputs, squares, sides)
    return step


def _step_of_rows(
    rows: slice, vectors: Tensor, inputs: Tensor, squares: Tensor, sides: list[_Side]
) -> Tensor:
    """The direction is Newton's for a diagonal Hessian, and the length the best for the whole one.

    So no row needs a matrix of its own.
    """
    slope, diagonal, parts = -_RIDGE * vectors, torch.full_like(vectors, _RIDGE), []
    for side in sides:
        entries, ptr = entries_of(rows, side.pattern.ptr)
        col = side.pattern.col[entries]
        row = expand_rows(ptr, len(col))
        logit = sddmm(vectors, inputs, ptr, col)
        logit += side.row_logit[rows].index_select(0, row) + side.col_logit.index_select(0, col)
        probability = logit.sigmoid_()
        curvature = (probability * (1 - probability)).clamp_(min=_MIN_CURVATURE)
        slope += multiply(inputs, probability.neg_().add_(side.is_positive[entries]), ptr, col)
        diagonal += multiply(squares, curvature, ptr, col)
        parts.append((ptr, row, col, curvature))
    direction = slope / diagonal
    bend = _RIDGE * direction.square().sum(dim=1)
    for ptr, row, col, curvature in parts:
        bend.scatter_add_(0, row.long(), sddmm(direction, inputs, ptr, col).square_() * curvature)
    return direction * ((slope * direction).sum(dim=1) / bend.clamp(min=1e-12)).unsqueeze(1)


def _compare(factorisations: list[tuple[Tensor, Tensor]], pairs: Tensor) -> Tensor:
    columns = []
    for sources, targets in factorisations:
        source, target = pair_rows(sources, targets, pairs)
        product = (source[:, 1:] * target[:, 1:]).sum(dim=1)
        lengths = [torch.linalg.vector_norm(end[:, 1:], dim=1) for end in (source, target)]
        cosine = product / (lengths[0] * lengths[1] + 0.05)
        columns += [source[:, 0] + target[:, 0] + product, 2 * cosine, *lengths]
    return torch.stack(columns, dim=1)
