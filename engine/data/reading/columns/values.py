"""Makes columns of numbers and of dates."""

import math
from dataclasses import dataclass, replace

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.reading.columns.kinds import InferredType, majority_vote
from neuroloom.engine.data.reading.dates import may_start_with_the_year
from neuroloom.engine.data.reading.numbers import BOOLEAN_UNIT, HOURS_UNIT
from neuroloom.engine.data.reading.wording import excerpt, format_line_numbers
from neuroloom.engine.data.table import NUMERIC_DATES, SPREADSHEET_DAYS, Column, ReadOptions, as_number
from neuroloom.engine.words import format_count

MAX_NUMERALS = 200
MOST_BAD_CELLS_NAMED = 3
CONVERSIONS = {HOURS_UNIT: "times as hours", BOOLEAN_UNIT: "true as 1 and false as 0"}
USUAL_DECIMALS = {",": ".", ";": ","}
"""By separator: spreadsheets use semicolons where the comma is taken."""


@dataclass(frozen=True)
class ConversionContext:
    """What is known beyond a column's own cells."""

    lines: Ints
    options: ReadOptions
    decimal: str | None
    """As told, or as other columns prove."""
    day_first: bool | None
    """The same, or else as in the model's training table."""
    separator: str


def number_column(
    name: str, cells: RawColumn, survey: InferredType, context: ConversionContext, source: Source | None
) -> tuple[Column, list[str]]:
    proved = context.options.decimal or majority_vote(survey.decimal_votes)
    unsure = next((code for code, number in survey.numbers.items() if number.is_ambiguous), None)
    decimal, is_doubtful = proved or ".", False
    if unsure is not None and not proved:
        decimal, is_doubtful = _likelier_decimal(cells.texts[unsure], cells, survey, context, source)
    by_text = _readings(cells, survey, decimal, is_told=bool(context.options.decimal))
    notes = _bad_cell_notes(name, "number", cells, survey, by_text, context.lines)
    is_mixed = len(survey.decimal_votes) > 1 and not context.options.decimal
    if is_mixed:
        notes.append(f"“{name}” mixes decimal points and decimal commas. Both were read as decimal marks.")
    if unsure is not None and (is_doubtful or is_mixed):
        notes.append(
            f"“{name}”: read {excerpt(cells.texts[unsure])} as {by_text[unsure]:.12g}. "
            "If that is wrong, name the decimal mark."
        )
    if unit := next((number.unit for number in survey.numbers.values() if number.unit), ""):
        notes.append(f"“{name}”: read {CONVERSIONS.get(unit, f'the numbers without their “{unit}”')}.")
    if survey.flagged:
        notes.append(f"“{name}”: read the numbers without their flags, as in {excerpt(survey.flagged)}.")
    values, doubts = _without_stand_ins(name, cells.expand(by_text), context, source)
    numerals = _numerals(cells, survey, by_text)
    return Column(name, "number", values, numerals=numerals, unit=unit), notes + doubts


def _readings(cells: RawColumn, survey: InferredType, decimal: str, is_told: bool = False) -> list[float]:
    """The value of each of `cells.texts`. Unless the user named the mark, a cell may prove another."""
    by_text = [math.nan] * len(cells.texts)
    for code, number in survey.numbers.items():
        by_text[code] = number.value(decimal if is_told else number.implied_decimal or decimal)
    return by_text


def _likelier_decimal(
    example: str, cells: RawColumn, survey: InferredType, context: ConversionContext, source: Source | None
) -> tuple[str, bool]:
    """The mark of a column like "1,234" that proves none, and whether that guess needs a note."""
    usual = USUAL_DECIMALS.get(context.separator)
    known = context.decimal or (source.decimal if source else None)
    decimal = known or ("," if usual == "," and "," in example else ".")
    is_foreign = source and context.separator != (source.separator or ",") and not context.decimal
    if source and source.fill and is_foreign and usual and usual != decimal:
        # The two readings lie a thousand times apart, so the median from training tells them apart.
        def distance(mark: str) -> float:
            median = float(np.nanmedian(np.abs(cells.expand(_readings(cells, survey, mark)))))
            return abs(math.log(median) - math.log(abs(source.fill))) if median else math.inf

        return min(decimal, usual, key=distance), True
    # Where other numbers have decimal points, 1.234 needs no comment.
    return decimal, known != "." or "," in example


def date_column(
    name: str, cells: RawColumn, survey: InferredType, context: ConversionContext
) -> tuple[Column, list[str]]:
    proved = context.options.day_first
    if proved is None:
        proved = majority_vote(survey.day_first_votes)
    orders = (proved, context.day_first, guess_day_first(survey, context.decimal))
    day_first = next(order for order in orders if order is not None)
    by_text = [math.nan] * len(cells.texts)
    for code, moment in survey.dates.items():
        by_text[code] = moment.value(day_first)
    column = Column(name, "date", cells.expand(by_text))
    notes = _bad_cell_notes(name, "date", cells, survey, by_text, context.lines)
    if (first := next((code for code in survey.dates if not math.isnan(by_text[code])), None)) is not None:
        reading = (
            f"“{name}”: read {excerpt(cells.texts[first])} as the date {column.format_value(by_text[first])}."
        )
        if number := as_number(cells.texts[first]):
            column = replace(column, unit=SPREADSHEET_DAYS if number < 1e6 else NUMERIC_DATES)
            notes.append(reading)
        elif may_start_with_the_year(cells.texts[code] for code in survey.dates):
            notes.append(f"{reading} If the year comes first, write it with four digits.")
    unsure = next((code for code, moment in survey.dates.items() if moment.is_ambiguous), None)
    if unsure is not None and context.options.day_first is None:
        example = f"{excerpt(cells.texts[unsure])} is {column.format_value(by_text[unsure])}"
        reading = f"{'day' if day_first else 'month'} first, so {example}"
        doubt = "" if proved is not None else " The dates are ambiguous: if that is wrong, name their order."
        notes.append(f"“{name}”: read dates {reading}.{doubt}")
    return column, notes


def guess_day_first(survey: InferredType, decimal: str | None) -> bool:
    """Day first if written with dots or beside decimal commas, or if that spaces the dates more evenly."""
    moments = list(survey.dates.values())
    if decimal == "," or any(moment.is_dotted for moment in moments):
        return True
    by_day, by_month = (np.diff([moment.value(order) for moment in moments]) for order in (True, False))
    return bool(np.abs(by_day).sum() < np.abs(by_month).sum())


def _bad_cell_notes(
    name: str, kind: str, cells: RawColumn, survey: InferredType, by_text: list[float], lines: Ints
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


def _without_stand_ins(
    name: str, values: Floats, context: ConversionContext, source: Source | None
) -> tuple[Floats, list[str]]:
    """Infinities, and numbers that the user named as marks, become missing."""
    notes = []
    if (infinite := np.isinf(values)).any():
        cells = format_count(int(infinite.sum()), "infinite value")
        notes.append(
            f"“{name}”: counted {cells} as missing, on {format_line_numbers(context.lines[infinite])}."
        )
        values = np.where(infinite, np.nan, values)
    marks = [number for number in map(as_number, context.options.missing) if number is not None]
    marks += [*context.options.stand_ins.get(name, ()), *(source.stand_ins if source else ())]
    if marks and (is_marked := np.isin(values, marks)).any():
        values = np.where(is_marked, np.nan, values)
    return values, notes


def _numerals(cells: RawColumn, survey: InferredType, by_text: list[float]) -> dict[float, str]:
    if cells.numbers is not None or len(survey.numbers) > MAX_NUMERALS:
        return {}
    commonest_last = sorted(survey.numbers, key=lambda code: (survey.counts[code], -code))
    return {by_text[code]: cells.texts[code] for code in commonest_last if math.isfinite(by_text[code])}
