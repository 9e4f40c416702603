"""Lining a table up with the columns and classes that a model knows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.encoding import ColumnArrays, Source
from neuroloom.engine.data.table import MISSING_CODE, Column, Table, as_number, text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import format_count, quoted


def class_key(name: str) -> str | float:
    """Equal for spellings of one class: ' Oak' and 'oak', '1' and '1.0'."""
    number = as_number(name)
    return text_key(name) if number is None else number


def class_codes(column: Column, classes: Sequence[str], spellings: Mapping[str, str] | None = None) -> Ints:
    """Each cell's position in `classes`; `MISSING_CODE` where it is missing or none of them."""
    column = column.as_category()
    exact = {name: code for code, name in enumerate(classes)}
    exact |= {spelling: exact[name] for spelling, name in (spellings or {}).items() if name in exact}
    loose = {class_key(name): code for name, code in exact.items()}
    codes = [exact.get(name, loose.get(class_key(name), MISSING_CODE)) for name in column.classes]
    found: Ints = np.array([*codes, MISSING_CODE], np.int32)[column.values]
    return found


def match_columns(sources: Iterable[Source], table: Table) -> tuple[ColumnArrays, list[str]]:
    """The cells that a model needs, and a warning for each column with unseen classes or another unit."""
    sources = list(sources)
    if absent := [source.name for source in sources if table.find(source.name) is None]:
        advice = f"Its columns are {quoted((column.name for column in table.columns), 12)}."
        if table.options.header is False:
            advice = "Columns match by name, and it has no header: add a first line that names them."
        needed = f"{format_count(len(absent), 'column')} that the model needs: {quoted(absent, 12)}"
        raise InputError(f"{table.name} lacks {needed}. {advice}")
    cells: dict[str, NDArray[Any]] = {}
    warnings = []
    for source in sources:
        column = table.column(source.name)
        if source.type == "category":
            cells[source.name] = codes = class_codes(column, source.classes, source.spellings)
            unseen = column.values[(codes == MISSING_CODE) & ~column.missing]
            if len(unseen):
                names = quoted(map(column.format_value, np.unique(unseen)))
                warnings.append(
                    f"“{column.name}” holds {names}, not seen in training, in {format_count(len(unseen), 'row')}. "
                    "It counts as none of the known classes."
                )
        elif column.is_numeric:
            cells[source.name] = column.values
            if source.type == "number" and _has_another_unit(column, source):
                here = f"is in “{column.unit}”" if column.unit else "looks like fractions of 1"
                warnings.append(
                    f"“{column.name}” {here}, but was in “{source.unit}” in training. It is not converted."
                )
        elif column.missing.all():
            cells[source.name] = np.full(table.rows, np.nan)
        else:
            raise InputError(
                f"{table.name}: the model needs a {source.type} in “{column.name}”, which holds text."
            )
    return cells, warnings


def _has_another_unit(column: Column, source: Source) -> bool:
    if column.unit:
        return source.unit not in ("", column.unit)
    # A workbook's percent cell holds 0.12 where the same sheet saved as text says 12%.
    return source.unit == "%" and bool(0 < np.fmax.reduce(np.abs(column.values)) <= 1 < abs(source.fill))


def take_rows(cells: ColumnArrays, rows: Ints | slice) -> ColumnArrays:
    return {name: values[rows] for name, values in cells.items()}
