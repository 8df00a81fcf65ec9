"""Training on a graph, of which each step hides a part."""

import os
from functools import partial
from typing import Any

import torch

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.loader import BatchBuilder, Episode, Folds
from torch_geometric_signed.loader.folds import generator_for
from torch_geometric_signed.nn.models.base import PairModel
from torch_geometric_signed.tasks import Task, default_task
from torch_geometric_signed.train.checkpoint import Checkpoint, differences, fingerprint
from torch_geometric_signed.train.distributed import ALONE, Ranks
from torch_geometric_signed.train.loop import Loop, Record
from torch_geometric_signed.train.mapping import memory_mapped
from torch_geometric_signed.train.settings import TrainSettings
from torch_geometric_signed.train.steps import TrainingSteps
from torch_geometric_signed.train.validation import Validation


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


class Trainer(Loop):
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
        settings, task = settings or TrainSettings(), task or default_task(data)
        saved, state = None, None
        if checkpoint is not None or ranks.is_joined:
            own = fingerprint(model, data, settings)
            own |= {"seed": seed, "undirected": undirected, "number of ranks": ranks.size}
            for other in ranks.gather(own):
                if changed := differences(own, other):
                    raise ValueError(f"The ranks must run the same fit, but differ in: {changed}")
        if checkpoint is not None:
            saved = Checkpoint(checkpoint, own, ranks)
            state = saved.read()

        batching = settings.batching
        builder_for = partial(BatchBuilder, model, edge_type=task.edge_type)
        if batching is not None:
            builder_for = partial(builder_for, num_neighbors=batching.num_neighbors)
        if map_folder is not None:
            mapped = partial(memory_mapped, folder=map_folder, ranks=ranks)
            builder_for = partial(builder_for, store=mapped)
        # One after the other, so that only one graph's summary is in memory at a time.
        held_out = None
        if validation is not None:
            visible, pairs, target = validation
            held_out = Validation(builder_for(visible), pairs, target, batching, ranks)
        folds = Folds(data, settings.folds, task=task, undirected=undirected, seed=seed)
        steps = TrainingSteps(folds, builder_for, settings, ranks)
        if state is None:
            model.adapt(steps.first_batch().inputs)
        super().__init__(model, steps, held_out, settings, task, saved, ranks)
        if ranks.rank > 0:  # Or all ranks would drop out the same units.
            torch.manual_seed(generator_for(seed, 0, ranks.rank).initial_seed())
        if state is not None:
            self._restore(state)
