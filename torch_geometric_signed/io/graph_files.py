"""The file formats of NetworkX and SciPy, as tables."""

from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from torch_geometric_signed._optional import require
from torch_geometric_signed.graph import check_node_count
from torch_geometric_signed.io.matrix import Entries, listed
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.text import decoded

#: By suffix.
NETWORK_FORMATS = {".graphml": "graphml", ".gml": "gml", ".net": "pajek", ".pajek": "pajek"}
SPARSE_FORMATS = {".mtx": "mtx", ".npz": "npz"}


def read_network(content: bytes, form: str, options: ReadOptions) -> Entries:
    """Return a row for each edge, with a column for each attribute; an undirected edge gets two."""
    networkx = require("networkx")
    try:
        if form == "graphml":
            graph = networkx.read_graphml(BytesIO(content))
        elif form == "gml":
            graph = networkx.parse_gml(decoded(content, options), label=None)
        else:
            graph = networkx.parse_pajek(decoded(content, options).splitlines())
    except (networkx.NetworkXError, LookupError, StopIteration, SyntaxError, TypeError) as error:
        raise TableError(f"cannot be read as {form}: {error}") from error
    names = dict(graph.nodes(data="label"))
    if form != "gml" or len(set(names.values()) - {None}) < len(graph):
        names = {node: node for node in graph}
    defaults = graph.graph.get("edge_default", {})
    rows = [
        {**defaults, **attributes, "source": names[source], "target": names[target]}
        for source, target, attributes in graph.to_directed(as_view=True).edges(data=True)
    ]
    ids = pd.Series(list(names.values()))
    return Entries(pd.DataFrame(rows).drop(columns="id", errors="ignore"), (ids, ids))


def read_sparse(content: bytes, form: str) -> Entries:
    """Return a row for each entry but the zeros. Matrix Market counts from 1, and SciPy from 0."""
    read: Any = partial(scipy.io.mmread, spmatrix=False) if form == "mtx" else scipy.sparse.load_npz
    try:
        matrix = scipy.sparse.coo_array(read(BytesIO(content)))
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise TableError(f"cannot be read as {form}: {error}") from error
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise TableError("must hold a matrix of real numbers")
    check_node_count(max(matrix.shape), matrix.nnz)
    matrix.eliminate_zeros()
    ids = (np.arange(size) + (form == "mtx") for size in matrix.shape)
    return listed(matrix.row, matrix.col, matrix.data, *ids)
