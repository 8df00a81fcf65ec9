"""torch's own operators."""

import warnings

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from torch_geometric_signed.ops.backends.common import (
    aligned,
    at_least_float32,
    expand_rows,
    gathered_dot,
)

# Numbers gathered at one time.
_BLOCK = 1 << 24
# The most entries that one thread of a GPU adds up in a row.
_PIECE = 256


def multiply(x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    table = at_least_float32(x)
    weight = None if value is None else value.to(table.dtype).contiguous()
    return (_sums if x.is_cpu else _sums_in_pieces)(table, weight, ptr, index).to(x.dtype)


def _sums_in_pieces(table: Tensor, weight: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    """A GPU gives each row to one thread, so long rows are cut up and summed twice."""
    cuts = torch.arange(0, len(index), _PIECE, dtype=ptr.dtype, device=ptr.device)
    pieces = torch.cat([ptr, cuts]).sort().values
    numbers = torch.arange(len(pieces), dtype=ptr.dtype, device=ptr.device)
    first_piece = numbers[: len(ptr)] - ptr // -_PIECE  # Earlier rows, and earlier cuts.
    return _sums(_sums(table, weight, pieces, index), None, first_piece, numbers[:-1])


def _sums(table: Tensor, weight: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    return embedding_bag(
        index, table, ptr, mode="sum", per_sample_weights=weight, include_last_offset=True
    )


def sampled_dot(a: Tensor, b: Tensor, ptr: Tensor, index: Tensor) -> Tensor:
    shape = (a.size(0), b.size(0))
    # torch's kernel takes repeated and unsorted entries on the CPU, up to one per matrix cell.
    if not a.is_cpu or index.numel() > shape[0] * shape[1]:
        step = max(1, _BLOCK // a.size(1))
        blocks = zip(expand_rows(ptr, index.numel()).split(step), index.split(step), strict=True)
        return torch.cat([gathered_dot(a, b, row, col) for row, col in blocks])
    dtype, a, b = a.dtype, aligned(at_least_float32(a)), aligned(at_least_float32(b))
    out = a.new_zeros(index.numel())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        pattern = torch.sparse_csr_tensor(ptr, index, out, shape, check_invariants=False)
    torch.sparse.sampled_addmm(pattern, a, b.t(), beta=0, out=pattern)
    return out.to(dtype)
