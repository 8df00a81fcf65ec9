"""Latent factors that are fitted to the signs by likelihood, on top of the tendencies."""

from dataclasses import dataclass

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

_SWEEPS, _RIDGE = 5, 4.0
# Keeps a step short where the model is sure of every edge.
_MIN_CURVATURE = 0.02
# When both ends of an edge move at once, whole steps would overshoot.
_JOINT_STEP = 0.7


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
        logit = fit.mean + fit.effect[0][adj.source] + fit.effect[1][adj.target]
        is_positive = adj.edge_sign > 0
        directed = _fit_directed(residual, logit, is_positive, self.rank)
        shared = pad(_fit_shared(residual, logit, is_positive, self.rank), (1, 0))
        return PairLookup(_compare, [directed, (shared, shared)])


def _fit_directed(
    residual: SparseMatrix, logit: Tensor, is_positive: Tensor, rank: int
) -> tuple[Tensor, Tensor]:
    """Return the sources' and the targets' vectors, each with its offset in the first column."""
    start = pad(1.5 * _start([residual], rank), (1, 0))
    vectors = [torch.zeros_like(start), start]
    for _ in range(_SWEEPS):
        for side, edges in enumerate((residual, residual.t())):
            inputs = pad(vectors[1 - side][:, 1:], (1, 0), value=1.0)
            step = _descend(vectors[side], inputs, [edges], logit, is_positive)
            vectors[side] += step
            logit = logit + edges.sampled_dot(step, inputs)
    return vectors[0], vectors[1]


def _fit_shared(residual: SparseMatrix, base: Tensor, is_positive: Tensor, rank: int) -> Tensor:
    both_ways = [residual, residual.t()]
    vectors = _start(both_ways, rank)
    for _ in range(_SWEEPS):
        logit = residual.sampled_dot(vectors, vectors).add_(base)
        vectors += _JOINT_STEP * _descend(vectors, vectors, both_ways, logit, is_positive)
    return vectors


def _start(parts: list[SparseMatrix], rank: int) -> Tensor:
    """Return the columns' singular vectors, scaled to a mean square length of 1 over the edges."""
    vectors, count = factorise(parts, rank).cols, parts[0].t().row_counts()
    mean_square = (vectors.square().sum(dim=1) * count).sum() / count.sum().clamp(min=1)
    return vectors * mean_square.clamp(min=1e-12).rsqrt()


def _descend(
    vectors: Tensor, inputs: Tensor, parts: list[SparseMatrix], logit: Tensor, is_positive: Tensor
) -> Tensor:
    """Return a step for each row's logistic regression on the ``inputs`` of its columns.

    The direction is Newton's for a diagonal Hessian, and the length is the best one for the whole
    Hessian. So no row needs a matrix of its own.
    """
    probability = logit.sigmoid()
    curvature = (probability * (1 - probability)).clamp_(min=_MIN_CURVATURE)
    error = probability.neg_().add_(is_positive)
    slope, diagonal, squares = -_RIDGE * vectors, torch.full_like(vectors, _RIDGE), inputs.square()
    for edges in parts:
        slope += edges.with_value(error).matmul(inputs)
        diagonal += edges.with_value(curvature).matmul(squares)
    direction = slope / diagonal
    bend = _RIDGE * direction.square().sum(dim=1)
    for edges in parts:
        bend.index_add_(0, edges.row, edges.sampled_dot(direction, inputs).square_() * curvature)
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
