"""The graph form and the sparse kernels that all layers share."""

from torch_geometric_signed.ops.adjacency import Edges, SignedAdjacency, as_adjacency
from torch_geometric_signed.ops.aggregate import aggregate
from torch_geometric_signed.ops.backends import use_backend
from torch_geometric_signed.ops.matrix import SparseMatrix
from torch_geometric_signed.ops.ratings import RatingMatrix

__all__ = [
    "Edges",
    "RatingMatrix",
    "SignedAdjacency",
    "SparseMatrix",
    "aggregate",
    "as_adjacency",
    "use_backend",
]
