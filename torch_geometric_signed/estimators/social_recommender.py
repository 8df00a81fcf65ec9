import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.estimators import list_tables
from torch_geometric_signed.estimators.base import AnyPath, GraphEstimator, run
from torch_geometric_signed.estimators.inputs import (
    check_links_reach_raters,
    check_not_sliced,
)
from torch_geometric_signed.estimators.labels import refuse_existence_labels
from torch_geometric_signed.estimators.list_training import train_ranker
from torch_geometric_signed.estimators.pairs import (
    known_edges,
    node_numbers,
)
from torch_geometric_signed.estimators.ranking import Ranker, new_ranker
from torch_geometric_signed.estimators.rating_graphs import (
    as_ratings,
    grown,
    model_graph,
    rating_data,
)
from torch_geometric_signed.estimators.recipes import RATING_MODELS, Recipe
from torch_geometric_signed.graph import LINKS, RATES, WRITES, signed_adjacency
from torch_geometric_signed.io.columns import (
    as_frame,
    as_numbers,
)
from torch_geometric_signed.io.ids import IdMap, as_ids
from torch_geometric_signed.nn.models import ListRanker
from torch_geometric_signed.ops import SignedAdjacency
from torch_geometric_signed.tasks import ListTask, RatingTask
from torch_geometric_signed.train import Predictor, TrainSettings


class SocialRecommender(RegressorMixin, GraphEstimator):
    """Predict ratings and recommend items, from other ratings and from whom the users trust.

    Args:
        model: A model's name or a :class:`Recipe`; by default our own GNN.
        counts: Whether the ratings are counts, such as plays, so that none of them is a dislike.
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
        implicit_: Whether there were no ratings, but only pairs.
        rating_range_: The lowest and highest training rating, which bound all predictions.
        validation_scores_: :meth:`evaluate` on validation ratings, and on the lists of a share of
            the users for hidden likes; empty if there were too few.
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
    _list_model: ListRanker | None
    _ranker: Ranker | None

    def __init__(
        self,
        model: str | Recipe | None = None,
        *,
        counts: bool = False,
        model_options: dict[str, Any] | None = None,
        train_options: dict[str, Any] | None = None,
        validation_share: float = 0.1,
        batch_size: int | str | None = "auto",
        device: str | None = None,
        verbose: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.counts = counts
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
            y: The ratings, or words such as like and dislike. With ``None`` every pair is a like,
                and the model only recommends.
            links: ``[m, 3]`` truster, trustee and sign; ``[m, 2]`` if all are positive; or a
                signed graph.
            authors: ``[k, 2]`` item and the user who wrote it.
            time: When each rating was given. It orders repeats, and the model does not see it.
            checkpoint: A file that is written during training, and resumed if it exists.
            map_folder: Keep the graph in memory-mapped files there, which ranks share.
        """
        if not isinstance(X, HeteroData):
            check_not_sliced(len(as_frame(X)), links=links, authors=authors)
        data, names = rating_data(X, y, links, authors, time, None)
        graph, (users, items) = model_graph(data)
        implicit = bool(getattr(data, "implicit", False))
        if implicit and (self.model not in (None, "offsets") or self.counts):
            raise ValueError("The ratings 'y' are missing, which 'model' and 'counts' need")
        if self.counts and graph[RATES].rating.min() <= 0:
            raise ValueError("With 'counts', every count must be above 0")
        check_links_reach_raters(graph)
        rating = graph[RATES].rating
        # One learning rate then suits every rating scale.
        scale = float(rating.std(correction=0)) or 1.0
        graph[RATES].rating = rating / scale

        self.implicit_ = implicit
        validation = self._train(graph, False, checkpoint, map_folder)
        self.users_, self.items_, self.scale_ = users, items, scale
        self._feature_names = names
        self._note_unused(authors=authors)
        if links is not None and not self.model_.reads_links and not implicit:
            self._note_unused(links=links)
        self.rating_range_ = (_as_typed(rating.min()), _as_typed(rating.max()))
        if validation is not None and not implicit:
            _, output, truth = validation
            self.validation_scores_ = self.task.metrics(truth * scale, self._unscaled(output))
            self.validation_baseline_ = self._baseline(truth * scale)
        self._list_model, self._ranker = None, None
        # The papers' models are fitted for their ratings, and get their lists when first asked.
        if implicit or self.model_name_ == next(iter(self.recipes)):
            task, share = self._list_task(), self.validation_share
            self._list_model, scores, baseline = train_ranker(self.graph_, task, share, self._seed)
            self.validation_scores_ |= scores
            self.validation_baseline_ |= baseline
        return self

    def update(
        self,
        X: ArrayLike | HeteroData | None = None,
        y: ArrayLike | None = None,
        *,
        links: ArrayLike | Data | None = None,
        authors: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Self:
        """Take in new ratings, links, users and items without training; arguments as in ``fit``."""
        check_is_fitted(self)
        if X is None:
            X, y = [], y if self.implicit_ or y is not None else []
        new = rating_data(X, y, links, authors, time, self._feature_names)[0]
        if bool(getattr(new, "implicit", False)) != self.implicit_:
            how = "without" if self.implicit_ else "with"
            raise ValueError(f"The model was fitted {how} ratings, so new rows must come {how}")
        graph, maps = grown(self.graph_, self.id_maps_, new, self.scale_)
        if not self.model_.inductive and list(map(len, maps)) != list(map(len, self.id_maps_)):
            raise ValueError(f"The model {self.model_name_!r} takes no new ids; the default does")
        self._predictor, self._ranker = self._predictor_on(graph), None
        self.users_, self.items_ = maps
        return self

    def predict(self, X: ArrayLike | HeteroData) -> np.ndarray:
        """Return a rating for each pair, within the range of the training ratings.

        Args:
            X: ``[n, 2]`` user and item ids, where an unknown id counts as a user or item without
                ratings. Or a graph with the pairs in its ratings' ``edge_label_index``, whose
                ratings, links and authors then take the place of the training data.
        """
        columns, (maps, predictor) = self._columns(X), self._context(X)
        if self.implicit_:
            raise ValueError("The model was fitted without ratings, so it can only recommend")
        ends = zip(columns, maps, self.roles, strict=True)
        pairs = torch.stack([node_numbers(c, ids, role, len(ids)) for c, ids, role in ends])
        return self._unscaled(run(predictor, pairs))

    def evaluate(
        self,
        X: ArrayLike | HeteroData,
        y: ArrayLike | None = None,
        *,
        time: ArrayLike | None = None,
        k: int = 10,
    ) -> dict[str, float]:
        """Return the ``mae`` and ``rmse`` on held-out ratings, and the scores of the users' lists.

        ``recall`` and ``ndcg`` say how well each user's ``k`` items find their held-out likes.
        ``coverage`` is the share of all items that are on a list.

        Ratings that the model holds already are left out, and a warning says how many; a repeat
        with a later time is a new rating.

        Args:
            X: As in :meth:`predict`.
            y: The true ratings; a graph's are its ``edge_label``.
            time: The ratings' times; a graph's are its ``edge_label_time``.
            k: The length of a list.
        """
        truth, rows = self._scored(X, y, time)
        errors = {} if self.implicit_ else self.task.metrics(truth[rows], self.predict(X)[rows])
        return errors | self._list_scores(X, truth, rows, k, most_liked=False)

    def baseline(
        self,
        X: ArrayLike | HeteroData,
        y: ArrayLike | None = None,
        *,
        time: ArrayLike | None = None,
        k: int = 10,
    ) -> dict[str, float]:
        """Return :meth:`evaluate` for the mean training rating and the most-liked list."""
        truth, rows = self._scored(X, y, time)
        errors = {} if self.implicit_ else self._baseline(truth[rows])
        return errors | self._list_scores(X, truth, rows, k, most_liked=True)

    def score(
        self,
        X: ArrayLike | HeteroData,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return R² on the rows that :meth:`evaluate` would score, or without ratings the NDCG.

        Training rows alone are scored too, for scikit-learn's learning curves, with a warning.
        """
        truth, rows = self._scored(X, y, None, may_all_be_held=True)
        if self.implicit_ and sample_weight is None:
            return self._list_scores(X, truth, rows, 10, most_liked=False)["ndcg"]
        weight = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(r2_score(truth[rows], self.predict(X)[rows], sample_weight=weight))

    def _scored(
        self, X: Any, y: Any, time: Any, may_all_be_held: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the true ratings, and a mask of the rows to score."""
        length = len(self._columns(X)[0])
        if y is None and self.implicit_:
            y = np.ones(length)
        elif y is None and isinstance(X, HeteroData):
            y = X[RATES].edge_label
            if self.rating_range_ != (0, 1):  # Or they may well be likes and dislikes.
                refuse_existence_labels(y)
        truth = as_numbers(as_ratings(y), "y", length).numpy()
        return truth, self._rows_to_score(X, time, may_all_be_held)

    def recommend(
        self,
        users: Any,
        k: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Return each user's ``k`` best items that they have not rated, or as many as are left.

        A user with only links gets their friends' favourites, and an unknown user well-liked items.

        Args:
            users: One id, or any collection of them.
            k: The length of a list.
            candidates: The items to choose from; by default all.
            exclude: Items to leave out for everyone, or ``[n, 2]`` pairs of user and item.
            reasons: Add a column ``reason``, such as "liked by 3 people you trust".

        Returns:
            ``user``, ``item``, the ``score`` that ranks a user's items, and the predicted
            ``rating``; in the order of ``users``, best first.
        """
        ranker, maps = self.ranker_, self.id_maps_
        columns = list_tables.recommended(ranker, maps, users, k, candidates, exclude, reasons)
        return pd.DataFrame(columns | {"rating": self._unscaled(columns["rating"])}, copy=False)

    def similar_items(self, items: Any, k: int = 10) -> pd.DataFrame:
        """Return each ``item``, ``k`` ``similar`` ones that the same users like, and a score."""
        return list_tables.similar(self.ranker_, self.items_, items, k)

    def embeddings(self, kind: str = "item") -> pd.DataFrame:
        """Return a vector for each ``"item"`` or ``"user"``, whose products say who likes what."""
        check_choice("kind", kind, self.roles)
        vectors = self.ranker_.embeddings(of_users=kind == "user")
        return pd.DataFrame(vectors[:-1], (self.users_ if kind == "user" else self.items_).ids)

    @property
    def ranker_(self) -> Ranker:
        """What makes the lists. Unless the default model was fitted, it is trained on first use."""
        check_is_fitted(self)
        if self._ranker is None:
            self._ranker = self._ranker_on(self.predictor_)
        return self._ranker

    def _ranker_on(self, predictor: Predictor) -> Ranker:
        predict = None if self.implicit_ else partial(run, predictor)
        return Ranker(predictor.data, self._list_task(), self._trained_list_model(), predict)

    def _trained_list_model(self) -> ListRanker:
        if self._list_model is None:
            self._list_model = train_ranker(self.graph_, self._list_task(), 0, seed=0).model
        return self._list_model

    def _list_task(self) -> ListTask:
        rating = self.graph_[RATES].rating
        scale = float(rating.min()), float(rating.double().mean()), float(rating.max())
        return ListTask(None if self.counts else scale)

    def _list_scores(
        self, X: Any, truth: np.ndarray, rows: np.ndarray, k: int, most_liked: bool
    ) -> dict[str, float]:
        maps, predictor = self._context(X)
        ranker = self.ranker_ if predictor is self.predictor_ else self._ranker_on(predictor)
        rows = rows & (ranker.task.liking(torch.tensor(truth / self.scale_)) > 0.5).numpy()
        user, item = (as_ids(column)[rows] for column in self._columns(X))
        return list_tables.scores(ranker, maps, user, item, k, most_liked)

    @torch.no_grad()
    def reconstruction(self, *, shuffle: bool = False) -> pd.DataFrame:
        """Return how the model judges each link.

        Args:
            shuffle: Give each link another's target, to see what random pairs of users look like.

        Returns:
            ``source``, ``target``, ``sign``, the ``similarity`` of the two users' tastes, and the
            ``relation``: similar, neutral or dissimilar. ``attrs["beta"]`` is the threshold.
        """
        check_is_fitted(self)
        layer, links = self.model_.reconstruct, signed_adjacency(self.graph_)
        if layer is None:
            raise ValueError(f"The model {self.model_name_!r} does not reconstruct links")
        if shuffle:
            order = np.random.default_rng(0).permutation(links.num_edges)
            ends = torch.stack([links.source, links.target[order]])
            is_pair = ends[0] != ends[1]
            links = SignedAdjacency(ends[:, is_pair], links.edge_sign[is_pair], links.size)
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

    def _context(self, data: Any) -> tuple[tuple[IdMap, IdMap], Predictor]:
        """Return the ids and the predictor of a graph that has ratings, or else the model's own."""
        if not (isinstance(data, HeteroData) and "rating" in data[RATES]):
            return self.id_maps_, self.predictor_
        graph, maps = model_graph(data)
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
        return maps, self._predictor_on(graph)

    def _predictor_on(self, graph: HeteroData) -> Predictor:
        graph = graph.to(self.predictor_.graph_device)
        return Predictor(self.model_, graph, self.predictor_.batching, frozen=True)

    def _recipe(self) -> tuple[str | None, Recipe]:
        if self.model is None and getattr(self, "implicit_", False):  # There is nothing to learn.
            return "offsets", replace(self.recipes["offsets"], settings=TrainSettings(steps=1))
        return super()._recipe()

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
        list_model = self._trained_list_model().state_dict()
        scale = {"scale": self.scale_, "rating_range": self.rating_range_}
        return ids | scale | {"implicit": self.implicit_, "list_model": list_model}

    def _restore(self, content: dict[str, Any]) -> None:
        self.users_, self.items_ = IdMap(content["users"]), IdMap(content["items"])
        self.scale_, self.rating_range_ = content["scale"], tuple(content["rating_range"])
        self.implicit_, self._list_model, self._ranker = content.get("implicit", False), None, None
        if "list_model" in content:
            with torch.random.fork_rng(devices=[]):
                self._list_model = new_ranker()
            self._list_model.load_state_dict(content["list_model"])


def _as_typed(value: Tensor) -> float:
    """Return the shortest decimal of a 32-bit float: 0.1, not 0.10000000149."""
    return float(str(np.float32(value.item())))
