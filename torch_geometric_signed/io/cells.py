"""Turn a table's column, whose index numbers the rows, into ids or numbers."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_signed.io.ids import as_ids, without_guard
from torch_geometric_signed.io.options import ReadOptions, TableError

TEXT = pd.StringDtype("pyarrow")
WRONG_COLUMN = "if this is the wrong column or a heading, set the option 'columns' or 'header'"

_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
_INTEGER = r"-?(0|[1-9]\d{0,17})"
# Integers as programs write them once they have become floats.
_FLOAT = rf"{_INTEGER}\.0+|-?\d\.\d+[eE][-+]\d{{1,3}}"


def reject(column: pd.Series, is_bad: Any, problem: str) -> None:
    """Raise an error about the first bad cell, if there is one."""
    is_bad = np.asarray(is_bad, dtype=bool)
    if is_bad.any():
        first = int(is_bad.argmax())
        cell = column.iloc[first]
        shown = "" if pd.isna(cell) or cell == "" else f" {str(cell)[:60]!r}"
        raise TableError(f"row {column.index[first]}: the {column.name}{shown} {problem}")


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def as_text(column: pd.Series) -> pd.Series:
    return column.astype(TEXT).fillna("").str.strip()


def parse_ids(column: pd.Series, options: ReadOptions) -> pd.Index:
    """Return integers if every cell spells one, without padding, and otherwise text."""
    if not is_text(column):
        return as_ids(column)
    text = pa.array(column)
    with suppress(pa.ArrowInvalid):
        numbers = pc.cast(text, pa.int64()).to_numpy()
        is_padded = pc.and_(pc.less(text, "1"), pc.not_equal(text, "0"))  # Or it has a sign.
        suspects = pc.filter(text, is_padded)
        if suspects.equals(suspects.cast(pa.int64()).cast(text.type)):
            return pd.Index(numbers)
    if column.str.fullmatch(f"(?:{_INTEGER}|{_FLOAT})").all():
        numbers = per_distinct(column, Decimal)
        is_rounded = per_distinct(column, _is_rounded).astype(bool)
        reject(column, is_rounded, "has lost its last digits; save the ids as text")
        if (numbers % 1 == 0).all() and "-0" not in column.to_numpy():
            return pd.Index(numbers.astype(np.int64))

    def normalised(id_: str) -> str:
        return unicodedata.normalize("NFC", id_ if options.raw_ids else without_guard(id_))

    return as_ids(per_distinct(column, normalised))


def _is_rounded(cell: str) -> bool:
    """Whether a float is too short, as ``1.23E+15`` is, or too large to hold an integer exactly."""
    number = Decimal(cell)
    return "." in cell and (int(number.as_tuple().exponent) > 0 or abs(number) >= 2**53)


def parse_numbers(column: pd.Series, options: ReadOptions) -> np.ndarray:
    numbers = numbers_or_nan(column, options)
    reject(column, ~np.isfinite(numbers), f"is not a number; {WRONG_COLUMN}")
    return numbers


def numbers_or_nan(column: pd.Series, options: ReadOptions) -> np.ndarray:
    """Return floats, with NaN for each cell that is not a number."""
    if not is_text(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    decimal = options.decimal
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return pc.cast(pa.array(column), pa.float64()).to_numpy()
    codes, distinct = column.factorize()
    text = pd.Series([plain_minus(cell) for cell in distinct], dtype=object)
    if decimal is None:
        commas = text.str.fullmatch(r"[-+]?[\d.]*,[\d,.]+")
        is_unclear = text[commas].str.fullmatch(_THOUSANDS).all()
        if is_unclear or text.str.contains(".", regex=False).any():
            problem = "may have a decimal comma or a thousands separator; set the option 'decimal'"
            reject(column, commas.to_numpy()[codes], problem)
        decimal = "," if commas.any() else "."
    text = text.str.replace("," if decimal == "." else ".", "").str.replace(decimal, ".")
    # Python's own parser, as pandas' is not exact in the last digit.
    is_number = pd.to_numeric(text, errors="coerce").notna()
    return text.where(is_number, "nan").to_numpy(dtype=object).astype(float)[codes]


def plain_minus(cell: str) -> str:
    return cell.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


def per_distinct(column: pd.Series, convert: Callable[[Any], Any]) -> np.ndarray:
    codes, distinct = column.factorize()
    return np.array([convert(cell) for cell in distinct], dtype=object)[codes]
