"""Find the rows of a test set that a model holds already, and so would score too well."""

from typing import Any

import torch
from torch import Tensor

from torch_geometric_signed.graph import pair_keys


def held_times(store: Any) -> Tensor | None:
    """Return the times of a store's edges, whether or not the model learns from them."""
    return store.get("edge_time", store.get("edge_recorded"))


def are_held(store: Any, pairs: Tensor, time: Tensor | None, ordered: bool) -> Tensor:
    """Mark the pairs that are among a store's edges, unless they come later than all of those.

    Args:
        store: Has an ``edge_index``, and perhaps times.
        pairs: ``[2, n]`` node numbers, of which a negative one matches nothing.
        time: The pairs' times.
        ordered: Whether (u, v) differs from (v, u).
    """
    if pairs.size(1) == 0 or "edge_index" not in store:
        return torch.zeros(pairs.size(1), dtype=torch.bool)
    asked, inverse = pair_keys(pairs.cpu(), ordered).unique(return_inverse=True)
    keys = pair_keys(store.edge_index.cpu(), ordered)
    place = torch.searchsorted(asked, keys).clamp_(max=len(asked) - 1)
    is_asked = asked[place] == keys
    held_time = held_times(store)
    if time is None or held_time is None:
        return torch.isin(inverse, place[is_asked])
    latest = torch.full(asked.shape, -torch.inf, dtype=torch.float64)
    latest.scatter_reduce_(0, place[is_asked], held_time.cpu().double()[is_asked], "amax")
    return latest[inverse] >= time
