"""A separate table of test rows. They join the dataset's table, where a column of its own marks them."""

from dataclasses import replace

import numpy as np

from neuroloom.engine.data.dataset import TEST_TABLE, Dataset, Subset
from neuroloom.engine.data.matching import class_codes
from neuroloom.engine.data.table import MISSING_CODE, Column, Table, sort_classes
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import format_count, quoted


def with_test_table(dataset: Dataset, test: Table | None) -> Dataset:
    """The dataset with these test rows in place of any that it had, or with none. Split it afterwards."""
    own = ~dataset.test_table_mask
    columns = [replace(c, values=c.values[own]) for c in dataset.table.columns if c.left_out != TEST_TABLE]
    if test is not None:
        _check_test_table(dataset, test)
        used, name = {*dataset.targets, *dataset.inputs}, "test table"
        while dataset.table.find(name):
            name += "′"
        marks = np.repeat(np.array([MISSING_CODE, 0], np.int32), [own.sum(), test.rows])
        columns = [_joined(column, test, column.name in used) for column in columns]
        columns.append(Column(name, "category", marks, (test.name,), left_out=TEST_TABLE))
    table = replace(dataset.table, columns=tuple(columns))
    return replace(dataset, table=table, parts=np.full(table.rows, Subset.UNUSED, np.int8))


def extract_test_table(dataset: Dataset) -> Table | None:
    """The rows that `with_test_table` added, as a table again."""
    rows = dataset.test_table_mask
    if not rows.any():
        return None
    columns = (replace(c, values=c.values[rows]) for c in dataset.table.columns if c.left_out != TEST_TABLE)
    return Table(dataset.test_table, tuple(columns))


def _check_test_table(dataset: Dataset, test: Table) -> None:
    if absent := [name for name in (*dataset.targets, *dataset.inputs) if test.find(name) is None]:
        raise InputError(
            f"{test.name} lacks {format_count(len(absent), 'column')} that the test rows need: {quoted(absent, 12)}."
        )
    for own in dataset.target_columns():
        other = test.column(own.name)
        if other.missing.all():
            raise InputError(f"{test.name} has no values for “{own.name}”, so its rows cannot test.")
        if not own.classes:
            continue
        # It would get an output, and so a test row would shape the network.
        unknown = (class_codes(other, own.classes, own.spellings) == MISSING_CODE) & ~other.missing
        if unknown.any():
            names = quoted(map(other.format_value, np.unique(other.values[unknown])))
            raise InputError(
                f"{test.name}: “{own.name}” holds {names}, "
                f"but in {dataset.table.name} it holds {quoted(own.classes)}. "
                "Mend those rows, or train without this file and then score it."
            )


def _joined(column: Column, test: Table, is_used: bool) -> Column:
    other = test.find(column.name)
    if other is not None and column.is_numeric and other.type != column.type:
        if is_used and not other.missing.all():
            raise InputError(
                f"{test.name}: “{other.name}” must hold {column.type}s, as in the training table."
            )
        other = None
    if other is None:
        blank = np.full(test.rows, np.nan if column.is_numeric else MISSING_CODE, column.values.dtype)
        return replace(column, values=np.concatenate([column.values, blank]))
    if column.is_numeric:
        return replace(column, values=np.concatenate([column.values, other.values]))
    other = other.as_category()
    unseen = (class_codes(other, column.classes, column.spellings) == MISSING_CODE) & ~other.missing
    classes = sort_classes({*column.classes, *(other.classes[c] for c in np.unique(other.values[unseen]))})
    codes = [class_codes(one, classes, column.spellings) for one in (column, other)]
    return replace(column, values=np.concatenate(codes), classes=classes)
