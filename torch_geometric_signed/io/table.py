"""Read the wanted columns of a text file, a workbook, a Parquet file or a data frame."""

import csv
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import fsspec.compression
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from fsspec.utils import infer_compression

from torch_geometric_signed.io.cells import is_text, reject
from torch_geometric_signed.io.layout import (
    Layout,
    assign_columns,
    find_layout,
    find_separator,
    is_comment,
    split_rows,
)
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.vocabulary import Schema

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

# Uncompressed. A hundred million edges take about half of this.
MAX_BYTES = 4 << 30
_HEAD_ROWS, _HEAD_BYTES, _READ_BYTES = 300, 1 << 20, 1 << 24
_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_BAD_ARCHIVE = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
# A workbook that lacks a part, or has broken XML, raises one of the last two.
_DAMAGE = (*_BAD_ARCHIVE, csv.Error, KeyError, SyntaxError)


@contextmanager
def open_table(source: Source, schema: Schema, options: ReadOptions) -> Iterator[pd.DataFrame]:
    """Yield the schema's columns, indexed by row number; errors in the block name the source."""
    is_frame = isinstance(source, pd.DataFrame)
    try:
        if is_frame:
            table = _from_frame(source, schema, options)
        else:
            table = _from_file(Path(source).expanduser(), schema, options)
        if len(table) == 0:
            raise TableError("has no rows of data")
        if options.skip_time:
            table = table.drop(columns="time", errors="ignore")
        for _, column in table.items():
            reject(column, (column == "") if is_text(column) else column.isna(), "is missing")
        yield table
    except ValueError as error:
        raise TableError(f"{'The data frame' if is_frame else source}: {error}") from error


def _from_file(path: Path, schema: Schema, options: ReadOptions) -> pd.DataFrame:
    compression = infer_compression(path.name.lower())
    suffix = Path(path.stem if compression else path.name).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".tar"):
        raise TableError(f"{suffix} files cannot be read; save the table as .xlsx or .csv")
    with open(path, "rb") as file:
        try:
            _check_size(path.stat().st_size)
            if compression == "zip" and len(zipfile.ZipFile(file).namelist()) != 1:
                raise TableError("the archive must hold exactly one file; unpack it")
            with fsspec.compression.compr[compression](file, mode="rb") as stream:
                blocks = iter(lambda: stream.read(_READ_BYTES), b"")
                content = b"".join(islice(blocks, MAX_BYTES // _READ_BYTES + 1))
            _check_size(len(content))
            if suffix in (".parquet", ".pq"):
                return _from_frame(pd.read_parquet(BytesIO(content)), schema, options)
            if suffix in (".xlsx", ".xlsm"):
                return _from_workbook(content, schema, options)
            return _from_text(content, schema, options)
        except _DAMAGE as error:
            raise TableError(f"is damaged, or is not what its name says ({error})") from error


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(f"is larger than the limit of {MAX_BYTES / 2**30:g} GiB, uncompressed")


def _from_frame(frame: pd.DataFrame, schema: Schema, options: ReadOptions) -> pd.DataFrame:
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).dropna(how="all")
    is_named = any(isinstance(name, str) for name in frame.columns)
    headings = [str(name) for name in frame.columns] if is_named else None
    columns = assign_columns(headings, _head(frame), schema, options)
    table = pd.DataFrame({role: frame.iloc[:, k] for role, k in columns.items()})
    for role, column in table.infer_objects().items():
        table[role] = column if column.dtype.kind in "iufbM" else _as_text(column)
    return table


def _from_workbook(content: bytes, schema: Schema, options: ReadOptions) -> pd.DataFrame:
    _check_size(sum(member.file_size for member in zipfile.ZipFile(BytesIO(content)).infolist()))
    cells = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
    names = None if options.sheet is None else [options.sheet]
    tables, errors = {}, []
    for name, sheet in pd.read_excel(BytesIO(content), sheet_name=names, **cells).items():
        try:
            layout = find_layout(_head(sheet), schema, options)
        except TableError as error:
            errors.append(error)
            continue
        sheet = sheet.set_axis(pd.RangeIndex(1, len(sheet) + 1)).iloc[layout.start :]
        tables[name] = _data_rows(sheet.apply(_as_text), layout, schema, options)
    if len(tables) > 1:
        raise TableError(f"the sheets {list(tables)} all hold tables; set the option 'sheet'")
    if not tables:
        raise errors[0]
    return next(iter(tables.values()))


def _from_text(content: bytes, schema: Schema, options: ReadOptions) -> pd.DataFrame:
    try:
        text = content.decode(options.encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise TableError(
            f"row {row}: not {options.encoding} text; save the file as UTF-8, or set the option "
            "'encoding', for example to cp1252 or utf-16"
        ) from error
    except LookupError as error:
        raise TableError(f"the option 'encoding': {error}") from error
    sep = options.sep or find_separator(_first_lines(text), schema, options)
    if sep == " " and any(blanks in text for blanks in ("\t", "  ", "\n ", " \n", " \r")):
        text = re.sub(r"(?m)^ | (?=\r|$)", "", re.sub(r"[ \t]{2,}|\t", " ", text))
    layout = find_layout(split_rows(_first_lines(text), sep), schema, options)
    cells = _parse(text, sep, layout, options)
    if not text.isascii() or any(blank in text for blank in " \t".replace(sep, "")):
        cells = cells.apply(_as_text)
    return _data_rows(cells, layout, schema, options)


def _first_lines(text: str) -> list[str]:
    lines = re.split(r"\r\n|\r|\n", text[:_HEAD_BYTES], maxsplit=_HEAD_ROWS)
    # A stray quote in a title or comment must not swallow the rows below it.
    return [line.replace('"', "") if line.count('"') % 2 else line for line in lines[:_HEAD_ROWS]]


def _parse(text: str, sep: str, layout: Layout, options: ReadOptions) -> pd.DataFrame:
    """Return the first and the wanted columns as text, indexed by row number."""
    odd_rows: list[pa.csv.InvalidRow] = []

    def set_aside(row: pa.csv.InvalidRow) -> str:
        odd_rows.append(row)
        is_harmless = not row.text.strip(sep + " \t") or row.text.startswith(options.comment_marks)
        return "skip" if is_harmless else "error"

    names = [str(k) for k in range(layout.width)]
    wanted = sorted({0, *layout.columns.values()})
    try:
        cells = pa.csv.read_csv(
            pa.BufferReader((text if text.endswith("\n") else text + "\n").encode()),
            # Only a single thread knows the numbers of the rows.
            pa.csv.ReadOptions(use_threads=False, skip_rows=layout.start, column_names=names),
            pa.csv.ParseOptions(
                delimiter=sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=[names[k] for k in wanted],
            ),
        )
    except pa.ArrowInvalid as error:
        if not odd_rows:
            raise TableError(f"has no rows of data that can be read ({error})") from error
        row = odd_rows[-1]
        raise TableError(
            f"row {row.number}: {row.text[:60]!r} has {row.actual_columns} cells where the table "
            f"has {layout.width}; mend the row, or set the option 'sep' if {sep!r} is wrong"
        ) from error
    for row in odd_rows:
        if "\n" in row.text.strip():
            raise TableError(f"row {row.number}: a quote in this comment is never closed")
    numbers = pd.RangeIndex(layout.start + 1, layout.start + 1 + len(cells) + len(odd_rows))
    numbers = numbers.drop([row.number for row in odd_rows]) if odd_rows else numbers
    frame = cells.to_pandas(types_mapper=lambda _: _TEXT)
    return frame.set_axis(numbers).set_axis(wanted, axis=1)


def _data_rows(
    cells: pd.DataFrame, layout: Layout, schema: Schema, options: ReadOptions
) -> pd.DataFrame:
    """Name the wanted columns of stripped text, and drop empty rows and comments."""
    table = pd.DataFrame({role: cells[k] for role, k in layout.columns.items()})
    is_unwanted = (table == "").all(axis=1).to_numpy(copy=True)
    for mark in options.comment_marks:
        is_marked = cells[0].str.startswith(mark).to_numpy()
        for number, row in table[is_marked].iterrows():
            is_comment([cells[0][number], *row.iloc[1:]], schema, options, number)
        is_unwanted |= is_marked
    return table[~is_unwanted] if is_unwanted.any() else table


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(_TEXT).fillna("").str.strip()


def _head(frame: pd.DataFrame) -> list[list[str]]:
    columns = [_as_text(column) for _, column in frame.head(_HEAD_ROWS).items()]
    return [list(row) for row in zip(*columns, strict=True)]
