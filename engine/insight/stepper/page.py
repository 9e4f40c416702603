"""A page of worked mathematics. Its text is HTML, in which users' names are already escaped."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from neuroloom.engine.arrays import Floats, Ints


class EquationLine(NamedTuple):
    """`symbol = formula = working = result`, where the working is the formula with the numbers put in."""

    symbol: str
    formula: str
    working: str
    result: float
    note: str = ""
    gradient_of: int | None = None
    """The parameter, if the result is its whole gradient."""
    update_of: int | None = None
    """The parameter, if the result is what it becomes."""
    relation: str = "="


@dataclass(frozen=True, eq=False)
class StepFocus:
    """The part of the network that is in play."""

    slots: frozenset[int]
    edges: Ints
    outputs: Floats
    """For each slot; NaN where the forward pass has not yet come."""
    remarks: Mapping[int, str]
    """Plain text for some slots."""
    edge_values: Floats | None = None
    """For each parameter, what the edges in play are to show in place of their weights."""


class StepPage(NamedTuple):
    prose: str
    lines: list[EquationLine]
    focus: StepFocus
