"""Guesses the separator, and unwraps lines that were packed into one cell or stamped with the time."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from neuroloom.engine.data.table import text_key
from neuroloom.engine.io.parsing import is_number_or_date, parse_date, parse_number
from neuroloom.engine.io.schema import ExpectedSchema
from neuroloom.engine.io.text import (
    ALIGNED,
    COMMENT,
    HORIZONTAL_RULE,
    NO_SEPARATOR,
    SPACES,
    clean_cell,
    parse_rows,
)

DELIMITERS = ("\t", ";", "|", ",")
CANDIDATES = (*DELIMITERS, SPACES, ALIGNED)
"""Earlier ones win a tie: they turn up inside cells less often."""
# What is left in a cell when a line was cut at the wrong character.
LEFTOVERS = re.compile(r'[;|\t"]|,(?! )|\S  +\S|^[-+]?[\d.]+ [-+]?[\d.]+')
SAMPLE_LINES = 200
SAMPLE_WIDTH = 30
PACKED_NOTE = "Each row was packed into one cell, and was split."
# A spreadsheet that opened a file with the wrong separator has each row in one cell.
# Saving such a sheet quotes the cell, or pads the row with the sheet's own separator.
PACKED_LINE = re.compile(r'"([^"]*(?:""[^"]*)*)"[,;\t]*|([^;]*);+')
STAMP = re.compile(r"^(\d\d:\d\d:\d\d\.\d+) -> ")


def separator_from_schema(lines: list[str], schema: ExpectedSchema) -> str | None:
    """Returns the separator that splits one of the first lines into the expected names, if any does."""
    titles = schema.header_keys
    if lines and text_key(clean_cell(lines[0].strip('"'))) in titles:
        return NO_SEPARATOR
    for line in lines[:SAMPLE_WIDTH]:
        for separator in filter(None, (schema.options.separator, *DELIMITERS)):
            row = next(parse_rows([line], separator))
            named = titles.intersection(text_key(clean_cell(cell)) for cell in row.cells)
            if len(row.cells) > 1 and len(named) >= len(schema.names):
                return separator
    return None


def guess_separator(lines: list[str]) -> str:
    """Returns the candidate that splits the lines most evenly and cleanly, or `NO_SEPARATOR`."""
    rows = (
        line
        for line in lines
        if line.strip() and not COMMENT.match(line) and not HORIZONTAL_RULE.fullmatch(line)
    )
    lines = list(islice(rows, SAMPLE_LINES))
    scores = {separator: _score(lines, separator) for separator in CANDIDATES}
    best = max(scores, key=scores.__getitem__)
    # Tabs that line columns up come in runs of any length.
    has_runs = 0 < sum("\t\t" in line.strip() for line in lines) < len(lines) / 2
    if best == "\t" and has_runs and not splits_evenly(lines, best) and splits_evenly(lines, SPACES):
        return SPACES
    return NO_SEPARATOR if scores[best] == 0 or _is_one_column(lines, best) else best


def _score(lines: list[str], separator: str) -> float:
    """Scores a separator from 0 to 1, by how many rows get the commonest width and have clean cells."""
    rows = [record.cells for record in parse_rows(list(lines), separator)]
    cut = [row for row in rows if len(row) > 1]
    if not cut or (2 * len(cut) < len(rows) and len(rows[-1]) == 1):
        return 0.0
    width = Counter(map(len, reversed(cut))).most_common(1)[0][0]
    # Rows of another width count for something: programs drop empty cells at the end of a row.
    uneven = 0.0 if separator in (SPACES, ALIGNED) else 0.7
    total = sum((1.0 if len(row) == width else uneven) * _cleanness(row[:SAMPLE_WIDTH]) for row in cut)
    # Any sentence has spaces, so they must do clearly better than a real separator.
    return total / len(rows) * (0.9 if separator in (SPACES, ALIGNED) else 1.0)


def splits_evenly(lines: list[str], separator: str) -> bool:
    return len({len(record.cells) for record in parse_rows(list(lines), separator)}) == 1


def _cleanness(row: list[str]) -> float:
    unclean = sum(
        bool(LEFTOVERS.search(cell.strip())) and not is_number_or_date(clean_cell(cell)) for cell in row
    )
    return 1.0 - 0.4 * unclean / len(row) - 0.15 * bool(unclean)


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Returns whether the separator is really a decimal comma, or a space within names or dates."""
    rows = [record.cells for record in parse_rows(list(lines), separator)]
    if separator == ",":
        top = next(n for n, row in enumerate(rows) if len(row) > 1)
        return top > 0 and all(parse_number(clean_cell(line)) for line in lines[top:])
    if separator not in (SPACES, ALIGNED):
        return False
    if all(parse_date(clean_cell(line)) for line in lines[1:] or lines):
        return True
    has_values = all(any(map(is_number_or_date, row)) for row in rows[len(rows) // 2 :][:3])
    return not has_values and not splits_evenly(lines, separator)


def find_line_fix(lines: Sequence[str]) -> tuple[Callable[[str], str], str] | None:
    """Returns a rewrite of each line and a note on it, if the lines are time-stamped or packed in a cell."""
    sample = [line for line in lines[:SAMPLE_LINES] if line]
    if 2 * sum(bool(STAMP.match(line)) for line in sample) > len(sample):
        separator = guess_separator([STAMP.sub("", line) for line in sample])
        replacement = r"\1" + (separator if separator in DELIMITERS else "  ")
        note = "Took the time before “->” on each line, as a serial monitor writes it, as a column."
        return partial(STAMP.sub, replacement), note
    is_packed = 2 * sum(bool(PACKED_LINE.fullmatch(line)) for line in sample) > len(sample)
    if is_packed and inner_separator(list(map(unpack_line, sample))):
        return unpack_line, PACKED_NOTE
    return None


def inner_separator(cells: Sequence[str]) -> str | None:
    """Returns the separator that splits all of a lone column's cells evenly, if one does."""
    lines = [cell for cell in cells if cell.strip()][:SAMPLE_LINES]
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
