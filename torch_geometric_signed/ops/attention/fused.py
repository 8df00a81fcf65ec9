"""Attention as one operator. Its backward pass computes the weights again, and keeps none."""

from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.ops import backends
from torch_geometric_signed.ops.attention import in_blocks
from torch_geometric_signed.ops.attention.formula import attention_weights, per_channel
from torch_geometric_signed.ops.backends.common import at_least_float32, expand_rows
from torch_geometric_signed.ops.matrix import CSRPattern, SparseMatrix
from torch_geometric_signed.ops.opaque import opaque


def attend(
    matrix: SparseMatrix, value: Tensor, sender: Tensor, receiver: Tensor, scale: Tensor | None
) -> Tensor:
    """Sum ``value`` by :func:`attention_weights`.

    Args:
        matrix: The entries, with the value 1, or 0 for those that do not count.
        value: ``[num_cols, channels]``; each head has one run of channels.
        sender: ``[num_cols, heads]``.
        receiver: ``[num_rows, heads]``.
        scale: A factor for each entry, applied after the softmax.
    """
    transposed = matrix.t().layout() if torch.is_grad_enabled() else (None, None, None)
    inputs = (at_least_float32(value), sender, receiver, scale, matrix.values())
    with torch.autocast(value.device.type, enabled=False):
        return _attend(*inputs, *matrix.layout(), *transposed)[0].to(value.dtype)


def _kernels(value: Tensor, pattern: CSRPattern, is_plain: bool = False) -> Any:
    if is_plain or len(pattern.col) == 0:
        return in_blocks
    return backends.attention_kernels(value) or in_blocks


def _empty_grads(*inputs: Any) -> Any:
    value, sender, receiver, scale = inputs[3:7]
    like = (value, sender, receiver, value[:0] if scale is None else scale)
    return tuple(tensor.new_empty(tensor.shape) for tensor in like)


@opaque(_empty_grads)
def _attend_backward(
    grad: Tensor,
    out: Tensor,
    log_total: Tensor,
    value: Tensor,
    sender: Tensor,
    receiver: Tensor,
    scale: Tensor | None,
    counted: Tensor,
    ptr: Tensor,
    index: Tensor,
    order: Tensor,
    ptr_t: Tensor,
    index_t: Tensor,
    order_t: Tensor,
    learns_scale: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    rows, cols = CSRPattern(ptr, index, order), CSRPattern(ptr_t, index_t, order_t)
    inputs = grad, out, log_total, value, sender, receiver, scale, counted
    grads = _empty_grads(*inputs)
    # A gradient for each entry is no sum over rows, which is all that other kernels compute.
    kernels = _kernels(value, rows, is_plain=learns_scale)
    kernels.backward(*grads[:3], grads[3] if learns_scale else None, *inputs, rows, cols)
    return grads


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(*output, *inputs)


def _backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    saved, needed = ctx.saved_tensors, ctx.needs_input_grad[:4]
    if torch.is_grad_enabled():
        grads = _differentiable_grads(grad, needed, *saved[2:10])
    else:
        with torch.autocast(grad.device.type, enabled=False):
            grads = _attend_backward(grad.contiguous(), *saved, *needed[3:])
    wanted = [g if is_needed else None for g, is_needed in zip(grads, needed, strict=True)]
    return *wanted, *[None] * (len(ctx.needs_input_grad) - len(wanted))


def _differentiable_grads(grad: Tensor, needed: tuple[bool, ...], *inputs: Any) -> Any:
    """Run the plain formula again under autograd, for a second derivative."""
    # Views, so that an input which was computed from another one gets only its own gradient.
    leaves: list[Any] = [t if t is None else t.view_as(t) for t in inputs[:4]]
    value, sender, receiver, scale = leaves
    counted, ptr, col, order = inputs[4:]
    row = expand_rows(ptr, len(col))
    weight = attention_weights(sender, receiver, row, col, counted[order])[0]
    weight = weight if scale is None else weight * scale[order].unsqueeze(1)
    messages = value[col] * per_channel(weight, value.size(1))
    out = value.new_zeros(len(receiver), value.size(1)).index_add(0, row, messages)
    wanted = [leaf for leaf, is_needed in zip(leaves, needed, strict=True) if is_needed]
    grads = iter(torch.autograd.grad(out, wanted, grad, create_graph=True))
    return [next(grads) if is_needed else None for is_needed in needed]


def _empty_outputs(value: Tensor, sender: Tensor, receiver: Tensor, *_: Any) -> Any:
    return value.new_empty(receiver.size(0), value.size(1)), receiver.new_empty(receiver.shape)


@opaque(_empty_outputs, _save, _backward)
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
    """Return the sums, and the logarithm of each softmax's denominator."""
    outputs, rows = _empty_outputs(value, sender, receiver), CSRPattern(ptr, index, order)
    _kernels(value, rows).forward(*outputs, value, sender, receiver, scale, counted, rows)
    return outputs
