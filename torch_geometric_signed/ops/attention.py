"""Multi-head attention over the entries of a sparse matrix.

An entry's logit is ``LeakyReLU(sender[col] + receiver[row])``. The fused operator works on
cache-sized blocks of entries and computes the weights again in the backward pass, so that on a CPU
nothing is kept for each edge.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op
from torch.nn.functional import leaky_relu

from torch_geometric_signed.ops.backends.common import at_least_float32, expand_rows
from torch_geometric_signed.ops.kernels import multiply
from torch_geometric_signed.ops.matrix import SparseMatrix

NEGATIVE_SLOPE = 0.2
# Stands for the logarithm of zero, without the NaNs that infinity brings to gradients.
LOG_ZERO = -1e30
# Numbers gathered at one time.
_BLOCK = 1 << 21


def per_channel(x: Tensor, width: int) -> Tensor:
    """Repeat each head's number for its channels; as a product, since broadcasting is slow here."""
    return x @ _spread(x, x.size(1), width)


def _spread(like: Tensor, heads: int, width: int) -> Tensor:
    eye = torch.eye(heads, dtype=like.dtype, device=like.device)
    return eye.repeat_interleave(width // heads, dim=1)


def _logits(sender: Tensor, receiver: Tensor, row: Tensor, col: Tensor) -> Tensor:
    return leaky_relu(sender.index_select(0, col) + receiver.index_select(0, row), NEGATIVE_SLOPE)


def attention_weights(
    sender: Tensor, receiver: Tensor, row: Tensor, col: Tensor, counted: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the softmax over each row's counted entries, and the log of its denominator."""
    is_left_out = (counted == 0).unsqueeze(1)
    logit = _logits(sender, receiver, row, col).masked_fill(is_left_out, LOG_ZERO)
    slot = row.long().unsqueeze(1).expand_as(logit)
    peak = torch.full_like(receiver, LOG_ZERO).scatter_reduce(0, slot, logit.detach(), "amax")
    weight = (logit - peak.index_select(0, row)).exp()
    total = torch.zeros_like(receiver).scatter_add(0, slot, weight)
    # Not clamp(min=1): a lone entry's total is exactly 1, where clamp's gradient varies by version.
    total = total.masked_fill(total == 0, 1)
    return (weight / total.index_select(0, row)).masked_fill(is_left_out, 0), peak + total.log()


def attend(
    matrix: SparseMatrix, value: Tensor, sender: Tensor, receiver: Tensor, scale: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Sum ``value`` by :func:`attention_weights`, and return their log-denominators too.

    Args:
        matrix: The entries, with the value 1, or 0 for those that do not count.
        value: ``[num_cols, channels]``; each head has one run of channels.
        sender: ``[num_cols, heads]``.
        receiver: ``[num_rows, heads]``.
        scale: A factor for each entry, applied after the softmax.
    """
    transposed = matrix.t().layout() if torch.is_grad_enabled() else (None, None, None)
    inputs = (at_least_float32(value), sender, receiver, scale, matrix.value)
    with torch.autocast(value.device.type, enabled=False):
        out, log_total = _attend(*inputs, *matrix.layout(), *transposed)
    return out.to(value.dtype), log_total


def _blocks(ptr: Tensor, num_entries: int, width: int) -> Iterator[tuple[slice, slice, Tensor]]:
    """Cut a CSR pattern into whole rows: yield their range, their entries' range, and pointers."""
    if not ptr.is_cpu:
        yield slice(None), slice(0, num_entries), ptr
        return
    cost = ptr + torch.arange(len(ptr))
    cuts = torch.searchsorted(cost, torch.arange(0, int(cost[-1]), max(1, _BLOCK // width)))
    for start, stop in pairwise(sorted({*cuts.tolist(), len(ptr) - 1})):
        entries = slice(int(ptr[start]), int(ptr[stop]))
        yield slice(start, stop), entries, ptr[start : stop + 1] - entries.start


def _row_sums(x: Tensor, ptr: Tensor, weight: Tensor | None = None) -> Tensor:
    return multiply(x, weight, ptr, torch.arange(len(x), dtype=ptr.dtype, device=ptr.device))


def _row_maxima(x: Tensor, ptr: Tensor, row: Tensor) -> Tensor:
    if x.is_cpu:
        return torch.segment_reduce(x, "max", offsets=ptr, initial=LOG_ZERO, unsafe=True)
    # On a GPU that kernel would leave a hub to one thread.
    peak = x.new_full((len(ptr) - 1, x.size(1)), LOG_ZERO)
    return peak.scatter_reduce_(0, row.long().unsqueeze(1).expand_as(x), x, "amax")


@custom_op("torch_geometric_signed::attend", mutates_args=())
def _attend(
    value: Tensor,
    sender: Tensor,
    receiver: Tensor,
    scale: Tensor | None,
    counted: Tensor,
    ptr: Tensor,
    index: Tensor,
    order: Tensor,
    ptr_t: Tensor | None,
    index_t: Tensor | None,
    order_t: Tensor | None,
) -> tuple[Tensor, Tensor]:
    out, log_total = _empty_outputs(value, sender, receiver)
    spread, counted = _spread(value, sender.size(1), value.size(1)), counted.index_select(0, order)
    factor = counted if scale is None else counted * scale.index_select(0, order)
    for rows, entries, local in _blocks(ptr, len(index), value.size(1)):
        row, col = expand_rows(local, entries.stop - entries.start), index[entries]
        logit = _logits(sender, receiver[rows], row, col)
        logit += ((1 - counted[entries]) * LOG_ZERO).unsqueeze(1)
        peak = _row_maxima(logit, local, row)
        weight = logit.sub_(peak.index_select(0, row)).exp_()
        total = _row_sums(weight, local).clamp_(min=1)
        weight /= total.index_select(0, row)
        out[rows] = _row_sums(
            value.index_select(0, col).mul_(weight @ spread), local, factor[entries]
        )
        torch.add(peak, total.log_(), out=log_total[rows])
    return out, log_total


def _empty_outputs(
    value: Tensor, sender: Tensor, receiver: Tensor, *_: Any
) -> tuple[Tensor, Tensor]:
    return value.new_empty(receiver.size(0), value.size(1)), receiver.new_empty(receiver.shape)


_attend.register_fake(_empty_outputs)


@custom_op("torch_geometric_signed::attend_backward", mutates_args=())
def _attend_backward(
    grad: Tensor,
    shared: Tensor,
    log_total: Tensor,
    value: Tensor,
    sender: Tensor,
    receiver: Tensor,
    scale: Tensor | None,
    counted: Tensor,
    ptr: Tensor,
    index: Tensor,
    order: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Go by columns. ``shared`` is the part of a logit's gradient that its whole row has."""
    grads = _empty_grads(grad, shared, log_total, value, sender, receiver, scale, counted)
    grad_value, grad_sender, grad_receiver, grad_scale = grads
    spread, counted = _spread(value, sender.size(1), value.size(1)), counted.index_select(0, order)
    grad_receiver.zero_()
    for cols, entries, local in _blocks(ptr, len(index), value.size(1)):
        col, row = expand_rows(local, entries.stop - entries.start), index[entries].long()
        logit = _logits(sender[cols], receiver, row, col)
        weight = (logit - log_total.index_select(0, row)).clamp_(max=0).exp_()
        weight *= counted[entries].unsqueeze(1)
        incoming = grad.index_select(0, row)
        grad_weight = value[cols].index_select(0, col).mul_(incoming) @ spread.t()
        factor = None if scale is None else scale[order[entries]]
        if factor is not None:
            grad_scale[order[entries]] = (weight * grad_weight).sum(dim=1).to(grad_scale.dtype)
            grad_weight *= factor.unsqueeze(1)
        grad_value[cols] = _row_sums(incoming.mul_(weight @ spread), local, factor)
        grad_logit = grad_weight.add_(shared.index_select(0, row)).mul_(weight)
        grad_logit = torch.ops.aten.leaky_relu_backward(grad_logit, logit, NEGATIVE_SLOPE, True)
        grad_sender[cols] = _row_sums(grad_logit, local)
        grad_receiver.scatter_add_(0, row.unsqueeze(1).expand_as(grad_logit), grad_logit)
    return grads


def _empty_grads(*inputs: Any) -> Any:
    value, sender, receiver, scale = inputs[3:7]
    like = (value, sender, receiver, value[:0] if scale is None else scale)
    return tuple(tensor.new_empty(tensor.shape) for tensor in like)


_attend_backward.register_fake(_empty_grads)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:5], *inputs[8:])


def _backward(ctx: Any, grad: Tensor, grad_log_total: Tensor) -> tuple[Tensor | None, ...]:
    out, log_total, *inputs = ctx.saved_tensors
    if torch.is_grad_enabled():
        grads = _differentiable_grads((grad, grad_log_total), ctx.needs_input_grad[:4], *inputs)
    else:
        spread = _spread(out, log_total.size(1), out.size(1))
        shared = torch.addmm(grad_log_total, grad * out, spread.t(), alpha=-1)
        grads = _attend_backward(grad.contiguous(), shared, log_total, *inputs)
    wanted = zip(grads, ctx.needs_input_grad, strict=False)
    return *(grad if needed else None for grad, needed in wanted), *[None] * 7


def _differentiable_grads(
    outer: tuple[Tensor, Tensor], needed: tuple[bool, ...], *inputs: Any
) -> Any:
    """Run the plain formula again under autograd, for a second derivative."""
    # Views, so that an input which was computed from another one gets only its own gradient.
    leaves: list[Any] = [t if t is None else t.view_as(t) for t in inputs[:4]]
    value, sender, receiver, scale = leaves
    counted, ptr, row, order = inputs[4:]
    col = expand_rows(ptr, len(row))
    weight, log_total = attention_weights(sender, receiver, row, col, counted[order])
    weight = weight if scale is None else weight * scale[order].unsqueeze(1)
    messages = value[col] * per_channel(weight, value.size(1))
    outputs = (value.new_zeros(len(receiver), value.size(1)).index_add(0, row, messages), log_total)
    wanted = [leaf for leaf, is_needed in zip(leaves, needed, strict=True) if is_needed]
    live = [k for k, output in enumerate(outputs) if output.requires_grad]
    grads = iter(
        torch.autograd.grad(
            [outputs[k] for k in live], wanted, [outer[k] for k in live], create_graph=True
        )
    )
    return [next(grads) if is_needed else None for is_needed in needed]


_attend.register_autograd(_backward, setup_context=_save)
