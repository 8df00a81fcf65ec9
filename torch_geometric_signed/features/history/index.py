"""Storage that grows at an amortised cost, and can be read as it was at any earlier size."""

import math
from typing import Any

import numpy as np

_LAST_KEY = np.iinfo(np.int64).max


class GrowingArray:
    """Rows that are only ever appended. ``padded[-1]`` is a row of zeros, for "no such row"."""

    def __init__(self, dtype: Any, *shape: int) -> None:
        self.padded, self.size = np.zeros((1, *shape), dtype), 0

    @property
    def rows(self) -> np.ndarray:
        return self.padded[: self.size]

    def append(self, rows: np.ndarray) -> None:
        size = self.size + len(rows)
        if size >= len(self.padded):
            larger = np.zeros((size + size // 4 + 1, *self.padded.shape[1:]), self.padded.dtype)
            larger[: self.size], self.padded = self.rows, larger
        self.padded[self.size : size], self.size = rows, size


class _Run:
    """Consecutive entries, sorted by key and then by number."""

    def __init__(self, keys: np.ndarray, first_entry: int) -> None:
        order = keys.argsort(kind="stable")
        self.keys = np.concatenate([keys[order], [_LAST_KEY]])
        self.entries = np.concatenate([order + first_entry, [0]])
        # A key's first place stands for it, which leaves room for the entry in one number.
        self._packed = self.keys.searchsorted(self.keys) << 32 | self.entries

    def span(self, keys: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where the entries of each key that are below ``before`` start and stop."""
        start = self.keys.searchsorted(keys)
        found, stop = (self.keys[start] == keys).nonzero()[0], start.copy()
        stop[found] = self._packed.searchsorted(start[found] << 32 | before[found])
        return start, stop


class AsOfIndex:
    """Finds a key's entries among the first so many. Entries are numbered as they arrive.

    New entries go to a short sorted run, which is merged into the long one now and then.
    """

    def __init__(self) -> None:
        self._keys, self._merged = GrowingArray(np.int64), 0
        self._runs = [_Run(self._keys.rows, 0)]

    def append(self, keys: np.ndarray) -> None:
        self._keys.append(keys)
        if self._keys.size - self._merged > 4 * math.isqrt(self._merged):
            self._runs, self._merged = [_Run(self._keys.rows, 0)], self._keys.size
        else:
            self._runs[1:] = [_Run(self._keys.rows[self._merged :], self._merged)]

    def last(self, keys: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return each key's last entry below ``before``, or -1."""
        out = np.full(len(keys), -1)
        for run in self._runs:
            start, stop = run.span(keys, before)
            out = np.where(stop > start, run.entries[stop - 1], out)
        return out

    def latest(self, keys: np.ndarray, before: np.ndarray, limit: int) -> np.ndarray:
        """List up to ``limit`` last entries of each key.

        The three rows hold the key's position, the entry, and how many of the key's come after it.
        """
        lists, taken = [], np.zeros(len(keys), np.int64)
        for run in reversed(self._runs):
            start, stop = run.span(keys, before)
            count = np.minimum(stop - start, limit - taken)
            owner = np.arange(len(keys)).repeat(count)
            back = np.arange(len(owner)) - (count.cumsum() - count)[owner]
            lists.append([owner, run.entries[stop[owner] - 1 - back], taken[owner] + back])
            taken += count
        return np.concatenate(lists, axis=1)
