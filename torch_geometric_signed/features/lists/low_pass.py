import numpy as np
import torch

from torch_geometric_signed.features.base import names
from torch_geometric_signed.features.lists.feedback import Feedback
from torch_geometric_signed.features.spectral import truncated_svd
from torch_geometric_signed.ops import SparseMatrix

# The singular vectors at which the bands begin and end.
_BANDS = np.array([0, 4, 16, 48, 128])
# Only so many most-liked items get vectors, and the first of those are searched for a user.
_MAX_ITEMS, _SEARCHED = 20_000, 4000
_EXPONENT = -0.35


class LowPass:
    """Smooths a user's items by the leading singular vectors of the user-item matrix.

    Each band of vectors has a column, so that a model can weigh them as an item-item regression
    would, without a matrix of items by items.

    Args:
        feedback: The users' items.
        of_likes: Count an item by how much it was liked, and not just as having been met.
    """

    columns = (*names(["band"], _BANDS[1:]), "all_bands", "by_value", "nearest_item", "near_items")

    def __init__(self, feedback: Feedback, of_likes: bool) -> None:
        self.of_likes, head = of_likes, feedback.most_liked[:_MAX_ITEMS]
        self.searched = head[:_SEARCHED]
        # One further place, which stays empty, stands for all other items.
        self.place = np.full(feedback.shape[1], len(head))
        self.place[head] = np.arange(len(head))
        is_kept = self.place[feedback.item] < len(head)
        user, place = feedback.user[is_kept], self.place[feedback.item[is_kept]]
        value = feedback.liking[is_kept] if of_likes else np.ones(len(user))
        self.scale = (np.bincount(place, value, len(head) + 1) + 3).astype(np.float32) ** _EXPONENT
        value = value * (np.bincount(user, value) + 3)[user] ** _EXPONENT * self.scale[place]
        shape, entries = (feedback.shape[0], len(head) + 1), torch.tensor(value).float()
        matrix = SparseMatrix(torch.tensor(user), torch.tensor(place), shape, entries)
        left, right = truncated_svd(matrix, int(_BANDS[-1]), entries)
        self.vectors, strength = right.numpy(), left.square().sum(dim=0).numpy()
        self.directions = self.vectors / (np.linalg.norm(self.vectors, axis=1)[:, None] + 1e-6)
        bands = np.eye(len(_BANDS) - 1).repeat(np.diff(_BANDS), axis=0)
        filters = [bands, np.ones(len(bands)), strength / (strength[_BANDS[1]] + 1e-9)]
        self._filters = np.column_stack(filters).astype(np.float32)

    def taste(self, history: np.ndarray, liking: np.ndarray) -> np.ndarray:
        """Return the vector of a user who has met these items."""
        place = self.place[history]
        return (self.scale[place] * (liking if self.of_likes else 1)) @ self.vectors[place]

    def scores(self, taste: np.ndarray) -> np.ndarray:
        """Return a score for each of the items in :attr:`searched`."""
        return self.vectors[: len(self.searched)] @ taste / self.scale[: len(self.searched)]

    def embeddings(self, feedback: Feedback) -> tuple[np.ndarray, np.ndarray]:
        """Return all users' tastes, and the vectors whose products with them are the scores."""
        vectors, scale = self.vectors[self.place], self.scale[self.place, None]
        return feedback.by_user @ (vectors * scale), vectors / scale

    def cosines(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        return self.directions[self.place[items]] @ self.directions[self.place[others]].T

    def describe(self, items: np.ndarray, history: np.ndarray, liking: np.ndarray) -> np.ndarray:
        """Return :attr:`columns` for each of these items."""
        place, filters = self.place[items], self._filters * self.taste(history, liking)[:, None]
        smooth = self.vectors[place] @ filters / self.scale[place, None]
        spread = smooth[:, len(_BANDS) - 1].std() if len(items) else 1
        cosine = (self.cosines(items, history) * (liking if self.of_likes else 1)).clip(min=0)
        near = (
            3 * cosine.max(axis=1, initial=0),
            np.log1p(10 * (cosine * cosine * cosine).sum(axis=1)),
        )
        return np.column_stack([np.arcsinh(smooth / (spread + 1e-4)), *near])
