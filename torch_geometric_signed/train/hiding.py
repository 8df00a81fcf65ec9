"""Which edges each training step hides and predicts."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_signed.graph import (
    Graph,
    edge_groups,
    keep_edges,
    labelled_edges,
    labelled_store,
    link_times,
    widened,
)

# With times, an episode shows between these shares of the edges, and predicts until the graph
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


class Hider:
    """Split a graph into visible edges and targets, anew for every number that it is given.

    Without times, ``folds`` consecutive episodes hide every edge once. With an ``edge_time``,
    an episode shows the edges before some moment and predicts those that come next.

    Args:
        data: The training graph.
        folds: One in this many edges is a target.
        undirected: Whether an edge is hidden together with its reverse.
        seed: Fixes all episodes.
        latest_first: Go backwards in time, for a fit that will not get through all folds.
    """

    def __init__(
        self, data: Graph, folds: int, undirected: bool, seed: int, latest_first: bool = False
    ) -> None:
        self.data, self.seed, self.latest_first = data, seed, latest_first
        self.group = edge_groups(data, both_directions=undirected)
        self.num_groups = int(self.group.max()) + 1
        self.folds = min(folds, self.num_groups)
        self.time = link_times(data, undirected) if "edge_time" in labelled_store(data) else None
        self._moments = None if self.time is None else self.time.sort().values
        self.group = self.group.to(torch.int32 if self.num_groups < 2**31 else torch.long)
        self._round, self._fold = -1, self.group

    def __call__(self, number: int) -> Episode:
        if self.time is None or self._moments is None:
            visible, hidden = self.at_random(number)
        else:
            visible, hidden = self.by_time(number, self.time, self._moments)
        targets = widened(keep_edges(self.data, hidden))
        return Episode(keep_edges(self.data, visible), *labelled_edges(targets))

    def at_random(self, number: int) -> tuple[Tensor, Tensor]:
        round_, fold = divmod(number, self.folds)
        if round_ != self._round:
            rank = torch.randperm(self.num_groups, generator=generator_for(self.seed, round_))
            dtype = torch.uint8 if self.folds < 256 else torch.int32
            folds = rank.remainder_(self.folds).to(self.group.device, dtype)
            self._round, self._fold = round_, folds.index_select(0, self.group)
        hidden = self._fold == fold
        return ~hidden, hidden

    def by_time(self, number: int, time: Tensor, moments: Tensor) -> tuple[Tensor, Tensor]:
        # The folds spread the moments evenly; each round shifts them.
        shift = float(torch.rand((), generator=generator_for(self.seed, number)))
        place = (number % self.folds + shift) / self.folds
        seen = _EARLIEST + (_LATEST - _EARLIEST) * (1 - place if self.latest_first else place)
        ranks = [min(int(share * len(time)), len(time) - 1) for share in (seen, seen * _HORIZON)]
        now, end = moments[ranks]
        return time < now, (time >= now) & (time <= end)
