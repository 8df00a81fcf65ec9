import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_geometric_signed.train.muon import Muon


class Batching(NamedTuple):
    """The most pairs in a mini-batch, and the most edges of one kind that a node draws."""

    size: int
    num_neighbors: int


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """How a model is trained.

    Args:
        steps: The most optimiser steps to take.
        lr: Adam's learning rate.
        betas: How much of its two running means Adam keeps at each step.
        matrix_step: Above 0, matrices take Muon's steps, whose size is this multiple of ``lr``,
            and not Adam's. That suits MLPs, and not tables of embeddings.
        anneal: Warm the learning rate up, then lower it linearly to zero.
        weight_decay: Decoupled weight decay, as in AdamW.
        decay_targets: With more training pairs than this, ``weight_decay`` shrinks by the root of
            the ratio, as a prior does against more data.
        l2: The weight of an L2 term in the loss, in place of ``weight_decay``.
        folds: Each step hides one in this many edges and predicts them.
        reuse: How many steps one choice of hidden edges serves. Above 1, the inputs of all folds
            stay in memory, and are derived that much less often. Past a million edges they
            would not fit, and this has no effect.
        parts: The fewest steps that a fold's targets are spread over.
        max_targets: The most pairs that one step predicts; a larger fold gets more parts.
        eval_every: The steps between two validations.
        patience: Stop after this many validations without a new best.
        refine_below: With fewer training pairs than this, the model's ``refine`` follows the steps.
        batch_size: If given, it replaces ``max_targets`` for each rank, and a step runs on a
            sample of the graph around its pairs.
        batch_passes: An estimator takes more ``steps`` with smaller batches, but only until they
            pass over the edges so many times.
        num_neighbors: In a sample, the most edges of each sign and direction that a node draws;
            -1 for all.
    """

    steps: int = 200
    lr: float = 0.01
    betas: tuple[float, float] = (0.9, 0.999)
    matrix_step: float = 0.0
    anneal: bool = True
    weight_decay: float = 0.0
    decay_targets: int | None = None
    l2: float = 0.0
    folds: int = 10
    reuse: int = 1
    parts: int = 1
    max_targets: int = 1 << 16
    eval_every: int = 10
    patience: int = 10
    refine_below: int = 0
    batch_size: int | None = None
    batch_passes: float = math.inf
    num_neighbors: int = 5

    def __post_init__(self) -> None:
        for name in ("steps", "lr", "reuse", "parts", "max_targets", "eval_every", "patience"):
            if not getattr(self, name) > 0:
                raise ValueError(f"'{name}' must be positive, got {getattr(self, name)}")
        if self.batch_size is not None and self.batch_size < 1:
            raise ValueError(f"'batch_size' must be positive, got {self.batch_size}")
        if self.num_neighbors < 1 and self.num_neighbors != -1:
            raise ValueError(f"'num_neighbors' must be positive or -1, got {self.num_neighbors}")
        if self.folds < 2:
            raise ValueError(f"'folds' must be at least 2, got {self.folds}")
        if self.l2 and self.weight_decay:
            raise ValueError("Set only one of 'l2' and 'weight_decay' above zero")
        if self.matrix_step < 0:
            raise ValueError(f"'matrix_step' must not be negative, got {self.matrix_step}")

    @property
    def batching(self) -> Batching | None:
        return None if self.batch_size is None else Batching(self.batch_size, self.num_neighbors)

    def parts_of(self, fold_size: float, num_ranks: int) -> int:
        """Return the number of steps that a fold's targets are spread over."""
        limit = self.max_targets if self.batch_size is None else self.batch_size * num_ranks
        return max(self.parts, math.ceil(fold_size / limit))

    def decay_for(self, num_targets: int) -> float:
        """Return the optimiser's ``weight_decay`` for so many training pairs."""
        ratio = min(1, (self.decay_targets or num_targets) / num_targets)
        return self.l2 or self.weight_decay * math.sqrt(ratio)

    def optimizer(self, parameters: Iterable[Tensor], num_targets: int) -> torch.optim.Optimizer:
        """Return the optimiser for so many training pairs."""
        options: dict[str, Any] = {"betas": self.betas, "weight_decay": self.decay_for(num_targets)}
        if self.matrix_step:
            options |= {"weight_decay": 0.0} if self.l2 else {}
            return Muon(parameters, self.matrix_step, self.l2, fused=True, **options)
        kind = torch.optim.Adam if self.l2 else torch.optim.AdamW
        return kind(parameters, fused=True, **options)

    def lr_at(self, step: int) -> float:
        if not self.anneal:
            return self.lr
        return self.lr * min((step + 1) / (0.05 * self.steps + 1), 1 - step / self.steps)
