import inspect
import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed import train
from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.estimators import plan
from torch_geometric_signed.estimators.held_rows import are_held
from torch_geometric_signed.estimators.pairs import numbered_pairs, pair_columns
from torch_geometric_signed.estimators.recipes import Recipe
from torch_geometric_signed.graph import (
    Graph,
    first_edges,
    keep_edges,
    labelled_edges,
    labelled_store,
    widened,
)
from torch_geometric_signed.io.columns import as_numbers, label_pairs
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.model_file import ModelFileError, read_model_file, write_model_file
from torch_geometric_signed.transforms import RandomSplit, TemporalSplit

# Fewer held-out edges than this would stop training at random.
_MIN_VALIDATION = 10

AnyPath = str | os.PathLike[str]


class Validated(NamedTuple):
    """The validation pairs, the trained model's output without them in view, and their labels."""

    pairs: Tensor
    output: np.ndarray
    target: np.ndarray


class GraphEstimator(BaseEstimator):
    """What the two estimators share: choosing a model, validating, training, saving."""

    task: ClassVar[str]
    roles: ClassVar[tuple[str, str]]
    recipes: ClassVar[dict[str, Recipe]]
    model: str | Recipe | None
    model_options: dict[str, Any] | None
    train_options: dict[str, Any] | None
    validation_share: float
    batch_size: int | str | None
    device: str | None
    verbose: bool
    random_state: int | None
    validation_scores_: dict[str, float]
    validation_baseline_: dict[str, float]
    _feature_names: list[str] | None = None

    def save(self, path: AnyPath) -> None:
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
            "batching": self._predictor.batching,
            "history": self.history_,
            "validation": [self.validation_scores_, self.validation_baseline_],
            "feature_names": self._feature_names,
        }
        write_model_file(path, content | self._fitted())

    @classmethod
    def load(cls, path: AnyPath, *, model: Recipe | None = None, device: str | None = None) -> Self:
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
        # Format 1 has no mini-batches.
        batching = train.Batching(*content["batching"]) if content.get("batching") else None
        module.to(target := plan.chosen_device(device)).eval()
        graph.to(plan.home(graph, target, module, batching, is_mapped=False))
        out._predictor = train.Predictor(module, graph, batching)
        out.history_ = [train.Record(*record) for record in content["history"]]
        out.validation_scores_, out.validation_baseline_ = content["validation"]
        out._feature_names = content.get("feature_names")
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
    def id_maps_(self) -> tuple[IdMap, IdMap]:
        """The training ids of a pair's two ends."""
        raise NotImplementedError

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self._feature_names is None:
            raise AttributeError("The pairs that were passed to fit had no headings")
        return np.array(self._feature_names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Sequence[str] | None) -> None:
        self._feature_names = list(names) if names is not None and len(names) else None

    @property
    def n_features_in_(self) -> int:
        return len(self.id_maps_)

    def _columns(self, X: Any) -> list[Any]:
        """Return the ids of the pairs to predict."""
        check_is_fitted(self)
        if isinstance(X, Data | HeteroData):
            return label_pairs(X)
        return pair_columns(X, self.roles, self._feature_names)

    def held_out(self, X: Any, *, time: Any = None) -> np.ndarray:
        """Mark the rows that are new to the model, and to ``X`` if that is a graph.

        A pair that the model holds is new only if its ``time`` is later than that of the training
        row. In an undirected graph the model holds a link's mirror too.
        """
        pairs = numbered_pairs(self._columns(X), self.id_maps_)
        given = labelled_store(X) if isinstance(X, Data | HeteroData) else None
        if time is None and given is not None:
            time = given.get("edge_label_time")
        time = None if time is None else as_numbers(time, "time", pairs.size(1))
        ordered = not getattr(self, "undirected_", False)
        held = are_held(labelled_store(self.graph_), pairs, time, ordered)
        if given is not None:
            held |= are_held(given, given.edge_label_index, time, ordered)
        return ~held.numpy()

    def _rows_to_score(self, X: Any, time: Any, may_all_be_held: bool) -> np.ndarray:
        """Return :meth:`held_out`, and say how many rows it leaves out."""
        rows = self.held_out(X, time=time)
        if may_all_be_held and len(rows) and not rows.any():
            warnings.warn("All rows are training rows, so the score is too good", stacklevel=4)
            return ~rows
        if not rows.any():
            raise ValueError(
                f"There is no row to score: the model holds all {len(rows):,} of them already. "
                "Pass rows that were held out, or the times of later repeats"
            )
        if not rows.all():
            count = f"{(~rows).sum():,} of {len(rows):,}"
            warnings.warn(f"Left out {count} rows, which the model holds already", stacklevel=4)
        return rows

    def _check_model(self, model: Any, data: Graph) -> None:
        """Refuse data that the model cannot learn from."""

    def _note_unused(self, **given: Any) -> None:
        """Warn of arguments of ``fit`` that a model of ours did not ask for, by its options."""
        for option, value in given.items():
            if value is not None and self.model_name_ and option not in self.model_arguments_:
                warnings.warn(f"The model {self.model_name_!r} uses no {option}", stacklevel=3)

    @property
    def model_(self) -> Any:
        return self._predictor.model

    @property
    def graph_(self) -> Graph:
        return self._predictor.data

    @property
    def batch_size_(self) -> int | None:
        return self._predictor.batching and self._predictor.batching.size

    def _recipe(self) -> tuple[str | None, Recipe]:
        if isinstance(self.model, Recipe):
            return None, self.model
        name = next(iter(self.recipes)) if self.model is None else self.model
        check_choice("model", name, self.recipes)
        return name, self.recipes[name]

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
        self, data: Graph, undirected: bool, checkpoint: AnyPath | None, map_folder: AnyPath | None
    ) -> Validated | None:
        """Fit the model to a narrowed graph."""
        if not 0 <= self.validation_share < 1:
            raise ValueError(f"'validation_share' must be in [0, 1), got {self.validation_share}")
        is_shared = plan.joins_ranks(self.batch_size)
        (name, recipe), device = self._recipe(), plan.chosen_device(self.device, is_shared)
        arguments = self._arguments(recipe, data)
        ranks = train.Ranks.join(device) if is_shared else train.Ranks()
        settings = self._settings(recipe, data, device, ranks, map_folder is not None)
        # A fit that is to be resumed cannot leave its seed to chance.
        state = 0 if self.random_state is None and checkpoint is not None else self.random_state
        seed = ranks.gather(int(check_random_state(state).randint(2**31)))[0]

        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                torch.cuda.default_generators[device.index].manual_seed(seed)
            model = recipe.build(**arguments).to(device)
            self._check_model(model, data)
            home = plan.home(data, device, model, settings.batching, map_folder is not None)
            # In place, so that the caller's reference keeps no second copy alive.
            data.to(home)
            visible, validation = self._hold_out(data, undirected, seed, settings)
            if map_folder is not None:
                parts = data, visible, validation
                kept, visible, validation = train.memory_mapped(lambda: parts, map_folder, ranks)
                data.update(kept)
                del parts
            trainer = train.Trainer(
                model,
                visible,
                validation,
                settings,
                undirected=undirected,
                seed=seed,
                ranks=ranks,
                checkpoint=checkpoint,
                map_folder=map_folder,
            )
            self.history_ = trainer.run(self.verbose)
        self._predictor = train.Predictor(model, data, settings.batching)
        self.model_name_, self.model_arguments_ = name, arguments
        self.validation_scores_, self.validation_baseline_ = {}, {}
        if validation is None or trainer.validation_output is None:
            return None
        output = trainer.validation_output.cpu().double().numpy()
        return Validated(validation.pairs.cpu(), output, validation.target.cpu().numpy())

    def _settings(
        self, recipe: Recipe, data: Graph, device: torch.device, ranks: train.Ranks, is_mapped: bool
    ) -> train.TrainSettings:
        options = self.train_options or {}
        for option in options:
            check_choice("training option", option, [f.name for f in fields(train.TrainSettings)])
        settings = replace(recipe.settings, **options)
        if self.batch_size != "auto" or settings.batch_size is None:
            size = plan.chosen_batch_size(self.batch_size, data, device, is_mapped)
            settings = replace(settings, batch_size=size)
        if "reuse" not in options and not plan.has_room_for_folds(data, device):
            settings = replace(settings, reuse=1)
        return settings if "steps" in options else plan.stretched(settings, data, ranks.size)

    def _hold_out(
        self, data: Graph, undirected: bool, seed: int, settings: train.TrainSettings
    ) -> tuple[Graph, train.Episode | None]:
        num_edges = labelled_store(data).num_edges
        limit = num_edges if settings.batch_size is None else plan.MAX_VALIDATION
        share = min(self.validation_share, limit / num_edges)
        split = RandomSplit(share, 0, is_undirected=undirected, seed=seed)
        if "edge_time" in labelled_store(data):
            split = TemporalSplit(share, 0, is_undirected=undirected)
        is_held_out = split.assign(data) > 0
        if is_held_out.count_nonzero() < _MIN_VALIDATION or is_held_out.all():
            return data, None
        # With the held-out edges last, the others need no copy.
        pairs, label = labelled_edges(widened(keep_edges(data, is_held_out)))
        data.update(keep_edges(data, is_held_out.argsort(stable=True)))
        visible = first_edges(data, num_edges - len(label))
        step = math.ceil(len(label) / limit)  # Equal times can bring far more than was asked for.
        return visible, train.Episode(visible, pairs[:, ::step], label[::step])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")


def run(predictor: train.Predictor, pairs: Tensor) -> np.ndarray:
    """Return a predictor's outputs for pairs on any device."""
    if pairs.size(1) == 0:
        return np.empty(0)
    return predictor(pairs.to(labelled_edges(predictor.data)[0].device)).cpu().double().numpy()
