"""Signed graphs from and to NetworkX, SciPy and PyG's pair of edge tensors."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils.num_nodes import maybe_num_nodes

from torch_geometric_signed._optional import require
from torch_geometric_signed.graph import is_mirrored
from torch_geometric_signed.io.columns import as_numbers
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.transforms import CoalesceSigned

_SIGNED = ("sign", "weight")


def _from_values(edge_index: Tensor, value: Tensor, num_nodes: int) -> Data:
    data = Data(edge_index=edge_index, edge_sign=value.sign().long(), num_nodes=num_nodes)
    if (value != data.edge_sign).any():
        data.edge_weight = value.abs().float()
    return data


def _values(data: Data) -> np.ndarray:
    return (data.edge_sign.sign() * data.get("edge_weight", 1)).detach().cpu().numpy()


def from_pos_neg(
    pos_edge_index: Tensor, neg_edge_index: Tensor, num_nodes: int | None = None
) -> Data:
    """Join the two edge tensors that PyG's ``SignedConv`` takes."""
    edge_index = torch.cat([pos_edge_index, neg_edge_index], dim=1)
    sign = edge_index.new_ones(edge_index.size(1))
    sign[pos_edge_index.size(1) :] = -1
    return _from_values(edge_index, sign, maybe_num_nodes(edge_index, num_nodes))


def to_pos_neg(data: Data) -> tuple[Tensor, Tensor]:
    """Return the positive and the negative edges, without the neutral ones."""
    return data.edge_index[:, data.edge_sign > 0], data.edge_index[:, data.edge_sign < 0]


def from_scipy(matrix: Any) -> Data:
    """Make an edge from row to column of each stored entry; a stored zero is a neutral edge."""
    matrix = scipy.sparse.coo_array(matrix)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"The matrix must be square, got {matrix.shape}")
    edge_index = torch.from_numpy(np.stack(matrix.coords)).long()
    return _from_values(edge_index, as_numbers(matrix.data, "matrix", matrix.nnz), matrix.shape[0])


def to_scipy(data: Data) -> scipy.sparse.coo_array:
    """Return the matrix of sign times weight; of a repeated edge the last counts."""
    data = CoalesceSigned()(data)
    entries = _values(data), tuple(data.edge_index.cpu().numpy())
    return scipy.sparse.coo_array(entries, shape=(data.num_nodes, data.num_nodes))


def from_networkx(graph: Any, attribute: str | None = None) -> Data:
    """Convert a NetworkX graph; an undirected edge becomes two, and nodes become ``node_id``.

    Args:
        graph: Any kind of NetworkX graph.
        attribute: The edges' signed number. By default ``"sign"`` times ``"weight"``, of which
            one may be absent.
    """
    number = {node: k for k, node in enumerate(graph)}
    ends, values = [], []
    for source, target, attributes in graph.to_directed(as_view=True).edges(data=True):
        names = [name for name in ([attribute] if attribute else _SIGNED) if name in attributes]
        if not names:
            wanted = repr(attribute) if attribute else "'sign' or 'weight'"
            raise ValueError(f"The edge ({source!r}, {target!r}) has no {wanted}")
        ends.append((number[source], number[target]))
        first, *sizes = (attributes[name] for name in names)
        values.append(first * abs(sizes[0]) if sizes else first)
    edge_index = torch.tensor(ends, dtype=torch.long).view(-1, 2).t().contiguous()
    data = _from_values(edge_index, as_numbers(values, "sign", len(values)), len(number))
    data.node_id = IdMap(pd.Series(list(number), dtype=object)).node_id()
    return data


def to_networkx(data: Data) -> Any:
    """Return a ``DiGraph`` on the ids, or a ``Graph`` if every edge has its mirror.

    Edges get a ``sign``, and a ``weight`` if they have one. Of a repeated edge the last counts.
    """
    networkx, data = require("networkx"), CoalesceSigned()(data)
    graph = networkx.Graph() if is_mirrored(data) else networkx.DiGraph()
    graph.add_nodes_from(ids := IdMap.of_nodes(data).ids)
    columns = {name: data[f"edge_{name}"].tolist() for name in _SIGNED if f"edge_{name}" in data}
    attributes = (
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    )
    ends = ids.to_numpy()[data.edge_index.cpu().numpy()].tolist()
    graph.add_edges_from(zip(*ends, attributes, strict=True))
    return graph
