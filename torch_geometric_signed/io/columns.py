"""Build graphs from columns of ids and numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import LINKS, RATES, WRITES, Graph, labelled_store, labelled_type
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.times import parse_dates, seconds_since_1970
from torch_geometric_signed.io.two_sided import joined_sides, without_side
from torch_geometric_signed.io.vocabulary import columns_called, is_number
from torch_geometric_signed.ops.edges import checked_nodes


def split_columns(table: Any, name: str, *roles: str) -> list[Any]:
    """Return the columns of an array, a list of rows or a data frame, each with its own type.

    They come in the order of ``roles``, as far as a frame's headings name those.
    """
    if isinstance(table, np.ndarray) and table.shape[1:] == (len(roles),):
        return list(table.T)
    frame = as_frame(table)
    if len(frame) == 0:
        return [np.empty(0, dtype=np.int64) for _ in roles]
    if frame.shape[1] != len(roles):
        raise ValueError(
            f"'{name}' must have the {len(roles)} columns ({', '.join(roles)}), "
            f"got shape {frame.shape}"
        )
    named: dict[str, int] = {}
    for role in roles:
        unused = ["" if k in named.values() else str(h) for k, h in enumerate(frame.columns)]
        if len(called := columns_called(role, unused)) == 1:
            named[role] = called[0]
    others = (k for k in range(len(roles)) if k not in named.values())
    return [frame.iloc[:, named[role] if role in named else next(others)] for role in roles]


def as_frame(table: Any) -> pd.DataFrame:
    return pd.DataFrame(table.cpu().numpy() if isinstance(table, Tensor) else table)


def pair_ids(data: Graph, pairs: Tensor) -> list[pd.Index]:
    """Return the ids of ``[2, n]`` node numbers; in a rating graph, of users and items."""
    is_hetero = isinstance(data, HeteroData)
    stores = [data[kind] if is_hetero else data for kind in labelled_type(data)[::2]]
    ids = [IdMap.of_nodes(store).ids for store in stores]
    if not is_hetero and data.get("bipartite"):
        ids = [without_side(ids[0])] * 2
    return [
        side[checked_nodes(row, len(side), "pairs").cpu().numpy()]
        for side, row in zip(ids, pairs, strict=True)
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
    if column.dtype.kind in "iufb" and np.isfinite(column).all():
        return torch.from_numpy(column.astype(np.float64).ravel())
    series = pd.Series(column.ravel()).infer_objects()
    if pd.api.types.infer_dtype(series) in ("date", "datetime", "datetime64"):
        series = pd.Series(seconds_since_1970(series))
    numbers = pd.to_numeric(series, errors="coerce").to_numpy(dtype=np.float64, copy=True)
    if not np.isfinite(numbers).all():
        row = int(np.isfinite(numbers).argmin())
        raise ValueError(
            f"'{name}' must be finite numbers, but row {row} (counting from 0) is {series[row]}"
        )
    return torch.from_numpy(numbers)


def as_times(values: ArrayLike | Tensor, name: str, length: int) -> Tensor:
    """Return :func:`as_numbers` of numbers, dates or ISO text. One time may stand for all rows."""
    column = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    if column.size and isinstance(column.flat[0], str) and not is_number(column.flat[0]):
        text = pd.Series(column.ravel(), dtype=object).astype(str).astype(object)
        seconds = parse_dates(text, "ISO8601")
        if np.isnan(seconds).any():
            wrong = text[np.isnan(seconds)].iloc[0]
            raise ValueError(f"'{name}' has {wrong!r}, which is not a date such as 2024-12-31")
        column = seconds.reshape(column.shape)
    return as_numbers(column.repeat(length) if column.ndim == 0 else column, name, length)


def signed_graph(
    source: ArrayLike,
    target: ArrayLike,
    sign: Tensor,
    weight: ArrayLike | None = None,
    time: ArrayLike | None = None,
    nodes: Sequence[ArrayLike] = (),
    bipartite: bool = False,
) -> Data:
    """Return one edge for each row, in order. ``node_id`` begins with the lists in ``nodes``."""
    if bipartite:
        sources, rows = IdMap.number(*nodes[:1], source)
        targets, columns = IdMap.number(*nodes[1:], target)
        data = joined_sides(sources, targets, torch.stack([rows[-1], columns[-1]]))
    else:
        ids, numbers = IdMap.number(*nodes, source, target)
        data = Data(edge_index=torch.stack(numbers[-2:]), num_nodes=len(ids), node_id=ids.node_id())
    data.edge_sign = sign
    if weight is not None:
        data.edge_weight = as_numbers(weight, "weight", data.num_edges).abs().float()
    if time is not None:
        data.edge_time = as_times(time, "time", data.num_edges)
    return data


def link_columns(links: Data) -> list[Any]:
    """Return a signed graph as the ``links`` of :func:`rating_graph`."""
    if links.get("bipartite"):
        raise ValueError("The links must join users, but they join two kinds of node")
    return [*pair_ids(links, links.edge_index), links.edge_sign, links.get("edge_time")]


def rating_graph(
    user: ArrayLike,
    item: ArrayLike,
    rating: ArrayLike | None,
    time: ArrayLike | None = None,
    *,
    links: list[Any] | None = None,
    authors: list[Any] | None = None,
) -> HeteroData:
    """Return ratings with optional ``links`` and ``authors``.

    ``links`` are the columns source, target, sign and optionally time, and ``authors`` the columns
    item and user. Users and items that occur only there become nodes too.
    """
    users, user_numbers = IdMap.number(user, *(links or [])[:2], *(authors or [])[1:])
    items, item_numbers = IdMap.number(item, *(authors or [])[:1])
    data = HeteroData()
    for kind, ids in (("user", users), ("item", items)):
        data[kind].num_nodes, data[kind].node_id = len(ids), ids.node_id()
    rates = data[RATES]
    rates.edge_index = torch.stack([user_numbers[0], item_numbers[0]])
    if rating is None:
        rating, data.implicit = np.ones(rates.num_edges), True
    rates.rating = as_numbers(rating, "ratings", rates.num_edges).float()
    if time is not None:
        rates.edge_time = as_times(time, "time", rates.num_edges)
    if links is not None:
        data[LINKS].edge_index = torch.stack(user_numbers[1:3])
        data[LINKS].edge_sign = links[2]
        data[LINKS].edge_time = links[3] if len(links) > 3 else None
    if authors is not None:
        data[WRITES].edge_index = torch.stack([user_numbers[-1], item_numbers[1]])
    return data
