"""Balance theory's small maps as block matrices, so that one product serves both halves.

Features are ``[P, N]``: a balanced and an unbalanced half. Every map is given as
``[in_channels, out_channels]``, and each function takes the map into ``P'`` and that into ``N'``.
"""

import torch
from torch import Tensor

from torch_geometric_signed.ops.convolve import RelationalLinear


def block_matrices(*maps: Tensor, swapped: tuple[bool, ...]) -> Tensor:
    """Return ``[len(swapped), 2 * in_channels, 2 * out_channels]`` from two maps for each.

    A matrix takes ``[P, N]`` to ``[P @ to_pos, N @ to_neg]``, or if it is swapped to
    ``[N @ to_pos, P @ to_neg]``. They are built together, in few operators.
    """
    zero, (rows, cols) = torch.zeros_like(maps[0]), maps[0].shape
    quarters = []
    for to_pos, to_neg, swaps in zip(maps[::2], maps[1::2], swapped, strict=True):
        quarters += [zero, to_neg, to_pos, zero] if swaps else [to_pos, zero, zero, to_neg]
    by_half = torch.stack(quarters).view(-1, 2, rows, cols)
    return by_half.transpose(1, 2).reshape(len(swapped), 2 * rows, 2 * cols)


def first_layer(
    neighbors: list[Tensor], own: list[Tensor] | None, bias: Tensor | None
) -> RelationalLinear:
    """Map positive neighbours into ``P'``, negative ones into ``N'``, and the node into both."""
    by_sign = block_matrices(*neighbors, swapped=(False,)).view(2, len(neighbors[0]), -1)
    return RelationalLinear(by_sign, None if own is None else torch.cat(own, dim=1), bias, "first")


def deeper_layer(
    friends: list[Tensor], foes: list[Tensor], own: list[Tensor] | None, bias: Tensor | None
) -> RelationalLinear:
    """Map the halves of friends and of the node to the same half, and those of foes across."""
    by_sign = block_matrices(*friends, *foes, swapped=(False, True))
    root = None if own is None else block_matrices(*own, swapped=(False,)).squeeze(0)
    return RelationalLinear(by_sign, root, bias, "deeper")
