import os
import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torch_geometric_signed import cluster
from torch_geometric_signed._checks import check_choice
from torch_geometric_signed.cluster import UndirectedLinks
from torch_geometric_signed.estimators.camp_inputs import (
    graph_to_cluster,
    numbered_seeds,
    undirected_links,
)
from torch_geometric_signed.estimators.plan import chosen_device
from torch_geometric_signed.estimators.seeding import seeded
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.model_file import ModelFileError, read_model_file, write_model_file

OBJECTIVES = ("blocks", "frustration", "polarity")
# The most links and nodes times camps, which would take about 16 GiB.
_MAX_SIZE = 2 * 10**9


class SignedClustering(ClusterMixin, BaseEstimator):
    """Find the camps of a signed network: positive links within them, negative ones between.

    Args:
        n_clusters: The number of camps. By default it is found, and is 2 for ``"polarity"``.
        objective: ``"blocks"`` finds the most likely camps under a block model of the signs,
            ``"frustration"`` those that the fewest links break, and ``"polarity"`` opposed cores
            with everyone else in no camp.
        max_clusters: The most camps that ``"blocks"`` finds by itself; by default 10.
        bipartite: Whether source 7 is not target 7; by default, whether headings say so.
        device: By default, a GPU if there is one.
        random_state: Fixes the result on a CPU.

    Attributes:
        labels_: Each id's camp, from 0 for the largest, or else as ``seeds`` calls it. It is -1
            for a node that is in no camp, or has no link.
        probabilities_: For ``"blocks"``, each id's chance of each camp.
        n_clusters_: The number of camps that have members.
        score_: For ``"blocks"``, the share of the variance of the links' values that lies in the
            difference between links within and across camps. Otherwise the weight of the broken
            links, or the polarity.

    Example:
        >>> pairs = [("a", "b"), ("b", "c"), ("d", "e"), ("a", "d"), ("c", "e")]
        >>> camps = SignedClustering(objective="frustration").fit(pairs, [1, 1, 1, -1, -1])
        >>> camps.labels_.to_dict()
        {'a': 0, 'b': 0, 'd': 1, 'c': 0, 'e': 1}
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        objective: str = "blocks",
        max_clusters: int | None = None,
        bipartite: bool | None = None,
        device: str | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.objective = objective
        self.max_clusters = max_clusters
        self.bipartite = bipartite
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, seeds: Any = None) -> Self:
        """Find the camps.

        Args:
            X: Pairs of ids, a PyG graph, or a square matrix such as correlations: an array, a data
                frame or a SciPy matrix, whose diagonal and NaNs are left out.
            y: For pairs, their signs or signed weights.
            seeds: For ``"blocks"``, a dict or Series from some ids to their camps' names.
        """
        self._check_options(seeds)
        data = graph_to_cluster(X, y, self.bipartite)
        ids, links = IdMap.of_nodes(data), undirected_links(data)
        del data
        known, names = numbered_seeds(seeds, ids)
        self._check_sizes(links, len(names))
        labels, probabilities = self._cluster(links, self.n_clusters, known, self._seed())
        labels, order = _by_size(labels, probabilities, len(names))
        probabilities = None if probabilities is None else probabilities[:, order]
        self._set_result(ids, links, labels, probabilities, _named(names, len(order)))
        if self.objective == "blocks" and self.n_clusters_ < (self.n_clusters or 0):
            message = f"Only {self.n_clusters_} of the {self.n_clusters} camps have members"
            warnings.warn(message, stacklevel=2)
        if self._chooses_blocks and self.n_clusters_ == self._max_clusters > 1:
            warnings.warn("There may be more camps than 'max_clusters' allows", stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None, *, seeds: Any = None) -> pd.Series:
        """Return the ``labels_`` of :meth:`fit`."""
        return self.fit(X, y, seeds=seeds).labels_

    def camp_links(self) -> pd.DataFrame:
        """Count the ``positive`` and ``negative`` links within each camp and between each two."""
        check_is_fitted(self)
        ends, value = self.camp_numbers_[self.links_.ends].sort(dim=0).values, self.links_.value
        columns = {"camp": ends[0], "other": ends[1], "positive": value > 0, "negative": value < 0}
        table = pd.DataFrame({name: column.numpy() for name, column in columns.items()})
        table = table[table["camp"] >= 0].groupby(["camp", "other"]).sum().reset_index()
        return table.assign(camp=self.camps_[table["camp"]], other=self.camps_[table["other"]])

    def shuffled_scores(self, n_shuffles: int = 5) -> np.ndarray:
        """Return the ``score_`` that the same search reaches when the values are shuffled.

        For ``"blocks"`` it looks for as many camps as were found, without seeds.
        """
        check_is_fitted(self)
        count = self.n_clusters_ if self.objective == "blocks" else self.n_clusters
        unknown, scores = torch.full_like(self.camp_numbers_, -1), []
        for seed in self._seed() + np.arange(n_shuffles):
            order = np.random.default_rng(seed).permutation(len(self.links_))
            links = self.links_.with_value(self.links_.value[order])
            scores.append(self._score(links, self._cluster(links, count, unknown, int(seed))[0]))
        return np.array(scores)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the camps and the links to one file, atomically."""
        check_is_fitted(self)
        params = self.get_params() | {"device": None}
        if not isinstance(self.random_state, Integral):
            params["random_state"] = None
        content = {
            "task": "camps",
            "params": params,
            "ids": IdMap(self.labels_.index).stored(),
            "links": [self.links_.ends, self.links_.value],
            "labels": self.camp_numbers_,
            "probabilities": self._probabilities,
            "camps": self.camps_.tolist(),
        }
        write_model_file(path, content)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str | None = None) -> Self:
        """Read a file that :meth:`save` wrote. No code in the file is run."""
        content = read_model_file(path)
        if content.get("task") != "camps":
            raise ModelFileError(f"{path} holds a model of {content.get('task')}, not of camps")
        out, ids = cls(**content["params"] | {"device": device}), IdMap(content["ids"])
        ends, value = content["links"]
        found = content["labels"], content["probabilities"], pd.Index(content["camps"])
        out._set_result(ids, UndirectedLinks(ends, value, len(ids)), *found)
        return out

    @property
    def probabilities_(self) -> pd.DataFrame:
        if self._probabilities is None:
            raise AttributeError("Only the objective 'blocks' gives probabilities")
        return pd.DataFrame(self._probabilities.numpy(), self.labels_.index, self.camps_)

    @property
    def _chooses_blocks(self) -> bool:
        return self.objective == "blocks" and self.n_clusters is None

    @property
    def _max_clusters(self) -> int:
        return self.max_clusters or 10

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def _check_options(self, seeds: Any) -> None:
        check_choice("objective", self.objective, OBJECTIVES)
        for name in ("n_clusters", "max_clusters"):
            value, least = getattr(self, name), 2 if self.objective == "polarity" else 1
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise ValueError(f"'{name}' must be a whole number from {least} up, got {value!r}")
        if self.max_clusters is not None and not self._chooses_blocks:
            raise ValueError("'max_clusters' is for the objective 'blocks' without 'n_clusters'")
        if seeds is not None and self.objective != "blocks":
            raise ValueError("'seeds' are for the objective 'blocks'")

    def _check_sizes(self, links: UndirectedLinks, num_seeded: int) -> None:
        num_linked, most = int((links.degree > 0).sum()), self.n_clusters or self._max_clusters
        if (self.n_clusters or 0) > num_linked:
            raise ValueError(f"{most:,} camps are more than the {num_linked:,} nodes with links")
        if num_seeded > most:
            option = "n_clusters" if self.n_clusters else "max_clusters"
            raise ValueError(f"'seeds' name {num_seeded} camps, but '{option}' is {most}")
        if most * (len(links) + 8 * links.num_nodes) > _MAX_SIZE:
            raise ValueError(f"{most:,} camps among {len(links):,} links are past the limit")

    def _cluster(
        self, links: UndirectedLinks, count: int | None, known: Tensor, seed: int
    ) -> tuple[Tensor, Tensor | None]:
        """Return each node's camp, and its chances if the objective gives any."""
        device, probabilities = chosen_device(self.device), None
        is_lone, links = (links.degree == 0) & (known < 0), links.to(device)
        # Squares must not overflow or vanish. A power of two keeps ties exact.
        links = links.with_value(links.value / links.value.abs().max().log2().floor().exp2())
        with seeded(seed, device):
            if self.objective == "blocks":
                arguments = count, self._max_clusters, known.to(device)
                probabilities = cluster.most_likely_camps(links, *arguments).cpu()
                labels = probabilities.argmax(dim=1)
            elif self.objective == "frustration":
                labels = cluster.least_frustrated(links, count)
            else:
                labels = cluster.most_polarised(links, count or 2)
        return labels.cpu().masked_fill(is_lone, -1), probabilities

    def _score(self, links: UndirectedLinks, labels: Tensor) -> float:
        if self.objective == "blocks":
            return cluster.explained_variance(links, labels)
        if self.objective == "frustration":
            return cluster.frustration(links, labels)
        return cluster.polarity(links, labels, self.n_clusters or 2)

    def _set_result(
        self,
        ids: IdMap,
        links: UndirectedLinks,
        labels: Tensor,
        probabilities: Tensor | None,
        camps: pd.Index,
    ) -> None:
        self.links_, self.camp_numbers_, self.camps_ = links, labels, camps
        self.labels_ = pd.Series(camps.insert(len(camps), -1)[labels.numpy()], ids.ids, name="camp")
        self.n_clusters_ = len(labels[labels >= 0].unique())
        self.score_, self._probabilities = self._score(links, labels), probabilities


def _by_size(
    labels: Tensor, probabilities: Tensor | None, num_seeded: int
) -> tuple[Tensor, Tensor]:
    """Number the camps from the largest, after the seeded ones. Return their former numbers too."""
    width = 1 if probabilities is None else probabilities.size(1)
    sizes = (labels + 1).bincount(minlength=width + 1)[1:]
    sizes[:num_seeded] = len(labels) + 1
    order = sizes.argsort(descending=True, stable=True)
    labels = torch.where(labels < 0, labels, order.argsort()[labels])
    return labels, order[sizes[order] > 0] if probabilities is None else order


def _named(seeded: pd.Index, count: int) -> pd.Index:
    """Give the camps without seeds the smallest numbers that are free."""
    numbers = pd.Index(np.arange(count))
    free = numbers[~numbers.astype(str).isin(seeded.astype(str))]
    return seeded.append(free)[:count] if len(seeded) else numbers
