from typing import NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.ops.cache import cached
from torch_geometric_signed.ops.kernels import compress, sddmm, spmm

_INT32_LIMIT = 2**31


class CSRPattern(NamedTuple):
    """A CSR pattern, and for each of its entries the position in the unsorted input."""

    ptr: Tensor
    col: Tensor
    order: Tensor


class SparseMatrix:
    """A sparse matrix that sorts itself, and its transpose, once and only when needed.

    Repeated entries add up. Indices are trusted: :class:`SignedAdjacency` checks users' input.

    Args:
        row: The row of each entry.
        col: The column of each entry.
        shape: The numbers of rows and columns.
        value: The value of each entry, or ``None`` for ones.
    """

    def __init__(
        self, row: Tensor, col: Tensor, shape: tuple[int, int], value: Tensor | None = None
    ) -> None:
        # 32-bit keys sort twice as fast.
        dtype = torch.int32 if max(*shape, row.size(0)) < _INT32_LIMIT else torch.int64
        self.row, self.col, self.shape, self.value = row.to(dtype), col.to(dtype), shape, value
        self._side = 0
        self._layouts: dict[int, CSRPattern] = {}
        self._sorted_values: dict[int, Tensor] = {}

    def t(self) -> "SparseMatrix":
        """Return the transpose, which shares all sorting with this matrix."""
        out = self.with_value(self.value)
        out.row, out.col, out.shape = self.col, self.row, (self.shape[1], self.shape[0])
        out._side, out._sorted_values = 1 - self._side, self._sorted_values
        return out

    def with_value(self, value: Tensor | None) -> "SparseMatrix":
        """Return the same pattern with other values, without sorting again."""
        out = SparseMatrix(self.row, self.col, self.shape, value)
        out._side, out._layouts = self._side, self._layouts
        return out

    def scaled(self, factor: Tensor | None) -> "SparseMatrix":
        """Multiply each entry by its factor."""
        if factor is None:
            return self
        return self.with_value(factor if self.value is None else factor * self.value)

    def layout(self) -> CSRPattern:
        """Return the entries sorted by row."""
        return cached(
            self._layouts,
            self._side,
            lambda: CSRPattern(*compress(self.row, self.col, self.shape[0])),
        )

    def values(self) -> Tensor:
        """Return the value of each entry, in the order of the input."""
        return (
            torch.ones(len(self.row), device=self.row.device) if self.value is None else self.value
        )

    def row_counts(self) -> Tensor:
        """Return the number of entries in each row."""
        return self.layout().ptr.diff()

    def random_entries(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Draw an entry of each row: return its column and its value, which is 0 if it has none."""
        value, ptr, col = self.csr()
        start, count = ptr[rows], ptr[rows + 1] - ptr[rows]
        entry = start + torch.randint_like(rows, 2**62) % count.clamp(min=1)
        exists = count > 0
        if len(col) == 0:
            return torch.zeros_like(rows), exists.float()
        entry *= exists
        return col[entry].long(), exists.float() if value is None else value[entry] * exists

    def matmul(self, x: Tensor) -> Tensor:
        """Multiply by a dense matrix or vector."""
        if x.dim() == 1:
            return self.matmul(x.unsqueeze(1)).squeeze(1)
        if x.dim() != 2 or x.size(0) != self.shape[1]:
            raise ValueError(f"Expected a matrix of {self.shape[1]} rows, got {list(x.shape)}")
        needs_transpose = x.requires_grad and torch.is_grad_enabled()
        transposed = self.t().csr() if needs_transpose else (None, None, None)
        return spmm(x, *self.csr(), *transposed)

    def sampled_dot(self, a: Tensor, b: Tensor) -> Tensor:
        """Return ``a[row] . b[col]`` for each entry, in the order of the input."""
        if (a.size(0), b.size(0)) != self.shape or a.shape[1:] != b.shape[1:]:
            raise ValueError(
                f"Expected {self.shape[0]} and {self.shape[1]} rows of equal width, "
                f"got {list(a.shape)} and {list(b.shape)}"
            )
        ptr, col, order = self.layout()
        dot = sddmm(a, b, ptr, col)
        return torch.empty_like(dot).index_copy(0, order.long(), dot)

    def csr(self) -> tuple[Tensor | None, Tensor, Tensor]:
        """Return the values, row pointers and columns, sorted by row."""
        value, (ptr, col, order) = self.value, self.layout()
        if value is None:
            return None, ptr, col
        if value.requires_grad:  # Each use needs its own node in the autograd graph.
            return value.index_select(0, order), ptr, col
        in_order = cached(self._sorted_values, self._side, lambda: value.index_select(0, order))
        return in_order, ptr, col
