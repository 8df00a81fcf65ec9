"""List the entries of a matrix as the rows of a table."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from torch_geometric_signed.io.cells import as_text, is_text, parse_numbers
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.vocabulary import BLANK_WORDS, is_number

_log = logging.getLogger(__name__)


class Entries(NamedTuple):
    """A row for each link, and all the ids of each end, with those that have no link."""

    rows: pd.DataFrame
    ids: tuple[pd.Series, pd.Series]


def labelled(cells: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Move the labels of a grid of text, if it has any, to the index and the columns."""
    if cells.shape[1] > len(cells) and (cells.iloc[:, -1] == "").all():  # A trailing separator.
        cells = cells.iloc[:, :-1]
    first_row, header = cells.iloc[0], options.header
    if header is None:
        has_words = any(cell and not is_number(cell) for cell in first_row.iloc[1:])
        header = has_words or not first_row.iloc[0] or len(cells) == cells.shape[1] + 1
    body = cells.iloc[int(header) :]
    if body.shape[1] == len(body) + 1 or (header and body.shape[1] != len(body)):
        index, body = body.iloc[:, 0].tolist(), body.iloc[:, 1:]
        columns = first_row.iloc[1:].tolist() if header else index
    elif header:
        index = columns = first_row.tolist()
    else:
        index, columns = list(range(len(body))), list(range(body.shape[1]))
    for labels in (index, columns):
        is_measure = any(is_number(str(cell)) and not str(cell).isdigit() for cell in labels)
        if is_measure or "" in labels or len(set(labels)) < len(labels):
            raise TableError(
                "the labels of the matrix are blank, repeated, or look like its values; if it has "
                "none, set the option 'header' to say so"
            )
    return body.set_axis(index).set_axis(columns, axis=1)


def dense_entries(matrix: pd.DataFrame, options: ReadOptions) -> Entries:
    """List a labelled matrix's entries. A zero or a blank is no link."""
    cells = pd.concat([column for _, column in matrix.items()], ignore_index=True)
    cells = cells.set_axis(np.arange(len(cells)) % len(matrix) + 1).rename("entry")
    cells = cells if cells.dtype.kind in "iufb" else as_text(cells)
    is_filled = ~(cells.isin(BLANK_WORDS) if is_text(cells) else cells.isna()).to_numpy(dtype=bool)
    by_column = np.zeros(len(cells))
    by_column[is_filled] = parse_numbers(cells[is_filled], options)
    values = by_column.reshape(matrix.shape[::-1]).T
    if matrix.index.equals(matrix.columns) and not options.bipartite:
        diagonal = np.unique(values.diagonal())
        if len(diagonal) == 1 and diagonal[0] != 0:  # As in a matrix of correlations.
            _log.info("Left out the diagonal, which is %g throughout.", diagonal[0])
            np.fill_diagonal(values, 0)
    row, column = values.nonzero()
    return listed(row, column, values[row, column], matrix.index, matrix.columns)


def listed(row: Any, column: Any, values: Any, row_ids: Any, column_ids: Any) -> Entries:
    """Give the entries at these positions their ids."""
    ids = pd.Series(row_ids), pd.Series(column_ids)
    ends = (side.take(index).array for side, index in zip(ids, (row, column), strict=True))
    return Entries(pd.DataFrame(dict(enumerate([*ends, values]))), ids)
