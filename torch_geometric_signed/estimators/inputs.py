"""Check users' graphs, and copy from them just what the models read."""

import traceback
import warnings
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import (
    LINKS,
    RATES,
    WRITES,
    check_node_count,
    compacted,
    last_of_repeats,
)
from torch_geometric_signed.io import ReadOptions, TableError
from torch_geometric_signed.io.columns import as_frame, as_numbers, link_columns, split_columns
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.signs import parse_signs
from torch_geometric_signed.io.two_sided import as_two_sided, from_two_sided
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.ops.edges import check_edge_index, checked_nodes

# If a smaller share of two tables' ids match, they are probably spelled differently.
_FEW = 0.2


def checked_signed_graph(data: Data) -> Data:
    """Return a copy on the CPU, with finite attributes of the types that the models take."""
    if data.edge_index is None:
        raise ValueError("The graph has no 'edge_index'; an 'adj_t' does not take its place here")
    check_node_count(data.num_nodes, data.num_edges)
    adj = SignedAdjacency(data.edge_index, data.get("edge_sign"), data.num_nodes).to("cpu")
    out = compacted(Data(edge_index=adj.edge_index, edge_sign=adj.edge_sign, num_nodes=adj.size[0]))
    out.node_id, out.bipartite = data.get("node_id"), data.get("bipartite")
    if "edge_weight" in data:
        out.edge_weight = as_numbers(data.edge_weight, "edge_weight", adj.num_edges).abs().float()
    if "edge_time" in data:
        out.edge_time = as_numbers(data.edge_time, "edge_time", adj.num_edges)
    if data.x is not None:
        out.x = data.x.detach().cpu().float().reshape(data.x.size(0), -1)
        if out.x.size(0) != out.num_nodes or not out.x.isfinite().all():
            raise ValueError("Node features must be finite, with one row for each node")
    return out


def with_sides(graph: Data | HeteroData, bipartite: bool | None) -> Data:
    """Return a signed graph with one set of nodes, whose two sides are apart if it has any."""
    data = from_two_sided(graph) if isinstance(graph, HeteroData) else graph
    if bipartite is False and data.get("bipartite"):
        raise ValueError("The graph has two sides, but the model has one: see 'bipartite'")
    return as_two_sided(data) if bipartite else data


def has_usable_times(data: Data) -> bool:
    """Whether times order the edges finely enough to have a past that predicts a future."""
    if "edge_time" not in data or data.num_edges == 0:
        return False
    return 3 * int(data.edge_time.unique(return_counts=True)[1].max()) <= data.num_edges


def check_not_sliced(length: int, **tables: Any) -> None:
    """Refuse tables that scikit-learn has cut to a fold, as it does with all as long as ``X``."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    if not any(caller.startswith("sklearn.model_selection") for caller in callers):
        return
    for name, table in tables.items():
        if not isinstance(table, dict | Data | None) and len(table) == length:
            raise ValueError(
                f"'{name}' has as many rows as 'X', so scikit-learn has given this fold only some "
                f"of them. Pass it as pandas.DataFrame({name}).to_dict(), which is never cut"
            )


def link_table(links: Any) -> list[Any]:
    """Return the columns of a graph of links, or of a table with or without signs."""
    if isinstance(links, Data):
        return link_columns(links)
    frame = as_frame(links)
    if frame.shape[1] == 2:
        return [*split_columns(frame, "links", "source", "target"), torch.ones(len(frame))]
    *ends, values = split_columns(frame, "links", "source", "target", "sign")
    numbers = as_numbers(values, "links", len(frame))
    if len(frame):  # By the rules for a file's signs.
        heading = values.name if isinstance(values.name, str) else None
        try:
            signed = parse_signs(pd.Series(numbers.numpy(), name="sign"), heading, ReadOptions())
        except TableError as error:
            raise TableError(f"Read 'links' with io.read_edges, since {error}") from error
        numbers = torch.tensor(signed)
    return [*ends, numbers.sign()]


def with_features(data: Data, features: pd.DataFrame) -> Data:
    """Attach features that are indexed by id. Missing ones become their column's mean."""
    features, out = pd.DataFrame(features), copy(data)
    if features.index.has_duplicates:
        raise ValueError("'features' has several rows for one id")
    known = IdMap.of_nodes(data)
    matches = int((known.lookup(features.index) >= 0).sum())
    if matches == 0:
        sides = ", whose ids are such as 'source:7' and 'target:7'" * bool(data.get("bipartite"))
        raise ValueError(f"No id in the index of 'features' occurs in the links{sides}")
    if matches < _FEW * min(len(known), len(features)):
        message = f"Only {matches:,} of the {len(features):,} ids in 'features' occur in the links"
        warnings.warn(message, stacklevel=3)
    ids = IdMap(known.ids, features.index)
    x = torch.full((len(ids), features.shape[1]), torch.nan)
    x[ids.lookup(features.index)] = torch.tensor(features.to_numpy(np.float32, na_value=np.nan))
    out.x = torch.where(x.isnan(), x.nanmean(dim=0).nan_to_num(), x)
    out.node_id, out.num_nodes = ids.node_id(), len(ids)
    return out


def checked_rating_graph(data: HeteroData) -> HeteroData:
    """Return a copy on the CPU, without ids, that keeps the latest of each repeated edge.

    The ratings' times become ``edge_recorded``, as an ``edge_time`` would change the task.
    """
    if RATES not in data.edge_types or "rating" not in data[RATES]:
        raise ValueError(f"The graph needs {RATES} edges with a 'rating'")
    out = HeteroData()
    for kind in ("user", "item"):
        check_node_count(data[kind].num_nodes, data.num_edges)
        out[kind].num_nodes = data[kind].num_nodes

    def add(edge_type: tuple[str, str, str], **numbers: Any) -> None:
        edge_index = data[edge_type].edge_index.cpu()
        check_edge_index(edge_index)
        sizes = (out[edge_type[0]].num_nodes, out[edge_type[2]].num_nodes)
        rows = [checked_nodes(edge_index[k], sizes[k], "edge_index") for k in range(2)]
        edge_index = torch.stack(rows)
        time = data[edge_type].get("edge_time")
        time = None if time is None else as_numbers(time, "edge_time", edge_index.size(1))
        last = last_of_repeats(edge_index, time)
        if time is not None and edge_type == RATES:
            out[RATES].edge_recorded = time[last]
        out[edge_type].edge_index = edge_index[:, last]
        for name, values in numbers.items():
            out[edge_type][name] = as_numbers(values, name, edge_index.size(1))[last].float()

    add(RATES, rating=data[RATES].rating)
    if out[RATES].num_edges == 0:
        raise ValueError("There are no ratings to learn from")
    if LINKS in data.edge_types:
        add(LINKS, edge_sign=data[LINKS].edge_sign)
    if WRITES in data.edge_types:
        add(WRITES)
    return compacted(out)


def check_links_reach_raters(data: HeteroData) -> None:
    if LINKS not in data.edge_types or data[LINKS].num_edges == 0:
        return
    is_rater = torch.zeros(data["user"].num_nodes, dtype=torch.bool)
    is_rater[data[RATES].edge_index[0]] = True
    linked = data[LINKS].edge_index.unique()
    matches = int(is_rater[linked].sum())
    if matches == 0:
        raise ValueError(
            "No id in the links belongs to a user with ratings: both must use the same ids"
        )
    if matches < _FEW * len(linked):
        warnings.warn(
            f"Only {matches:,} of the {len(linked):,} ids in the links belong to users with "
            "ratings; check that both use the same ids",
            stacklevel=3,
        )
