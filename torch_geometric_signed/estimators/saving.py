"""What a saved model holds, and how an estimator is rebuilt from that."""

import inspect
import os
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed import train
from torch_geometric_signed.estimators import plan
from torch_geometric_signed.estimators.recipes import Recipe
from torch_geometric_signed.io.model_file import ModelFileError, read_model_file, write_model_file

# The arguments under which SiNP and SignedPairGNN behave as they did.
_BEFORE_FORMAT_3 = {
    "count_mutual_twice": True,
    "propagate": False,
    "factors": 0,
    "num_trees": 0,
    "max_camps": 0,
}


def save_estimator(estimator: Any, path: str | os.PathLike[str]) -> None:
    params = estimator.get_params(deep=False) | {"model": estimator.model_name_, "device": None}
    if not isinstance(estimator.random_state, (int, np.integer)):
        params["random_state"] = None
    content = {
        "task": estimator.task.name,
        "params": params,
        "arguments": estimator.model_arguments_,
        "state": estimator.model_.state_dict(),
        "graph": list(estimator.graph_.to_dict().items()),
        "batching": estimator.predictor_.batching,
        "history": estimator.history_,
        "validation": [estimator.validation_scores_, estimator.validation_baseline_],
        "read_options": estimator._read_options,
        "feature_names": list(getattr(estimator, "feature_names_in_", [])),
    }
    write_model_file(path, content | estimator._fitted())


def load_estimator(
    kinds: list[Any], path: str | os.PathLike[str], recipe: Recipe | None, device: str | None
) -> Any:
    """Return an estimator of whichever of these classes the file holds."""
    content = read_model_file(path)
    kind = next((kind for kind in kinds if kind.task.name == content.get("task")), None)
    if kind is None:
        wanted = " or ".join(kind.task.name for kind in kinds)
        raise ModelFileError(f"{path} holds a model of {content.get('task')}, not of {wanted}")
    name = content["params"]["model"]
    if name is None and recipe is None:
        raise ModelFileError(f"{path} holds a user's own model: pass its Recipe as 'model'")
    out = kind(**content["params"] | {"model": recipe or name, "device": device})
    build, arguments = out._recipe()[1].build, content["arguments"]
    if content["format"] < 3:
        known = inspect.signature(build).parameters
        arguments |= {name: value for name, value in _BEFORE_FORMAT_3.items() if name in known}
    with torch.random.fork_rng(devices=[]):
        model = build(**arguments)
    model.load_state_dict(content["state"])
    model.to(target := plan.chosen_device(device)).eval()

    parts = {tuple(k) if isinstance(k, list) else k: value for k, value in content["graph"]}
    graph = Data.from_dict(parts) if "edge_index" in parts else HeteroData.from_dict(parts)
    # Format 1 has no mini-batches.
    batching = train.Batching(*content["batching"]) if content.get("batching") else None
    graph.to(plan.graph_device(graph, target, model, batching, is_mapped=False))
    out._predictor = train.Predictor(model, graph, batching, kind.task, frozen=True)
    out.model_name_, out.model_arguments_ = name, arguments
    out.history_ = [train.Record(*record) for record in content["history"]]
    out.validation_scores_, out.validation_baseline_ = content["validation"]
    out.feature_names_in_ = content.get("feature_names")
    out._read_options = content.get("read_options")
    out._restore(content)
    return out
