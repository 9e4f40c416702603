"""What the readers of declared formats share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.reading.columns.cells import RawColumn, RawColumnBuilder
from neuroloom.engine.data.reading.columns.values import MAX_NUMERALS
from neuroloom.engine.data.reading.gathered import RawTable
from neuroloom.engine.data.reading.limits import check_shape
from neuroloom.engine.data.reading.names import match_names_strictly
from neuroloom.engine.data.reading.records import clean_cell
from neuroloom.engine.data.reading.wanted import ExpectedSchema
from neuroloom.engine.data.table import ColumnType, ReadOptions
from neuroloom.engine.errors import InputError


class DeclaredColumn(NamedTuple):
    name: str
    cells: RawColumn
    """As the file spells them; or bare `numbers`, which are spelled only if they must be."""
    type: ColumnType | None = None
    """None leaves it to the cells. "text" is a category or free text, whichever the cells look like."""
    left_out: str = ""
    is_target: bool = False


def raw_text_column(texts: Iterable[str]) -> RawColumn:
    known: dict[str, int] = {}
    codes = [known.setdefault(text, len(known)) for text in texts]
    return RawColumn(list(known), np.array(codes, np.int32))


def raw_number_column(numbers: Floats) -> RawColumn:
    return RawColumn([""], np.zeros(len(numbers), np.int8), numbers, ".")


def make_raw_table(
    fields: Sequence[DeclaredColumn],
    options: ReadOptions,
    schema: ExpectedSchema,
    lines: Ints | None = None,
    notes: Sequence[str] = (),
) -> RawTable:
    """Without `lines`, rows are counted as if under a header."""
    rows = len(fields[0].cells.codes) if fields else 0
    if not rows:
        raise InputError("it has no rows of data.")
    check_shape(rows, len(fields))
    names, name_notes = schema.name_columns([clean_cell(field.name) for field in fields], options.names)
    named = dict(zip(names, fields, strict=True))
    declared = {name: field.type for name, field in named.items() if field.type}
    types = declared | {name: source.type for name, source in schema.sources_by_name(names).items()}
    types |= match_names_strictly(names, options.types)
    decimal = options.decimal or "."
    return RawTable(
        {name: _tidied(field.cells, types.get(name), decimal) for name, field in named.items()},
        np.arange(rows) + 2 if lines is None else lines,
        structs.replace(options, header=True, decimal=decimal),
        [*notes, *name_notes],
        declared,
        {name: field.left_out for name, field in named.items() if field.left_out},
        tuple(name for name, field in named.items() if field.is_target),
    )


def _tidied(cells: RawColumn, kind: ColumnType | None, decimal: str) -> RawColumn:
    if cells.numbers is not None:
        if kind in (None, "number"):
            return cells
        cells = raw_text_column(
            "" if np.isnan(n) else repr(n).removesuffix(".0") for n in cells.numbers.tolist()
        )
    gatherer = RawColumnBuilder(decimal if kind == "number" and len(cells.texts) > MAX_NUMERALS else None)
    distinct = gatherer.convert(cells.texts)
    numbers = None if distinct.numbers is None else distinct.numbers[cells.codes]
    gatherer.add(RawColumn(distinct.texts, distinct.codes[cells.codes], numbers))
    return gatherer.finish()
