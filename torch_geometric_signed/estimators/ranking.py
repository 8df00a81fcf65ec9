"""Which items a user is likely to take up and like.

Predicted ratings alone rank badly: they favour obscure items that a few people loved. So cheap
scorers find candidates, and a model that was trained on hidden likes orders them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_signed.features.lists import Candidates, Feedback
from torch_geometric_signed.features.lists.feedback import best, row_of
from torch_geometric_signed.features.lists.voters import MAX_HISTORY, Voters
from torch_geometric_signed.nn.models import ListRanker
from torch_geometric_signed.tasks import ListTask

# Users whose lists are worked out together.
_BLOCK = 256
# A liked item is given as the reason from this cosine up.
_SIMILAR = 0.3
_thread_pools = cache(ThreadpoolController)


class Listed(NamedTuple):
    """One user's items, best first."""

    items: np.ndarray
    score: np.ndarray
    rating: np.ndarray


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

    def lists(
        self, users: np.ndarray, k: int, allowed: Callable[[int], np.ndarray] | None = None
    ) -> Iterator[Listed]:
        """Yield each user's ``k`` best items; ``allowed`` maps their position to a mask."""
        for start in range(0, len(users), _BLOCK):
            block = users[start : start + _BLOCK]
            masks = (allowed(start + n) if allowed else self.is_item for n in range(len(block)))
            scorers = self.scorers
            # NumPy's idle threads would spin on the cores that torch needs next.
            with _thread_pools().limit(limits=1, user_api="blas"):
                pools = [scorers(u, mask, k)[:2] for u, mask in zip(block, masks, strict=True)]
            with torch.no_grad():
                score = self.model(torch.from_numpy(np.concatenate([rows for _, rows in pools])))
            ranked = []
            for (items, _), own in zip(pools, score.split([len(p[0]) for p in pools]), strict=True):
                order = np.argsort(-own.numpy(), kind="stable")
                chance = own.double().softmax(dim=0).numpy()
                ranked.append(Listed(items[order], chance[order], np.full(len(order), np.nan)))
            yield from self._without_disliked(block, ranked, k)

    def _without_disliked(self, users: np.ndarray, ranked: list[Listed], k: int) -> list[Listed]:
        """Rate each list from its top, until it has ``k`` items that are not disliked."""
        floor, done, open_ = -np.inf, 0, list(range(len(users)))
        if self.task.scale is not None:
            low, mean, high = self.task.scale
            floor = low + min((mean - low) / 2, (high - low) / 4) if low < high else -np.inf
        while self.predict is not None and open_:
            rows, done = slice(done, 3 * done + k), 3 * done + k
            asked = [ranked[n].items[rows] for n in open_]
            counts = [len(own) for own in asked]
            pairs = np.array([users[open_].repeat(counts), np.concatenate(asked)], dtype=np.int64)
            ratings = np.split(self.predict(torch.from_numpy(pairs)), np.cumsum(counts)[:-1])
            for n, rating in zip(open_, ratings, strict=True):
                ranked[n].rating[rows] = rating
            open_ = [
                n
                for n in open_
                if (ranked[n].rating >= floor).sum() < k and done < len(ranked[n][0])
            ]
        out = []
        for items, score, rating in ranked:
            score = np.where(rating < floor, score - 1, score)
            order = np.argsort(-score, kind="stable")[:k]
            out.append(Listed(items[order], score[order], rating[order]))
        return out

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
            lists = [own.items for own in self.lists(users, k)]
        coverage = len({item for own in lists for item in own.tolist()}) / self.is_item.sum()
        return self.task.metrics(liked, lists, k) | {"coverage": float(coverage)}

    def reasons(self, user: int, items: np.ndarray, ids: Sequence[object]) -> list[str]:
        """Say in a few words why each item is on a user's list."""
        history, liking = row_of(self.feedback.by_user, user, MAX_HISTORY)
        history, voters = history[liking > 0.5], Voters(self.feedback, user)
        cosines, friends = (
            self.scorers.liked.cosines(items, history),
            voters.friends_who_like(items),
        )
        reasons = []
        for item, cosine, count in zip(items, cosines, friends, strict=True):
            if count:
                reasons.append(f"liked by {_people(count)} you trust")
            elif cosine.max(initial=0) > _SIMILAR:
                reasons.append(f"goes with {ids[history[cosine.argmax()]]}, which you liked")
            else:
                likes = row_of(self.feedback.by_item, item)[1] > 0.5
                reasons.append(f"liked by {_people(likes.sum())}")
        return reasons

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
