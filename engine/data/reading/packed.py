"""Tables whose every row sits in one cell, as after a spreadsheet opened them with the wrong separator."""

import re
from collections.abc import Sequence

from neuroloom.engine.data.reading.dates import is_value
from neuroloom.engine.data.reading.records import records, tidy
from neuroloom.engine.data.reading.separators import LINES_JUDGED, MARKS, guess_separator, is_even

NOTE = "Each row was packed into one cell, and was split."
# Saving such a sheet quotes the cell, or pads the row with the sheet's own separator.
PACKED_LINE = re.compile(r'"([^"]*(?:""[^"]*)*)"[,;\t]*|([^;]*);+')


def inner_separator(cells: Sequence[str]) -> str | None:
    """The mark that cuts all of a lone column's cells, its header too, into as many pieces."""
    lines = [cell for cell in cells if cell.strip()][:LINES_JUDGED]
    if len(lines) < 2 or is_value(tidy(lines[0])):
        return None
    separator = guess_separator(lines, ())
    is_cut = separator in MARKS and is_even(lines, separator)
    return separator if is_cut and len(next(records(lines, separator)).cells) > 1 else None


def is_packed(lines: Sequence[str]) -> bool:
    sample = [line for line in lines[:LINES_JUDGED] if line]
    packed = sum(bool(PACKED_LINE.fullmatch(line)) for line in sample)
    return 2 * packed > len(sample) and inner_separator(list(map(unpack, sample))) is not None


def unpack(line: str) -> str:
    parts = PACKED_LINE.fullmatch(line)
    if not parts:
        return line
    return parts[2] if parts[1] is None else parts[1].replace('""', '"')
