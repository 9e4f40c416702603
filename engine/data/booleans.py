"""The words for true and false, as people type them and as spreadsheets in other languages save them."""

import re

from neuroloom.engine.data.table import text_key

NUMERAL = re.compile(r"\+?([01])(?:[.,]0*)?(?:e[-+]?0+)?")
WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "high", "h", "⊤", "wahr", "vrai", "verdadero"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "off", "low", "l", "⊥", "falsch", "faux", "falso"), 0),
}


def as_bit(cell: str) -> int | None:
    """0 or 1 for such a word, or for a numeral such as 1.00. "01" is a code, or two bits."""
    key = text_key(cell)
    numeral = NUMERAL.fullmatch(key)
    return int(numeral[1]) if numeral else WORDS.get(key)
