"""The two sparse products behind every layer, as operators with their own backward passes.

Each one's gradients are again these two products, so any order of derivative works and none
builds an [edges, channels] tensor. Arguments that end in ``_t`` describe the transposed matrix;
if they are left out, the backward pass sorts the entries itself.
"""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op
from torch.nn.functional import embedding_bag, pad

# Gathered rows are processed in blocks of this many numbers, which fit a core's cache.
_BLOCK = 1 << 18


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32)).contiguous()


@custom_op("torch_geometric_signed::spmm", mutates_args=())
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


def multiply(x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    """The kernel of :func:`spmm`, for use inside other operators."""
    if x.numel() == 0:
        return x.new_zeros(ptr.numel() - 1, x.size(1))
    # Detached, because embedding_bag otherwise prepares a backward pass of its own.
    table = _widened(x.detach())
    weight = None if value is None else value.detach().to(table.dtype).contiguous()
    out = embedding_bag(
        index, table, ptr, mode="sum", per_sample_weights=weight, include_last_offset=True
    )
    return out.to(x.dtype)


@spmm.register_fake
def _(x: Tensor, value: Tensor | None, ptr: Tensor, *_: Any) -> Tensor:
    return x.new_empty(ptr.size(0) - 1, x.size(1))


def _save_spmm(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, value, *rest = inputs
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


spmm.register_autograd(_spmm_backward, setup_context=_save_spmm)


@custom_op("torch_geometric_signed::sddmm", mutates_args=())
def sddmm(a: Tensor, b: Tensor, ptr: Tensor, index: Tensor) -> Tensor:
    """Compute ``a @ b.T`` at the entries of the CSR pattern ``(ptr, index)`` only."""
    dtype, a, b = a.dtype, _widened(a.detach()), _widened(b.detach())
    out = a.new_zeros(index.numel())
    shape = (a.size(0), b.size(0))
    # torch's kernel takes repeated and unsorted entries on the CPU, up to one per matrix cell.
    if a.is_cpu and 0 < index.numel() <= shape[0] * shape[1]:
        if a.size(1) % 8:  # It is three times slower on a partly filled vector register.
            a, b = (pad(t, (0, -t.size(1) % 8)) for t in (a, b))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
            pattern = torch.sparse_csr_tensor(ptr, index, out, shape, check_invariants=False)
        torch.sparse.sampled_addmm(pattern, a, b.t(), beta=0, out=pattern)
    else:
        step = max(1, _BLOCK // max(1, a.size(1)))
        blocks = (t.split(step) for t in (expand_rows(ptr, index.numel()), index, out))
        for row, col, block in zip(*blocks, strict=True):
            torch.sum(a.index_select(0, row) * b.index_select(0, col), dim=1, out=block)
    return out.to(dtype)


@sddmm.register_fake
def _(a: Tensor, b: Tensor, ptr: Tensor, index: Tensor) -> Tensor:
    return a.new_empty(index.size(0))


def _save_sddmm(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _sddmm_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, ptr, index = ctx.saved_tensors
    grad_a = spmm(b, grad, ptr, index) if ctx.needs_input_grad[0] else None
    grad_b = None
    if ctx.needs_input_grad[1]:
        grad_b = spmm(a, *_transposed(grad, ptr, index, b.size(0)), grad, ptr, index)
    return grad_a, grad_b, None, None


sddmm.register_autograd(_sddmm_backward, setup_context=_save_sddmm)


@custom_op("torch_geometric_signed::compress", mutates_args=())
def compress(row: Tensor, col: Tensor, num_rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sort entries by row: return the row pointers, the columns, and the entries' order."""
    row, order = row.sort(stable=True)
    ptr = torch._convert_indices_from_coo_to_csr(row, num_rows, out_int32=col.dtype == torch.int32)
    return ptr, col.index_select(0, order), order


@compress.register_fake
def _(row: Tensor, col: Tensor, num_rows: int) -> tuple[Tensor, Tensor, Tensor]:
    return col.new_empty(num_rows + 1), col.new_empty(col.shape), col.new_empty(col.shape).long()


def _transposed(
    value: Tensor | None, ptr: Tensor, index: Tensor, num_cols: int
) -> tuple[Tensor | None, Tensor, Tensor]:
    ptr_t, index_t, order = compress(index, expand_rows(ptr, index.size(0)), num_cols)
    return None if value is None else value.index_select(0, order), ptr_t, index_t


def expand_rows(ptr: Tensor, num_entries: int) -> Tensor:
    """Return the row of each entry of a CSR pattern."""
    return torch.repeat_interleave(ptr.diff(), output_size=num_entries)
