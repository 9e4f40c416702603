"""The input and output columns of generated code: their names, classes and spellings."""

import itertools

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.encoding import Source, Target, Term, class_key
from neuroloom.engine.data.table import SPREADSHEET_DAYS, UNIX_EPOCH_SERIAL, ReadOptions, as_number
from neuroloom.engine.formats.interchange import UniqueNames
from neuroloom.engine.io.missing import numeric_na_values
from neuroloom.engine.model.model import Head, Model

NA_TEXTS = sorted(numeric_na_values(ReadOptions()))
MAX_RESPELLED = 100


def spellings(source: Source) -> dict[str, str]:
    """Maps every spelling seen in training to its class, the classes' own names included."""
    others = {spelling: name for spelling, name in source.spellings.items() if name in source.classes}
    seen = {name: name for name in source.classes} | others
    # Reading a table turns each kind of line break into a line feed; another program's reader may not.
    for spelling, name in list(seen.items()):
        for line_break in ("\r\n", "\r"):
            seen.setdefault(spelling.replace("\n", line_break), name)
    return seen


def likely_spellings(source: Source) -> dict[str, str]:
    """Returns `spellings` and their common variants, for formats that compare text exactly."""
    seen = spellings(source)
    by_key = {class_key(spelling): name for spelling, name in seen.items()}
    likely = dict(seen)
    for text in list(seen) if len(seen) <= MAX_RESPELLED else []:
        number = as_number(text)
        others = (
            [text.lower(), text.upper(), text.title()] if number is None else [repr(number), f"{number:.15g}"]
        )
        for other in (*others, f" {text}", f"{text} "):
            if class_key(other) in by_key:
                likely.setdefault(other, by_key[class_key(other)])
    return likely


def epoch_offset(source: Source) -> int:
    """Returns the number that stands for 1 January 1970 in the column's raw values."""
    return UNIX_EPOCH_SERIAL if source.unit == SPREADSHEET_DAYS else 0


def terms_by_column(model: Model) -> dict[str, list[Term]]:
    """Returns the distinct terms that read each column."""
    terms: dict[str, dict[Term, None]] = {name: {} for name in model.sources}
    for feature in model.features:
        for term in feature.terms:
            terms[term.column][term] = None
    return {name: list(distinct) for name, distinct in terms.items()}


def term_class_codes(model: Model, term: Term) -> list[int]:
    """Returns the codes of the classes that switch an "is" term on."""
    classes = set(term.classes)
    return [code for code, name in enumerate(model.sources[term.column].classes) if name in classes]


def membership_matrix(class_names: list[str], terms: list[Term]) -> Floats:
    """Returns a matrix of [classes, terms], with 1 where the class switches the term on."""
    members = [set(term.classes) for term in terms]
    rows = [[name in classes for classes in members] for name in class_names]
    return np.array(rows, np.float64).reshape(-1, len(terms))


def head_output_names(model: Model, head: Head) -> list[str]:
    """Returns the names of one target's outputs: "p(class)" for each class, or the target's name."""
    target = head.target
    prefix = f"{target.name}=" if sum(bool(other.target.classes) for other in model.heads) > 1 else ""
    return [f"p({prefix}{name})" for name in target.classes] or [target.name]


def all_output_names(model: Model) -> list[str]:
    return [name for head in model.heads for name in head_output_names(model, head)]


def class_targets(model: Model) -> list[tuple[Target, int]]:
    """Returns each target that has classes, with the index of its first probability in the output."""
    widths = (len(head.positions) for head in model.heads)
    starts = itertools.accumulate(widths, initial=0)
    return [
        (head.target, start) for head, start in zip(model.heads, starts, strict=False) if head.target.classes
    ]


def onnx_inputs(model: Model, names: UniqueNames) -> dict[str, str]:
    """Maps each column to its input's name in an ONNX graph. The outputs' names are claimed first."""
    results = [names.claim(name) for name in (("output", "label") if model.is_classifier else ("output",))]
    # Columns that collide come last, so that their suffix takes no other column's name.
    return {name: names.claim(name) for name in sorted(model.sources, key=results.__contains__)}
