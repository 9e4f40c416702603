"""What the exports that run by themselves share: the columns they take and the columns they give."""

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
    """The class behind every spelling seen in training, the classes' own names included."""
    others = {spelling: name for spelling, name in source.spellings.items() if name in source.classes}
    seen = {name: name for name in source.classes} | others
    # Reading a table turns each kind of line break into a line feed; another program's reader may not.
    for spelling, name in list(seen.items()):
        for line_break in ("\r\n", "\r"):
            seen.setdefault(spelling.replace("\n", line_break), name)
    return seen


def likely_spellings(source: Source) -> dict[str, str]:
    """For formats that compare text exactly: `spellings`, then the usual other ways to write them."""
    seen = spellings(source)
    loose = {class_key(spelling): name for spelling, name in seen.items()}
    likely = dict(seen)
    for text in list(seen) if len(seen) <= MAX_RESPELLED else []:
        number = as_number(text)
        others = (
            [text.lower(), text.upper(), text.title()] if number is None else [repr(number), f"{number:.15g}"]
        )
        for other in (*others, f" {text}", f"{text} "):
            if class_key(other) in loose:
                likely.setdefault(other, loose[class_key(other)])
    return likely


def epoch_offset(source: Source) -> int:
    """The number that stands for 1 January 1970 in the column's raw values."""
    return UNIX_EPOCH_SERIAL if source.unit == SPREADSHEET_DAYS else 0


def terms_by_column(model: Model) -> dict[str, list[Term]]:
    found: dict[str, dict[Term, None]] = {name: {} for name in model.sources}
    for feature in model.features:
        for term in feature.terms:
            found[term.column][term] = None
    return {name: list(terms) for name, terms in found.items()}


def term_class_codes(model: Model, term: Term) -> list[int]:
    """The positions of the classes that switch an "is" term on."""
    wanted = set(term.classes)
    return [code for code, name in enumerate(model.sources[term.column].classes) if name in wanted]


def membership_matrix(class_names: list[str], terms: list[Term]) -> Floats:
    """[class_names, terms]: 1 where the class switches the term on."""
    members = [set(term.classes) for term in terms]
    return np.array([[name in classes for classes in members] for name in class_names], np.float64).reshape(
        -1, len(terms)
    )


def head_output_names(model: Model, head: Head) -> list[str]:
    target = head.target
    prefix = f"{target.name}=" if sum(bool(other.target.classes) for other in model.heads) > 1 else ""
    return [f"p({prefix}{name})" for name in target.classes] or [target.name]


def all_output_names(model: Model) -> list[str]:
    return [name for head in model.heads for name in head_output_names(model, head)]


def class_targets(model: Model) -> list[tuple[Target, int]]:
    """Each target that has classes, and the place of its first probability among the answers."""
    widths = (len(head.positions) for head in model.heads)
    starts = itertools.accumulate(widths, initial=0)
    return [
        (head.target, start) for head, start in zip(model.heads, starts, strict=False) if head.target.classes
    ]


def onnx_inputs(model: Model, names: UniqueNames) -> dict[str, str]:
    """Each column's name in the graph. The names of the results are claimed first."""
    results = [names.claim(name) for name in (("output", "label") if model.is_classifier else ("output",))]
    # Columns that collide come last, so that their suffix takes no other column's name.
    return {name: names.claim(name) for name in sorted(model.sources, key=results.__contains__)}
