"""Truth tables whose inputs are parted from their outputs, as Digital and Logisim export them.

With commas, the parting is a column of blanks or bars: `p,q,,diff,borrow`. With spaces it is a bar or a
colon, and a word has its bits in one cell: `k[1..0] | on` over `01 | 1`.
"""

import csv
import re

import numpy as np

from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.bit_words import bit_names
from neuroloom.engine.words import format_count

DIVIDERS = ("", "|", "||", ":")
_PARTING = re.compile(r"\|\|?|:(?![0-9]+\])")
_RULE = re.compile(r"[\s|+]*([-~_=])\1\1[-~_=|+\s]*")
_BITS = re.compile(r"[-01xX*?\s|:]*[01][-01xX*?\s|:]*")
NumberedLine = tuple[int, str]
DividedTable = tuple[list[str], list[str], list[list[str]]]
"""The names of the inputs and of the outputs, and the rows with a cell for each."""


def read_divided_table(text: str, name: str) -> tuple[Table, list[str]] | None:
    """The table and the names of its outputs; None for text of any other kind."""
    numbered = enumerate(text.lstrip("\ufeff").splitlines(), 1)
    lines = [(n, kept) for n, line in numbered if (kept := re.sub(r"(^|\s)#.*", "", line)).strip()]
    lines = [(number, line) for number, line in lines if not _RULE.fullmatch(line)]
    parted = _separated([line for _, line in lines]) or _spaced(lines, name) if lines else None
    if parted is None:
        return None
    inputs, outputs, rows = parted
    truth.check_table_size(len(inputs) - 1, len(outputs))  # One may only number the rows.
    if len({*inputs, *outputs}) < len(inputs) + len(outputs):
        raise InputError(f"{name} gives one name to two of its inputs and outputs.")
    columns = []
    for title, cells in zip([*inputs, *outputs], zip(*rows, strict=True), strict=True):
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        columns.append(Column(title, "category", np.array([*map(codes.get, cells)], np.int32), tuple(codes)))
    return Table(name, tuple(columns)), outputs


def _separated(lines: list[str]) -> DividedTable | None:
    separator = max(",;\t", key=lines[0].count)
    try:
        header, *rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator))
    except csv.Error:
        return None
    names: list[str] = []
    for place, title in enumerate(header):
        # A word's other bits have blank titles.
        names += bit_names(title) if title or len(names) <= place else []
    while names and not names[-1]:
        names.pop()
    gaps = [place for place, title in enumerate(names) if title in DIVIDERS and place]
    if len(gaps) != 1 or gaps[0] + 1 == len(names) or not rows or {"0", "1"}.intersection(names):
        return None
    gap, width = gaps[0], len(names)
    if any(len(row) < width or row[gap] not in DIVIDERS or any(row[width:]) for row in rows):
        return None
    names[0] = names[0] or "column1"
    return names[:gap], names[gap + 1 :], [row[:gap] + row[gap + 1 : width] for row in rows]


def _spaced(lines: list[NumberedLine], name: str) -> DividedTable | None:
    """Titles may stand above the header, and the header need not name the outputs."""
    first = len(lines)
    while first and len(sides := _sides(lines[first - 1][1])) == 2 and all(sides):
        first -= 1
    start = next((n for n in range(first, len(lines)) if _is_row(lines[n][1])), None)
    if start is None or any(re.search("[,;]", line) for _, line in lines[start:]):
        return None
    if start and _BITS.fullmatch(lines[start - 1][1]):
        raise InputError(f"{name}, line {lines[start - 1][0]:,} has no bar between its inputs and outputs.")
    given, wanted = map(len, _sides(lines[start][1]))
    header = _sides(lines[start - 1][1]) if start else [[f"column{n + 1}" for n in range(given)]]
    inputs, outputs = header[:2] if len(header) > 1 else (header[0][:given], header[0][given:])
    outputs = outputs or (["y"] if wanted == 1 else [f"y{n + 1}" for n in range(wanted)])
    bits = [[bit_names(title) for title in side] for side in (inputs, outputs)]
    rows = []
    for number, line in lines[start:]:
        left, right = (
            _cells(*pair, f"{name}, line {number:,}") for pair in zip(_sides(line), bits, strict=True)
        )
        rows.append(left + right)
    return [bit for word in bits[0] for bit in word], [bit for word in bits[1] for bit in word], rows


def _sides(line: str) -> list[list[str]]:
    return [side.split() for side in _PARTING.split(line)]


def _is_row(line: str) -> bool:
    cells = [cell for side in _sides(line) for cell in side]
    is_known = [
        bool(re.fullmatch("[-+−]?[0-9]+|[-01xX]+", c)) or truth.parse_truth_cell(c) is not None for c in cells
    ]
    return all(is_known)


def _cells(typed: list[str], words: list[list[str]], place: str) -> list[str]:
    """One for each bit."""
    bits = sum(map(len, words))
    if len(typed) == len(words):
        pairs = list(zip(typed, words, strict=True))
        if all(len(word) in (1, len(cell)) for cell, word in pairs):
            return [bit for cell, word in pairs for bit in (cell if len(word) > 1 else [cell])]
    elif len("".join(typed)) == bits:
        return list("".join(typed))
    wanted = " ".join(bit for word in words for bit in word)[:80]
    raise InputError(
        f"{place} has “{' '.join(typed)[:40]}” where {format_count(bits, 'bit')} belong, for {wanted}."
    )
