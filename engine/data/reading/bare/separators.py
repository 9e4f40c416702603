"""Which separator a file uses: the one that cuts its lines most evenly and most cleanly."""

import re
from collections import Counter
from itertools import islice

from neuroloom.engine.data.reading.dates import is_number_or_date, parse_date
from neuroloom.engine.data.reading.numbers import parse_number
from neuroloom.engine.data.reading.records import (
    ALIGNED,
    COMMENT,
    HORIZONTAL_RULE,
    NO_SEPARATOR,
    SPACES,
    clean_cell,
    parse_rows,
)
from neuroloom.engine.data.reading.wanted import ExpectedSchema
from neuroloom.engine.data.table import text_key

DELIMITERS = ("\t", ";", "|", ",")
CANDIDATES = (*DELIMITERS, SPACES, ALIGNED)
"""Earlier ones win a tie: they turn up inside cells less often."""
# What is left in a cell when a line was cut at the wrong character.
LEFTOVERS = re.compile(r'[;|\t"]|,(?! )|\S  +\S|^[-+]?[\d.]+ [-+]?[\d.]+')
LINES_JUDGED = 200
CELLS_JUDGED = 30


def separator_from_schema(lines: list[str], wanted: ExpectedSchema) -> str | None:
    """The one that cuts one of the first lines into a model's names, however odd the rows below are."""
    titles = set(wanted.header_keys)
    if lines and text_key(clean_cell(lines[0].strip('"'))) in titles:
        return NO_SEPARATOR
    for line in lines[:CELLS_JUDGED]:
        for separator in filter(None, (wanted.file_option("separator"), *DELIMITERS)):
            row = next(parse_rows([line], separator))
            named = titles.intersection(text_key(clean_cell(cell)) for cell in row.cells)
            if len(row.cells) > 1 and len(named) >= len(wanted.names):
                return str(separator)
    return None


def guess_separator(lines: list[str]) -> str:
    rows = (
        line
        for line in lines
        if line.strip() and not COMMENT.match(line) and not HORIZONTAL_RULE.fullmatch(line)
    )
    lines = list(islice(rows, LINES_JUDGED))
    scores = {separator: _score(lines, separator) for separator in CANDIDATES}
    best = max(scores, key=scores.__getitem__)
    # Tabs that line columns up come in runs of any length.
    has_runs = 0 < sum("\t\t" in line.strip() for line in lines) < len(lines) / 2
    if best == "\t" and has_runs and not splits_evenly(lines, best) and splits_evenly(lines, SPACES):
        return SPACES
    return NO_SEPARATOR if scores[best] == 0 or _is_one_column(lines, best) else best


def _score(lines: list[str], separator: str) -> float:
    rows = [record.cells for record in parse_rows(list(lines), separator)]
    cut = [row for row in rows if len(row) > 1]
    if not cut or (2 * len(cut) < len(rows) and len(rows[-1]) == 1):
        return 0.0
    width = Counter(map(len, reversed(cut))).most_common(1)[0][0]
    # Rows of another width count for something: programs drop empty cells at the end of a row.
    uneven = 0.0 if separator in (SPACES, ALIGNED) else 0.7
    total = sum((1.0 if len(row) == width else uneven) * _cleanness(row[:CELLS_JUDGED]) for row in cut)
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
    """Decimal commas, and spaces within names or dates, can pass for separators."""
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
