"""Which edges each training step hides and predicts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_signed.graph import Graph, edge_groups, link_times, seems_undirected
from torch_geometric_signed.tasks import Task, default_task

# With times, a fold shows between these shares of the edges, and predicts until the graph
# has grown by this factor.
_EARLIEST, _LATEST, _HORIZON = 0.25, 0.95, 1.25


class Episode(NamedTuple):
    """A graph, and labelled pairs that it does not hold."""

    graph: Graph
    pairs: Tensor
    target: Tensor


def generator_for(*key: int) -> torch.Generator:
    """Return a generator that depends on these numbers alone, so that any step can be redone."""
    return torch.Generator().manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))


class Folds:
    """Splits a graph into visible edges and targets, in one way for each number.

    Without times, each round of ``count`` numbers hides every edge once. With an ``edge_time``, a
    fold shows the edges before some moment, and its targets are those that come next. Each loop
    over the folds takes a new round.

    Args:
        data: The training graph.
        count: One in this many edges is a target.
        task: Says which edges carry the labels; by default the signs, or the ratings.
        undirected: Whether an edge is hidden together with its reverse. By default, whether nearly
            every edge has a mirror of its sign.
        seed: Fixes all folds.

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> folds = Folds(generate_signed_network(50, 300), 3)
        >>> [(graph.num_edges, len(label)) for graph, pairs, label in folds]
        [(200, 100), (200, 100), (200, 100)]
    """

    #: Whether a round goes backwards in time.
    latest_first = False

    def __init__(
        self,
        data: Graph,
        count: int = 10,
        *,
        task: Task | None = None,
        undirected: bool | None = None,
        seed: int = 0,
    ) -> None:
        self.data, self.task, self.seed = data, task or default_task(data), seed
        edges = self.task.edges(data)
        if undirected is None:
            undirected = "edge_sign" in edges and seems_undirected(edges)
        group = edge_groups(edges.edge_index, both_directions=undirected)
        self.num_edges, self.num_groups = len(group), int(group.max()) + 1
        self.count = min(count, self.num_groups)
        self._group = group.to(torch.int32 if self.num_groups < 2**31 else torch.long)
        self._is_timed, self._loops = "edge_time" in edges, 0
        self._dealt_round, self._fold = -1, self._group
        if self._is_timed:
            self._time = link_times(edges, undirected)
            self._moments = self._time.sort().values

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Episode]:
        first, self._loops = self._loops * self.count, self._loops + 1
        return (self[first + k] for k in range(self.count))

    def __getitem__(self, number: int) -> Episode:
        visible, hidden = self._by_time(number) if self._is_timed else self._at_random(number)
        pairs, label = self.task.targets(self.data, hidden)
        return Episode(self.task.keep(self.data, visible), pairs, label)

    def _at_random(self, number: int) -> tuple[Tensor, Tensor]:
        round_, fold = divmod(number, self.count)
        if round_ != self._dealt_round:
            rank = torch.randperm(self.num_groups, generator=generator_for(self.seed, round_))
            dtype = torch.uint8 if self.count < 256 else torch.int32
            folds = rank.remainder_(self.count).to(self._group.device, dtype)
            self._dealt_round, self._fold = round_, folds.index_select(0, self._group)
        hidden = self._fold == fold
        return ~hidden, hidden

    def _by_time(self, number: int) -> tuple[Tensor, Tensor]:
        # The folds spread the moments evenly; each round shifts them.
        shift = float(torch.rand((), generator=generator_for(self.seed, number)))
        place = (number % self.count + shift) / self.count
        seen = _EARLIEST + (_LATEST - _EARLIEST) * (1 - place if self.latest_first else place)
        ranks = [min(int(s * self.num_edges), self.num_edges - 1) for s in (seen, seen * _HORIZON)]
        now, end = self._moments[ranks]
        return self._time < now, (self._time >= now) & (self._time <= end)
