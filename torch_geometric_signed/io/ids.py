"""Users' own ids, and the node numbers that stand for them."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def as_ids(values: ArrayLike | Tensor) -> pd.Index:
    """Return ids as 64-bit integers if they are whole numbers, and as text otherwise."""
    index = pd.Index(values.cpu().numpy() if isinstance(values, Tensor) else values).infer_objects()
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if index.hasnans:
        raise ValueError(f"An id is missing in row {index.isna().argmax()} (counting from 0)")
    if index.dtype.kind == "f":
        exact_below = 2.0 ** (np.finfo(index.to_numpy().dtype).nmant + 1)
        is_exact = (index.to_numpy() % 1 == 0) & (np.abs(index.to_numpy()) < exact_below)
        if not is_exact.all():
            raise ValueError(
                f"The id {index[~is_exact][0]} is a float that may have been rounded: "
                "pass ids as integers or text"
            )
    elif index.dtype.kind not in "iu" or (index.dtype.kind == "u" and index.max() >= 2**63):
        return index.astype(str)
    return index.astype(np.int64)


def _joined(columns: tuple[Any, ...]) -> pd.Index:
    parts = [as_ids(column) for column in columns]
    parts = [part for part in parts if len(part)] or parts
    if len({part.dtype.kind for part in parts}) > 1:
        parts = [part.astype(str) for part in parts]
    return parts[0].append(parts[1:])


class IdMap:
    """Number ids from 0, in the order of their first appearance.

    An integer and its decimal text are the same id; ``"007"`` and ``7`` are not.

    Example:
        >>> IdMap(["b", "7"], ["a", "b"]).lookup([7, 8], unknown=-1)
        tensor([ 1, -1])
    """

    def __init__(self, *columns: ArrayLike | Tensor) -> None:
        self.ids: pd.Index = _joined(columns).unique()

    @classmethod
    def number(cls, *columns: Any) -> tuple["IdMap", tuple[Tensor, ...]]:
        """Return the map of these columns, and each column's numbers."""
        codes, distinct = _joined(columns).factorize()
        return cls(distinct), torch.from_numpy(codes).split([len(c) for c in columns])

    @classmethod
    def of_nodes(cls, store: Any) -> "IdMap":
        """Return the ``node_id`` of a PyG graph or node type, or else its node numbers."""
        out = cls(store.node_id if "node_id" in store else np.arange(store.num_nodes))
        if len(out) != store.num_nodes:
            raise ValueError("'node_id' must give each node an id of its own")
        return out

    def __len__(self) -> int:
        return len(self.ids)

    def lookup(self, values: ArrayLike | Tensor, unknown: int = -1) -> Tensor:
        """Return each id's number, or ``unknown``."""
        known, asked = self.ids, as_ids(values)
        if known.dtype.kind != asked.dtype.kind:
            known, asked = known.astype(str), asked.astype(str)
        number = torch.from_numpy(known.get_indexer(asked))
        return number.masked_fill_(number < 0, unknown)

    def stored(self) -> Tensor | list[str]:
        """Return the ids in a form that a model file can hold, and the constructor takes."""
        return (
            torch.tensor(self.ids.to_numpy()) if self.ids.dtype.kind == "i" else self.ids.tolist()
        )

    def node_id(self) -> Tensor | np.ndarray:
        """Return the ids as a graph keeps them: a tensor of integers, or an array of text."""
        ids = self.ids.to_numpy(copy=True)
        return torch.from_numpy(ids) if ids.dtype.kind == "i" else ids
