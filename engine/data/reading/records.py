"""Lines of text to rows of cells."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

SPACES, ALIGNED, NO_SEPARATOR = "spaces", "aligned", "none"
SEPARATORS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "bar": "|",
    SPACES: SPACES,
    ALIGNED: ALIGNED,
    NO_SEPARATOR: NO_SEPARATOR,
}
WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\'[^\']*\'(?!\S)|[^ \t\n]+)')
GAP = re.compile(r"[ \t]{2,}|\t")
COMMENT = re.compile(r" *(?:#+|%+|//)(?: +(?!of )(?=\S)| *$)")
HORIZONTAL_RULE = re.compile(r"(?=[\s|+:=-]*$).*?[=-]{3}.*|```\w*")
# Quotes that some programs put round text, and the guards that keep a spreadsheet from converting it.
WRAPPED = re.compile(r"""'([^']*)'|="(.*)"|“([^“”]*)”|'([-+]?[\d.,]+)""")
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x00\x1a"))


class TextRow(NamedTuple):
    line: int
    cells: list[str]
    text: str
    """The first line that it was read from."""
    span: int = 1


def clean_cell(cell: str) -> str:
    """A cell without stray spaces, wrapping quotes and invisible characters."""
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", cell.translate(INVISIBLE))
    cell = " ".join(cell.split())
    wrapped = WRAPPED.fullmatch(cell)
    return wrapped[wrapped.lastindex or 0].strip() if wrapped else cell


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, breaks at line feeds alone."""
    return text.removesuffix("\n").split("\n") if text else []


def parse_rows(
    lines: list[str], separator: str, first_line: int = 1, read_line: Callable[[], str] = str
) -> Iterator[TextRow]:
    """A quoted cell that runs past the end of `lines` extends them by `read_line`."""

    def lines_from(position: int) -> Iterator[str]:
        while position < len(lines) or _extend(lines, read_line()):
            yield lines[position] + "\n"
            position += 1

    position = 0
    while position < len(lines):
        line, span = lines[position], 1
        if '"' in line and separator not in (SPACES, ALIGNED):
            reader = csv.reader(lines_from(position), strict=True, **_dialect(separator))
            try:
                cells, span = next(reader), reader.line_num
            except csv.Error:
                cells = _split_misquoted(line, separator)
        else:
            cells = split_line(line, separator)
        yield TextRow(first_line + position, cells, line, span)
        position += span


def split_line(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [plain or quoted.replace('""', '"') for quoted, plain in WORD.findall(line)]
    if separator == ALIGNED:
        return [cell.strip('"') for cell in GAP.split(line.strip())]
    return [line] if separator == NO_SEPARATOR else line.split(separator)


def _extend(lines: list[str], line: str) -> bool:
    lines += split_lines(line)
    return bool(line)


def _dialect(separator: str) -> dict[str, Any]:
    return {"delimiter": "\0" if separator == NO_SEPARATOR else separator, "skipinitialspace": True}


def _split_misquoted(line: str, separator: str) -> list[str]:
    """A quote that is never closed is an ordinary character: it must not swallow the rows below."""
    line = line.replace('\\"', '""')
    if line.count('"') % 2 or len(line) > csv.field_size_limit():
        return split_line(line, separator)
    return next(csv.reader([line], **_dialect(separator)))
