"""Turn a table's column, whose index numbers the rows, into ids, numbers, signs or times."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_signed.io.ids import as_ids
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.vocabulary import SIGN_WORDS

_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
_COLUMNS = "set the option 'columns'"


def reject(column: pd.Series, is_bad: Any, problem: str) -> None:
    """Raise an error about the first bad cell, if there is one."""
    is_bad = np.asarray(is_bad)
    if is_bad.any():
        first = int(is_bad.argmax())
        cell = column.iloc[first]
        shown = "" if pd.isna(cell) or cell == "" else f" {str(cell)[:60]!r}"
        raise TableError(f"row {column.index[first]}: the {column.name}{shown} {problem}")


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def parse_ids(column: pd.Series) -> pd.Index:
    """Return integers if writing them out gives the very same text again, and otherwise text."""
    if not is_text(column):
        return as_ids(column)
    text = pa.array(column)
    with suppress(pa.ArrowInvalid):
        numbers = pc.cast(text, pa.int64()).to_numpy()
        is_padded = pc.and_(pc.less(text, "1"), pc.not_equal(text, "0"))  # Or it has a sign.
        suspects = pc.filter(text, is_padded)
        if suspects.equals(suspects.cast(pa.int64()).cast(text.type)):
            return pd.Index(numbers)
    if column.str.fullmatch(r"-?(0|[1-9]\d{0,14})\.0").all():  # A table program made them floats.
        return as_ids(column.astype(float))
    return pd.Index(_per_distinct(column, lambda id_: unicodedata.normalize("NFC", id_)), dtype=str)


def parse_numbers(column: pd.Series, options: ReadOptions) -> np.ndarray:
    numbers = _numbers(column, options)
    reject(
        column, ~np.isfinite(numbers), f"is not a number; if this is the wrong column, {_COLUMNS}"
    )
    return numbers


def parse_signs(column: pd.Series, options: ReadOptions) -> np.ndarray:
    """Return signed weights. If all cells are 0 or 1, then 0 is negative."""
    numbers = _numbers(column, options)
    if ((numbers == 0) | (numbers == 1)).all():
        return 2 * numbers - 1
    if is_text(column) and np.isnan(numbers).any():
        words = _per_distinct(column, lambda cell: SIGN_WORDS.get(_minus(cell).casefold(), np.nan))
        numbers = np.where(np.isnan(numbers), words.astype(float), numbers)
    problem = "is not a number, + or -, or a word such as trust or distrust"
    reject(column, ~np.isfinite(numbers), f"{problem}; if this is the wrong column, {_COLUMNS}")
    return numbers


def parse_times(column: pd.Series, options: ReadOptions) -> np.ndarray:
    """Return numbers as they are, and dates as seconds since 1970 (UTC unless they say)."""
    if column.dtype.kind == "M":
        return _seconds(pd.to_datetime(column, utc=True))
    numbers = _numbers(column.iloc[:1], options)
    if not is_text(column) or np.isfinite(numbers).all():
        return parse_numbers(column, options)

    distinct = column.drop_duplicates()
    readings = [_seconds(dates) for dates in _date_readings(distinct, options.dayfirst)]
    readings.sort(key=lambda seconds: np.isnan(seconds).sum())
    problem = "is not a date spelled like the first; to leave times out, set the option 'skip_time'"
    reject(distinct, np.isnan(readings[0]), problem)
    if len(readings) > 1 and not np.isnan(readings[1]).any():
        problem = "may begin with the day or the month; set the option 'dayfirst'"
        reject(distinct, readings[0] != readings[1], problem)
    return readings[0][pd.Index(distinct).get_indexer(column)]


def _date_readings(dates: pd.Series, dayfirst: bool | None) -> list[pd.Series]:
    """Parse the dates in each way that their spelling allows."""
    first, formats = dates.iloc[0], ["mixed"]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if re.match(r"\d{4}\D", first):
            formats = ["ISO8601"]
        elif start := re.match(r"\d{1,2}([./-])\d{1,2}\1(\d{4}|\d\d)", first):
            sep, year = start[1], "%Y" if len(start[2]) == 4 else "%y"
            clock = _clock_format(first[start.end() :])
            dayfirst = True if dayfirst is None and sep == "." else dayfirst
            orders = {True: ["%d", "%m", year], False: ["%m", "%d", year]}
            formats = [sep.join(o) + clock for key, o in orders.items() if dayfirst in (None, key)]
        return [pd.to_datetime(dates, format=f, utc=True, errors="coerce") for f in formats]


def _clock_format(text: str) -> str:
    """Return the format of a time of day such as ``" 9:30:00 PM"``."""
    text, is_twelve_hour = re.subn(r"(?i)[AP]M", "%p", text)
    fields = iter(["%I" if is_twelve_hour else "%H", "%M", "%S", "%f"])
    return re.sub(r"\d+", lambda _: next(fields, ""), re.sub(r"[-+]\d\d:?\d\d$|Z$", "%z", text))


def _seconds(dates: pd.Series) -> np.ndarray:
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _numbers(column: pd.Series, options: ReadOptions) -> np.ndarray:
    """Return floats, with NaN for each cell that is not a number."""
    if not is_text(column):
        return column.to_numpy(dtype=float)
    decimal = options.decimal
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return pc.cast(pa.array(column), pa.float64()).to_numpy()
    codes, distinct = column.factorize()
    text = pd.Series(distinct).map(_minus).astype(str)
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


def _minus(cell: str) -> str:
    return cell.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


def _per_distinct(column: pd.Series, convert: Callable[[str], Any]) -> np.ndarray:
    codes, distinct = column.factorize()
    return np.array([convert(cell) for cell in distinct], dtype=object)[codes]
