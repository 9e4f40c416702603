"""Which column a table is most likely meant to predict."""

from collections.abc import Iterable

import numpy as np

from neuroloom.engine.data.booleans import is_boolean, pattern_numbers
from neuroloom.engine.data.dataset import MAX_CLASSES
from neuroloom.engine.data.table import Column, Table, text_key

COMMON_TARGET_NAMES = (
    "target", "label", "class", "y", "outcome", "output", "species", "diagnosis", "survived", "churn",
    "result", "response", "quality", "price",
)  # fmt: skip


def can_be_target(column: Column) -> bool:
    if column.is_numeric:
        return bool(np.fmin.reduce(column.values) < np.fmax.reduce(column.values))
    return 2 <= len(column.classes) <= MAX_CLASSES


def truth_table_outputs(table: Table) -> list[str]:
    """If the first columns list every Boolean pattern once, the Boolean columns that follow them."""
    columns, inputs = [c for c in table.columns if not c.left_out], table.rows.bit_length() - 1
    patterns, outputs = pattern_numbers(columns[:inputs]), columns[inputs:]
    if patterns is None or len(np.unique(patterns)) < table.rows or not all(map(is_boolean, outputs)):
        return []
    return [column.name for column in outputs]


def guess_target(table: Table, hints: Iterable[str] = ()) -> str | None:
    """The first hint that names a column, or a column with a usual name, or else the last usable one."""
    for column in filter(None, map(table.find, hints)):
        if can_be_target(column):
            return column.name
    usable = [c for c in table.columns if not c.left_out and c.type != "date" and can_be_target(c)]
    if not usable or sum(not column.left_out for column in table.columns) < 2:
        return None
    named = {text_key(column.name): column.name for column in usable}
    if "x" in named and text_key(usable[-1].name) != "y":
        named.pop("y", None)  # It is a coordinate.
    return next((named[name] for name in COMMON_TARGET_NAMES if name in named), usable[-1].name)
