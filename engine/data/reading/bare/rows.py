"""Decides which rows are data, and says what became of the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.bare.body import LineAnomaly, TableBody
from neuroloom.engine.data.reading.bare.footer import FooterDetector
from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.reading.wording import excerpt, format_line_numbers
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import format_count

MOST_LONG_ROWS = 0.01
"""Beyond this share, the separator is probably wrong."""


class DataRows(NamedTuple):
    columns: list[RawColumn]
    lines: Ints
    footer_rows: int
    notes: list[str]


def select_data_rows(body: TableBody, footer_rows: int | None, sources: Sequence[Source | None]) -> DataRows:
    """`sources` are what a model reads from each column, when the table is to be scored."""
    footer, total = FooterDetector(body, sources), len(body.lines)
    end = total - (footer.length() if footer_rows is None else footer_rows)
    if end <= 0:
        raise InputError("it has no rows of data.")
    keep = np.arange(total) < end
    notes = []
    if end < total:
        first = " ".join(cells.text(end) for cells in body.columns)
        notes.append(
            f"Skipped the totals or remarks on {format_line_numbers(body.lines[end:])}: {excerpt(first)}."
        )
    if footer_rows != 0 and (subtotals := footer.subtotals(end)):
        keep[subtotals] = False
        notes.append(f"Skipped the totals or subtotals on {format_line_numbers(body.lines[subtotals])}.")
    last_line = body.lines[end - 1]
    if long := [line for line in body.anomalies[LineAnomaly.LONG] if line <= last_line]:
        problem = f"more cells than the table's {format_count(len(body.columns), 'column')}, on {format_line_numbers(long)}"
        if sources or len(long) > MOST_LONG_ROWS * end:
            raise InputError(f"there are {problem}. Quote cells that hold the separator, or name another.")
        keep &= ~np.isin(body.lines, long)
        notes.append(f"Skipped {format_count(len(long), 'row')} with {problem}.")
    notes += _oddity_notes(body, last_line)
    if keep.all():
        return DataRows(body.columns, body.lines, 0, notes)
    return DataRows([cells.take(keep) for cells in body.columns], body.lines[keep], total - end, notes)


def _oddity_notes(body: TableBody, last_line: int) -> list[str]:
    sentences = {
        LineAnomaly.EMPTY: "Skipped the empty {}.",
        LineAnomaly.COMMENT: "Skipped the comment or rule on {}.",
        LineAnomaly.REPEATED_HEADER: "Skipped the repeated header on {}.",
        LineAnomaly.SHORT: "Too few cells on {}: the last columns count as missing there.",
        LineAnomaly.SPANNING: "A quoted cell runs over several lines, from {}.",
    }
    notes = []
    for oddity, sentence in sentences.items():
        lines = body.anomalies[oddity]
        if oddity == LineAnomaly.SHORT:
            lines = [line for line in lines if line <= last_line]
        if lines:
            notes.append(sentence.format(format_line_numbers(lines)))
    return notes
