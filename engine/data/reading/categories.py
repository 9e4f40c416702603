"""Makes columns of classes."""

from collections import defaultdict

import numpy as np

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.cells import Cells
from neuroloom.engine.data.reading.marks import class_marks, marks_that_are_classes
from neuroloom.engine.data.table import MISSING_CODE, Column, ColumnType, ReadOptions, sort_classes
from neuroloom.engine.words import quoted


def category_column(
    name: str, kind: ColumnType, cells: Cells, options: ReadOptions, source: Source | None
) -> tuple[Column, list[str]]:
    """With a model's `source`, its classes are never marks, and matching them up is left to the model."""
    counts = {text: rows for text, rows in zip(cells.texts, cells.counts().tolist(), strict=True) if rows}
    kept = [*source.classes, *source.spellings] if source else marks_that_are_classes(counts)
    marks = class_marks(options, kept)
    groups = defaultdict(list)
    for text in counts:
        if text.casefold() not in marks:
            groups[text if options.keep_case or source else text.casefold()].append(text)
    class_of = {
        text: max(group, key=counts.__getitem__) if len(group) > 1 else text
        for group in groups.values()
        for text in group
    }
    classes = sort_classes(set(class_of.values()))
    positions = {class_name: position for position, class_name in enumerate(classes)}
    codes = [positions[class_of[text]] if text in class_of else MISSING_CODE for text in cells.texts]
    spellings = {text: class_name for text, class_name in class_of.items() if text != class_name}
    notes = []
    if spellings:
        merged = f"{quoted(spellings)} into {quoted(dict.fromkeys(spellings.values()))}"
        notes.append(f"“{name}”: merged {merged}, as only the letter case differs.")
    if not source and (rescued := [mark for mark in kept if mark in positions]):
        notes.append(f"“{name}”: took {quoted(rescued)} as a class like the others, not as a missing value.")
    return Column(name, kind, np.array(codes, np.int32)[cells.codes], classes, spellings), notes
