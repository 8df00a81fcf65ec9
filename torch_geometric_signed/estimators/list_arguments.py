"""The arguments of ``recommend``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from torch_geometric_signed.io.columns import split_columns
from torch_geometric_signed.io.ids import IdMap


def listed(ids: Any, name: str) -> list[Any]:
    """Return one id, or any flat collection of ids, as a list."""
    if _is_table(ids := _as_list(ids)):
        raise ValueError(f"'{name}' must be one id or a flat collection of ids, not a table")
    return ids


def check_length(k: Any) -> None:
    if not isinstance(k, (int, np.integer)) or k < 1:
        raise ValueError(f"'k' must be a positive whole number, got {k!r}")


def allowed_items(
    is_item: np.ndarray, items: IdMap, users: pd.Index, candidates: Any, exclude: Any
) -> Callable[[int], np.ndarray]:
    """Return a function from a position in ``users`` to a mask of the items that they may get.

    The mask's last entry, which is where unknown ids lead, is never set.
    """
    common, own = is_item.copy(), {}
    if candidates is not None:
        number = items.lookup(listed(candidates, "candidates")).numpy()
        if len(number) and (number < 0).all():
            raise ValueError("The model knows none of the 'candidates'; 'update' adds new items")
        common &= np.isin(np.arange(len(common)), number)
    if _is_table(exclude := _as_list([] if exclude is None else exclude)):
        user, item = split_columns(exclude, "exclude", "user", "item")
        asked = IdMap(users)
        by_user = dict(list(pd.Series(items.lookup(item)).groupby(asked.lookup(user).numpy())))
        own = {k: by_user[n] for k, n in enumerate(asked.lookup(users).tolist()) if n in by_user}
    else:
        common[items.lookup(exclude).numpy()] = False

    def allowed(position: int) -> np.ndarray:
        mask = common.copy() if position in own else common
        mask[own.get(position, [])] = False
        return mask

    return allowed


def _as_list(ids: Any) -> Any:
    if isinstance(ids, pd.DataFrame):
        return ids
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return list(ids) if is_list_like(ids) else [ids]


def _is_table(ids: Any) -> bool:
    return isinstance(ids, pd.DataFrame) or any(isinstance(id_, list | tuple | set) for id_ in ids)
