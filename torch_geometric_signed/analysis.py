"""Describe a signed network, or the evidence for one pair in it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_signed.graph import Graph, labelled_edges, pair_keys, signed_adjacency
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.ops.paths import Neighborhoods, step_kinds
from torch_geometric_signed.ops.sorted_rows import SortedRows
from torch_geometric_signed.transforms import CoalesceSigned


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
    balanced: float  #: The share of triangles with an even number of negative sides.
    balanced_by_chance: float  #: The same if the signs were dealt at random.
    most_distrusted: pd.DataFrame  #: ``node``, and its incoming ``negative`` and ``positive``.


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


def describe(data: Data, top: int = 5) -> NetworkSummary:
    """Return counts, reciprocity, structural balance and the ``top`` most distrusted nodes.

    Example:
        >>> data = Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 0]]), num_nodes=3)
        >>> data.edge_sign = torch.tensor([1, -1, -1])
        >>> describe(data).balanced
        1.0
    """
    adj = _adjacency(data)
    degree, graph = adj.degree().cpu().numpy(), adj.neighborhoods()
    by_state = graph.state.bincount(minlength=16).tolist()
    agreeing, disagreeing = by_state[5] + by_state[10], by_state[6] + by_state[9]
    mutual = agreeing + disagreeing
    triangles, balanced, positive_share = _balance(graph)
    table = {"node": IdMap.of_nodes(data).ids, "negative": degree[:, 1], "positive": degree[:, 0]}
    distrusted = pd.DataFrame(table).query("negative > 0").nlargest(top, "negative")
    return NetworkSummary(
        nodes=adj.size[0],
        positive=int(degree[:, 0].sum()),
        negative=int(degree[:, 1].sum()),
        irregular=count_irregularities(data),
        reciprocity=_share(mutual, mutual + by_state[1] + by_state[2]),
        reciprocal_agreement=_share(agreeing, mutual),
        triangles=triangles,
        balanced=_share(balanced, triangles),
        balanced_by_chance=(1 + (2 * positive_share - 1) ** 3) / 2,
        most_distrusted=distrusted.reset_index(drop=True),
    )


def pair_evidence(data: Data, source: Any, target: Any) -> pd.DataFrame:
    """List the common neighbours of two ids, with the signs of the links to them (0 for none).

    ``suggests`` is the sign of the pair that balance theory draws from each neighbour.
    """
    ids, graph = IdMap.of_nodes(data), _adjacency(data).neighborhoods()
    nodes = ids.lookup([source, target]).to(graph.keys.device)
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


def _balance(graph: Neighborhoods) -> tuple[int, int, float]:
    """Return the triangles, the balanced ones, and the share of positive pairs."""
    outgoing, incoming = _signs(graph.state)
    sign, num_nodes = (outgoing + incoming).sign(), graph.shape[0]
    first, second = graph.keys // num_nodes, graph.keys % num_nodes
    # Pointing each pair to its end of higher degree finds every triangle once, on short lists.
    rank = graph.degree * num_nodes + torch.arange(num_nodes, device=sign.device)
    kept = (rank[first] < rank[second]) & (sign != 0)
    upward, sign = SortedRows(graph.keys[kept], graph.shape), sign[kept]
    triangles = balanced = 0
    for pair, one, other, _ in upward.intersect(first[kept], upward, second[kept]):
        triangles += len(pair)
        balanced += int((sign[pair] * sign[one] * sign[other] > 0).sum())
    return triangles, balanced, _share(int((sign > 0).sum()), len(sign))


def _share(part: int, whole: int) -> float:
    return part / whole if whole else float("nan")
