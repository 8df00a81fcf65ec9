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


def order_within_runs(keys: Tensor, num_keys: int, run: int) -> Tensor:
    """Return the stable order of keys for which ``keys // run`` is sorted, by counting alone."""
    position = torch.arange(len(keys), dtype=keys.dtype, device=keys.device)
    if run == 1:
        return position
    counts = keys.new_zeros(num_keys).index_add_(0, keys, torch.ones_like(keys)).view(-1, run)
    # A key's place is its rank among those of its remainder, after the smaller keys of the others.
    others = (
        counts.flatten().cumsum(0, dtype=keys.dtype) - counts.cumsum(0, dtype=keys.dtype).flatten()
    )
    place, remainder = others.index_select(0, keys), keys % run
    for own in range(run):
        is_own = (remainder == own).to(keys.dtype)
        place += (is_own.cumsum(0, dtype=keys.dtype) - 1) * is_own
    return torch.empty_like(position).scatter_(0, place.long(), position)
