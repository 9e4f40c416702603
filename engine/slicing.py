"""A flat slice through a model's inputs, for plotting: two columns vary and the rest are held."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.data.encoding import Cells, Source
from neuroloom.engine.data.matching import match, take
from neuroloom.engine.data.table import Column
from neuroloom.engine.insight.components import FEWEST_COLUMNS, Plane, numeric, principal_plane
from neuroloom.engine.model import Model
from neuroloom.engine.training.scores import actual_values
from neuroloom.engine.words import short_number

MOST_POINTS = 1200
BINS = 8
MARGIN = 0.07
JITTER = 0.33
CROWD = 40
MOST_GRIDS = 4


@dataclass(frozen=True, eq=False)
class Sample:
    """Training and validation rows, thinned out evenly. Test rows are never looked at."""

    rows: Ints
    cells: Cells
    inputs: Floats
    """The cells as the input neurons receive them."""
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
    return replace(sample_of(model, dataset, rows), total=len(seen))


def sample_of(model: Model, dataset: Dataset, rows: Ints) -> Sample:
    cells = take(match(model.sources.values(), dataset.table)[0], rows)
    with np.errstate(all="ignore"):
        inputs = model.encode(cells)
    is_validation = dataset.parts[rows] == Part.VALIDATION
    return Sample(rows, cells, inputs, actual_values(model, dataset, rows), is_validation, len(rows))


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

    def pixels(self, about: int) -> int:
        """A whole number for each band, so that its edges fall in the right place."""
        bands = max(1, len(self.source.classes))
        return max(2, about // bands) * bands

    def positions(self, cells: NDArray[Any], seed: int) -> Floats:
        """Where rows are drawn; NaN for a missing cell. Rows of one class spread out across its band."""
        spread = np.random.default_rng(seed).uniform(-JITTER, JITTER, len(cells))
        if self.source.type == "category":
            return np.where(cells < 0, np.nan, cells + spread)
        # So, less widely, do many rows with the same few whole numbers, which would hide each other.
        distinct = np.unique(cells[~np.isnan(cells)])
        is_crowded = 1 < len(distinct) <= min(BINS, len(cells) / CROWD) and not (distinct % 1).any()
        return cells + spread * min(0.4, MARGIN * np.ptp(distinct) / JITTER) if is_crowded else cells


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


def spell(source: Source, value: float) -> str:
    """One cell, briefly."""
    if np.isnan(value) or (source.type == "category" and not 0 <= value < len(source.classes)):
        return "missing"
    if source.type == "category":
        return source.classes[int(value)]
    is_plain = source.type == "number" and not value.is_integer()
    return short_number(value, 4) if is_plain else Column("", source.type, np.empty(0)).spell(value)


class SliceChoice(NamedTuple):
    head: int = 0
    columns: tuple[str, ...] = ()
    """None at all leaves it to `most_informative`."""
    on_plane: bool = False


@dataclass(frozen=True, eq=False)
class Slice:
    sample: Sample
    head: int
    axes: tuple[Axis, ...]
    """With one alone, the target runs up the plot."""
    held: dict[str, float]
    sources: tuple[Source, ...]
    """All that the model reads, the most informative first."""
    plane: Plane | None = None
    """If there is one, the axes are its directions."""
    _grids: dict[int, Floats] = field(default_factory=dict, init=False)

    @property
    def held_sources(self) -> tuple[Source, ...]:
        varying = self.plane.sources if self.plane else [axis.source for axis in self.axes]
        names = {source.name for source in varying}
        return tuple(source for source in self.sources if source.name not in names)

    def moved(self, held: Mapping[str, float]) -> "Slice":
        """Columns and classes that the model no longer has are passed over."""
        known = {
            source.name: held[source.name]
            for source in self.sources
            if source.name in held and (not source.classes or 0 <= held[source.name] < len(source.classes))
        }
        return replace(self, held=self.held | known)

    def positions(self) -> list[Floats]:
        """Where the sample's rows fall along each axis."""
        cells = self.sample.cells
        if self.plane:
            return list(self.plane.scores(cells).T)
        return [axis.positions(cells[axis.source.name], seed) for seed, axis in enumerate(self.axes, 1)]

    def grid(self, model: Model, pixels: int) -> Floats:
        """The input neurons' values, [up, across, inputs], with about this many pixels along each axis."""
        if pixels not in self._grids:
            if len(self._grids) >= MOST_GRIDS:
                self._grids.clear()
            mesh = np.meshgrid(*(axis.centres(axis.pixels(pixels)) for axis in self.axes))
            places = [one.ravel() for one in mesh]
            cells = {name: np.broadcast_to(value, len(places[0])) for name, value in self.held.items()}
            if self.plane:
                cells.update(self.plane.cells_at(np.column_stack(places)))
            else:
                cells.update({a.source.name: a.cells_at(p) for a, p in zip(self.axes, places, strict=True)})
            self._grids[pixels] = model.encode(cells).reshape(-1, mesh[0].shape[-1], len(model.features))
        return self._grids[pixels]


def has_plane(model: Model) -> bool:
    return len(numeric(model.sources.values())) >= FEWEST_COLUMNS


def make_slice(model: Model, sample: Sample, choice: SliceChoice) -> Slice:
    """Whatever part of the choice does not suit this model gives way to the usual."""
    head = choice.head if choice.head < len(model.heads) else 0
    ranked, plane = most_informative(model, sample, head), None
    if choice.on_plane and has_plane(model):
        training = take(sample.cells, np.flatnonzero(~sample.is_validation))
        plane = principal_plane(numeric(model.sources.values()), training)
        axes = [
            make_axis(Source(f"component {n + 1} ({plane.shares[n]:.0%} of the variance)", "number"), scores)
            for n, scores in enumerate(plane.scores(sample.cells).T)
        ]
    else:
        is_usable = choice.columns and set(choice.columns) <= model.sources.keys()
        names = choice.columns if is_usable else [name for name in model.sources if name in ranked[:2]]
        axes = [make_axis(model.sources[name], sample.cells[name]) for name in names]
    sources = tuple(model.sources[name] for name in ranked)
    return Slice(sample, head, tuple(axes), usual_values(model, sample), sources, plane)
