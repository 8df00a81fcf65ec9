"""Where signed graphs and rating graphs keep their parts in PyG's containers.

A signed graph is a ``Data`` with ``edge_index``, ``edge_sign`` and ``num_nodes``, and optionally
``x``, ``edge_weight`` and ``edge_time``. A rating graph is a ``HeteroData`` whose ``RATES`` edges
have a ``rating``, and optionally has ``LINKS`` with an ``edge_sign``, and ``WRITES``. A
two-sided graph is a ``HeteroData`` with signed edges from one type of node to another.
"""

from copy import copy
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.ops import RatingMatrix, SignedAdjacency
from torch_geometric_signed.ops.sorting import distinct_

type EdgeType = tuple[str, str, str]
#: The node type and the edge type that stand for those of a graph that has only one of each.
NODE = "node"
EDGE = (NODE, "to", NODE)
RATES = ("user", "rates", "item")
LINKS = ("user", "links", "user")
WRITES = ("user", "writes", "item")

type Graph = Data | HeteroData

MAX_ISOLATED_NODES = 10_000_000
# Enough edges of one sign to tell whether they are mirrored.
_MANY_EDGES = 40


def check_node_count(num_nodes: int | None, num_edges: int) -> None:
    """Refuse a graph whose node numbers are evidently ids, before allocating anything for them."""
    if num_nodes is None:
        raise ValueError("The graph has no 'num_nodes'")
    if num_nodes - 2 * num_edges > MAX_ISOLATED_NODES:
        raise ValueError(
            f"The graph has {num_nodes:,} nodes for {num_edges:,} edges, past the limit of "
            f"{MAX_ISOLATED_NODES:,} isolated nodes. If its edges hold ids, pass them as pairs"
        )


def edge_stores(data: Graph) -> dict[EdgeType, Any]:
    return dict(data.edge_items()) if isinstance(data, HeteroData) else {EDGE: data}


def node_stores(data: Graph) -> dict[str, Any]:
    return dict(data.node_items()) if isinstance(data, HeteroData) else {NODE: data}


def labelled_type(data: Graph) -> EdgeType:
    """Return the type of the edges that carry a graph's ratings, or else its signs."""
    if not isinstance(data, HeteroData):
        return EDGE
    stores = edge_stores(data)
    signed = [t for t, store in stores.items() if t[0] != t[2] and "edge_sign" in store]
    if not signed or "rating" in stores.get(RATES, ()):
        return RATES
    if len(signed) > 2 or (len(signed) == 2 and signed[0][::2] != signed[1][::-2]):
        raise ValueError(f"A two-sided graph has one type of signed edge, but these are {signed}")
    return min(signed, key=lambda edge_type: edge_type[1].startswith("rev_"))


def labelled_store(data: Graph) -> Any:
    """Return the storage of the edges of :func:`labelled_type`."""
    return data[labelled_type(data)] if isinstance(data, HeteroData) else data


def labelled_edges(data: Graph) -> tuple[Tensor, Tensor]:
    """Return the edges of :func:`labelled_store`, and their ratings or signs."""
    store = labelled_store(data)
    is_rated = store is not data and "rating" in store
    return store.edge_index, store.rating if is_rated else store.edge_sign


def signed_adjacency(data: Graph) -> SignedAdjacency:
    """Return a signed graph's edges, or a rating graph's links, of which there may be none."""
    if not isinstance(data, HeteroData):
        return SignedAdjacency(data.edge_index, data.edge_sign, data.num_nodes)
    edges = data[RATES].edge_index[:, :0], data[RATES].rating[:0]
    if LINKS in data.edge_types:
        edges = data[LINKS].edge_index, data[LINKS].edge_sign
    return SignedAdjacency(*edges, data["user"].num_nodes)


def rating_matrix(data: HeteroData) -> RatingMatrix:
    size = (data["user"].num_nodes, data["item"].num_nodes)
    return RatingMatrix(data[RATES].edge_index, data[RATES].rating, size)


def reverse_types(data: Graph) -> list[EdgeType]:
    """Return the edge types that hold a ``HeteroData``'s labelled edges again, reversed.

    They have the labels, or an edge for each labelled pair; PyG's ``ToUndirected`` adds one.
    """
    labelled, stores = labelled_type(data), edge_stores(data)

    def is_reverse(store: Any) -> bool:
        if "rating" in store or ("edge_sign" in store and "edge_sign" in stores[labelled]):
            return True
        pairs, own = pair_keys(stores[labelled].edge_index), pair_keys(store.edge_index.flip(0))
        return bool(torch.isin(pairs, own).all())

    if labelled == EDGE or labelled not in stores:
        return []
    return [t for t, store in stores.items() if t[::2] == labelled[::-2] and is_reverse(store)]


def keep_edges(data: Graph, keep: Tensor, edge_type: EdgeType | None = None) -> Graph:
    """Return the graph with a subset of its edges, given as a mask or as indices.

    In a ``HeteroData`` those are of one type, by default the labelled one, whose edges leave any
    reverse relation too.
    """
    index = keep.nonzero().squeeze(1) if keep.dtype == torch.bool else keep
    if not isinstance(data, HeteroData):
        out = copy(data)
        out.node_id = None  # PyG takes a list that is as long as the edges for one of theirs.
        out = out.edge_subgraph(index)
        # It would also infer a smaller number of nodes from the remaining edges.
        out.num_nodes, out.node_id = data.num_nodes, data.get("node_id")
        return out
    edge_type = edge_type or labelled_type(data)
    subsets, rated = {edge_type: index}, data[edge_type].edge_index
    for reverse in reverse_types(data) if edge_type == labelled_type(data) else ():
        edges = data[reverse].edge_index.flip(0)
        if torch.equal(edges, rated):
            subsets[reverse] = index
        else:
            is_left_out = torch.ones_like(rated[0], dtype=torch.bool).index_fill_(0, index, False)
            subsets[reverse] = ~torch.isin(pair_keys(edges), pair_keys(rated[:, is_left_out]))
    return data.edge_subgraph(subsets)


def compacted(data: Graph) -> Graph:
    """Return the graph with its labelled edges in 32 bits and any signs in 8, to be kept."""
    out = copy(data)
    store = labelled_store(out)
    if out.num_nodes < 2**31:
        store.edge_index = store.edge_index.int()
    if "edge_sign" in store:
        store.edge_sign = store.edge_sign.sign().to(torch.int8)
    return out


def uncompacted(data: Graph) -> Graph:
    """Undo :func:`compacted`, as PyG's own layers need."""
    out = copy(data)
    for store in out.edge_stores:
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
    is_last[:-1] = keys[:-1] != keys[1:]
    return torch.empty_like(is_last).scatter_(0, order, is_last)


def count_mirrored(edge_index: Tensor) -> tuple[int, int]:
    """Count the distinct edges between two nodes, and those of them whose reverse is there too."""
    if (is_loop := edge_index[0] == edge_index[1]).any():
        edge_index = edge_index[:, ~is_loop]
    edges, pairs = (len(distinct_(pair_keys(edge_index, ordered))) for ordered in (True, False))
    return edges, 2 * (edges - pairs)


def _mirrors_by_sign(data: Data) -> Tensor:
    """Return :func:`count_mirrored` of the positive, the negative and the neutral edges."""
    sign = data.edge_sign.sign()
    return torch.tensor([count_mirrored(data.edge_index[:, sign == s]) for s in (1, -1, 0)])


def is_mirrored(data: Data) -> bool:
    """Whether every edge has a reverse edge of the same sign, as in an undirected PyG graph."""
    edges, mirrored = _mirrors_by_sign(data).sum(dim=0)
    return bool(edges == mirrored)


def seems_undirected(data: Data) -> bool:
    """Whether the edges list undirected links both ways, though some mirrors may be missing.

    That is so if nine in ten have a mirror of their sign, and at least half of each common sign.
    The directed Bitcoin markets reach eight in ten, but only a fifth of their negative edges. It is
    also so if half have a mirror, and among many of both signs the two directions never disagree,
    as after a random split of such a list.
    """
    distinct, reciprocated = count_mirrored(data.edge_index)
    if 2 * reciprocated < distinct:
        return False
    edges, mirrored = _mirrors_by_sign(data).t()
    each_sign = ((2 * mirrored >= edges) | (edges < _MANY_EDGES)).all()
    nearly_all = each_sign and mirrored.sum() >= 0.9 * edges.sum()
    always_agree = mirrored.sum() >= 0.999 * reciprocated and mirrored[:2].min() >= _MANY_EDGES
    return bool(nearly_all or always_agree)


def link_times(store: Any, undirected: bool) -> Tensor:
    """Return each edge's time; both directions of an undirected link get the later one.

    Of a repeated link, the k-th edge in one direction goes with the k-th in the other.
    """
    if "edge_time" not in store:
        raise ValueError("A split by time needs an 'edge_time' for each edge")
    time = store.edge_time
    if not undirected:
        return time
    by_time = time.argsort(stable=True)
    keys, order = pair_keys(store.edge_index)[by_time].sort(stable=True)
    repeat = torch.empty_like(keys)
    repeat[by_time[order]] = torch.arange(len(keys)).to(keys) - torch.searchsorted(keys, keys)
    occurrences = torch.stack([edge_groups(store.edge_index, both_directions=True), repeat])
    link = pair_keys(occurrences).unique(return_inverse=True)[1]
    return time.scatter_reduce(0, link, time, "amax", include_self=False)[link]


def edge_groups(edge_index: Tensor, both_directions: bool) -> Tensor:
    """Number edges so that repeats, and if asked reverse edges, share a number."""
    return pair_keys(edge_index, ordered=not both_directions).unique(return_inverse=True)[1]
