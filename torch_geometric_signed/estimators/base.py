import inspect
import os
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed import train
from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.estimators.recipes import Recipe
from torch_geometric_signed.graph import Graph, keep_edges, labelled_edges, labelled_store
from torch_geometric_signed.io.model_file import ModelFileError, read_model_file, write_model_file
from torch_geometric_signed.transforms import RandomSplit, TemporalSplit

# Fewer held-out edges than this would stop training at random.
_MIN_VALIDATION = 10


class GraphEstimator(BaseEstimator):
    """What the two estimators share: choosing a model, validating, training, saving."""

    task: ClassVar[str]
    recipes: ClassVar[dict[str, Recipe]]
    model: str | Recipe | None
    model_options: dict[str, Any] | None
    train_options: dict[str, Any] | None
    validation_share: float
    device: str | None
    verbose: bool
    random_state: int | None
    validation_scores_: dict[str, float]
    validation_baseline_: dict[str, float]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that prediction needs, the training graph included, to one file, atomically."""
        check_is_fitted(self)
        params = self.get_params(deep=False) | {"model": self.model_name_, "device": None}
        if not isinstance(self.random_state, (int, np.integer)):
            params["random_state"] = None
        content = {
            "task": self.task,
            "params": params,
            "arguments": self.model_arguments_,
            "state": self.model_.state_dict(),
            "graph": list(self.graph_.to_dict().items()),
            "history": self.history_,
            "validation": [self.validation_scores_, self.validation_baseline_],
        }
        write_model_file(path, content | self._fitted())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, model: Recipe | None = None, device: str | None = None
    ) -> Self:
        """Read a file that :meth:`save` wrote. No code in the file is run.

        Args:
            path: The file.
            model: The recipe, if the model was a user's own.
            device: By default, a GPU if there is one.
        """
        content = read_model_file(path)
        kinds = [cls] if hasattr(cls, "task") else cls.__subclasses__()
        kind = next((kind for kind in kinds if kind.task == content.get("task")), None)
        if kind is None:
            wanted = " or ".join(kind.task for kind in kinds)
            raise ModelFileError(f"{path} holds a model of {content.get('task')}, not of {wanted}")
        name = content["params"]["model"]
        if name is None and model is None:
            raise ModelFileError(f"{path} holds a user's own model: pass its Recipe as 'model'")
        out = kind(**content["params"] | {"model": model or name, "device": device})
        out.model_name_, out.model_arguments_ = name, content["arguments"]
        with torch.random.fork_rng(devices=[]):
            module = out._recipe()[1].build(**out.model_arguments_)
        module.load_state_dict(content["state"])
        parts = {tuple(k) if isinstance(k, list) else k: value for k, value in content["graph"]}
        graph = Data.from_dict(parts) if "edge_index" in parts else HeteroData.from_dict(parts)
        out._predictor = train.Predictor(module.to(out._device()).eval(), graph.to(out._device()))
        out.history_ = [train.Record(*record) for record in content["history"]]
        out.validation_scores_, out.validation_baseline_ = content["validation"]
        out._restore(content)
        return out

    def _fitted(self) -> dict[str, Any]:
        """Return what else a saved model needs."""
        raise NotImplementedError

    def _restore(self, content: dict[str, Any]) -> None:
        raise NotImplementedError

    def _facts(self, data: Graph) -> dict[str, Any]:
        """Return what a model's constructor may ask to know about the graph."""
        raise NotImplementedError

    @property
    def model_(self) -> Any:
        return self._predictor.model

    @property
    def graph_(self) -> Graph:
        return self._predictor.data

    def _recipe(self) -> tuple[str | None, Recipe]:
        if isinstance(self.model, Recipe):
            return None, self.model
        name = next(iter(self.recipes)) if self.model is None else self.model
        check_choice("model", name, self.recipes)
        return name, self.recipes[name]

    def _device(self) -> torch.device:
        try:
            name = self.device or ("cuda" if torch.cuda.is_available() else "cpu")
            return torch.empty(0, device=name).device
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"The device {self.device!r} cannot be used: {error}") from error

    def _arguments(self, recipe: Recipe, data: Graph) -> dict[str, Any]:
        """Return the model's arguments with its defaults, which a later release may change."""
        wanted, facts = inspect.signature(recipe.build).parameters, self._facts(data)
        if facts.get("feature_channels") and "feature_channels" not in wanted:
            raise ValueError(f"The model {self.model!r} takes no node features: leave them out")
        if all(p.kind != p.VAR_KEYWORD for p in wanted.values()):
            for name in self.model_options or {}:
                check_choice("model option", name, wanted)
        defaults = {k: p.default for k, p in wanted.items() if isinstance(p.default, (int, float))}
        facts = {name: value for name, value in facts.items() if name in wanted}
        return defaults | facts | (self.model_options or {})

    def _train(
        self, data: Graph, undirected: bool = False
    ) -> tuple[Any, Tensor, np.ndarray] | None:
        """Fit the model. Return a predictor that lacks the validation pairs, them, and labels."""
        if not 0 <= self.validation_share < 1:
            raise ValueError(f"'validation_share' must be in [0, 1), got {self.validation_share}")
        for option in self.train_options or {}:
            check_choice("training option", option, [f.name for f in fields(train.TrainSettings)])
        (name, recipe), device = self._recipe(), self._device()
        settings = replace(recipe.settings, **(self.train_options or {}))
        arguments = self._arguments(recipe, data)
        seed = int(check_random_state(self.random_state).randint(2**31))
        data = data.to(device)
        visible, validation = self._hold_out(data, undirected, seed)
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                torch.cuda.default_generators[device.index].manual_seed(seed)
            model = recipe.build(**arguments).to(device)
            options: dict[str, Any] = {"undirected": undirected, "progress": self.verbose}
            self.history_ = train.fit(model, visible, validation, settings, seed=seed, **options)
        self._predictor = train.Predictor(model, data)
        self.model_name_, self.model_arguments_ = name, arguments
        self.validation_scores_, self.validation_baseline_ = {}, {}
        if validation is None:
            return None
        return train.Predictor(model, visible), validation.pairs, validation.target.cpu().numpy()

    def _hold_out(
        self, data: Graph, undirected: bool, seed: int
    ) -> tuple[Graph, train.Episode | None]:
        split = RandomSplit(self.validation_share, 0, is_undirected=undirected, seed=seed)
        if "edge_time" in labelled_store(data):
            split = TemporalSplit(self.validation_share, 0, is_undirected=undirected)
        held_out = split.assign(data) > 0
        if held_out.sum() < _MIN_VALIDATION or held_out.all():
            return data, None
        visible, (pairs, label) = keep_edges(data, ~held_out), labelled_edges(data)
        return visible, train.Episode(visible, pairs[:, held_out], label[held_out])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")


def run(predictor: train.Predictor, pairs: Tensor) -> np.ndarray:
    """Return a predictor's outputs for pairs on any device."""
    if pairs.size(1) == 0:
        return np.empty(0)
    return predictor(pairs.to(labelled_edges(predictor.data)[0].device)).cpu().double().numpy()
