from typing import NamedTuple

import numpy as np

from torch_geometric_signed.features.base import names
from torch_geometric_signed.features.lists.feedback import Feedback, best, row_of
from torch_geometric_signed.features.lists.low_pass import LowPass
from torch_geometric_signed.features.lists.voters import MAX_HISTORY, Voters

# How many items each scorer puts forward, unless a longer list is wanted.
_BY_VOTERS, _BY_TASTE, _MOST_LIKED = 120, 60, 40
POOL_SIZE = _BY_VOTERS + _BY_TASTE + _MOST_LIKED


class Pool(NamedTuple):
    """A user's candidate items, a row of features for each, and who voted."""

    items: np.ndarray
    rows: np.ndarray
    voters: Voters


class Candidates:
    """Finds the items that a user has not met and may like, at a cost that is bounded for a user.

    They come from alike users and friends, from a low-pass filter, and from the most-liked list.
    The first column is the logarithm of a plain score, which ranks them without any training.

    Example:
        >>> from torch_geometric_signed.datasets import generate_social_ratings
        >>> feedback = Feedback(generate_social_ratings(30, 20, 200, 100), np.ones(200))
        >>> Candidates(feedback)(user=0).rows.shape[1] == len(Candidates.columns)
        True
    """

    columns = (
        "plain_score",
        *Voters.columns,
        *names(["met", "liked"], LowPass.columns),
        *names(["item"], ["likes", "dislikes", "like_rate", "count"]),
        *names(["user"], ["count", "likes", "links", "likeness"]),
    )

    def __init__(self, feedback: Feedback) -> None:
        self.feedback, self.liked = feedback, LowPass(feedback, of_likes=True)
        self.met = LowPass(feedback, of_likes=False) if (feedback.liking < 1).any() else self.liked
        likes, count = feedback.item_likes, feedback.item_count
        usual = (likes.sum() + 1) / (count.sum() + 1)
        rate = 2 * np.log((likes / usual + 3) / (count + 3))
        self._items = np.column_stack([*np.log1p([likes, count - likes]), rate, np.log1p(count)])
        self._share = (likes + 0.01) / (likes + 0.01).sum()

    def __call__(self, user: int, is_allowed: np.ndarray | None = None, least: int = 0) -> Pool:
        """Return at ``least`` so many of the allowed items, if the user has not met too many."""
        feedback, voters = self.feedback, Voters(self.feedback, user)
        seen, liking = row_of(feedback.by_user, user)
        is_open = np.ones(feedback.shape[1], bool) if is_allowed is None else is_allowed.copy()
        is_open[seen] = False
        history, score = row_of(feedback.by_user, user, MAX_HISTORY), voters.scores()
        smooth = self.liked.scores(self.liked.taste(*history)) * is_open[self.liked.searched]
        found = [
            best(score * is_open, max(_BY_VOTERS, least)),
            self.liked.searched[best(smooth, _BY_TASTE)],
            _first_open(feedback.most_liked, is_open, max(_MOST_LIKED, least)),
        ]
        items = np.unique(np.concatenate(found))
        links = np.diff(feedback.links_out.indptr[user : user + 2])[0]
        of_user = np.log1p([len(seen), liking.sum(), links, 10 * voters.likeness])
        filtered = self.liked.describe(items, *history)
        columns = [
            np.log(score[items] + 0.5 * self._share[items]),
            voters.describe(items),
            filtered if self.met is self.liked else self.met.describe(items, *history),
            filtered,
            self._items[items],
            of_user[None].repeat(len(items), axis=0),
        ]
        return Pool(items, np.column_stack(columns).astype(np.float32), voters)


def _first_open(order: np.ndarray, is_open: np.ndarray, count: int) -> np.ndarray:
    start = order[: count + len(order) - np.count_nonzero(is_open)]
    return start[is_open[start]][:count]
