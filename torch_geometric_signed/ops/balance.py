"""Balance theory's small maps as block matrices, so that one product serves both halves.

Features are ``[P, N]``: a balanced and an unbalanced half. Every map is given as
``[in_channels, out_channels]``, and each function takes the map into ``P'`` and that into ``N'``.
"""

import torch
from torch import Tensor

from torch_geometric_signed.ops.convolve import RelationalLinear


def keep_halves(to_pos: Tensor, to_neg: Tensor) -> Tensor:
    """Return the map from ``[P, N]`` to ``[P @ to_pos, N @ to_neg]``."""
    return torch.block_diag(to_pos, to_neg)


def swap_halves(to_pos: Tensor, to_neg: Tensor) -> Tensor:
    """Return the map from ``[P, N]`` to ``[N @ to_pos, P @ to_neg]``."""
    return torch.block_diag(to_pos, to_neg).roll(len(to_pos), dims=0)


def first_layer(
    neighbors: list[Tensor], own: list[Tensor] | None, bias: Tensor | None
) -> RelationalLinear:
    """Map positive neighbours into ``P'``, negative ones into ``N'``, and the node into both."""
    by_sign = keep_halves(*neighbors).unflatten(0, (2, -1))
    return RelationalLinear(by_sign, None if own is None else torch.cat(own, dim=1), bias)


def deeper_layer(
    friends: list[Tensor], foes: list[Tensor], own: list[Tensor] | None, bias: Tensor | None
) -> RelationalLinear:
    """Map the halves of friends and of the node to the same half, and those of foes across."""
    by_sign = torch.stack([keep_halves(*friends), swap_halves(*foes)])
    return RelationalLinear(by_sign, None if own is None else keep_halves(*own), bias, True)
