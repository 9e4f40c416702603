"""JSON: a list of records, a record on each line, or an object of columns."""

import re
from collections.abc import Iterator
from typing import Any, TextIO

import msgspec
import numpy as np

from neuroloom.engine.data.reading.declared.fields import DeclaredColumn, make_raw_table, raw_text_column
from neuroloom.engine.data.reading.gathered import RawTable
from neuroloom.engine.data.reading.limits import MAX_COLUMNS, check_shape
from neuroloom.engine.data.reading.wanted import ExpectedSchema
from neuroloom.engine.data.table import ReadOptions
from neuroloom.engine.errors import InputError

JSON_START = re.compile(r'\s*(\[\s*[{\[\]]|\{\s*")')
SECOND_LINE = re.compile(r"\s*\{.*\}[ \t]*\n\s*\{")
# Python writes these for missing and infinite numbers, though JSON has no such words.
NOT_A_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*")|NaN|-?Infinity')
LONGEST_PREFIX = 1000
NO_TABLE = 'it is JSON, but no table. Give a list of records, such as [{"mass": 1.5, "kind": "oak"}, ...].'


def is_json(stream: TextIO) -> bool:
    return bool(JSON_START.match(stream.read(4096).removeprefix("\ufeff")))


def read_json(text: str, options: ReadOptions, schema: ExpectedSchema) -> RawTable:
    if "NaN" in text or "Infinity" in text:
        text = NOT_A_NUMBER.sub(lambda found: found[1] or "null", text)
    decoder = msgspec.json.Decoder()
    try:
        document = decoder.decode_lines(text) if SECOND_LINE.match(text) else decoder.decode(text)
        records, names = _records(document), dict[str, str]()
        for number, record in enumerate(records):
            # In place and with each name stored once, which halves the memory.
            records[number] = {_known(name, names): value for name, value in _flattened(record)}
    except msgspec.DecodeError as error:
        raise InputError(f"it is damaged: {error}.") from None
    except RecursionError:
        raise InputError("it is JSON that is nested too deeply to be a table.") from None
    check_shape(len(records), len(names))
    fields = [
        DeclaredColumn(name, raw_text_column(_spell(record.get(name)) for record in records))
        for name in names
    ]
    return make_raw_table(fields, options, schema, np.arange(len(records)) + 1)


def _known(name: str, names: dict[str, str]) -> str:
    """The stored copy of a column's name, which is added if it is new."""
    if name not in names:
        if len(names) == MAX_COLUMNS:
            raise InputError(f"it has more columns than the limit of {MAX_COLUMNS:,}.")
        names[name] = name
    return names[name]


def _records(document: Any) -> list[dict[str, Any]]:
    """The shapes that pandas writes, and records under one key of a service's answer."""
    if isinstance(document, list):
        if all(isinstance(record, dict) for record in document):
            return document
        raise InputError(NO_TABLE)
    parts = list(document.values())
    if isinstance(document.get("columns"), list) and _is_list_of(document.get("data"), list):
        names = list(map(str, document["columns"]))
        if all(len(row) == len(names) for row in document["data"]):
            return [dict(zip(names, row, strict=True)) for row in document["data"]]
    elif len(lists := [part for part in parts if _is_list_of(part, dict)]) == 1:
        return _records(lists[0])
    elif not lists and _is_list_of(parts, list) and len(set(map(len, parts))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    elif _is_list_of(parts, dict):
        if all(key.isdecimal() for key in document):
            return parts
        if all(part.keys() == parts[0].keys() for part in parts) and all(map(str.isdecimal, parts[0])):
            return [{name: column[row] for name, column in document.items()} for row in parts[0]]
    elif not any(isinstance(part, list) for part in parts):
        return [document]
    raise InputError(NO_TABLE)


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    if len(prefix) > LONGEST_PREFIX:
        raise InputError(f"it nests fields under names of over {LONGEST_PREFIX:,} characters in all.")
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _spell(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
