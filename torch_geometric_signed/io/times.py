"""Turn a column of numbers or dates into times."""

import re
import warnings

import numpy as np
import pandas as pd

from torch_geometric_signed.io.cells import is_text, numbers_or_nan, reject
from torch_geometric_signed.io.options import ReadOptions

SKIP_TIME = "to leave times out, set the option 'skip_time'"

_DAY_AND_MONTH = r"\d{1,2}([./-])\d{1,2}\1(\d{4}|\d\d)"
_OFFSET = r":\d\d(?:\.\d+)?\s*(?:Z|[-+]\d\d(?::?\d\d)?)$"


def seconds_since_1970(dates: pd.Series) -> np.ndarray:
    """Count dates without a time zone as UTC, and give NaN for a missing one."""
    return (pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds().values


def parse_times(column: pd.Series, options: ReadOptions) -> np.ndarray:
    """Return numbers as they are, and dates as seconds since 1970 (UTC unless they say)."""
    if column.dtype.kind == "M":
        return seconds_since_1970(column)
    if not is_text(column) or np.isfinite(numbers_or_nan(column.iloc[:1], options)).all():
        numbers = numbers_or_nan(column, options)
        reject(column, ~np.isfinite(numbers), f"is not a number like the first; {SKIP_TIME}")
        return numbers

    distinct = column.drop_duplicates().astype(object)
    readings = [
        parse_dates(distinct, form) for form in _formats(distinct.iloc[0], options.dayfirst)
    ]
    readings.sort(key=lambda seconds: np.isnan(seconds).sum())
    reject(distinct, np.isnan(readings[0]), f"is not a date spelled like the first; {SKIP_TIME}")
    if len(readings) > 1 and not np.isnan(readings[1]).any():
        problem = "may begin with the day or the month; set the option 'dayfirst'"
        reject(distinct, readings[0] != readings[1], problem)
    return readings[0][column.factorize()[0]]


def _formats(date: str, dayfirst: bool | None) -> list[str]:
    """Return each format that the spelling of a date allows."""
    if re.match(r"\d{4}\D", date):
        return ["ISO8601"]
    start = re.match(_DAY_AND_MONTH, date)
    if start is None:
        return ["mixed"]
    sep, year = start[1], "%Y" if len(start[2]) == 4 else "%y"
    clock = _clock_format(date[start.end() :])
    dayfirst = True if dayfirst is None and sep == "." else dayfirst
    orders = {True: ["%d", "%m", year], False: ["%m", "%d", year]}
    return [sep.join(order) + clock for key, order in orders.items() if dayfirst in (None, key)]


def _clock_format(text: str) -> str:
    """Return the format of a time of day such as ``" 9:30:00 PM"``."""
    text, is_twelve_hour = re.subn(r"(?i)[AP]M", "%p", text)
    fields = iter(["%I" if is_twelve_hour else "%H", "%M", "%S", "%f"])
    return re.sub(r"\d+", lambda _: next(fields, ""), re.sub(r"[-+]\d\d:?\d\d$|Z$", "%z", text))


def parse_dates(dates: pd.Series, form: str) -> np.ndarray:
    """Parse dates, with NaN for each that does not have this format."""
    if form == "mixed":  # It would guess the order of day and month for each cell.
        dates = dates.mask(dates.str.match(_DAY_AND_MONTH), "")
    seconds, has_offset = np.empty(len(dates)), dates.str.contains(_OFFSET).to_numpy(dtype=bool)
    # Apart, as pandas 2 gives a date without an offset that of the date before it.
    for part in (has_offset, ~has_offset):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            parsed = pd.to_datetime(dates[part], format=form, utc=True, errors="coerce")
        seconds[part] = seconds_since_1970(parsed)
    return seconds
