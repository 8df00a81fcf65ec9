import numpy as np
import torch
from scipy.sparse import csr_array

from torch_geometric_signed.features.base import names
from torch_geometric_signed.features.lists.feedback import Interactions
from torch_geometric_signed.features.lists.rows import owners, row_sums, spans, thinned
from torch_geometric_signed.features.spectral import truncated_svd
from torch_geometric_signed.ops import SparseMatrix

# The singular vectors at which the bands begin and end.
_BANDS = np.array([0, 4, 16, 48, 128])
# Only so many most-liked items get vectors, and the first of those are searched for a user.
_MAX_ITEMS, _SEARCHED = 20_000, 4000
# The most items of a user that each candidate is compared with.
_COMPARED = 64
_EXPONENT = -0.35


class LowPass:
    """Smooths a user's items by the leading singular vectors of the user-item matrix.

    Each band of vectors has a column, so that a model can weigh them as an item-item regression
    would, without a matrix of items by items.

    Args:
        view: The users' items.
        most_liked: The items, from the most liked to the least.
    """

    columns = (*names(["band"], _BANDS[1:]), "all_bands", "by_value", "nearest_item", "near_items")

    def __init__(self, view: Interactions, most_liked: np.ndarray) -> None:
        head = most_liked[:_MAX_ITEMS]
        self.searched = head[:_SEARCHED]
        # One further place, which stays empty, stands for all other items.
        self.place = np.full(len(most_liked), len(head))
        self.place[head] = np.arange(len(head))
        scale = (np.pad(view.item_total[head], (0, 1)) + 3).astype(np.float32) ** _EXPONENT
        known = view.matrix[:, head]
        user, place, shape = owners(known), known.indices, (known.shape[0], len(head) + 1)
        value = known.data * (known.sum(axis=1) + 3)[user] ** _EXPONENT * scale[place]
        entries = torch.tensor(value).float()
        matrix = SparseMatrix(torch.tensor(user), torch.tensor(place), shape, entries)
        left, right = truncated_svd(matrix, int(_BANDS[-1]), entries)
        vectors, strength = right.numpy(), left.square().sum(dim=0).numpy()
        length = np.linalg.norm(vectors, axis=1) + np.float32(1e-6)
        self.directions = vectors / length[:, None]
        # A direction's factors as part of a taste, and as a candidate.
        self._taste_scale, self._score_scale = length * scale, length / scale
        bands = np.eye(len(_BANDS) - 1).repeat(np.diff(_BANDS), axis=0)
        filters = [bands, np.ones(len(bands)), strength / (strength[_BANDS[1]] + 1e-9)]
        self._filters = np.column_stack(filters).T.astype(np.float32, order="C")

    def tastes(self, histories: csr_array) -> np.ndarray:
        """Return a vector for each of these rows of items."""
        place = self.place[histories.indices]
        entries = histories.data * self._taste_scale[place], place, histories.indptr
        return csr_array(entries, (histories.shape[0], len(self.directions))) @ self.directions

    def scores(self, tastes: np.ndarray) -> np.ndarray:
        """Return users by the items in :attr:`searched`."""
        searched = slice(len(self.searched))
        return tastes @ self.directions[searched].T * self._score_scale[searched]

    def item_vectors(self) -> np.ndarray:
        """Return the vectors whose products with the tastes are the scores."""
        return (self.directions * self._score_scale[:, None])[self.place]

    def cosines(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        return self.directions[self.place[items]] @ self.directions[self.place[others]].T

    def describe(self, items: np.ndarray, histories: csr_array, tastes: np.ndarray) -> np.ndarray:
        """Return the :attr:`columns` of ``[users, candidates]`` items."""
        place, histories = self.place[items], thinned(histories, _COMPARED)
        smooth, cosine = self._products(place, histories, tastes)
        smooth *= self._score_scale[place][:, None]
        smooth /= smooth[:, self.columns.index("all_bands")].std(axis=1)[:, None, None] + 1e-4
        squashed = np.copysign(np.log(1 + 1.5 * np.abs(smooth)), smooth)
        cosine = cosine.clip(min=0.01)
        cubes = cosine * cosine * cosine
        sums = row_sums(np.hstack([cubes, cubes * cubes * cubes]), histories.indptr)
        of_cubes, of_ninths = np.hsplit(sums, 2)
        # The 9-norm stands in for a maximum over each user's rows, which is slow to find.
        nearest, near = np.exp(np.log(of_ninths + 1e-18) / 9), np.log(1 + 10 * of_cubes)
        return np.hstack([squashed, 3 * nearest[:, None], near[:, None]]).transpose(0, 2, 1)

    def _products(
        self, place: np.ndarray, histories: csr_array, tastes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Multiply the candidates' directions by their user's filtered taste, and own items.

        The results are ``[users, filters, candidates]`` and ``[own items, candidates]``.
        """
        own = self.directions[self.place[histories.indices]] * histories.data[:, None]
        filtered, count = self._filters * tastes[:, None], len(self._filters)
        smooth = np.empty((len(place), count, place.shape[1]), np.float32)
        cosine = np.empty((len(own), place.shape[1]), np.float32)
        for user, history in enumerate(spans(histories.indptr)):
            candidates = self.directions.take(place[user], axis=0)
            products = np.concatenate([filtered[user], own[history]]) @ candidates.T
            smooth[user], cosine[history] = products[:count], products[count:]
        return smooth, cosine
