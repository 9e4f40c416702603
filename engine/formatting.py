"""Small helpers for the sentences that users read."""

import re
from collections.abc import Iterable

_FORMULA_START = re.compile(r"\s*[-+=@]|[\t\r]")
_NUMBER_OR_SIGNS = re.compile(r"\s*([-+]([0-9][0-9.,]*|\.[0-9]+)([eE][-+]?[0-9]+)?%?|[-+]+)\s*")


def format_count(number: int, noun: str, plural: str = "") -> str:
    """'1 row', '1,200 rows'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def quoted(names: Iterable[str], limit: int = 5) -> str:
    """“a”, “b” and 3 more."""
    every = list(names)
    shown = [f"“{name}”" for name in every[:limit]]
    if len(every) > limit:
        shown.append(f"{len(every) - limit:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def format_number(value: float, digits: int = 3) -> str:
    """A number for display, with a true minus sign and no exponent at everyday sizes."""
    text = f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def printable(text: str) -> str:
    """With a space for each line break, control character or stray byte."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def escape_formula(text: str) -> str:
    """The text, with an apostrophe in front if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA_START.match(text) and not _NUMBER_OR_SIGNS.fullmatch(text) else text
