from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data

from torch_geometric_signed.analysis import pair_evidence
from torch_geometric_signed.estimators.base import AnyPath, GraphEstimator, run
from torch_geometric_signed.estimators.inputs import (
    checked_signed_graph,
    has_usable_times,
    with_features,
)
from torch_geometric_signed.estimators.recipes import SIGN_MODELS, Recipe
from torch_geometric_signed.graph import is_mirrored, keep_edges, pair_keys
from torch_geometric_signed.io.columns import as_signs, label_pairs, signed_graph, split_columns
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.train import Predictor, sign_metrics
from torch_geometric_signed.train.calibration import Calibration, calibrate
from torch_geometric_signed.transforms import CoalesceSigned, ToUndirectedSigned

# Two isolated nodes stand for an unknown source and an unknown target.
_SPARE_NODES = 2


class LinkSignClassifier(ClassifierMixin, GraphEstimator):
    """Predict whether links are positive or negative, from the signs of the other links.

    Args:
        model: A model's name or a :class:`Recipe`; by default our most accurate one.
        undirected: Whether (u, v) and (v, u) are the same link. By default, whether every edge
            comes with a reverse edge of the same sign.
        model_options: Arguments of the model's class.
        train_options: Fields of :class:`~torch_geometric_signed.train.TrainSettings`.
        validation_share: The share of the edges that decides when to stop, and calibrates.
        batch_size: The most pairs in a mini-batch, which runs on a sample of the graph; under
            ``torchrun``, for each rank. ``None`` uses the whole graph, and ``"auto"`` does so
            unless it would not fit.
        device: By default, a GPU if there is one.
        verbose: Show a progress bar when standard error is a terminal.
        random_state: Makes fits repeatable.

    Attributes:
        classes_: ``[-1, 1]``, or ``[0, 1]`` if that is how the signs were given.
        calibration_: The scaling of the probabilities, and the threshold of :meth:`predict`.
        validation_scores_: :meth:`evaluate` on the validation edges; empty if there were none.
        validation_baseline_: :meth:`baseline` on the same edges.
        batch_size_: The size of the mini-batches, or ``None`` if the whole graph was used.
        history_: The losses during training.
        model_: The trained torch module.

    Example:
        >>> pairs = [["ann", "bo"], ["bo", "cy"], ["cy", "ann"], ["ann", "di"], ["bo", "di"]]
        >>> clf = LinkSignClassifier(train_options={"steps": 5}).fit(pairs, [1, 1, 1, -1, -1])
        >>> clf.predict_proba([["cy", "di"]]).shape
        (1, 2)
    """

    task = "signs"
    recipes = SIGN_MODELS

    def __init__(
        self,
        model: str | Recipe | None = None,
        *,
        undirected: bool | None = None,
        model_options: dict[str, Any] | None = None,
        train_options: dict[str, Any] | None = None,
        validation_share: float = 0.1,
        batch_size: int | str | None = "auto",
        device: str | None = None,
        verbose: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.undirected = undirected
        self.model_options = model_options
        self.train_options = train_options
        self.validation_share = validation_share
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike | Data,
        y: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
        features: pd.DataFrame | None = None,
        checkpoint: AnyPath | None = None,
        map_folder: AnyPath | None = None,
    ) -> Self:
        """Learn from signed links. Of a repeated pair the last counts; neutral links are dropped.

        Args:
            X: ``[n, 2]`` source and target ids, or a signed graph that holds everything else too.
            y: Numbers whose signs are the labels, or 0 and 1.
            weight: Each link's strength.
            time: When each link was made. The model then learns to predict *later* links.
            features: Numbers that describe the nodes, indexed by id.
            checkpoint: A file that is written during training, and resumed if it exists.
            map_folder: Keep the graph in memory-mapped files there, which ranks share.
        """
        if isinstance(X, Data):
            if not (y is None and weight is None and time is None):
                raise ValueError("A graph brings its own signs, weights and times: pass it alone")
            data = X
        elif y is None:
            raise ValueError("The signs 'y' are missing")
        else:
            source, target = split_columns(X, "X", "source", "target")
            data = signed_graph(source, target, as_signs(y, "y", len(source)), weight, time)
        data = checked_signed_graph(data if features is None else with_features(data, features))
        if not has_usable_times(data):
            data.edge_time = None
        undirected = is_mirrored(data) if self.undirected is None else self.undirected
        ids, scaling = IdMap.of_nodes(data), None
        if data.x is not None:
            spread, centre = torch.std_mean(data.x, dim=0, correction=0)
            scaling = torch.stack([centre, spread.masked_fill(spread == 0, 1)])
        data = _model_graph(data, undirected, scaling)
        positive, negative = (int((data.edge_sign == sign).count_nonzero()) for sign in (1, -1))
        if not (positive and negative):
            raise ValueError(
                f"Learning needs both classes, but there are {positive} positive "
                f"and {negative} negative links"
            )

        validation = self._train(data, undirected, checkpoint, map_folder)
        self.ids_, self.undirected_, self.feature_scaling_ = ids, undirected, scaling
        is_binary = y is not None and np.isin(np.asarray(y), (0, 1)).all()
        self.classes_ = np.unique(np.asarray(y)) if is_binary else np.array([-1, 1])
        self.calibration_ = Calibration()
        if validation is not None:
            pairs, logit, sign = validation
            if undirected:  # Both orders of a link are among the pairs.
                logit = pd.Series(logit).groupby(pair_keys(pairs, False).numpy()).transform("mean")
                logit = np.asarray(logit)
            self.calibration_ = calibrate(logit, sign)
            self.validation_scores_ = self._scores(sign, self.calibration_.probability(logit))
            self.validation_baseline_ = self._baseline(sign)
        return self

    def predict_proba(self, X: ArrayLike | Data, *, graph: Data | None = None) -> np.ndarray:
        """Return ``[n, 2]``: the probabilities that each link is negative and positive.

        Args:
            X: ``[n, 2]`` ids; an unknown id counts as a node without links. Or a graph with its
                pairs in ``edge_label_index``, whose edges then serve as ``graph``.
            graph: The links to predict from, in place of the training links.
        """
        check_is_fitted(self)
        if isinstance(X, Data):
            columns = label_pairs(X)
            graph = X if graph is None else graph
        else:
            columns = split_columns(X, "X", "source", "target")
        ids, predictor = (self.ids_, self._predictor) if graph is None else self._other_graph(graph)
        pairs = torch.stack([ids.lookup(c, len(ids) + k) for k, c in enumerate(columns)])
        positive = self.calibration_.probability(self._logit(predictor, pairs))
        return np.stack([1 - positive, positive], axis=1)

    def predict(self, X: ArrayLike | Data, *, graph: Data | None = None) -> np.ndarray:
        """Return each link's class, by the threshold that was chosen on validation data."""
        positive = self.predict_proba(X, graph=graph)[:, 1]
        return self.classes_[(positive >= self.calibration_.threshold).astype(int)]

    def evaluate(self, X: ArrayLike | Data, y: ArrayLike | None = None) -> dict[str, float]:
        """Return :func:`~torch_geometric_signed.train.sign_metrics` on held-out links.

        A graph's signs are its ``edge_label``. Neutral links are left out.
        """
        positive = self.predict_proba(X)[:, 1]
        sign = _labels(X, y)
        return self._scores(sign[sign != 0], positive[sign != 0])

    def baseline(self, X: ArrayLike | Data, y: ArrayLike | None = None) -> dict[str, float]:
        """Return :meth:`evaluate` for a model that gives every link the training links' odds."""
        check_is_fitted(self)
        sign = _labels(X, y)
        return self._baseline(sign[sign != 0])

    def evidence(self, source: Any, target: Any) -> pd.DataFrame:
        """Return :func:`~torch_geometric_signed.analysis.pair_evidence` in the training links."""
        check_is_fitted(self)
        links = {name: self.graph_[name] for name in ("edge_index", "edge_sign")}
        data = Data(**links, num_nodes=len(self.ids_), node_id=self.ids_.node_id())
        return pair_evidence(data, source, target)

    @torch.no_grad()
    def embeddings(self) -> pd.DataFrame:
        """Return the model's embedding of each node, indexed by id."""
        check_is_fitted(self)
        z = self._predictor.beside_the_graph().embeddings(self._predictor.summary)[:-_SPARE_NODES]
        return pd.DataFrame(z.cpu().numpy(), index=self.ids_.ids)

    def _scores(self, sign: np.ndarray, positive: np.ndarray) -> dict[str, float]:
        return sign_metrics(sign, positive, self.calibration_.threshold)

    def _baseline(self, sign: np.ndarray) -> dict[str, float]:
        share = int((self.graph_.edge_sign > 0).count_nonzero()) / self.graph_.num_edges
        return sign_metrics(sign, np.full(len(sign), share))

    def _logit(self, predictor: Predictor, pairs: Tensor) -> np.ndarray:
        if not self.undirected_:
            return run(predictor, pairs)
        # Sorted first, so that both orders of a pair get the very same number.
        keys, inverse = pair_keys(pairs, ordered=False).unique(return_inverse=True)
        pairs = torch.stack([keys >> 32, keys & 0xFFFFFFFF])
        both_ways = run(predictor, torch.cat([pairs, pairs.flip(0)], dim=1))
        return both_ways.reshape(2, len(keys)).mean(axis=0)[inverse.cpu().numpy()]

    def _other_graph(self, graph: Data) -> tuple[IdMap, Predictor]:
        graph = checked_signed_graph(graph)
        ids = IdMap.of_nodes(graph)
        if self.model_.inductive:
            for name in ("x", "edge_weight", "edge_time"):
                if name not in self.graph_:
                    graph[name] = None
                elif name not in graph:
                    raise ValueError(f"The model was trained with '{name}', which the graph lacks")
            if graph.num_node_features != self.graph_.num_node_features:
                raise ValueError(f"'x' must have {self.graph_.num_node_features} columns")
            graph = _model_graph(graph, self.undirected_, self.feature_scaling_)
        else:  # The model knows only the nodes that it was trained on.
            graph.edge_index, ids = self.ids_.lookup(ids.ids)[graph.edge_index], self.ids_
            graph = keep_edges(graph, (graph.edge_index >= 0).all(dim=0))
            graph.num_nodes, graph.x = len(ids), None
            graph = _model_graph(graph, self.undirected_, None)
            graph.x = self.graph_.x
        return ids, Predictor(
            self.model_, graph.to(self.graph_.edge_index.device), self._predictor.batching
        )

    def _facts(self, data: Data) -> dict[str, Any]:
        sizes = {"num_nodes": data.num_nodes, "feature_channels": data.num_node_features}
        return sizes | {"weights": "edge_weight" in data, "times": "edge_time" in data}

    def _fitted(self) -> dict[str, Any]:
        return {
            "ids": self.ids_.stored(),
            "undirected": self.undirected_,
            "classes": self.classes_.tolist(),
            "calibration": self.calibration_,
            "feature_scaling": self.feature_scaling_,
        }

    def _restore(self, content: dict[str, Any]) -> None:
        self.ids_, self.undirected_ = IdMap(content["ids"]), content["undirected"]
        self.classes_ = np.array(content["classes"])
        self.calibration_ = Calibration(*content["calibration"])
        self.feature_scaling_ = content["feature_scaling"]


def _labels(X: Any, y: Any) -> np.ndarray:
    if isinstance(X, Data) and y is None:
        return X.edge_label.cpu().numpy()
    return as_signs(y, "y", X.edge_label_index.size(1) if isinstance(X, Data) else len(X)).numpy()


def _model_graph(data: Data, undirected: bool, scaling: Tensor | None) -> Data:
    """Return one signed edge for each pair, with the spare nodes and without ids."""
    data = (ToUndirectedSigned() if undirected else CoalesceSigned())(data)
    data = keep_edges(data, data.edge_sign != 0)
    data.node_id, data.num_nodes = None, data.num_nodes + _SPARE_NODES
    if scaling is not None:
        data.x = pad((data.x - scaling[0]) / scaling[1], (0, 0, 0, _SPARE_NODES))
    return data
