"""Blocks of a CSR pattern's rows, whose temporaries stay small. A GPU takes all rows at once."""

from itertools import pairwise

import torch
from torch import Tensor

_ALL = slice(None)


def row_blocks(size: int, *patterns: tuple[Tensor, ...]) -> list[slice]:
    """Cut patterns ``(ptr, col)`` at the same rows, into blocks of about ``size`` entries."""
    ptrs = [pattern[0] for pattern in patterns]
    if not ptrs[0].is_cpu or sum(len(pattern[1]) for pattern in patterns) <= size:
        return [_ALL]
    cost = sum(ptrs, torch.arange(len(ptrs[0]), device="cpu"))
    cuts = torch.searchsorted(cost, torch.arange(0, int(cost[-1]), size, device="cpu"))
    return [slice(*rows) for rows in pairwise(sorted({*cuts.tolist(), len(cost) - 1}))]


def entries_of(rows: slice, ptr: Tensor) -> tuple[slice, Tensor]:
    """Return a block's entries, and its row pointers counted from the first of those."""
    if rows == _ALL:
        return _ALL, ptr
    ptr = ptr[rows.start : rows.stop + 1]
    entries = slice(int(ptr[0]), int(ptr[-1]))
    return entries, ptr - entries.start
