"""The one training loop, for every model and task."""

import math
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from tqdm.auto import tqdm

from torch_geometric_signed.nn.models.base import Inputs, PairModel
from torch_geometric_signed.tasks import Task
from torch_geometric_signed.train.checkpoint import Checkpoint
from torch_geometric_signed.train.distributed import ALONE, Ranks
from torch_geometric_signed.train.settings import TrainSettings
from torch_geometric_signed.train.steps import TrainingSteps
from torch_geometric_signed.train.table import TableSteps
from torch_geometric_signed.train.validation import Validation


class Record(NamedTuple):
    """The mean training loss since the last record, and the validation loss (NaN without data)."""

    step: int
    train_loss: float
    validation_loss: float


class Loop:
    """Takes the optimiser's steps, and leaves a model in the state that did best in validation.

    Args:
        model: The model.
        steps: The batch of each step.
        validation: Pairs that decide when to stop. Without them, all steps run.
        settings: How to train.
        task: Its loss is minimised.
        checkpoint: It is written at each validation.
        ranks: The processes that share each step.
    """

    def __init__(
        self,
        model: PairModel,
        steps: TrainingSteps | TableSteps,
        validation: Validation | None,
        settings: TrainSettings,
        task: Task,
        checkpoint: Checkpoint | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        self.model, self.steps, self.validation = model, steps, validation
        self.settings, self.task, self.checkpoint, self.ranks = settings, task, checkpoint, ranks
        model.criterion = task.loss
        self.device = next(model.parameters()).device
        self.objective: torch.nn.Module = _Objective(model)
        if ranks.is_joined:
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=True)
        self.optimizer = settings.optimizer(model.parameters(), steps.num_targets)
        self.validation_output: Tensor | None = None
        self.history: list[Record] = []
        self.best_step, self.best_loss, self.best_state = 0, math.inf, dict[str, Any]()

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
        if self.best_state and self.steps.num_targets < settings.refine_below:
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
            score = float(self.task.loss(output, self.validation.target.to(output.device)))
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
