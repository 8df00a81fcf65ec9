"""Cut the text of a table into cells."""

import csv
import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from torch_geometric_signed.io.cells import TEXT, as_text
from torch_geometric_signed.io.layout import HEAD_ROWS, Layout, Row, find_layout
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.vocabulary import Schema, is_value

_HEAD_BYTES = 1 << 20
# Blanks also occur within cells and titles, so they come last.
_SEPARATORS = ("\t", ";", "|", "::", ",", " ")
# Stands in for a separator of several characters, which the parser does not take.
_UNIT_SEPARATOR = "\x1f"


def read_text(content: bytes, schema: Schema, options: ReadOptions) -> tuple[pd.DataFrame, Layout]:
    """Return the first and the wanted columns as stripped text, indexed by row number."""
    text = decoded(content, options)
    sep = options.sep or _find_separator(text, schema, options)
    if len(sep) > 1:
        text, sep = text.replace(sep, _UNIT_SEPARATOR), _UNIT_SEPARATOR
    if sep == " " and any(blanks in text for blanks in ("\t", "  ", "\n ", " \n", " \r")):
        text = re.sub(r"(?m)^ | (?=\r|$)", "", re.sub(r"[ \t]{2,}|\t", " ", text))
    text = text.lstrip(" ") if sep == " " else text
    layout = find_layout(_first_rows(text, sep, options), schema, options)
    may_be_misquoted = options.quotes is None and '"' in text
    try:
        cells = _parse(text, sep, layout, options)
    except TableError:
        if may_be_misquoted:
            _check_quotes(text, sep, layout)
        raise
    if may_be_misquoted and layout.start + len(cells) < _count_lines(text):
        _check_quotes(text, sep, layout)
    if not text.isascii() or any(blank in text for blank in " \t".replace(sep, "")):
        cells = cells.apply(as_text)
    return cells, layout


def decoded(content: bytes, options: ReadOptions) -> str:
    try:
        return content.decode(options.encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise TableError(
            f"row {row}: not {options.encoding} text; save the file as UTF-8, or set the option "
            "'encoding', for example to cp1252 or utf-16"
        ) from error
    except LookupError as error:
        raise TableError(f"the option 'encoding': {error}") from error


def _find_separator(text: str, schema: Schema, options: ReadOptions) -> str:
    """Return the first separator that gives many rows three cells with a value, or else two."""
    tables = {sep: _filled_rows(text[:_HEAD_BYTES], sep, options) for sep in _SEPARATORS}
    counts = {sep: sum(len(row) > 1 for row in rows) for sep, rows in tables.items()}
    if len(schema.required) > 2:
        with_values = {
            sep: sum(len(row) > 2 and any(map(is_value, row[2:] + row[:1])) for row in rows)
            for sep, rows in tables.items()
        }
        counts = with_values if 2 * max(with_values.values()) >= max(counts.values()) else counts
    return next(sep for sep, count in counts.items() if 2 * count >= max(counts.values()))


def _filled_rows(head: str, sep: str, options: ReadOptions) -> list[Row]:
    """Return the cells that a separator would give the first rows that are no comments."""
    if len(sep) > 1:
        head, sep = head.replace(sep, _UNIT_SEPARATOR), _UNIT_SEPARATOR
    if sep == " ":  # A tab is a blank between numbers, but "user 1,user 2" has two cells.
        head = re.sub(r"(?<=\d)\t(?=-?\d)", " ", head)
    rows = [[cell for cell in row if cell] for row in _first_rows(head, sep, options) if any(row)]
    if sep == " ":
        rows = [row for row in rows if not re.search(r"[\t;|]|,(?!\d)|\D,", " ".join(row))]
    return [row for row in rows if not row[0].startswith(options.comment_marks)] or rows


def _first_rows(text: str, sep: str, options: ReadOptions) -> list[Row]:
    lines = re.split(r"\r\n|\r|\n", text[:_HEAD_BYTES], maxsplit=HEAD_ROWS)[:HEAD_ROWS]
    # A stray quote in a title or comment must not swallow the rows below it.
    lines = [line.replace('"', "") if line.count('"') % 2 else line for line in lines]
    quoting: Any = csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL
    rows = (next(csv.reader([line], delimiter=sep, quoting=quoting)) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def _count_lines(text: str) -> int:
    return (text.count("\n") or text.count("\r")) + (not text.endswith(("\n", "\r")))


def _check_quotes(text: str, sep: str, layout: Layout) -> None:
    """Refuse a quote that opens in a whole row and would swallow the next whole row."""
    mark, inside = re.escape(sep), r'"(?:[^"\r\n]++|"")*+'
    cell = rf'(?:{inside}"|(?!"))[^{mark}\r\n]*+'
    unclosed = rf"(?:^|[\r\n])((?:{cell}{mark})*+{inside})(?=[\r\n]+([^\r\n]*))"
    roles = layout.roles or {}
    value = roles.get("sign", roles.get("rating"))
    for match in re.finditer(unclosed, text):
        own, following = (line.split(sep) for line in match.groups())
        if min(len(own), len(following)) < layout.width:
            continue
        row = _count_lines(text[: match.end(1)])
        if row > layout.start and (value is None or following[value].strip(' "').count(" ") == 0):
            raise TableError(
                f"row {row}: a quote opens and is not closed in this row, so it would swallow the "
                "next; mend the row, or set the option 'quotes' to say whether quotes enclose cells"
            )


def _parse(text: str, sep: str, layout: Layout, options: ReadOptions) -> pd.DataFrame:
    odd_rows: list[pa.csv.InvalidRow] = []

    def set_aside(row: pa.csv.InvalidRow) -> str:
        odd_rows.append(row)
        is_harmless = not row.text.strip(sep + " \t") or row.text.startswith(options.comment_marks)
        return "skip" if is_harmless else "error"

    names = [str(k) for k in range(layout.width)]
    wanted = range(layout.width) if layout.roles is None else sorted({0, *layout.roles.values()})
    try:
        cells = pa.csv.read_csv(
            pa.BufferReader((text if text.endswith("\n") else text + "\n").encode()),
            # Only a single thread knows the numbers of the rows.
            pa.csv.ReadOptions(use_threads=False, skip_rows=layout.start, column_names=names),
            pa.csv.ParseOptions(
                delimiter=sep,
                quote_char=options.quotes is not False and '"',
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
        is_first = row.number == layout.start + 1 and layout.headings is None
        remedy = "the option 'header' if it is one, or " * is_first
        raise TableError(
            f"row {row.number}: {row.text[:60]!r} has {row.actual_columns} cells where the table "
            f"has {layout.width}; mend the row, or set {remedy}the option 'sep' if {sep!r} is wrong"
        ) from error
    for row in odd_rows:
        if "\n" in row.text.strip():
            raise TableError(f"row {row.number}: a quote in this comment is never closed")
    numbers = pd.RangeIndex(layout.start + 1, layout.start + 1 + len(cells) + len(odd_rows))
    numbers = numbers.drop([row.number for row in odd_rows]) if odd_rows else numbers
    frame = cells.to_pandas(types_mapper=lambda _: TEXT)
    return frame.set_axis(numbers).set_axis(wanted, axis=1)
