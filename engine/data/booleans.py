"""Truth values, as people type them and as spreadsheets in other languages save them."""

import re
from collections.abc import Sequence

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.table import Column, text_key

BOOLEAN_NUMERAL = re.compile(r"\+?([01])(?:[.,]0*)?(?:e[-+]?0+)?")
BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "high", "h", "⊤", "wahr", "vrai", "verdadero"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "off", "low", "l", "⊥", "falsch", "faux", "falso"), 0),
}


def parse_bool(cell: str) -> int | None:
    """0 or 1 for such a word, or for a numeral such as 1.00. "01" is a code, or two bits."""
    key = text_key(cell)
    numeral = BOOLEAN_NUMERAL.fullmatch(key)
    return int(numeral[1]) if numeral else BOOLEAN_WORDS.get(key)


def is_boolean(column: Column) -> bool:
    """Whether the column holds both truth values and nothing else: 0 and 1, −1 and 1, or words for them."""
    if not column.is_numeric:
        return len(column.classes) == 2 and set(map(parse_bool, column.classes)) == {0, 1}
    low, high = np.fmin.reduce(column.values), np.fmax.reduce(column.values)
    return bool(low in (-1, 0) and high == 1 and np.isin(column.values[~column.missing], (low, high)).all())


def pattern_numbers(columns: Sequence[Column]) -> Ints | None:
    """Each row's cells read as one binary number. None unless all the columns are Boolean and full."""
    if not 0 < len(columns) < 63 or not all(is_boolean(c) and not c.missing.any() for c in columns):
        return None
    numbers: Ints = np.sum([(c.values == 1).astype(np.int64) << bit for bit, c in enumerate(columns)], axis=0)
    return numbers
