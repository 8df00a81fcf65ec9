import torch
from torch import Tensor

from torch_geometric_signed.ops.sorted_rows import SortedRows, ranges
from torch_geometric_signed.ops.sorting import distinct_


class EdgeFinder:
    """Finds all edges between given pairs, repeats included."""

    def __init__(self, edge_index: Tensor, size: tuple[int, int], mirrors: bool) -> None:
        self.rows, self.order = SortedRows.of(edge_index[0], edge_index[1], size)
        self.mirrors = mirrors

    def __call__(self, pairs: Tensor) -> Tensor:
        pairs = torch.cat([pairs, pairs.flip(0)], dim=1) if self.mirrors else pairs
        keys = distinct_(pairs[1].add(pairs[0], alpha=self.rows.shape[1]))
        first, end = (torch.searchsorted(self.rows.keys, keys, right=r) for r in (False, True))
        return self.order[ranges(first, end - first)[1]]
