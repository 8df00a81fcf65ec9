import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.estimators.base import AnyPath, GraphEstimator, run
from torch_geometric_signed.estimators.inputs import (
    check_links_reach_raters,
    check_not_sliced,
    checked_rating_graph,
    link_table,
)
from torch_geometric_signed.estimators.labels import refuse_existence_labels
from torch_geometric_signed.estimators.pairs import headings_of, known_edges, node_numbers
from torch_geometric_signed.estimators.ranking import Ranker
from torch_geometric_signed.estimators.recipes import RATING_MODELS, Recipe
from torch_geometric_signed.graph import LINKS, RATES, WRITES, signed_adjacency
from torch_geometric_signed.io.columns import (
    as_numbers,
    rating_graph,
    split_columns,
)
from torch_geometric_signed.io.ids import IdMap, as_ids
from torch_geometric_signed.tasks import RatingTask
from torch_geometric_signed.train import Predictor


class SocialRecommender(RegressorMixin, GraphEstimator):
    """Predict ratings from other ratings and from whom the users trust and distrust.

    Args:
        model: A model's name or a :class:`Recipe`; by default our own GNN.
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
        feature_names_in_: The headings of the users and the items, if ``X`` had any.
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

    task, roles = RatingTask(), ("user", "item")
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
        links: ArrayLike | Data | None = None,
        authors: ArrayLike | None = None,
        time: ArrayLike | None = None,
        checkpoint: AnyPath | None = None,
        map_folder: AnyPath | None = None,
    ) -> Self:
        """Learn from ratings. Of a repeated rating or link, the latest counts, or else the last.

        Args:
            X: ``[n, 2]`` user and item ids, or a rating graph that holds everything else too.
            y: The ratings.
            links: ``[m, 3]`` truster, trustee and sign; ``[m, 2]`` if all are positive; or a
                signed graph.
            authors: ``[k, 2]`` item and the user who wrote it.
            time: When each rating was given. It orders repeats, and the model does not see it.
            checkpoint: A file that is written during training, and resumed if it exists.
            map_folder: Keep the graph in memory-mapped files there, which ranks share.
        """
        if isinstance(X, HeteroData):
            if not (y is None and links is None and authors is None and time is None):
                raise ValueError("A graph brings its own ratings, links and authors: pass it alone")
            data, names = X, None
        elif y is None:
            raise ValueError("The ratings 'y' are missing")
        else:
            user, item = split_columns(X, "X", *self.roles)
            check_not_sliced(len(user), links=links, authors=authors)
            names, tables = headings_of(X) and [user.name, item.name], {}
            if links is not None:
                tables["links"] = link_table(links)
            if authors is not None:
                tables["authors"] = split_columns(authors, "authors", "item", "author")
            data = rating_graph(user, item, y, time, **tables)

        graph, (users, items) = _model_graph(data)
        check_links_reach_raters(graph)
        rating = graph[RATES].rating
        # One learning rate then suits every rating scale.
        scale = float(rating.std(correction=0)) or 1.0
        graph[RATES].rating = rating / scale

        validation = self._train(graph, False, checkpoint, map_folder)
        self.users_, self.items_, self.scale_ = users, items, scale
        self._feature_names = names
        self._note_unused(authors=authors)
        if links is not None and not self.model_.reads_links:
            self._note_unused(links=links)
        self.rating_range_ = (_as_typed(rating.min()), _as_typed(rating.max()))
        if validation is not None:
            _, output, truth = validation
            self.validation_scores_ = self.task.metrics(truth * scale, self._unscaled(output))
            self.validation_baseline_ = self._baseline(truth * scale)
        return self

    def predict(self, X: ArrayLike | HeteroData) -> np.ndarray:
        """Return a rating for each pair, within the range of the training ratings.

        Args:
            X: ``[n, 2]`` user and item ids, where an unknown id counts as a user or item without
                ratings. Or a graph with the pairs in its ratings' ``edge_label_index``, whose
                ratings, links and authors then take the place of the training data.
        """
        columns, maps, predictor = self._columns(X), self.id_maps_, self.predictor_
        if isinstance(X, HeteroData) and "rating" in X[RATES]:
            maps, predictor = self._other_graph(X)
        ends = zip(columns, maps, self.roles, strict=True)
        pairs = torch.stack([node_numbers(c, ids, role, len(ids)) for c, ids, role in ends])
        return self._unscaled(run(predictor, pairs))

    def evaluate(
        self,
        X: ArrayLike | HeteroData,
        y: ArrayLike | None = None,
        *,
        time: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Return the ``mae`` and ``rmse`` on held-out ratings.

        Ratings that the model holds already are left out, and a warning says how many; a repeat
        with a later time is a new rating.

        Args:
            X: As in :meth:`predict`.
            y: The true ratings; a graph's are its ``edge_label``.
            time: The ratings' times; a graph's are its ``edge_label_time``.
        """
        truth, rows = self._scored(X, y, time)
        return self.task.metrics(truth[rows], self.predict(X)[rows])

    def baseline(
        self,
        X: ArrayLike | HeteroData,
        y: ArrayLike | None = None,
        *,
        time: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Return :meth:`evaluate` for a model that always predicts the mean training rating."""
        truth, rows = self._scored(X, y, time)
        return self._baseline(truth[rows])

    def score(
        self,
        X: ArrayLike | HeteroData,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return R² on the rows that :meth:`evaluate` would score.

        Training rows alone are scored too, for scikit-learn's learning curves, with a warning.
        """
        truth, rows = self._scored(X, y, None, may_all_be_held=True)
        weight = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(r2_score(truth[rows], self.predict(X)[rows], sample_weight=weight))

    def _scored(
        self, X: Any, y: Any, time: Any, may_all_be_held: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the true ratings, and a mask of the rows to score."""
        length = len(self._columns(X)[0])
        if y is None and isinstance(X, HeteroData):
            refuse_existence_labels(y := X[RATES].edge_label)
        return as_numbers(y, "y", length).numpy(), self._rows_to_score(X, time, may_all_be_held)

    def recommend(self, users: Any, k: int = 10) -> pd.DataFrame:
        """Return each user's ``k`` best items that they have not rated, or as many as are left.

        Items come from what alike and trusted users liked, so a user with only links gets their
        friends' favourites, and an unknown user gets well-liked items.

        Args:
            users: One id, or any collection of them.
            k: The length of a list.

        Returns:
            ``user``, ``item``, the ``score`` that ranks a user's items, and the predicted
            ``rating``; in the order of ``users``, best first.
        """
        check_is_fitted(self)
        if not isinstance(k, (int, np.integer)) or k < 1:
            raise ValueError(f"'k' must be a positive whole number, got {k!r}")
        ids = as_ids(_listed(users))
        number = node_numbers(ids, self.users_, "user", len(self.users_))
        number = number.to(self.graph_[RATES].rating.device)
        blocks = list(Ranker(self.graph_, self.predictor_).top(number, k, len(self.items_)))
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
        layer, links = self.model_.reconstruct, signed_adjacency(self.graph_)
        if layer is None:
            raise ValueError(f"The model {self.model_name_!r} does not reconstruct links")
        tastes = self.predictor_.model_on_graph_device().tastes(self.predictor_.summary)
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
        return self.task.metrics(truth, float(self.graph_[RATES].rating.mean()) * self.scale_)

    def _other_graph(self, data: HeteroData) -> tuple[tuple[IdMap, IdMap], Predictor]:
        graph, maps = _model_graph(data)
        graph[RATES].rating = graph[RATES].rating / self.scale_
        for edge_type in (LINKS, WRITES):
            is_given, is_trained = (edge_type in g.edge_types for g in (graph, self.graph_))
            if is_trained and not is_given:
                raise ValueError(f"The model was trained with {edge_type}, which the graph lacks")
            if is_given and not is_trained:
                warnings.warn(f"The model was trained without {edge_type}", stacklevel=3)
                del graph[edge_type]
        if not self.model_.inductive:  # It knows only the users and items that it was trained on.
            numbers = {}
            for kind, own, known in zip(self.roles, maps, self.id_maps_, strict=True):
                numbers[kind], graph[kind].num_nodes = known.lookup(own.ids), len(known) + 1
            kept, maps = {}, self.id_maps_
            for edge_type, store in graph.edge_items():
                ends = zip(edge_type[::2], store.edge_index, strict=True)
                store.edge_index = torch.stack([numbers[kind][end] for kind, end in ends])
                kept[edge_type] = known_edges(store.edge_index, f"{edge_type} edges")
            graph = graph.edge_subgraph(kept)
        graph = graph.to(self.graph_[RATES].rating.device)
        return maps, Predictor(self.model_, graph, self.predictor_.batching)

    def _check_model(self, model: Any, data: HeteroData) -> None:
        if model.needs_links and LINKS not in data.edge_types:
            raise ValueError(
                f"{type(model).__name__} learns from links, and there are none. Pass them, or an "
                "empty list of links to fit a plain factorisation"
            )

    @property
    def id_maps_(self) -> tuple[IdMap, IdMap]:
        return self.users_, self.items_

    def _facts(self, data: HeteroData) -> dict[str, Any]:
        sizes = {"num_users": data["user"].num_nodes, "num_items": data["item"].num_nodes}
        return sizes | {"links": LINKS in data.edge_types, "authors": WRITES in data.edge_types}

    def _fitted(self) -> dict[str, Any]:
        ids = {"users": self.users_.stored(), "items": self.items_.stored()}
        return ids | {"scale": self.scale_, "rating_range": self.rating_range_}

    def _restore(self, content: dict[str, Any]) -> None:
        self.users_, self.items_ = IdMap(content["users"]), IdMap(content["items"])
        self.scale_, self.rating_range_ = content["scale"], tuple(content["rating_range"])


def _model_graph(data: HeteroData) -> tuple[HeteroData, tuple[IdMap, IdMap]]:
    """Return the checked graph, with an isolated user and item that stand for unknown ids."""
    graph = checked_rating_graph(data)
    for kind in ("user", "item"):
        graph[kind].num_nodes += 1
    return graph, (IdMap.of_nodes(data["user"]), IdMap.of_nodes(data["item"]))


def _listed(users: Any) -> Any:
    """Return one id, or any flat collection of ids, as a sequence."""
    if hasattr(users, "tolist"):
        users = users.tolist()
    is_table = isinstance(users, pd.DataFrame)
    users = list(users) if is_list_like(users) else [users]
    if is_table or any(isinstance(user, list | set) for user in users):
        raise ValueError("'users' must be one id or a flat collection of ids, not a table")
    return users


def _as_typed(value: Tensor) -> float:
    """Return the shortest decimal of a 32-bit float: 0.1, not 0.10000000149."""
    return float(str(np.float32(value.item())))
