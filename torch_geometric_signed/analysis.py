"""Describe a signed network, or the evidence for one pair in it."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import Graph, labelled_edges, pair_keys, signed_adjacency
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.two_sided import end_maps, from_two_sided
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.ops.paths import Neighborhoods, step_kinds
from torch_geometric_signed.ops.sorted_rows import SortedRows
from torch_geometric_signed.transforms import CoalesceSigned

_PATHS_AT_ONCE = 1 << 22


class Irregularities(NamedTuple):
    """Rows that a rule applies to before a model learns from them."""

    repeats: int  #: Rows that a later row for the same pair replaces.
    conflicts: int  #: Pairs whose rows differ in their sign or rating.
    neutral: int  #: Links with the sign 0.
    self_loops: int  #: Links from a node to itself, which are kept.


class NetworkSummary(NamedTuple):
    """The result of :func:`describe`. All but ``irregular`` is counted after dropping repeats."""

    nodes: int
    positive: int
    negative: int
    irregular: Irregularities
    reciprocity: float  #: The share of links whose reverse is a link too.
    reciprocal_agreement: float  #: The share of those that have the reverse link's sign.
    triangles: int  #: Ignoring direction, and pairs whose two directions disagree.
    balanced: float  #: The share of the cycles with an even number of negative sides.
    balanced_by_chance: float  #: The same if the signs were dealt at random.
    #: The nodes whose incoming ``negative`` links most outnumber their ``positive`` ones.
    most_distrusted: pd.DataFrame
    four_cycles: int | None  #: Counted in place of triangles if the graph has two sides.


def count_irregularities(data: Graph) -> Irregularities:
    """Count the repeats and conflicts of a signed or rating graph, and the former's odd links."""
    edge_index, label = labelled_edges(data)
    keys, group = pair_keys(edge_index).unique(return_inverse=True)
    low, high = (
        label.new_zeros(len(keys)).scatter_reduce(0, group, label, bound, include_self=False)
        for bound in ("amin", "amax")
    )
    odd = [label == 0, edge_index[0] == edge_index[1]]
    neutral, loops = (int(mask.sum()) if isinstance(data, Data) else 0 for mask in odd)
    return Irregularities(len(label) - len(keys), int((low != high).sum()), neutral, loops)


def describe(data: Graph, top: int = 5) -> NetworkSummary:
    """Return counts, reciprocity, structural balance and the ``top`` most distrusted nodes.

    Example:
        >>> data = Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 0]]), num_nodes=3)
        >>> data.edge_sign = torch.tensor([1, -1, -1])
        >>> describe(data).balanced
        1.0
    """
    data = from_two_sided(data) if isinstance(data, HeteroData) else data
    adj, is_two_sided = _adjacency(data), bool(data.get("bipartite"))
    degree, graph = adj.degree().cpu().numpy(), adj.neighborhoods()
    by_state = graph.state.bincount(minlength=16).tolist()
    agreeing, disagreeing = by_state[5] + by_state[10], by_state[6] + by_state[9]
    mutual = agreeing + disagreeing
    upward, sign = _upward_links(graph)
    cycles, balanced = (_four_cycles if is_two_sided else _triangles)(upward, sign)
    mean_sign = float(sign.double().mean())
    table = {"node": IdMap.of_nodes(data).ids, "negative": degree[:, 1], "positive": degree[:, 0]}
    distrusted = pd.DataFrame(table).query("negative > positive")
    excess = (distrusted["negative"] - distrusted["positive"]).nlargest(top)
    return NetworkSummary(
        nodes=adj.size[0],
        positive=int(degree[:, 0].sum()),
        negative=int(degree[:, 1].sum()),
        irregular=count_irregularities(data),
        reciprocity=_share(mutual, mutual + by_state[1] + by_state[2]),
        reciprocal_agreement=_share(agreeing, mutual),
        triangles=0 if is_two_sided else cycles,
        four_cycles=cycles if is_two_sided else None,
        balanced=_share(balanced, cycles),
        balanced_by_chance=(1 + mean_sign ** (4 if is_two_sided else 3)) / 2,
        most_distrusted=distrusted.loc[excess.index].reset_index(drop=True),
    )


def pair_evidence(data: Data, source: Any, target: Any) -> pd.DataFrame:
    """List the common neighbours of two ids, with the signs of the links to them (0 for none).

    ``suggests`` is the sign of the pair that balance theory draws from each neighbour.
    """
    ids, graph = IdMap.of_nodes(data), _adjacency(data).neighborhoods()
    maps = end_maps(ids, bool(data.get("bipartite")))
    nodes = torch.cat([maps[0].lookup([source]), maps[1].lookup([target])]).to(graph.keys.device)
    for id_, node in zip((source, target), nodes, strict=True):
        if node < 0:
            raise ValueError(f"The id {id_!r} is not in the network")
    matches = list(graph.intersect(nodes[:1], graph, nodes[1:]))
    first, second = (torch.cat([match[k] for match in matches]) for k in (1, 2))
    (source_to, to_source), (target_to, to_target) = (
        (sign.cpu().numpy() for sign in _signs(graph.state[entry])) for entry in (first, second)
    )
    return pd.DataFrame(
        {
            "neighbor": ids.ids[graph.column(first).cpu().numpy()],
            "source_to_neighbor": source_to,
            "neighbor_to_source": to_source,
            "neighbor_to_target": to_target,
            "target_to_neighbor": target_to,
            "suggests": np.sign(source_to + to_source) * np.sign(to_target + target_to),
        }
    )


def _adjacency(data: Data) -> SignedAdjacency:
    return signed_adjacency(CoalesceSigned()(data))


def _signs(state: Tensor) -> tuple[Tensor, Tensor]:
    """Return the signs of the outgoing and of the incoming edge of links in these states."""
    bits = step_kinds(1, state.device).long()[state.long()]
    return bits[:, 0] - bits[:, 1], bits[:, 2] - bits[:, 3]


def _upward_links(graph: Neighborhoods) -> tuple[SortedRows, Tensor]:
    """Number the nodes by degree, and return each link from its lower end, with its sign.

    That way every cycle is found once, and on short lists.
    """
    outgoing, incoming = _signs(graph.state)
    sign, rank = (outgoing + incoming).sign(), graph.degree.argsort(stable=True).argsort()
    first, second = rank[graph.keys // graph.shape[0]], rank[graph.keys % graph.shape[0]]
    kept = (first < second) & (sign != 0)
    upward, order = SortedRows.of(first[kept], second[kept], graph.shape)
    return upward, sign[kept][order]


def _triangles(upward: SortedRows, sign: Tensor) -> tuple[int, int]:
    """Count the triangles, and the balanced ones."""
    first, second = upward.keys // upward.shape[0], upward.keys % upward.shape[0]
    triangles = balanced = 0
    for pair, one, other, _ in upward.intersect(first, upward, second):
        triangles += len(pair)
        balanced += int((sign[pair] * sign[one] * sign[other] > 0).sum())
    return triangles, balanced


def _four_cycles(upward: SortedRows, sign: Tensor) -> tuple[int, int]:
    """Count the four-cycles, and the balanced ones, as pairs of paths from their highest node."""
    first, second = divmod(upward.keys.cpu().numpy(), upward.shape[0])
    down = scipy.sparse.csr_array((sign.cpu().numpy(), (second, first)), shape=upward.shape)
    links = (down + down.T).tocsr()
    unsigned = abs(links)
    work = np.cumsum(abs(down) @ np.diff(links.indptr))
    cuts = np.searchsorted(work, np.arange(_PATHS_AT_ONCE, work.max(initial=0), _PATHS_AT_ONCE))
    cycles = excess = 0
    for start, stop in pairwise([0, *cuts, len(work)]):
        paths = scipy.sparse.tril(abs(down[start:stop]) @ unsigned, start - 1).data
        net = scipy.sparse.tril(down[start:stop] @ links, start - 1).data
        cycles += int(paths @ (paths - 1)) // 2
        excess += int(net @ net - paths.sum()) // 2  # Balanced less unbalanced.
    return cycles, (cycles + excess) // 2


def _share(part: int, whole: int) -> float:
    return part / whole if whole else float("nan")
