"""What users pass for clustering, as links between numbered nodes."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.cluster import UndirectedLinks
from torch_geometric_signed.estimators.inputs import checked_signed_graph, with_sides
from torch_geometric_signed.estimators.labels import label_signs, meaning_of_zero
from torch_geometric_signed.estimators.pairs import headings_of
from torch_geometric_signed.graph import seems_undirected
from torch_geometric_signed.io import from_scipy
from torch_geometric_signed.io.columns import as_frame, as_numbers, signed_graph, split_columns
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.vocabulary import are_two_kinds
from torch_geometric_signed.transforms import CoalesceSigned


def graph_to_cluster(X: Any, y: Any, bipartite: bool | None) -> Data:
    """Return a checked graph from pairs and their values, a graph, or a square matrix."""
    is_graph = isinstance(X, Data | HeteroData)
    if y is None:
        return checked_signed_graph(with_sides(X if is_graph else _from_matrix(X), bipartite))
    if is_graph or scipy.sparse.issparse(X):
        raise ValueError("A graph or a matrix brings its own signs: pass it without 'y'")
    source, target = split_columns(X, "X", "source", "target")
    value = as_numbers(y, "y", len(source))
    sign = torch.from_numpy(label_signs(y, "y", len(source), meaning_of_zero(value)))
    bipartite = are_two_kinds(headings_of(X) or ()) if bipartite is None else bipartite
    weight = value.masked_fill(value == 0, 1)  # A 0 may stand for a negative link.
    return checked_signed_graph(signed_graph(source, target, sign, weight, bipartite=bipartite))


def _from_matrix(matrix: Any) -> Data:
    if scipy.sparse.issparse(matrix):
        return from_scipy(scipy.sparse.csr_array(matrix))  # Which adds up repeated entries.
    frame = as_frame(matrix)
    if frame.shape[0] != frame.shape[1]:
        raise ValueError(
            f"Without the signs 'y', 'X' must be a graph or a square matrix, but is {frame.shape}"
        )
    if set(frame.index) == set(frame.columns):
        frame = frame if frame.index.has_duplicates else frame[frame.index]
    elif not isinstance(frame.index, pd.RangeIndex):
        raise ValueError("The rows and the columns of the matrix must have the same labels")
    values = frame.to_numpy(np.float64, na_value=np.nan)
    data = from_scipy(np.where(np.isnan(values), 0, values))
    data.node_id = IdMap(frame.columns).node_id()
    return data


def undirected_links(data: Data) -> UndirectedLinks:
    """Return one value for each pair: the sum of its directions, or their mean if they mirror."""
    reduce, data = "mean" if seems_undirected(data) else "sum", CoalesceSigned()(data)
    value = data.edge_sign * data.get("edge_weight", torch.ones(()))
    links = UndirectedLinks.merged(data.edge_index, value, data.num_nodes, reduce)
    if len(links) == 0:
        raise ValueError("There is no positive or negative link between two nodes to cluster by")
    return links


def numbered_seeds(seeds: Any, ids: IdMap) -> tuple[Tensor, pd.Index]:
    """Return the number of each node's camp, or -1 if that is not known, and the camps' names."""
    numbers = torch.full((len(ids),), -1)
    if seeds is None:
        return numbers, pd.Index([], dtype=np.int64)
    if not isinstance(seeds, dict | pd.Series):
        raise ValueError("'seeds' must map ids to their camps, as a dict or a Series")
    seeds = pd.Series(seeds).dropna()
    seeds = seeds[seeds != -1]
    node = ids.lookup(seeds.index)
    if (node < 0).any():
        raise ValueError(f"The seed {seeds.index[(node < 0).numpy()][0]!r} is not in the network")
    names, (camp,) = IdMap.number(seeds)
    numbers[node] = camp
    if (numbers[node] != camp).any():
        raise ValueError("'seeds' gives one id two camps")
    return numbers, names.ids
