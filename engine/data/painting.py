"""Adding and erasing points. Every other row keeps its part."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.matching import class_key
from neuroloom.engine.data.table import MISSING_CODE, Column, as_number
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import quoted


def add_points(dataset: Dataset, cells: Mapping[str, Floats | Sequence[float]], validation: float) -> Dataset:
    """Appends rows. `cells` holds values as `Column.values` does; a column that it lacks is missing.

    New rows train, or validate as far as that keeps up the `validation` share. None becomes a test
    row, since those are kept out of sight.
    """
    table = dataset.table
    given = {table.column(name).name: np.asarray(values) for name, values in cells.items()}
    if absent := [name for name in dataset.targets if name not in given]:
        raise InputError(f"A new point needs a value for {quoted(absent)}.")
    added = len(next(iter(given.values())))

    def extended(column: Column) -> Column:
        blank = np.full(added, np.nan if column.is_numeric else MISSING_CODE)
        new = given.get(column.name, blank).astype(column.values.dtype)
        return replace(column, values=np.concatenate([column.values, new]))

    used, validating = np.count_nonzero(dataset.parts != Subset.UNUSED), len(dataset.rows(Subset.VALIDATION))
    parts = np.full(added, Subset.TRAINING, np.int8)
    for row in range(added):
        # Never two in a row, or a whole stroke could go unlearned while a shortfall is made up.
        if (used + row) % 2 and validating + 1 <= validation * (used + row + 1):
            parts[row], validating = Subset.VALIDATION, validating + 1
    table = replace(table, columns=tuple(map(extended, table.columns)))
    return replace(dataset, table=table, parts=np.concatenate([dataset.parts, parts]))


def class_value(column: Column, class_name: str) -> float:
    """The value that stands for a class in a column; missing if the column cannot hold it."""
    if column.is_numeric:
        number = as_number(class_name)
        return np.nan if number is None else number
    codes = {class_key(name): code for code, name in enumerate(column.classes)}
    return codes.get(class_key(class_name), MISSING_CODE)


def erase_rows(dataset: Dataset, rows: Ints | Sequence[int]) -> Dataset:
    kept = np.ones(dataset.table.rows, bool)
    kept[np.asarray(rows, np.intp)] = False
    if not (dataset.parts[kept] == Subset.TRAINING).any():
        raise InputError("The last training point has to stay. Paint some others first.")
    columns = tuple(replace(column, values=column.values[kept]) for column in dataset.table.columns)
    return replace(dataset, table=replace(dataset.table, columns=columns), parts=dataset.parts[kept])
