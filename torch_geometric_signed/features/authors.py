from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_signed.features.base import PairFeature, PairLookup, VisibleGraph, names
from torch_geometric_signed.features.degrees import SIGNS
from torch_geometric_signed.features.ratings import fit_offsets
from torch_geometric_signed.graph import WRITES
from torch_geometric_signed.ops.sorted_rows import SortedRows


@dataclass(frozen=True)
class Author(PairFeature):
    """How an item's author is rated, by everyone and by the user, and how the two are linked.

    Of several authors one counts. An item without an author gets zeros.
    """

    @property
    def columns(self) -> list[str]:
        rated = names(["author", "author_by_user"], ["residual", "count"])
        return [*rated, "own_item", "has_author", *names(["to_author", "from_author"], SIGNS)]

    def compute(self, graph: VisibleGraph) -> PairLookup:
        return PairLookup(_AuthorTables(graph).at)


class _AuthorTables:
    def __init__(self, graph: VisibleGraph) -> None:
        ratings, (writer, written) = graph.ratings(), graph.data[WRITES].edge_index
        self.links, self.nobody = graph.adjacency().neighborhoods(), ratings.size[0]
        self.author = writer.new_full((ratings.size[1],), self.nobody)
        self.author.scatter_reduce_(0, written, writer, "amin")
        user, author = ratings.rated.row, self.author.index_select(0, ratings.rated.col)
        excess = (
            ratings.rating - ratings.mean - graph.shared(fit_offsets).user.index_select(0, user)
        )
        self.count = author.bincount(minlength=self.nobody + 1).float()
        self.mean = torch.zeros_like(self.count).scatter_add_(0, author, excess) / (self.count + 5)
        # Sorted by user and author, so that a difference of running sums gives a pair's total.
        self.history, order = SortedRows.of(user, author, (self.nobody, self.nobody + 1))
        residual = (excess - self.mean.index_select(0, author))[order].double()
        self.running = torch.cat([residual.new_zeros(1), residual.cumsum(0)])

    def at(self, pairs: Tensor) -> Tensor:
        user, author = pairs[0], self.author[pairs[1]]
        key = user * self.history.shape[1] + author
        first, last = (torch.searchsorted(self.history.keys, key, right=r) for r in (False, True))
        own = ((self.running[last] - self.running[first]) / (last - first + 2)).float()
        columns = [3 * self.mean[author], self.count[author].log1p() / 2, 3 * own]
        columns += [(last - first).log1p(), (user == author).float(), torch.ones_like(own)]
        link = 2 * self.links.kinds_between(user, author.clamp(max=self.nobody - 1))
        has_author = (author != self.nobody).unsqueeze(1)
        return torch.cat([torch.stack(columns, dim=1), link], dim=1) * has_author
