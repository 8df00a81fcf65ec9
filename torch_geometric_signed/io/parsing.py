"""Read a source's columns, each parsed for what it holds."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from torch_geometric_signed.io.cells import as_text, is_text, parse_ids, parse_numbers, reject
from torch_geometric_signed.io.options import ReadOptions, TableError
from torch_geometric_signed.io.signs import are_sign_words, parse_signs
from torch_geometric_signed.io.table import Source, Table, find_table
from torch_geometric_signed.io.times import SKIP_TIME, parse_times
from torch_geometric_signed.io.vocabulary import (
    BLANK_WORDS,
    LABELS,
    UNSIGNED_EDGES,
    Schema,
    are_two_kinds,
)

_log = logging.getLogger(__name__)


class Columns(NamedTuple):
    """What was read from a source."""

    values: dict[str, Any]  # By role.
    id_headings: tuple[str, ...]  # The two ids' headings, if they have them.
    nodes: list[pd.Index]  # Ids that the source lists apart from its links.
    bipartite: bool  # Whether sources and targets are two kinds of node.


def read_columns(
    source: Source, schema: Schema, options: ReadOptions, times_for_repeats: bool = False
) -> Columns:
    """Read the schema's columns, and log which column was taken for what.

    With ``times_for_repeats``, times are read only if they are needed to order a repeated pair.
    """
    name = "the data frame" if isinstance(source, pd.DataFrame) else source
    try:
        _refuse_unused(schema, options)
        wanted = UNSIGNED_EDGES._replace(id_headings=schema.id_headings)
        table = find_table(source, wanted if options.unsigned else schema, options)
        table = _without_unread(table, options)
        roles = schema.required + schema.optional
        taken = [f"the {role} from {table.origins[role]}" for role in roles if role in table.cells]
        if "sign" in schema.required and "sign" not in table.cells:
            if options.sign_options and not options.unsigned:
                raise TableError(f"has no signs for the option '{options.sign_options[0]}'")
            taken.append("no signs, so every link is positive")
        if "rating" in schema.required and "rating" not in table.cells:
            taken.append("no ratings, so every item counts as liked")
        headings = [table.headings.get(role, "") for role in schema.required[:2]]
        if options.bipartite is None and "sign" in schema.required and are_two_kinds(headings):
            options = replace(options, bipartite=True)
            taken.append("and the sources and targets as two kinds of node")
        _log.info("Read %s: %s.", name, ", ".join(taken))
        return _parsed(_without_blanks(table, options), schema, options, times_for_repeats)
    except ValueError as error:
        raise TableError(f"{name}: {error}") from error


def _refuse_unused(schema: Schema, options: ReadOptions) -> None:
    unused = options.sign_options * ("sign" not in schema.required)
    unused += ["bipartite"] * (options.bipartite is not None and "source" not in schema.required)
    if unused:
        raise TableError(
            f"the option '{unused[0]}' does not apply to a table of {', '.join(schema.required)}"
        )


def _without_unread(table: Table, options: ReadOptions) -> Table:
    unread = ["time"] * options.skip_time
    # Rows that merely end in a separator have no column of signs or ratings.
    for role in table.cells.columns.intersection(LABELS):
        if role not in table.headings and _blanks(table.cells[role]).all():
            unread.append(role)
    return table._replace(cells=table.cells.drop(columns=unread, errors="ignore"))


def _blanks(column: pd.Series) -> pd.Series:
    return column.isin(BLANK_WORDS) if is_text(column) else column.isna()


def _without_blanks(table: Table, options: ReadOptions) -> Table:
    cells = table.cells
    for role in cells.columns.intersection(["sign", "rating"]):
        is_blank = _blanks(cells[role])
        count = f"{is_blank.sum():,} of {len(cells):,} rows"
        if not options.skip_blank:
            remedy = "set the option 'skip_blank' to leave them out"
            reject(cells[role], is_blank, f"is missing, as in {count}; {remedy}")
        elif is_blank.any():
            _log.info("Left out %s, which have no %s.", count, role)
            cells = cells[~is_blank]
    if len(cells) == 0:
        raise TableError("has no rows of data")
    return table._replace(cells=cells)


def _parsed(table: Table, schema: Schema, options: ReadOptions, times_for_repeats: bool) -> Columns:
    cells, id_roles = table.cells, list(schema.required[:2])
    if times_for_repeats and "time" in cells and not cells.duplicated(id_roles).any():
        cells = cells.drop(columns="time")
    values = {}
    for role, column in cells.items():
        problem = f"is missing; {SKIP_TIME}" if role == "time" else "is missing"
        reject(column, (column == "") if is_text(column) else column.isna(), problem)
        if role in id_roles:
            values[role] = parse_ids(column, options)
        elif role == "sign":
            values[role] = parse_signs(column, table.headings.get(role), options, schema)
        elif role == "rating" and are_sign_words(column):
            values[role] = parse_signs(column, table.headings.get(role), ReadOptions())
        else:
            values[role] = (parse_times if role == "time" else parse_numbers)(column, options)
    if "weight" in values:
        is_contrary = (values["weight"] < 0) & (values.get("sign", 1) > 0)
        problem = "is negative for a positive link; set the option 'columns' to name the signs"
        reject(cells["weight"], is_contrary, problem)
    nodes = [
        parse_ids(as_text(ids).rename(role), options)
        for role, ids in zip(id_roles, table.ids, strict=False)
    ]
    headings = tuple(table.headings[role] for role in id_roles if role in table.headings)
    return Columns(values, headings if len(headings) == 2 else (), nodes, bool(options.bipartite))
