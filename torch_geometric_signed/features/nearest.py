"""Neighbourhood collaborative filtering at a cost per pair that no degree can raise."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from torch_geometric_signed.features.base import PairFeature, PairLookup, VisibleGraph, names
from torch_geometric_signed.features.ratings import fit_offsets
from torch_geometric_signed.ops.kernels import multiply
from torch_geometric_signed.ops.matrix import SparseMatrix
from torch_geometric_signed.ops.sorted_rows import SortedRows, ranges

# The fullest rows are the voters. A row is compared with them on the fullest columns, and on no
# more than so many of its own entries.
_VOTERS, _COLUMNS, _ENTRIES = 1024, 4096, 256
# Pairs whose similarities are held at one time.
_BLOCK = 1024
_WEIGHTS = ("agreement", "sharp_agreement", "overlap", "sharp_overlap")


@dataclass(frozen=True)
class NearestVotes(PairFeature):
    """The mean residuals of the most alike users on the item, and of the user on alike items.

    To bound the cost, the voters are the 1,024 most active, compared on the 4,096 most active of
    the other kind.
    """

    @property
    def columns(self) -> list[str]:
        return names(["nearest"], ["users", "items"], ["mean", "total_weight"], _WEIGHTS)

    def compute(self, graph: VisibleGraph) -> PairLookup:
        residual = graph.shared(fit_offsets).residual
        return PairLookup(_of_both_sides, NearestRows(residual), NearestRows(residual.t()))


def _of_both_sides(users: "NearestRows", items: "NearestRows", pairs: Tensor) -> Tensor:
    return torch.cat([users.votes(pairs), items.votes(pairs.flip(0))], dim=1).asinh()


def _top(count: Tensor, k: int) -> tuple[Tensor, int]:
    """Number the k largest counts from 0 and the others -1; also return how many there are."""
    chosen = count.argsort(descending=True, stable=True)[:k]
    number = torch.arange(len(chosen), device=count.device)
    return torch.full_like(count, -1, dtype=torch.long).index_copy_(0, chosen, number), len(chosen)


class NearestRows:
    """Estimate a cell of a matrix of residuals from the rows that are like the cell's own."""

    def __init__(self, residual: SparseMatrix) -> None:
        row, col, value = residual.row.long(), residual.col.long(), residual.values()
        voter, self.num_voters = _top(residual.row_counts(), _VOTERS)
        column, num_columns = _top(residual.t().row_counts(), _COLUMNS)
        voter, column = voter.index_select(0, row), column.index_select(0, col)

        compared, voted = (column >= 0).nonzero().squeeze(1), (voter >= 0).nonzero().squeeze(1)
        shape = (residual.shape[0], num_columns)
        self.profiles, order = SortedRows.of(row[compared], column[compared], shape)
        self.profile_value = value[compared[order]]
        shape = (residual.shape[1], self.num_voters)
        by_column = SparseMatrix(col[voted], voter[voted], shape)
        self.voter_ptr, self.voter, order = by_column.layout()
        self.voter_value = value[voted[order]]

        core = voted[column[voted] >= 0]
        self.tables = value.new_zeros(2, num_columns, self.num_voters)
        self.tables[0, column[core], voter[core]] = 1
        self.tables[1, column[core], voter[core]] = value[core]
        self.voter_size = self.tables[0].sum(dim=0) + 3

    def votes(self, pairs: Tensor) -> Tensor:
        """Return four weighted means of the column's residuals, and the log of their weights.

        Two weigh by agreement in the residuals, and two by overlap in what has a value.
        """
        order = pairs[0].argsort(stable=True)
        sums = torch.cat([self._sums(*block) for block in pairs[:, order].split(_BLOCK, dim=1)])
        total, weight = torch.empty_like(sums).index_copy_(0, order, sums).chunk(2, dim=1)
        return torch.cat([4 * total / (weight + 0.1), weight.log1p()], dim=1)

    def _sums(self, rows: Tensor, cols: Tensor) -> Tensor:
        rows, query = rows.unique_consecutive(return_inverse=True)
        size = self.profiles.degree[rows].clamp(max=_ENTRIES)
        entry = torch.cat([entry for _, entry in self.profiles.expand(rows, size)])
        ptr, column = _pointers(size), self.profiles.column(entry)
        overlaps = multiply(self.tables[0], None, ptr, column).flatten()
        products = multiply(self.tables[1], self.profile_value[entry], ptr, column).flatten()

        first = self.voter_ptr.index_select(0, cols)
        count = self.voter_ptr.index_select(0, cols + 1) - first
        pair, vote = ranges(first, count)
        asker, voter = query.int().index_select(0, pair), self.voter.index_select(0, vote).int()
        cell, size, voter_size = voter.add(asker, alpha=self.num_voters), size + 3, self.voter_size
        if len(cell) > len(overlaps):  # Many votes share a weight, so all weights cost less.
            sizes = torch.outer(size, voter_size).flatten()
        else:
            sizes = size.index_select(0, asker) * voter_size.index_select(0, voter)
            overlaps, products = overlaps.index_select(0, cell), products.index_select(0, cell)
            cell = torch.arange(len(cell), dtype=cell.dtype, device=cell.device)
        weights, ptr = _weights(overlaps, products, sizes), _pointers(count).to(cell.dtype)
        total = multiply(weights, self.voter_value.index_select(0, vote), ptr, cell)
        return torch.cat([total, multiply(weights.abs_(), None, ptr, cell)], dim=1)


def _weights(overlap: Tensor, product: Tensor, sizes: Tensor) -> Tensor:
    agreement, cosine = product / (overlap + 20), overlap.square() / sizes
    return torch.stack([agreement, 4 * agreement * agreement.abs(), cosine, 16 * cosine**3], dim=1)


def _pointers(count: Tensor) -> Tensor:
    return pad(count.cumsum(0), (1, 0))
