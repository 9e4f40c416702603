"""What does each column do? The answer as one column runs through its range, with the others held."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.encoding import Source, Target, format_cell
from neuroloom.engine.data.matching import class_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.explaining.contributions import background_rows, output_label
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.predictions import parse_cell
from neuroloom.engine.words import quoted

EFFECT_POINTS = 41
SAMPLE_ROWS = 5000
MAX_CLASSES = 30
COLUMNS_AT_ONCE = 50
TRIMMED = 0.005
"""This share of the rows at each end is left off a curve, since one outlier would squeeze all the rest."""


class EffectCurve(NamedTuple):
    source: Source
    held: float
    values: Floats
    """The column's values in the table's units, or positions among its classes."""
    predictions: Floats
    """[values, 1] in the target's units, or [values, classes] of probabilities."""

    @property
    def spread(self) -> float:
        """How far the column moves the answer."""
        return float(np.nan_to_num(np.ptp(self.predictions, axis=0).max()))


class EffectGrid:
    """The values that each column runs through, and those at which it is usually held."""

    def __init__(self, model: Model, trained_on: Dataset | None) -> None:
        self.grids: dict[str, Floats] = {}
        self.defaults: dict[str, float] = {}
        for name, cells in background_rows(model, trained_on, SAMPLE_ROWS).items():
            source = model.sources[name]
            if source.type == "category":
                counts = np.bincount(cells[cells >= 0], minlength=max(1, len(source.classes)))
                self.grids[name] = np.sort(np.argsort(-counts, kind="stable")[:MAX_CLASSES]).astype(float)
                self.defaults[name] = float(counts.argmax())
            else:
                known = cells[~np.isnan(cells)]
                self.grids[name] = _grid(
                    known if len(known) else np.array([source.fill]), source.type == "date"
                )
                self.defaults[name] = source.fill

    def effects(
        self, model: Model, held: Mapping[str, float], head: int = 0, names: Sequence[str] | None = None
    ) -> list[EffectCurve]:
        """For the named columns, or else for all, the largest first. `held` overrules the usual values."""
        at = {name: held.get(name, usual) for name, usual in self.defaults.items()}
        every, effects = list(self.grids if names is None else names), []
        for start in range(0, len(every), COLUMNS_AT_ONCE):
            grids = {name: self.grids[name] for name in every[start : start + COLUMNS_AT_ONCE]}
            ends = np.cumsum([len(grid) for grid in grids.values()])
            cells = {
                name: np.full(ends[-1], at[name], int if source.type == "category" else float)
                for name, source in model.sources.items()
            }
            for (name, grid), end in zip(grids.items(), ends, strict=True):
                cells[name][end - len(grid) : end] = grid
            for name, curve in zip(grids, np.split(model.predict(cells)[head], ends[:-1]), strict=True):
                effects.append(EffectCurve(model.sources[name], at[name], grids[name], curve))
        return sorted(effects, key=lambda effect: -effect.spread) if names is None else effects


def effects_table(target: Target, effects: Sequence[EffectCurve]) -> list[list[str | float]]:
    """As a table: a heading, and then a line for each point of each curve."""
    codes = plotted_classes(target)
    lines: list[list[str | float]] = [["column", "value", *(output_label(target, code) for code in codes)]]
    for source, _, values, answers in effects:
        for value, numbers in zip(values.tolist(), answers[:, codes].tolist(), strict=True):
            lines.append(
                [source.name, value if source.type == "number" else format_cell(source, value), *numbers]
            )
    return lines


def parse_held_values(model: Model, typed: Mapping[str, object]) -> dict[str, float]:
    """From cells as they are written, by column."""
    held = {}
    for name, cell in typed.items():
        if (source := model.sources.get(name)) is None:
            raise InputError(f"The model reads no column “{name}”. It reads {quoted(model.sources, 12)}.")
        if source.type != "category":
            held[name] = parse_cell(source, str(cell))
        elif (key := class_key(str(cell))) in (keys := list(map(class_key, source.classes))):
            held[name] = float(keys.index(key))
        else:
            raise InputError(f"“{name}” has no class “{cell}”. It has {quoted(source.classes, 12)}.")
    return held


def plotted_classes(target: Target) -> range:
    """The columns of `EffectCurve.predictions` that are worth drawing: two classes say the same thing twice."""
    return range(1, 2) if len(target.classes) == 2 else range(len(target.classes) or 1)


def _grid(values: Floats, are_days: bool) -> Floats:
    distinct = np.unique(values)
    if len(distinct) <= EFFECT_POINTS and not (distinct % 1).any():
        return distinct
    low, high = np.quantile(values, [TRIMMED, 1 - TRIMMED], method="nearest")
    if are_days and (weeks := round((high - low) / EFFECT_POINTS / 7)):
        return np.arange(low, high, 7 * weeks)  # One weekday, or the week's cycle would look like noise.
    if low == high:
        low, high = distinct[0], distinct[-1]
    return np.linspace(float(low), float(high), EFFECT_POINTS)
