"""ARFF, the format of Weka and OpenML, as its specification has it."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, TextIO

import numpy as np
from msgspec import structs

from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.reading.declared.fields import DeclaredColumn, make_raw_table, raw_text_column
from neuroloom.engine.data.reading.gathered import RawTable
from neuroloom.engine.data.reading.limits import check_shape
from neuroloom.engine.data.reading.wanted import ExpectedSchema
from neuroloom.engine.data.reading.wording import excerpt
from neuroloom.engine.data.table import ROW_WEIGHTS, ColumnType, ReadOptions, as_number
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import format_count, quoted
from neuroloom.engine.workers import report_progress

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
WORD = re.compile(rf"{QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
# Against the rules, many files leave values that hold spaces unquoted.
PHRASE = re.compile(rf"{QUOTED}|%.*|[{{}}]|[^\s,{{}}%](?:[^,{{}}%]*[^\s,{{}}%])?")
SPECIAL = re.compile(r"""['"{}%]""")
ARFF_START = re.compile(r"@(relation|attribute)\s", re.IGNORECASE)
ESCAPE = re.compile(r"\\(.)")
ARFF_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("numeric", "real", "integer"), "number"),
    "{": "category",
    "string": "text",
    "date": "date",
}
DATE_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*")
DATE_CODES = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d",
    "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p",
    "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z",
}  # fmt: skip
NumberedLines = Iterator[tuple[int, str]]


class ArffAttribute(NamedTuple):
    name: str
    type: ColumnType
    details: list[str]
    """Its classes, or the format of its dates."""

    @property
    def zero(self) -> str:
        """What a sparse row means by leaving it out."""
        if self.type == "category":
            return self.details[0] if self.details else ""
        return {"number": "0", "date": "1970-01-01"}.get(self.type, "")


def is_arff(first_lines: Sequence[str]) -> bool:
    return any(ARFF_START.match(line) for _, line in _without_comments(first_lines[:2000]) if line[0] == "@")


def read_arff(text: TextIO, options: ReadOptions, schema: ExpectedSchema) -> RawTable:
    lines = _without_comments(text)
    attributes = _attributes(lines)
    check_shape(sum(1 for _ in lines), len(attributes))
    text.seek(0)
    _attributes(lines := _without_comments(text))
    known = [{_written(attribute.zero): 0} for attribute in attributes]
    codes, places, weights = array("i"), list[int](), []
    for place, line in lines:
        if len(places) % 1000 == 0:
            report_progress()
        row, weight = _row(line, place, known)
        codes.extend(row)
        places.append(place)
        weights.append(weight)
    matrix, notes = np.array(codes, np.int32).reshape(-1, len(attributes)), []
    fields = []
    for attribute, words, column in zip(attributes, known, matrix.T, strict=True):
        texts = [_value(word) if word[0] in "?'\"" else word for word in words]
        if attribute.type == "date" and attribute.details:
            texts = [_iso_date(text, attribute.details[0]) for text in texts]
        if attribute.type == "category" and (strays := sorted(set(texts) - {"", *attribute.details})):
            notes.append(f"“{attribute.name}” holds {quoted(strays)}, which its header does not declare.")
        fields.append(DeclaredColumn(attribute.name, RawColumn(texts, column), attribute.type))
    if set(weights) - {"1"}:
        fields.append(DeclaredColumn("row weight", raw_text_column(weights), "number", ROW_WEIGHTS))
    # Declared classes are classes, even if they differ only in case, or look like missing marks.
    classes = {name for attribute in attributes if attribute.type == "category" for name in attribute.details}
    exact = structs.replace(options, keep_case=True, not_missing=(*options.not_missing, *sorted(classes)))
    return make_raw_table(fields, exact, schema, np.array(places), notes)


def _without_comments(text: Iterable[str]) -> NumberedLines:
    stripped = enumerate((line.removeprefix("\ufeff").strip() for line in text), 1)
    return ((place, line) for place, line in stripped if line and line[0] != "%")


def _attributes(lines: NumberedLines) -> list[ArffAttribute]:
    attributes: list[ArffAttribute] = []
    for place, line in lines:
        keyword, *words = _words(WORD, line) or [""]
        if keyword.lower() == "@data" and attributes:
            return attributes
        if keyword.lower() != "@attribute":
            continue
        kind = ARFF_TYPES.get(words[1].lower().partition("[")[0]) if len(words) > 1 else None
        if kind is None:
            raise InputError(
                f"the attribute on line {place} is not numeric, nominal, a string or a date: {excerpt(line)}."
            )
        details = words[2:]
        if kind == "category":
            # A long list of classes may run on over several lines.
            while "}" not in line and (more := next(lines, None)):
                line += f" {more[1]}"
            phrases = _words(PHRASE if "," in line else WORD, line[line.index(words[0]) + len(words[0]) :])
            details = [phrase for phrase in phrases if phrase not in "{}"]
        attributes.append(ArffAttribute(_unquoted(words[0]), kind, [_unquoted(word) for word in details]))
    raise InputError("it starts like an ARFF file, but has no attributes followed by @data.")


def _row(line: str, place: int, known: list[dict[str, int]]) -> tuple[list[int], str]:
    """Each cell's position among the `known` words of its column, and the row's weight."""
    words = _words(WORD, line) if SPECIAL.search(line) else line.replace(",", " ").split()
    weight, width = "1", len(known)
    if len(words) > 3 and (words[-3], words[-1]) == ("{", "}"):
        words, weight = words[:-3], words[-2]
        if (number := as_number(weight)) is None or number < 0:
            raise InputError(f"the weight on line {place}, “{weight}”, is not a number from 0 up.")
    if words[:1] == ["{"]:
        row, indices = [0] * width, words[1:-1:2]
        if len(words) % 2 or words[-1] != "}" or not all(i.isdecimal() and int(i) < width for i in indices):
            raise InputError(
                f"line {place} must pair attribute numbers below {width} with values: {excerpt(line)}."
            )
        for index, word in zip(map(int, indices), words[2:-1:2], strict=True):
            row[index] = known[index].setdefault(word, len(known[index]))
        return row, weight
    if len(words) != width and len(words := _words(PHRASE, line)) != width:
        raise InputError(
            f"line {place} has {format_count(len(words), 'value')} for {format_count(width, 'attribute')}."
        )
    return [seen.setdefault(word, len(seen)) for seen, word in zip(known, words, strict=True)], weight


def _words(pattern: re.Pattern[str], line: str) -> list[str]:
    words = pattern.findall(line)
    return words[:-1] if words and words[-1][0] == "%" else words


def _written(value: str) -> str:
    return "'" + value.replace("\\", "\\\\") + "'"


def _value(word: str) -> str:
    return "" if word == "?" else _unquoted(word)


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return ESCAPE.sub(lambda escape: " " if escape[1] in "nrt" else escape[1], word[1:-1])


def _iso_date(text: str, java_format: str) -> str:
    """A date that does not fit its declared format is left for the general reader."""
    layout = DATE_PART.sub(lambda part: part[1] or DATE_CODES.get(part[0], part[0]), java_format)
    try:
        return datetime.strptime(text, layout).isoformat()
    except (ValueError, re.error):
        return text
