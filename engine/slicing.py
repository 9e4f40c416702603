"""A flat slice through a model's inputs, for plotting: two columns vary and the rest are held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.data.encoding import Cells, Source
from neuroloom.engine.data.matching import match, take
from neuroloom.engine.model import Model
from neuroloom.engine.training.scores import actual_values

MOST_POINTS = 1200
BINS = 8
MARGIN = 0.07
JITTER = 0.33


@dataclass(frozen=True, eq=False)
class Sample:
    """Training and validation rows, thinned out evenly. Test rows are never looked at."""

    rows: Ints
    cells: Cells
    actual: list[Floats]
    is_validation: NDArray[np.bool_]
    total: int


def sample_rows(model: Model, dataset: Dataset) -> Sample:
    seen = np.flatnonzero((dataset.parts == Part.TRAINING) | (dataset.parts == Part.VALIDATION))
    rows = (
        seen
        if len(seen) <= MOST_POINTS
        else np.sort(np.random.default_rng(0).choice(seen, MOST_POINTS, replace=False))
    )
    cells = take(match(model.sources.values(), dataset.table)[0], rows)
    return Sample(
        rows, cells, actual_values(model, dataset, rows), dataset.parts[rows] == Part.VALIDATION, len(seen)
    )


@dataclass(frozen=True)
class Axis:
    """A number runs from `low` to `high`. A category's classes are bands around 0, 1, 2..."""

    source: Source
    low: float
    high: float

    def cells_at(self, positions: Floats) -> NDArray[Any]:
        if self.source.type != "category":
            return positions
        return np.clip(np.rint(positions), 0, len(self.source.classes) - 1).astype(np.int32)

    def centres(self, count: int) -> Floats:
        """The middles of this many equal pixels."""
        return self.low + (np.arange(count) + 0.5) * (self.high - self.low) / count

    def positions(self, cells: NDArray[Any], seed: int) -> Floats:
        """Where rows are drawn; NaN for a missing cell. Rows of one class spread out across its band."""
        if self.source.type != "category":
            return cells
        return np.where(
            cells < 0, np.nan, cells + np.random.default_rng(seed).uniform(-JITTER, JITTER, len(cells))
        )


def make_axis(source: Source, cells: NDArray[Any]) -> Axis:
    if source.type == "category":
        return Axis(source, -0.5, max(1, len(source.classes)) - 0.5)
    return Axis(source, *padded_range(cells))


def padded_range(values: Floats) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    are_bits = bool(np.isin(known, (0, 1)).all())
    margin = (high - low) * (0.35 if are_bits else MARGIN) or max(1.0, abs(low) * MARGIN)
    return low - margin, high + margin


def most_informative(model: Model, sample: Sample, head: int = 0) -> list[str]:
    """The model's columns, by the share of the target's variance that each explains alone, in coarse bins."""
    known = ~np.isnan(sample.actual[head])
    actual, classes = sample.actual[head][known], model.heads[head].target.classes
    if len(model.sources) <= 2 or not len(actual):
        return list(model.sources)
    target = (actual[:, None] == np.arange(len(classes))).astype(float) if classes else actual[:, None]
    target = target - target.mean(axis=0)

    def explained(name: str) -> float:
        values = sample.cells[name][known]
        if model.sources[name].type != "category":
            values = np.where(np.isnan(values), model.sources[name].fill, values)
            values = np.searchsorted(np.quantile(values, np.arange(1, BINS) / BINS), values)
        _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        sums = np.zeros((len(sizes), target.shape[1]))
        np.add.at(sums, groups, target)
        # Each extra group explains a little by chance.
        return float((sums**2 / sizes[:, None]).sum() - (len(sizes) - 1) * target.var(axis=0).sum())

    return sorted(model.sources, key=explained, reverse=True)


def usual_values(model: Model, sample: Sample) -> dict[str, float]:
    """Where columns are held: a number at its median, a category at its commonest class."""
    held = {}
    for name, source in model.sources.items():
        cells = sample.cells[name]
        if source.type == "category":
            held[name] = float(np.bincount(cells[cells >= 0], minlength=1).argmax())
        else:
            known = np.sort(cells[~np.isnan(cells)])
            held[name] = float(known[(len(known) - 1) // 2]) if len(known) else source.fill
    return held


def grid_cells(held: Mapping[str, float], axes: Sequence[Axis], counts: Sequence[int]) -> Cells:
    """A row for each pixel, with the first axis changing fastest."""
    mesh = np.meshgrid(*(axis.centres(count) for axis, count in zip(axes, counts, strict=True)))
    cells: dict[str, NDArray[Any]] = {
        name: np.broadcast_to(value, mesh[0].size) for name, value in held.items()
    }
    return cells | {
        axis.source.name: axis.cells_at(grid.ravel()) for axis, grid in zip(axes, mesh, strict=True)
    }
