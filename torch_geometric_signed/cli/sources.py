"""From a command's arguments to graphs: a table's path, or a data set's name."""

import errno
import os
from argparse import Namespace
from dataclasses import fields
from typing import Any, NamedTuple

from torch_geometric.data import Data, HeteroData

from torch_geometric_signed import datasets
from torch_geometric_signed.graph import LINKS, Graph, labelled_edges, labelled_store
from torch_geometric_signed.io import ReadOptions, vocabulary
from torch_geometric_signed.io.columns import pair_ids
from torch_geometric_signed.io.options import SIGN_OPTIONS
from torch_geometric_signed.io.parsing import read_columns
from torch_geometric_signed.io.readers import edges_to_graph, options_for, ratings_to_graph
from torch_geometric_signed.io.vocabulary import Schema


class Loaded(NamedTuple):
    """A graph, and the headings of its two columns of ids if its table had any."""

    graph: Graph
    id_headings: tuple[str, ...] = ()


def _options(args: Namespace) -> dict[str, Any]:
    """Return the table options that were given."""
    known = {field.name for field in fields(ReadOptions)}
    return {
        name: value
        for name, value in vars(args).items()
        if value is not None and (name in known or name.startswith(("links_", "authors_")))
    }


def _read_options(args: Namespace, schema: Schema) -> ReadOptions:
    given, of_model = _options(args), vars(args).get("of_model", {})
    if "sign" not in schema.required or given.keys() & SIGN_OPTIONS:
        of_model = {name: value for name, value in of_model.items() if name not in SIGN_OPTIONS}
    return ReadOptions(**of_model | given)


def moment(text: str | None) -> str | float | None:
    """Return a time from the command line as a number, unless it is a date."""
    return float(text) if text is not None and vocabulary.is_number(text) else text


def _dataset(name: str) -> Graph | None:
    """Return the data set of this name, or ``None`` if a file has it."""
    if os.path.exists(name) and not (name in datasets.BY_NAME and os.path.isdir(name)):
        return None
    if name not in datasets.BY_NAME:
        known = ", ".join(datasets.BY_NAME)
        raise FileNotFoundError(errno.ENOENT, f"no such file, nor a data set ({known})", name)
    return datasets.BY_NAME[name](datasets.default_root())[0]


def _signed_edges(data: Graph) -> Data:
    return Data(**data["user"], **data[LINKS]) if isinstance(data, HeteroData) else data


def _with_options(data: Graph, name: str, args: Namespace) -> Graph:
    implied = {"bipartite"} if args.bipartite == ("bipartite" in data) else set()
    if unused := sorted(_options(args).keys() - {"skip_time", "raw_ids", *implied}):
        raise ValueError(f"the option '{unused[0]}' does not apply to the data set {name}")
    for store in data.edge_stores if args.skip_time else ():
        store.edge_time = None
    return data


def signed_graph(
    name: str, args: Namespace, schema: Schema = vocabulary.EDGES, needs_times: bool = True
) -> Loaded:
    if (data := _dataset(name)) is not None:
        return Loaded(_with_options(_signed_edges(data), name, args))
    edges = read_columns(name, schema, _read_options(args, schema), not needs_times)
    return Loaded(edges_to_graph(edges), edges.id_headings)


def rating_graph(
    name: str, args: Namespace, schema: Schema = vocabulary.RATINGS, needs_times: bool = True
) -> Loaded:
    data, links, authors = _dataset(name), vars(args).get("links"), vars(args).get("authors")
    if data is None:
        options = _options(args)
        ratings = read_columns(name, schema, options_for("ratings", options), not needs_times)
        if links is not None and (named := _dataset(links)) is not None:
            links = _signed_edges(named)
        return Loaded(ratings_to_graph(ratings, links, authors, options), ratings.id_headings)
    if not isinstance(data, HeteroData):
        raise ValueError(f"{name} has no ratings")
    if links or authors:
        raise ValueError(f"{name} brings its own links: leave out --links and --authors")
    return Loaded(_with_options(data, name, args))


def pairs(name: str, args: Namespace, schema: Schema) -> list[Any]:
    """Return the two columns of ids, and the times or ``None``."""
    if os.path.isfile(name) or name not in datasets.BY_NAME:
        columns = read_columns(name, schema, _read_options(args, schema)).values
        return [*(columns[role] for role in schema.required), columns.get("time")]
    data = (rating_graph if "user" in schema.required else signed_graph)(name, args).graph
    time = labelled_store(data).get("edge_time") if schema.optional else None
    return [*pair_ids(data, labelled_edges(data)[0]), time]
