"""The batch of each training step, built no more often than needed."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import torch

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.loader import BatchBuilder, Folds, PairBatch
from torch_geometric_signed.loader.folds import generator_for
from torch_geometric_signed.train.distributed import ALONE, Ranks
from torch_geometric_signed.train.settings import TrainSettings

# The most targets whose inputs are kept in memory, at about two kilobytes each.
_KEPT_TARGETS = 1 << 20


class Share(NamedTuple):
    """One rank's share of a step. The weight makes the mean over ranks a mean over targets."""

    batch: PairBatch
    weight: float


class _OpenFold:
    """A fold whose visible graph has been summarised."""

    def __init__(self, steps: "TrainingSteps", number: int) -> None:
        graph, self.pairs, self.label = steps.folds[number]
        generator = generator_for(steps.folds.seed, number)
        self.order = torch.randperm(len(self.label), generator=generator)
        self.builder, self.parts, self.limit = steps.builder_for(graph), steps.parts, steps.limit
        self.kept: dict[int, Share] = {}

    def prepare(self, part: int, ranks: Ranks) -> Share:
        # Sorted again, as neighbouring edges tend to read the same memory.
        joined = (
            self.order[min(part, len(self.order) - 1) :: self.parts][: self.limit].sort().values
        )
        share = joined.tensor_split(ranks.size)[ranks.rank]
        weight = len(share) * ranks.size / len(joined)
        share = share if weight else joined[:1]  # A rank without targets must still answer.
        return Share(self.builder.prepare(self.pairs[:, share], self.label[share]), weight)


class TrainingSteps:
    """Maps a step's number to this rank's batch, whichever steps came before.

    A fold is cut into parts, one for each step, and a part into one share for each rank. If the
    inputs of all folds fit in memory, the steps go round them ``reuse`` times before the edges are
    dealt anew. Otherwise a fold's parts take consecutive steps, and one fold is in memory at a
    time.
    """

    def __init__(
        self,
        folds: Folds,
        builder_for: Callable[[Graph], BatchBuilder],
        settings: TrainSettings,
        ranks: Ranks = ALONE,
    ) -> None:
        self.folds, self.builder_for, self.ranks = folds, builder_for, ranks
        self.parts = settings.parts_of(folds.num_edges / len(folds), ranks.size)
        self.limit = settings.batch_size and settings.batch_size * ranks.size
        self.reuse = settings.reuse if folds.num_edges <= _KEPT_TARGETS else 1
        self.num_targets = folds.num_edges
        #: The steps that it takes to predict every edge once.
        self.per_round = len(folds) * self.parts
        # A fit that will not get through all moments needs the latest ones most.
        folds.latest_first = self.per_round > settings.steps
        self._open: dict[int, _OpenFold] = {}

    def first_batch(self) -> PairBatch:
        """Return the first step's batch with the shares of all ranks."""
        fold = self._open[0] = _OpenFold(self, 0)
        share = fold.prepare(0, ALONE)
        if self.ranks.size == 1:
            fold.kept[0] = share
        return fold.builder.sample(share.batch, seed=0)

    def one_round(self) -> Iterator[PairBatch]:
        """Yield the batches of the first round, with the shares of all ranks."""
        whole = copy(self)
        if self.ranks.size > 1:
            whole.ranks, whole._open = ALONE, {}
        return (whole[step].batch for step in range(self.per_round))

    def __getitem__(self, step: int) -> Share:
        count = len(self.folds)
        if self.reuse > 1:
            turn, slot = divmod(step, count)
            number = turn // (self.parts * self.reuse) * count + slot
            stale = [n for n in self._open if n % count == slot]
        else:
            (number, turn), stale = divmod(step, self.parts), list(self._open)
        if number not in self._open:
            for other in stale:
                del self._open[other]
            self._open[number] = _OpenFold(self, number)
        fold, part = self._open[number], turn % self.parts
        if self.reuse > 1 and fold.builder.summary:
            fold.kept = {
                k: fold.kept.get(k) or fold.prepare(k, self.ranks) for k in range(self.parts)
            }
            fold.builder.summary = {}  # Its lookup tables are larger than the batches.
        batch, weight = fold.kept.get(part) or fold.prepare(part, self.ranks)
        return Share(fold.builder.sample(batch, self.folds.seed + step + 1), weight)
