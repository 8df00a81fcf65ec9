"""Where signed graphs and rating graphs keep their parts in PyG's containers.

A signed graph is a ``Data`` with ``edge_index``, ``edge_sign`` and ``num_nodes``, and optionally
``x``, ``edge_weight`` and ``edge_time``. A rating graph is a ``HeteroData`` whose ``RATES`` edges
have a ``rating``, and optionally has ``LINKS`` with an ``edge_sign``, and ``WRITES``.
"""

from copy import copy
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.ops.sorting import distinct_

RATES = ("user", "rates", "item")
LINKS = ("user", "links", "user")
WRITES = ("user", "writes", "item")

Graph: TypeAlias = Data | HeteroData


def labelled_store(data: Graph) -> Any:
    """Return the storage of the edges that models predict: the ratings, or the signed edges."""
    return data[RATES] if isinstance(data, HeteroData) else data


def labelled_edges(data: Graph) -> tuple[Tensor, Tensor]:
    """Return the edges that models predict, and their ratings or signs."""
    store = labelled_store(data)
    return store.edge_index, store.rating if isinstance(data, HeteroData) else store.edge_sign


def keep_edges(data: Graph, keep: Tensor) -> Graph:
    """Return the graph with a subset of its labelled edges, given as a mask or as indices."""
    index = keep.nonzero().squeeze(1) if keep.dtype == torch.bool else keep
    if isinstance(data, HeteroData):
        return data.edge_subgraph({RATES: index})
    out = data.edge_subgraph(index)
    out.num_nodes = data.num_nodes  # PyG would infer a smaller one from the remaining edges.
    return out


def first_edges(data: Graph, count: int) -> Graph:
    """Return the graph with its first labelled edges only, as views that take no memory."""
    out = copy(data)
    store = labelled_store(out)
    for name in store.edge_attrs():
        store[name] = store[name][..., :count] if name == "edge_index" else store[name][:count]
    return out


def narrowed(data: Graph) -> Graph:
    """Return the graph with its labelled edges in 32 bits and any signs in 8, to be kept."""
    out = copy(data)
    store = labelled_store(out)
    if out.num_nodes < 2**31:
        store.edge_index = store.edge_index.int()
    if "edge_sign" in store:
        store.edge_sign = store.edge_sign.sign().to(torch.int8)
    return out


def widened(data: Graph) -> Graph:
    """Undo :func:`narrowed`, as PyG's own layers need."""
    out = copy(data)
    store = labelled_store(out)
    store.edge_index = store.edge_index.long()
    if "edge_sign" in store and store.edge_sign.dtype == torch.int8:
        store.edge_sign = store.edge_sign.float()
    return out


def pair_keys(edge_index: Tensor, ordered: bool = True) -> Tensor:
    """Return one integer per edge that only edges between the same two nodes share."""
    first, second = edge_index
    if not ordered:
        first, second = torch.minimum(first, second), torch.maximum(first, second)
    return first.to(torch.long, copy=True).bitwise_left_shift_(32).bitwise_or_(second)


def last_of_repeats(
    edge_index: Tensor, priority: Tensor | None = None, ordered: bool = True
) -> Tensor:
    """Mark, among the edges between the same two nodes, the last of the highest priority."""
    keys = pair_keys(edge_index, ordered)
    if priority is None:
        keys, order = keys.sort(stable=True)
    else:
        by_priority = priority.to(keys.device).argsort(stable=True)
        keys, order = keys[by_priority].sort(stable=True)
        order = by_priority[order]
    is_last = torch.ones_like(keys, dtype=torch.bool)
    is_last[order[:-1][keys[:-1] == keys[1:]]] = False
    return is_last


def is_mirrored(data: Data) -> bool:
    """Whether every edge has a reverse edge of the same sign, as in an undirected PyG graph."""
    sign, edge_index = data.edge_sign.sign(), data.edge_index
    return all(
        torch.equal(*(distinct_(pair_keys(way)) for way in (edges, edges.flip(0))))
        for edges in (edge_index[:, sign == value] for value in (-1, 0, 1))
    )


def first_times(data: Graph, group: Tensor) -> Tensor:
    """Return for each labelled edge the earliest ``edge_time`` in its group."""
    store = labelled_store(data)
    if "edge_time" not in store:
        raise ValueError("A split by time needs an 'edge_time' for each edge")
    time = store.edge_time
    return time.scatter_reduce(0, group, time, "amin", include_self=False)[group]


def edge_groups(data: Graph, both_directions: bool) -> Tensor:
    """Number the labelled edges so that repeats, and if asked reverse edges, share a number."""
    keys = pair_keys(labelled_store(data).edge_index, ordered=not both_directions)
    return keys.unique(return_inverse=True)[1]
