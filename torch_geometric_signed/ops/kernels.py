"""The two sparse products behind every layer, as operators with their own backward passes.

Each one's gradients are again these two products, so any order of derivative works and none
builds an [edges, channels] tensor. Arguments that end in ``_t`` describe the transposed matrix;
if they are left out, the backward pass sorts the entries itself.
"""

from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor

from torch_geometric_signed.ops import backends
from torch_geometric_signed.ops.backends.common import expand_rows
from torch_geometric_signed.ops.edges import check_range
from torch_geometric_signed.ops.opaque import opaque
from torch_geometric_signed.ops.sorting import sort_with_order

# So few are sorted in less time than SciPy takes to check its arguments.
_FEW_ENTRIES = 8192


def multiply(x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    """The kernel of :func:`spmm`, for use inside other operators."""
    if x.numel() == 0 or index.numel() == 0:
        return x.new_zeros(ptr.numel() - 1, x.size(1))
    # Detached, or a back end's operators would prepare backward passes of their own.
    value = None if value is None else value.detach()
    return backends.current(x).multiply(x.detach(), value, ptr, index)


def _save_spmm(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, value, *rest = inputs + (None,) * (7 - len(inputs))
    ctx.num_cols = x.size(0)
    ctx.save_for_backward(x if value is not None and value.requires_grad else None, value, *rest)


def _spmm_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, value, ptr, index, value_t, ptr_t, index_t = ctx.saved_tensors
    grad_x = grad_value = None
    if ctx.needs_input_grad[0]:
        if ptr_t is None:
            value_t, ptr_t, index_t = _transposed(value, ptr, index, ctx.num_cols)
        grad_x = spmm(grad, value_t, ptr_t, index_t, value, ptr, index)
    if ctx.needs_input_grad[1]:
        grad_value = sddmm(grad, x, ptr, index).to(value.dtype)
    return grad_x, grad_value, *[None] * (len(ctx.needs_input_grad) - 2)


@opaque(
    lambda x, _, ptr, *rest: x.new_empty(ptr.size(0) - 1, x.size(1)), _save_spmm, _spmm_backward
)
def spmm(
    x: Tensor,
    value: Tensor | None,
    ptr: Tensor,
    index: Tensor,
    value_t: Tensor | None = None,
    ptr_t: Tensor | None = None,
    index_t: Tensor | None = None,
) -> Tensor:
    """Multiply the CSR matrix ``(ptr, index, value)`` by the dense matrix ``x``."""
    return multiply(x, value, ptr, index)


def _save_sddmm(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _sddmm_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, ptr, index = ctx.saved_tensors
    grad_a = spmm(b, grad, ptr, index) if ctx.needs_input_grad[0] else None
    grad_b = None
    if ctx.needs_input_grad[1]:
        grad_b = spmm(a, *_transposed(grad, ptr, index, b.size(0)), grad, ptr, index)
    return grad_a, grad_b, None, None


@opaque(lambda a, b, ptr, index: a.new_empty(index.size(0)), _save_sddmm, _sddmm_backward)
def sddmm(a: Tensor, b: Tensor, ptr: Tensor, index: Tensor) -> Tensor:
    """Compute ``a @ b.T`` at the entries of the CSR pattern ``(ptr, index)`` only."""
    if a.numel() == 0 or index.numel() == 0:
        return a.new_zeros(index.numel())
    return backends.current(a).sampled_dot(a.detach(), b.detach(), ptr, index)


@opaque(lambda row, col, n: (col.new_empty(n + 1), col.new_empty(col.shape), row.clone()))
def compress(row: Tensor, col: Tensor, num_rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sort entries by row: return the row pointers, the columns, and the entries' order."""
    if row.is_cpu and len(row) > _FEW_ENTRIES:
        # SciPy transposes by counting, which is faster than a sort, and fastest on sorted input.
        check_range(row, num_rows, "row")
        one_each = torch.arange(len(row) + 1, dtype=row.dtype, device="cpu").numpy()
        out = csr_array((col.numpy(), row.numpy(), one_each), (len(row), num_rows)).tocsc()
        ptr, col, order = map(torch.from_numpy, (out.indptr, out.data, out.indices))
        return ptr.to(col.dtype), col, order.to(row.dtype)
    row, order = sort_with_order(row)
    ptr = torch._convert_indices_from_coo_to_csr(row, num_rows, out_int32=col.dtype == torch.int32)
    return ptr, col.index_select(0, order), order


def _transposed(
    value: Tensor | None, ptr: Tensor, index: Tensor, num_cols: int
) -> tuple[Tensor | None, Tensor, Tensor]:
    ptr_t, index_t, order = compress(index, expand_rows(ptr, index.size(0)), num_cols)
    return None if value is None else value.index_select(0, order), ptr_t, index_t
