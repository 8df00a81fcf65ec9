import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.estimators.backtest import backtest
from torch_geometric_signed.estimators.base import AnyPath
from torch_geometric_signed.estimators.explanation import explanation_table
from torch_geometric_signed.estimators.forecaster import Forecaster
from torch_geometric_signed.estimators.inputs import has_usable_times
from torch_geometric_signed.estimators.labels import (
    Zero,
    label_signs,
    meaning_of_zero,
    refuse_existence_labels,
)
from torch_geometric_signed.estimators.link_estimator import LinkEstimator
from torch_geometric_signed.estimators.new_links import check_unit, continued, timed_links
from torch_geometric_signed.estimators.node_scores import node_scores
from torch_geometric_signed.estimators.question import Question
from torch_geometric_signed.estimators.recipes import SIGN_MODELS
from torch_geometric_signed.graph import Graph, keep_edges
from torch_geometric_signed.io.columns import as_numbers
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.two_sided import end_maps
from torch_geometric_signed.nn.models import SignedPairGNN
from torch_geometric_signed.tasks import SignTask
from torch_geometric_signed.tasks.calibration import Calibration, best_threshold


class LinkSignClassifier(ClassifierMixin, LinkEstimator):
    """Predict whether links are positive or negative, from the signs of the other links.

    Args:
        model: A model's name or a :class:`Recipe`; by default our own GNN.
        undirected: Whether (u, v) and (v, u) are the same link. By default, whether nearly every
            edge comes with a reverse edge of the same sign.
        bipartite: Whether sources and targets are two kinds of node, so that source 7 is not target
            7. By default, whether the graph says so, or headings such as user and item do.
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
        bipartite_: Whether they were taken to join two sides.
        zero_: What the label 0 meant in training: ``"negative"``, ``"neutral"`` or ``"unseen"``.
        calibration_: The scaling of the probabilities, and the threshold of :meth:`predict`.
        validation_scores_: :meth:`evaluate` on the validation edges; empty if there were none.
        validation_baseline_: :meth:`baseline` on the same edges.
        batch_size_: The size of the mini-batches, or ``None`` if the whole graph was used.
        forecaster_: The history of a timed default model and the models that read it, or ``None``.
        history_: The losses during training.
        model_: The trained torch module.

    Example:
        >>> pairs = [["ann", "bo"], ["bo", "cy"], ["cy", "ann"], ["ann", "di"], ["bo", "di"]]
        >>> clf = LinkSignClassifier(train_options={"steps": 5}).fit(pairs, [1, 1, 1, -1, -1])
        >>> clf.predict_proba([["cy", "di"]]).shape
        (1, 2)
    """

    task, recipes = SignTask(), SIGN_MODELS
    forecaster_: Forecaster | None

    def fit(
        self,
        X: ArrayLike | Graph,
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
            time: When each link was made, as numbers, dates or ISO text. The default model then
                learns to forecast later links too, and other models learn only that.
            features: Numbers that describe the nodes, indexed by id.
            checkpoint: A file that is written during training, and resumed if it exists.
            map_folder: Keep the graph in memory-mapped files there, which ranks share.
        """
        data, names = self._training_links(X, y, features, time, weight=weight)
        zero: Zero = "neutral" if (data.edge_sign == 0).any() else "unseen"
        if y is not None:
            zero = meaning_of_zero(as_numbers(y, "y", data.num_edges))
        if "edge_time" in data and not has_usable_times(data):
            warnings.warn(
                "Over a third of the links share one time, which is too coarse to learn to predict "
                "later links; the times only order repeats",
                stacklevel=2,
            )
            data.edge_recorded, data.edge_time = data.edge_time, None
        timed = None
        if "edge_time" in data and self._recipe()[1].forecasts:
            timed = timed_links(data, self._is_undirected(data))
            data.edge_recorded, data.edge_time = data.edge_time, None
        validation = self._fit_links(data, checkpoint, map_folder)
        self._feature_names, self.zero_ = names, zero
        self._note_unused(weights=weight)
        self.classes_ = np.array([-1, 1])
        if zero == "negative":
            self.classes_ = np.unique(np.asarray(y.cpu() if isinstance(y, Tensor) else y))
        self.calibration_, self.forecaster_ = Calibration(), None
        sign = positive = np.empty(0)
        if validation is not None:
            _, logit, sign = validation
            self.calibration_ = self.task.calibrate(logit, sign)
            positive = self.calibration_.probability(logit)
        if timed is not None:
            self.forecaster_ = Forecaster.of(
                timed, self.undirected_, self.graph_.x, self.model_arguments_
            )
            settings = self._asked_settings(self._recipe()[1])
            positive, sign = self.forecaster_.fit(settings, self.validation_share, self._seed)
        if len(sign):
            self.calibration_ = self.calibration_._replace(threshold=best_threshold(positive))
            self.validation_scores_ = self._scores(sign, positive)
            self.validation_baseline_ = self._baseline(sign)
        return self

    def update(
        self,
        X: ArrayLike | Graph,
        y: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Self:
        """Take in new links and nodes without training. The arguments are those of :meth:`fit`.

        Links that the model holds already change nothing, and late ones are put in their place.
        """
        links = self._update(X, y, weight, time)
        if self.forecaster_ is not None:
            self.forecaster_.history.update(links.take(links.sign != 0))
        return self

    def predict_proba(
        self, X: ArrayLike | Graph, *, time: ArrayLike | None = None, graph: Graph | None = None
    ) -> np.ndarray:
        """Return ``[n, 2]``: the probabilities that each link is negative and positive.

        Args:
            X: ``[n, 2]`` ids; an unknown id counts as a node without links. Or a graph with its
                pairs in ``edge_label_index``, whose edges then serve as ``graph``.
            time: For a timed model, when the links are made; by default now. From the time of the
                latest link on they are forecast, and before it they are filled in.
            graph: The links to predict from, in place of the model's own. If they begin later than
                a timed model's history, they are added to it for this call.
        """
        asked = self._question(X, time, graph)
        logit = np.empty(len(asked.time))
        if asked.forecaster is not None:
            logit[asked.is_forecast] = asked.forecaster(*asked.forecasts())
        if not asked.is_forecast.all():
            output = self._outputs(asked.predictor(), asked.pairs[:, ~asked.is_forecast])
            logit[~asked.is_forecast] = self.calibration_.logit(output)
        positive = expit(logit)
        return np.array([1 - positive, positive]).T

    def predict(
        self, X: ArrayLike | Graph, *, time: ArrayLike | None = None, graph: Graph | None = None
    ) -> np.ndarray:
        """Return each link's class, by the threshold that was chosen on validation data."""
        positive = self.predict_proba(X, time=time, graph=graph)[:, 1]
        return self.classes_[(positive >= self.calibration_.threshold).astype(int)]

    def explain(self, X: ArrayLike | Graph, *, time: ArrayLike | None = None) -> pd.DataFrame:
        """Split each pair's logit into named parts that add up to it.

        Returns:
            A row for each pair and part, indexed by the pair's position in ``X``, with the columns
            ``source``, ``target``, ``part``, ``logit`` and ``facts``. A part below 0 speaks for a
            negative link.
        """
        asked = self._question(X, time, None)
        if not self.can_explain:
            raise ValueError(f"The model {self.model_name_!r} has no parts; see 'evidence'")
        return explanation_table(asked, self._columns(X), self.calibration_, self.undirected_)

    @property
    def can_explain(self) -> bool:
        """Whether the fitted model is one whose logit :meth:`explain` can split."""
        return isinstance(self.model_, SignedPairGNN)

    def node_scores(self) -> pd.DataFrame:
        """Return how each node is judged and how it judges, indexed by id.

        ``risk`` is the probability that the next link that it receives is negative, and
        ``harshness`` that the next one that it gives is. Four more columns count its links.
        """
        check_is_fitted(self)
        table = node_scores(self.graph_, self.forecaster_)[: len(self.ids_)]
        table = table.set_axis(self.ids_.ids.rename("node"))
        if self.bipartite_:
            is_target = table.index.str.startswith("target:")
            table.loc[~is_target, "risk"] = table.loc[is_target, "harshness"] = np.nan
        return table

    def backtest(
        self,
        X: ArrayLike | Graph,
        y: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
        every: str | float | None = "1D",
    ) -> pd.DataFrame:
        """Predict each period of later links, and then take it in. The model stays as it is.

        Args:
            X: With ``y``, ``weight`` and ``time``, as in :meth:`update`. Links that the model holds
                and links from before its latest one are not scored.
            every: The length of a period, such as ``"1D"`` or ``"6h"``, or a number in the unit of
                the times. With ``None`` each moment is a period.

        Returns:
            For each period its ``links``, their ``negative`` share and the ``expected`` one, and
            the ``auc`` and ``log_loss`` of the model and of the simple ``rule_`` that goes by the
            target's recent links. ``attrs["overall"]`` has the same for all links together.
        """
        check_is_fitted(self)
        if self.forecaster_ is None:
            raise ValueError("A backtest needs the default model, fitted with times")
        columns, new = self._new_links(X, y, weight, time)
        new = self._numbered(new, columns, end_maps(IdMap(self.ids_.ids), self.bipartite_))
        return backtest(self.forecaster_, new, every)

    def evaluate(
        self, X: ArrayLike | Graph, y: ArrayLike | None = None, *, time: ArrayLike | None = None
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
        positive = self.predict_proba(X, time=None if self.forecaster_ is None else time)[:, 1]
        return self._scores(sign[rows], positive[rows])

    def baseline(
        self, X: ArrayLike | Graph, y: ArrayLike | None = None, *, time: ArrayLike | None = None
    ) -> dict[str, float]:
        """Return :meth:`evaluate` for a model that gives every link the training links' odds."""
        sign, rows = self._scored(X, y, time)
        return self._baseline(sign[rows])

    def score(
        self,
        X: ArrayLike | Graph,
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
        if y is None and isinstance(X, Data | HeteroData):
            name, y = "edge_label", self._given(X).edge_label
            refuse_existence_labels(y)
        sign = label_signs(y, name, length, self.zero_)
        rows = self._rows_to_score(X, time, may_all_be_held) & (sign != 0)
        if not rows.any():
            raise ValueError("There is no row to score: all new rows are neutral")
        return sign, rows

    def _question(self, X: Any, time: Any, graph: Graph | None) -> Question:
        context, forecaster = self._context(X, graph), self.forecaster_
        if forecaster is None and time is not None:
            raise ValueError("'time' needs the default model, fitted with times by this release")
        if forecaster is not None and context is not None:
            context = continued(
                context, forecaster.history, self.graph_, self.ids_, self.feature_scaling_
            )
        ids, other = self.ids_, None
        if context is not None:
            ids, other = self._on_graph(context)
            if forecaster is not None:
                timed = timed_links(context, self.undirected_)
                forecaster = forecaster.with_links(timed, other.data.x)
        pairs = self._pairs(X, ids, is_live=forecaster is not None)
        if time is None and forecaster is not None and isinstance(X, Data | HeteroData):
            time = self._given(X).get("edge_label_time")
        time = None if time is None else self._times(time, pairs.size(1))
        return Question.of(pairs, time, lambda: other or self.predictor_, forecaster)

    def _times(self, time: Any, length: int) -> np.ndarray:
        time = super()._times(time, length)
        if self.forecaster_ is not None:
            check_unit(time, self.forecaster_.history.latest_time)
        return time

    def _new_values(self, y: Any, weight: Any, length: int) -> tuple[np.ndarray, Any]:
        return label_signs(y, "y", length, self.zero_), weight

    def _scores(self, sign: np.ndarray, positive: np.ndarray) -> dict[str, float]:
        return self.task.metrics(sign, positive, self.calibration_.threshold)

    def _baseline(self, sign: np.ndarray) -> dict[str, float]:
        share = int((self.graph_.edge_sign > 0).count_nonzero()) / self.graph_.num_edges
        return self.task.metrics(sign, np.full(len(sign), share))

    def _labelled(self, y: Any, length: int, **given: Any) -> tuple[Tensor, Any]:
        zero = meaning_of_zero(as_numbers(y, "y", length))
        return torch.from_numpy(label_signs(y, "y", length, zero)), given["weight"]

    def _trainable(self, data: Data) -> Data:
        return keep_edges(data, data.edge_sign != 0)

    def _check_labels(self, data: Data) -> None:
        positive, negative = (int((data.edge_sign == sign).count_nonzero()) for sign in (1, -1))
        if not (positive and negative):
            raise ValueError(
                f"Learning needs both classes, but there are {positive} positive "
                f"and {negative} negative links"
            )

    def _fitted(self) -> dict[str, Any]:
        labels = {"classes": self.classes_.tolist(), "zero": self.zero_}
        stored = None if self.forecaster_ is None else self.forecaster_.stored()
        return super()._fitted() | labels | {"calibration": self.calibration_, "forecaster": stored}

    def _restore(self, content: dict[str, Any]) -> None:
        super()._restore(content)
        self.classes_ = np.array(content["classes"])
        self.zero_ = content.get("zero", "negative" if self.classes_[0] == 0 else "unseen")
        self.calibration_ = Calibration(*content["calibration"])
        stored = content.get("forecaster")
        self.forecaster_ = stored and Forecaster.restored(stored, self.undirected_, self.graph_.x)
