"""Splits into training, validation and test data. None of them looks at labels' connectivity."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from torch_geometric_signed.graph import (
    Graph,
    edge_groups,
    keep_edges,
    labelled_edges,
    labelled_store,
    last_of_repeats,
    link_times,
    seems_undirected,
)

TRAIN, VAL, TEST = range(3)


class Splits(NamedTuple):
    """Three graphs, each with its targets in ``edge_label_index`` and ``edge_label``.

    ``train`` and ``val`` hold the training edges; ``test`` holds the validation edges too. A
    split by time also gives the targets' ``edge_label_time``, and one of weighted edges their
    ``edge_label_weight``.
    """

    train: Graph
    val: Graph
    test: Graph


class RandomSplit(BaseTransform):
    """Split signed edges, or ratings, at random.

    Repeats of an edge stay together, and so do both directions of an undirected edge. Labels keep
    their values, -1 included. ``edge_time`` is dropped: it would make the estimators
    predict the future, which this split does not test. If there are repeats, the edges are first
    put in order of time, so that the last one is still the latest.

    Args:
        num_val: The share of the validation set.
        num_test: The share of the test set.
        is_undirected: By default, whether nearly every edge has a reverse edge of the same sign.
        seed: Fixes the split.

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> data = generate_signed_network(100, 1000)
        >>> [len(part.edge_label) for part in RandomSplit(0.1, 0.2)(data)]
        [700, 100, 200]
    """

    keeps_time = False

    def __init__(
        self,
        num_val: float = 0.1,
        num_test: float = 0.2,
        *,
        is_undirected: bool | None = None,
        seed: int = 0,
    ) -> None:
        if min(num_val, num_test) < 0 or num_val + num_test >= 1:
            raise ValueError("'num_val' and 'num_test' must be shares that add up to less than 1")
        self.num_val, self.num_test = num_val, num_test
        self.is_undirected, self.seed = is_undirected, seed

    def forward(self, data: Graph) -> Splits:
        if "adj_t" in labelled_store(data):
            raise ValueError(
                "An 'adj_t' would keep the held-out edges: split before ToSparseTensor"
            )
        part, (pairs, label) = self.assign(data), labelled_edges(data)
        time = labelled_store(data).get("edge_time")
        order = torch.arange(len(part), device=part.device)
        if time is not None and not self.keeps_time and not last_of_repeats(pairs).all():
            order = time.argsort(stable=True)
        graphs = []
        for visible, targets in ((TRAIN, TRAIN), (TRAIN, VAL), (VAL, TEST)):
            graph = keep_edges(data, order[part[order] <= visible])
            store = labelled_store(graph)
            store.edge_label_index = pairs[:, part == targets]
            store.edge_label = label[part == targets]
            if "edge_weight" in store:
                store.edge_label_weight = labelled_store(data).edge_weight[part == targets]
            if self.keeps_time:
                store.edge_label_time = time[part == targets]
            else:
                store.edge_time = None
            graphs.append(graph)
        return Splits(*graphs)

    def assign(self, data: Graph) -> Tensor:
        """Return 0, 1 or 2 for each labelled edge: training, validation or test."""
        group = edge_groups(labelled_store(data).edge_index, self.joins_directions(data))
        count = int(group.max()) + 1 if group.numel() else 0
        rank = torch.randperm(count, generator=torch.Generator().manual_seed(self.seed))
        starts = torch.tensor(self.starts(count))
        return torch.bucketize(rank, starts, right=True).to(group.device)[group]

    def joins_directions(self, data: Graph) -> bool:
        if isinstance(data, HeteroData):
            return False
        return seems_undirected(data) if self.is_undirected is None else self.is_undirected

    def starts(self, count: int) -> list[int]:
        """Return the ranks at which the validation set and the test set begin."""
        test_start = count - round(self.num_test * count)
        return [test_start - round(self.num_val * count), test_start]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_val={self.num_val}, num_test={self.num_test})"


class PairDisjointSplit(RandomSplit):
    """A :class:`RandomSplit` of node pairs: no held-out edge has its reverse edge in training."""

    def __init__(self, num_val: float = 0.1, num_test: float = 0.2, *, seed: int = 0) -> None:
        super().__init__(num_val, num_test, is_undirected=True, seed=seed)


class RatingSplit(RandomSplit):
    """A :class:`RandomSplit` of ratings, 80/10/10 by default; every part keeps all links."""

    def __init__(self, num_val: float = 0.1, num_test: float = 0.1, *, seed: int = 0) -> None:
        super().__init__(num_val, num_test, seed=seed)


class TemporalSplit(RandomSplit):
    """Split by ``edge_time``: the latest edges are the test set, and those before them validate.

    Edges with equal times stay together. Each repeat of an edge counts at its own time, and both
    directions of an undirected edge at the later of theirs, so that no training edge comes from
    the test period. Arguments are those of :class:`RandomSplit`.
    """

    keeps_time = True

    def __init__(
        self, num_val: float = 0.1, num_test: float = 0.2, *, is_undirected: bool | None = None
    ) -> None:
        super().__init__(num_val, num_test, is_undirected=is_undirected)

    def assign(self, data: Graph) -> Tensor:
        time = link_times(labelled_store(data), self.joins_directions(data))
        # Ties share their last rank, so that they go to the later part together.
        rank = torch.searchsorted(time.sort().values, time, right=True) - 1
        starts = torch.tensor(self.starts(time.numel()), device=time.device)
        return torch.bucketize(rank, starts, right=True)
