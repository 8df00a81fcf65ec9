"""The one training loop, for every model and task."""

import math
import os
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from tqdm.auto import tqdm

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.loader import BatchBuilder, Episode, Folds
from torch_geometric_signed.loader.folds import generator_for
from torch_geometric_signed.nn.models.base import Inputs, PairModel
from torch_geometric_signed.tasks import Task, default_task
from torch_geometric_signed.train.checkpoint import Checkpoint, differences, fingerprint
from torch_geometric_signed.train.distributed import ALONE, Ranks
from torch_geometric_signed.train.mapping import memory_mapped
from torch_geometric_signed.train.settings import TrainSettings
from torch_geometric_signed.train.steps import TrainingSteps
from torch_geometric_signed.train.validation import Validation


class Record(NamedTuple):
    """The mean training loss since the last record, and the validation loss (NaN without data)."""

    step: int
    train_loss: float
    validation_loss: float


def fit(
    model: PairModel,
    data: Graph,
    validation: Episode | None = None,
    settings: TrainSettings | None = None,
    *,
    progress: bool = False,
    **options: Any,
) -> list[Record]:
    """Make a :class:`Trainer` with these arguments, and return what its ``run`` does."""
    return Trainer(model, data, validation, settings, **options).run(progress)


class Trainer:
    """Trains a model, and leaves it in the state that did best on the validation data.

    Each step hides some of ``data``'s signs or ratings, derives every input from the rest, and
    predicts the hidden ones, exactly as at prediction time.

    Args:
        model: The model, on the device of ``data``. For mini-batches ``data`` may stay on the CPU.
        data: A signed graph, or a rating graph.
        validation: Pairs that decide when to stop. Without them, all steps run.
        settings: How to train.
        task: The labels and the loss; by default the signs, or the ratings.
        undirected: Whether an edge is hidden together with its reverse. By default, whether nearly
            every edge has a mirror of its sign.
        seed: Fixes the hidden edges and the samples. Dropout draws from torch's global generator.
        checkpoint: A file that is written at each validation, and resumed if it exists.
        map_folder: Keep what is derived from the graph in memory-mapped files there.
        ranks: The processes that share each step, from :meth:`Ranks.join`.

    Attributes:
        validation_output: After :meth:`run`, the kept model's output for the validation pairs.
    """

    def __init__(
        self,
        model: PairModel,
        data: Graph,
        validation: Episode | None = None,
        settings: TrainSettings | None = None,
        *,
        task: Task | None = None,
        undirected: bool | None = None,
        seed: int = 0,
        checkpoint: str | os.PathLike[str] | None = None,
        map_folder: str | os.PathLike[str] | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        self.model, self.settings, self.ranks = model, settings or TrainSettings(), ranks
        self.task = task or default_task(data)
        model.criterion = self.task.loss
        self.device = next(model.parameters()).device
        self.checkpoint, state = None, None
        if checkpoint is not None or ranks.is_joined:
            own = fingerprint(model, data, self.settings)
            own |= {"seed": seed, "undirected": undirected, "number of ranks": ranks.size}
            for other in ranks.gather(own):
                if changed := differences(own, other):
                    raise ValueError(f"The ranks must run the same fit, but differ in: {changed}")
        if checkpoint is not None:
            self.checkpoint = Checkpoint(checkpoint, own, ranks)
            state = self.checkpoint.read()

        batching = self.settings.batching
        builder_for = partial(BatchBuilder, model, edge_type=self.task.edge_type)
        if batching is not None:
            builder_for = partial(builder_for, num_neighbors=batching.num_neighbors)
        if map_folder is not None:
            mapped = partial(memory_mapped, folder=map_folder, ranks=ranks)
            builder_for = partial(builder_for, store=mapped)
        # One after the other, so that only one graph's summary is in memory at a time.
        self.validation = None
        if validation is not None:
            visible, pairs, self.validation_target = validation
            self.validation = Validation(builder_for(visible), pairs, batching, ranks)
        folds = Folds(data, self.settings.folds, task=self.task, undirected=undirected, seed=seed)
        self.steps = TrainingSteps(folds, builder_for, self.settings, ranks)
        if state is None:
            model.adapt(self.steps.first_batch().inputs)

        self.objective: torch.nn.Module = _Objective(model)
        if ranks.is_joined:
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=True)
        if ranks.rank > 0:  # Or all ranks would drop out the same units.
            torch.manual_seed(generator_for(seed, 0, ranks.rank).initial_seed())
        optimizer = torch.optim.Adam if self.settings.l2 else torch.optim.AdamW
        decay = self.settings.decay_for(folds.num_edges)
        self.optimizer = optimizer(model.parameters(), weight_decay=decay, fused=True)
        self.validation_output: Tensor | None = None
        self.history: list[Record] = []
        self.best_step, self.best_loss, self.best_state = 0, math.inf, dict[str, Any]()
        if state is not None:
            self._restore(state)

    def step(self, number: int) -> Tensor:
        """Take the optimiser step of this number, from 0, and return this rank's loss."""
        self.optimizer.param_groups[0]["lr"] = self.settings.lr_at(number)
        self.optimizer.zero_grad()
        batch, weight = self.steps[number]
        if number < self.steps.per_round:
            self.model.observe(batch.inputs)
        loss = self.objective.train()(batch.inputs, batch.edge_label.to(self.device)) * weight
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def run(self, progress: bool = False) -> list[Record]:
        """Train to the end, once. ``progress`` shows a bar when standard error is a terminal."""
        settings, done = self.settings, self.history[-1].step if self.history else 0
        patience = settings.patience * settings.eval_every
        disable = None if progress and self.ranks.rank == 0 else True
        with tqdm(total=settings.steps, initial=done, disable=disable, unit="step") as bar:
            while done < settings.steps and not (
                self.best_state and done - self.best_step >= patience
            ):
                losses = []
                for number in range(done, min(done + settings.eval_every, settings.steps)):
                    losses.append(self.step(number))
                    bar.update()
                done += len(losses)
                record = self._record(done, torch.stack(losses).mean())
                bar.set_postfix(loss=record.train_loss, validation=record.validation_loss)
                if self.checkpoint is not None:
                    self.checkpoint.write(self._state())
        if self.best_state:
            self.model.load_state_dict(self.best_state)
        self.model.eval()
        if self.best_state and self.steps.folds.num_edges < settings.refine_below:
            self._refine()
        if self.validation is not None:
            self.validation_output = self.validation.outputs()
        del self.steps, self.validation  # Predicting may need their memory next.
        return self.history

    def _record(self, step: int, loss: Tensor) -> Record:
        train_loss = float(self.ranks.total(loss)) / self.ranks.size
        if not math.isfinite(train_loss):
            raise FloatingPointError(f"The loss is not finite at step {step}: lower 'lr'")
        self.ranks.copy_buffers(self.model)
        score = self._validation_loss()
        if score < self.best_loss:
            self.best_step, self.best_loss = step, score
            self.best_state = deepcopy(self.model.state_dict())
        self.history.append(Record(step, train_loss, score))
        return self.history[-1]

    def _validation_loss(self) -> float:
        score = math.nan
        if self.validation is not None:
            output = self.validation.outputs()
            score = float(self.task.loss(output, self.validation_target.to(output.device)))
        return self.ranks.gather(score)[0]  # Unlike machines could round it differently.

    def _refine(self) -> None:
        self.model.refine((batch.inputs, batch.edge_label) for batch in self.steps.one_round())
        self.ranks.copy_buffers(self.model)
        if not self._validation_loss() < self.best_loss:
            self.model.load_state_dict(self.best_state)

    def _generators(self) -> list[torch.Generator]:
        on_gpu = self.device.type == "cuda"
        gpus = [torch.cuda.default_generators[self.device.index]] if on_gpu else []
        return [torch.default_generator, *gpus]

    def _state(self) -> dict[str, Any]:
        """The learning rate, the hidden edges and the samples all follow from the step's number."""
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "history": [tuple(record) for record in self.history],
            "best": (self.best_step, self.best_loss, self.best_state),
            "random": self.ranks.gather([g.get_state() for g in self._generators()]),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.history = [Record(*record) for record in state["history"]]
        self.best_step, self.best_loss, self.best_state = state["best"]
        for generator, saved in zip(
            self._generators(), state["random"][self.ranks.rank], strict=False
        ):
            generator.set_state(saved)


class _Objective(torch.nn.Module):
    """The loss as a ``forward``, which is what ``DistributedDataParallel`` watches."""

    def __init__(self, model: PairModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Inputs, target: Tensor) -> Tensor:
        return self.model.training_step(inputs, target)
