"""Aggregation and the linear map that follows it, fused over blocks of nodes.

On a CPU, the first write to a large new tensor costs more than the arithmetic. Here the aggregated
features exist only one cache-sized block at a time, in the backward pass too. A GPU takes all
nodes at once, and gains only on wide layers, by skipping zero weights.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from torch_geometric_signed.ops.adjacency import SignedAdjacency
from torch_geometric_signed.ops.aggregate import mean_dtype
from torch_geometric_signed.ops.balance import (
    DENSE,
    FROM_BOTH_SIGNS,
    STRAIGHT,
    TO_BOTH_SIGNS,
    Pattern,
)
from torch_geometric_signed.ops.blocks import entries_of
from torch_geometric_signed.ops.kernels import multiply, spmm
from torch_geometric_signed.ops.opaque import opaque

# Numbers in one block of aggregated features.
_BLOCK = 1 << 19
# From this width on, skipping the zero blocks of the weights outweighs the smaller products.
_WIDE = 32
# Beyond this width blocks keep their number of rows, which the products need to run well. On a GPU
# it also takes the place of the one above.
_WIDEST = 256
# The blocks that can be non-zero: of the weight, of its two signs' parts one above the other, and
# of the root's weight.
_PATTERNS = {
    "dense": (DENSE, DENSE, DENSE),
    "first": (STRAIGHT, ((1,), (0,), (0,), (1,)), DENSE),
    "deeper": (FROM_BOTH_SIGNS, TO_BOTH_SIGNS, STRAIGHT),
}


class RelationalLinear(NamedTuple):
    """A linear map of a node's positive neighbours, its negative ones, and its own features."""

    weight: Tensor  # [out_channels, 2 * in_channels]
    root_weight: Tensor | None = None  # [out_channels, root_channels]
    bias: Tensor | None = None
    # "first" or "deeper" if only the blocks that such a layer of balance theory fills are non-zero.
    pattern: str = "dense"

    def apply(self, aggregated: Tensor, x_root: Tensor | None) -> Tensor:
        return self.add_root(linear(aggregated.flatten(1), self.weight, self.bias), x_root)

    def add_root(self, out: Tensor, x_root: Tensor | None) -> Tensor:
        if x_root is None or self.root_weight is None:
            return out
        return torch.addmm(out, x_root, self.root_weight.t())


def pays_off(x: Tensor, edge_weight: Tensor | None) -> bool:
    """Whether :func:`convolve` applies to these inputs and beats the two separate steps."""
    is_wide_float = x.dtype in (torch.float32, torch.float64)
    fixed_weights = edge_weight is None or not edge_weight.requires_grad
    is_plain = not torch.is_autocast_enabled(x.device.type)
    is_large = 2 * x.numel() > _BLOCK and (x.is_cpu or x.size(1) >= _WIDEST)
    return is_plain and is_wide_float and fixed_weights and is_large


def convolve(
    x: Tensor,
    x_root: Tensor | None,
    adj: SignedAdjacency,
    edge_weight: Tensor | None,
    lin: RelationalLinear,
    reduce: str,
) -> Tensor:
    """Compute ``lin.apply(aggregate(x, adj, edge_weight), x_root)``; edges get no gradient."""
    dtype = mean_dtype(x, reduce)
    matrix = adj.matrix(2, split_source=False, split_target=True, mean_dtype=dtype)
    adjoint: tuple[Tensor | None, ...] = (None, None, None)
    if torch.is_grad_enabled():
        adjoint = adj.adjoint(2, dtype).scaled(edge_weight).csr()
    root_weight = lin.root_weight if x_root is x else None
    is_wide = min(x.size(1), lin.weight.size(0)) >= (_WIDE if x.is_cpu else _WIDEST)
    pattern = lin.pattern if is_wide else "dense"
    forward = matrix.scaled(edge_weight).csr()
    out = _convolve(x, lin.weight, root_weight, lin.bias, pattern, *forward, *adjoint)
    return out if x_root is x else lin.add_root(out, x_root)


def _aggregated_blocks(
    x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor
) -> Iterator[tuple[slice, Tensor]]:
    x, width = x.contiguous(), 2 * x.size(1)
    if not x.is_cpu:
        yield slice(None), multiply(x, value, ptr, index).view(-1, width)
        return
    step = max(1, _BLOCK // min(width, _WIDEST))
    for start in range(0, (ptr.numel() - 1) // 2, step):
        rows = slice(2 * start, 2 * (start + step))
        entries, own_ptr = entries_of(rows, ptr)
        weight = None if value is None else value[entries]
        block = multiply(x, weight, own_ptr, index[entries])
        yield slice(start, start + step), block.view(-1, width)


def _nonzero_blocks(weight: Tensor, pattern: Pattern) -> list[tuple[slice, slice]]:
    """Return the rows and the columns of each block of a matrix that can be non-zero."""
    rows, cols = weight.size(0) // len(pattern), weight.size(1) // len(pattern[0])
    return [
        (slice(i * rows, (i + 1) * rows), slice(j * cols, (j + 1) * cols))
        for i, line in enumerate(pattern)
        for j, is_filled in enumerate(line)
        if is_filled
    ]


def _add_product(out: Tensor, x: Tensor, weight: Tensor, pattern: Pattern, is_first: bool) -> None:
    """Add ``x @ weight`` to ``out``, whose old values are dropped if this term ``is_first``."""
    written = set()
    for rows, cols in _nonzero_blocks(weight, pattern):
        beta = int(not is_first or cols.start in written)
        out[:, cols].addmm_(x[:, rows], weight[rows, cols], beta=beta)
        written.add(cols.start)


def _empty_output(x: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    ptr = rest[4]
    return x.new_empty((ptr.size(0) - 1) // 2, weight.size(0))


def _empty_grads(
    grad: Tensor, x: Tensor, weight_t: Tensor, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_zeros(weight_t.shape), x.new_zeros(grad.size(1), x.size(1))


@opaque(_empty_grads)
def _convolve_backward(
    grad: Tensor,
    x: Tensor,
    weight_t: Tensor,
    root_t: Tensor | None,
    pattern: str,
    value: Tensor | None,
    ptr: Tensor,
    index: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    # One aggregation of the gradient along the flipped edges serves all results.
    grad_x, grad_weight_t, grad_root_t = _empty_grads(grad, x, weight_t)
    _, of_weight, of_root = _PATTERNS[pattern]
    for nodes, block in _aggregated_blocks(grad, value, ptr, index):
        terms = [(block, weight_t, of_weight, grad_weight_t)]
        terms += [] if root_t is None else [(grad[nodes], root_t, of_root, grad_root_t)]
        for left, matrix, filled, total in terms:
            _add_product(grad_x[nodes], left, matrix, filled, is_first=left is block)
            for rows, cols in _nonzero_blocks(total, filled):
                total[rows, cols].addmm_(left[:, rows].t(), x[nodes, cols])
    return grad_x, grad_weight_t, grad_root_t


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.pattern = inputs[4]
    ctx.save_for_backward(*inputs[:3], *inputs[-3:])


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, root_weight, *adjoint = ctx.saved_tensors
    grad, weight_t, root_t = grad.contiguous(), torch.cat(weight.chunk(2, dim=1)), root_weight
    if torch.is_grad_enabled():  # A second derivative needs differentiable steps.
        spread = spmm(grad, *adjoint).view(x.size(0), -1)
        grad_x, grad_weight_t = spread @ weight_t, spread.t() @ x
        if root_t is not None:
            grad_x, grad_root_t = grad_x + grad @ root_t, grad.t() @ x
    else:
        grads = _convolve_backward(grad, x, weight_t, root_t, ctx.pattern, *adjoint)
        grad_x, grad_weight_t, grad_root_t = grads
    grad_weight = torch.cat(grad_weight_t.chunk(2), dim=1)
    grad_root = None if root_t is None else grad_root_t
    grad_bias = grad.sum(dim=0) if ctx.needs_input_grad[3] else None
    return grad_x, grad_weight, grad_root, grad_bias, *[None] * 7


@opaque(_empty_output, _save, _backward)
def _convolve(
    x: Tensor,
    weight: Tensor,
    root_weight: Tensor | None,
    bias: Tensor | None,
    pattern: str,
    value: Tensor | None,
    ptr: Tensor,
    index: Tensor,
    adjoint_value: Tensor | None,
    adjoint_ptr: Tensor | None,
    adjoint_index: Tensor | None,
) -> Tensor:
    out = _empty_output(x, weight, root_weight, bias, pattern, value, ptr)
    of_weight, _, of_root = _PATTERNS[pattern]
    of_weight, of_root = tuple(zip(*of_weight, strict=True)), tuple(zip(*of_root, strict=True))
    for nodes, block in _aggregated_blocks(x, value, ptr, index):
        _add_product(out[nodes], block, weight.t(), of_weight, is_first=True)
        if root_weight is not None:
            _add_product(out[nodes], x[nodes], root_weight.t(), of_root, is_first=False)
        if bias is not None:
            out[nodes].add_(bias)
    return out
