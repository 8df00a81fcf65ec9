"""Reading and shortening the rows of SciPy's sparse matrices."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array


def row_of(matrix: csr_array, row: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a row's columns and values."""
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[entries], matrix.data[entries]


def rows_of(matrix: csr_array, rows: np.ndarray) -> csr_array:
    """Return ``matrix[rows]``. For a few short rows, SciPy's checks take longer than this."""
    start, ptr = matrix.indptr[rows], np.zeros(len(rows) + 1, matrix.indptr.dtype)
    length = matrix.indptr[rows + 1] - start
    length.cumsum(out=ptr[1:])
    entries = np.arange(ptr[-1]) + (start - ptr[:-1]).repeat(length)
    shape = len(rows), matrix.shape[1]
    return csr_array((matrix.data[entries], matrix.indices[entries], ptr), shape)


def spans(ptr: np.ndarray) -> list[slice]:
    """Return the entries of each row, from the row pointers."""
    return [slice(start, stop) for start, stop in pairwise(ptr.tolist())]


def owners(matrix: csr_array) -> np.ndarray:
    """Return the row of each entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def row_sums(x: Any, ptr: np.ndarray, weight: np.ndarray | None = None) -> Any:
    """Add up the rows of a dense or a sparse matrix from each pointer to the next."""
    weight = np.ones(x.shape[0], np.float32) if weight is None else weight
    entries = weight, np.arange(x.shape[0], dtype=ptr.dtype), ptr
    return csr_array(entries, (len(ptr) - 1, x.shape[0])) @ x


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def thinned(matrix: csr_array, limit: int) -> csr_array:
    """Keep up to ``limit`` evenly spaced entries of each row."""
    length = np.diff(matrix.indptr)
    if length.max(initial=0) <= limit:
        return matrix
    rank = np.arange(matrix.nnz) - matrix.indptr[:-1].repeat(length)
    return with_entries(matrix, (rank % -(-length // limit).repeat(length) == 0).nonzero()[0])


def strongest(matrix: csr_array, count: int) -> csr_array:
    """Keep the ``count`` highest entries of each row."""
    if matrix.nnz <= count:
        return matrix
    is_kept = np.ones(matrix.nnz, bool)
    for row in spans(matrix.indptr):
        if row.stop - row.start > count:
            is_kept[row] = False
            is_kept[row][best(matrix.data[row], count)] = True
    return with_entries(matrix, is_kept.nonzero()[0])


def best(score: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the highest scores above 0, in no order."""
    top = score.argpartition(-count)[-count:] if count < len(score) else np.arange(len(score))
    return top[score[top] > 0]


def with_entries(
    matrix: csr_array, entries: np.ndarray, columns: np.ndarray | None = None, width: int = 0
) -> csr_array:
    """Keep these entries. ``columns`` moves each entry to one of ``width`` other columns."""
    if columns is None:
        columns, width = matrix.indices, matrix.shape[1]
    ptr = entries.searchsorted(matrix.indptr).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[entries], columns[entries], ptr), (matrix.shape[0], width))
