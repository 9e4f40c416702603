"""Turns gathered cells into typed columns."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.categories import category_column
from neuroloom.engine.data.reading.cells import Cells
from neuroloom.engine.data.reading.kinds import Survey, survey, winner
from neuroloom.engine.data.reading.marks import number_marks
from neuroloom.engine.data.reading.roles import assign_roles
from neuroloom.engine.data.reading.values import Context, date_column, likelier_order, number_column
from neuroloom.engine.data.table import Column, ColumnType, ReadOptions
from neuroloom.engine.words import quoted


class Typed(NamedTuple):
    columns: list[Column]
    notes: list[str]
    decimal: str | None
    day_first: bool | None


def type_columns(
    gathered: Mapping[str, Cells],
    lines: Ints,
    separator: str,
    options: ReadOptions,
    types: Mapping[str, ColumnType],
    sources: Mapping[str, Source] | None,
    progress: Callable[[float], None],
) -> Typed:
    """`sources` are the columns that a model reads, and None unless the table is to be scored."""
    known = sources or {}
    marks = number_marks(options)
    surveys: dict[str, Survey] = {}
    for name, cells in gathered.items():
        tick = partial(progress, len(surveys) / len(gathered) / 2)
        tick()
        surveys[name] = survey(name, cells, marks, types.get(name), tick)
    decimal, day_first = _conventions(list(surveys.values()), list(known.values()), options)
    context = Context(lines, options, decimal, day_first, separator)
    columns: list[Column] = []
    notes = []
    for name, cells in gathered.items():
        progress((1 + len(columns) / len(gathered)) / 2)
        kind = surveys[name].type
        if kind == "number":
            column, remarks = number_column(name, cells, surveys[name], context, known.get(name))
        elif kind == "date":
            column, remarks = date_column(name, cells, surveys[name], context)
        else:
            column, remarks = category_column(name, kind, cells, options, known.get(name))
        columns.append(column)
        notes += remarks
    if decimal == "," and options.decimal is None:
        notes.insert(0, "Took the comma as the decimal mark.")
    notes += _mark_notes(gathered, columns, marks)
    if sources is None:
        columns = assign_roles(columns, types)
        notes += _role_notes(columns)
    if day_first is None:
        unsure = (s for s in surveys.values() if any(moment.is_ambiguous for moment in s.moments.values()))
        day_first = next((likelier_order(s, decimal) for s in unsure), None)
    return Typed(columns, notes, decimal, day_first)


def _conventions(
    surveys: Sequence[Survey], sources: Sequence[Source], options: ReadOptions
) -> tuple[str | None, bool | None]:
    """The decimal mark and the order of dates, as told or as the cells prove; else the order in training."""
    decimal = options.decimal or winner(sum((s.decimal_votes for s in surveys), Counter[str]()))
    orders = [options.day_first, winner(sum((s.day_first_votes for s in surveys), Counter[bool]()))]
    orders += [source.day_first for source in sources]
    return decimal, next((order for order in orders if order is not None), None)


def _mark_notes(gathered: Mapping[str, Cells], columns: Sequence[Column], marks: frozenset[str]) -> list[str]:
    found: dict[str, None] = {}
    places = []
    for column in columns:
        cells = gathered[column.name]
        texts = (cells.texts[code] for code in np.unique(cells.codes[column.missing]))
        if seen := [text for text in texts if text and text.casefold() in marks]:
            found |= dict.fromkeys(seen)
            places.append(column.name)
    return [f"Read {quoted(found, 8)} as missing, in {quoted(places)}."] if found else []


def _role_notes(columns: Sequence[Column]) -> list[str]:
    return [f"Left out “{column.name}”: {column.left_out}." for column in columns if column.left_out]
