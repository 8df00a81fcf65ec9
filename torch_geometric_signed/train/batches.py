"""The inputs and targets of each training step, derived no more often than needed."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.loader import SignedNeighborSampler
from torch_geometric_signed.nn.models.base import Inputs
from torch_geometric_signed.train.deriver import Deriver
from torch_geometric_signed.train.distributed import ALONE, Ranks
from torch_geometric_signed.train.hiding import Hider, generator_for
from torch_geometric_signed.train.settings import TrainSettings

# The most targets whose inputs are kept in memory, at about a kilobyte each.
_KEPT_TARGETS = 1 << 20


class Batch(NamedTuple):
    """One rank's share of a step. The weight makes the mean over ranks a mean over targets."""

    inputs: Inputs
    pairs: Tensor
    target: Tensor
    weight: float


class _Fold(NamedTuple):
    part: Callable[[int], Batch]
    sampler: SignedNeighborSampler | None


class Batches:
    """Maps a step's number to its batch, whichever steps came before.

    A fold is cut into parts, one for each step, and a part into one share for each rank. If the
    inputs of all folds fit in memory, the steps go round them ``reuse`` times before the edges are
    dealt anew. Otherwise a fold's parts take consecutive steps, and one fold is in memory at a
    time. The model is adapted to the whole first part.
    """

    def __init__(self, deriver: Deriver, hider: Hider, settings: TrainSettings) -> None:
        self.deriver, self.hider, self.reuse = deriver, hider, settings.reuse
        self.parts = settings.parts_of(hider.group.numel() / hider.folds, deriver.ranks.size)
        self.limit = settings.batch_size and settings.batch_size * deriver.ranks.size
        self.keeps = self.reuse > 1 and hider.group.numel() <= _KEPT_TARGETS
        self._folds = {0: self._open(0, adapt=True)}

    def __getitem__(self, step: int) -> Batch:
        if self.keeps:
            turn, slot = divmod(step, self.hider.folds)
            number = turn // (self.parts * self.reuse) * self.hider.folds + slot
        else:
            (number, turn), slot = divmod(step, self.parts), 0
        if number not in self._folds:
            for stale in [n for n in self._folds if not self.keeps or n % self.hider.folds == slot]:
                del self._folds[stale]
            self._folds[number] = self._open(number)
        part, sampler = self._folds[number]
        batch = part(turn % self.parts)
        seed = self.hider.seed + step + 1
        return batch._replace(inputs=self.deriver.restrict(*batch[:2], sampler, seed))

    def _open(self, number: int, adapt: bool = False) -> _Fold:
        graph, pairs, target = self.hider(number)
        order = torch.randperm(len(target), generator=generator_for(self.hider.seed, number))
        summary, sampler = self.deriver(graph)
        # Not through self: that cycle would keep the summary in memory after training.
        model, parts, limit = self.deriver.model, self.parts, self.limit

        def batch(part: int, ranks: Ranks = self.deriver.ranks) -> Batch:
            # Sorted again, as neighbouring edges tend to read the same memory.
            joined = order[min(part, len(order) - 1) :: parts][:limit].sort().values
            share = joined.tensor_split(ranks.size)[ranks.rank]
            weight = len(share) * ranks.size / len(joined)
            share = share if weight else joined[:1]  # A rank without targets must still answer.
            own = pairs[:, share]
            return Batch(model.prepare(summary, own), own, target[share], weight)

        if adapt:
            model.adapt(self.deriver.restrict(*batch(0, ALONE)[:2], sampler))
        kept = [batch(part) for part in range(parts)].__getitem__ if self.keeps else batch
        return _Fold(kept, sampler)
