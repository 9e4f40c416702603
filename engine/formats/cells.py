"""Users' text in a CSV file that a spreadsheet may open."""

import re

_FORMULA_START = re.compile(r"\s*[-+=@]|[\t\r]")
_NUMBER_OR_SIGNS = re.compile(r"\s*([-+]([0-9][0-9.,]*|\.[0-9]+)([eE][-+]?[0-9]+)?%?|[-+]+)\s*")


def inert(text: str) -> str:
    """The text, with an apostrophe in front if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA_START.match(text) and not _NUMBER_OR_SIGNS.fullmatch(text) else text
