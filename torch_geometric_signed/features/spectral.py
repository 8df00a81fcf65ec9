from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from torch_geometric_signed.features.base import NodeFeature, VisibleGraph, names
from torch_geometric_signed.ops.matrix import SparseMatrix


@dataclass(frozen=True)
class Spectral(NodeFeature):
    """``asinh`` of :class:`~torch_geometric_signed.transforms.AddSpectralFeatures`' columns."""

    channels: int = 64

    @property
    def columns(self) -> list[str]:
        return names(["spectral"], range(self.channels))

    def compute(self, graph: VisibleGraph) -> Tensor:
        data = graph.data
        return spectral_features(
            data.edge_index, data.edge_sign, data.num_nodes, self.channels
        ).asinh()


def gaussian(num_rows: int, num_cols: int, seed: int, like: Tensor) -> Tensor:
    """Return seeded standard normal numbers, the same on every device."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(num_rows, num_cols, generator=generator).to(like.device, like.dtype)


class LinearMap(Protocol):
    """What a factorisation needs of a matrix."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def matmul(self, x: Tensor) -> Tensor: ...

    def t(self) -> "LinearMap": ...


def truncated_svd(
    matrix: LinearMap, rank: int, like: Tensor, *, iterations: int = 2, seed: int = 0
) -> tuple[Tensor, Tensor]:
    """Return ``U * S`` and ``V`` of a randomised truncated SVD, each with ``rank`` columns.

    Columns beyond the matrix's own rank are zero in ``U * S``. The dense work is done on ``V``,
    so a matrix is quicker than its transpose if it has fewer columns than rows. The results
    have the type and the device of ``like``.
    """
    right = gaussian(matrix.shape[1], rank + 8, seed, like)
    for _ in range(iterations + 1):
        right = matrix.t().matmul(matrix.matmul(right))
        scale, rotation = _principal_axes(right)
        # Whitening by the small Gram matrix is several times faster than a QR decomposition.
        is_real = scale > scale[0] * torch.finfo(like.dtype).eps
        right = right @ (rotation * torch.where(is_real, scale.rsqrt(), 0)).to(like.dtype)
    left = matrix.matmul(right)
    rotation = _principal_axes(left)[1][:, :rank].to(like.dtype)
    return left @ rotation, right @ rotation


def _principal_axes(x: Tensor) -> tuple[Tensor, Tensor]:
    scale, rotation = torch.linalg.eigh((x.t() @ x).double())
    return scale.flip(0), rotation.flip(1)


def spectral_features(
    edge_index: Tensor, edge_sign: Tensor, num_nodes: int, channels: int, seed: int = 0
) -> Tensor:
    """Embed nodes by the truncated SVD of the symmetrised signed adjacency ``(A + A.T) / 2``.

    The result is that low-rank matrix times a fixed random one. Unlike singular vectors, whose
    order and signs jump, it changes little when a few edges are hidden or added.
    """
    row, col = torch.cat([edge_index, edge_index.flip(0)], dim=1)
    value = edge_sign.sign().float().repeat(2) / 2
    left, right = truncated_svd(
        SparseMatrix(row, col, (num_nodes, num_nodes), value), channels, value, seed=seed
    )
    return left @ (right.t() @ gaussian(num_nodes, channels, seed + 1, value)) / channels**0.5
