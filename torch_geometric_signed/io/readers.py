"""Users' tables as PyG graphs."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.io import vocabulary
from torch_geometric_signed.io.cells import parse_ids, parse_numbers, parse_signs, parse_times
from torch_geometric_signed.io.columns import pair_ids, rating_graph, signed_graph
from torch_geometric_signed.io.options import ReadOptions
from torch_geometric_signed.io.table import Source, open_table
from torch_geometric_signed.io.vocabulary import Schema

PER_FILE_OPTIONS = ("columns", "header", "sep", "sheet")
_PARSERS = {
    "sign": parse_signs,
    "rating": parse_numbers,
    "weight": parse_numbers,
    "time": parse_times,
}


def read_columns(source: Source, schema: Schema, **options: Any) -> dict[str, Any]:
    """Return the schema's columns of a table by name, each parsed for what it holds."""
    settings = ReadOptions(**options)
    with open_table(source, schema, settings) as table:
        return {
            role: _PARSERS[role](column, settings) if role in _PARSERS else parse_ids(column)
            for role, column in table.items()
        }


def read_edges(source: Source, **options: Any) -> Data:
    """Read a table of source, target, sign and optionally time and weight.

    Args:
        source: A data frame, or the path of a text, Parquet or xlsx file, compressed or not.
        **options: Fields of :class:`ReadOptions`.

    Returns:
        One edge for each row, in order, with the ids in ``node_id``. If the signs are given as
        weights, their sizes are the ``edge_weight``.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"To": ["bo", "cy"], "From": "ann", "Sign": ["trust", "block"]})
        >>> data = read_edges(table)
        >>> data.node_id[data.edge_index].tolist(), data.edge_sign
        ([['ann', 'ann'], ['bo', 'cy']], tensor([ 1, -1]))
    """
    columns = read_columns(source, vocabulary.EDGES, **options)
    value = columns["sign"]
    sign = np.sign(value)
    weight = columns.get("weight", None if (sign == value).all() else value)
    ends = columns["source"], columns["target"]
    return signed_graph(*ends, torch.from_numpy(sign).long(), weight, columns.get("time"))


def read_ratings(
    source: Source,
    links: Source | Data | None = None,
    authors: Source | None = None,
    **options: Any,
) -> HeteroData:
    """Read a table of user, item, rating and optionally time, with the users' links.

    Args:
        source: As in :func:`read_edges`.
        links: A table for :func:`read_edges`, or its result.
        authors: A table of item and author.
        **options: Fields of :class:`ReadOptions`. ``columns``, ``header``, ``sep`` and ``sheet``
            apply to the ratings alone; to set them for the links, read those first.
    """
    columns = read_columns(source, vocabulary.RATINGS, **options)
    shared = {k: v for k, v in options.items() if k not in PER_FILE_OPTIONS}
    tables = {}
    if links is not None:
        timeless = shared | {"skip_time": True}
        graph: Data = links if isinstance(links, Data) else read_edges(links, **timeless)
        tables["links"] = [*pair_ids(graph, graph.edge_index), graph.edge_sign]
    if authors is not None:
        written = read_columns(authors, vocabulary.AUTHORS, **shared)
        tables["authors"] = [written["item"], written["author"]]
    return rating_graph(
        columns["user"], columns["item"], columns["rating"], columns.get("time"), **tables
    )
