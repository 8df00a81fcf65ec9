"""Rows of a sparse pattern that can be searched and intersected in bounded memory."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

# Entries looked up at one time, which bounds the memory whatever the degrees.
_BLOCK, _GPU_BLOCK = 1 << 19, 1 << 23


class Matches(NamedTuple):
    """Columns that two rows share, sorted by pair."""

    pair: Tensor
    first: Tensor  # The entry in the pair's first row.
    second: Tensor  # The entry in its second row.
    weight: Tensor  # How many matches this one stands for, after sampling.


def ranges(start: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """List ``count[k]`` numbers from each ``start[k]``; return each one's ``k``, and them."""
    which = torch.repeat_interleave(count)
    shift = (start + count - count.cumsum(0, dtype=count.dtype)).index_select(0, which)
    return which, shift.add_(torch.arange(len(which), dtype=shift.dtype, device=count.device))


class SortedRows:
    """A sparse pattern, given as its sorted keys ``row * num_cols + col``."""

    def __init__(self, keys: Tensor, shape: tuple[int, int]) -> None:
        self.keys, self.shape = keys, shape
        self.ptr = torch.searchsorted(keys, torch.arange(shape[0] + 1).to(keys) * shape[1])
        self.degree = self.ptr.diff()

    @classmethod
    def of(cls, row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["SortedRows", Tensor]:
        """Return the pattern of these entries, and where each sorted entry came from."""
        keys, order = col.long().add(row, alpha=shape[1]).sort(stable=True)
        return cls(keys, shape), order

    def find(self, row: Tensor, col: Tensor) -> tuple[Tensor, Tensor]:
        """Return the positions of the queries that are in the pattern, and their entries."""
        return self._find_keys(col.add(row, alpha=self.shape[1]))

    def _find_keys(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        if self.keys.numel() == 0:
            return keys[:0], keys[:0]
        entry = torch.searchsorted(self.keys, keys).clamp_(max=self.keys.numel() - 1)
        found = (self.keys.index_select(0, entry) == keys).nonzero().squeeze(1)
        return found, entry.index_select(0, found)

    def column(self, entry: Tensor) -> Tensor:
        return self.keys.index_select(0, entry) % self.shape[1]

    def expand(self, rows: Tensor, count: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """List ``count`` evenly spaced entries of each row, in blocks, with the rows' positions."""
        first, degree = self.ptr.index_select(0, rows), self.degree.index_select(0, rows)
        end = count.cumsum(0)
        total, is_complete = int(end[-1]) if end.numel() else 0, torch.equal(count, degree)
        block = _BLOCK if rows.is_cpu else _GPU_BLOCK
        cuts = []
        if total > block:
            cuts = (
                torch.searchsorted(end, torch.arange(block, total, block).to(end)).unique().tolist()
            )
        for start, stop in pairwise([0, *cuts, rows.numel()]):
            owner, entry = ranges(first[start:stop] * is_complete, count[start:stop])
            owner += start
            if not is_complete:
                entry = (2 * entry + 1) * degree.index_select(0, owner)
                entry //= 2 * count.index_select(0, owner)
                entry += first.index_select(0, owner)
            yield owner, entry

    def intersect(
        self, rows: Tensor, other: "SortedRows", other_rows: Tensor, limit: Tensor | None = None
    ) -> Iterator[Matches]:
        """List, in blocks, the columns that each of ``rows`` shares with its one of ``other_rows``.

        The shorter row's entries are looked up in the longer: all, or ``limit`` of them.
        """
        is_shorter = self.degree[rows] <= other.degree[other_rows]
        sides = ((self, rows), (other, other_rows))
        for flipped, mask in enumerate((is_shorter, ~is_shorter)):
            (short, short_rows), (long, long_rows) = sides[flipped], sides[1 - flipped]
            if not mask.any():
                continue
            degree = short.degree[short_rows] * mask
            count = degree if limit is None else torch.minimum(degree, limit)
            weight, shift = degree / count.clamp(min=1), (long_rows - short_rows) * self.shape[1]
            for pair, entry in short.expand(short_rows, count):
                keys = short.keys.index_select(0, entry).add_(shift.index_select(0, pair))
                found, match = long._find_keys(keys)
                pair, entry = pair.index_select(0, found), entry.index_select(0, found)
                entries = (match, entry) if flipped else (entry, match)
                yield Matches(pair, *entries, weight.index_select(0, pair))
