"""Aggregation and the linear map that follows it, fused over blocks of nodes.

On a CPU, the first write to a large new tensor costs more than the arithmetic. Here the aggregated
features exist only one cache-sized block at a time, in the backward pass too.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.library import custom_op
from torch.nn.functional import linear

from torch_geometric_signed.ops.adjacency import SignedAdjacency
from torch_geometric_signed.ops.aggregate import mean_dtype
from torch_geometric_signed.ops.kernels import multiply, spmm

# Numbers in one block of aggregated features.
_BLOCK = 1 << 19


class RelationalLinear(NamedTuple):
    """One matrix for each relation, one for a node's own features, and a bias."""

    weight: Tensor  # [num_relations, in_channels, out_channels]
    root_weight: Tensor | None = None  # [root_channels, out_channels]
    bias: Tensor | None = None

    def __call__(self, aggregated: Tensor, x_root: Tensor | None) -> Tensor:
        out = linear(aggregated.flatten(1), self.weight.flatten(0, 1).t(), self.bias)
        return self.add_root(out, x_root)

    def add_root(self, out: Tensor, x_root: Tensor | None) -> Tensor:
        if x_root is None or self.root_weight is None:
            return out
        return torch.addmm(out, x_root, self.root_weight)


def pays_off(x: Tensor, edge_weight: Tensor | None) -> bool:
    """Whether :func:`convolve` applies to these inputs and beats the two separate steps."""
    is_wide_float = x.dtype in (torch.float32, torch.float64)
    fixed_weights = edge_weight is None or not edge_weight.requires_grad
    on_plain_cpu = x.is_cpu and not torch.is_autocast_enabled("cpu")
    return on_plain_cpu and is_wide_float and fixed_weights and x.numel() > _BLOCK


def convolve(
    x: Tensor,
    x_root: Tensor | None,
    adj: SignedAdjacency,
    edge_weight: Tensor | None,
    lin: RelationalLinear,
    reduce: str,
) -> Tensor:
    """Compute ``lin(aggregate(x, adj, edge_weight), x_root)``, with no gradient for the edges."""
    num_relations, dtype = lin.weight.size(0), mean_dtype(x, reduce)
    matrix = adj.matrix(num_relations, split_source=False, split_target=True, mean_dtype=dtype)
    adjoint: tuple[Tensor | None, ...] = (None, None, None)
    if torch.is_grad_enabled():
        adjoint = adj.adjoint(num_relations, dtype).scaled(edge_weight).csr()
    root_weight = lin.root_weight if x_root is x else None
    out = _convolve(
        x, lin.weight, root_weight, lin.bias, *matrix.scaled(edge_weight).csr(), *adjoint
    )
    return out if x_root is x else lin.add_root(out, x_root)


def _aggregated_blocks(
    x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor, num_relations: int
) -> Iterator[tuple[slice, Tensor]]:
    x, width = x.contiguous(), num_relations * x.size(1)
    step = max(1, _BLOCK // width)
    for start in range(0, (ptr.numel() - 1) // num_relations, step):
        rows = ptr[start * num_relations : (start + step) * num_relations + 1]
        entries = slice(int(rows[0]), int(rows[-1]))
        weight = None if value is None else value[entries]
        block = multiply(x, weight, rows - entries.start, index[entries])
        yield slice(start, start + step), block.view(-1, width)


@custom_op("torch_geometric_signed::convolve", mutates_args=())
def _convolve(
    x: Tensor,
    weight: Tensor,
    root_weight: Tensor | None,
    bias: Tensor | None,
    value: Tensor | None,
    ptr: Tensor,
    index: Tensor,
    adjoint_value: Tensor | None,
    adjoint_ptr: Tensor | None,
    adjoint_index: Tensor | None,
) -> Tensor:
    out, stacked = _empty_output(x, weight, root_weight, bias, value, ptr), weight.flatten(0, 1)
    for nodes, block in _aggregated_blocks(x, value, ptr, index, weight.size(0)):
        part = torch.mm(block, stacked, out=out[nodes])
        if root_weight is not None:
            part.addmm_(x[nodes], root_weight)
        if bias is not None:
            part += bias
    return out


def _empty_output(x: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    ptr = rest[3]
    return x.new_empty((ptr.size(0) - 1) // weight.size(0), weight.size(2))


_convolve.register_fake(_empty_output)


@custom_op("torch_geometric_signed::convolve_backward", mutates_args=())
def _convolve_backward(
    grad: Tensor,
    x: Tensor,
    weight_t: Tensor,
    root_weight: Tensor | None,
    value: Tensor | None,
    ptr: Tensor,
    index: Tensor,
) -> tuple[Tensor, Tensor]:
    # One aggregation of the gradient along the flipped edges serves both results.
    grad_x, grad_weight_t = x.new_empty(x.shape), weight_t.new_zeros(weight_t.shape)
    num_relations = weight_t.size(0) // grad.size(1)
    for nodes, block in _aggregated_blocks(grad, value, ptr, index, num_relations):
        part = torch.mm(block, weight_t, out=grad_x[nodes])
        if root_weight is not None:
            part.addmm_(grad[nodes], root_weight.t())
        grad_weight_t.addmm_(block.t(), x[nodes])
    return grad_x, grad_weight_t


@_convolve_backward.register_fake
def _(grad: Tensor, x: Tensor, weight_t: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), weight_t.new_empty(weight_t.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3], *inputs[-3:])


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, root_weight, *adjoint = ctx.saved_tensors
    grad, weight_t = grad.contiguous(), weight.transpose(1, 2).flatten(0, 1)
    if torch.is_grad_enabled():  # A second derivative needs differentiable steps.
        spread = spmm(grad, *adjoint).view(x.size(0), -1)
        grad_x, grad_weight_t = spread @ weight_t, spread.t() @ x
        if root_weight is not None:
            grad_x = grad_x + grad @ root_weight.t()
    else:
        grad_x, grad_weight_t = _convolve_backward(grad, x, weight_t, root_weight, *adjoint)
    grad_weight = grad_weight_t.unflatten(0, (weight.size(0), -1)).transpose(1, 2)
    grad_root = None if root_weight is None else x.t() @ grad
    grad_bias = grad.sum(dim=0) if ctx.needs_input_grad[3] else None
    return grad_x, grad_weight, grad_root, grad_bias, *[None] * 6


_convolve.register_autograd(_backward, setup_context=_save)
