"""A table of random points, and a formula's value at each."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neuroloom.engine.data.generated import DEFAULT_SIZE
from neuroloom.engine.data.making.formulas import parse_formula
from neuroloom.engine.data.reading.limits import MAX_CELLS
from neuroloom.engine.data.table import Column, Table, as_number
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import format_count, quoted

Range = tuple[float, float]
DEFAULT_RANGE = (-1.0, 1.0)
MAX_FORMULA_ROWS = 1_000_000
DIGITS = 7
RANGE_PATTERN = re.compile(r"\s*([^\W\d]\w*)\s*=\s*(.+?)\s*(?::|\.\.|\sto\s)\s*(.+?)\s*")
FORMULA_NOTE = "Generated, not measured: {} rows of {}, for {}, with noise {} from seed {}."
FORMULA_NOTE_PATTERN = re.compile(
    FORMULA_NOTE.format(r"(\d{1,9})", "(.+)", "(.+)", r"(\S+)", r"(\d{1,10})"), re.DOTALL
)


class FormulaParams(NamedTuple):
    """The arguments of `sample_formula`."""

    formula: str
    ranges: Mapping[str, Range]
    rows: int = DEFAULT_SIZE
    noise: float = 0.0
    seed: int = 0

    @staticmethod
    def from_table(table: Table) -> "FormulaParams | None":
        """How a table was made, as its own note says; None for any other table."""
        said = FORMULA_NOTE_PATTERN.fullmatch(table.notes[0]) if table.notes else None
        try:
            return said and FormulaParams(
                said[2], parse_ranges(said[3]), int(said[1]), float(said[4]), int(said[5])
            )
        except ValueError:
            return None


def parse_ranges(text: str) -> dict[str, Range]:
    """'x=-1:1, t=0:2*pi'."""
    ranges = {}
    for piece in filter(str.strip, re.split(r"[,;]", text)):
        if not (parts := RANGE_PATTERN.fullmatch(piece)):
            raise InputError(f"“{piece.strip()}” is no range. Write one like x=-1:1.")
        ranges[parts[1]] = (_bound(parts[2]), _bound(parts[3]))
    return ranges


def format_ranges(ranges: Mapping[str, Range]) -> str:
    return ", ".join(f"{name}={low:.15g}:{high:.15g}" for name, (low, high) in ranges.items())


def sample_formula(
    formula: str, ranges: Mapping[str, Range], rows: int = DEFAULT_SIZE, noise: float = 0.0, seed: int = 0
) -> Table:
    """The inputs are drawn evenly from their ranges, −1 to 1 unless given. The last column is the target.

    `noise` is the deviation of what is added to a number, or the chance that a truth is flipped.
    """
    parsed = parse_formula(formula)
    ranges = dict(ranges) | {name: DEFAULT_RANGE for name in parsed.inputs if name not in ranges}
    _check(parsed.target, ranges, rows, seed)
    if not 0 <= noise <= (1 if parsed.is_boolean else 1e100):
        limit = "is the chance of a wrong answer, from 0 to 1" if parsed.is_boolean else "must be 0 or more"
        raise InputError(f"The noise {limit}, not {noise:g}.")
    draws = np.random.default_rng([seed, 6])
    # Short numbers can be checked by hand.
    points = {
        name: np.clip(
            draws.uniform(low, high, rows).round(DIGITS - math.ceil(math.log10(high - low))), low, high
        )
        for name, (low, high) in ranges.items()
    }
    values = parsed.evaluate(points)
    if len(undefined := np.flatnonzero(np.isnan(values))):
        at = ", ".join(f"{name} = {column[undefined[0]]:g}" for name, column in points.items())
        raise InputError(
            f"The formula has no value in {format_count(len(undefined), 'row')}, as at {at}. Narrow the ranges."
        )
    if parsed.is_boolean:
        values = np.abs(values - (draws.random(rows) < noise))
    else:
        values = values + noise * draws.normal(size=rows)
    columns = [Column(name, "number", column) for name, column in points.items()]
    note = FORMULA_NOTE.format(rows, formula.strip(), format_ranges(ranges), f"{noise + 0.0:g}", seed)
    return Table("Formula", (*columns, Column(parsed.target, "number", values)), (note,))


def _check(target: str, ranges: Mapping[str, Range], rows: int, seed: int) -> None:
    if not ranges:
        raise InputError("The formula has no input. Write it like y = sin(3*x).")
    if target in ranges:
        raise InputError(f"“{target}” is the formula's result, so it takes no range.")
    if wrong := [name for name, (low, high) in ranges.items() if not 1e-100 < high - low < 1e100]:
        raise InputError(f"The range of {quoted(wrong)} must run from a lower number to a higher one.")
    if not 1 <= rows <= MAX_FORMULA_ROWS:
        raise InputError(f"A formula gives 1 to {MAX_FORMULA_ROWS:,} rows, not {rows:,}.")
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must lie between 0 and {2**32 - 1:,}.")
    if rows * len(ranges) > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {len(ranges):,} inputs are over the limit of {MAX_CELLS:,} cells."
        )


def _bound(text: str) -> float:
    if (number := as_number(text)) is not None:
        return number
    formula = parse_formula(text)
    if formula.inputs:
        raise InputError(f"A range runs between two numbers, and “{text}” is none.")
    return float(formula.evaluate({"": np.zeros(1)})[0])
