"""A signed graph as the clustering methods see it: one number for each linked pair of nodes."""

from functools import cached_property

import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch_geometric.utils import scatter

from torch_geometric_signed.graph import pair_keys
from torch_geometric_signed.ops import SparseMatrix


class UndirectedLinks:
    """Each linked pair once, with a signed ``value`` that is not zero."""

    def __init__(self, ends: Tensor, value: Tensor, num_nodes: int) -> None:
        self.ends, self.value, self.num_nodes = ends, value, num_nodes

    @classmethod
    def merged(
        cls, edge_index: Tensor, value: Tensor, num_nodes: int, reduce: str = "sum"
    ) -> "UndirectedLinks":
        """Merge the edges between two nodes, and leave out self-loops and results of zero."""
        keys, pair = pair_keys(edge_index, ordered=False).unique(return_inverse=True)
        total = scatter(value, pair, dim_size=len(keys), reduce=reduce)
        ends = torch.stack([keys >> 32, keys & 0xFFFFFFFF])
        return cls(ends, total, num_nodes).subset((total != 0) & (ends[0] != ends[1]))

    def __len__(self) -> int:
        return len(self.value)

    def subset(self, keep: Tensor) -> "UndirectedLinks":
        return UndirectedLinks(self.ends[:, keep], self.value[keep], self.num_nodes)

    def among_linked(self) -> "UndirectedLinks":
        """Return the links with only the nodes that have one, numbered in their order."""
        number = (self.degree > 0).cumsum(dim=0) - 1
        return UndirectedLinks(number[self.ends], self.value, int(number[-1]) + 1)

    def to(self, device: torch.device) -> "UndirectedLinks":
        if device == self.value.device:
            return self
        return UndirectedLinks(self.ends.to(device), self.value.to(device), self.num_nodes)

    def with_value(self, value: Tensor) -> "UndirectedLinks":
        """Return the same pairs with other values, without sorting again."""
        out = UndirectedLinks(self.ends, value, self.num_nodes)
        out.matrix = self.matrix.with_value(value)
        return out

    @cached_property
    def matrix(self) -> SparseMatrix:
        """One triangle of the symmetric matrix."""
        return SparseMatrix(self.ends[0], self.ends[1], (self.num_nodes,) * 2, self.value)

    @cached_property
    def degree(self) -> Tensor:
        return self.matrix.row_counts() + self.matrix.t().row_counts()

    def neighbor_sums(self, x: Tensor) -> Tensor:
        """Multiply ``[num_nodes, ...]`` by the symmetric matrix."""
        flat = x.reshape(len(x), -1)
        return self.matrix.matmul(flat).add_(self.matrix.t().matmul(flat)).view(x.shape)

    def are_within(self, labels: Tensor) -> Tensor:
        """Mark the links whose two ends have the same label."""
        return labels[self.ends[0]] == labels[self.ends[1]]

    def components(self) -> Tensor:
        """Number each node's connected component."""
        ptr, col, _ = (part.cpu().numpy() for part in self.matrix.layout())
        ones = torch.ones(len(col), dtype=torch.double).numpy()
        graph = scipy.sparse.csr_array((ones, col, ptr), shape=self.matrix.shape)
        return torch.from_numpy(connected_components(graph, directed=False)[1]).to(self.ends)
