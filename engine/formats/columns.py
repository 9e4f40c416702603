"""What the exports that run by themselves share: the columns they take and the columns they give."""

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.encoding import Source, Term
from neuroloom.engine.data.matching import class_key
from neuroloom.engine.data.reading.marks import number_marks
from neuroloom.engine.data.table import ReadOptions, as_number
from neuroloom.engine.formats.names import Names
from neuroloom.engine.model import Head, Model

MISSING_MARKS = sorted(number_marks(ReadOptions()))
MOST_RESPELLED = 100


def spellings(source: Source) -> dict[str, str]:
    """The class behind every spelling seen in training, the classes' own names included."""
    others = {spelling: name for spelling, name in source.spellings.items() if name in source.classes}
    return {name: name for name in source.classes} | others


def likely_spellings(source: Source) -> dict[str, str]:
    """For formats that compare text exactly: `spellings`, then the usual other ways to write them."""
    seen = spellings(source)
    loose = {class_key(spelling): name for spelling, name in seen.items()}
    likely = dict(seen)
    for text in list(seen) if len(seen) <= MOST_RESPELLED else []:
        number = as_number(text)
        others = (
            [text.lower(), text.upper(), text.title()] if number is None else [repr(number), f"{number:.15g}"]
        )
        for other in (*others, f" {text}", f"{text} "):
            if class_key(other) in loose:
                likely.setdefault(other, loose[class_key(other)])
    return likely


def terms_by_column(model: Model) -> dict[str, list[Term]]:
    found: dict[str, dict[Term, None]] = {name: {} for name in model.sources}
    for feature in model.features:
        for term in feature.terms:
            found[term.column][term] = None
    return {name: list(terms) for name, terms in found.items()}


def membership(class_names: list[str], terms: list[Term]) -> Floats:
    """[class_names, terms]: 1 where the class switches the term on."""
    members = [set(term.classes) for term in terms]
    return np.array([[name in classes for classes in members] for name in class_names], np.float64)


def output_names(model: Model, head: Head) -> list[str]:
    target = head.target
    prefix = f"{target.name}=" if sum(bool(other.target.classes) for other in model.heads) > 1 else ""
    return [f"p({prefix}{name})" for name in target.classes] or [target.name]


def onnx_inputs(model: Model, names: Names) -> dict[str, str]:
    """Each column's name in the graph. The names of the results are claimed first."""
    results = [names.claim(name) for name in (("output", "label") if model.classifies else ("output",))]
    # Columns that collide come last, so that their suffix takes no other column's name.
    return {name: names.claim(name) for name in sorted(model.sources, key=results.__contains__)}
