"""Users' tables, graphs and ids, in and out."""

from torch_geometric_signed.io.convert import (
    from_networkx,
    from_pos_neg,
    from_scipy,
    to_networkx,
    to_pos_neg,
    to_scipy,
)
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.model_file import ModelFileError
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.readers import read_edges, read_ratings
from torch_geometric_signed.io.two_sided import from_two_sided

__all__ = [
    "IdMap",
    "ModelFileError",
    "ReadOptions",
    "TableError",
    "from_networkx",
    "from_pos_neg",
    "from_scipy",
    "from_two_sided",
    "read_edges",
    "read_ratings",
    "to_networkx",
    "to_pos_neg",
    "to_scipy",
]
