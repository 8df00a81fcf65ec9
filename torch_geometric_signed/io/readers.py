"""Users' tables as PyG graphs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.io import vocabulary
from torch_geometric_signed.io.columns import link_columns, rating_graph, signed_graph
from torch_geometric_signed.io.options import (
    PER_FILE_OPTIONS,
    SIGN_OPTIONS,
    ReadOptions,
    TableError,
)
from torch_geometric_signed.io.parsing import Columns, read_columns
from torch_geometric_signed.io.table import Source


def read_edges(source: Source, **options: Any) -> Data:
    """Read a table of source, target and optionally sign, time and weight.

    Args:
        source: A data frame, or the path of a file, compressed or not: a text, Parquet or xlsx
            table or square matrix, or GraphML, GML, Pajek, Matrix Market or SciPy's npz.
        **options: Fields of :class:`ReadOptions`.

    Returns:
        One edge for each row, in order, with the ids in ``node_id``. If the signs are given as
        weights, their sizes are the ``edge_weight``. Without signs, all edges are positive.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"To": ["bo", "cy"], "From": "ann", "Sign": ["trust", "block"]})
        >>> data = read_edges(table)
        >>> data.node_id[data.edge_index].tolist(), data.edge_sign
        ([['ann', 'ann'], ['bo', 'cy']], tensor([ 1, -1]))
    """
    return edges_to_graph(read_columns(source, vocabulary.EDGES, ReadOptions(**options)))


def edges_to_graph(edges: Columns) -> Data:
    columns = edges.values
    ends = columns["source"], columns["target"]
    value = columns["sign"] if "sign" in columns else np.ones(len(ends[0]))
    sign = np.sign(value)
    weight = columns.get("weight", None if (sign == value).all() else value)
    edge_sign, time = torch.from_numpy(sign).long(), columns.get("time")
    return signed_graph(*ends, edge_sign, weight, time, edges.nodes, edges.bipartite)


def read_ratings(
    source: Source,
    links: Source | Data | None = None,
    authors: Source | None = None,
    **options: Any,
) -> HeteroData:
    """Read a table of user, item, rating and optionally time, with the users' links.

    The words like and dislike are the ratings 1 and -1. Without ratings, the graph is ``implicit``,
    and all its ratings are 1.

    Args:
        source: As in :func:`read_edges`.
        links: A table for :func:`read_edges`, or its result.
        authors: A table of item and author.
        **options: Fields of :class:`ReadOptions`. ``columns``, ``header``, ``sep``, ``sheet`` and
            ``format`` describe the ratings; the other tables have ``links_columns``,
            ``authors_header`` and so on. ``signs``, ``threshold`` and ``unsigned`` apply to the
            links.
    """
    ratings = read_columns(source, vocabulary.RATINGS, options_for("ratings", options))
    return ratings_to_graph(ratings, links, authors, options)


def ratings_to_graph(
    ratings: Columns, links: Source | Data | None, authors: Source | None, options: dict[str, Any]
) -> HeteroData:
    read = {"links_": not isinstance(links, Data | None), "authors_": authors is not None}
    for name in options:
        prefix = "links_" if name in SIGN_OPTIONS else name[: name.find("_") + 1]
        if not read.get(prefix, True):
            raise TableError(f"the option '{name}' needs a table of {prefix[:-1]}")
    tables = {}
    if links is not None and not isinstance(links, Data):
        with _naming_options_of("links"):
            settings = options_for("links", options)
            edges = read_columns(links, vocabulary.EDGES, settings, times_for_repeats=True)
        links = edges_to_graph(edges)
    if links is not None:
        tables["links"] = link_columns(links)
    if authors is not None:
        with _naming_options_of("authors"):
            written = read_columns(authors, vocabulary.AUTHORS, options_for("authors", options))
        tables["authors"] = [written.values["item"], written.values["author"]]
    columns = ratings.values
    return rating_graph(
        columns["user"], columns["item"], columns.get("rating"), columns.get("time"), **tables
    )


def options_for(table: str, options: dict[str, Any]) -> ReadOptions:
    """Pick the options of ``"ratings"``, ``"links"`` or ``"authors"`` from those of all three."""
    own = {}
    for name, value in options.items():
        prefix, _, rest = name.partition("_")
        owner = (
            "ratings" if name in PER_FILE_OPTIONS else "links" if name in SIGN_OPTIONS else table
        )
        if prefix in ("links", "authors"):
            owner, name = prefix, rest
        if owner == table:
            own[name] = value
    return ReadOptions(**own)


@contextmanager
def _naming_options_of(table: str) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        names = "|".join(PER_FILE_OPTIONS)
        message = re.sub(f"(option|or) '({names})'", rf"\1 '{table}_\2'", str(error))
        raise TableError(message) from error
