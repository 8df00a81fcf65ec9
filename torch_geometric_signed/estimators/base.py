import inspect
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
from torch_geometric_signed.estimators.saving import load_estimator, save_estimator
from torch_geometric_signed.estimators.seeding import seeded
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.io.columns import as_times, label_pairs
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.tasks import Task
from torch_geometric_signed.train.validation import hold_out

AnyPath = str | os.PathLike[str]


class Validated(NamedTuple):
    """The validation pairs, the trained model's output without them in view, and their labels."""

    pairs: Tensor
    output: np.ndarray
    target: np.ndarray


class GraphEstimator(BaseEstimator):
    """What the estimators share: choosing a model, validating, training, saving."""

    task: ClassVar[Task]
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
    #: How the command read the training table, so that it reads later ones alike.
    _read_options: dict[str, Any] | None = None

    def save(self, path: AnyPath) -> None:
        """Write all that prediction needs, the training graph included, to one file, atomically."""
        check_is_fitted(self)
        save_estimator(self, path)

    @classmethod
    def load(cls, path: AnyPath, *, model: Recipe | None = None, device: str | None = None) -> Self:
        """Read a file that :meth:`save` wrote. No code in the file is run.

        Args:
            path: The file.
            model: The recipe, if the model was a user's own.
            device: By default, a GPU if there is one.
        """
        return load_estimator(cls._kinds(), path, model, device)

    @classmethod
    def _kinds(cls) -> list[type["GraphEstimator"]]:
        """Return this class, or if it has no task of its own, its descendants that have one."""
        if hasattr(cls, "task"):
            return [cls]
        return [kind for child in cls.__subclasses__() for kind in child._kinds()]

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

    def _given(self, X: Any) -> Any:
        """Return pairs as they are, and a graph in the form that the task reads."""
        check_is_fitted(self)
        return X

    def _columns(self, X: Any) -> list[Any]:
        """Return the ids of the pairs to predict."""
        X = self._given(X)
        if isinstance(X, Data | HeteroData):
            return label_pairs(X)
        return pair_columns(X, self.roles, self._feature_names)

    def held_out(self, X: Any, *, time: Any = None) -> np.ndarray:
        """Mark the rows that are new to the model, and to ``X`` if that is a graph.

        A pair that the model holds is new only if its ``time`` is later than that of the training
        row. In an undirected graph the model holds a link's mirror too.
        """
        X = self._given(X)
        pairs = numbered_pairs(self._columns(X), self.id_maps_)
        given = self.task.edges(X) if isinstance(X, Data | HeteroData) else None
        if time is None and given is not None:
            time = given.get("edge_label_time")
        time = None if time is None else as_times(time, "time", pairs.size(1))
        ordered = not getattr(self, "undirected_", False)
        held = are_held(self.task.edges(self.graph_), pairs, time, ordered)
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
    def predictor_(self) -> train.Predictor:
        return self._predictor

    @property
    def model_(self) -> Any:
        return self._predictor.model

    @property
    def graph_(self) -> Graph:
        return self.predictor_.data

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
        """Fit the model to a compacted graph."""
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

        with seeded(seed, device):
            model = recipe.build(**arguments).to(device)
            self._check_model(model, data)
            batching = settings.batching
            # In place, so that the caller's reference keeps no second copy alive.
            data.to(plan.graph_device(data, device, model, batching, map_folder is not None))
            task, share = self._training_task(data), self.validation_share
            validation = hold_out(data, task, share, undirected, seed, batching is not None)
            visible = data if validation is None else validation.graph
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
                task=task,
                undirected=undirected,
                seed=seed,
                ranks=ranks,
                checkpoint=checkpoint,
                map_folder=map_folder,
            )
            self.history_ = trainer.run(self.verbose)
        self._predictor = train.Predictor(model, data, batching, self.task, frozen=True)
        self.model_name_, self.model_arguments_, self._read_options = name, arguments, None
        self._seed = seed
        self.validation_scores_, self.validation_baseline_ = {}, {}
        if validation is None or trainer.validation_output is None:
            return None
        output = trainer.validation_output.cpu().double().numpy()
        return Validated(validation.pairs.cpu(), output, validation.target.cpu().numpy())

    def _training_task(self, data: Graph) -> Task:
        return self.task

    def _asked_settings(self, recipe: Recipe) -> train.TrainSettings:
        for option in self.train_options or {}:
            check_choice("training option", option, [f.name for f in fields(train.TrainSettings)])
        return replace(recipe.settings, **self.train_options or {})

    def _settings(
        self, recipe: Recipe, data: Graph, device: torch.device, ranks: train.Ranks, is_mapped: bool
    ) -> train.TrainSettings:
        options, settings = self.train_options or {}, self._asked_settings(recipe)
        if self.batch_size != "auto" or settings.batch_size is None:
            size = plan.chosen_batch_size(self.batch_size, data, device, is_mapped)
            settings = replace(settings, batch_size=size)
        if "reuse" not in options and not plan.has_room_for_folds(data, device):
            settings = replace(settings, reuse=1)
        if "steps" in options:
            return settings
        return plan.with_more_steps(settings, self.task.edges(data).num_edges, ranks.size)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")


def run(predictor: train.Predictor, pairs: Tensor) -> np.ndarray:
    """Return a predictor's outputs for pairs on any device."""
    if pairs.size(1) == 0:
        return np.empty(0)
    return predictor(pairs.to(predictor.graph_device)).cpu().double().numpy()
