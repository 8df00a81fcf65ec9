"""Turn a column of numbers or words into signed weights."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from torch_geometric_signed.io.cells import (
    WRONG_COLUMN,
    is_text,
    numbers_or_nan,
    parse_numbers,
    per_distinct,
    plain_minus,
    reject,
)
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.vocabulary import (
    EDGES,
    FLAG_WORDS,
    SIGN_WORDS,
    Schema,
    columns_called,
    signs_named,
)

_log = logging.getLogger(__name__)


def parse_signs(
    column: pd.Series, heading: str | None, options: ReadOptions, schema: Schema = EDGES
) -> np.ndarray:
    """Return signed weights. If all cells are 0 or 1, then 0 is negative by default."""
    if options.signs is not None:
        signs = _looked_up(column, options.signs)
        reject(column, np.isnan(signs), f"has no entry in the option 'signs'; {WRONG_COLUMN}")
        return signs
    if options.threshold is not None:
        return parse_numbers(column, options) - options.threshold

    numbers = numbers_or_nan(column, options)
    is_word = np.isnan(numbers)
    is_binary = ((numbers == 0) | (numbers == 1)).all()
    is_flag, has_signed_words = is_binary, False
    if is_word.any() and is_text(column):
        numbers = np.where(is_word, _looked_up(column, SIGN_WORDS), numbers)
        is_flag = all(word.casefold() in FLAG_WORDS for word in column[is_word].unique())
        has_signed_words = not is_flag
    reject(
        column,
        ~np.isfinite(numbers),
        "is not a number, + or -, or a word such as trust or distrust; set the option 'signs' to "
        f"say what each value means, or the option 'unsigned'; {WRONG_COLUMN}",
    )
    if heading and not has_signed_words:
        _check_heading(heading, is_flag, options)
    if schema.zero_is_neutral if is_binary else schema.has_weights:
        return numbers
    if is_binary:
        if not numbers.all():
            _log.info("Read the sign 0 as negative, since all signs are 0 or 1.")
        return 2 * numbers - 1
    if not is_word.any() and numbers.min() >= 0:
        raise TableError(
            f"the signs run from {numbers.min():g} to {numbers.max():g}, so none is negative. Set "
            "the option 'threshold' to the neutral value (0 if all are positive weights), the "
            "option 'signs' if they are codes, the option 'unsigned' if they are something else, "
            "or the option 'columns' if the signs are in another column"
        )
    return numbers


def are_sign_words(column: pd.Series) -> bool:
    """Whether every cell is a word such as like or dislike."""
    is_word = is_text(column) and str(column.iloc[0]).strip().casefold() in SIGN_WORDS
    return is_word and not np.isnan(_looked_up(column, SIGN_WORDS)).any()


def _check_heading(heading: str, is_flag: bool, options: ReadOptions) -> None:
    """Refuse numbers, or yes and no, under a heading such as ``is_distrust``."""
    named = signs_named(heading)
    is_known = named == {1} or columns_called("sign", [heading]) or options.columns is not None
    if named == {-1} or (is_flag and not is_known):
        raise TableError(
            f"cannot tell which value of the column {heading!r} is a positive link; set the option "
            "'signs' to say what each value means, or the option 'unsigned'"
        )


def _looked_up(column: pd.Series, signs: Mapping[Any, int]) -> np.ndarray:
    """Return each cell's sign or NaN, whatever its letter case or its spelling as a number."""

    def key(value: Any) -> str | float:
        text = plain_minus(str(value)).strip().casefold()
        with suppress(ValueError):
            return float({"true": 1, "false": 0}.get(text, text))
        return text

    by_key = {key(value): sign for value, sign in signs.items()}
    return per_distinct(column, lambda cell: by_key.get(key(cell), np.nan)).astype(float)
