"""From users' ids to a ranker's lists, and from those to tables."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from torch_geometric_signed.estimators.pairs import node_numbers
from torch_geometric_signed.estimators.ranking import Masks, Ranker
from torch_geometric_signed.io.columns import split_columns
from torch_geometric_signed.io.ids import IdMap, as_ids


def recommended(
    ranker: Ranker,
    maps: tuple[IdMap, IdMap],
    users: Any,
    k: int,
    candidates: Any,
    exclude: Any,
    reasons: bool,
) -> dict[str, Any]:
    """Return the columns of ``SocialRecommender.recommend``, with ratings in the model's unit."""
    _check_length(k)
    ids, items = as_ids(_listed(users, "users")), maps[1]
    numbers = node_numbers(ids, maps[0], "user", len(maps[0])).numpy()
    masks = _allowed_items(ranker.is_item, items, ids, candidates, exclude)
    lists = ranker.lists(numbers, min(k, len(items)), masks)
    table = {"user": ids.repeat(lists.length), "item": items.ids[lists.items]}
    table |= {"score": lists.score, "rating": lists.rating}
    if reasons:
        both = zip(numbers, lists.by_user(), strict=True)
        table["reason"] = [r for user, own in both for r in ranker.reasons(user, own, items.ids)]
    return table


def similar(ranker: Ranker, known: IdMap, items: Any, k: int) -> pd.DataFrame:
    _check_length(k)
    ids = as_ids(_listed(items, "items"))
    found = [ranker.similar(n, k) for n in node_numbers(ids, known, "item", len(known)).tolist()]
    other, score = (np.concatenate([[], *(own[n] for own in found)]) for n in range(2))
    item = ids.repeat([len(own) for own, _ in found])
    return pd.DataFrame({"item": item, "similar": known.ids[other.astype(int)], "score": score})


def scores(
    ranker: Ranker,
    maps: tuple[IdMap, IdMap],
    user: pd.Index,
    item: pd.Index,
    k: int,
    most_liked: bool,
) -> dict[str, float]:
    """Score the lists against held-out likes. An unknown item is one that no list can find."""
    _check_length(k)
    likes = pd.DataFrame({"user": user, "item": item}).drop_duplicates()
    number = pd.Series(maps[1].lookup(likes["item"]).numpy())
    liked = number.groupby(likes["user"].to_numpy()).agg(list)
    users = maps[0].lookup(liked.index, len(maps[0])).numpy()
    return ranker.evaluate(users, liked.tolist(), k, most_liked)


def _listed(ids: Any, name: str) -> list[Any]:
    """Return one id, or any flat collection of ids, as a list."""
    if _is_table(ids := _as_list(ids), list | set):
        raise ValueError(f"'{name}' must be one id or a flat collection of ids, not a table")
    return ids


def _check_length(k: Any) -> None:
    if not isinstance(k, (int, np.integer)) or k < 1:
        raise ValueError(f"'k' must be a positive whole number, got {k!r}")


def _allowed_items(
    is_item: np.ndarray, items: IdMap, users: pd.Index, candidates: Any, exclude: Any
) -> Masks:
    """Return for each of the ``users`` a mask of the items that they may get.

    The mask's last entry, which is where unknown ids lead, is never set.
    """
    common, own = is_item.copy(), {}
    if candidates is not None:
        number = items.lookup(_listed(candidates, "candidates")).numpy()
        if len(number) and (number < 0).all():
            raise ValueError("The model knows none of the 'candidates'; 'update' adds new items")
        common &= np.isin(np.arange(len(common)), number)
    if _is_table(exclude := _as_list([] if exclude is None else exclude), list | tuple):
        user, item = split_columns(exclude, "exclude", "user", "item")
        asked = IdMap(users)
        by_user = dict(list(pd.Series(items.lookup(item)).groupby(asked.lookup(user).numpy())))
        own = {k: by_user[n] for k, n in enumerate(asked.lookup(users).tolist()) if n in by_user}
    elif exclude:
        common[items.lookup(exclude).numpy()] = False

    def allowed(position: int) -> np.ndarray:
        mask = common.copy() if position in own else common
        mask[own.get(position, [])] = False
        return mask

    return map(allowed, range(len(users)))


def _as_list(ids: Any) -> Any:
    if isinstance(ids, pd.DataFrame):
        return ids
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return list(ids) if is_list_like(ids) else [ids]


def _is_table(ids: Any, row: Any) -> bool:
    return isinstance(ids, pd.DataFrame) or any(isinstance(id_, row) for id_ in ids)
