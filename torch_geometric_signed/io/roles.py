"""Which column of a table is which: by heading, or by position if nothing contradicts that."""

import re
from collections.abc import Sequence
from itertools import takewhile

from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.vocabulary import (
    LABELS,
    Schema,
    columns_called,
    is_row_label,
    is_time,
    is_value,
    plain,
)

Cells = Sequence[str]


def assign_roles(
    headings: Cells | None, columns: list[Cells], schema: Schema, options: ReadOptions
) -> dict[str, int]:
    """Return the position of each of the schema's columns that the table has.

    Args:
        headings: One for each column, if the table has a header.
        columns: The first cells of each column.
        schema: The roles to fill. A table may lack its signs or ratings.
        options: Its ``columns`` settle everything.
    """
    if options.columns is not None:
        return _as_listed(options.columns, headings, len(columns), schema)
    columns = [[cell for cell in column if cell] for column in columns]
    found = {} if headings is None else _by_heading(headings, columns, schema)
    missing = [role for role in schema.required if role not in found]
    if not missing:
        return found

    row_labels = len(list(takewhile(is_row_label, headings or [])))
    free = [k for k in range(row_labels, len(columns)) if k not in found.values()]
    # An empty column that would be the sign stays: its signs may come further down.
    filled = [k for k in free if columns[k]]
    if len(filled) >= len(missing):
        free = filled
    if missing[-1] in LABELS and len(free) == len(missing) - 1:
        missing.pop()
    if "sign" in missing and not options.sign_options and len(free) >= len(missing):
        free = _with_signs_at(missing.index("sign"), free, columns)

    matrix = ", or the option 'format' if it is a matrix" * (not found and len(columns) > 2)
    roles, spare = dict(zip(missing, free, strict=False)), free[len(missing) :]
    if len(roles) < len(missing) or (spare and (found or not _may_spare(spare, headings, schema))):
        seen = f"{len(columns)} columns without headings" if headings is None else headings
        problem = f"cannot tell which columns are {', '.join(missing)} (it has {seen})"
        others = ", or the option 'unsigned' if there are no signs" * (missing == ["sign"])
        raise TableError(f"{problem}; set the option 'columns'{others}{matrix}")
    cells = {role: columns[k] for role, k in roles.items()}
    if contradiction := _contradiction(cells, [columns[k] for k in spare], schema):
        raise TableError(f"{contradiction}; set the option 'columns'{matrix}")
    if spare and "time" in schema.optional:
        if _are_times(columns[spare[-1]]):
            roles["time"] = spare[-1]
        elif len(schema.required) > 2 and not options.skip_time and options.signs is None:
            raise TableError(
                f"row 1 of the data has {columns[spare[0]][0][:60]!r} in a fourth column, which "
                "holds no dates or Unix times; set the option 'columns' to say which column is "
                f"which, or the option 'skip_time' to read the first three{matrix}"
            )
    return found | roles


def _as_listed(
    listed: Sequence[str | int | None], headings: Cells | None, width: int, schema: Schema
) -> dict[str, int]:
    roles = schema.required + schema.optional
    names = [plain(heading) for heading in headings or []]
    found = {}
    for role, column in zip(roles, listed, strict=False):
        if isinstance(column, str) and column in (headings or []):
            found[role] = (headings or []).index(column)
        elif isinstance(column, str) and plain(column) in names:
            found[role] = names.index(plain(column))
        elif isinstance(column, int) and 0 <= column < width:
            found[role] = column
        elif column is not None:
            raise TableError(f"has no column {column!r}: it has {headings or width}")
    if len(listed) > len(roles) or not set(schema.required) - {*LABELS} <= found.keys():
        raise TableError(f"the option 'columns' must list {', '.join(schema.required)}")
    return found


def _by_heading(headings: Cells, columns: list[Cells], schema: Schema) -> dict[str, int]:
    names, found = [plain(heading) for heading in headings], {}
    if schema.id_headings and all(plain(heading) in names for heading in schema.id_headings):
        positions = [names.index(plain(heading)) for heading in schema.id_headings]
        found = dict(zip(schema.required, positions, strict=False))
    for role in schema.required[len(found) :] + schema.optional:
        unused = ["" if k in found.values() else heading for k, heading in enumerate(headings)]
        filled = [heading if columns[k] else "" for k, heading in enumerate(unused)]
        called = columns_called(role, filled)
        if not called and role in schema.required:
            called = columns_called(role, unused)
        if len(called) > 1:
            raise TableError(f"several columns may be the {role}; set the option 'columns'")
        if called:
            found[role] = called[0]
    return found


def _may_spare(spare: list[int], headings: Cells | None, schema: Schema) -> bool:
    """Two ids may be followed by anything, and three values by a time."""
    if len(schema.required) == 2:
        return headings is None or len(spare) == 1
    return headings is None and len(spare) == 1


def _with_signs_at(place: int, free: list[int], columns: list[Cells]) -> list[int]:
    """Move a column to the sign's place if it alone has negative numbers or sign words."""
    signed = [k for k in free if _are_signs(columns[k])]
    if len(signed) != 1 or _are_flags(columns[free[place]]):
        return free
    others = [k for k in free if k not in signed]
    if len(free) > 3 and not _are_times(columns[others[-1]]):
        return free
    return others[:place] + signed + others[place:]


def _contradiction(cells: dict[str, Cells], spare: list[Cells], schema: Schema) -> str | None:
    """Say why the columns cannot have the roles that their positions give them."""
    for role in schema.required[:2]:
        ids = set(cells.get(role, ()))
        is_fractional = any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", cell) for cell in ids)
        if ({"-1"} <= ids <= {"-1", "0", "1"}) or (is_fractional and all(map(is_value, ids))):
            return f"the column in the place of the {role} holds signs or fractions, and no ids"
    if _are_times(cells.get("rating", ())):
        return "the column in the place of the rating holds times"
    first, *others = [*cells.values(), *spare] or [()]
    if "sign" in cells and spare and _are_signs(spare[0]) and not _are_signs(cells["sign"]):
        return "the signs seem to be in the fourth column, so that one of the others is extra"
    if len(others) < 2 or _are_signs(others[1]) or _are_flags(others[1]):
        return None
    is_labelled = _are_small(others[1]) or _are_times(others[1])
    is_confirmed = _are_times(spare[-1]) if spare else is_labelled
    if _count_rows(first) and not is_confirmed:
        return "the first column may be the rows' numbers, or ids"
    if not schema.optional and not is_labelled:
        return "any two of its columns may be the ids"
    return None


def _count_rows(cells: Cells) -> bool:
    return len(cells) > 2 and any(
        all(cell == str(k) for k, cell in enumerate(cells, start)) for start in (0, 1)
    )


def _are_signs(cells: Cells) -> bool:
    return all(map(is_value, cells)) and any(not cell[0].isdigit() for cell in cells)


def _are_flags(cells: Cells) -> bool:
    return set(cells) <= {"0", "1", "0.0", "1.0"}


def _are_small(cells: Cells) -> bool:
    """Whether these are numbers up to 10, as ratings are."""
    return all(re.fullmatch(r"(\d|10)([.,]\d*)?", cell) for cell in cells)


def _are_times(cells: Cells) -> bool:
    return 2 * sum(map(is_time, cells)) > len(cells)
