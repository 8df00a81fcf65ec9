"""Build graphs from columns of ids and numbers."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import LINKS, RATES, WRITES, Graph, labelled_store
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.ops.edges import checked_nodes


def split_columns(table: Any, name: str, *headings: str) -> list[Any]:
    """Return the columns of an array, a list of rows or a data frame, each with its own type."""
    if isinstance(table, Tensor):
        table = table.cpu().numpy()
    frame = pd.DataFrame(table)
    if len(frame) == 0:
        return [np.empty(0, dtype=np.int64) for _ in headings]
    if frame.shape[1] != len(headings):
        raise ValueError(
            f"'{name}' must have the {len(headings)} columns ({', '.join(headings)}), "
            f"got shape {frame.shape}"
        )
    if set(frame.columns) == set(headings):
        frame = frame[list(headings)]
    return [column for _, column in frame.items()]


def pair_ids(data: Graph, pairs: Tensor) -> list[pd.Index]:
    """Return the ids of ``[2, n]`` node numbers; in a rating graph, of users and items."""
    stores = (data["user"], data["item"]) if isinstance(data, HeteroData) else (data, data)
    return [
        IdMap.of_nodes(store).ids[checked_nodes(row, store.num_nodes, "pairs").cpu().numpy()]
        for store, row in zip(stores, pairs, strict=True)
    ]


def label_pairs(data: Graph) -> list[pd.Index]:
    """Return the ids of the pairs that a graph from a split asks for."""
    if "edge_label_index" not in labelled_store(data):
        raise ValueError("The graph has no 'edge_label_index' with the pairs to predict")
    return pair_ids(data, labelled_store(data).edge_label_index)


def as_numbers(values: ArrayLike | Tensor, name: str, length: int) -> Tensor:
    """Return one finite 64-bit float for each row; dates become seconds since 1970."""
    column = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    if column.shape not in ((length,), (length, 1)):
        raise ValueError(f"'{name}' must have one value for each of {length} rows: {column.shape}")
    series = pd.Series(column.ravel()).infer_objects()
    if series.dtype.kind == "M":
        series = (pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    numbers = pd.to_numeric(series, errors="coerce").to_numpy(dtype=np.float64, copy=True)
    if not np.isfinite(numbers).all():
        row = int(np.isfinite(numbers).argmin())
        raise ValueError(
            f"'{name}' must be finite numbers, but row {row} (counting from 0) is {series[row]}"
        )
    return torch.from_numpy(numbers)


def as_signs(values: ArrayLike | Tensor, name: str, length: int) -> Tensor:
    """Return the sign of each number. If all are 0 or 1, then 0 stands for negative."""
    numbers = as_numbers(values, name, length)
    is_binary = ((numbers == 0) | (numbers == 1)).all()
    return (2 * numbers - 1 if is_binary else numbers.sign()).long()


def signed_graph(
    source: ArrayLike,
    target: ArrayLike,
    sign: Tensor,
    weight: ArrayLike | None = None,
    time: ArrayLike | None = None,
) -> Data:
    """Return one edge for each row, in order, with the ids in ``node_id``."""
    ids, numbers = IdMap.number(source, target)
    data = Data(edge_index=torch.stack(numbers), num_nodes=len(ids), node_id=ids.node_id())
    data.edge_sign = sign
    if weight is not None:
        data.edge_weight = as_numbers(weight, "weight", data.num_edges).abs().float()
    if time is not None:
        data.edge_time = as_numbers(time, "time", data.num_edges)
    return data


def rating_graph(
    user: ArrayLike,
    item: ArrayLike,
    rating: ArrayLike,
    time: ArrayLike | None = None,
    *,
    links: list[Any] | None = None,
    authors: list[Any] | None = None,
) -> HeteroData:
    """Return ratings with optional ``links`` (source, target, sign) and ``authors`` (item, user).

    Users and items that occur only in the links or the authors become nodes too.
    """
    users, user_numbers = IdMap.number(user, *(links or [])[:2], *(authors or [])[1:])
    items, item_numbers = IdMap.number(item, *(authors or [])[:1])
    data = HeteroData()
    for kind, ids in (("user", users), ("item", items)):
        data[kind].num_nodes, data[kind].node_id = len(ids), ids.node_id()
    rates = data[RATES]
    rates.edge_index = torch.stack([user_numbers[0], item_numbers[0]])
    rates.rating = as_numbers(rating, "ratings", rates.num_edges).float()
    if time is not None:
        rates.edge_time = as_numbers(time, "time", rates.num_edges)
    if links is not None:
        data[LINKS].edge_index = torch.stack(user_numbers[1:3])
        data[LINKS].edge_sign = links[2]
    if authors is not None:
        data[WRITES].edge_index = torch.stack([user_numbers[-1], item_numbers[1]])
    return data
