"""Raw columns, which every format's reader returns: cells of text whose type is not yet known."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.table import ColumnType, ReadOptions
from neuroloom.engine.io.missing import is_na
from neuroloom.engine.io.parsing import parse_number
from neuroloom.engine.io.text import clean_cell

DIGITS = re.compile(r"0|-?[1-9][0-9]{0,14}")
MAX_CLEANED_CELLS = 1000


@dataclass(frozen=True)
class RawColumn:
    """A column's cells, dictionary-encoded so that each distinct text is parsed only once."""

    texts: Sequence[str]
    """The distinct cells. A builder cleans them, and the empty one comes first."""
    codes: Ints
    """Each row's position in `texts`."""
    numbers: Floats | None = None
    """In a column of many plain numbers, those are kept here and not as text; NaN for other cells."""
    decimal: str | None = None
    """The decimal mark of `numbers`."""
    cleaned: Mapping[str, str] = field(default_factory=dict)
    """The cleaned text of cells that needed it."""

    @staticmethod
    def from_texts(texts: Iterable[str], numbers: Floats | None = None) -> "RawColumn":
        known: dict[str, int] = {}
        codes = [known.setdefault(text, len(known)) for text in texts]
        return RawColumn(list(known), np.array(codes, np.int32), numbers)

    @staticmethod
    def from_numbers(numbers: Floats) -> "RawColumn":
        return RawColumn([""], np.zeros(len(numbers), np.int8), numbers, ".")

    def take(self, rows: Bools) -> "RawColumn":
        numbers = None if self.numbers is None else self.numbers[rows]
        return replace(self, codes=self.codes[rows], numbers=numbers)

    def counts(self) -> Ints:
        """Returns how many rows hold each of `texts`."""
        if len(self.texts) == 1:
            return np.array([len(self.codes)])
        return np.bincount(self.codes, minlength=len(self.texts))

    def text(self, row: int) -> str:
        if self.numbers is not None and not np.isnan(self.numbers[row]):
            return repr(float(self.numbers[row]))
        return self.texts[int(self.codes[row])]

    def expand(self, values: Sequence[float]) -> Floats:
        """Returns a number for each row, given one for each of `texts`."""
        if self.numbers is not None and len(self.texts) == 1:
            return self.numbers
        by_row: Floats = np.array(values, np.float64)[self.codes]
        return by_row if self.numbers is None else np.where(np.isnan(self.numbers), by_row, self.numbers)


class RawColumnBuilder:
    """Builds a `RawColumn` a block of rows at a time.

    With a `decimal` mark, numbers are converted as they come, since their text would fill the memory.
    """

    def __init__(self, decimal: str | None) -> None:
        self.decimal = decimal
        self.is_all_digits = True
        """Every cell so far is a whole number that would be spelled the same after converting it."""
        self._codes_by_text = {"": 0}
        self._cleaned: dict[str, str] = {}
        self._codes: list[Ints] = []
        self._numbers: list[Floats] = []

    def add(self, cells: RawColumn) -> None:
        """Cleans and appends a block of cells."""
        known, cleaned = self._codes_by_text, list(map(clean_cell, cells.texts))
        if len(self._cleaned) < MAX_CLEANED_CELLS:
            self._cleaned |= {
                raw: text for raw, text in zip(cells.texts, cleaned, strict=True) if raw != text
            }
        self.is_all_digits = self.is_all_digits and all(map(DIGITS.fullmatch, cells.texts))
        codes = [known.setdefault(text, len(known)) for text in cleaned]
        self._codes.append(np.array(codes, np.min_scalar_type(-len(known)))[cells.codes])
        if cells.numbers is not None:
            self._numbers.append(cells.numbers)

    def convert(self, texts: Sequence[str]) -> RawColumn:
        """Encodes a block of cells for `add`."""
        if not self.decimal:
            return RawColumn.from_texts(texts)
        numbers = np.array([self._number(text, self.decimal) for text in texts], np.float64)
        pairs = zip(texts, np.isnan(numbers).tolist(), strict=True)
        return RawColumn.from_texts((text if is_text else "" for text, is_text in pairs), numbers)

    def na_values_seen(self) -> list[str]:
        """Returns the NA values that pandas may turn into NaN, since their spelling is recorded."""
        return list(filter(is_na, self._codes_by_text)) if self.decimal else [""]

    def finish(self) -> RawColumn:
        codes, numbers = np.concatenate(self._codes), np.concatenate(self._numbers) if self.decimal else None
        self._codes, self._numbers = [], []
        return RawColumn(list(self._codes_by_text), codes, numbers, self.decimal, self._cleaned)

    @staticmethod
    def _number(cell: str, decimal: str) -> float:
        if "_" not in cell and (decimal == "." or "." not in cell):
            try:
                return float(cell.replace(decimal, "."))
            except ValueError:
                pass
        number = parse_number(clean_cell(cell))
        return number.value(decimal) if number and not number.unit else np.nan


@dataclass(frozen=True)
class RawTable:
    """Named raw columns, with the types, left-out columns and targets that the file itself declares."""

    columns: Mapping[str, RawColumn]
    lines: Ints
    """Where in the file each row is."""
    options: ReadOptions
    """With the guesses about the layout filled in."""
    notes: Sequence[str] = ()
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
