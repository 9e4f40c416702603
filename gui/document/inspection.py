"""What the user has asked to see inside the network. Canvas and panels share it, and it is never saved.

Everything is worked out when a view asks for it, so that what is hidden costs nothing.
"""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.caching import Cache
from neuroloom.engine.compute import passes
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.table import Table
from neuroloom.engine.inspection.dead_neurons import find_dead_or_saturated
from neuroloom.engine.inspection.pixels import PixelGrid, find_pixel_grid
from neuroloom.engine.inspection.slices import (
    PlotSample,
    Slice,
    SliceAxis,
    SliceChoice,
    make_slice,
    plot_sample,
    preview_parameters,
    sample_from_rows,
)
from neuroloom.engine.inspection.stepper.notation import StepFocus
from neuroloom.engine.model.model import Examples, Model, encode_examples
from neuroloom.engine.project.problems import project_loss
from neuroloom.engine.training.fit import training_model
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.document import Document
from neuroloom.gui.document.training import TrainingRunner

LIVE_WORK = 3_000_000
"""Rows × parameters that a pass may take in a frame."""
FEWEST_ROWS = 64


class InspectionState(QObject):
    """Its changes are announced by the document, as `Change.INSPECTION`."""

    slice_rejected = Signal()
    """Asks for the view of all columns in its place."""

    def __init__(self, document: Document, runner: TrainingRunner) -> None:
        super().__init__(document)
        self._document, self._runner = document, runner
        self.shows_activation_maps = self.shows_gradients = False
        self.slice_choice = SliceChoice()
        self.fixed_values: dict[str, float] = {}
        """The columns that the user has moved from their usual values."""
        self.selected_row: int | None = None
        """The place in the table of the one row that every view marks. It may be a test row."""
        self.hovered_row: int | None = None
        self.step_highlight: StepFocus | None = None
        """The stepper's part in play."""
        self._selected_in: Table | None = None
        self._cache = Cache()
        document.invalidated.connect(self._invalidate)
        document.prefetchers.append(lambda: document.bound_model and (self.slice, self.forward_pass))

    def _invalidate(self, change: Change) -> None:
        if change & Change.OPENED:
            self.slice_choice, self.fixed_values, self._cache = SliceChoice(), {}, Cache()
        if change & Change.DATA:
            data, self.hovered_row = self._document.project.data, None
            if data is None or data.table is not self._selected_in:
                self.selected_row = None
        if change & Change.STRUCTURE:
            self.step_highlight = None

    def _fitted(self) -> tuple[Model, Dataset]:
        model, data = self._document.bound_model, self._document.project.dataset
        assert model is not None
        return model, data

    def set_activation_maps_visible(self, shown: bool) -> None:
        self.shows_activation_maps = shown
        self._document.emit_inspection_changed()

    def set_gradients_visible(self, shown: bool) -> None:
        self.shows_gradients = shown
        self._document.emit_inspection_changed()

    def set_step_highlight(self, focus: StepFocus | None) -> None:
        if focus is not self.step_highlight:
            self.step_highlight = focus
            self._document.emit_inspection_changed()

    @property
    def pixel_grid(self) -> PixelGrid | None:
        """The table's pixels, if its rows are pictures."""
        project = self._document.project
        data, said = project.data, project.picture
        return self._cache.fetch("square", (data, said), lambda: find_pixel_grid(data, said))

    @property
    def pixel_slots(self) -> Ints:
        """The input behind each pixel of the square, or −1. Empty unless the network reads a picture."""
        square, model = self.pixel_grid, self._document.bound_model

        def slots() -> Ints:
            found = square.input_slots(model) if square and model else np.empty(0, np.intp)
            return found if (found >= 0).any() else found[:0]

        return self._cache.fetch("pixel slots", (square, model and model.features), slots)

    @property
    def sample(self) -> PlotSample:
        """Like all that follows, this needs a fitted model."""
        model, data = self._fitted()
        basis = (
            data,
            model.sources,
            model.features,
            [(one.target.name, one.target.classes) for one in model.heads],
        )
        return self._cache.fetch("sample", basis, lambda: plot_sample(model, data))

    @property
    def forward_pass(self) -> passes.Signals:
        """What every neuron does for the sample's rows. One pass serves all the views of a frame."""
        plan, parameters, sample = self._document.plan, self._document.parameters, self.sample
        is_training = self._runner.is_training

        def work_out() -> tuple[passes.Signals, Floats]:
            with np.errstate(all="ignore"):
                signals = passes.forward(
                    plan, preview_parameters(plan, parameters) if is_training else parameters, sample.inputs
                )
            return signals, parameters  # Kept, so that no other array gets its id.

        return self._cache.fetch("signals", (sample, plan, id(parameters), is_training), work_out)[0]

    @property
    def target_index(self) -> int:
        """Which of several targets the views show."""
        return self.slice_choice.head if self.slice_choice.head < len(self._fitted()[0].heads) else 0

    @property
    def predictions(self) -> Floats:
        """That target, for the sample's rows."""
        model = self._fitted()[0]
        with np.errstate(all="ignore"):
            return model.heads[self.target_index].decode(self.forward_pass.outputs[:, model.schedule.outputs])

    @property
    def slice(self) -> Slice:
        """What the boundary plot and the neurons' pictures show."""
        model, sample, choice = self._fitted()[0], self.sample, self.slice_choice
        usual = self._cache.fetch("usual", (sample, choice), lambda: make_slice(model, sample, choice))
        return self._cache.fetch(
            "slice", (usual, self.fixed_values), lambda: usual.with_held(self.fixed_values)
        )

    def set_slice_choice(self, choice: SliceChoice) -> None:
        self.slice_choice = choice
        self._document.emit_inspection_changed()

    def freeze_axes(self, axes: tuple[SliceAxis, ...]) -> None:
        """Until the data next changes, these stand in for the axes that would suit it."""
        if self.slice.axes != axes:
            basis, usual = self._cache["usual"]
            self._cache["usual"] = basis, replace(usual, axes=axes)

    def set_fixed_values(self, held: dict[str, float]) -> None:
        self.fixed_values = held
        self._document.emit_inspection_changed()

    def select_row(self, row: int | None) -> None:
        data = self._document.project.data
        self.selected_row, self._selected_in = row, data.table if data else None
        self._document.emit_inspection_changed()

    def inspect_row(self, row: int | None) -> None:
        """Selects a row to follow through the network, and says so if that cannot be."""
        data = self._document.project.data
        if row is not None and data is not None and data.parts[row] == Subset.TEST:
            self._document.notify(f"Row {row + 1:,} is a test row, kept unseen for Results.", "hint")
        self.select_row(row)

    @property
    def inspected_row(self) -> int | None:
        """The selected row, if live figures may use it: they never use a test row."""
        data, row = self._document.project.data, self.selected_row
        if row is None or data is None or data.table is not self._selected_in:
            return None
        return row if data.parts[row] in (Subset.TRAINING, Subset.VALIDATION) else None

    def set_hovered_row(self, row: int | None) -> None:
        if row != self.hovered_row:
            self.hovered_row = row
            self._document.emit_inspection_changed()

    @property
    def active_row(self) -> int | None:
        return self.inspected_row if self.hovered_row is None else self.hovered_row

    @property
    def active_sample(self) -> PlotSample | None:
        """The one row whose values flow through the canvas."""
        row = self.active_row
        if row is None or self._document.bound_model is None:
            return None
        basis = self.sample, row
        return self._cache.fetch("row", basis, lambda: sample_from_rows(*self._fitted(), np.array([row])))

    @property
    def training_rows(self) -> Ints:
        """Places in the sample: all its training rows, or as many as a large network has time for."""
        places = np.flatnonzero(~self.sample.is_validation)
        most = max(FEWEST_ROWS, LIVE_WORK // max(1, len(self._document.parameters)))
        return np.take(places, np.linspace(0, len(places) - 1, min(most, len(places))).astype(int))

    def unhealthy_neurons(self) -> dict[int, str]:
        inputs = self.sample.inputs[self.training_rows]
        return find_dead_or_saturated(self._document.plan, self._document.parameters, inputs)

    def gradient(self) -> Floats | None:
        """Over `training_rows`, with the penalty but without dropout. None if the loss does not fit."""
        project, plan, parameters = self._document.project, self._document.plan, self._document.parameters
        loss, rows = project_loss(project), self.sample.rows[self.training_rows]
        if loss is None or not len(rows):
            return None

        balance = project.settings.balance

        def encoded() -> Examples:
            return encode_examples(training_model(project, plan), self._fitted()[1], rows, balance)

        inputs, targets, row_weights = self._cache.fetch(
            "examples", (self.sample, plan, loss, balance), encoded
        )
        signals = passes.forward(plan, parameters, inputs)
        gradient = passes.backward(plan, parameters, signals, loss, targets, row_weights=row_weights)
        gradient += passes.penalty_gradient(plan, parameters, project.settings.l1, project.settings.l2)
        return np.nan_to_num(gradient)
