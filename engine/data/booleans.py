"""The words for true and false, as people type them and as spreadsheets in other languages save them."""

from neuroloom.engine.data.table import as_number, text_key

WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "high", "h", "⊤", "wahr", "vrai", "verdadero"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "off", "low", "l", "⊥", "falsch", "faux", "falso"), 0),
}


def as_bit(cell: str) -> int | None:
    """0 or 1 for such a word, or for any numeral of that value."""
    number = as_number(cell.replace(",", "."))
    return int(number) if number is not None and number in (0, 1) else WORDS.get(text_key(cell))
