"""The rows as each layer sees them, laid flat, with a grid of the inputs bent along."""

from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import Signals, forward
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.functions.activations import softmax
from neuroloom.engine.inspection.class_map import ClassMapper, ring_directions
from neuroloom.engine.inspection.slices import (
    PlotSample,
    Slice,
    SliceChoice,
    axis_range,
    first_component,
    make_slice,
)
from neuroloom.engine.model.model import Model

GRID_LINES, GRID_POINTS = 11, 61
MAX_NEURONS = 128
"""Of a wider layer, those that vary most are used."""
RIDGE = 1e-4
WARM_ROUNDS, COLD_ROUNDS = 4, 25
TEMPERATURE = 2.5
LARGEST = 1e50


class Projection(NamedTuple):
    positions: Floats
    """[points, 2]: the sample's rows, and then the grid's points."""
    axes: tuple[int | str, int | str]
    """For each axis, the slot of the neuron whose output it is, or else words."""
    is_exact: bool = False
    """Places are in the axes' own units, and nothing of the layer is left out."""

    def bounds(self) -> tuple[Floats, Floats]:
        """Returns the lower left and upper right corners of a plot that holds every point."""
        low, high = np.transpose([axis_range(values) for values in self.positions.T])
        return low, high

    def normalised(self) -> Floats:
        """From 0 to 1."""
        low, high = self.bounds()
        return np.asarray((self.positions - low) / (high - low))


class LayerProjector:
    """Stage 0 is the inputs, and each later one a generation. It remembers its last views, so none flips."""

    def __init__(self, model: Model, sample: PlotSample, head: int) -> None:
        self._model, self._sample, self._head = model, sample, head
        self._last: dict[int, Floats] = {}
        self._grid_inputs: Floats = np.empty((0, len(model.features)))
        sources = list(model.sources.values())
        if len(sources) == 2 and not any(source.classes for source in sources):
            self._inputs = self._flat_inputs(make_slice(model, sample, SliceChoice(head)))
        else:
            values = _tamed(sample.inputs)
            across = first_component(values)
            places = np.c_[across, first_component(_without(values, across))]
            self._inputs = Projection(places, ("first principal component", "second principal component"))
        if len(model.heads[head].target.classes) > 2:
            ring = ClassMapper(model, sample, head).ring
            self._anchors = ring_directions(ring.argsort() + 0.5, len(ring))

    def _flat_inputs(self, view: Slice) -> Projection:
        rows = np.column_stack(
            [np.nan_to_num(view.sample.cells[a.source.name], nan=a.source.fill) for a in view.axes]
        )
        across, along = np.meshgrid(
            np.linspace(0, 1, GRID_LINES), np.linspace(0, 1, GRID_POINTS), indexing="ij"
        )
        shares = np.r_[np.c_[across.ravel(), along.ravel()], np.c_[along.ravel(), across.ravel()]]
        grid = rows.min(axis=0) + shares * np.ptp(rows, axis=0)
        self._grid_inputs = view.inputs_at(self._model, list(grid.T))
        return Projection(np.r_[rows, grid], (view.axes[0].source.name, view.axes[1].source.name), True)

    @np.errstate(all="ignore")
    def project(self, model: Model, signals: Signals, stages: list[int]) -> list[Projection]:
        """`signals` are those of the sample's rows."""
        if len(self._grid_inputs):
            bent = forward(model.schedule, model.parameters, self._grid_inputs)
            signals = Signals(*(np.r_[rows, grid] for rows, grid in zip(signals, bent, strict=True)))
        return [self._view(model, signals, stage) for stage in stages]

    def _view(self, model: Model, signals: Signals, stage: int) -> Projection:
        if stage == 0:
            return self._inputs
        plan, head, slots = model.schedule, model.heads[self._head], visible_slots(model.schedule, stage)
        values = _tamed(signals.outputs[:, slots])
        for one in model.heads:
            if not one.target.classes and len(slots) <= 2:  # A prediction is in the table's units.
                column = slots == plan.outputs[one.positions[0]]
                values[:, column] = values[:, column] * one.target.scale + one.target.center
        if len(slots) == 1:
            heights = self._view(model, signals, stage - 1).positions[:, 1]
            return Projection(np.c_[values, heights], (int(slots[0]), "as in the layer before"))
        if len(slots) == 2:
            return Projection(values, (int(slots[0]), int(slots[1])), True)
        if stage == len(plan.generations) and len(head.target.classes) > 2:
            probabilities = np.fmax(head.decode(signals.outputs[:, plan.outputs]), 1e-300, dtype=np.float64)
            return Projection(softmax(np.log(probabilities) / TEMPERATURE) @ self._anchors, ("", ""))
        answering = plan.outputs[list(dict.fromkeys(head.positions))]
        return self._projected(stage, values, _tamed(signals.sums[:, answering]))

    def _projected(self, stage: int, values: Floats, answers: Floats) -> Projection:
        """Along the flat directions that best foretell the outputs' sums: those in which classes part."""
        values = values - values.mean(axis=0)
        if values.shape[1] > MAX_NEURONS:
            values = values[:, np.sort(values.var(axis=0).argsort()[-MAX_NEURONS:])]
        if self._model.heads[self._head].target.classes and answers.shape[1] > 1:
            answers = answers - answers.mean(axis=1, keepdims=True)  # Only their differences count.
        products = values.T @ values
        products += (RIDGE * np.trace(products) / len(products) or 1) * np.eye(len(products))
        foretold = values @ np.linalg.solve(products, values.T @ answers)
        near = self._last.get(stage, self._inputs.positions - self._inputs.positions.mean(axis=0))
        rounds = WARM_ROUNDS if stage in self._last else COLD_ROUNDS
        has_second = answers.shape[1] > 2
        across = first_component(foretold, near[:, 0], rounds) if has_second else foretold[:, -1]
        up = first_component(_without(foretold if has_second else values, across), near[:, 1], rounds)
        places = np.c_[across, up]
        if places.any(axis=0).all():
            self._last[stage] = places
        second = "second direction that they follow" if has_second else "main other direction"
        return Projection(places, ("direction that the outputs follow", second))


def visible_slots(plan: Schedule, stage: int) -> Ints:
    """A layer's neurons, and the earlier ones whose edges skip it: all that the rest of the network has."""
    layer, later = plan.generations[stage - 1].slots, plan.generations[stage:]
    passing = np.concatenate([plan.outputs, *(generation.sources for generation in later)])
    return np.union1d(passing[passing < layer.start], np.arange(layer.start, layer.stop))


def _tamed(values: Floats) -> Floats:
    """In float64, whatever the signals are in, so that their squares cannot overflow."""
    return np.fmin(np.fmax(values, -LARGEST, dtype=np.float64), LARGEST)


def _without(values: Floats, places: Floats) -> Floats:
    """What is left of each column besides its share in these places."""
    return np.asarray(values - np.outer(places, places @ values / (places @ places or 1)))
