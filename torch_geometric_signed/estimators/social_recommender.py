from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_signed.estimators.base import AnyPath, GraphEstimator, run
from torch_geometric_signed.estimators.inputs import checked_rating_graph
from torch_geometric_signed.estimators.ranking import Ranker
from torch_geometric_signed.estimators.recipes import RATING_MODELS, Recipe
from torch_geometric_signed.graph import LINKS, RATES, WRITES
from torch_geometric_signed.io.columns import (
    as_numbers,
    as_signs,
    label_pairs,
    rating_graph,
    split_columns,
)
from torch_geometric_signed.io.ids import IdMap, as_ids
from torch_geometric_signed.nn.models.base import link_adjacency
from torch_geometric_signed.train import rating_metrics


class SocialRecommender(RegressorMixin, GraphEstimator):
    """Predict ratings from other ratings and from whom the users trust and distrust.

    Args:
        model: A model's name or a :class:`Recipe`; by default our most accurate one.
        model_options: Arguments of the model's class.
        train_options: Fields of :class:`~torch_geometric_signed.train.TrainSettings`.
        validation_share: The share of the ratings that decides when to stop.
        batch_size: The most pairs in a mini-batch, which runs on a sample of the graph; under
            ``torchrun``, for each rank. ``None`` uses the whole graph, and ``"auto"`` does so
            unless it would not fit.
        device: By default, a GPU if there is one.
        verbose: Show a progress bar when standard error is a terminal.
        random_state: Makes fits repeatable.

    Attributes:
        rating_range_: The lowest and highest training rating, which bound all predictions.
        validation_scores_: :meth:`evaluate` on the validation ratings; empty if there were none.
        validation_baseline_: :meth:`baseline` on the same ratings.
        batch_size_: The size of the mini-batches, or ``None`` if the whole graph was used.
        history_: The losses during training, in units of the ratings' variance.
        model_: The trained torch module.

    Example:
        >>> seen = [["ann", "Up"], ["ann", "Heat"], ["bo", "Up"]]
        >>> rec = SocialRecommender(train_options={"steps": 5})
        >>> rec.fit(seen, [5, 2, 4], links=[["bo", "ann", 1]]).predict([["bo", "Heat"]]).shape
        (1,)
    """

    task = "ratings"
    recipes = RATING_MODELS

    def __init__(
        self,
        model: str | Recipe | None = None,
        *,
        model_options: dict[str, Any] | None = None,
        train_options: dict[str, Any] | None = None,
        validation_share: float = 0.1,
        batch_size: int | str | None = "auto",
        device: str | None = None,
        verbose: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.model_options = model_options
        self.train_options = train_options
        self.validation_share = validation_share
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike | HeteroData,
        y: ArrayLike | None = None,
        *,
        links: ArrayLike | None = None,
        authors: ArrayLike | None = None,
        checkpoint: AnyPath | None = None,
        map_folder: AnyPath | None = None,
    ) -> Self:
        """Learn from ratings. Of a repeated rating or link, the last counts.

        Args:
            X: ``[n, 2]`` user and item ids, or a rating graph that holds everything else too.
            y: The ratings.
            links: ``[m, 3]`` truster, trustee and sign.
            authors: ``[k, 2]`` item and the user who wrote it.
            checkpoint: A file that is written during training, and resumed if it exists.
            map_folder: Keep the graph in memory-mapped files there, which ranks share.
        """
        if isinstance(X, HeteroData):
            if not (y is None and links is None and authors is None):
                raise ValueError("A graph brings its own ratings, links and authors: pass it alone")
            data = X
        elif y is None:
            raise ValueError("The ratings 'y' are missing")
        else:
            tables = {}
            if links is not None:
                *ends, sign = split_columns(links, "links", "source", "target", "sign")
                tables["links"] = [*ends, as_signs(sign, "links", len(sign))]
            if authors is not None:
                tables["authors"] = split_columns(authors, "authors", "item", "author")
            user, item = split_columns(X, "X", "user", "item")
            data = rating_graph(user, item, y, None, **tables)

        graph = checked_rating_graph(data)
        users, items = IdMap.of_nodes(data["user"]), IdMap.of_nodes(data["item"])
        for kind in ("user", "item"):
            graph[kind].num_nodes += 1  # An isolated node stands for every unknown id.
        rating = graph[RATES].rating
        # One learning rate then suits every rating scale.
        scale = float(rating.std(correction=0)) or 1.0
        graph[RATES].rating = rating / scale

        validation = self._train(graph, False, checkpoint, map_folder)
        self.users_, self.items_, self.scale_ = users, items, scale
        self.rating_range_ = (_as_typed(rating.min()), _as_typed(rating.max()))
        if validation is not None:
            _, output, truth = validation
            self.validation_scores_ = rating_metrics(truth * scale, self._unscaled(output))
            self.validation_baseline_ = self._baseline(truth * scale)
        return self

    def predict(self, X: ArrayLike | HeteroData) -> np.ndarray:
        """Return a rating for each pair, within the range of the training ratings.

        Args:
            X: ``[n, 2]`` user and item ids, where an unknown id counts as a user or item without
                ratings; or a graph with the pairs in its ratings' ``edge_label_index``.
        """
        check_is_fitted(self)
        if isinstance(X, HeteroData):
            user, item = label_pairs(X)
        else:
            user, item = split_columns(X, "X", "user", "item")
        pairs = (
            self.users_.lookup(user, len(self.users_)),
            self.items_.lookup(item, len(self.items_)),
        )
        return self._unscaled(run(self._predictor, torch.stack(pairs)))

    def evaluate(self, X: ArrayLike | HeteroData, y: ArrayLike | None = None) -> dict[str, float]:
        """Return the ``mae`` and ``rmse`` on held-out ratings; a graph's are its ``edge_label``."""
        return rating_metrics(_labels(X, y), self.predict(X))

    def baseline(self, X: ArrayLike | HeteroData, y: ArrayLike | None = None) -> dict[str, float]:
        """Return :meth:`evaluate` for a model that always predicts the mean training rating."""
        check_is_fitted(self)
        return self._baseline(_labels(X, y))

    def recommend(self, users: Any, k: int = 10) -> pd.DataFrame:
        """Return each user's ``k`` best items that they have not rated, or as many as are left.

        Items come from what alike and trusted users liked, so a user with only links gets their
        friends' favourites, and an unknown user gets well-liked items.

        Returns:
            ``user``, ``item``, the ``score`` that ranks a user's items, and the predicted
            ``rating``; in the order of ``users``, best first.
        """
        check_is_fitted(self)
        if not isinstance(k, (int, np.integer)) or k < 1:
            raise ValueError(f"'k' must be a positive whole number, got {k!r}")
        ids = as_ids([users] if np.ndim(users) == 0 else users)
        number = self.users_.lookup(ids, len(self.users_)).to(self.graph_[RATES].rating.device)
        blocks = list(Ranker(self.graph_, self._predictor).top(number, k, len(self.items_)))
        user, item, score, rating = (
            torch.cat([block[column] for block in blocks] or [number]).cpu().numpy()
            for column in range(4)
        )
        columns = {"user": ids[user], "item": self.items_.ids[item], "score": score}
        return pd.DataFrame(columns | {"rating": self._unscaled(rating.astype(float))})

    @torch.no_grad()
    def reconstruction(self) -> pd.DataFrame:
        """Return how the model judges each link.

        Returns:
            ``source``, ``target``, ``sign``, the ``similarity`` of the two users' tastes, and the
            ``relation``: similar, neutral or dissimilar. ``attrs["beta"]`` is the threshold.
        """
        check_is_fitted(self)
        layer, links = self.model_.reconstruct, link_adjacency(self.graph_)
        if layer is None:
            raise ValueError(f"The model {self.model_name_!r} does not reconstruct links")
        tastes = self._predictor.beside_the_graph().tastes(self._predictor.summary)
        relation = np.array(["dissimilar", "neutral", "similar"])
        table = pd.DataFrame(
            {
                "source": self.users_.ids[links.source.cpu().numpy()],
                "target": self.users_.ids[links.target.cpu().numpy()],
                "sign": links.edge_sign.cpu().numpy(),
                "similarity": layer.similarity(tastes, links).cpu().numpy(),
                "relation": relation[layer(tastes, links).cpu().numpy() + 1],
            }
        )
        table.attrs["beta"] = layer.beta
        return table

    def _unscaled(self, output: np.ndarray) -> np.ndarray:
        return np.clip(output * self.scale_, *self.rating_range_)

    def _baseline(self, truth: np.ndarray) -> dict[str, float]:
        return rating_metrics(truth, float(self.graph_[RATES].rating.mean()) * self.scale_)

    def _facts(self, data: HeteroData) -> dict[str, Any]:
        sizes = {"num_users": data["user"].num_nodes, "num_items": data["item"].num_nodes}
        return sizes | {"links": LINKS in data.edge_types, "authors": WRITES in data.edge_types}

    def _fitted(self) -> dict[str, Any]:
        ids = {"users": self.users_.stored(), "items": self.items_.stored()}
        return ids | {"scale": self.scale_, "rating_range": self.rating_range_}

    def _restore(self, content: dict[str, Any]) -> None:
        self.users_, self.items_ = IdMap(content["users"]), IdMap(content["items"])
        self.scale_, self.rating_range_ = content["scale"], tuple(content["rating_range"])


def _labels(X: Any, y: Any) -> np.ndarray:
    if not isinstance(X, HeteroData):
        return as_numbers(y, "y", len(X)).numpy()
    rates = X[RATES]
    truth = rates.edge_label if y is None else y
    return as_numbers(truth, "y", rates.edge_label_index.size(1)).numpy()


def _as_typed(value: Tensor) -> float:
    """Return the shortest decimal of a 32-bit float: 0.1, not 0.10000000149."""
    return float(str(np.float32(value.item())))
