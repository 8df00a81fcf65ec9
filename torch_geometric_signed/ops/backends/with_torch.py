"""torch's own operators."""

import warnings

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from torch_geometric_signed.ops.backends.common import expand_rows, gathered_dot, widened

# Numbers gathered at one time.
_BLOCK = 1 << 22


def multiply(x: Tensor, value: Tensor | None, ptr: Tensor, index: Tensor) -> Tensor:
    table = widened(x)
    weight = None if value is None else value.to(table.dtype).contiguous()
    out = embedding_bag(
        index, table, ptr, mode="sum", per_sample_weights=weight, include_last_offset=True
    )
    return out.to(x.dtype)


def sampled_dot(a: Tensor, b: Tensor, ptr: Tensor, index: Tensor) -> Tensor:
    shape = (a.size(0), b.size(0))
    # torch's kernel takes repeated and unsorted entries on the CPU, up to one per matrix cell.
    if not a.is_cpu or index.numel() > shape[0] * shape[1]:
        step = max(1, _BLOCK // a.size(1))
        blocks = zip(expand_rows(ptr, index.numel()).split(step), index.split(step), strict=True)
        return torch.cat([gathered_dot(a, b, row, col) for row, col in blocks])
    dtype, a, b = a.dtype, widened(a), widened(b)
    if a.size(1) % 8:  # It is three times slower on a partly filled vector register.
        a, b = (pad(t, (0, -t.size(1) % 8)) for t in (a, b))
    out = a.new_zeros(index.numel())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        pattern = torch.sparse_csr_tensor(ptr, index, out, shape, check_invariants=False)
    torch.sparse.sampled_addmm(pattern, a, b.t(), beta=0, out=pattern)
    return out.to(dtype)
