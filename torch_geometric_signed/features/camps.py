"""Evidence of opposed camps, which reaches across the whole graph and needs no triangles."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from torch_geometric_signed.features.base import (
    PairFeature,
    PairLookup,
    VisibleGraph,
    names,
    pair_rows,
)
from torch_geometric_signed.features.low_rank import ScaledSum, link_matrix
from torch_geometric_signed.features.spectral import gaussian
from torch_geometric_signed.ops import SparseMatrix

# The degree of the polynomial in each round of the eigensolver.
_DEGREE = 6
# Rounds in which each node takes the vote of its neighbours.
_VOTES = 3


class Spectrum(NamedTuple):
    """The result of :func:`camp_spectrum`."""

    value: Tensor  #: The eigenvalues, in ascending order.
    vectors: Tensor
    noise: Tensor  #: The size of the smallest eigenvalue that was found.
    scale: Tensor  #: ``(degree + mean degree) ** -0.5``, by which rows and columns were scaled.


@dataclass(frozen=True)
class Camps(PairFeature):
    """How far a pair's two nodes lie in the same camp, by :func:`camp_positions`.

    The columns are the product and the cosine of the two positions, before and after the votes.

    Args:
        max_camps: The most camps that can be told apart.
    """

    max_camps: int = 10

    def __post_init__(self) -> None:
        if self.max_camps < 2:
            raise ValueError(f"'max_camps' must be at least 2, got {self.max_camps}")

    @property
    def columns(self) -> list[str]:
        return names(["camps_spectral", "camps_voted"], ["product", "cosine"])

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(_agreement, graph.shared(camp_positions, self.max_camps))


def camp_positions(graph: VisibleGraph, max_camps: int) -> tuple[Tensor, Tensor]:
    """Return two vectors for each node, which point the same way within a camp.

    The first comes from the leading eigenvectors of the signed adjacency matrix. That is made
    symmetric, centred on the mean sign, and scaled by ``(degree + mean degree) ** -0.5`` so that
    hubs do not dominate. An eigenvector counts by how far its eigenvalue stands out from the noise,
    so the number of camps need not be known. The second vector follows from rounds of voting, in
    which a neighbour's say is bounded as in belief propagation. It is shorter than 1, and the
    longer the surer.
    """
    sign = graph.adjacency().edge_sign.to(torch.float, copy=True)
    links = graph.shared(link_matrix).with_value(sign.sub_(sign.mean().nan_to_num()))
    value, vectors, noise, scale = camp_spectrum(links, max_camps + 2)
    weight = (value / noise - 1).clamp(0, 1)
    spectral = (vectors * weight)[:, weight > 0].mul_(scale)
    spectral = voted = spectral / _lengths(spectral).mean().clamp(min=1e-30)
    for _ in range(_VOTES):
        say = voted / (_lengths(voted) + 0.3 * _lengths(voted).mean()).clamp(min=1e-30)
        voted = links.matmul(say) + links.t().matmul(say)
    return spectral, voted / (_lengths(voted) + 1)


def camp_spectrum(links: SparseMatrix, count: int, rounds: int = 3, seed: int = 0) -> Spectrum:
    """Return the leading eigenvectors of ``links + links.t()``, scaled against hubs.

    This is subspace iteration with Chebyshev polynomials, which stay small on the noise and grow
    faster than any power beyond it.
    """
    degree = (links.row_counts() + links.t().row_counts()).unsqueeze(1).float()
    scale = (degree + degree.mean().clamp(min=1)).rsqrt()
    matrix = ScaledSum([links, links.t()], scale, scale)
    x = matrix.matmul(gaussian(matrix.shape[0], count, seed, scale))
    for round_ in range(rounds + 1):
        x = torch.linalg.qr(x).Q.contiguous()
        image = matrix.matmul(x)
        value, rotation = (part.to(x.dtype) for part in torch.linalg.eigh((x.t() @ image).double()))
        x, image = x @ rotation, image @ rotation
        sizes = torch.linalg.vector_norm(image, dim=0)
        # The floor keeps the polynomial within the range of 32-bit floats.
        noise = torch.maximum(sizes.min(), sizes.max() / 10).clamp(min=1e-6)
        if round_ < rounds:
            before, x = x, image / noise
            for _ in range(_DEGREE - 1):
                before, x = x, matrix.matmul(x).mul_(2 / noise).sub_(before)
            x = normalize(x, dim=0)
    return Spectrum(value, x, noise, scale)


def _lengths(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=1, keepdim=True)


def _agreement(positions: tuple[Tensor, Tensor], pairs: Tensor) -> Tensor:
    columns = []
    for position in positions:
        first, second = pair_rows(position, position, pairs)
        product = (first * second).sum(dim=1, keepdim=True)
        columns += [
            (3 * product).asinh(),
            2 * product / (_lengths(first) * _lengths(second) + 1e-3),
        ]
    return torch.cat(columns, dim=1)
