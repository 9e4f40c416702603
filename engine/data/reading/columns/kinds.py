"""Whether a column holds numbers, dates or classes, and what its cells prove about how they are written."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from neuroloom.engine.data.booleans import parse_bool
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.reading.dates import COMPACT_DATE, ParsedDate, parse_date, parse_date_or_serial
from neuroloom.engine.data.reading.numbers import BOOLEAN_UNIT, ParsedNumber, parse_number
from neuroloom.engine.data.table import ColumnType, as_number

Choice = TypeVar("Choice")
Parsed = TypeVar("Parsed")
DATE_NAME = re.compile(r"(?<![A-Za-z])(?i:date(?:time)?|datum|fecha|timestamp)(?![a-z])|[a-z]Date(?![a-z])")
CODE_NAME = re.compile(r"(?i)zip|post ?_?(al|code)|plz|fips|code|(?<![a-z])id(?![a-z])")
PADDED, LONG_DIGITS = re.compile(r"0\d+"), re.compile(r"\d{16,300}")
# Statistics offices put letters after a number, such as p for "provisional" and e for "estimated".
FLAGGED = re.compile(r"(.*\d) [bcdefnpruz]{1,3}")
MOST_BAD_SHARE = 0.1
MAX_BAD_WORDS = 3
MOST_CODES = 10
TRIAL_CELLS = 2000


@dataclass(frozen=True)
class InferredType:
    """A column's type, and its distinct cells parsed as that, by their position in `RawColumn.texts`."""

    type: ColumnType
    counts: Mapping[int, int]
    """How many rows hold each cell that is not a missing-value mark."""
    numbers: Mapping[int, ParsedNumber] = field(default_factory=dict)
    dates: Mapping[int, ParsedDate] = field(default_factory=dict)
    decimal_votes: Counter[str] = field(default_factory=Counter)
    day_first_votes: Counter[bool] = field(default_factory=Counter)
    padded: str = ""
    """A cell whose leading zeros show that the column's digits are codes."""
    flagged: str = ""
    """A cell whose number was read without the letters after it."""


def majority_vote(votes: Counter[Choice]) -> Choice | None:
    return votes.most_common(1)[0][0] if votes else None


def infer_type(
    name: str,
    cells: RawColumn,
    na_values: frozenset[str],
    wanted: ColumnType | None,
    source: Source | None,
    callback: Callable[[], None],
) -> InferredType:
    """`callback` is called now and then, and may raise to cancel."""
    rows = cells.counts().tolist()
    counts = {code: n for code, n in enumerate(rows) if n and cells.texts[code].casefold() not in na_values}
    if cells.numbers is not None:
        wanted = "number"
    if wanted is None and are_dates_in_digits(name, [cells.texts[code] for code in counts]):
        wanted = "date"
    if wanted is None and (
        padded := find_padded_code(name, [cells.texts[code] for code in counts], len(cells.codes))
    ):
        return InferredType("category", counts, padded=padded)
    may_be_bits = wanted == "number" and cells.numbers is None and (not source or 0 <= source.fill <= 1)
    if may_be_bits and (bits := _bits(cells, counts)):
        return InferredType("number", counts, numbers=bits)
    if wanted in (None, "number"):
        numbers = _parse(parse_number, cells, counts, wanted, callback)
        flagged = _flagged(cells, counts.keys() - numbers.keys()) if numbers or wanted else {}
        numbers = _in_one_unit(numbers | flagged, counts, source.unit if source else "")
        if wanted or (_prevail(numbers, counts) and not _are_codes(numbers, counts)):
            votes = Counter(number.implied_decimal for number in numbers.values() if number.implied_decimal)
            if cells.decimal:
                votes[cells.decimal] += len(cells.codes)
            example = cells.texts[min(flagged)] if flagged else ""
            return InferredType("number", counts, numbers=numbers, decimal_votes=votes, flagged=example)
    if wanted in (None, "date"):
        moments = _parse(parse_date_or_serial if wanted else parse_date, cells, counts, wanted, callback)
        if wanted or _prevail(moments, counts):
            orders = (moment.implied_day_first for moment in moments.values())
            return InferredType(
                "date", counts, dates=moments, day_first_votes=Counter(o for o in orders if o is not None)
            )
    return InferredType(wanted or "category", counts)


def _parse(
    parse: Callable[[str], Parsed | None],
    cells: RawColumn,
    counts: Mapping[int, int],
    wanted: ColumnType | None,
    tick: Callable[[], None],
) -> dict[int, Parsed]:
    parsed: dict[int, Parsed] = {}
    for tried, code in enumerate(counts):
        if tried % TRIAL_CELLS == 0:
            tick()
        if (value := parse(cells.texts[code])) is not None:
            parsed[code] = value
        elif tried > TRIAL_CELLS and not parsed and not wanted:
            break
    return parsed


def _flagged(cells: RawColumn, codes: Iterable[int]) -> dict[int, ParsedNumber]:
    found = ((code, FLAGGED.fullmatch(cells.texts[code])) for code in codes)
    return {code: number for code, parts in found if parts and (number := parse_number(parts[1]))}


def find_padded_code(name: str, texts: list[str], rows: int) -> str:
    """A cell such as 01013 that shows these digits to be codes. Padded months and hours are shorter.

    So do digits that are too many for a number to tell apart.
    """
    long = list(filter(LONG_DIGITS.fullmatch, texts))
    if len(set(map(float, long))) < len(long) and all(map(str.isdecimal, texts)):
        return long[0]
    padded = max(filter(PADDED.fullmatch, texts), key=len, default="")
    if len(padded) < 3 or not all(map(str.isdecimal, texts)):
        return ""
    would_merge = len({text.lstrip("0") for text in texts}) < len(texts)
    are_few = len(texts) <= min(2 * MOST_CODES, rows / 2)
    is_long = len(padded) > 4 and sum(text.startswith("0") for text in texts) < len(texts)
    return padded if would_merge or are_few or is_long or CODE_NAME.search(name) else ""


def _bits(cells: RawColumn, counts: Mapping[int, int]) -> dict[int, ParsedNumber]:
    """TRUE and FALSE as 1 and 0, if the column holds nothing else."""
    bits = {}
    for code in counts:
        if (bit := parse_bool(cells.texts[code])) is None:
            return {}
        bits[code] = parse_number(cells.texts[code]) or ParsedNumber(float(bit), float(bit), BOOLEAN_UNIT)
    return bits if any(bit.unit == BOOLEAN_UNIT for bit in bits.values()) else {}


def _in_one_unit(
    numbers: dict[int, ParsedNumber], counts: Mapping[int, int], usual: str
) -> dict[int, ParsedNumber]:
    """5 kg and 500 g cannot be compared as they stand, so only the `usual` or commonest unit counts."""
    units: Counter[str] = Counter()
    for code, number in numbers.items():
        if number.unit:
            units[number.unit] += counts[code]
    if len(units) < 2:
        return numbers
    kept = ("", usual if usual in units else units.most_common(1)[0][0])
    return {code: number for code, number in numbers.items() if number.unit in kept}


def _prevail(parsed: Mapping[int, object], counts: Mapping[int, int]) -> bool:
    """Whether the other cells are few enough to be slips, or are a word or two for "no value"."""
    good = sum(counts[code] for code in parsed)
    bad = sum(counts.values()) - good
    has_few_words = len(counts) - len(parsed) <= MAX_BAD_WORDS
    return bad <= MOST_BAD_SHARE * (good + bad) or (
        has_few_words and (good > bad or len(parsed) > MOST_CODES)
    )


def _are_codes(numbers: Mapping[int, ParsedNumber], counts: Mapping[int, int]) -> bool:
    """A few whole numbers and a word that is as regular as they are: 0, 1, 2 and 3+."""
    commonest_word = max((rows for code, rows in counts.items() if code not in numbers), default=0)
    is_regular = commonest_word >= max(2, 0.02 * sum(counts.values()))
    return (
        is_regular and len(numbers) <= MOST_CODES and all(n.with_point.is_integer() for n in numbers.values())
    )


def are_dates_in_digits(name: str, texts: list[str]) -> bool:
    """45352 is a date if the name says so; 20240301 also if too many cells fit for chance."""
    if DATE_NAME.search(name):
        return bool(texts) and all(as_number(text) and parse_date_or_serial(text) for text in texts)
    return len(texts) >= 4 and all(COMPACT_DATE.fullmatch(text) and parse_date(text) for text in texts)
