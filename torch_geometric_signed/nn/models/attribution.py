"""Split a model's output into parts that add up to it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def shapley_values(function: Callable[[Tensor], Tensor], usual: Tensor, changes: Tensor) -> Tensor:
    """Return ``[P, 1 + G]``: the output for the usual input, and the exact share of each change.

    A change's share is what it adds to the output, on average over all orders of making them.

    Args:
        function: Maps ``[P, F]`` to ``[P]``.
        usual: ``[F]``.
        changes: ``[G, P, F]``; all of them together lead from the usual input to the actual ones.

    Example:
        >>> changes = torch.tensor([[[2.0, 0.0]], [[0.0, 3.0]]])
        >>> shapley_values(lambda x: x.prod(dim=1), torch.ones(2), changes).tolist()
        [[1.0, 5.0, 6.0]]
    """
    count = len(changes)
    parts = torch.zeros(changes.size(1), 1 + count, dtype=torch.float64, device=changes.device)
    for subset in range(2**count):
        made = [k for k in range(count) if subset >> k & 1]
        output = function(usual + changes[made].sum(dim=0)).double()
        for k in range(count):
            orders = count * math.comb(count - 1, len(made) - (k in made))
            parts[:, 1 + k] += output / (orders if k in made else -orders)
        if not made:
            parts[:, 0] = output
    return parts
