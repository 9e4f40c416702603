"""Makes columns of numbers and of dates."""

import math
from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.reading.cells import Cells
from neuroloom.engine.data.reading.kinds import Survey, winner
from neuroloom.engine.data.reading.numbers import HOURS
from neuroloom.engine.data.reading.wording import excerpt, lines_named
from neuroloom.engine.data.table import Column, ReadOptions, as_number
from neuroloom.engine.words import count

MOST_NUMERALS = 200
MOST_BAD_CELLS_NAMED = 3
SENTINELS = (-99, -999, -9999, -99999, -999.9, -99.9, -99.99)


@dataclass(frozen=True)
class Context:
    """What is known beyond a column's own cells."""

    lines: Ints
    options: ReadOptions
    decimal: str | None
    """As other columns prove, or else as in the model's training table."""
    day_first: bool | None
    separator: str


def number_column(name: str, cells: Cells, survey: Survey, context: Context) -> tuple[Column, list[str]]:
    proved = context.options.decimal or winner(survey.decimal_votes)
    unsure = next((code for code, number in survey.numbers.items() if number.is_ambiguous), None)
    # Semicolons are what spreadsheets separate with where the comma is taken.
    suggests_comma = unsure is not None and context.separator == ";" and "," in cells.texts[unsure]
    decimal = proved or context.decimal or ("," if suggests_comma else ".")
    by_text = [math.nan] * len(cells.texts)
    for code, number in survey.numbers.items():
        by_text[code] = number.value(context.options.decimal or number.only_decimal or decimal)
    values = cells.spread(by_text)
    notes = _bad_cell_notes(name, "number", cells, survey, by_text, context.lines)
    # Where other columns have decimal points, 1.234 needs no comment.
    if unsure is not None and not proved and (context.decimal != "." or "," in cells.texts[unsure]):
        notes.append(
            f"“{name}”: read {excerpt(cells.texts[unsure])} as {by_text[unsure]:.12g}. "
            "If that is wrong, name the decimal mark."
        )
    elif len(survey.decimal_votes) > 1 and not context.options.decimal:
        notes.append(f"“{name}” mixes decimal points and decimal commas. Both were read as decimal marks.")
    if unit := next((number.unit for number in survey.numbers.values() if number.unit), None):
        notes.append(
            f"“{name}”: read times as hours."
            if unit == HOURS
            else f"“{name}”: read the numbers without their “{unit}”."
        )
    values, doubts = _without_stand_ins(name, values, context)
    return Column(name, "number", values, numerals=_numerals(cells, survey, by_text)), notes + doubts


def date_column(name: str, cells: Cells, survey: Survey, context: Context) -> tuple[Column, list[str]]:
    proved = context.options.day_first
    if proved is None:
        proved = winner(survey.day_first_votes)
    day_first = next(
        order for order in (proved, context.day_first, likelier_order(survey)) if order is not None
    )
    by_text = [math.nan] * len(cells.texts)
    for code, moment in survey.moments.items():
        by_text[code] = moment.value(day_first)
    column = Column(name, "date", cells.spread(by_text))
    notes = _bad_cell_notes(name, "date", cells, survey, by_text, context.lines)
    if (first := next(iter(survey.moments), None)) is not None and as_number(cells.texts[first]):
        notes.append(
            f"“{name}”: read {excerpt(cells.texts[first])} as the date {column.spell(by_text[first])}."
        )
    unsure = next((code for code, moment in survey.moments.items() if moment.is_ambiguous), None)
    if unsure is not None and context.options.day_first is None:
        example = f"{excerpt(cells.texts[unsure])} is {column.spell(by_text[unsure])}"
        reading = f"{'day' if day_first else 'month'} first, so {example}"
        doubt = "" if proved is not None else " The dates are ambiguous: if that is wrong, name their order."
        notes.append(f"“{name}”: read dates {reading}.{doubt}")
    return column, notes


def likelier_order(survey: Survey) -> bool:
    """Day first if written with dots, or if that makes the dates more evenly spaced."""
    moments = list(survey.moments.values())
    if any(moment.is_dotted for moment in moments):
        return True
    by_day, by_month = (np.diff([moment.value(order) for moment in moments]) for order in (True, False))
    return bool(np.abs(by_day).sum() < np.abs(by_month).sum())


def _bad_cell_notes(
    name: str, kind: str, cells: Cells, survey: Survey, by_text: list[float], lines: Ints
) -> list[str]:
    codes = [code for code in survey.counts if math.isnan(by_text[code])]
    if not codes:
        return []
    rows = np.flatnonzero(np.isin(cells.codes, codes))
    named = ", ".join(
        f"{excerpt(cells.text(row))} on line {lines[row]}" for row in rows[:MOST_BAD_CELLS_NAMED]
    )
    if len(rows) == 1:
        return [f"“{name}”: {named} is not a {kind}, and counts as missing."]
    more = ", …" if len(rows) > MOST_BAD_CELLS_NAMED else ""
    return [f"“{name}”: {len(rows):,} cells are not {kind}s, and count as missing: {named}{more}."]


def _without_stand_ins(name: str, values: Floats, context: Context) -> tuple[Floats, list[str]]:
    """Infinities, and numbers that the user named as marks, become missing."""
    notes = []
    if (infinite := np.isinf(values)).any():
        cells = count(int(infinite.sum()), "infinite value")
        notes.append(f"“{name}”: counted {cells} as missing, on {lines_named(context.lines[infinite])}.")
        values = np.where(infinite, np.nan, values)
    if marks := [number for number in map(as_number, context.options.missing) if number is not None]:
        values = np.where(np.isin(values, marks), np.nan, values)
    lowest = np.fmin.reduce(values)
    if lowest in SENTINELS and not np.any((values > lowest) & (values < lowest / 2)):
        notes.append(
            f"“{name}” holds {lowest:g}, far below the rest. If it means no value, name it as missing."
        )
    return values, notes


def _numerals(cells: Cells, survey: Survey, by_text: list[float]) -> dict[float, str]:
    if cells.numbers is not None or len(survey.numbers) > MOST_NUMERALS:
        return {}
    commonest_last = sorted(survey.numbers, key=lambda code: (survey.counts[code], -code))
    return {by_text[code]: cells.texts[code] for code in commonest_last if math.isfinite(by_text[code])}
