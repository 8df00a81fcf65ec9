"""From a command's arguments to graphs: a table's path, or a data set's name."""

import errno
import os
from argparse import Namespace
from dataclasses import fields
from typing import Any

from torch_geometric.data import Data, HeteroData

from torch_geometric_signed import datasets
from torch_geometric_signed.graph import LINKS, Graph, labelled_edges
from torch_geometric_signed.io import ReadOptions, read_edges, read_ratings, vocabulary
from torch_geometric_signed.io.columns import pair_ids
from torch_geometric_signed.io.readers import PER_FILE_OPTIONS, read_columns


def _options(args: Namespace) -> dict[str, Any]:
    given = {field.name: getattr(args, field.name) for field in fields(ReadOptions)}
    return {name: value for name, value in given.items() if value is not None}


def _dataset(name: str) -> Graph | None:
    """Return the data set of this name, or ``None`` if a file has it."""
    if os.path.exists(name) and not (name in datasets.BY_NAME and os.path.isdir(name)):
        return None
    if name not in datasets.BY_NAME:
        known = ", ".join(datasets.BY_NAME)
        raise FileNotFoundError(errno.ENOENT, f"no such file, nor a data set ({known})", name)
    return datasets.BY_NAME[name](datasets.default_root())[0]


def signed_graph(name: str, args: Namespace, **overrides: Any) -> Data:
    data, options = _dataset(name), _options(args) | overrides
    if data is None:
        return read_edges(name, **options)
    if isinstance(data, HeteroData):
        data = Data(**data["user"], **data[LINKS])
    if options["skip_time"]:
        data.edge_time = None
    return data


def rating_graph(name: str, args: Namespace) -> HeteroData:
    data, links, authors = _dataset(name), vars(args).get("links"), vars(args).get("authors")
    if data is None:
        if links is not None:
            own = dict.fromkeys(PER_FILE_OPTIONS)
            links = signed_graph(links, args, skip_time=True, **own)
        return read_ratings(name, links, authors, **(_options(args) | {"skip_time": True}))
    if not isinstance(data, HeteroData):
        raise ValueError(f"{name} has no ratings")
    if links or authors:
        raise ValueError(f"{name} brings its own links: leave out --links and --authors")
    return data


def pairs(name: str, args: Namespace, of_ratings: bool) -> dict[str, Any]:
    """Return two columns of ids under their headings."""
    schema = vocabulary.USER_ITEMS if of_ratings else vocabulary.NODE_PAIRS
    if os.path.isfile(name) or name not in datasets.BY_NAME:
        return read_columns(name, schema, **_options(args))
    data = rating_graph(name, args) if of_ratings else signed_graph(name, args)
    return dict(zip(schema.required, pair_ids(data, labelled_edges(data)[0]), strict=True))
