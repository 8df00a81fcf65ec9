"""Whether a fit runs on the whole graph or on mini-batches, and where."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import torch

from torch_geometric_signed.estimators.memory import total_memory
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.nn.models import PairModel
from torch_geometric_signed.train import Batching, TrainSettings
from torch_geometric_signed.train.distributed import is_launched, own_gpu

BATCH_SIZE = 2048
# Bytes for each edge and each node at the peak of our heaviest models: for steps on the whole
# graph, for the summary that mini-batches need, and for keeping every fold's inputs as well.
_WHOLE, _SUMMARY, _WITH_FOLDS = (450, 5500), (130, 3000), (2250, 7000)
# Python, torch and the other libraries.
_PROGRAM_BYTES = 600 << 20


def chosen_device(name: str | None, joins_ranks: bool = False) -> torch.device:
    """Return the named device, or else a GPU if there is one; among ranks, this rank's GPU."""
    wanted = str(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if wanted.partition(":")[0] not in ("cpu", "cuda"):
        raise ValueError(
            f"The device {wanted!r} cannot be used: choose 'cpu' or 'cuda', as the models need "
            "sparse kernels and 64-bit floats"
        )
    try:
        if joins_ranks and wanted == "cuda":
            wanted = f"cuda:{own_gpu()}"
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"The device {wanted!r} cannot be used: {error}") from error


def joins_ranks(batch_size: Any) -> bool:
    """Only a fit that asks for mini-batches is shared: a program may well fit on one rank alone."""
    return isinstance(batch_size, Integral) and is_launched()


def chosen_batch_size(
    batch_size: Any, data: Graph, device: torch.device, is_mapped: bool
) -> int | None:
    """Return the size of a mini-batch, or ``None`` to train on the whole graph."""
    if batch_size == "auto":
        return BATCH_SIZE if is_mapped or not _fits(data, device, *_WHOLE) else None
    if batch_size is not None and (not isinstance(batch_size, Integral) or int(batch_size) < 1):
        raise ValueError(
            f"'batch_size' must be 'auto', None or a positive whole number, got {batch_size!r}"
        )
    return None if batch_size is None else int(batch_size)


def graph_device(
    data: Graph, device: torch.device, model: PairModel, batching: Batching | None, is_mapped: bool
) -> torch.device:
    """Return where the graph is kept: on the model's device, unless that gets only samples."""
    if batching is None or model.num_hops is None:
        if is_mapped and device.type != "cpu":
            raise ValueError("A model that reads the whole graph on a GPU cannot have it mapped")
        return device
    return device if not is_mapped and _fits(data, device, *_SUMMARY) else torch.device("cpu")


def with_more_steps(settings: TrainSettings, num_edges: int, num_ranks: int) -> TrainSettings:
    """Take more steps with smaller batches: twice as many for batches of a quarter the size."""
    fold_size = num_edges / settings.folds
    whole = replace(settings, batch_size=None).parts_of(fold_size, 1)
    parts = settings.parts_of(fold_size, num_ranks)
    most = settings.batch_passes * settings.folds * parts / settings.steps
    factor = max(1, min(math.sqrt(parts / whole), most))
    steps, every = (round(n * factor) for n in (settings.steps, settings.eval_every))
    return replace(settings, steps=steps, eval_every=every)


def has_room_for_folds(data: Graph, device: torch.device) -> bool:
    """Whether the inputs of all folds may stay in memory, as a ``reuse`` above 1 asks."""
    return _fits(data, device, *_WITH_FOLDS)


def _fits(data: Graph, device: torch.device, per_edge: int, per_node: int) -> bool:
    needed = _PROGRAM_BYTES + per_edge * data.num_edges + per_node * data.num_nodes
    return needed < 0.9 * total_memory(device)
