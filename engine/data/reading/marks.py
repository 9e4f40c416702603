"""The ways in which files say "no value"."""

import re
from collections.abc import Collection

from neuroloom.engine.data.table import ReadOptions, text_key

SPREADSHEET_ERRORS = r"#n/a #na #div/0! #value! #ref! #name? #num! #null! #nv #wert!"
SIGNS_AND_WORDS = r"? . .. ... - -- --- – — na n/a n.a. n.a nan -nan null (null) <na> nat \n"
NA_VALUES = frozenset(["", *SIGNS_AND_WORDS.split(), *SPREADSHEET_ERRORS.split()])
# Among classes these may well be answers: a pain of "none", a cause that is "unknown".
NUMERIC_NA_VALUES = frozenset(
    [
        "none",
        "nil",
        "missing",
        "unknown",
        "undefined",
        "not available",
        "no data",
        "n.d.",
        "nd",
        "k.a.",
        "*",
        ":",
    ]
)
PLACE_CODE = re.compile(r"(?!NO|OK)[A-Z]{2}|EMEA|APAC|LATAM")
ELEMENT = re.compile(r"(?!No)[A-Z][a-z]")


def is_na(cell: str) -> bool:
    key = cell.casefold()
    return key in NA_VALUES or key in NUMERIC_NA_VALUES


def numeric_na_values(options: ReadOptions) -> frozenset[str]:
    """The marks in a column of numbers or dates, as `text_key` spells them."""
    return category_na_values(options, ()) | NUMERIC_NA_VALUES.difference(map(text_key, options.not_missing))


def category_na_values(options: ReadOptions, classes: Collection[str]) -> frozenset[str]:
    """The marks in a column that is known to have these classes."""
    kept = set(map(text_key, [*options.not_missing, *classes])) - {""}
    return (NA_VALUES - kept) | set(map(text_key, options.missing))


def na_lookalike_classes(cells: Collection[str]) -> list[str]:
    """Going by the company they keep: NA beside EU, Na beside Mg, - beside +."""
    others = [cell for cell in cells if not is_na(cell)]
    alike = {
        "NA": 2 * sum(bool(PLACE_CODE.fullmatch(cell)) for cell in others) >= len(others) > 0,
        "Na": 2 * sum(bool(ELEMENT.fullmatch(cell)) for cell in others) >= len(others) > 0,
        "-": "+" in others,
        "--": "++" in others,
    }
    return [mark for mark, is_class in alike.items() if is_class and mark in cells]
