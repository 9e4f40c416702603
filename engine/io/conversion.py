"""Converts raw columns into typed columns of numbers, dates or classes."""

import dataclasses
import math
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.table import (
    MISSING_CODE,
    NUMERIC_DATES,
    SPREADSHEET_DAYS,
    Column,
    ColumnType,
    ReadOptions,
    Table,
    as_number,
    parse_bool,
    sort_classes,
)
from neuroloom.engine.formatting import format_count, quoted
from neuroloom.engine.io.inference import InferredType, infer_type, majority_vote, mark_left_out
from neuroloom.engine.io.missing import (
    category_na_values,
    describe_sentinels,
    find_sentinels,
    na_lookalike_classes,
    numeric_na_values,
)
from neuroloom.engine.io.parsing import BOOLEAN_UNIT, HOURS_UNIT, may_start_with_the_year
from neuroloom.engine.io.raw_columns import RawColumn, RawTable
from neuroloom.engine.io.schema import ExpectedColumn, ExpectedSchema, match_names_strictly
from neuroloom.engine.io.text import excerpt, format_line_numbers
from neuroloom.engine.workers import report_progress

MAX_NUMERALS = 200
MAX_BAD_CELLS_NAMED = 3
CONVERSIONS = {HOURS_UNIT: "times as hours", BOOLEAN_UNIT: "true as 1 and false as 0"}
DECIMAL_BY_SEPARATOR = {",": ".", ";": ","}
"""Spreadsheets use semicolons where the comma is taken."""


@dataclass(frozen=True)
class ConversionContext:
    """What converting a column needs to know about the rest of the table."""

    lines: Ints
    options: ReadOptions
    decimal: str | None
    """As the user named it, or as other columns prove."""
    day_first: bool | None
    """The same, or else as in the earlier table."""
    separator: str
    earlier: ReadOptions
    """The expected schema's options."""


def number_column(
    name: str,
    cells: RawColumn,
    inferred: InferredType,
    context: ConversionContext,
    expected: ExpectedColumn | None,
) -> tuple[Column, list[str]]:
    """Converts cells to numbers, and returns the column with notes on what was guessed or dropped."""
    proved = context.options.decimal or majority_vote(inferred.decimal_votes)
    ambiguous = next((code for code, number in inferred.numbers.items() if number.is_ambiguous), None)
    decimal, needs_note = proved or ".", False
    if ambiguous is not None and not proved:
        decimal, needs_note = _likelier_decimal(cells.texts[ambiguous], cells, inferred, context, expected)
    by_text = _parsed_values(cells, inferred, decimal, is_explicit=bool(context.options.decimal))
    notes = _bad_cell_notes(name, "number", cells, inferred, by_text, context.lines)
    is_mixed = len(inferred.decimal_votes) > 1 and not context.options.decimal
    if is_mixed:
        notes.append(f"“{name}” mixes decimal points and decimal commas. Both were read as decimal marks.")
    if ambiguous is not None and (needs_note or is_mixed):
        notes.append(
            f"“{name}”: read {excerpt(cells.texts[ambiguous])} as {by_text[ambiguous]:.12g}. "
            "If that is wrong, name the decimal mark."
        )
    if unit := next((number.unit for number in inferred.numbers.values() if number.unit), ""):
        notes.append(f"“{name}”: read {CONVERSIONS.get(unit, f'the numbers without their “{unit}”')}.")
    if inferred.flagged:
        notes.append(f"“{name}”: read the numbers without their flags, as in {excerpt(inferred.flagged)}.")
    values, infinity_notes = _mask_missing(name, cells.expand(by_text), context, expected)
    numerals = _numerals(cells, inferred, by_text)
    return Column(name, "number", values, numerals=numerals, unit=unit), notes + infinity_notes


def _parsed_values(
    cells: RawColumn, inferred: InferredType, decimal: str, is_explicit: bool = False
) -> list[float]:
    """Returns the value of each of `cells.texts`. A cell may prove another mark, unless it is explicit."""
    by_text = [math.nan] * len(cells.texts)
    for code, number in inferred.numbers.items():
        by_text[code] = number.value(decimal if is_explicit else number.implied_decimal or decimal)
    return by_text


def _likelier_decimal(
    example: str,
    cells: RawColumn,
    inferred: InferredType,
    context: ConversionContext,
    expected: ExpectedColumn | None,
) -> tuple[str, bool]:
    """Guesses the decimal mark of cells like "1,234", and returns whether the guess needs a note."""
    conventional = DECIMAL_BY_SEPARATOR.get(context.separator)
    known = context.decimal or (context.earlier.decimal if expected else None)
    decimal = known or ("," if conventional == "," and "," in example else ".")
    has_other_separator = context.separator != (context.earlier.separator or ",") and not context.decimal
    if expected and expected.median and has_other_separator and conventional and conventional != decimal:
        # The two readings lie a thousand times apart, so the median from training tells them apart.
        def distance(mark: str) -> float:
            median = float(np.nanmedian(np.abs(cells.expand(_parsed_values(cells, inferred, mark)))))
            return abs(math.log(median) - math.log(abs(expected.median))) if median else math.inf

        return min(decimal, conventional, key=distance), True
    # Where other numbers have decimal points, 1.234 needs no comment.
    return decimal, known != "." or "," in example


def date_column(
    name: str, cells: RawColumn, inferred: InferredType, context: ConversionContext
) -> tuple[Column, list[str]]:
    """Converts cells to days since 1970, and returns the column with notes on what was guessed."""
    proved = context.options.day_first
    if proved is None:
        proved = majority_vote(inferred.day_first_votes)
    orders = (proved, context.day_first, guess_day_first(inferred, context.decimal))
    day_first = next(order for order in orders if order is not None)
    by_text = [math.nan] * len(cells.texts)
    for code, date in inferred.dates.items():
        by_text[code] = date.value(day_first)
    column = Column(name, "date", cells.expand(by_text))
    notes = _bad_cell_notes(name, "date", cells, inferred, by_text, context.lines)
    if (first := next((code for code in inferred.dates if not math.isnan(by_text[code])), None)) is not None:
        reading = (
            f"“{name}”: read {excerpt(cells.texts[first])} as the date {column.format_value(by_text[first])}."
        )
        if number := as_number(cells.texts[first]):
            column = dataclasses.replace(column, unit=SPREADSHEET_DAYS if number < 1e6 else NUMERIC_DATES)
            notes.append(reading)
        elif may_start_with_the_year(cells.texts[code] for code in inferred.dates):
            notes.append(f"{reading} If the year comes first, write it with four digits.")
    ambiguous = next((code for code, date in inferred.dates.items() if date.is_ambiguous), None)
    if ambiguous is not None and context.options.day_first is None:
        example = f"{excerpt(cells.texts[ambiguous])} is {column.format_value(by_text[ambiguous])}"
        reading = f"{'day' if day_first else 'month'} first, so {example}"
        warning = (
            "" if proved is not None else " The dates are ambiguous: if that is wrong, name their order."
        )
        notes.append(f"“{name}”: read dates {reading}.{warning}")
    return column, notes


def guess_day_first(inferred: InferredType, decimal: str | None) -> bool:
    """Guesses day first for dotted dates, beside decimal commas, or if the dates then lie closer."""
    dates = list(inferred.dates.values())
    if decimal == "," or any(date.is_dotted for date in dates):
        return True
    by_day, by_month = (np.diff([date.value(order) for date in dates]) for order in (True, False))
    return bool(np.abs(by_day).sum() < np.abs(by_month).sum())


def _bad_cell_notes(
    name: str, kind: str, cells: RawColumn, inferred: InferredType, by_text: list[float], lines: Ints
) -> list[str]:
    codes = [code for code in inferred.counts if math.isnan(by_text[code])]
    if not codes:
        return []
    rows = np.flatnonzero(np.isin(cells.codes, codes))
    named = ", ".join(
        f"{excerpt(cells.text(row))} on line {lines[row]}" for row in rows[:MAX_BAD_CELLS_NAMED]
    )
    if len(rows) == 1:
        return [f"“{name}”: {named} is not a {kind}, and counts as missing."]
    more = ", …" if len(rows) > MAX_BAD_CELLS_NAMED else ""
    return [f"“{name}”: {len(rows):,} cells are not {kind}s, and count as missing: {named}{more}."]


def _mask_missing(
    name: str, values: Floats, context: ConversionContext, expected: ExpectedColumn | None
) -> tuple[Floats, list[str]]:
    """Replaces infinities, and the sentinels that the user named, with NaN."""
    notes = []
    if (infinite := np.isinf(values)).any():
        cells = format_count(int(infinite.sum()), "infinite value")
        notes.append(
            f"“{name}”: counted {cells} as missing, on {format_line_numbers(context.lines[infinite])}."
        )
        values = np.where(infinite, np.nan, values)
    sentinels = [number for number in map(as_number, context.options.missing) if number is not None]
    sentinels += [*context.options.stand_ins.get(name, ()), *(expected.sentinels if expected else ())]
    if sentinels and (is_sentinel := np.isin(values, sentinels)).any():
        values = np.where(is_sentinel, np.nan, values)
    return values, notes


def _numerals(cells: RawColumn, inferred: InferredType, by_text: list[float]) -> dict[float, str]:
    """Returns the commonest spelling of each value, in a column that has few values."""
    if cells.numbers is not None or len(inferred.numbers) > MAX_NUMERALS:
        return {}
    commonest_last = sorted(inferred.numbers, key=lambda code: (inferred.counts[code], -code))
    return {by_text[code]: cells.texts[code] for code in commonest_last if math.isfinite(by_text[code])}


def category_column(
    name: str, kind: ColumnType, cells: RawColumn, options: ReadOptions, expected: ExpectedColumn | None
) -> tuple[Column, list[str]]:
    """Converts cells to classes, merging spellings of one class, and returns the column with notes.

    Cells take the spelling of the `expected` classes, none of which counts as an NA value.
    """
    counts = {text: rows for text, rows in zip(cells.texts, cells.counts().tolist(), strict=True) if rows}
    kept = [*expected.classes, *expected.spellings] if expected else na_lookalike_classes(counts)
    na_values = category_na_values(options, kept)
    sentinels = {*options.stand_ins.get(name, ()), *(expected.sentinels if expected else ())}
    present = {
        text: rows
        for text, rows in counts.items()
        if text.casefold() not in na_values and not (sentinels and as_number(text) in sentinels)
    }
    class_of = {text: text for text in present}
    if expected:
        known = {_spelling_key(name): name for name in expected.classes}
        bits = {parse_bool(name): name for name in expected.classes}
        by_bit = bits if len(expected.classes) == 2 and bits.keys() == {0, 1} else {}
        for text in present.keys() - kept:
            class_of[text] = known.get(_spelling_key(text), by_bit.get(parse_bool(text), text))
    elif not options.keep_case:
        commonest: dict[str, str] = {}
        for text in sorted(present, key=lambda text: -present[text]):
            class_of[text] = commonest.setdefault(_spelling_key(text), text)
    classes = sort_classes(set(class_of.values()))
    positions = {class_name: position for position, class_name in enumerate(classes)}
    codes = [positions[class_of[text]] if text in class_of else MISSING_CODE for text in cells.texts]
    spellings = {text: class_name for text, class_name in class_of.items() if text != class_name}
    notes = []
    if spellings:
        merged = f"{quoted(spellings)} into {quoted(dict.fromkeys(spellings.values()))}"
        notes.append(f"“{name}”: merged {merged}, as spellings of the same class.")
    if not expected and (lookalikes := [text for text in kept if text in positions]):
        notes.append(
            f"“{name}”: took {quoted(lookalikes)} as a class like the others, not as a missing value."
        )
    spellings |= {raw: class_of[text] for raw, text in cells.cleaned.items() if text in class_of}
    return Column(name, kind, np.array(codes, np.int32)[cells.codes], classes, spellings), notes


def _spelling_key(text: str) -> str:
    """Returns the text without letter case, full-width letters and a closing full stop."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def convert_columns(table_name: str, raw: RawTable, schema: ExpectedSchema) -> Table:
    """Infers each column's type and converts its cells. The options gain the decimal mark and date order."""
    names = list(raw.columns)
    expected = schema.by_name(names)
    declared = {name: "category" if kind == "text" else kind for name, kind in raw.types.items()}
    types = declared | schema.column_types(names, raw.options)
    options = replace(
        raw.options,
        missing=tuple(dict.fromkeys((*raw.options.missing, *schema.options.missing))),
        stand_ins=match_names_strictly(names, raw.options.stand_ins),
    )
    na_values = numeric_na_values(options)
    inferred_types: dict[str, InferredType] = {}
    for name, cells in raw.columns.items():
        report_progress(len(inferred_types) / len(names) / 2)
        inferred_types[name] = infer_type(name, cells, na_values, types.get(name), expected.get(name))
    decimal = options.decimal or majority_vote(
        sum((s.decimal_votes for s in inferred_types.values()), Counter[str]())
    )
    proved = majority_vote(sum((s.day_first_votes for s in inferred_types.values()), Counter[bool]()))
    day_first = next(
        (o for o in (options.day_first, proved, schema.options.day_first) if o is not None), None
    )
    context = ConversionContext(
        raw.lines, options, decimal, day_first, options.separator or ",", schema.options
    )
    columns: list[Column] = []
    notes = list(raw.notes)
    if decimal == "," and options.decimal is None:
        notes.append("Took the comma as the decimal mark.")
    for name, cells in raw.columns.items():
        report_progress((1 + len(columns) / len(names)) / 2)
        inferred = inferred_types[name]
        if inferred.type == "number":
            column, column_notes = number_column(name, cells, inferred, context, expected.get(name))
        elif inferred.type == "date":
            column, column_notes = date_column(name, cells, inferred, context)
        else:
            column, column_notes = category_column(name, inferred.type, cells, options, expected.get(name))
        columns.append(column)
        notes += column_notes
        if inferred.padded:
            notes.append(
                f"“{name}” holds codes such as “{inferred.padded}”, so it was read as classes. "
                "If they are amounts, name its type."
            )
    notes += _na_value_notes(raw.columns, columns, na_values)
    if not schema.required:  # Otherwise it is settled which columns are used, and what their sentinels are.
        nominal = [name for name, kind in raw.types.items() if kind == "category"]
        columns = mark_left_out(
            columns, {*match_names_strictly(names, options.types), *nominal}, raw.left_out
        )
        notes += [f"Left out “{column.name}”: {column.left_out}." for column in columns if column.left_out]
        notes += [describe_sentinels(name, values) for name, values in find_sentinels(columns).items()]
    if day_first is None:
        ambiguous = (
            s for s in inferred_types.values() if any(date.is_ambiguous for date in s.dates.values())
        )
        day_first = next((guess_day_first(s, decimal) for s in ambiguous), None)
    used = replace(options, decimal=decimal, day_first=day_first)
    return Table(table_name, tuple(columns), tuple(notes), used, raw.targets)


def _na_value_notes(
    raw_columns: Mapping[str, RawColumn], columns: Sequence[Column], na_values: frozenset[str]
) -> list[str]:
    found: dict[str, None] = {}
    places = []
    for column in columns:
        cells = raw_columns[column.name]
        texts = (cells.texts[code] for code in np.unique(cells.codes[column.missing]))
        if seen := [text for text in texts if text and text.casefold() in na_values]:
            found |= dict.fromkeys(seen)
            places.append(column.name)
    return [f"Read {quoted(found, 8)} as missing, in {quoted(places)}."] if found else []
