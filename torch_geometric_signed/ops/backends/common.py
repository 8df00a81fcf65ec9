import torch
from torch import Tensor
from torch.nn.functional import pad


def at_least_float32(x: Tensor) -> Tensor:
    """Return a contiguous tensor of at least 32-bit floats."""
    return x.to(torch.promote_types(x.dtype, torch.float32)).contiguous()


def aligned(x: Tensor) -> Tensor:
    """Add columns of zeros to fill a CPU's vector registers, which sampled products need for speed.

    They do so themselves, but a matrix that they read many times is best padded once.
    """
    return pad(x, (0, -x.size(1) % 8)) if x.size(1) % 8 else x


def expand_rows(ptr: Tensor, num_entries: int) -> Tensor:
    """Return the row of each entry of a CSR pattern."""
    return torch.repeat_interleave(ptr.diff(), output_size=num_entries)


def messages(x: Tensor, value: Tensor | None, index: Tensor) -> Tensor:
    out = at_least_float32(x.index_select(0, index))
    return out if value is None else out.mul_(value.unsqueeze(1))


def gathered_dot(a: Tensor, b: Tensor, row: Tensor, col: Tensor) -> Tensor:
    return messages(a, None, row).mul_(b.index_select(0, col)).sum(dim=1).to(a.dtype)
