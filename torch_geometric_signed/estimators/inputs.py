"""Check users' graphs, and copy from them just what the models read."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import LINKS, RATES, WRITES, last_of_repeats, narrowed
from torch_geometric_signed.io.columns import as_numbers
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.ops.edges import check_edge_index, checked_nodes

MAX_ISOLATED_NODES = 10_000_000


def check_node_count(num_nodes: int | None, num_edges: int) -> None:
    """Refuse a graph whose node numbers are evidently ids, before allocating anything for them."""
    if num_nodes is None:
        raise ValueError("The graph has no 'num_nodes'")
    if num_nodes - 2 * num_edges > MAX_ISOLATED_NODES:
        raise ValueError(
            f"The graph has {num_nodes:,} nodes for {num_edges:,} edges, past the limit of "
            f"{MAX_ISOLATED_NODES:,} isolated nodes. If 'edge_index' holds ids, pass them as pairs"
        )


def checked_signed_graph(data: Data) -> Data:
    """Return a copy on the CPU, with finite attributes of the types that the models take."""
    check_node_count(data.num_nodes, data.num_edges)
    adj = SignedAdjacency(data.edge_index, data.get("edge_sign"), data.num_nodes).to("cpu")
    out = narrowed(Data(edge_index=adj.edge_index, edge_sign=adj.edge_sign, num_nodes=adj.size[0]))
    out.node_id = data.get("node_id")
    if "edge_weight" in data:
        out.edge_weight = as_numbers(data.edge_weight, "edge_weight", adj.num_edges).abs().float()
    if "edge_time" in data:
        out.edge_time = as_numbers(data.edge_time, "edge_time", adj.num_edges)
    if data.x is not None:
        out.x = data.x.detach().cpu().float().reshape(data.x.size(0), -1)
        if out.x.size(0) != out.num_nodes or not out.x.isfinite().all():
            raise ValueError("Node features must be finite, with one row for each node")
    return out


def has_usable_times(data: Data) -> bool:
    """Whether times order the edges finely enough to have a past that predicts a future."""
    if "edge_time" not in data or data.num_edges == 0:
        return False
    return 3 * int(data.edge_time.unique(return_counts=True)[1].max()) <= data.num_edges


def with_features(data: Data, features: pd.DataFrame) -> Data:
    """Attach features that are indexed by id. Missing ones become their column's mean."""
    features, out = pd.DataFrame(features), copy(data)
    if features.index.has_duplicates:
        raise ValueError("'features' has several rows for one id")
    known = IdMap.of_nodes(data)
    if (known.lookup(features.index) < 0).all():
        raise ValueError("No id in the index of 'features' occurs in the links")
    ids = IdMap(known.ids, features.index)
    x = torch.full((len(ids), features.shape[1]), torch.nan)
    x[ids.lookup(features.index)] = torch.tensor(features.to_numpy(np.float32, na_value=np.nan))
    out.x = torch.where(x.isnan(), x.nanmean(dim=0).nan_to_num(), x)
    out.node_id, out.num_nodes = ids.node_id(), len(ids)
    return out


def checked_rating_graph(data: HeteroData) -> HeteroData:
    """Return a copy on the CPU, without ids, that keeps the last of each repeated edge."""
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
        last = last_of_repeats(edge_index, data[edge_type].get("edge_time"))
        out[edge_type].edge_index = edge_index[:, last]
        for name, values in numbers.items():
            out[edge_type][name] = as_numbers(values, name, edge_index.size(1))[last].float()

    add(RATES, rating=data[RATES].rating)
    if out[RATES].num_edges == 0:
        raise ValueError("There are no ratings to learn from")
    if LINKS in data.edge_types:
        add(LINKS, edge_sign=data[LINKS].edge_sign)
        _check_links_reach_raters(out)
    if WRITES in data.edge_types:
        add(WRITES)
    return narrowed(out)


def _check_links_reach_raters(data: HeteroData) -> None:
    is_rater = torch.zeros(data["user"].num_nodes, dtype=torch.bool)
    is_rater[data[RATES].edge_index[0]] = True
    if data[LINKS].num_edges > 0 and not is_rater[data[LINKS].edge_index].any():
        raise ValueError(
            "No id in the links belongs to a user with ratings: both must use the same ids"
        )
