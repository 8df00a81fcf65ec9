"""Teach a ranker to find hidden likes among each user's candidates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from torch_geometric_signed import train
from torch_geometric_signed.estimators.ranking import Ranker, new_ranker
from torch_geometric_signed.estimators.seeding import seeded
from torch_geometric_signed.features.lists import Candidates
from torch_geometric_signed.features.lists.candidates import POOL_SIZE
from torch_geometric_signed.features.lists.feedback import row_of
from torch_geometric_signed.loader import Folds
from torch_geometric_signed.nn.models import ListRanker
from torch_geometric_signed.tasks import ListTask
from torch_geometric_signed.train.validation import MIN_PAIRS

_SETTINGS = train.TrainSettings(steps=300, lr=0.02, weight_decay=0.6, max_targets=48, folds=7)
# Folds are hidden until there are about so many lists, but no more than a few folds.
_LISTS, _MAX_FOLDS = 4000, 2
_K = 10


class Trained(NamedTuple):
    """A ranker's model, and its scores and the most-liked list's on users set aside."""

    model: ListRanker
    scores: dict[str, float]
    baseline: dict[str, float]


def train_ranker(data: HeteroData, task: ListTask, validation_share: float, seed: int) -> Trained:
    with seeded(seed, torch.device("cpu")):
        model, rng = new_ranker(), np.random.default_rng(seed)
        is_checked = rng.random(data["user"].num_nodes) < validation_share
        rows = np.zeros((_LISTS, POOL_SIZE, len(Candidates.columns)), np.float32)
        gain, count, check = np.full(rows.shape[:2], -1, np.float32), 0, None
        for ranker, hidden in _folds(data, task, model, seed):
            users = rng.permutation(np.diff(hidden.indptr).nonzero()[0])
            check = check or (ranker, hidden, users[is_checked[users]][: _LISTS // 8])
            for user in users[~is_checked[users]][: _LISTS - count]:
                pool = ranker.scorers(user, ranker.is_item)
                items, values = row_of(hidden, user)
                liking = (pool.items[:, None] == items) @ values
                if liking.any():
                    rows[count, : len(liking)], gain[count, : len(liking)] = pool.rows, liking
                    count += 1
            if len(users) > _LISTS / 2:
                break
        if count:
            lists = torch.from_numpy(rows[:count]), torch.from_numpy(gain[:count])
            model.adapt({"pair_attr": lists[0]})
            steps = train.TableSteps(*lists, _SETTINGS, seed)
            train.Loop(model, steps, None, _short(count), task).run()
    if check is None or len(check[2]) < MIN_PAIRS:
        return Trained(model, {}, {})
    ranker, hidden, users = check
    liked = [items[liking > 0.5] for items, liking in (row_of(hidden, user) for user in users)]
    scores = (ranker.evaluate(users, liked, _K, most_liked) for most_liked in (False, True))
    return Trained(model, *scores)


def _short(count: int) -> train.TrainSettings:
    """Return the settings, with no more than eight passes over a few lists."""
    return replace(_SETTINGS, steps=min(_SETTINGS.steps, 1 + 8 * count // _SETTINGS.max_targets))


def _folds(
    data: HeteroData, task: ListTask, model: ListRanker, seed: int
) -> Iterator[tuple[Ranker, csr_array]]:
    """Yield a ranker on the visible ratings, and the hidden likes by user."""
    folds = Folds(data, _SETTINGS.folds, task=task, seed=seed)
    for number in range(min(_MAX_FOLDS, len(folds) - 1)):
        visible, pairs, liking = folds[number]
        shape = data["user"].num_nodes, data["item"].num_nodes
        hidden = csr_array((liking.cpu().numpy(), tuple(pairs.cpu().numpy())), shape)
        hidden.eliminate_zeros()
        yield Ranker(visible, task, model), hidden
