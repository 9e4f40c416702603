"""Where the table starts: title lines, the header, a row of units, and the first row of data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from neuroloom.engine.data.reading.dates import is_value
from neuroloom.engine.data.reading.marks import is_mark
from neuroloom.engine.data.reading.numbers import CURRENCY, MEASURE
from neuroloom.engine.data.reading.records import COMMENT, Record
from neuroloom.engine.data.table import ReadOptions, as_number, text_key

UNIT = re.compile(
    rf"[(\[].*[)\]]|(?:in )?(?:{CURRENCY}|{MEASURE})|\S+/\S+"
    r"|[KNVAJCFt]|deg\w*|units?|count|percent|\w*(?:metre|meter|gram)s?",
    re.IGNORECASE,
)
MOST_TITLE_ROWS = 100


@dataclass(frozen=True)
class Layout:
    header: Record | None
    units: Sequence[Record]
    data: Sequence[Record]
    """As many of the data rows as the sample holds."""

    @property
    def first_line(self) -> int:
        return (self.header or self.data[0]).line


class _Profile:
    """What the rows well inside the table look like."""

    def __init__(self, rows: Sequence[Record]) -> None:
        inside = rows[min(len(rows) // 3 or 1, MOST_TITLE_ROWS) :] or rows
        self.width = median_high(len(row.cells) for row in inside)
        self.filled = median_high(_filled(row) for row in inside)
        self.counts = [Counter(_cell(row, column).casefold() for row in rows) for column in range(self.width)]
        self.copies = Counter(row.text for row in rows)
        self.rows = len(rows)
        self.value_columns = [column for column in range(self.width) if _holds_values(inside, column)]
        self.text_columns = sorted(set(range(self.width)) - set(self.value_columns))

    def words(self, row: Record) -> list[str]:
        """The row's text in columns of numbers or dates."""
        cells = (_cell(row, column) for column in self.value_columns)
        return [cell for cell in cells if not is_mark(cell) and not is_value(cell)]

    def values(self, row: Record) -> list[str]:
        return [cell for column in self.value_columns if is_value(cell := _cell(row, column))]

    def recurring(self, row: Record) -> int:
        """How many of its text cells turn up again in their columns, repeats of a header apart."""
        copies = self.copies[row.text] if self.words(row) or self.copies[row.text] * 10 < self.rows else 1
        cells = ((column, _cell(row, column).casefold()) for column in self.text_columns)
        return sum(bool(cell) and self.counts[column][cell] > copies for column, cell in cells)

    def is_data(self, row: Record) -> bool:
        words = self.words(row)
        evidence = len(self.values(row)) + self.recurring(row)
        if not self.value_columns:
            repeating = sum(2 * len(counts) <= self.rows + 2 for counts in self.counts)
            return evidence > 0 and 2 * evidence >= repeating
        has_typo = any(character.isdigit() for word in words for character in word)
        return evidence > len(words) or (evidence == len(words) and has_typo)

    def is_title(self, row: Record) -> bool:
        """Too narrow to be the header or a row of the table."""
        if row.cells[0].endswith(":") and not all(cell.endswith(":") for cell in row.cells if cell):
            return True
        if COMMENT.match(row.text) and len(row.cells) != self.width:
            return True
        if len(row.cells) < min(self.filled, self.width - 1) or len(row.cells) == 1 < self.width:
            return True
        lacks_only_a_corner = not row.cells[0] and all(row.cells[1:])
        is_sparse = _filled(row) == 1 < self.filled or 2 * _filled(row) < self.filled
        return is_sparse and not lacks_only_a_corner and not self.is_data(row)


def find_layout(rows: Sequence[Record], options: ReadOptions, known_names: Collection[str]) -> Layout:
    """`rows` are the first rows that are not empty, tidied. `known_names` are the columns of a model."""
    profile = _Profile(rows)
    named = _row_with_names(rows, known_names) if options.header is not False else None
    start = 0
    if options.skip_rows is None:
        start = _first_row(rows, profile) if named is None else named
    has_header = options.header
    if has_header is None:
        has_header = named == start or _is_header(rows[start], rows[start + 1 :], profile)
    if not has_header:
        return Layout(None, (), rows[start:])
    below = rows[start + 1 :]
    units = options.units_rows
    if units is None:
        units = next((n for n, row in enumerate(below) if not _is_units(row, profile)), 0)
    return Layout(rows[start], below[:units], below[units:])


def _row_with_names(rows: Sequence[Record], names: Collection[str]) -> int | None:
    keys = set(map(text_key, names))
    matches = [len(keys.intersection(map(text_key, row.cells))) for row in rows[:MOST_TITLE_ROWS]]
    return matches.index(max(matches)) if 2 * max(matches) > len(keys) else None


def _first_row(rows: Sequence[Record], profile: _Profile) -> int:
    wide = [n for n, row in enumerate(rows[:MOST_TITLE_ROWS]) if not profile.is_title(row)]
    if not wide:
        return 0
    start = wide[0]
    for position in wide[1:]:
        row, above = rows[position], rows[position - 1]
        if profile.is_data(row):
            if not profile.is_data(rows[start]) or position > len(rows) // 2:
                break
        elif _outranks(row, rows[start], row.line > above.line + above.span, profile):
            start = position
    return start


def _outranks(row: Record, earlier: Record, follows_gap: bool, profile: _Profile) -> bool:
    """Whether `row` is the header, and what came before it was facts about the file or group headings."""
    if _has_units(profile.words(row)) and not COMMENT.match(earlier.text):
        return False
    if not profile.value_columns:
        return (
            _filled(row) > _filled(earlier) and row.line - earlier.line <= 2 and not profile.is_data(earlier)
        )
    if len(profile.words(row)) < len(profile.value_columns) / 2 or row.cells == earlier.cells:
        return False
    is_apart = follows_gap or bool(COMMENT.match(earlier.text)) or len(earlier.cells) > len(row.cells) + 1
    is_fuller = _filled(row) > _filled(earlier) + (not earlier.cells[0]) and not profile.is_data(earlier)
    return (is_apart and _filled(row) >= profile.filled - 1) or is_fuller


def _is_header(row: Record, below: Sequence[Record], profile: _Profile) -> bool:
    if not below:
        return not any(map(is_value, row.cells))
    if _has_numbered_names(row, below, profile):
        return True
    if profile.is_data(row):
        return False
    # With nothing but gaps where the numbers go, only a header has text in every cell.
    return bool(profile.words(row)) or not profile.value_columns or not any(map(is_mark, row.cells))


def _has_numbered_names(row: Record, below: Sequence[Record], profile: _Profile) -> bool:
    """Columns named 0, 1, 2 or 2019, 2020, 2021, above rows that do not count up like that."""
    steps = _even_steps(profile.values(row))
    if not steps or profile.recurring(row) or any(_even_steps(profile.values(other)) for other in below[:3]):
        return False
    if all(1900 <= step <= 2100 and step.is_integer() for step in steps):
        return not all(1900 <= (as_number(cell) or 0) <= 2100 for cell in profile.values(below[0]))
    has_name = bool(profile.words(row)) or len(steps) < len(row.cells)
    counts_from_zero = [cell for cell in row.cells if cell] == [str(n) for n in range(_filled(row))]
    if len(steps) == 2:
        return counts_from_zero and not any(cell.isdigit() for cell in profile.values(below[0]))
    return counts_from_zero or (has_name and (len(steps) > 3 or bool(profile.words(row))))


def _even_steps(cells: Sequence[str]) -> list[float]:
    numbers = [number for number in map(as_number, cells) if number is not None]
    steps = {second - first for first, second in pairwise(numbers)}
    is_even = len(steps) == 1 and min(steps) > 0
    return numbers if is_even and (len(numbers) > 2 or steps == {1}) else []


def _is_units(row: Record, profile: _Profile) -> bool:
    words = profile.words(row)
    if not words or profile.is_data(row) or profile.recurring(row) > len(words):
        return False
    return len(words) > 1 or _has_units(words) or (_filled(row) == 1 < profile.filled)


def _has_units(words: Sequence[str]) -> bool:
    return 2 * sum(bool(UNIT.fullmatch(word)) for word in words) > len(words)


def _holds_values(rows: Sequence[Record], column: int) -> bool:
    cells = [cell for row in rows if not is_mark(cell := _cell(row, column))][:30]
    return 2 * sum(map(is_value, cells)) >= len(cells) > 0


def _cell(row: Record, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _filled(row: Record) -> int:
    return len(row.cells) - row.cells.count("")
