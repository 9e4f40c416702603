"""A model's answers for a new table, as rows of text."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.data.encoding import Cells, Source
from neuroloom.engine.data.matching import match
from neuroloom.engine.data.table import Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.cells import inert
from neuroloom.engine.model import Model
from neuroloom.engine.slicing import spell
from neuroloom.engine.words import count

CHUNK_ROWS = 10_000
Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Predictions:
    model: Model
    table: Table
    values: list[Floats]
    """What `Model.predict` gave."""
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.values[0])

    def header(self) -> list[str]:
        """The targets, then a probability for each class."""
        targets = [head.target for head in self.model.heads]
        several = sum(bool(target.classes) for target in targets) > 1
        return [target.name for target in targets] + [
            f"p({target.name}={name})" if several else f"p({name})"
            for target in targets
            for name in target.classes
        ]

    def rows(self, start: int, stop: int) -> Iterator[tuple[str, ...]]:
        """Numbers keep full precision. An answer that overflowed is empty."""
        answers, probabilities = [], []
        for head, every in zip(self.model.heads, self.values, strict=True):
            values, classes = every[start:stop], head.target.classes
            numbers = [_numerals(column) for column in values.T]
            if classes:
                chosen = zip(values.argmax(axis=1).tolist(), numbers[0], strict=True)
                answers.append([classes[code] if numeral else "" for code, numeral in chosen])
                probabilities += numbers
            else:
                answers += numbers
        return zip(*answers, *probabilities, strict=True)

    def header_with_table(self) -> list[str]:
        header, targets = self.header(), len(self.model.heads)
        answers = [f"predicted {name}" for name in header[:targets]]
        return [*answers, *header[targets:], *(column.name for column in self.table.columns)]

    def write_csv(self, stream: TextIO, *, with_table: bool = False) -> None:
        writer, targets = csv.writer(stream, lineterminator="\n"), len(self.model.heads)
        writer.writerow(map(inert, self.header_with_table() if with_table else self.header()))
        for start in range(0, len(self), CHUNK_ROWS):
            cells = [
                map(column.spell, column.values[start : start + CHUNK_ROWS].tolist())
                for column in self.table.columns * with_table
            ]
            writer.writerows(
                (*map(inert, row[:targets]), *row[targets:], *map(inert, own))
                for row, *own in zip(self.rows(start, start + CHUNK_ROWS), *cells, strict=True)
            )


def training_ranges(model: Model, dataset: Dataset | None) -> Ranges:
    """The least and greatest training value of each number or date that the model reads."""
    if dataset is None:
        return {}
    rows, ranges = dataset.rows(Part.TRAINING), {}
    for name, source in model.sources.items():
        if source.type != "category" and (column := dataset.table.find(name)) and column.is_numeric:
            values = column.values[rows]
            ranges[name] = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
    return ranges


def extrapolations(model: Model, ranges: Ranges, cells: Cells) -> Iterator[str]:
    """A warning for each column with values further outside its range than that is wide."""
    for name, (low, high) in ranges.items():
        values, source = cells[name], model.sources[name]
        if far := int(np.count_nonzero((values < 2 * low - high) | (values > 2 * high - low))):
            where = f" in {count(far, 'row')}" if len(values) > 1 else ""
            span = f"{spell(source, low)} to {spell(source, high)}"
            yield f"“{name}” is far outside what was trained on ({span}){where}. Expect a poor answer."


def predict_table(model: Model, table: Table, trained_on: Dataset | None = None) -> Predictions:
    """Columns match by name, in any order. Others, the target among them, are passed over."""
    cells, warnings = match(model.sources.values(), table)
    for source in model.sources.values():
        column = table.column(source.name)
        if gaps := int(column.missing.sum()):
            stand_in = "none of its classes" if source.type == "category" else spell(source, source.fill)
            warnings.append(
                f"“{column.name}” is missing in {count(gaps, 'row')}, and counts there as {stand_in}."
            )
    warnings += extrapolations(model, training_ranges(model, trained_on), cells)
    values = model.predict(cells)
    if overflows := int(np.count_nonzero(~np.isfinite(np.hstack(values)).all(axis=1))):
        warnings.append(f"The numbers in {count(overflows, 'row')} are too large to give an answer.")
    return Predictions(model, table, values, warnings)


def typed_cell(source: Source, text: str) -> float:
    """A number or date as someone typed it; NaN, for missing, if it is blank."""
    from neuroloom.engine.data.reading.dates import parse_date
    from neuroloom.engine.data.reading.numbers import parse_number

    text = text.strip()
    if not text:
        return math.nan
    if source.type == "date":
        moment, usual = parse_date(text), bool(source.day_first)
        if moment and moment.is_ambiguous and source.day_first is None:
            raise InputError(f"“{source.name}”: “{text}” could be two dates. Write it like 2024-12-31.")
        readings = [moment.value(usual), moment.value(not usual)] if moment else []
    else:
        number = parse_number(text)
        readings = [number.value(mark) for mark in (source.decimal or ".", ".", ",")] if number else []
    for value in filter(math.isfinite, readings):
        return value
    raise InputError(f"“{source.name}” needs a {source.type}, and “{text}” is none.")


def _numerals(values: Floats) -> list[str]:
    numerals = [repr(value).removesuffix(".0") for value in (values + 0.0).tolist()]
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        numerals[row] = ""
    return numerals
