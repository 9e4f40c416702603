"""Makes columns of classes."""

import unicodedata

import numpy as np

from neuroloom.engine.data.booleans import parse_bool
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.reading.marks import category_na_values, na_lookalike_classes
from neuroloom.engine.data.table import MISSING_CODE, Column, ColumnType, ReadOptions, as_number, sort_classes
from neuroloom.engine.words import quoted


def category_column(
    name: str, kind: ColumnType, cells: RawColumn, options: ReadOptions, source: Source | None
) -> tuple[Column, list[str]]:
    """With a model's `source`, cells take the spelling of its classes, and none of those is a mark."""
    counts = {text: rows for text, rows in zip(cells.texts, cells.counts().tolist(), strict=True) if rows}
    kept = [*source.classes, *source.spellings] if source else na_lookalike_classes(counts)
    marks = category_na_values(options, kept)
    stand_ins = {*options.stand_ins.get(name, ()), *(source.stand_ins if source else ())}
    present = {
        text: rows
        for text, rows in counts.items()
        if text.casefold() not in marks and not (stand_ins and as_number(text) in stand_ins)
    }
    class_of = {text: text for text in present}
    if source:
        known = {_key(name): name for name in source.classes}
        bits = {parse_bool(name): name for name in source.classes}
        by_bit = bits if len(source.classes) == 2 and bits.keys() == {0, 1} else {}
        for text in present.keys() - kept:
            class_of[text] = known.get(_key(text), by_bit.get(parse_bool(text), text))
    elif not options.keep_case:
        commonest: dict[str, str] = {}
        for text in sorted(present, key=lambda text: -present[text]):
            class_of[text] = commonest.setdefault(_key(text), text)
    classes = sort_classes(set(class_of.values()))
    positions = {class_name: position for position, class_name in enumerate(classes)}
    codes = [positions[class_of[text]] if text in class_of else MISSING_CODE for text in cells.texts]
    spellings = {text: class_name for text, class_name in class_of.items() if text != class_name}
    notes = []
    if spellings:
        merged = f"{quoted(spellings)} into {quoted(dict.fromkeys(spellings.values()))}"
        notes.append(f"“{name}”: merged {merged}, as spellings of the same class.")
    if not source and (rescued := [mark for mark in kept if mark in positions]):
        notes.append(f"“{name}”: took {quoted(rescued)} as a class like the others, not as a missing value.")
    spellings |= {raw: class_of[text] for raw, text in cells.cleaned.items() if text in class_of}
    return Column(name, kind, np.array(codes, np.int32)[cells.codes], classes, spellings), notes


def _key(text: str) -> str:
    """Sets aside letter case, full-width letters and a closing full stop."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
