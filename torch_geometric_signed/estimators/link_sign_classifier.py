import warnings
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
    check_not_sliced,
    checked_signed_graph,
    has_usable_times,
    with_features,
)
from torch_geometric_signed.estimators.labels import (
    label_signs,
    meaning_of_zero,
    refuse_existence_labels,
)
from torch_geometric_signed.estimators.pairs import headings_of, known_edges, node_numbers
from torch_geometric_signed.estimators.recipes import SIGN_MODELS, Recipe
from torch_geometric_signed.graph import keep_edges, last_of_repeats, pair_keys, seems_undirected
from torch_geometric_signed.io.columns import as_numbers, signed_graph, split_columns
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.tasks import SignTask
from torch_geometric_signed.tasks.calibration import Calibration
from torch_geometric_signed.train import Predictor
from torch_geometric_signed.transforms import CoalesceSigned, ToUndirectedSigned

# Two isolated nodes stand for an unknown source and an unknown target.
_SPARE_NODES = 2


class LinkSignClassifier(ClassifierMixin, GraphEstimator):
    """Predict whether links are positive or negative, from the signs of the other links.

    Args:
        model: A model's name or a :class:`Recipe`; by default our own GNN.
        undirected: Whether (u, v) and (v, u) are the same link. By default, whether nearly every
            edge comes with a reverse edge of the same sign.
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
        feature_names_in_: The headings of the sources and the targets, if ``X`` had any.
        undirected_: Whether the links were taken to be undirected.
        zero_: What the label 0 meant in training: ``"negative"``, ``"neutral"`` or ``"unseen"``.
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

    task, roles = SignTask(), ("source", "target")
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
            data, names, zero = X, None, None
        elif y is None:
            raise ValueError("The signs 'y' are missing")
        else:
            source, target = split_columns(X, "X", *self.roles)
            check_not_sliced(len(source), features=features)
            names = headings_of(X) and [source.name, target.name]
            zero = meaning_of_zero(as_numbers(y, "y", len(source)))
            edge_sign = torch.from_numpy(label_signs(y, "y", len(source), zero))
            data = signed_graph(source, target, edge_sign, weight, time)
        data = checked_signed_graph(data if features is None else with_features(data, features))
        zero = zero or ("neutral" if (data.edge_sign == 0).any() else "unseen")
        if "edge_time" in data and not has_usable_times(data):
            warnings.warn(
                "Over a third of the links share one time, which is too coarse to learn to predict "
                "later links; the times only order repeats",
                stacklevel=2,
            )
            data.edge_recorded, data.edge_time = data.edge_time, None
        undirected = seems_undirected(data) if self.undirected is None else self.undirected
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
        self._feature_names, self.zero_ = names, zero
        self._note_unused(weights=weight)
        self.classes_ = np.array([-1, 1])
        if zero == "negative":
            self.classes_ = np.unique(np.asarray(y.cpu() if isinstance(y, Tensor) else y))
        self.calibration_ = Calibration()
        if validation is not None:
            pairs, logit, sign = validation
            if undirected:  # Both orders of a link are among the pairs.
                logit = pd.Series(logit).groupby(pair_keys(pairs, False).numpy()).transform("mean")
                logit = np.asarray(logit)
            self.calibration_ = self.task.calibrate(logit, sign)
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
        columns = self._columns(X)
        if graph is not None and not self.model_.reads_graph:
            raise ValueError(f"The model {self.model_name_!r} cannot predict from another 'graph'")
        graph = X if graph is None and isinstance(X, Data) else graph
        ids, predictor = (self.ids_, self.predictor_) if graph is None else self._other_graph(graph)
        ends = enumerate(zip(columns, self.roles, strict=True))
        pairs = torch.stack([node_numbers(c, ids, role, len(ids) + k) for k, (c, role) in ends])
        positive = self.calibration_.probability(self._logit(predictor, pairs))
        return np.stack([1 - positive, positive], axis=1)

    def predict(self, X: ArrayLike | Data, *, graph: Data | None = None) -> np.ndarray:
        """Return each link's class, by the threshold that was chosen on validation data."""
        positive = self.predict_proba(X, graph=graph)[:, 1]
        return self.classes_[(positive >= self.calibration_.threshold).astype(int)]

    def evaluate(
        self, X: ArrayLike | Data, y: ArrayLike | None = None, *, time: ArrayLike | None = None
    ) -> dict[str, float]:
        """Return :func:`~torch_geometric_signed.train.sign_metrics` on held-out links.

        Neutral links are left out. So are links that the model holds already, and a warning says
        how many; a repeat with a later time is a new link.

        Args:
            X: As in :meth:`predict_proba`.
            y: The true labels, in which 0 means what it did in training; a graph's are its
                ``edge_label``.
            time: The links' times; a graph's are its ``edge_label_time``.
        """
        sign, rows = self._scored(X, y, time)
        return self._scores(sign[rows], self.predict_proba(X)[rows, 1])

    def baseline(
        self, X: ArrayLike | Data, y: ArrayLike | None = None, *, time: ArrayLike | None = None
    ) -> dict[str, float]:
        """Return :meth:`evaluate` for a model that gives every link the training links' odds."""
        sign, rows = self._scored(X, y, time)
        return self._baseline(sign[rows])

    def score(
        self,
        X: ArrayLike | Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return the share of right signs among the rows that :meth:`evaluate` would score.

        Training rows alone are scored too, for scikit-learn's learning curves, with a warning.
        """
        sign, rows = self._scored(X, y, None, may_all_be_held=True)
        is_right = (self.predict(X) == self.classes_[1]) == (sign > 0)
        weight = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(is_right[rows], weights=weight))

    def _scored(
        self, X: Any, y: Any, time: Any, may_all_be_held: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the true signs, and a mask of the rows to score."""
        name, length = "y", len(self._columns(X)[0])
        if y is None and isinstance(X, Data):
            name, y = "edge_label", X.edge_label
            refuse_existence_labels(y)
        sign = label_signs(y, name, length, self.zero_)
        rows = self._rows_to_score(X, time, may_all_be_held) & (sign != 0)
        if not rows.any():
            raise ValueError("There is no row to score: all new rows are neutral")
        return sign, rows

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
        z = self.predictor_.model_on_graph_device().embeddings(self.predictor_.summary)[
            :-_SPARE_NODES
        ]
        return pd.DataFrame(z.cpu().numpy(), index=self.ids_.ids)

    def _scores(self, sign: np.ndarray, positive: np.ndarray) -> dict[str, float]:
        return self.task.metrics(sign, positive, self.calibration_.threshold)

    def _baseline(self, sign: np.ndarray) -> dict[str, float]:
        share = int((self.graph_.edge_sign > 0).count_nonzero()) / self.graph_.num_edges
        return self.task.metrics(sign, np.full(len(sign), share))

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
        if "edge_time" not in self.graph_:
            graph.edge_recorded, graph.edge_time = graph.get("edge_time"), None
        if "x" in graph and "x" in self.graph_ and graph.x.size(1) != self.graph_.x.size(1):
            raise ValueError(f"'x' must have {self.graph_.x.size(1)} columns")
        if self.model_.inductive:
            for name in ("x", "edge_weight", "edge_time"):
                if name not in self.graph_:
                    graph[name] = None
                elif name not in graph:
                    raise ValueError(f"The model was trained with '{name}', which the graph lacks")
            graph = _model_graph(graph, self.undirected_, self.feature_scaling_)
        else:  # The model knows only the nodes that it was trained on.
            number, ids = self.ids_.lookup(ids.ids), self.ids_
            x, graph.edge_index = self._with_features_of(graph, number), number[graph.edge_index]
            graph = keep_edges(graph, known_edges(graph.edge_index, "links"))
            graph.num_nodes, graph.x = len(ids), None
            graph = _model_graph(graph, self.undirected_, None)
            graph.x = x
            if not self.model_.reads_graph and graph.num_edges != self.graph_.num_edges:
                message = "predicts from its training links, and not from those of this graph"
                warnings.warn(f"The model {self.model_name_!r} {message}", stacklevel=3)
        return ids, Predictor(
            self.model_, graph.to(self.graph_.edge_index.device), self.predictor_.batching
        )

    def _with_features_of(self, graph: Data, number: Tensor) -> Tensor | None:
        """Return the training features, with the graph's own for the nodes that it has."""
        if graph.x is None or self.feature_scaling_ is None:
            return self.graph_.x
        centre, spread = self.feature_scaling_
        x, is_known = self.graph_.x.cpu().clone(), number >= 0
        x[number[is_known]] = (graph.x[is_known] - centre) / spread
        return x

    @property
    def id_maps_(self) -> tuple[IdMap, IdMap]:
        return self.ids_, self.ids_

    def _facts(self, data: Data) -> dict[str, Any]:
        sizes = {"num_nodes": data.num_nodes, "feature_channels": data.num_node_features}
        return sizes | {"weights": "edge_weight" in data, "times": "edge_time" in data}

    def _fitted(self) -> dict[str, Any]:
        return {
            "ids": self.ids_.stored(),
            "undirected": self.undirected_,
            "classes": self.classes_.tolist(),
            "zero": self.zero_,
            "calibration": self.calibration_,
            "feature_scaling": self.feature_scaling_,
        }

    def _restore(self, content: dict[str, Any]) -> None:
        self.ids_, self.undirected_ = IdMap(content["ids"]), content["undirected"]
        self.classes_ = np.array(content["classes"])
        self.zero_ = content.get("zero", "negative" if self.classes_[0] == 0 else "unseen")
        self.calibration_ = Calibration(*content["calibration"])
        self.feature_scaling_ = content["feature_scaling"]


def _model_graph(data: Data, undirected: bool, scaling: Tensor | None) -> Data:
    """Return one signed edge for each pair, with the spare nodes and without ids."""
    if "edge_recorded" in data:
        data = keep_edges(
            data, last_of_repeats(data.edge_index, data.edge_recorded, not undirected)
        )
    data = (ToUndirectedSigned() if undirected else CoalesceSigned())(data)
    data = keep_edges(data, data.edge_sign != 0)
    data.node_id, data.num_nodes = None, data.num_nodes + _SPARE_NODES
    if scaling is not None:
        data.x = pad((data.x - scaling[0]) / scaling[1], (0, 0, 0, _SPARE_NODES))
    return data
