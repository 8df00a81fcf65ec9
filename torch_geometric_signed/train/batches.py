"""The inputs and targets of each training step, derived no more often than needed."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from torch_geometric_signed.nn.models.base import Inputs, PairModel
from torch_geometric_signed.train.hiding import Hider, generator_for
from torch_geometric_signed.train.settings import TrainSettings

Batch = tuple[Inputs, Tensor]

# The most targets whose inputs are kept in memory, at about a kilobyte each.
_KEPT_TARGETS = 1 << 20


class Batches:
    """Maps a step's number to its batch, whichever steps came before.

    A fold is cut into parts of at most ``max_targets``, one for each step. If the inputs of all
    folds fit in memory, the steps go round them ``reuse`` times before the edges are dealt anew.
    Otherwise a fold's parts take consecutive steps, and one fold is in memory at a time.
    """

    def __init__(self, model: PairModel, hider: Hider, settings: TrainSettings) -> None:
        self.model, self.hider, self.reuse = model, hider, settings.reuse
        fold_size = hider.group.numel() / hider.folds
        self.parts = max(settings.parts, math.ceil(fold_size / settings.max_targets))
        self.keeps = self.reuse > 1 and hider.group.numel() <= _KEPT_TARGETS
        self._folds: dict[int, Callable[[int], Batch]] = {}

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
        return self._folds[number](turn % self.parts)

    def _open(self, number: int) -> Callable[[int], Batch]:
        graph, pairs, target = self.hider(number)
        order = torch.randperm(len(target), generator=generator_for(self.hider.seed, number))
        summary = self.model.summarise(graph)

        def batch(part: int) -> Batch:
            # Sorted again, as neighbouring edges tend to read the same memory.
            chosen = order[min(part, len(order) - 1) :: self.parts].sort().values
            return self.model.prepare(summary, pairs[:, chosen]), target[chosen]

        return [batch(part) for part in range(self.parts)].__getitem__ if self.keeps else batch
