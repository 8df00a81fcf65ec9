"""Attention's two passes as Triton kernels, which keep nothing for each entry and head.

Hubs are cut into segments as in the ``triton`` back end: a first launch leaves a partial result for
each segment, and a second finishes each row. Every channel works out its own head's weight, so that
no kernel sums across channels. The backward pass runs once by columns and once by rows, and so
needs no atomics.
"""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from torch_geometric_signed.ops.attention import formula
from torch_geometric_signed.ops.backends.with_triton import (
    SEGMENT,
    add_ranges,
    row_ranges,
    segment_range,
    tile_for,
)
from torch_geometric_signed.ops.matrix import CSRPattern

if TYPE_CHECKING:
    import triton
    import triton.language as tl
else:
    from torch_geometric_signed.ops.backends.with_triton import tl, triton

_SLOPE, _LOG_ZERO = tl.constexpr(formula.NEGATIVE_SLOPE), tl.constexpr(formula.LOG_ZERO)


@triton.jit
def _work(
    ptr: tl.tensor,
    num_rows: tl.tensor,
    num_segments: tl.tensor,
    IS_SEGMENT: tl.constexpr,
    SEGMENT: tl.constexpr,
    ROWS: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """Return this program's segments or rows, their rows, their entries, and their partials."""
    own = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    if IS_SEGMENT:
        exists = own < num_segments
        row, start, end = segment_range(ptr, own, num_rows, SEGMENT)
        first, last = own * 0, own * 0
    else:
        exists, row = own < num_rows, own
        start, end, first, last = row_ranges(ptr, own, exists, SEGMENT)
    return own, exists, row, start, end, first, last


@triton.jit
def _entries(
    index: tl.tensor,
    order: tl.tensor,
    counted: tl.tensor,
    scale: tl.tensor,
    entry: tl.tensor,
    end: tl.tensor,
) -> tuple[tl.tensor, ...]:
    """Return the entries' other ends, whether they count, and their factors."""
    other = tl.load(index + entry, mask=entry < end, other=0).to(tl.int64)
    position = tl.load(order + entry, mask=entry < end, other=0)
    factor = tl.load(counted + position, mask=entry < end, other=0)
    counts = factor != 0
    if scale is not None:
        factor = tl.load(scale + position, mask=counts, other=0)
    return other, counts, factor


@triton.jit
def _joined(
    peak: tl.tensor,
    total: tl.tensor,
    sums: tl.tensor,
    new_peak: tl.tensor,
    new_total: tl.tensor,
    new_sums: tl.tensor,
) -> tuple[tl.tensor, ...]:
    """Join two running softmaxes, whose totals and sums are relative to their peaks."""
    higher = tl.maximum(peak, new_peak)
    old, new = tl.exp(peak - higher), tl.exp(new_peak - higher)
    return higher, total * old + new_total * new, sums * old + new_sums * new


@triton.jit(do_not_specialize=["num_rows", "num_segments"])
def forward_kernel(
    out: tl.tensor,
    log_total: tl.tensor,
    partial: tl.tensor,
    value: tl.tensor,
    sender: tl.tensor,
    receiver: tl.tensor,
    scale: tl.tensor,
    counted: tl.tensor,
    ptr: tl.tensor,
    index: tl.tensor,
    order: tl.tensor,
    num_rows: tl.tensor,
    num_segments: tl.tensor,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    IS_SEGMENT: tl.constexpr,
    SEGMENT: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    own, exists, row, start, end, first, last = _work(
        ptr, num_rows, num_segments, IS_SEGMENT, SEGMENT, ROWS
    )
    channel = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    head, is_channel = channel // (WIDTH // HEADS), channel < WIDTH
    of_row = tl.load(receiver + row * HEADS + head, mask=exists & is_channel, other=0)
    total = tl.zeros((ROWS, CHANNELS), out.dtype.element_ty)
    peak, sums = total + _LOG_ZERO, total

    longest, k = tl.max(end - start), 0
    while k < longest:
        col, counts, factor = _entries(index, order, counted, scale, start + k, end)
        mask = counts & is_channel
        logit = of_row + tl.load(sender + col * HEADS + head, mask=mask, other=0)
        logit = tl.where(mask, tl.maximum(logit, logit * _SLOPE), _LOG_ZERO)
        message = tl.load(value + col * WIDTH + channel, mask=mask, other=0) * factor.to(sums.dtype)
        peak, total, sums = _joined(peak, total, sums, logit, mask.to(sums.dtype), message)
        k += 1
    longest, k = tl.max(last - first), 0
    while k < longest:
        place, mask = partial + (first + k) * 3 * WIDTH + channel, (first + k < last) & is_channel
        peak, total, sums = _joined(
            peak,
            total,
            sums,
            tl.load(place, mask=mask, other=_LOG_ZERO),
            tl.load(place + WIDTH, mask=mask, other=0),
            tl.load(place + 2 * WIDTH, mask=mask, other=0),
        )
        k += 1

    is_stored = exists & is_channel
    if IS_SEGMENT:
        tl.store(partial + own * 3 * WIDTH + channel, peak, is_stored)
        tl.store(partial + (own * 3 + 1) * WIDTH + channel, total, is_stored)
        tl.store(partial + (own * 3 + 2) * WIDTH + channel, sums, is_stored)
    else:
        total = tl.maximum(total, 1)
        tl.store(out + row * WIDTH + channel, sums / total, is_stored)
        is_first = channel % (WIDTH // HEADS) == 0
        tl.store(log_total + row * HEADS + head, peak + tl.log(total), is_stored & is_first)


@triton.jit(do_not_specialize=["num_rows", "num_segments"])
def backward_kernel(
    grad_value: tl.tensor,
    grad_logit: tl.tensor,
    partial: tl.tensor,
    grad: tl.tensor,
    out: tl.tensor,
    log_total: tl.tensor,
    value: tl.tensor,
    sender: tl.tensor,
    receiver: tl.tensor,
    scale: tl.tensor,
    counted: tl.tensor,
    ptr: tl.tensor,
    index: tl.tensor,
    order: tl.tensor,
    num_rows: tl.tensor,
    num_segments: tl.tensor,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    IS_SEGMENT: tl.constexpr,
    SEGMENT: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Sum each channel's part of the logits' gradients: by rows, or with ``grad_value`` columns."""
    own, exists, node, start, end, first, last = _work(
        ptr, num_rows, num_segments, IS_SEGMENT, SEGMENT, ROWS
    )
    channel = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    head, is_channel = channel // (WIDTH // HEADS), channel < WIDTH
    of_logits = tl.zeros((ROWS, CHANNELS), out.dtype.element_ty)
    of_value = of_logits

    longest, k = tl.max(end - start), 0
    while k < longest:
        other, counts, factor = _entries(index, order, counted, scale, start + k, end)
        row, col, mask = node, other, counts & is_channel
        if grad_value is not None:
            row, col = other, node
        raw = tl.load(sender + col * HEADS + head, mask=mask, other=0)
        raw += tl.load(receiver + row * HEADS + head, mask=mask, other=0)
        logit = tl.maximum(raw, raw * _SLOPE) - tl.load(
            log_total + row * HEADS + head, mask, other=0
        )
        incoming = tl.exp(logit) * tl.load(grad + row * WIDTH + channel, mask=mask, other=0)
        message = tl.load(value + col * WIDTH + channel, mask=mask, other=0) * factor.to(raw.dtype)
        change = incoming * (message - tl.load(out + row * WIDTH + channel, mask=mask, other=0))
        of_logits += tl.where(raw > 0, change, change * _SLOPE)
        of_value += incoming * factor.to(raw.dtype)
        k += 1

    is_stored, of_values = exists & is_channel, partial + num_segments.to(tl.int64) * WIDTH
    if IS_SEGMENT:
        tl.store(partial + own * WIDTH + channel, of_logits, is_stored)
        if grad_value is not None:
            tl.store(of_values + own * WIDTH + channel, of_value, is_stored)
    else:
        of_logits = add_ranges(of_logits, partial, None, None, first, last, channel, WIDTH)
        tl.store(grad_logit + own * WIDTH + channel, of_logits, is_stored)
        if grad_value is not None:
            of_value = add_ranges(of_value, of_values, None, None, first, last, channel, WIDTH)
            tl.store(grad_value + own * WIDTH + channel, of_value, is_stored)


def _launch(kernel: Any, results: tuple[Any, Tensor], inputs: Any, pattern: CSRPattern) -> None:
    value, sender = inputs[-5:-3]
    width, tile = value.size(1), tile_for(value)
    sizes = len(pattern.ptr) - 1, triton.cdiv(len(pattern.col), SEGMENT)
    partial = value.new_empty(3 * sizes[1], width)
    tensors = [t if t is None else t.contiguous() for t in (*inputs, *pattern)]
    with torch.cuda.device_of(value):
        for is_segment in (True, False):
            grid = (
                triton.cdiv(sizes[is_segment], tile["ROWS"]),
                triton.cdiv(width, tile["CHANNELS"]),
            )
            constants = {"WIDTH": width, "HEADS": sender.size(1), "IS_SEGMENT": is_segment}
            kernel[grid](*results, partial, *tensors, *sizes, SEGMENT=SEGMENT, **constants, **tile)


def forward(out: Tensor, log_total: Tensor, *inputs: Any) -> None:
    """Take the arguments of ``in_blocks.forward``."""
    _launch(forward_kernel, (out, log_total), inputs[:-1], inputs[-1])


def backward(
    grad_value: Tensor, grad_sender: Tensor, grad_receiver: Tensor, _: None, *inputs: Any
) -> None:
    """Take the arguments of ``in_blocks.backward``, without a ``grad_scale``."""
    by_row, by_col = inputs[-2:]
    for values, scores, pattern in (
        (grad_value, grad_sender, by_col),
        (None, grad_receiver, by_row),
    ):
        by_channel = scores.new_empty(len(scores), grad_value.size(1))
        _launch(backward_kernel, (values, by_channel), inputs[:-2], pattern)
        torch.sum(by_channel.view(*scores.shape, -1), dim=2, out=scores)
