"""Teach a ranker to find hidden likes among each user's candidates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_signed import train
from torch_geometric_signed.estimators.ranking import Ranker, new_ranker
from torch_geometric_signed.estimators.seeding import seeded
from torch_geometric_signed.features.lists.rows import row_of
from torch_geometric_signed.loader import Folds
from torch_geometric_signed.nn.models import ListRanker
from torch_geometric_signed.tasks import ListTask
from torch_geometric_signed.train.validation import MIN_PAIRS

_SETTINGS = train.TrainSettings(steps=400, lr=0.03, weight_decay=0.15, max_targets=48, folds=7)
# Folds are hidden until about so many users' lists are known, but no more than a few folds.
_LISTS, _MAX_FOLDS = 8000, 4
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
        parts, room, check = [], _LISTS, None
        for ranker, hidden in _folds(data, task, model, seed):
            users = rng.permutation(np.diff(hidden.indptr).nonzero()[0])
            check = check or (ranker, hidden, users[is_checked[users]][: _LISTS // 8])
            users = users[~is_checked[users]][:room]
            parts += [_labelled(ranker, hidden, users)] if len(users) else []
            room -= len(users)
            if room < _LISTS / 4:  # Not worth the scorers of another fold.
                break
        if any(len(liking) for _, liking in parts):
            features, liking = map(torch.cat, zip(*parts, strict=True))
            model.adapt({"pair_attr": features})
            steps = train.TableSteps(features, liking, _SETTINGS, seed)
            train.Loop(model, steps, None, _short(len(liking)), task).run()
    if check is None or len(check[2]) < MIN_PAIRS:
        return Trained(model, {}, {})
    ranker, hidden, users = check
    liked = [items[liking > 0.5] for items, liking in (row_of(hidden, user) for user in users)]
    scores = (ranker.evaluate(users, liked, _K, most_liked) for most_liked in (False, True))
    return Trained(model, *scores)


def _labelled(ranker: Ranker, hidden: csr_array, users: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return the features and the hidden likes of the pools that hold one; -1 pads a pool."""
    items, features = map(np.concatenate, zip(*ranker.pools(users), strict=True))
    liking = np.where(items < 0, -1, hidden[users[:, None], items].toarray())
    has_like = (liking > 0).any(axis=1)
    return torch.from_numpy(features[has_like]), torch.from_numpy(liking[has_like])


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
