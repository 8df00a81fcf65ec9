"""Which items a user is likely to take up and like.

Predicted ratings alone rank badly: they favour obscure items that a few people loved. So cheap
scorers find candidates, and a model that was trained on hidden likes orders them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_signed.features.lists import Candidates, Feedback, Pools
from torch_geometric_signed.features.lists.feedback import LIKED
from torch_geometric_signed.features.lists.rows import best, row_of
from torch_geometric_signed.nn.models import ListRanker
from torch_geometric_signed.tasks import ListTask

# The candidates that are ranked and rated at one time.
_RANKED = 1 << 18
# A liked item is given as the reason from this cosine up.
_SIMILAR = 0.3
_thread_pools = cache(ThreadpoolController)
#: For each user in turn, a mask of the items that they may get.
Masks = Iterator[np.ndarray]


class Listed(NamedTuple):
    """Several users' lists, one after another and each with its best item first."""

    length: np.ndarray
    items: np.ndarray
    score: np.ndarray
    rating: np.ndarray

    def by_user(self) -> list[np.ndarray]:
        return np.split(self.items, self.length.cumsum())[:-1]


def new_ranker() -> ListRanker:
    return ListRanker(len(Candidates.columns)).eval()


class Ranker:
    """Recommends from a rating graph whose last item stands for unknown ones.

    Args:
        data: The graph.
        task: Says which ratings are likes.
        model: Scores the candidates.
        predict: Gives the ratings of ``[2, P]`` pairs. An item that it puts in the lowest quarter
            of the scale, and nearer to its end than to the mean, is listed only as a last resort.
    """

    def __init__(
        self,
        data: HeteroData,
        task: ListTask,
        model: ListRanker,
        predict: Callable[[Tensor], np.ndarray] | None = None,
    ) -> None:
        self.task, self.model, self.predict = task, model, predict
        self.feedback = Feedback(data, task.labels(data).cpu().numpy())
        self.is_item = np.arange(self.feedback.shape[1]) < self.feedback.shape[1] - 1

    @cached_property
    def scorers(self) -> Candidates:
        return Candidates(self.feedback)

    def pools(self, users: np.ndarray, k: int = 0, masks: Masks | None = None) -> Iterator[Pools]:
        """Yield the candidates for lists of ``k``, for a block of users at a time."""
        scorers, masks = self.scorers, masks or repeat(self.is_item)
        for block in scorers.blocks(users, k):
            # NumPy's idle threads would spin on the cores that torch needs next.
            with _thread_pools().limit(limits=1, user_api="blas"):
                pools = scorers(block, islice(masks, len(block)), k)
            yield pools

    def lists(self, users: np.ndarray, k: int, masks: Masks | None = None) -> Listed:
        """Return each user's ``k`` best items."""
        lists, step = [], max(1, _RANKED // self.scorers.pool_size(k))
        for block in np.split(users, range(step, len(users), step)):
            ranked = map(self._ranked, self.pools(block, k, masks))
            items, score = map(np.concatenate, zip(*ranked, strict=True))
            lists.append(self._without_disliked(block, items, score, k))
        return Listed(*map(np.concatenate, zip(*lists, strict=True)))

    @torch.no_grad()
    def _ranked(self, pools: Pools) -> tuple[np.ndarray, np.ndarray]:
        """Return each pool's items from the best down, and their shares of the model's belief."""
        items, features = map(torch.from_numpy, pools)
        score = self.model(features).masked_fill_(items < 0, -1e9)
        score, order = score.sort(descending=True, stable=True)
        return items.gather(1, order).numpy(), score.double().softmax(dim=1).numpy()

    def _without_disliked(
        self, users: np.ndarray, items: np.ndarray, score: np.ndarray, k: int
    ) -> Listed:
        """Rate each row of items from its top, until it has ``k`` that are not disliked."""
        floor, rating, done = -np.inf, np.full(items.shape, np.nan), 0
        if self.task.scale is not None:
            low, mean, high = self.task.scale
            floor = low + min((mean - low) / 2, (high - low) / 4) if low < high else -np.inf
        while self.predict is not None:
            is_short, stop = (rating >= floor).sum(axis=1, keepdims=True) < k, 3 * done + k
            row, rank = (is_short & (items[:, done:stop] >= 0)).nonzero()
            if len(row) == 0:
                break
            pairs = np.stack([users[row], items[row, done + rank]])
            rating[row, done + rank], done = self.predict(torch.from_numpy(pairs)), stop
        score = np.where(items < 0, -np.inf, score - (rating < floor))
        order = np.argsort(-score, kind="stable")[:, :k]
        items, score, rating = (
            np.take_along_axis(x, order, axis=1) for x in (items, score, rating)
        )
        is_real = items >= 0
        return Listed(is_real.sum(axis=1), items[is_real], score[is_real], rating[is_real])

    def most_liked(self, user: int, k: int) -> np.ndarray:
        seen, order = row_of(self.feedback.by_user, user)[0], self.feedback.most_liked
        start = order[: k + len(seen) + 1]
        return start[self.is_item[start] & ~np.isin(start, seen)][:k]

    def evaluate(
        self, users: np.ndarray, liked: Sequence[np.ndarray], k: int, most_liked: bool = False
    ) -> dict[str, float]:
        """Score our lists, or the most-liked list, against the items that the users liked."""
        liked, users = [own for own in liked if len(own)], users[[len(own) > 0 for own in liked]]
        if most_liked:
            lists = [self.most_liked(user, k) for user in users]
        else:
            lists = self.lists(users, k).by_user()
        coverage = len({item for own in lists for item in own.tolist()}) / self.is_item.sum()
        return self.task.metrics(liked, lists, k) | {"coverage": float(coverage)}

    def reasons(self, user: int, items: np.ndarray, ids: Sequence[object]) -> list[str]:
        """Say in a few words why each item is on a user's list."""
        history, liking = row_of(self.scorers.views[LIKED].histories, user)
        history, (linked, sign) = history[liking > 0.5], row_of(self.feedback.links, user)
        cosines = self.scorers.filters[LIKED].cosines(items, history)
        friends = (self.feedback.by_user[linked[sign > 0]][:, items] > 0.5).sum(axis=0)
        reasons = []
        for item, cosine, count in zip(items, cosines, friends, strict=True):
            if count:
                reasons.append(f"liked by {_people(count)} you trust")
            elif cosine.max(initial=0) > _SIMILAR:
                reasons.append(f"goes with {ids[history[cosine.argmax()]]}, which you liked")
            else:
                likes = row_of(self.feedback.by_item, item)[1] > 0.5
                reasons.append(f"liked by {_people(int(likes.sum()))}")
        return reasons

    def embeddings(self, of_users: bool) -> np.ndarray:
        """Return the users' or the items' vectors in the low-pass filter of the likes."""
        low_pass, likes = self.scorers.filters[LIKED], self.scorers.views[LIKED].matrix
        return low_pass.tastes(likes) if of_users else low_pass.item_vectors()

    def similar(self, item: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the items that the same users like, by a cosine that discounts rare ones."""
        feedback = self.feedback
        users, liking = row_of(feedback.by_item, item)
        shared = liking @ feedback.by_user[users]
        cosine = shared / (np.sqrt(feedback.item_likes * feedback.item_likes[item]) + 3)
        cosine[item] = 0
        items = np.sort(best(cosine, k))
        items = items[np.argsort(-cosine[items], kind="stable")]
        return items, cosine[items]


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"
