from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from torch_geometric_signed.features.base import names
from torch_geometric_signed.features.lists.feedback import LIKED, MET, Feedback
from torch_geometric_signed.features.lists.low_pass import LowPass
from torch_geometric_signed.features.lists.rows import best, row_of, rows_of
from torch_geometric_signed.features.lists.voters import Voters, Votes

# How many items each scorer puts forward, unless a longer list is wanted.
_BY_VOTERS, _BY_TASTE, _MOST_LIKED = 88, 48, 24
# The numbers that a block of users holds, and those of them that each candidate takes.
_BLOCK, _PER_CANDIDATE = 1 << 22, 128


class Pools(NamedTuple):
    """Some users' candidates, and their features. The item -1 pads a pool."""

    items: np.ndarray  # [users, candidates]
    features: np.ndarray  # [users, candidates, columns]


class Candidates:
    """Finds the items that users have not met and may like, at a cost that is bounded for a user.

    They come from alike users and friends, from a low-pass filter, and from the most-liked list.
    The first column is the logarithm of a plain score, which ranks them without any training.
    The last item must stand for unknown ones and be in no mask, since the padding leads there.

    Example:
        >>> from torch_geometric_signed.datasets import generate_social_ratings
        >>> data = generate_social_ratings(30, 20, 200, 100)
        >>> data["item"].num_nodes += 1
        >>> candidates = Candidates(Feedback(data, np.ones(200)))
        >>> candidates(np.array([0, 7]), [np.arange(21) < 20] * 2).items.shape
        (2, 21)
    """

    columns = (
        "plain_score",
        *names(["item"], ["likes", "dislikes", "like_rate", "count"]),
        *Votes.columns,
        *names(["met", "liked"], LowPass.columns),
        *names(["user"], ["count", "likes", "links", "likeness"]),
    )

    def __init__(self, feedback: Feedback) -> None:
        self.feedback, self.views = feedback, feedback.views()
        self.voters = Voters(feedback, self.views)
        self.filters = [LowPass(view, feedback.most_liked) for view in self.views]
        likes, count = feedback.item_likes, feedback.item_count
        usual = (likes.sum() + 1) / (count.sum() + 1)
        rate = 2 * np.log((likes / usual + 3) / (count + 3))
        of_items = [*np.log1p([likes, count - likes]), rate, np.log1p(count)]
        of_users = [feedback.user_count, feedback.user_likes, np.diff(feedback.links.indptr)]
        self._items = np.stack(of_items, axis=1, dtype=np.float32)
        self._users = np.log1p(np.stack(of_users, axis=1, dtype=np.float32))
        self._share = ((likes + 0.01) / (likes + 0.01).sum()).astype(np.float32)

    def pool_size(self, least: int = 0) -> int:
        wanted = max(_BY_VOTERS, least) + _BY_TASTE + max(_MOST_LIKED, least)
        return min(wanted, self.feedback.shape[1])

    def blocks(self, users: np.ndarray, least: int = 0) -> list[np.ndarray]:
        """Cut the users into blocks that take bounded memory."""
        size = _PER_CANDIDATE * self.pool_size(least) + self.voters.max_alike[users]
        return np.split(users, np.diff(size.cumsum() // _BLOCK).nonzero()[0] + 1)

    def __call__(self, users: np.ndarray, allowed: Iterable[np.ndarray], least: int = 0) -> Pools:
        """Return at ``least`` so many of the items in each user's mask, if so many are unmet."""
        histories = [rows_of(view.histories, users) for view in self.views]
        votes = self.voters.votes(users, histories)
        tastes = [f.tastes(own) for f, own in zip(self.filters, histories, strict=True)]
        by_voters, by_taste = votes.plain_scores(), self.filters[LIKED].scores(tastes[LIKED])
        items = np.full((len(users), self.pool_size(least)), -1)
        for n, (user, is_allowed) in enumerate(zip(users, allowed, strict=True)):
            found = self._find(user, is_allowed, row_of(by_voters, n), by_taste[n], least)
            items[n, : len(found)] = found

        plain, of_voters = votes.describe(items)
        by_view = zip(self.filters, histories, tastes, strict=True)
        filtered = [low_pass.describe(items, own, taste) for low_pass, own, taste in by_view]
        of_user = np.column_stack([self._users[users], np.log1p(votes.total_weight[:, 0])])
        columns = [
            np.log(plain + 0.5 * self._share[items])[..., None],
            self._items.take(items, axis=0),
            of_voters,
            filtered[MET],
            filtered[LIKED],
            of_user[:, None].repeat(items.shape[1], axis=1),
        ]
        return Pools(items, np.concatenate(columns, axis=2))

    def _find(
        self,
        user: int,
        is_allowed: np.ndarray,
        by_voters: tuple[np.ndarray, np.ndarray],
        by_taste: np.ndarray,
        least: int,
    ) -> np.ndarray:
        """Let each scorer in turn take its best of the items that are still open."""
        is_open, found = is_allowed.copy(), []
        is_open[row_of(self.feedback.by_user, user)[0]] = False
        by_filter = self.filters[LIKED].searched, by_taste
        for (items, score), count in ((by_voters, max(_BY_VOTERS, least)), (by_filter, _BY_TASTE)):
            found.append(items[best(score * is_open.take(items), count)])
            is_open[found[-1]] = False
        room = self.pool_size(least) - sum(map(len, found))
        first = self.feedback.most_liked[: room + len(is_open) - np.count_nonzero(is_open)]
        return np.concatenate([*found, first[is_open[first]][:room]])
