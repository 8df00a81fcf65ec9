"""The pairs of ids that users pass: which column is which, and which ids a model knows."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from torch_geometric_signed.io.columns import split_columns
from torch_geometric_signed.io.ids import IdMap, as_ids
from torch_geometric_signed.io.vocabulary import columns_called


def headings_of(table: Any) -> list[str] | None:
    """Return a data frame's headings if all are text, as scikit-learn has it."""
    is_named = isinstance(table, pd.DataFrame) and all(isinstance(name, str) for name in table)
    return list(table) if is_named and len(table.columns) else None


def pair_columns(pairs: Any, roles: Sequence[str], fitted: Sequence[str] | None) -> list[Any]:
    """Return the two columns of ids in the order of ``roles``, given the headings from ``fit``."""
    headings = headings_of(pairs)
    if headings is None or fitted is None or len(headings) != 2:
        return split_columns(pairs, "X", *roles)
    if set(headings) == set(fitted):
        return [pairs[heading] for heading in fitted]
    if not all(columns_called(role, headings) for role in roles):
        raise ValueError(
            f"The feature names should match those that were passed during fit: {list(fitted)}, "
            f"not {headings}. Rename the columns, or pass an array of {' and '.join(roles)}"
        )
    return split_columns(pairs, "X", *roles)


def node_numbers(ids: Any, known: IdMap, role: str, unknown: int) -> Tensor:
    """Look ids up, and warn if most are unknown, which is usually a mistake."""
    numbers = known.lookup(ids, unknown)
    is_unknown = numbers == unknown
    if 2 * int(is_unknown.sum()) > len(numbers):
        example = as_ids(ids)[is_unknown.numpy()][:1].tolist()
        warnings.warn(
            f"{int(is_unknown.sum()):,} of {len(numbers):,} {role} ids are unknown to the model, "
            f"such as {example[0]!r}; its own look like {known.ids[:1].tolist()[0]!r}",
            stacklevel=4,
        )
    return numbers


def numbered_pairs(columns: Sequence[Any], maps: Sequence[IdMap]) -> Tensor:
    """Return ``[2, n]`` node numbers, with -1 for an unknown id."""
    return torch.stack([ids.lookup(column) for ids, column in zip(maps, columns, strict=True)])


def known_edges(edge_index: Tensor, noun: str) -> Tensor:
    """Mark the edges without a -1, which a model that is tied to its nodes can use."""
    is_known = (edge_index >= 0).all(dim=0)
    if not is_known.all():
        warnings.warn(
            f"Left out {int((~is_known).sum()):,} {noun} of new ids, which this model cannot take "
            "in; the default model can",
            stacklevel=4,
        )
    return is_known
