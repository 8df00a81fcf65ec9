"""Attention's two passes in torch's operators, on cache-sized blocks of entries.

Both fill their first arguments. A GPU takes all entries at once.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

from torch_geometric_signed.ops.attention.formula import LOG_ZERO, NEGATIVE_SLOPE, head_channels
from torch_geometric_signed.ops.backends.common import expand_rows
from torch_geometric_signed.ops.blocks import entries_of, row_blocks
from torch_geometric_signed.ops.kernels import multiply
from torch_geometric_signed.ops.matrix import CSRPattern

# Numbers gathered at one time.
_BLOCK = 1 << 21
# Logits within this bound can be exponentiated without taking their maximum off.
_SAFE_LOGIT = 40


def forward(
    out: Tensor,
    log_total: Tensor,
    value: Tensor,
    sender: Tensor,
    receiver: Tensor,
    scale: Tensor | None,
    counted: Tensor,
    by_row: CSRPattern,
) -> None:
    spread = head_channels(value, sender.size(1), value.size(1))
    mask, factor = _sorted(counted, scale, by_row)
    is_safe = len(by_row.col) > 0 and are_moderate(sender, receiver)
    for rows, entries, ptr in _blocks(by_row, value.size(1)):
        col = by_row.col[entries]
        row = expand_rows(ptr, len(col))
        logit = _logits(sender, receiver[rows], row, col)
        peak: Tensor | float = 0.0
        if not is_safe:
            logit += 0 if mask is None else (1 - mask[entries].unsqueeze(1)) * LOG_ZERO
            peak = _row_maxima(logit, ptr, row)
            logit -= peak.index_select(0, row)
        weight = logit.exp_()
        total = _row_sums(weight, ptr, mask, entries).clamp_(min=1e-30)
        messages = _rows(value, col).mul_(weight @ spread)
        torch.div(_row_sums(messages, ptr, factor, entries), total @ spread, out=out[rows])
        torch.add(total.log_(), peak, out=log_total[rows])


def backward(
    grad_value: Tensor,
    grad_sender: Tensor,
    grad_receiver: Tensor,
    grad_scale: Tensor | None,
    grad: Tensor,
    out: Tensor,
    log_total: Tensor,
    value: Tensor,
    sender: Tensor,
    receiver: Tensor,
    scale: Tensor | None,
    counted: Tensor,
    by_row: CSRPattern,
    by_col: CSRPattern,
) -> None:
    """Go by columns. ``by_row`` serves kernels that cannot add to rows in any order."""
    spread = head_channels(value, sender.size(1), value.size(1))
    mask, factor = _sorted(counted, scale, by_col)
    shared = shared_gradient(grad, out, sender.size(1))
    grad_receiver.zero_()
    for cols, entries, ptr in _blocks(by_col, value.size(1)):
        row = by_col.col[entries]
        col = expand_rows(ptr, len(row))
        logit = _logits(sender[cols], receiver, row, col)
        weight = _rows(log_total, row)
        weight = torch.sub(logit, weight, out=weight)
        weight = (
            weight.exp_() if mask is None else weight.clamp_(max=0).exp_().mul_(mask[entries, None])
        )
        incoming = _rows(grad, row)
        grad_weight = _rows(value[cols], col).mul_(incoming) @ spread.t()
        if grad_scale is not None:
            grad_scale[by_col.order[entries]] = (weight * grad_weight).sum(1).to(grad_scale.dtype)
        if scale is not None and factor is not None:
            grad_weight *= factor[entries].unsqueeze(1)
        grad_value[cols] = _row_sums(incoming.mul_(weight @ spread), ptr, factor, entries)
        grad_logit = grad_weight.sub_(_rows(shared, row)).mul_(weight)
        grad_logit = torch.ops.aten.leaky_relu_backward(grad_logit, logit, NEGATIVE_SLOPE, True)
        grad_sender[cols] = _row_sums(grad_logit, ptr, None, entries)
        grad_receiver.scatter_add_(0, row.long().unsqueeze(1).expand_as(grad_logit), grad_logit)


def shared_gradient(grad: Tensor, out: Tensor, heads: int) -> Tensor:
    """Return the part of a logit's gradient that its whole row has."""
    spread, step = head_channels(out, heads, out.size(1)), max(1, _BLOCK // out.size(1))
    blocks = zip(grad.split(step), out.split(step), strict=True)
    return torch.cat([(own * sums) @ spread.t() for own, sums in blocks])


def are_moderate(sender: Tensor, receiver: Tensor) -> bool:
    """Whether no maximum need be taken off the logits. A GPU is not asked, as that would wait."""
    return sender.is_cpu and _size(sender) + _size(receiver) < _SAFE_LOGIT


def _sorted(
    counted: Tensor, scale: Tensor | None, pattern: CSRPattern
) -> tuple[Tensor | None, Tensor | None]:
    """Return which entries count, and the factors of their messages; ``None`` for ones."""
    mask = None if counted.is_cpu and counted.all() else counted.index_select(0, pattern.order)
    return mask, mask if scale is None else (counted * scale).index_select(0, pattern.order)


def _size(x: Tensor) -> float:
    low, high = x.aminmax()
    return max(-float(low), float(high))


def _blocks(pattern: CSRPattern, width: int) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield each block's rows, entries and pointers."""
    for rows in row_blocks(max(1, _BLOCK // width), pattern):
        yield rows, *entries_of(rows, pattern.ptr)


def _logits(sender: Tensor, receiver: Tensor, row: Tensor, col: Tensor) -> Tensor:
    return leaky_relu_(_rows(sender, col).add_(_rows(receiver, row)), NEGATIVE_SLOPE)


def _rows(x: Tensor, index: Tensor) -> Tensor:
    """Gather rows; on a CPU as sums of one row each, whose kernel prefetches."""
    if not x.is_cpu:
        return x.index_select(0, index)
    return multiply(
        x, None, torch.arange(len(index) + 1, dtype=index.dtype, device=x.device), index
    )


def _row_sums(x: Tensor, ptr: Tensor, factor: Tensor | None, entries: slice) -> Tensor:
    index = torch.arange(len(x), dtype=ptr.dtype, device=ptr.device)
    return multiply(x, None if factor is None else factor[entries], ptr, index)


def _row_maxima(x: Tensor, ptr: Tensor, row: Tensor) -> Tensor:
    if x.is_cpu:
        return torch.segment_reduce(x, "max", offsets=ptr, initial=LOG_ZERO, unsafe=True)
    # On a GPU that kernel would leave a hub to one thread.
    peak = x.new_full((len(ptr) - 1, x.size(1)), LOG_ZERO)
    return peak.scatter_reduce_(0, row.long().unsqueeze(1).expand_as(x), x, "amax")
