"""Two-sided graphs, such as voters and bills, whose two sides' ids stay apart.

The models see one set of nodes: the sources and then the targets. Such a graph has ``bipartite``
set, and its ids are ``"source:7"`` and ``"target:7"``. Pairs are always given by the plain ids.
"""

from copy import copy
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import labelled_type
from torch_geometric_signed.io.ids import IdMap, TextIds, as_ids
from torch_geometric_signed.ops.edges import check_edge_index, checked_nodes

SIDES = ("source", "target")


class SideIds(IdMap):
    """A view of a two-sided graph's ids that takes one side's plain ones."""

    def __init__(self, whole: IdMap, side: str) -> None:
        self.whole, self.side = whole, side

    @property
    def ids(self) -> pd.Index:
        return without_side(self.whole.ids[self.whole.ids.str.startswith(f"{self.side}:")])

    def __len__(self) -> int:
        return len(self.ids)

    def lookup(self, values: Any, unknown: int = -1) -> Tensor:
        return self.whole.lookup(with_side(as_ids(values), self.side), unknown)

    def extend(self, values: Any) -> Tensor:
        return self.whole.extend(with_side(as_ids(values), self.side))


def end_maps(ids: IdMap, bipartite: bool) -> tuple[IdMap, IdMap]:
    """Return the maps in which a pair's source and its target are looked up."""
    return (SideIds(ids, SIDES[0]), SideIds(ids, SIDES[1])) if bipartite else (ids, ids)


def with_side(ids: pd.Index, side: str) -> pd.Index:
    return f"{side}:" + ids.astype(str)


def without_side(ids: pd.Index) -> pd.Index:
    return ids.str.replace(f"^({'|'.join(SIDES)}):", "", n=1, regex=True)


def joined_sides(sources: IdMap, targets: IdMap, edge_index: Tensor) -> Data:
    """Return the graph of edges whose two rows count within their own sides."""
    ids = with_side(sources.ids, SIDES[0]).append(with_side(targets.ids, SIDES[1]))
    edge_index = _shifted(edge_index, (len(sources), len(targets)), "edge_index")
    return Data(edge_index=edge_index, num_nodes=len(ids), node_id=TextIds(ids), bipartite=True)


def from_two_sided(data: HeteroData) -> Data:
    """Convert a ``HeteroData`` that has signed edges from one type of node to another.

    Their reverse relation is left out. The two types' ``x`` get columns of their own.

    Example:
        >>> data = HeteroData(voter={"num_nodes": 2}, bill={"num_nodes": 1})
        >>> data["voter", "on", "bill"].edge_index = torch.tensor([[0, 1], [0, 0]])
        >>> data["voter", "on", "bill"].edge_sign = torch.tensor([1, -1])
        >>> from_two_sided(data).node_id
        ['source:0', 'source:1', 'target:0']
    """
    edge_type = labelled_type(data)
    if edge_type not in data.edge_types or "edge_sign" not in data[edge_type]:
        raise ValueError("The graph needs edges with an 'edge_sign' between two types of node")
    edges, sides = data[edge_type], [data[kind] for kind in edge_type[::2]]
    sources, targets = (IdMap.of_nodes(side) for side in sides)
    out = Data(**edges).update(joined_sides(sources, targets, edges.edge_index))
    if "edge_label_index" in edges:
        sizes = len(sources), len(targets)
        out.edge_label_index = _shifted(edges.edge_label_index, sizes, "edge_label_index")
    if any("x" in side for side in sides):
        empty = [out.edge_index.new_empty(side.num_nodes, 0) for side in sides]
        x = [side.get("x", none).float() for side, none in zip(sides, empty, strict=True)]
        out.x = torch.block_diag(*(part.unsqueeze(-1).flatten(1) for part in x))
    return out


def as_two_sided(data: Data) -> Data:
    """Return a graph in which each node of this one is a source, and another node a target."""
    if data.get("bipartite"):
        return data
    ids, out = IdMap.of_nodes(data), copy(data)
    out.update(joined_sides(ids, ids, data.edge_index))
    if "edge_label_index" in data:
        out.edge_label_index = _shifted(data.edge_label_index, (len(ids),) * 2, "edge_label_index")
    out.x = None if data.x is None else torch.cat([data.x, data.x])
    return out


def _shifted(index: Tensor, sizes: tuple[int, int], name: str) -> Tensor:
    check_edge_index(index, name)
    source, target = (checked_nodes(row, n, name) for row, n in zip(index, sizes, strict=True))
    return torch.stack([source, target + sizes[0]])
