"""Find where a table begins, and which column is which, from its first rows."""

import csv
from collections import Counter
from typing import NamedTuple

from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.vocabulary import Schema, columns_called, is_value, plain

Row = list[str]


class Layout(NamedTuple):
    start: int  # The number of rows above the data.
    width: int
    columns: dict[str, int]


def split_rows(lines: list[str], sep: str) -> list[Row]:
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=sep)]


def find_separator(lines: list[str], schema: Schema, options: ReadOptions) -> str:
    """Return the separator that gives the most rows enough cells."""
    lines = [line for line in lines if line and not line.startswith(options.comment_marks)] or lines

    def full_rows(sep: str) -> int:
        return sum(_filled(row) >= len(schema.required) for row in split_rows(lines, sep))

    counts = {sep: full_rows(sep) for sep in "\t;|, "}
    # Blanks also occur within cells and titles, so they come last and need a clear lead.
    return next(sep for sep, count in counts.items() if count >= 0.5 * max(counts.values()))


def find_layout(rows: list[Row], schema: Schema, options: ReadOptions) -> Layout:
    """Skip titles, comments and empty rows, and read the header if there is one."""
    needed = len(schema.required)
    body = [
        k
        for k, row in enumerate(rows)
        if _filled(row) > 1 and not is_comment(row, schema, options, k + 1)
    ]
    if not any(_filled(rows[k]) >= needed for k in body):
        raise TableError(
            f"found no row with the {needed} columns {', '.join(schema.required)}; "
            "if they are there, set the option 'sep'"
        )
    widths = Counter(len(rows[k]) for k in reversed(body) if _filled(rows[k]) >= needed)
    width = widths.most_common(1)[0][0]
    header = None if options.header is False else _named_header(rows, body, schema, options)
    if header is None:
        # A title has another width than the table, has no value, and names nobody in the table.
        ids = {cell for k in body if len(rows[k]) == width for cell in rows[k][:2]}
        first = next(k for k in body if rows[k][0] in ids or _is_data(rows[k], needed))
        body = body[body.index(first) :]
        below = [rows[k] for k in body[1:] if len(rows[k]) == width]
        if options.header or (options.header is None and _heads(rows[first], below)):
            header = first
    start = body[0] if header is None else header + 1
    data = [rows[k] for k in body if k >= start and len(rows[k]) == width]
    headings = None if header is None else rows[header]
    if headings is not None and data:
        # "# source target sign" has one cell more than the rows below it.
        headings = (headings[1:] if headings[0] in options.comment_marks else headings)[:width]
    return Layout(start, width, assign_columns(headings, data, schema, options))


def is_comment(row: Row, schema: Schema, options: ReadOptions, number: int) -> bool:
    """Whether a row is a comment; one that might as well be data is an error."""
    if not row or not row[0].startswith(options.comment_marks):
        return False
    is_glued = len(row[0]) > 1 and row[0][1] not in " \t#%"
    if options.comments is None and is_glued and _is_data(row, len(schema.required)):
        raise TableError(
            f"row {number}: {row[0]!r} may be an id or a comment; set the option 'comments' to "
            f"{row[0][0]!r} to skip such rows, or to '' to read them"
        )
    return True


def assign_columns(
    headings: Row | None, data: list[Row], schema: Schema, options: ReadOptions
) -> dict[str, int]:
    """Return the position of each of the schema's columns that the table has."""
    width = len(data[0]) if data else len(headings or [])
    roles = schema.required + schema.optional
    if options.columns is not None:
        if not len(schema.required) <= len(options.columns) <= len(roles):
            raise TableError(f"the option 'columns' must list {', '.join(schema.required)}")
        positions = [_position(column, headings, width) for column in options.columns]
        return dict(zip(roles, positions, strict=False))

    found: dict[str, int] = {}
    for role in roles:
        called = [k for k in columns_called(role, headings or []) if k not in found.values()]
        if len(called) > 1:
            raise TableError(f"several columns may be the {role}; set the option 'columns'")
        if called:
            found[role] = called[0]
    missing = [role for role in schema.required if role not in found]
    used = [k for k in range(width) if not data or any(row[k] for row in data)]
    free = [k for k in used if k not in found.values()]
    if not missing:
        return found
    if not found:
        if not schema.optional:  # Pairs may be followed by anything, such as their true labels.
            free = free[: len(missing)] if headings is None or len(free) <= 3 else free
        elif headings is None and len(free) == len(missing) + 1:
            missing.append("time")
    if len(free) != len(missing):
        seen = f"{len(used)} columns without headings" if headings is None else ", ".join(headings)
        raise TableError(
            f"cannot tell which columns are {', '.join(missing)} (it has {seen}); "
            "set the option 'columns'"
        )
    if "sign" in missing:
        place = missing.index("sign")
        signed = [k for k in free if _holds_signs([row[k] for row in data])]
        if len(signed) == 1 and not {row[free[place]] for row in data} <= {"0", "1"}:
            free.insert(place, free.pop(free.index(signed[0])))
    return found | dict(zip(missing, free, strict=True))


def _named_header(
    rows: list[Row], body: list[int], schema: Schema, options: ReadOptions
) -> int | None:
    """Return the first row that names the required columns, unless data comes before it."""
    wanted = [plain(column) for column in options.columns or [] if isinstance(column, str)]
    data = (k for k in body if _is_data(rows[k], len(schema.required)) and len(rows[k]) > 2)
    for k, row in enumerate(rows[: next(data, len(rows)) + 1]):
        if wanted:
            is_header = set(wanted) <= {plain(cell) for cell in row}
        else:
            is_header = all(columns_called(role, row) for role in schema.required)
            is_header &= sum(map(is_value, row)) <= 1 and not any(c.isdigit() for c in row)
        is_prose = k not in body and len(row) - len(rows[body[-1]]) not in (0, 1)
        if is_header and not is_prose:
            return k
    return None


def _heads(row: Row, below: list[Row]) -> bool:
    """Whether a row of unknown words is a header: values stand below it, and it never recurs."""
    columns = list(zip(*below, strict=True))
    if any(map(is_value, row)) or {*row} & {cell for cells in below for cell in cells} - {""}:
        return False
    return any(sum(map(is_value, column)) > len(column) / 2 for column in columns)


def _position(column: str | int, headings: Row | None, width: int) -> int:
    names = [plain(heading) for heading in headings or []]
    if isinstance(column, str) and plain(column) in names:
        return names.index(plain(column))
    if isinstance(column, int) and 0 <= column < width:
        return column
    raise TableError(f"has no column {column!r}: it has {', '.join(headings or []) or width}")


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_data(row: Row, needed: int) -> bool:
    return len(row) >= needed and (needed == 2 or is_value(row[needed - 1])) and all(row[:needed])


def _holds_signs(cells: Row) -> bool:
    return all(map(is_value, cells)) and any(not cell[0].isdigit() for cell in cells)
