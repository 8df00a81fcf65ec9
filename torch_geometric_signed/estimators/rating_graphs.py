"""From the arguments of a recommender's ``fit`` and ``update`` to its model's graph."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_signed.estimators.inputs import checked_rating_graph, link_table
from torch_geometric_signed.estimators.pairs import headings_of, pair_columns
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.io import ReadOptions
from torch_geometric_signed.io.cells import as_text
from torch_geometric_signed.io.columns import rating_graph, split_columns
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.signs import are_sign_words, parse_signs


def model_graph(data: HeteroData) -> tuple[HeteroData, tuple[IdMap, IdMap]]:
    """Return the checked graph, with an isolated user and item that stand for unknown ids."""
    graph = checked_rating_graph(data)
    for kind in ("user", "item"):
        graph[kind].num_nodes += 1
    return graph, (IdMap.of_nodes(data["user"]), IdMap.of_nodes(data["item"]))


def rating_data(
    X: Any, y: Any, links: Any, authors: Any, time: Any, fitted: list[str] | None
) -> tuple[HeteroData, list[str] | None]:
    """Return the graph of the arguments of ``fit``, and the headings of its ids."""
    if isinstance(X, HeteroData):
        if not (y is None and links is None and authors is None and time is None):
            raise ValueError("A graph brings its own ratings, links and authors: pass it alone")
        return X, None
    (user, item), tables = pair_columns(X, ("user", "item"), fitted), {}
    if links is not None:
        tables["links"] = link_table(links)
    if authors is not None:
        tables["authors"] = split_columns(authors, "authors", "item", "author")
    data = rating_graph(user, item, as_ratings(y), time, **tables)
    return data, headings_of(X) and [user.name, item.name]


def as_ratings(y: Any) -> Any:
    """Turn words such as like and dislike into 1 and -1."""
    if y is None or isinstance(y, Tensor) or np.ndim(y) != 1 or not len(y):
        return y
    column = pd.Series(np.asarray(y), name="rating")
    column = as_text(column) if column.dtype.kind == "O" else column
    return parse_signs(column, None, ReadOptions()) if are_sign_words(column) else y


def grown(
    graph: HeteroData, maps: tuple[IdMap, IdMap], new: HeteroData, scale: float
) -> tuple[HeteroData, tuple[IdMap, IdMap]]:
    """Return a model's graph and ids with those of a user's graph added, whose repeats win."""
    out, ids, numbers = HeteroData(), [IdMap(own.ids) for own in maps], {}
    for kind, own in zip(("user", "item"), ids, strict=True):
        numbers[kind] = own.extend(IdMap.of_nodes(new[kind]).ids)
        out[kind].num_nodes = len(own) + 1
    for edge_type, store in graph.edge_items():
        out[edge_type].update({name: value.cpu() for name, value in store.items()})
    out[RATES].edge_time = out[RATES].pop("edge_recorded", None)
    for edge_type, store in new.edge_items():
        if edge_type not in out.edge_types:
            raise ValueError(f"The model was fitted without {edge_type}, so it cannot take any in")
        if store.num_edges == 0:
            continue
        if edge_type == RATES and ("edge_time" in store) != ("edge_time" in out[RATES]):
            how = "without" if "edge_time" in store else "with"
            raise ValueError(f"The model was fitted {how} times, so new ratings must come {how}")
        store = {name: store[name].cpu() for name in out[edge_type]}
        ends = zip(edge_type[::2], store["edge_index"], strict=True)
        store["edge_index"] = torch.stack([numbers[kind][end] for kind, end in ends])
        if edge_type == RATES:
            store["rating"] = store["rating"].float() / scale
        if edge_type == LINKS and "edge_time" in new[LINKS]:
            order = new[LINKS].edge_time.cpu().argsort(stable=True)
            store = {name: values[..., order] for name, values in store.items()}
        for name, values in store.items():
            out[edge_type][name] = torch.cat([out[edge_type][name], values], dim=-1)
    return checked_rating_graph(out), (ids[0], ids[1])
