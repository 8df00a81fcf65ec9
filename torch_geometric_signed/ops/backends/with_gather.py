"""Gather a row for each entry and scatter it, as PyG does for edge tensors."""

from torch import Tensor

from torch_geometric_signed.ops.backends.common import expand_rows, gathered_dot, messages


def multiply(x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    rows = messages(x, value, index)
    slot = expand_rows(ptr, index.numel()).long().unsqueeze(1).expand_as(rows)
    return rows.new_zeros(ptr.numel() - 1, x.size(1)).scatter_add_(0, slot, rows).to(x.dtype)


def sampled_dot(a: Tensor, b: Tensor, ptr: Tensor, index: Tensor) -> Tensor:
    return gathered_dot(a, b, expand_rows(ptr, index.numel()), index)
