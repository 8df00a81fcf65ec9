"""Counts of the short signed, directed paths between pairs of nodes.

A step is of one of four kinds: along a positive edge, along a negative one, against a positive
one, against a negative one. A link's *state* has one bit for each kind that joins two nodes.
"""

import math
from copy import copy

import torch
from torch import Tensor
from torch.library import custom_op

from torch_geometric_signed.ops.blocks import entries_of, row_blocks
from torch_geometric_signed.ops.cache import constant
from torch_geometric_signed.ops.kernels import multiply
from torch_geometric_signed.ops.sorted_rows import SortedRows
from torch_geometric_signed.ops.sorting import sort_

NUM_STATES = 16
# Entries that are copied at one time.
_BLOCK = 1 << 20


@constant
def step_kinds(length: int, device: torch.device) -> Tensor:
    """Return the kinds of path in each sequence of link states: ``[16**length, 4**length]``."""
    bits = (torch.arange(NUM_STATES).unsqueeze(1) >> torch.arange(4) & 1).float().to(device)
    return bits if length == 1 else torch.kron(bits, step_kinds(length - 1, device))


def _reversed(state: Tensor) -> Tensor:
    return (state >> 2) | ((state & 3) << 2)


def _code(*states: Tensor) -> Tensor:
    return states[0].long() if len(states) == 1 else _code(*states[:-1]) * NUM_STATES + states[-1]


def _accumulate(out: Tensor, pair: Tensor, code: Tensor, weight: Tensor, kinds: Tensor) -> None:
    if pair.numel() > 0:
        first, last = int(pair[0]), int(pair[-1])
        ptr = torch.searchsorted(pair, torch.arange(first, last + 2, device=pair.device))
        out[first : last + 1] += multiply(kinds, weight, ptr, code)


def _select_(x: Tensor, mask: Tensor) -> Tensor:
    """Return ``x[mask]`` in the memory of ``x``, as a copy would be the peak of a large fit."""
    count = 0
    for part, is_kept in zip(x.split(_BLOCK), mask.split(_BLOCK), strict=True):
        kept = part[is_kept]
        x[count : count + len(kept)] = kept
        count += len(kept)
    return x[:count]


class Neighborhoods(SortedRows):
    """Each node's distinct neighbours in either direction, with the links' states.

    Neutral edges and self-loops are left out, and repeats of an edge count once.
    """

    def __init__(self, source: Tensor, target: Tensor, edge_sign: Tensor, num_nodes: int) -> None:
        # The kind rides in the key, so that one sort also brings repeats together.
        entries = source.new_empty(2, len(source))
        for side, (start, end) in enumerate(((source, target), (target, source))):
            torch.add(end, start, alpha=num_nodes, out=entries[side]).mul_(4)
            entries[side].add_((edge_sign < 0).to(torch.int8) + 2 * side)
        left_out = (source == target) | (edge_sign == 0)
        entries = sort_(entries.masked_fill_(left_out, -1).flatten())[2 * int(left_out.sum()) :]
        bit = 1 << (entries.to(torch.uint8) & 3)
        bit[1:] *= entries[1:] != entries[:-1]
        entries >>= 2
        # A link has at most four bits, so the differences of a sum that wraps around are exact.
        is_last = torch.ones_like(bit, dtype=torch.bool)
        torch.ne(entries[:-1], entries[1:], out=is_last[:-1])
        total = _select_(bit.cumsum(0, dtype=torch.uint8), is_last)
        self.state = total.diff(prepend=total.new_zeros(1))
        super().__init__(_select_(entries, is_last), (num_nodes, num_nodes))
        self.damping = self.degree.float().rsqrt()

    def without(self, source: Tensor, target: Tensor) -> "Neighborhoods":
        """Return the graph less all edges from each source to its target, without sorting again.

        A link that has no edge left keeps its place, with an empty state.
        """
        out, emptied = copy(self), []
        out.state = self.state.clone()
        for start, end, kept in ((source, target, 0b1100), (target, source, 0b0011)):
            entry = self.find(start, end)[1]
            out.state[entry] &= kept
            emptied.append(entry[out.state[entry] == 0])
        node = self.keys[torch.cat(emptied).unique()] // self.shape[1]
        degree = self.degree.index_add(0, node, torch.ones_like(node), alpha=-1)
        out.damping = degree.clamp_(min=1).float().rsqrt()
        return out

    def state_counts(self) -> Tensor:
        """Count each node's neighbours by the link's state, as ``[num_nodes, 16]``."""
        one_hot, counts = torch.eye(NUM_STATES, device=self.keys.device), []
        for rows in row_blocks(_BLOCK, (self.ptr, self.state)):
            entries, ptr = entries_of(rows, self.ptr)
            counts.append(multiply(one_hot, None, ptr, self.state[entries].long()))
        return torch.cat(counts)

    def kinds_between(self, first: Tensor, second: Tensor) -> Tensor:
        """Return ``[n, 4]``: the kinds of step that lead from each first node to its second."""
        out = self.damping.new_zeros(len(first), 4)
        found, entry = self.find(first, second)
        out[found] = step_kinds(1, first.device)[self.state[entry].long()]
        return out

    def pair_counts(self, pairs: Tensor, budget: int | None) -> Tensor:
        """Return the columns that :class:`~torch_geometric_signed.nn.PairEncoding` describes."""
        reverse = self.kinds_between(pairs[0], pairs[1])[:, 2:]
        return torch.cat([reverse, *self._two_steps(pairs), self._three_steps(pairs, budget)], 1)

    def _two_steps(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        kinds = step_kinds(2, pairs.device)
        counts, damped = (kinds.new_zeros(pairs.size(1), 16) for _ in range(2))
        for pair, first, second, weight in self.intersect(pairs[0], self, pairs[1]):
            code = _code(self.state[first], _reversed(self.state[second]))
            _accumulate(counts, pair, code, weight, kinds)
            _accumulate(damped, pair, code, self.damping[self.column(first)], kinds)
        return counts, damped

    def _three_steps(self, pairs: Tensor, budget: int | None) -> Tensor:
        if budget == 0:
            return self.damping.new_zeros(pairs.size(1), 0)
        kinds = step_kinds(3, pairs.device)
        out = kinds.new_zeros(pairs.size(1), 64)
        # Paths are followed from the end with fewer neighbours.
        swap = self.degree[pairs[0]] > self.degree[pairs[1]]
        start, goal = torch.where(swap, pairs.flip(0), pairs)
        degree = self.degree[start]
        count = degree if budget is None else degree.clamp(max=math.isqrt(budget))
        for pair, entry in self.expand(start, count):
            near, end = self.column(entry), goal[pair]
            limit = None if budget is None else budget // count[pair]
            scale = degree[pair] / count[pair] * self.damping[near] * (near != end)
            for step, first, second, weight in self.intersect(near, self, end, limit):
                owner, far = pair[step], self.column(first)
                states = self.state[entry[step]], self.state[first], _reversed(self.state[second])
                code = _code(*states)
                code = torch.where(swap[owner], _code(*map(_reversed, states[::-1])), code)
                weight = weight * scale[step] * self.damping[far] * (far != start[owner])
                _accumulate(out, owner, code, weight, kinds)
        return out


@custom_op("torch_geometric_signed::pair_counts", mutates_args=())
def pair_counts(
    edge_index: Tensor, edge_sign: Tensor, num_nodes: int, pairs: Tensor, budget: int | None
) -> Tensor:
    """:meth:`Neighborhoods.pair_counts` as one operator, for compiled graphs."""
    graph = Neighborhoods(edge_index[0], edge_index[1], edge_sign, num_nodes)
    return graph.pair_counts(pairs, budget)


@pair_counts.register_fake
def _(edge_index: Tensor, sign: Tensor, n: int, pairs: Tensor, budget: int | None) -> Tensor:
    return pairs.new_empty(pairs.size(1), 34 if budget == 0 else 98, dtype=torch.float32)
