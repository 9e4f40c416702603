"""One cell, as someone typed it."""

import math

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.dates import parse_date
from neuroloom.engine.data.reading.marks import numeric_na_values
from neuroloom.engine.data.reading.numbers import parse_number
from neuroloom.engine.data.table import ReadOptions, text_key
from neuroloom.engine.errors import InputError


def parse_cell(source: Source, text: str) -> float:
    """A number or date as someone typed it; NaN, for missing, if it is blank or a mark."""
    text = text.strip()
    if text_key(text) in numeric_na_values(ReadOptions(missing=source.missing)):
        return math.nan
    if source.type == "date":
        moment, usual = parse_date(text), bool(source.day_first)
        if moment and moment.is_ambiguous and source.day_first is None:
            raise InputError(f"“{source.name}”: “{text}” could be two dates. Write it like 2024-12-31.")
        readings = [moment.value(usual), moment.value(not usual)] if moment else []
    else:
        number = parse_number(text)
        readings = [number.value(mark) for mark in (source.decimal or ".", ".", ",")] if number else []
    for value in filter(math.isfinite, readings):
        return value
    raise InputError(f"“{source.name}” needs a {source.type}, and “{text}” is none.")
