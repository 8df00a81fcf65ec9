"""Training on rows of features that have been computed beforehand."""

from collections.abc import Iterator

import torch
from torch import Tensor

from torch_geometric_signed.loader import PairBatch
from torch_geometric_signed.loader.folds import generator_for
from torch_geometric_signed.train.settings import TrainSettings
from torch_geometric_signed.train.steps import Share


class TableSteps:
    """Gives a :class:`Loop` batches of ``pair_attr``; each round takes all rows in a new order."""

    def __init__(self, rows: Tensor, label: Tensor, settings: TrainSettings, seed: int) -> None:
        self.rows, self.label, self.seed, self.num_targets = rows, label, seed, len(label)
        self.per_round = min(len(label), settings.parts_of(len(label), 1))
        self._round, self._parts = -1, tuple[Tensor, ...]()

    def one_round(self) -> Iterator[PairBatch]:
        return (self[step].batch for step in range(self.per_round))

    def __getitem__(self, step: int) -> Share:
        round_, part = divmod(step, self.per_round)
        if round_ != self._round:
            order = torch.randperm(self.num_targets, generator=generator_for(self.seed, round_))
            self._round, self._parts = round_, order.tensor_split(self.per_round)
        chosen = self._parts[part]
        inputs = {"pair_attr": self.rows.index_select(0, chosen)}
        return Share(PairBatch.of(inputs, self.label[chosen], []), 1.0)
