"""Orange's tables, whose three header rows give each column's name, type and role."""

import csv
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from neuroloom.engine.data.reading.declared.fields import DeclaredColumn, make_raw_table, raw_text_column
from neuroloom.engine.data.reading.gathered import RawTable
from neuroloom.engine.data.reading.wanted import ExpectedSchema
from neuroloom.engine.data.table import ROW_WEIGHTS, ColumnType, ReadOptions
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import format_count

ORANGE_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("c", "continuous", "n", "numeric"), "number"),
    **dict.fromkeys(("d", "discrete", "categorical"), "category"),
    **dict.fromkeys(("s", "string", "text"), "text"),
    **dict.fromkeys(("t", "time"), "date"),
}
ORANGE_ROLES = {
    **dict.fromkeys(("c", "class"), ""),
    **dict.fromkeys(("m", "meta"), "the file marks it as meta"),
    **dict.fromkeys(("i", "ignore"), "the file marks it to be ignored"),
    **dict.fromkeys(("w", "weight"), ROW_WEIGHTS),
}


def orange_separator(first_lines: Sequence[str]) -> str | None:
    """None unless the second and third lines are Orange's."""
    if len(first_lines) < 4:
        return None
    separator = "\t" if "\t" in first_lines[0] else ","
    kinds, roles = ([cell.strip() for cell in line.split(separator)] for line in first_lines[1:3])
    # In place of a type, a column may list its classes.
    are_kinds = any(kind in ORANGE_TYPES for kind in kinds) and all(
        k in ORANGE_TYPES or " " in k or not k for k in kinds
    )
    are_roles = all(flag in ORANGE_ROLES or "=" in flag for role in roles for flag in role.split())
    # Single letters in every cell are more likely two rows of data.
    is_telling = "" in roles or any(
        len(cell) > 3 and (cell in ORANGE_TYPES or cell in ORANGE_ROLES) for cell in kinds + roles
    )
    return separator if are_kinds and are_roles and is_telling else None


def read_orange(
    text: Iterable[str], separator: str, options: ReadOptions, schema: ExpectedSchema
) -> RawTable:
    try:
        names, kinds, roles, *rows = csv.reader(text, delimiter=separator)
    except (csv.Error, ValueError):
        raise InputError(
            "it starts like one of Orange's tables, but has a quote that never closes."
        ) from None
    places = [place for place, row in enumerate(rows, 4) if row]
    rows = [row for row in rows if row]
    for place, row in zip(places, rows, strict=True):
        if any(row[len(names) :]):
            raise InputError(f"line {place} has more cells than the {format_count(len(names), 'column')}.")
    fields = []
    for name, kind, role, *texts in list(zip_longest(names, kinds, roles, *rows, fillvalue=""))[: len(names)]:
        flag = next((flag for flag in role.split() if flag in ORANGE_ROLES), None)
        declared = ORANGE_TYPES.get(kind.strip(), "category" if kind.strip() else None)
        cells = raw_text_column("" if text == "~" else text for text in texts)
        left_out = ORANGE_ROLES[flag] if flag else ""
        declared = "number" if left_out == ROW_WEIGHTS else declared
        fields.append(DeclaredColumn(name, cells, declared, left_out, is_target=flag in ("c", "class")))
    return make_raw_table(fields, options, schema, np.array(places))
