"""Everything that is settled from the first lines of a file: the separator, the layout and the names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.bare.layout import (
    HeaderLayout,
    are_row_names,
    find_header,
    skip_units_rows,
)
from neuroloom.engine.data.reading.bare.separators import guess_separator, separator_from_schema
from neuroloom.engine.data.reading.columns.kinds import majority_vote
from neuroloom.engine.data.reading.dates import is_number_or_date
from neuroloom.engine.data.reading.limits import check_shape
from neuroloom.engine.data.reading.marks import is_na
from neuroloom.engine.data.reading.names import POSITIONAL_NAME
from neuroloom.engine.data.reading.numbers import parse_number
from neuroloom.engine.data.reading.records import (
    COMMENT,
    HORIZONTAL_RULE,
    SEPARATORS,
    TextRow,
    clean_cell,
    parse_rows,
)
from neuroloom.engine.data.reading.wanted import ExpectedSchema, fits_source
from neuroloom.engine.data.reading.wording import excerpt, format_line_numbers
from neuroloom.engine.data.table import ReadOptions, text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import format_count

SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
MARKUP = re.compile(r"\s*(<[!?]|<html|<table|\{\\rtf|%PDF)", re.IGNORECASE)
LIBSVM = re.compile(r"[-+\d.,]+( qid:\d+)?([ \t]+\d+:[-+\d.eE]+)+\s*(#.*)?")
SAMPLE_ROWS = 400
SAMPLE_CELLS = 40_000


@dataclass(frozen=True)
class TableHead:
    separator: str
    layout: HeaderLayout
    titles: list[str]
    """Each column's cell of the header; empty where it has none."""
    notes: list[str]
    sources: Sequence[Source | None] = ()
    """When scoring, what the model reads from each column."""
    has_hashed_cells: bool = False
    """Cells of the first column start as comments do: # 1, # 2."""

    @property
    def keeps_empty_rows(self) -> bool:
        """With no column but the model's, that is what a row of missing values looks like."""
        titled = zip(self.titles, self.sources, strict=False)
        return bool(self.sources) and all(
            source for title, source in titled if title or not self.layout.header
        )

    def is_row(self, cells: Sequence[str]) -> bool:
        """Whether a line that looks like a comment or a rule is data after all."""
        if len(cells) != len(self.titles):
            return False
        first = self.sources[0] if self.sources else None
        if first is not None:
            return first.type == "category" and (
                self.has_hashed_cells or fits_source(first, clean_cell(cells[0]))
            )
        return self.has_hashed_cells or any(map(fits_source, self.sources, map(clean_cell, cells)))


def read_head(lines: list[str], options: ReadOptions, schema: ExpectedSchema) -> TableHead:
    _refuse_other_kinds(lines)
    declared = SEPARATOR_LINE.fullmatch(lines[0].strip("\ufeff ")) if lines else None
    skipped = max(options.skip_rows or 0, bool(declared))
    separator = (
        options.separator
        or (declared[1] if declared else None)
        or (separator_from_schema(lines[skipped:], schema) if schema else None)
        or guess_separator(lines[skipped:])
    )
    rows, has_hashed_cells = _sample(lines, skipped, separator)
    if not rows:
        raise InputError(f"it is empty below line {skipped}." if options.skip_rows else "it is empty.")
    layout = find_header(rows, _positional(options, rows, schema), schema.header_keys, len(schema.names))
    titles = _titles(layout, separator)
    sources = schema.sources_by_position(titles) if schema else []
    if schema and options.units_rows is None:
        layout = skip_units_rows(layout, sources, schema.file_option("units_rows") or 0)
    if not layout.data and not schema:
        raise InputError("it has a header but no rows of data.")
    notes = _layout_notes(layout, [row for row in rows if row.line < layout.first_line], options)
    if options.separator is None and separator not in (",", SEPARATORS["none"]):
        name = next((name for name, mark in SEPARATORS.items() if mark == separator), separator)
        notes.insert(0, f"Took “{name}” as the separator.")
    elif options.separator is None and separator != "," and not schema and _may_hold_columns(rows):
        notes.insert(0, "Found no separator, so each line is one cell. If that is wrong, name the separator.")
    if layout.header and len(titles) > len(layout.header.cells):
        notes.append("The header has one name too few, so the first column was taken as the rows' names.")
    return TableHead(separator, layout, titles, notes, sources, has_hashed_cells)


def _refuse_other_kinds(lines: list[str]) -> None:
    if MARKUP.match("".join(lines[:5])):
        raise InputError("it is a web page or another kind of document, not a table. Save it as CSV.")
    first = [line for line in lines[:20] if ":" in line and not line.startswith("#")]
    # "3 12:30" is a number and a time.
    are_pairs = (
        first
        and all(map(LIBSVM.fullmatch, first))
        and not all(map(is_number_or_date, " ".join(first).split()))
    )
    if are_pairs:
        raise InputError("it is in the libsvm format, which Neuroloom does not read. Save it as CSV or ARFF.")


def _may_hold_columns(rows: Sequence[TextRow]) -> bool:
    return not is_number_or_date(rows[-1].cells[0]) and all(
        re.search(r"[\s:]", row.text.strip()) for row in rows
    )


def _sample(lines: list[str], skipped: int, separator: str) -> tuple[list[TextRow], bool]:
    """The first rows that are not empty, tidied, and whether those that look like comments are data."""
    rows: list[TextRow] = []
    cells = 0
    for record in parse_rows(lines[skipped:], separator, skipped + 1):
        check_shape(1, len(record.cells))
        row = record._replace(cells=[clean_cell(cell) for cell in record.cells])
        if any(row.cells) and not HORIZONTAL_RULE.fullmatch(row.text):
            rows.append(row)
            cells += len(row.cells)
        if len(rows) == SAMPLE_ROWS or (cells > SAMPLE_CELLS and len(rows) > 20):
            break
    if _are_hashed_cells(rows):
        return rows, True
    uncommented = (_uncommented(row, separator) for row in rows)
    return [row for row in uncommented if any(row.cells)], False


def _are_hashed_cells(rows: Sequence[TextRow]) -> bool:
    """They start most of the rows, or recur as classes do, and are not other rows commented out."""
    top = next((n for n, row in enumerate(rows) if not COMMENT.match(row.text)), len(rows))
    full = [row for row in rows[top + 1 :] if len(row.cells) == len(rows[top].cells) > 1]
    hashed = [row.cells[0] for row in full if COMMENT.match(row.text)]
    if not hashed or {cell.lstrip("#%/ ") for cell in hashed}.intersection(row.cells[0] for row in full):
        return False
    return 2 * len(hashed) > len(full) or 2 * len(set(hashed)) <= len(hashed)


def _uncommented(row: TextRow, separator: str) -> TextRow:
    """NumPy writes its header as a comment. A percent sign is more often part of the name."""
    comment = COMMENT.match(row.text)
    if not comment or "%" in comment[0]:
        return row
    return row._replace(
        cells=list(map(clean_cell, next(parse_rows([row.text[comment.end() :]], separator)).cells))
    )


def _positional(options: ReadOptions, rows: Sequence[TextRow], wanted: ExpectedSchema) -> ReadOptions:
    """A model that was trained without a header expects none, unless the first line cannot be data."""
    former = {new: old for old, new in wanted.renamed.items()}
    expects_none = bool(wanted) and all(POSITIONAL_NAME.fullmatch(former.get(n, n)) for n in wanted.names)
    titles = set(wanted.header_keys)
    if (
        options.header is not None
        or not expects_none
        or any(text_key(c) in titles for r in rows for c in r.cells)
    ):
        return options
    first = rows[0].cells
    read = [
        (s, cell) for s, cell in zip(wanted.sources_by_position([""] * len(first)), first, strict=True) if s
    ]
    if (
        len(read) == len(wanted.names)
        and all(source.type == "category" or is_na(cell) or is_number_or_date(cell) for source, cell in read)
        and (any(source.type != "category" or fits_source(source, cell) for source, cell in read))
    ):
        return replace(options, header=False, skip_rows=options.skip_rows or 0)
    return options if any(map(parse_number, rows[-1].cells)) else replace(options, header=False)


def _titles(layout: HeaderLayout, separator: str) -> list[str]:
    widths = Counter(len(row.cells) for row in layout.data)
    width = majority_vote(widths) or 0
    if layout.header is None:
        return [""] * width
    titles = layout.header.cells
    # R leaves the column of row names out of the header. With commas, a cell may just lack its quotes.
    if width == len(titles) + 1 and any(row.cells[-1] for row in layout.data):
        are_distinct = len({row.cells[0] for row in layout.data}) == len(layout.data) == widths[width]
        if are_row_names(layout.data) or (are_distinct and separator in ("\t", ";", "|")):
            return ["", *titles]
    return titles


def _layout_notes(layout: HeaderLayout, above: Sequence[TextRow], options: ReadOptions) -> list[str]:
    notes = []
    if above:
        notes.append(
            f"Skipped {format_count(len(above), 'line')} above the table, from {excerpt(above[0].text)}."
        )
    if options.header is None and layout.header is None:
        notes.append(f"Found no header: line {layout.first_line} is data, and the columns are numbered.")
    elif options.header is None and layout.header and COMMENT.match(layout.header.text):
        notes.append(f"Took the comment on line {layout.first_line} as the header.")
    elif options.header is None and not any(
        is_number_or_date(cell) for row in layout.data for cell in row.cells
    ):
        notes.append(f"Took line {layout.first_line} as the header.")
    elif options.header is None and layout.header and any(map(is_number_or_date, layout.header.cells)):
        notes.append(f"Took line {layout.first_line} as the header, though it holds numbers.")
    if layout.units:
        place = format_line_numbers([row.line for row in layout.units])
        notes.append(
            f"Skipped the units or remarks under the header, on {place}: {excerpt(layout.units[0].text)}."
        )
    return notes
