"""The choices of alike users, friends and foes: walks of three steps from a user to an item."""

import numpy as np
from scipy.sparse import csr_array

from torch_geometric_signed.features.base import names
from torch_geometric_signed.features.lists.feedback import Feedback, best, row_of, rows_of

# The most alike users that vote, and the most linked ones in each direction.
_ALIKE, _LINKED = 300, 200
#: The most items of a user that a scorer reads.
MAX_HISTORY = 300
# The most entries that are read of a user's or an item's row.
_MAX_ROW = 3000
# Users are alike by what they have met, or by what they have liked. Each way of weighing the
# voters has a column: "sharp" favours the most alike, and "light" those who have met few items.
_PANELS = [
    *["met", "met_sharp", "met_light", "liked", "liked_sharp", "liked_light", "nearest"],
    *["friends", "alike_friends", "foes", "followers"],
]
_FINDING = [_PANELS.index(p) for p in ("met_sharp", "met_light", "liked_sharp", "liked_light")]
_FRIENDS, _FOES = _PANELS.index("friends"), _PANELS.index("foes")
_DISLIKING = ["met_sharp", "liked_sharp", "friends"]


class Voters:
    """The users who have a say in one user's list, and all that they have met."""

    columns = (
        *names(["liked_by"], _PANELS),
        *names(["disliked_by"], _DISLIKING),
        *names(["relative"], _PANELS[:_FRIENDS]),
    )

    def __init__(self, feedback: Feedback, user: int) -> None:
        self.num_items, num_users = feedback.shape[1], feedback.shape[0]
        history, own_liking = row_of(feedback.by_user, user, MAX_HISTORY)
        item, rater, liking = rows_of(feedback.by_item, history, _MAX_ROW)
        rarity = ((feedback.item_count[history] + 1.0) ** -0.5)[item] * (rater != user)
        overlap = np.bincount(rater, rarity, num_users)
        alike = (overlap > 0).nonzero()[0]
        shared_likes = np.bincount(rater, rarity * own_liking[item] * liking, num_users)
        met = overlap[alike] / np.sqrt(feedback.user_count[alike] + 5)
        liked = shared_likes[alike] / np.sqrt(feedback.user_likes[alike] + 5)
        top = best(_shares(met) + _shares(liked), _ALIKE)
        alike, met, liked = alike[top], met[top], liked[top]

        linked, sign = row_of(feedback.links_out, user, _LINKED)
        followers, their_sign = row_of(feedback.links_in, user, _LINKED)
        voters = np.concatenate([alike, linked, followers])
        light = np.split(
            (feedback.user_count[voters] + 5.0) ** -0.5, [len(top), len(top) + len(sign)]
        )
        says = np.zeros((len(voters), len(_PANELS)))
        of_alike = [met, met**3, met * light[0], liked, liked**3, liked**2 * light[0], met**6]
        says[: len(top), :_FRIENDS] = np.transpose(of_alike)
        of_linked = [(sign > 0) * light[1], (sign > 0) * light[1] * overlap[linked], sign < 0]
        says[len(top) : len(top) + len(sign), _FRIENDS:-1] = np.transpose(of_linked)
        says[len(top) + len(sign) :, -1] = their_sign * light[2]
        self.says, self.likeness = _shares(says), met.max(initial=0)
        self.voter, self.item, self.liking = rows_of(feedback.by_user, voters, _MAX_ROW)

    def scores(self) -> np.ndarray:
        """Return a plain score for every item, which is above 0 if a voter has met it."""
        say = self.says[:, _FINDING].sum(axis=1) + 0.5 * self.says[:, _FRIENDS]
        return np.bincount(self.item, say[self.voter] * (self.liking + 0.1), self.num_items)

    def describe(self, items: np.ndarray) -> np.ndarray:
        """Return :attr:`columns` for each of these items."""
        votes = self._votes(items)
        liked = votes @ self.says
        votes.data = 1 - votes.data
        disliked = votes @ self.says[:, [_PANELS.index(panel) for panel in _DISLIKING]]
        relative = liked[:, :_FRIENDS] / (liked[:, :_FRIENDS].max(axis=0, initial=0) + 1e-9)
        shares = np.log1p(100 * liked[:, :_FOES]) / 1.5, 3 * liked[:, _FOES:]
        return np.hstack([*shares, np.log1p(100 * disliked) / 1.5, 2 * relative])

    def friends_who_like(self, items: np.ndarray) -> np.ndarray:
        return (self._votes(items) > 0.5) @ (self.says[:, _FRIENDS] > 0).astype(int)

    def _votes(self, items: np.ndarray) -> csr_array:
        """Return items by voters, with an entry for each like or dislike."""
        place = np.full(self.num_items, -1, dtype=np.int32)
        place[items] = np.arange(len(items))
        place = place[self.item]
        kept = (place >= 0).nonzero()[0]
        ptr = self.voter[kept].searchsorted(np.arange(len(self.says) + 1))
        return csr_array((self.liking[kept], place[kept], ptr), (len(self.says), len(items))).T


def _shares(x: np.ndarray) -> np.ndarray:
    return x / (np.abs(x).sum(axis=0) + 1e-30)
