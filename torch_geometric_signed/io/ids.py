"""Users' own ids, and the node numbers that stand for them."""

import re
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

# A spreadsheet runs a cell that begins with one of these, unless a ' stands before it.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class TextIds(list[str]):
    """Text ids as a graph keeps them. PyG can slice and store a list; this one takes tensors too.

    Example:
        >>> TextIds(["ann", "bo"])[torch.tensor([[1, 0], [0, 0]])].tolist()
        [['bo', 'ann'], ['ann', 'ann']]
    """

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | slice):
            return super().__getitem__(index)
        index = index.cpu().numpy() if isinstance(index, Tensor) else np.asarray(index)
        if index.dtype == bool:
            index = np.arange(len(self))[index]
        ids = np.frompyfunc(super().__getitem__, 1, 1)(index)
        return TextIds(ids) if index.ndim == 1 else ids

    def tolist(self) -> list[str]:
        return list(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return TextIds, (list(self),)  # A weights-only load appends to plain lists alone.


torch.serialization.add_safe_globals([TextIds])


def with_guard(id_: str) -> str:
    """Put a ``'`` before an id that a spreadsheet would run as a formula."""
    return f"'{id_}" if _FORMULA.match(id_) and not re.fullmatch(r"-[1-9]\d*", id_) else id_


def without_guard(id_: str) -> str:
    """Undo :func:`with_guard`."""
    return id_[1:] if id_.startswith("'") and with_guard(id_[1:]) == id_ else id_


def as_ids(values: ArrayLike | Tensor) -> pd.Index:
    """Return ids as 64-bit integers if they are whole numbers, and as text otherwise."""
    if isinstance(values, np.ndarray | pd.Index) and values.dtype == np.int64:
        return pd.Index(values)
    index = pd.Index(values.cpu().numpy() if isinstance(values, Tensor) else values).infer_objects()
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if index.hasnans:
        raise ValueError(f"An id is missing in row {index.isna().argmax()} (counting from 0)")
    if index.inferred_type in ("mixed", "mixed-integer"):  # Among text, 7.0 is still the id 7.
        index = index.map(lambda id_: f"{id_:.0f}" if _is_whole_float(id_) else id_)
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


def _is_whole_float(value: object) -> bool:
    return isinstance(value, float) and value.is_integer()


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
        self._index: pd.Index = _joined(columns).unique()
        # Later ids by their text, with their numbers: an index cannot grow without being copied.
        self._added: dict[str, tuple[int, Any]] = {}
        self._as_text: pd.Index | None = None

    @property
    def ids(self) -> pd.Index:
        if self._added:
            self._index = _joined((self._index, [id_ for _, id_ in self._added.values()]))
            self._added, self._as_text = {}, None
        return self._index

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
        return len(self._index) + len(self._added)

    def lookup(self, values: ArrayLike | Tensor, unknown: int = -1) -> Tensor:
        """Return each id's number, or ``unknown``."""
        asked = as_ids(values)
        number = self._numbers(asked)
        if asked.dtype.kind != "i" and (number < 0).any():  # They may come from our own output.
            number[number < 0] = self._numbers(asked[number < 0].map(without_guard))
        return torch.from_numpy(np.where(number < 0, unknown, number))

    def extend(self, values: ArrayLike | Tensor) -> Tensor:
        """Return each id's number, after giving the next free ones to those that are new."""
        asked = as_ids(values)
        number = self._numbers(asked)
        for row in (number < 0).nonzero()[0]:
            number[row] = self._added.setdefault(str(asked[row]), (len(self), asked[row]))[0]
        return torch.from_numpy(number)

    def _numbers(self, asked: pd.Index) -> np.ndarray:
        if (self._index.dtype.kind == "i") == (asked.dtype.kind == "i"):
            number = self._index.get_indexer(asked)
        elif asked.dtype.kind == "i":
            number = self._index.get_indexer(asked.astype(str))
        else:
            if self._as_text is None:
                self._as_text = self._index.astype(str)
            number = self._as_text.get_indexer(asked)
        if self._added:
            for row in (number < 0).nonzero()[0]:
                number[row] = self._added.get(str(asked[row]), (-1,))[0]
        return number

    def stored(self) -> Tensor | list[str]:
        """Return the ids in a form that a model file can hold, and the constructor takes."""
        return (
            torch.tensor(self.ids.to_numpy()) if self.ids.dtype.kind == "i" else self.ids.tolist()
        )

    def node_id(self) -> Tensor | TextIds:
        """Return the ids as a graph keeps them: a tensor of integers, or a list of text."""
        stored = self.stored()
        return stored if isinstance(stored, Tensor) else TextIds(stored)
