"""The one training loop, for every model and both tasks."""

import math
from copy import deepcopy
from typing import NamedTuple

import torch
from torch.nn.functional import mse_loss
from torch_geometric.data import HeteroData
from tqdm.auto import tqdm

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn.models.base import PairModel, sign_loss
from torch_geometric_signed.train.batches import Batches
from torch_geometric_signed.train.hiding import Episode, Hider
from torch_geometric_signed.train.predictor import Predictor, outputs
from torch_geometric_signed.train.settings import TrainSettings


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
    undirected: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> list[Record]:
    """Train a model and leave it in the state that did best on the validation data.

    Each step hides some of ``data``'s signs or ratings, derives every input from the rest, and
    predicts the hidden ones, exactly as at prediction time.

    Args:
        model: The model, on the device of ``data``.
        data: A signed graph, or a rating graph.
        validation: Pairs that decide when to stop. Without them, all steps run.
        settings: How to train.
        undirected: Whether an edge is hidden together with its reverse.
        seed: Fixes the hidden edges. Dropout draws from torch's global generator.
        progress: Show a progress bar when standard error is a terminal.
    """
    settings = settings or TrainSettings()
    batches = Batches(model, Hider(data, settings.folds, undirected, seed), settings)
    model.adapt(batches[0][0])
    optimizer = torch.optim.Adam(
        model.parameters(),
        weight_decay=settings.l2 or settings.weight_decay,
        decoupled_weight_decay=not settings.l2,
        fused=True,
    )
    inputs = (
        []
        if validation is None
        else list(Predictor(model, validation.graph).inputs(validation.pairs))
    )
    criterion = mse_loss if isinstance(data, HeteroData) else sign_loss
    history: list[Record] = []
    best, best_state, losses = Record(0, math.nan, math.inf), None, []

    with tqdm(total=settings.steps, disable=None if progress else True, unit="step") as bar:
        for step in range(1, settings.steps + 1):
            optimizer.param_groups[0]["lr"] = settings.lr_at(step - 1)
            optimizer.zero_grad()
            loss = model.train().loss(*batches[step - 1])
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
            bar.update()
            if step % settings.eval_every and step < settings.steps:
                continue

            score = math.nan
            if validation is not None:
                score = float(criterion(outputs(model, inputs), validation.target))
            history.append(Record(step, float(torch.stack(losses).mean()), score))
            losses.clear()
            if not math.isfinite(history[-1].train_loss):
                raise FloatingPointError(f"The loss is not finite at step {step}: lower 'lr'")
            bar.set_postfix(loss=history[-1].train_loss, validation=score)
            if score < best.validation_loss:
                best, best_state = history[-1], deepcopy(model.state_dict())
            elif best_state and step - best.step >= settings.patience * settings.eval_every:
                break

    if best_state is not None:
        model.load_state_dict(best_state)
    model.eval()
    return history
