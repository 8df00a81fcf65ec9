"""Splits into training, validation and test data. None of them looks at labels' connectivity."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from torch_geometric_signed.graph import (
    Graph,
    edge_groups,
    first_times,
    is_mirrored,
    keep_edges,
    labelled_edges,
    labelled_store,
)

TRAIN, VAL, TEST = range(3)


class Splits(NamedTuple):
    """Three graphs, each with its targets in ``edge_label_index`` and ``edge_label``.

    ``train`` and ``val`` hold the training edges; ``test`` holds the validation edges too.
    """

    train: Graph
    val: Graph
    test: Graph


class RandomSplit(BaseTransform):
    """Split signed edges, or ratings, at random.

    Repeats of an edge stay together, and so do both directions of an undirected edge. Labels keep
    their values, -1 included. ``edge_time`` is dropped: it would make the estimators train to
    predict the future, which this split does not test.

    Args:
        num_val: The share of the validation set.
        num_test: The share of the test set.
        is_undirected: By default, whether every edge has a reverse edge of the same sign.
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
        part, (pairs, label) = self.assign(data), labelled_edges(data)
        graphs = []
        for visible, targets in ((TRAIN, TRAIN), (TRAIN, VAL), (VAL, TEST)):
            graph = keep_edges(data, part <= visible)
            store = labelled_store(graph)
            store.edge_label_index = pairs[:, part == targets]
            store.edge_label = label[part == targets]
            if not self.keeps_time and "edge_time" in store:
                del store.edge_time
            graphs.append(graph)
        return Splits(*graphs)

    def assign(self, data: Graph) -> Tensor:
        """Return 0, 1 or 2 for each labelled edge: training, validation or test."""
        group = self.groups(data)
        count = int(group.max()) + 1 if group.numel() else 0
        rank = torch.randperm(count, generator=torch.Generator().manual_seed(self.seed))
        starts = torch.tensor(self.starts(count))
        return torch.bucketize(rank, starts, right=True).to(group.device)[group]

    def groups(self, data: Graph) -> Tensor:
        if isinstance(data, HeteroData):
            return edge_groups(data, both_directions=False)
        undirected = is_mirrored(data) if self.is_undirected is None else self.is_undirected
        return edge_groups(data, both_directions=undirected)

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

    Edges with equal times stay together. Repeats of an edge, and both directions of an undirected
    one, all count at their earliest time. Arguments are those of :class:`RandomSplit`.
    """

    keeps_time = True

    def __init__(
        self, num_val: float = 0.1, num_test: float = 0.2, *, is_undirected: bool | None = None
    ) -> None:
        super().__init__(num_val, num_test, is_undirected=is_undirected)

    def assign(self, data: Graph) -> Tensor:
        time = first_times(data, self.groups(data))
        # Ties share their last rank, so that they go to the later part together.
        rank = torch.searchsorted(time.sort().values, time, right=True) - 1
        starts = torch.tensor(self.starts(time.numel()), device=time.device)
        return torch.bucketize(rank, starts, right=True)
