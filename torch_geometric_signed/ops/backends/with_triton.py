"""Triton kernels: no atomics, no shapes that depend on values, and no work that a hub can pile up.

The entries are cut every ``SEGMENT`` places. One kernel sums, for each cut, the rest of the row
that it falls in, as far as the next cut. A second sums each row up to its first cut and adds those
partial sums. A hub is so spread over many programs, and always added up in the same order.
"""

import os
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from torch_geometric_signed._optional import require
from torch_geometric_signed.ops.backends.common import expand_rows

if TYPE_CHECKING:
    import triton
    import triton.language as tl
else:
    triton, tl = require("triton"), require("triton.language")

SEGMENT = 64
# Numbers in one program's tile of rows by channels.
TILE = 1024

# Rows are [ROWS, 1] and channels [1, CHANNELS] from the start: Triton's layout pass fails on
# vectors that gain an axis inside a loop.


@triton.jit
def add_ranges(
    total: tl.tensor,
    x: tl.tensor,
    value: tl.tensor,
    index: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    channel: tl.tensor,
    width: tl.tensor,
) -> tl.tensor:
    """Add to each row of ``total`` the rows of ``x`` that the entries in its range point to."""
    longest, k = tl.max(end - start), 0
    while k < longest:
        entry = start + k
        is_entry = entry < end
        source = entry
        if index is not None:
            source = tl.load(index + entry, mask=is_entry, other=0).to(tl.int64)
        rows = tl.load(x + source * width + channel, mask=is_entry & (channel < width), other=0)
        rows = rows.to(total.dtype)
        if value is not None:
            rows *= tl.load(value + entry, mask=is_entry, other=0).to(total.dtype)
        total += rows
        k += 1
    return total


@triton.jit
def segment_range(
    ptr: tl.tensor, segment: tl.tensor, num_rows: tl.tensor, SEGMENT: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Return the row that each cut falls in, and its entries from there to the next cut."""
    start = segment * SEGMENT
    row, span = segment * 0, tl.full((), 0, tl.int64) + num_rows
    while span > 1:  # A binary search.
        half = span // 2
        row += tl.where(tl.load(ptr + row + half) <= start, half, 0)
        span -= half
    return row, start, tl.minimum(tl.load(ptr + row + 1).to(tl.int64), start + SEGMENT)


@triton.jit
def row_ranges(
    ptr: tl.tensor, row: tl.tensor, exists: tl.tensor, SEGMENT: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Return the range of each row's entries before its first cut, and that of its segments."""
    start = tl.load(ptr + row, mask=exists, other=0).to(tl.int64)
    end = tl.load(ptr + row + 1, mask=exists, other=0).to(tl.int64)
    first_cut, last_cut = (start + SEGMENT - 1) // SEGMENT, (end + SEGMENT - 1) // SEGMENT
    return start, tl.minimum(end, first_cut * SEGMENT), first_cut, last_cut


@triton.jit(do_not_specialize=["num_rows", "num_segments"])
def segment_kernel(
    partial: tl.tensor,
    x: tl.tensor,
    value: tl.tensor,
    index: tl.tensor,
    ptr: tl.tensor,
    num_rows: tl.tensor,
    num_segments: tl.tensor,
    width: tl.tensor,
    SEGMENT: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    segment = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    channel = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    exists = segment < num_segments
    _, start, end = segment_range(ptr, segment, num_rows, SEGMENT)
    total = tl.zeros((ROWS, CHANNELS), partial.dtype.element_ty)
    total = add_ranges(total, x, value, index, start, end, channel, width)
    tl.store(partial + segment * width + channel, total, mask=exists & (channel < width))


@triton.jit(do_not_specialize=["num_rows"])
def row_kernel(
    out: tl.tensor,
    partial: tl.tensor,
    x: tl.tensor,
    value: tl.tensor,
    index: tl.tensor,
    ptr: tl.tensor,
    num_rows: tl.tensor,
    width: tl.tensor,
    SEGMENT: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    channel = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    exists = row < num_rows
    start, head_end, first_cut, last_cut = row_ranges(ptr, row, exists, SEGMENT)
    total = tl.zeros((ROWS, CHANNELS), partial.dtype.element_ty)
    total = add_ranges(total, x, value, index, start, head_end, channel, width)
    total = add_ranges(total, partial, None, None, first_cut, last_cut, channel, width)
    mask = exists & (channel < width)
    tl.store(out + row * width + channel, total.to(out.dtype.element_ty), mask)


@triton.jit(do_not_specialize=["num_entries"])
def dot_kernel(
    out: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    row: tl.tensor,
    col: tl.tensor,
    num_entries: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    entry = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    exists = entry < num_entries
    a += tl.load(row + entry, mask=exists, other=0).to(tl.int64)[:, None] * width
    b += tl.load(col + entry, mask=exists, other=0).to(tl.int64)[:, None] * width
    total, first = tl.zeros((ROWS, CHANNELS), out.dtype.element_ty), 0
    while first < width:
        channel = first + tl.arange(0, CHANNELS)[None, :]
        mask = exists[:, None] & (channel < width)
        left = tl.load(a + channel, mask=mask, other=0).to(total.dtype)
        total += left * tl.load(b + channel, mask=mask, other=0).to(total.dtype)
        first += CHANNELS
    tl.store(out + entry, tl.sum(total, axis=1), mask=exists)


def tile_for(x: Tensor) -> dict[str, int]:
    if not x.is_cuda and os.environ.get("TRITON_INTERPRET") != "1":
        raise ValueError("The 'triton' back end needs CUDA tensors, or TRITON_INTERPRET=1")
    channels = min(128, triton.next_power_of_2(x.size(1)))
    return {"ROWS": min(128, TILE // channels), "CHANNELS": channels}


def _accumulator(x: Tensor, *shape: int) -> Tensor:
    return x.new_empty(shape, dtype=torch.promote_types(x.dtype, torch.float32))


def multiply(x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    x, ptr, index, tile = x.contiguous(), ptr.contiguous(), index.contiguous(), tile_for(x)
    value, width = None if value is None else value.contiguous(), x.size(1)
    partial = _accumulator(x, triton.cdiv(len(index), SEGMENT), width)
    out = x.new_empty(len(ptr) - 1, width)

    def launch(kernel: Any, result: Tensor, *inputs: Tensor | int | None) -> None:
        grid = (triton.cdiv(len(result), tile["ROWS"]), triton.cdiv(width, tile["CHANNELS"]))
        kernel[grid](result, *inputs, len(result), width, SEGMENT=SEGMENT, **tile)

    with torch.cuda.device_of(x):
        launch(segment_kernel, partial, x, value, index, ptr, len(out))
        launch(row_kernel, out, partial, x, value, index, ptr)
    return out


def sampled_dot(a: Tensor, b: Tensor, ptr: Tensor, index: Tensor) -> Tensor:
    out, tile = _accumulator(a, len(index)), tile_for(a)
    inputs = (t.contiguous() for t in (a, b, expand_rows(ptr, len(index)), index))
    with torch.cuda.device_of(a):
        dot_kernel[(triton.cdiv(len(out), tile["ROWS"]),)](
            out, *inputs, len(out), a.size(1), **tile
        )
    return out.to(a.dtype)
