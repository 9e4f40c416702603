"""Which columns would teach a network nothing, or the wrong thing."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.reading.names import POSITIONAL_NAME
from neuroloom.engine.data.table import Column

ROW_NUMBERS = "it numbers the rows"
SIDE_NOTES = "it has no name and is mostly empty"
NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "rowid", "rownames", "unnamed", "userid", "customerid"}
COUNTER_WORDS = {"#", "no", "nr", "num", "number", "index", "idx", "row", "key", "serial", "code"}
AXIS_WORDS = {"x", "t", "time", "year", "month", "week", "day", "hour", "hours", "age", "step", "epoch"}
FEWEST_TO_JUDGE = 6
FEWEST_FOR_A_PATTERN = 20
MOST_CLASSES = 1000


def mark_left_out(
    columns: Sequence[Column], typed: Collection[str], declared: Mapping[str, str]
) -> list[Column]:
    """Fills in `left_out`, where the file has not `declared` it. Columns in `typed` keep their type."""
    judged = [_judge(column, column.name in typed, position == 0) for position, column in enumerate(columns)]
    if not all(POSITIONAL_NAME.fullmatch(column.name) for column in columns):
        judged = [replace(c, left_out=SIDE_NOTES) if _are_side_notes(c) else c for c in judged]
    judged = [replace(c, left_out=declared[c.name]) if c.name in declared else c for c in judged]
    if sum(not column.left_out for column in judged) >= 2:
        return judged
    # With nothing else to learn from, a count is the x of a curve.
    return [
        replace(c, left_out="") if c.left_out == ROW_NUMBERS and not _words(c) & IDENTIFIER_WORDS else c
        for c in judged
    ]


def _judge(column: Column, is_typed: bool, is_first: bool) -> Column:
    known = column.values[~column.missing]
    if not len(known):
        return replace(column, left_out="every cell is missing")
    # A lone class beside empty cells is a tick box, and does tell rows apart.
    if known.min() == known.max() and (column.is_numeric or len(known) == len(column.values)):
        return replace(column, left_out="it has only one value")
    if column.type == "text" or (column.type == "category" and not is_typed and _is_text(column, len(known))):
        return replace(column, type="text", left_out="it is free text or an identifier")
    if column.type == "number" and not is_typed:
        return replace(column, left_out=_why_no_quantity(column, known, is_first))
    return column


def _are_side_notes(column: Column) -> bool:
    """What people jot beside a table, in a column that its header does not name."""
    return not column.left_out and bool(
        POSITIONAL_NAME.fullmatch(column.name) and column.missing.mean() > 0.5
    )


def _is_text(column: Column, known: int) -> bool:
    classes = len(column.classes)
    if classes == known:
        return known >= FEWEST_TO_JUDGE or (known > 2 and bool(_words(column) & {"name", *IDENTIFIER_WORDS}))
    return (classes > FEWEST_FOR_A_PATTERN and 2 * classes > known) or (
        classes > MOST_CLASSES and 20 * classes > known
    )


def _why_no_quantity(column: Column, known: Floats, is_first: bool) -> str:
    words = _words(column)
    is_named_so = bool(words & (IDENTIFIER_WORDS | COUNTER_WORDS))
    is_unnamed_first = is_first and bool(POSITIONAL_NAME.fullmatch(column.name))
    if len(known) < 3:
        return ""
    if known[-1] == known[0] + len(known) - 1 and np.all(known == known[0] + np.arange(len(known))):
        is_telling = (is_unnamed_first or len(known) >= FEWEST_FOR_A_PATTERN) and not words & AXIS_WORDS
        if is_named_so or (is_telling and known[0] in (0, 1)):
            return ROW_NUMBERS
    if not (is_named_so or is_unnamed_first) or np.any(known != np.round(known)):
        return ""
    distinct = len(np.unique(known))
    is_unique = distinct >= 0.9 * len(known)
    if words & IDENTIFIER_WORDS:
        is_identifier = is_unique or distinct > FEWEST_FOR_A_PATTERN
    elif is_unnamed_first:
        is_long = known.min() >= 1000 and known.max() >= 1e6
        is_identifier = is_unique and is_long and len(known) >= FEWEST_FOR_A_PATTERN
    else:
        is_sorted = bool(np.all(known[1:] > known[:-1]))
        is_identifier = distinct == len(known) >= FEWEST_FOR_A_PATTERN and (is_first or is_sorted)
    return "it is an identifier" if is_identifier else ""


def _words(column: Column) -> set[str]:
    words = {part.lower() for part in NAME_PARTS.findall(column.name)}
    # The "number of" something is a quantity.
    return words - COUNTER_WORDS if "of" in words else words
