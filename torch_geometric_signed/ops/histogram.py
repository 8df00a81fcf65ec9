"""Histograms of distances between points, without a matrix of all the distances."""

import torch
from torch import Tensor

from torch_geometric_signed.ops.opaque import opaque

# Distances held at one time.
_BLOCK = 1 << 20


def distance_bin(a: Tensor, b: Tensor, width: float, num_bins: int) -> Tensor:
    """Return the bin of the distance between points in a plane; the last bin has no end."""
    distance = torch.hypot(a[..., 0] - b[..., 0], a[..., 1] - b[..., 1])
    return (distance / width).clamp(max=num_bins - 1).long()


@opaque(lambda points, _, __, n: points.new_empty(points.size(0), n, dtype=torch.long))
def distance_histogram(points: Tensor, targets: Tensor, width: float, num_bins: int) -> Tensor:
    """Count for each point the targets in each bin of distance, as ``[num_points, num_bins]``.

    Time grows with the product of the numbers of *distinct* points and targets.
    """
    points, inverse = points.unique(dim=0, return_inverse=True)
    targets, copies = targets.unique(dim=0, return_counts=True)
    counts = copies.new_zeros(points.size(0), num_bins)
    step = max(1, _BLOCK // max(1, targets.size(0)))
    for block, out in zip(points.split(step), counts.split(step), strict=True):
        bins = distance_bin(block.unsqueeze(1), targets, width, num_bins)
        out.scatter_add_(1, bins, copies.expand_as(bins))
    return counts.index_select(0, inverse)
