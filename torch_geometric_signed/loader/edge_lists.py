"""The edges of each node, listed so that a few of each sign can be drawn in constant time."""

import torch
from torch import Tensor

from torch_geometric_signed.loader.sample import Draw
from torch_geometric_signed.ops import SparseMatrix
from torch_geometric_signed.ops.sorted_rows import ranges


class EdgeLists:
    """For one edge type and direction, one list for each node and relation.

    Args:
        owner: The end of each edge that may draw it.
        other: Its other end.
        relation: Its relation, from 0 to 2, or ``None`` for edges without signs.
        size: The numbers of both kinds of node.
        can_hide: Also note where each edge is listed, which hiding edges needs.
    """

    def __init__(
        self,
        owner: Tensor,
        other: Tensor,
        relation: Tensor | None,
        size: tuple[int, int],
        can_hide: bool,
    ) -> None:
        self.width = 1 if relation is None else 3
        if relation is not None:
            is_wide = size[0] * self.width >= 2**31
            owner = relation.add(owner.long() if is_wide else owner.int(), alpha=self.width)
        lists = SparseMatrix(owner, other, (size[0] * self.width, size[1]))
        self.ptr, self.other, self.edge = lists.layout()
        if can_hide:
            self.place = torch.empty_like(self.edge)
            self.place[self.edge] = torch.arange(len(self.edge)).to(self.edge)

    def degree(self, nodes: Tensor, hidden: Tensor | None) -> Tensor:
        """Return the lengths of the nodes' lists without the hidden edges, ``[n, relations]``."""
        return self._spans(self._lists(nodes), self._places(hidden))[1].view(-1, self.width)

    def draw(self, nodes: Tensor, limit: int, seed: int, hidden: Tensor | None) -> Draw:
        """Draw from each list of each node ``limit`` edges, or all for -1; never a hidden one.

        The edges are evenly spaced from a start that depends on the list and the seed alone, so
        each is equally likely and none is drawn twice. ``owner`` holds positions in ``nodes``.
        """
        lists, skipped = self._lists(nodes), self._places(hidden)
        start, length = self._spans(lists, skipped)
        count = length if limit < 0 else length.clamp(max=limit)
        which, rank = ranges(torch.zeros_like(count), count)
        if limit > 0:
            shift = _scrambled(lists, seed) % length.clamp(min=1)
            rank *= length.index_select(0, which)
            rank += shift.index_select(0, which)
            rank //= count.index_select(0, which)
        place = rank.add_(start.index_select(0, which))
        if skipped is not None:  # From a place among the visible edges to one among all.
            visible_before = skipped - torch.arange(len(skipped), device=nodes.device)
            place += torch.searchsorted(visible_before, place, right=True)
        other, edge = (column.index_select(0, place).long() for column in (self.other, self.edge))
        return Draw(which // self.width, other, edge)

    def _lists(self, nodes: Tensor) -> Tensor:
        return (nodes.unsqueeze(1) * self.width + torch.arange(self.width).to(nodes)).flatten()

    def _places(self, hidden: Tensor | None) -> Tensor | None:
        return None if hidden is None else self.place[hidden].long().sort().values

    def _spans(self, lists: Tensor, skipped: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the lists' starts and lengths, counting visible edges only."""
        bounds = self.ptr.index_select(0, torch.cat([lists, lists + 1])).long()
        if skipped is not None:
            bounds -= torch.searchsorted(skipped, bounds)
        start, end = bounds.view(2, -1)
        return start, end - start


def _scrambled(keys: Tensor, seed: int) -> Tensor:
    """Hash integers to non-negative ones, by multiplications that wrap around and shifts."""
    for _ in range(2):
        keys = (keys + seed) * 0x2545F4914F6CDD1D
        keys = keys ^ (keys >> 32)
    return keys & (2**63 - 1)
