"""Find the wanted columns in a file of any format, or in a data frame."""

import csv
import logging
import lzma
import os
import warnings
import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from torch_geometric_signed.io.cells import as_text
from torch_geometric_signed.io.files import read_file
from torch_geometric_signed.io.graph_files import SPARSE_FORMATS, read_network, read_sparse
from torch_geometric_signed.io.layout import HEAD_ROWS, Layout, find_layout, may_be_data
from torch_geometric_signed.io.matrix import Entries, dense_entries, labelled
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.roles import assign_roles
from torch_geometric_signed.io.text import read_text
from torch_geometric_signed.io.vocabulary import Schema, is_value

type Source = str | os.PathLike[str] | pd.DataFrame

_log = logging.getLogger(__name__)
_BAD_ARCHIVE = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
# A workbook that lacks a part, or has broken XML, raises one of the last two.
_DAMAGE = (*_BAD_ARCHIVE, csv.Error, KeyError, SyntaxError)


class Table(NamedTuple):
    """The wanted columns of a source, not yet parsed."""

    cells: pd.DataFrame  # A column for each role, indexed by row number.
    headings: dict[str, str]  # Of those roles that have one.
    origins: dict[str, str]  # Where each role was found, in words.
    ids: tuple[pd.Series, ...] = ()  # All ids of both ends, if the source lists them.


def find_table(source: Source, schema: Schema, options: ReadOptions) -> Table:
    if isinstance(source, pd.DataFrame):
        _refuse_unused("a data frame", options)
        return _from_frame(source, schema, options)
    try:
        content, form = read_file(Path(source).expanduser(), options)
        _refuse_unused(form, options)
        if form == "text":
            return _from_grid(*read_text(content, schema, options), schema, options)
        if form == "xlsx":
            return _from_grid(*_read_workbook(content, schema, options), schema, options)
        if form == "parquet":
            return _from_frame(pd.read_parquet(BytesIO(content)), schema, options)
        if form in SPARSE_FORMATS.values():
            return _from_matrix(read_sparse(content, form), schema, options)
        edges = read_network(content, form, options)
        return _from_frame(edges.rows, schema, options)._replace(ids=edges.ids)
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise TableError(f"is damaged, or is not what its name says ({error})") from error


def _refuse_unused(form: str, options: ReadOptions) -> None:
    for name, forms in (("sep", ["text"]), ("sheet", ["xlsx"])):
        if getattr(options, name) is not None and form not in forms:
            raise TableError(f"the option '{name}' does not apply to {form}")


def _read_workbook(
    content: bytes, schema: Schema, options: ReadOptions
) -> tuple[pd.DataFrame, Layout]:
    cells = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
    names = None if options.sheet is None else [options.sheet]
    tables, errors = {}, []
    for name, sheet in pd.read_excel(BytesIO(content), sheet_name=names, **cells).items():
        sheet = sheet.set_axis(pd.RangeIndex(1, len(sheet) + 1)).apply(as_text)
        sheet = sheet.loc[:, (sheet != "").any()]
        sheet = sheet.set_axis(range(sheet.shape[1]), axis=1)
        try:
            layout = find_layout(sheet.head(HEAD_ROWS).to_numpy().tolist(), schema, options)
        except TableError as error:
            errors.append(error)
            continue
        tables[name] = sheet.iloc[layout.start :], layout
    # Any sheet of notes may have two columns, which pass for links without signs.
    complete = {
        name: (sheet, layout)
        for name, (sheet, layout) in tables.items()
        if layout.roles is None or layout.roles.keys() >= set(schema.required)
    }
    if len(complete or tables) > 1 or (tables and errors and not complete):
        raise TableError(f"the sheets {list(tables)} may hold the table; set the option 'sheet'")
    if not tables:
        raise errors[0]
    return next(iter((complete or tables).values()))


def _from_grid(cells: pd.DataFrame, layout: Layout, schema: Schema, options: ReadOptions) -> Table:
    """Name the wanted columns of stripped text, and drop empty rows and comments."""
    if layout.start > (layout.headings is not None):
        _log.info("Read the data from row %d on.", layout.start + 1)
    wanted = cells if layout.roles is None else cells[list(layout.roles.values())]
    is_empty = [(column == "").to_numpy(dtype=bool) for _, column in wanted.items()]
    is_unwanted = np.logical_and.reduce(is_empty)
    for mark in options.comment_marks:
        is_marked = cells[0].str.startswith(mark).to_numpy(dtype=bool, copy=True)
        if layout.roles is not None and options.comments is None and is_marked.any():
            is_marked[is_marked] = _are_comments(cells[is_marked], layout.roles, schema, options)
        is_unwanted |= is_marked
    cells = cells[~is_unwanted] if is_unwanted.any() else cells
    if layout.roles is None:
        return _from_matrix(dense_entries(labelled(cells, options), options), schema, options)
    return _table({role: cells[k] for role, k in layout.roles.items()}, layout)


def _are_comments(
    marked: pd.DataFrame, roles: dict[str, int], schema: Schema, options: ReadOptions
) -> list[bool]:
    """Tell comments from rows whose first cell merely begins with ``#`` or ``%``."""
    required = [roles[role] for role in schema.required if role in roles]
    cells = marked[required].to_numpy().tolist()
    is_whole = [all(row) and all(map(is_value, row[2:])) for row in cells]
    if 0 not in roles.values():  # The first column is free text.
        return [not any(row[:2]) for row in cells]
    for number, first, row in zip(marked.index, marked[0], cells, strict=True):
        if may_be_data([first, *row[1:]], schema, options):
            raise TableError(
                f"row {number}: {first!r} may be an id or a comment; set the option 'comments' to "
                f"{first[0]!r} to skip such rows, or to '' to read them"
            )
    if any(is_whole):
        warnings.warn(
            f"{sum(is_whole):,} rows that look like data were skipped as comments, from row "
            f"{marked.index[is_whole.index(True)]} on; the option 'comments' changes that",
            stacklevel=2,
        )
    return [True] * len(cells)


def _from_frame(frame: pd.DataFrame, schema: Schema, options: ReadOptions) -> Table:
    is_named = any(isinstance(name, str) for name in frame.columns)
    is_square = is_named and frame.index.equals(frame.columns) and options.format is None
    if options.format == "matrix" or is_square:
        return _from_matrix(dense_entries(frame, options), schema, options)
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index() if is_named else frame  # Ids may have become the index.
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).dropna(how="all")
    if len(frame) == 0:
        raise TableError("has no rows of data")
    headings = [str(name) for name in frame.columns] if is_named else None
    head = [as_text(column).tolist() for _, column in frame.head(HEAD_ROWS).items()]
    roles = assign_roles(headings, head, schema, options)
    columns = {role: _typed(frame.iloc[:, k]) for role, k in roles.items()}
    return _table(columns, Layout(0, frame.shape[1], roles, headings))


def _from_matrix(entries: Entries, schema: Schema, options: ReadOptions) -> Table:
    if options.columns is not None:
        raise TableError("the option 'columns' does not apply to a matrix")
    rows, columns = entries.ids
    is_two_sided = options.bipartite or "source" not in schema.required
    if not is_two_sided and set(rows) != set(columns):
        raise TableError(
            f"the matrix has {len(rows)} rows and {len(columns)} columns, which are not the same "
            "nodes; set the option 'bipartite' if they are two kinds"
        )
    cells = {role: _typed(entries.rows[k]) for k, role in enumerate(schema.required)}
    origins = ("the rows of a matrix", "its columns", "its entries")
    return Table(pd.DataFrame(cells), {}, dict(zip(cells, origins, strict=False)), entries.ids)


def _table(columns: dict[str, pd.Series], layout: Layout) -> Table:
    roles, headings = layout.roles or {}, layout.headings or [""] * layout.width
    named = {role: headings[k] for role, k in roles.items() if headings[k]}
    origins = {
        role: repr(named[role]) if role in named else f"column {k}" for role, k in roles.items()
    }
    return Table(pd.DataFrame(columns), named, origins)


def _typed(column: pd.Series) -> pd.Series:
    column = column.infer_objects()
    return column if column.dtype.kind in "iufbM" else as_text(column)
