from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.estimators.base import AnyPath
from torch_geometric_signed.estimators.link_estimator import LinkEstimator
from torch_geometric_signed.estimators.recipes import WEIGHT_MODELS
from torch_geometric_signed.graph import Graph
from torch_geometric_signed.io.columns import as_numbers
from torch_geometric_signed.tasks import Task, WeightTask


class LinkWeightRegressor(RegressorMixin, LinkEstimator):
    """Predict the signed strengths of links, such as ratings from -10 to 10, from the other links.

    The arguments are those of :class:`LinkSignClassifier`. Predictions lie within the range of the
    weights that they are made from.

    Attributes:
        validation_scores_: :meth:`evaluate` on the validation edges; empty if there were none.
        validation_baseline_: :meth:`baseline` on the same edges.

    Example:
        >>> pairs = [["ann", "bo"], ["bo", "cy"], ["cy", "ann"], ["ann", "di"], ["bo", "di"]]
        >>> reg = LinkWeightRegressor(train_options={"steps": 5}).fit(pairs, [2, 1, 4, -10, -8])
        >>> bool(reg.predict([["cy", "di"]]) < 0)
        True
    """

    task, recipes = WeightTask(), WEIGHT_MODELS

    def fit(
        self,
        X: ArrayLike | Graph,
        y: ArrayLike | None = None,
        *,
        time: ArrayLike | None = None,
        features: pd.DataFrame | None = None,
        checkpoint: AnyPath | None = None,
        map_folder: AnyPath | None = None,
    ) -> Self:
        """Learn from weighted links. Of a repeated pair the latest counts, or else the last.

        Args:
            X: ``[n, 2]`` source and target ids, or a signed graph with an ``edge_weight``.
            y: The signed weights. A weight of 0 is learned like any other.
            time: When each link was made, which only orders repeats.
            features: Numbers that describe the nodes, indexed by id.
            checkpoint: A file that is written during training, and resumed if it exists.
            map_folder: Keep the graph in memory-mapped files there, which ranks share.
        """
        data, names = self._training_links(X, y, features, time)
        if data.num_edges == 0:
            raise ValueError("There are no links to learn from")
        if "edge_weight" not in data:
            raise ValueError("The links have signs but no weights: predict their signs instead")
        data.edge_recorded, data.edge_time = data.get("edge_time"), None
        validation = self._fit_links(data, checkpoint, map_folder)
        self._feature_names = names
        if validation is not None:
            truth = validation.target * _unit(self.graph_)
            weights = self._weights(validation.output, self.graph_)
            self.validation_scores_ = self.task.metrics(truth, weights)
            self.validation_baseline_ = self._baseline(truth)
        return self

    def predict(self, X: ArrayLike | Graph, *, graph: Graph | None = None) -> np.ndarray:
        """Return each pair's signed weight, by default from the training links."""
        ids, predictor = self._on_graph(self._context(X, graph))
        return self._weights(self._outputs(predictor, self._pairs(X, ids)), predictor.data)

    def update(
        self, X: ArrayLike | Graph, y: ArrayLike | None = None, *, time: ArrayLike | None = None
    ) -> Self:
        """Take in new links and nodes without training. The arguments are those of :meth:`fit`."""
        self._update(X, y, None, time)
        return self

    def evaluate(
        self, X: ArrayLike, y: ArrayLike | None = None, *, time: ArrayLike | None = None
    ) -> dict[str, float]:
        """Return ``mae``, ``rmse`` and ``sign_accuracy`` on the links that the model does not hold.

        Args:
            X: As in :meth:`predict`.
            y: The true signed weights; a graph's are ``edge_label * edge_label_weight``.
            time: The links' times, by which a later repeat is a new link.
        """
        truth, rows = self._scored(X, y, time)
        return self.task.metrics(truth[rows], self.predict(X)[rows])

    def baseline(
        self, X: ArrayLike, y: ArrayLike | None = None, *, time: ArrayLike | None = None
    ) -> dict[str, float]:
        """Return :meth:`evaluate` for a model that gives every link the mean training weight."""
        truth, rows = self._scored(X, y, time)
        return self._baseline(truth[rows])

    def score(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R² on the rows that :meth:`evaluate` would score."""
        truth, rows = self._scored(X, y, None, may_all_be_held=True)
        weight = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(r2_score(truth[rows], self.predict(X)[rows], sample_weight=weight))

    def _scored(
        self, X: Any, y: Any, time: Any, may_all_be_held: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        if y is None and isinstance(X, Data | HeteroData):
            given = self._given(X)
            if "edge_label_weight" not in given:
                raise ValueError("The graph has no 'edge_label_weight': pass the weights as 'y'")
            y = given.edge_label.sign() * given.edge_label_weight
        truth = as_numbers(y, "y", len(self._columns(X)[0])).numpy()
        return truth, self._rows_to_score(X, time, may_all_be_held)

    def _weights(self, output: np.ndarray, data: Data) -> np.ndarray:
        if data.num_edges == 0:
            raise ValueError("There are no links to predict from")
        return (output * _unit(data)).clip(*map(float, self.task.labels(data).aminmax()))

    def _baseline(self, truth: np.ndarray) -> dict[str, float]:
        mean = float(self.task.labels(self.graph_).mean())
        return self.task.metrics(truth, np.full(len(truth), mean))

    def _training_task(self, data: Graph) -> Task:
        return WeightTask(_unit(data))

    def _labelled(self, y: Any, length: int, **given: Any) -> tuple[Tensor, Any]:
        weight = as_numbers(y, "y", length)
        return weight.sign(), weight

    def _new_values(self, y: Any, weight: Any, length: int) -> tuple[np.ndarray, Any]:
        sign, weight = self._labelled(y, length)
        return sign.numpy(), weight


def _unit(data: Data) -> float:
    """Return the weights' root mean square, which is the unit of the torch module's output."""
    weight = data.edge_weight.double() * data.edge_sign
    return float(torch.linalg.vector_norm(weight)) / len(weight) ** 0.5 or 1.0
