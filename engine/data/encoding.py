"""How raw cells become input values, and what the outputs stand for. It travels with the model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from neuroloom.engine.arrays import Floats

Cells = Mapping[str, NDArray[Any]]
"""Raw values by column: floats with NaN for missing, or positions in `Source.classes` with −1 for none."""


class Source(Struct, frozen=True, omit_defaults=True):
    """A column that the model reads."""

    name: str
    type: Literal["number", "category", "date"]
    fill: float = 0.0
    """Stands in for a missing number or date. A missing or unseen class switches on no input."""
    classes: tuple[str, ...] = ()
    spellings: dict[str, str] = {}
    """The class behind each other spelling seen in training."""
    decimal: str | None = None
    day_first: bool | None = None
    """How the training table wrote numbers or dates, which settles ambiguous cells of a new one."""
    unit: str = ""


class Term(Struct, frozen=True, omit_defaults=True):
    """`function((cell − shift) / divisor) ** power`; or, for "is", whether the cell is one of `classes`."""

    column: str
    function: Literal["value", "sin", "cos", "log", "is"] = "value"
    shift: float = 0.0
    divisor: float = 1.0
    power: int = 1
    floor: float = 1e-12
    """A logarithm's argument is raised to at least this."""
    classes: tuple[str, ...] = ()

    @property
    def is_z_score(self) -> bool:
        """The column is standardised before its power is taken."""
        return self.function == "value" and (self.shift, self.divisor) != (0, 1)


class Feature(Struct, frozen=True, omit_defaults=True):
    """What one input neuron receives: `(product of the terms − center) / scale`."""

    label: str
    terms: tuple[Term, ...]
    center: float = 0.0
    scale: float = 1.0

    @property
    def is_scaled(self) -> bool:
        return (self.center, self.scale) != (0, 1)


class Target(Struct, frozen=True, omit_defaults=True):
    """A predicted column. It has classes, or is the number `output · scale + center`."""

    name: str
    classes: tuple[str, ...] = ()
    signed: bool = False
    """Outputs say "not this class" with −1 rather than 0, as hinge loss and tanh need."""
    center: float = 0.0
    scale: float = 1.0


class Output(Struct, frozen=True, omit_defaults=True):
    """What one output neuron stands for."""

    target: str
    class_name: str | None = None


class Encoding(Struct, frozen=True, omit_defaults=True):
    """Bindings go by neuron id, so renaming a neuron changes nothing. Ids of deleted neurons may linger."""

    sources: dict[str, Source] = {}
    inputs: dict[int, Feature] = {}
    targets: dict[str, Target] = {}
    outputs: dict[int, Output] = {}


def term_values(term: Term, source: Source, cells: NDArray[Any]) -> Floats:
    if term.function == "is":
        codes = [code for code, name in enumerate(source.classes) if name in term.classes]
        return np.isin(cells, codes).astype(np.float64)
    values: Floats = (np.where(np.isnan(cells), source.fill, cells) - term.shift) / term.divisor
    if term.function == "log":
        values = np.log(np.maximum(values, term.floor))
    elif term.function != "value":
        values = np.sin(values) if term.function == "sin" else np.cos(values)
    return values if term.power == 1 else values**term.power


def feature_values(feature: Feature, sources: Mapping[str, Source], cells: Cells) -> Floats:
    first, *others = (term_values(term, sources[term.column], cells[term.column]) for term in feature.terms)
    for values in others:
        first = first * values
    return (first - feature.center) / feature.scale


def encode(features: Sequence[Feature], sources: Mapping[str, Source], cells: Cells, rows: int) -> Floats:
    """The input neurons' values, [rows, features]."""
    inputs = np.empty((rows, len(features)))
    for position, feature in enumerate(features):
        inputs[:, position] = feature_values(feature, sources, cells)
    return inputs
