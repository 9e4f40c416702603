"""Turns gathered cells into typed columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.columns.categories import category_column
from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.reading.columns.kinds import InferredType, infer_type, majority_vote
from neuroloom.engine.data.reading.columns.roles import mark_left_out
from neuroloom.engine.data.reading.columns.stand_ins import describe_sentinels, find_sentinels
from neuroloom.engine.data.reading.columns.values import (
    ConversionContext,
    date_column,
    guess_day_first,
    number_column,
)
from neuroloom.engine.data.reading.gathered import RawTable, ReadProgress
from neuroloom.engine.data.reading.marks import numeric_na_values
from neuroloom.engine.data.reading.names import match_names_strictly
from neuroloom.engine.data.reading.wanted import ExpectedSchema
from neuroloom.engine.data.table import Column, ReadOptions
from neuroloom.engine.words import quoted


class TypedColumns(NamedTuple):
    columns: list[Column]
    notes: list[str]
    options: ReadOptions
    """With the decimal mark and the order of dates filled in."""


def convert_columns(file: RawTable, schema: ExpectedSchema, progress: ReadProgress) -> TypedColumns:
    gathered, names = file.columns, list(file.columns)
    known = schema.sources_by_name(names)
    told = match_names_strictly(names, file.options.types)
    told_stand_ins = match_names_strictly(names, file.options.stand_ins)
    options = replace(schema.options(file.options), stand_ins=told_stand_ins)
    declared = {name: "category" if kind == "text" else kind for name, kind in file.types.items()}
    types = declared | {name: source.type for name, source in known.items()} | told
    marks = numeric_na_values(options)
    surveys: dict[str, InferredType] = {}
    for name, cells in gathered.items():
        tick = partial(progress, len(surveys) / len(gathered) / 2)
        tick()
        surveys[name] = infer_type(name, cells, marks, types.get(name), known.get(name), tick)
    decimal, day_first = _conventions(list(surveys.values()), list(known.values()), options)
    context = ConversionContext(file.lines, options, decimal, day_first, options.separator or ",")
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
        if surveys[name].padded:
            notes.append(
                f"“{name}” holds codes such as “{surveys[name].padded}”, so it was read as classes. "
                "If they are amounts, name its type."
            )
    if decimal == "," and options.decimal is None:
        notes.insert(0, "Took the comma as the decimal mark.")
    notes += _mark_notes(gathered, columns, marks)
    if not schema:
        nominal = [name for name, kind in file.types.items() if kind == "category"]
        columns = mark_left_out(columns, {*told, *nominal}, file.left_out)
        notes += _role_notes(columns)
        notes += [describe_sentinels(name, values) for name, values in find_sentinels(columns).items()]
    if day_first is None:
        unsure = (s for s in surveys.values() if any(moment.is_ambiguous for moment in s.dates.values()))
        day_first = next((guess_day_first(s, decimal) for s in unsure), None)
    return TypedColumns(columns, notes, replace(options, decimal=decimal, day_first=day_first))


def _conventions(
    surveys: Sequence[InferredType], sources: Sequence[Source], options: ReadOptions
) -> tuple[str | None, bool | None]:
    """The decimal mark and the order of dates, as told or as the cells prove; else the order in training."""
    decimal = options.decimal or majority_vote(sum((s.decimal_votes for s in surveys), Counter[str]()))
    orders = [options.day_first, majority_vote(sum((s.day_first_votes for s in surveys), Counter[bool]()))]
    orders += [source.day_first for source in sources]
    return decimal, next((order for order in orders if order is not None), None)


def _mark_notes(
    gathered: Mapping[str, RawColumn], columns: Sequence[Column], marks: frozenset[str]
) -> list[str]:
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
