"""Find where a table begins, and whether it has a header, from its first rows."""

from collections import Counter
from typing import NamedTuple

from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.roles import Cells, assign_roles
from torch_geometric_signed.io.vocabulary import (
    Schema,
    columns_called,
    is_number,
    is_value,
    plain,
)

Row = list[str]
#: The rows that a layout is found from.
HEAD_ROWS = 300


class Layout(NamedTuple):
    """Where a table's cells are. A matrix has no roles, and ``start`` is its very first row."""

    start: int  # The number of rows above the data.
    width: int
    roles: dict[str, int] | None
    headings: Row | None = None


def find_layout(rows: list[Row], schema: Schema, options: ReadOptions) -> Layout:
    """Skip titles, comments and empty rows, and read the header if there is one."""
    body = [k for k, row in enumerate(rows) if _filled(row) > 1 and not _is_marked(row, options)]
    marked = [k for k, row in enumerate(rows) if may_be_data(row, schema, options)]
    if not (body or marked):
        raise TableError(
            f"found no row with the columns {', '.join(schema.required)}; "
            "if they are there, set the option 'sep'"
        )
    widths = Counter(len(rows[k]) for k in body or marked)
    width = max(widths, key=lambda width: (widths[width], width))
    full = [k for k, row in enumerate(rows) if len(row) == width and any(row)]
    full = [k for k in full if not _is_marked(rows[k], options)]
    grid = [k for k in full if k >= min(body, default=0)]
    if options.format == "matrix" or _is_labelled_matrix([rows[k] for k in grid], options):
        return Layout(min(grid, default=0), width, None)

    body = sorted(body + [k for k in marked if len(rows[k]) == width])
    header = None if options.header is False else _named_header(rows, body, schema, options)
    if header is None:
        # A title has another width than the table, has no value, and names nobody in the table.
        ids = {cell for k in body if len(rows[k]) == width for cell in rows[k][:2]}
        first = next(k for k in body if rows[k][0] in ids or _is_data(rows[k], width))
        body = body[body.index(first) :]
        below = [rows[k] for k in body[1:] if len(rows[k]) == width]
        if options.header or (options.header is None and _is_header(rows[first], below, schema)):
            header = first
        else:  # A row above with a single id is no title, but a row that lacks its other cells.
            body += [
                k for k in full if any(is_number(cell) or cell in ids for cell in rows[k] if cell)
            ]
            body = sorted(set(body))
    start = body[0] if header is None else header + 1
    data = [rows[k] for k in body if k >= start and len(rows[k]) == width]
    if header is not None and not any(map(_filled, rows[start:])):
        raise TableError("has no rows of data")
    columns: list[Cells] = [[row[k] for row in data] for k in range(width)]
    headings = None if header is None else _aligned(rows[header], columns, options)
    return Layout(start, width, assign_roles(headings, columns, schema, options), headings)


def may_be_data(row: Row, schema: Schema, options: ReadOptions) -> bool:
    """Whether a row that begins like a comment, such as ``#tag,ann,1``, could be a row of data."""
    if options.comments is not None or not _is_marked(row, options):
        return False
    is_glued = row[0][1:2] not in " \t#%"
    return is_glued and _is_data(row, min(len(row), len(schema.required))) and len(row) > 1


def _named_header(
    rows: list[Row], body: list[int], schema: Schema, options: ReadOptions
) -> int | None:
    """Return the first row that names both ids, unless data comes before it."""
    listed = [plain(column) for column in options.columns or [] if isinstance(column, str)]
    wanted = [names for names in (listed, list(map(plain, schema.id_headings))) if names]
    data = (k for k in body if len(rows[k]) > 2 and _is_data(rows[k], 3))
    for k, row in enumerate(rows[: next(data, len(rows)) + 1]):
        is_header = any(set(names) <= set(map(plain, row)) for names in wanted)
        if not listed and all(columns_called(role, row) for role in schema.required[:2]):
            is_header = sum(map(is_value, row)) <= 1 and not any(map(is_number, row))
        is_prose = k not in body and len(row) - len(rows[body[-1]]) not in (0, 1)
        if is_header and not is_prose:
            return k
    return None


def _is_header(row: Row, below: list[Row], schema: Schema) -> bool:
    """Whether a first row of unknown words is a header. It is an error if that is undecidable."""
    columns = list(zip(*below, strict=True))
    is_new = not ({*row} - {""}) & {cell for cells in below for cell in cells}
    numbered = [str(k) for k in range(len(row))]
    if below and row == ["", *numbered[:-1]]:
        return True
    doubt = None
    if row == numbered and (len(row) > 2 or (schema.optional and not _recur(row, below))):
        doubt = "the columns' numbers, as pandas writes them"
    elif below and _are_sizes(row, columns):
        doubt = "the sizes of the table"
    elif below and is_new and not any(map(is_number, row)):
        for cell, column in zip(row, columns, strict=True):
            if not is_value(cell) and 2 * sum(map(is_value, column)) > len(column):
                return True
        if any(columns_called(role, row) for role in schema.required) and len(row) == 2:
            return True
        if (schema.optional and len(row) == 2) or any(all(map(is_number, c)) for c in columns):
            doubt = "headings"
    if doubt:
        raise TableError(
            f"its first row, {row}, may be data or {doubt}; set the option 'header' to say whether "
            "it is a header"
        )
    return False


def _recur(row: Row, below: list[Row]) -> bool:
    return set(row) <= {cell for cells in below for cell in cells}


def _are_sizes(row: Row, columns: list[tuple[str, ...]]) -> bool:
    """Whether a row reads as "nodes edges" or "rows columns entries" for the rows below it."""
    if len(row) > 3 or not all(cell.isdecimal() for cell in row):
        return False
    try:
        largest = [max(abs(float(cell)) for cell in column) for column in columns]
    except ValueError:
        return False
    count, rows = int(row[-1]), len(columns[0])
    is_count = count == rows or count > rows > HEAD_ROWS / 2
    if len(row) == 2:
        return is_count and rows > 2 and max(largest) <= int(row[0])
    is_bound = largest[0] <= int(row[0]) and largest[1] <= int(row[1])
    if is_bound and count > largest[2]:
        return is_count or count > max(rows, 2 * largest[2])
    return count >= rows and count > 10 * max(largest[2], 1)


def _aligned(header: Row, columns: list[Cells], options: ReadOptions) -> Row | None:
    """Return one heading for each column, or ``None`` if the header is only numbers."""
    width = len(columns)
    if len(header) > width and header[0] in options.comment_marks:  # As in "# source target sign".
        header = header[1:]
    if all(is_number(cell) for cell in header if cell) and header[0]:
        return None
    is_numbered = all(map(str.isdecimal, columns[0])) and len({*columns[0]}) == len(columns[0])
    if len(header) == width - 1 and any(columns[-1]) and is_numbered:
        return ["", *header]  # R writes no heading above the rows' names.
    is_misaligned = any(header[width:]) or any(map(any, columns[len(header) :]))
    if is_misaligned and options.columns is None:
        raise TableError(
            f"it has {len(header)} headings for {width} columns; "
            "set the option 'columns' to their positions"
        )
    return [*header, *[""] * width][:width]


def _is_labelled_matrix(rows: list[Row], options: ReadOptions) -> bool:
    """Whether the headings repeat down the first column, under a corner that is no number."""
    if options.format or options.columns or len(rows) < 3 or is_number(rows[0][0]):
        return False
    labels, headings = {row[0] for row in rows[1:]}, set(rows[0][1:]) - {""}
    entries = [cell for row in rows[1:10] for cell in row[1:] if cell]
    is_numeric = sum(map(is_number, entries)) > 0.8 * len(entries)
    is_cut_short = len(labels) > 10 and labels < headings
    return is_numeric and len(labels) == len(rows) - 1 and (labels == headings or is_cut_short)


def _is_marked(row: Row, options: ReadOptions) -> bool:
    return bool(row) and row[0].startswith(options.comment_marks)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_data(row: Row, width: int) -> bool:
    return len(row) >= min(width, 3) and all(row[:2]) and (width == 2 or is_value(row[2]))
