"""Lines that another program wrapped: each packed into one cell, or stamped with the time."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from neuroloom.engine.data.reading.bare.separators import (
    DELIMITERS,
    LINES_JUDGED,
    guess_separator,
    splits_evenly,
)
from neuroloom.engine.data.reading.dates import is_number_or_date
from neuroloom.engine.data.reading.records import clean_cell, parse_rows

PACKED_NOTE = "Each row was packed into one cell, and was split."
# A spreadsheet that opened a file with the wrong separator has each row in one cell.
# Saving such a sheet quotes the cell, or pads the row with the sheet's own separator.
PACKED_LINE = re.compile(r'"([^"]*(?:""[^"]*)*)"[,;\t]*|([^;]*);+')
STAMP = re.compile(r"^(\d\d:\d\d:\d\d\.\d+) -> ")


class LineFix(NamedTuple):
    apply: Callable[[str], str]
    note: str


def find_line_fix(lines: Sequence[str]) -> LineFix | None:
    sample = [line for line in lines[:LINES_JUDGED] if line]
    if 2 * sum(bool(STAMP.match(line)) for line in sample) > len(sample):
        separator = guess_separator([STAMP.sub("", line) for line in sample])
        replacement = r"\1" + (separator if separator in DELIMITERS else "  ")
        note = "Took the time before “->” on each line, as a serial monitor writes it, as a column."
        return LineFix(lambda line: STAMP.sub(replacement, line), note)
    is_packed = 2 * sum(bool(PACKED_LINE.fullmatch(line)) for line in sample) > len(sample)
    return (
        LineFix(unpack_line, PACKED_NOTE)
        if is_packed and inner_separator(list(map(unpack_line, sample)))
        else None
    )


def inner_separator(cells: Sequence[str]) -> str | None:
    """The mark that cuts all of a lone column's cells, its header too, into as many pieces."""
    lines = [cell for cell in cells if cell.strip()][:LINES_JUDGED]
    if len(lines) < 2 or is_number_or_date(clean_cell(lines[0])):
        return None
    separator = guess_separator(lines)
    is_cut = separator in DELIMITERS and splits_evenly(lines, separator)
    return separator if is_cut and len(next(parse_rows(lines, separator)).cells) > 1 else None


def unpack_line(line: str) -> str:
    parts = PACKED_LINE.fullmatch(line)
    if not parts:
        return line
    return parts[2] if parts[1] is None else parts[1].replace('""', '"')
