"""Everything that is settled from the first lines of a file: the separator, the layout and the names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from neuroloom.engine.data.reading.dates import is_value
from neuroloom.engine.data.reading.layout import Layout, are_row_names, find_layout
from neuroloom.engine.data.reading.limits import check_shape
from neuroloom.engine.data.reading.names import POSITIONAL_NAME
from neuroloom.engine.data.reading.numbers import parse_number
from neuroloom.engine.data.reading.records import COMMENT, RULE, SEPARATORS, Record, records, tidy
from neuroloom.engine.data.reading.separators import guess_separator
from neuroloom.engine.data.reading.wording import excerpt, lines_named
from neuroloom.engine.data.table import ReadOptions, text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import count

SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
MARKUP = re.compile(r'\s*(<[!?]|<html|<table|\[\s*[{\[]|\{\s*"|\{\\rtf|%PDF)', re.IGNORECASE)
ATTRIBUTE = re.compile(r"""\s*@attribute\s+('[^']*'|"[^"]*"|\S+)""", re.IGNORECASE)
SAMPLE_ROWS = 400
SAMPLE_CELLS = 40_000


@dataclass(frozen=True)
class Head:
    separator: str
    layout: Layout
    titles: list[str]
    """Each column's cell of the header; empty where it has none."""
    notes: list[str]


def read_head(lines: list[str], options: ReadOptions, known_names: Collection[str]) -> Head:
    if MARKUP.match("".join(lines[:5])):
        raise InputError("it is a web page, JSON or another kind of document, not a table. Save it as CSV.")
    if options.header is not False and (arff := _arff_head(lines, options, known_names)):
        return arff
    declared = SEPARATOR_LINE.fullmatch(lines[0].strip("\ufeff ")) if lines else None
    skipped = max(options.skip_rows or 0, bool(declared))
    separator = options.separator or (
        declared[1] if declared else guess_separator(lines[skipped:], known_names)
    )
    rows = _sample(lines, skipped, separator)
    if not rows:
        raise InputError(f"it is empty below line {skipped}." if options.skip_rows else "it is empty.")
    layout = find_layout(rows, _positional(options, rows, known_names), known_names)
    if not layout.data:
        raise InputError("it has a header but no rows of data.")
    notes = _layout_notes(layout, [row for row in rows if row.line < layout.first_line], options)
    if options.separator is None and separator not in (",", SEPARATORS["none"]):
        name = next((name for name, mark in SEPARATORS.items() if mark == separator), separator)
        notes.insert(0, f"Took “{name}” as the separator.")
    elif options.separator is None and separator != "," and not known_names and _may_hold_columns(rows):
        notes.insert(0, "Found no separator, so each line is one cell. If that is wrong, name the separator.")
    return Head(separator, layout, _titles(layout), notes)


def _may_hold_columns(rows: Sequence[Record]) -> bool:
    return not is_value(rows[-1].cells[0]) and all(re.search(r"[\s:]", row.text.strip()) for row in rows)


def _arff_head(lines: list[str], options: ReadOptions, known_names: Collection[str]) -> Head | None:
    """Weka's and OpenML's format lists the names above the rows."""
    start = next((n for n, line in enumerate(lines, 1) if line.strip().lower() == "@data"), 0)
    titles = [tidy(found[1].strip('"')) for found in map(ATTRIBUTE.match, lines[:start]) if found]
    if not titles:
        return None
    head = read_head(lines, replace(options, header=False, skip_rows=start), known_names)
    layout = Layout(Record(start, titles, lines[start - 1]), (), head.layout.data)
    return Head(head.separator, layout, titles, ["Took the names from the ARFF attributes."])


def _sample(lines: list[str], skipped: int, separator: str) -> list[Record]:
    rows: list[Record] = []
    cells = 0
    for record in records(lines[skipped:], separator, skipped + 1):
        # NumPy writes its header as a comment. A percent sign is more often part of the name.
        if (comment := COMMENT.match(record.text)) and "%" not in comment[0]:
            uncommented = next(records([record.text[comment.end() :]], separator))
            record = record._replace(cells=uncommented.cells)
        check_shape(1, len(record.cells))
        row = record._replace(cells=[tidy(cell) for cell in record.cells])
        if any(row.cells) and not RULE.fullmatch(row.text):
            rows.append(row)
            cells += len(row.cells)
        if len(rows) == SAMPLE_ROWS or (cells > SAMPLE_CELLS and len(rows) > 20):
            break
    return rows


def _positional(options: ReadOptions, rows: Sequence[Record], known_names: Collection[str]) -> ReadOptions:
    """A model that was trained without a header expects none, unless the file uses its names."""
    expects_none = bool(known_names) and all(map(POSITIONAL_NAME.fullmatch, known_names))
    has_names = any(POSITIONAL_NAME.fullmatch(text_key(cell)) for row in rows for cell in row.cells)
    has_numbers = any(parse_number(cell) for cell in rows[-1].cells)
    if options.header is None and expects_none and not has_names and not has_numbers:
        return replace(options, header=False)
    return options


def _titles(layout: Layout) -> list[str]:
    width = Counter(len(row.cells) for row in layout.data).most_common(1)[0][0]
    if layout.header is None:
        return [""] * width
    titles = layout.header.cells
    # R leaves the column of row names out of the header.
    if width == len(titles) + 1 and are_row_names(layout.data) and any(row.cells[-1] for row in layout.data):
        return ["", *titles]
    return titles


def _layout_notes(layout: Layout, above: Sequence[Record], options: ReadOptions) -> list[str]:
    notes = []
    if above:
        notes.append(f"Skipped {count(len(above), 'line')} above the table, from {excerpt(above[0].text)}.")
    if options.header is None and layout.header is None:
        notes.append(f"Found no header: line {layout.first_line} is data, and the columns are numbered.")
    elif options.header is None and not any(is_value(cell) for row in layout.data for cell in row.cells):
        notes.append(f"Took line {layout.first_line} as the header.")
    elif options.header is None and layout.header and any(map(is_value, layout.header.cells)):
        notes.append(f"Took line {layout.first_line} as the header, though it holds numbers.")
    if layout.units:
        place = lines_named([row.line for row in layout.units])
        notes.append(
            f"Skipped the units or remarks under the header, on {place}: {excerpt(layout.units[0].text)}."
        )
    return notes
