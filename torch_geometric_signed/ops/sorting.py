"""Sorting integers. On a CPU NumPy does it in place, in a fraction of torch's memory and time."""

import torch
from torch import Tensor


def sort_(keys: Tensor) -> Tensor:
    """Return the keys in order; the argument is used up."""
    if not keys.is_cpu:
        return keys.sort().values
    keys.numpy().sort()
    return keys


def distinct_(keys: Tensor) -> Tensor:
    """Return each key once, in order; the argument is used up."""
    return sort_(keys).unique_consecutive()


def sort_with_order(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return the keys in stable order, and their former positions in the keys' own type."""
    if not keys.is_cpu or keys.dtype != torch.int32:
        ordered, order = keys.sort(stable=True)
        return ordered, order.to(keys.dtype)
    packed = keys.long().bitwise_left_shift_(32)
    order = torch.arange(len(keys), dtype=keys.dtype, device=keys.device)
    packed.numpy()[:] |= order.numpy()
    order.copy_(sort_(packed))
    return packed.bitwise_right_shift_(32), order
