"""What the user has asked to see inside the network. Canvas and panels share it, and it is never saved.

Everything is worked out when a view asks for it, so that what is hidden costs nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from PySide6.QtCore import QObject

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute import passes
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.insight.health import ailing_neurons
from neuroloom.engine.insight.page import Focus
from neuroloom.engine.model import Model, make_model
from neuroloom.engine.slicing import Axis, Sample, Slice, SliceChoice, make_slice, sample_of, sample_rows
from neuroloom.engine.training.job import Examples, examples
from neuroloom.engine.training.problems import project_loss
from neuroloom.engine.training.session import training_encoding
from neuroloom.gui.changes import Change
from neuroloom.gui.document import Document

Value = TypeVar("Value")
LIVE_WORK = 3_000_000
"""Rows × parameters that a pass may take in a frame."""
FEWEST_ROWS = 64


class Insight(QObject):
    """Its changes are announced by the document, as `Change.PROBE`."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.shows_pictures = self.shows_gradients = False
        self.choice = SliceChoice()
        self.held: dict[str, float] = {}
        """The columns that the user has moved from their usual values."""
        self.picked_row: int | None = None
        self.hovered_row: int | None = None
        self.focus: Focus | None = None
        """The stepper's part in play."""
        self._picked_from: Dataset | None = None
        self._known: dict[str, tuple[object, Any]] = {}
        document.changed.connect(self._follow)

    def _follow(self, change: Change) -> None:
        if change & Change.OPENED:
            self.choice, self.held, self._known = SliceChoice(), {}, {}
        if change & Change.DATA and self._picked_from is not self._document.project.data:
            self.picked_row = self.hovered_row = None
        if change & Change.STRUCTURE:
            self.focus = None

    def _remembered(self, name: str, basis: object, work_out: Callable[[], Value]) -> Value:
        if name not in self._known or self._known[name][0] != basis:
            self._known[name] = basis, work_out()
        value: Value = self._known[name][1]
        return value

    def _fitted(self) -> tuple[Model, Dataset]:
        model, data = self._document.fitted_model, self._document.project.data
        assert model is not None and data is not None
        return model, data

    def show_pictures(self, shown: bool) -> None:
        self.shows_pictures = shown
        self._document.announce_probe()

    def show_gradients(self, shown: bool) -> None:
        self.shows_gradients = shown
        self._document.announce_probe()

    def set_focus(self, focus: Focus | None) -> None:
        if focus is not self.focus:
            self.focus = focus
            self._document.announce_probe()

    @property
    def sample(self) -> Sample:
        """Like all that follows, this needs a fitted model."""
        model, data = self._fitted()
        basis = data, model.sources, model.features, model.heads
        return self._remembered("sample", basis, lambda: sample_rows(model, data))

    @property
    def slice(self) -> Slice:
        """What the boundary plot and the neurons' pictures show."""
        model, sample, choice = self._fitted()[0], self.sample, self.choice
        usual = self._remembered("usual", (sample, choice), lambda: make_slice(model, sample, choice))
        return self._remembered("slice", (usual, self.held), lambda: usual.moved(self.held))

    def choose_slice(self, choice: SliceChoice) -> None:
        self.choice = choice
        self._document.announce_probe()

    def keep_axes(self, axes: tuple[Axis, ...]) -> None:
        """Until the data next changes, these stand in for the axes that would suit it."""
        if self.slice.axes != axes:
            basis, usual = self._known["usual"]
            self._known["usual"] = basis, replace(usual, axes=axes)

    def hold(self, held: dict[str, float]) -> None:
        self.held = held
        self._document.announce_probe()

    def pick_row(self, row: int | None) -> None:
        data = self._document.project.data
        if row is not None and data is not None and data.parts[row] not in (Part.TRAINING, Part.VALIDATION):
            if data.parts[row] == Part.TEST:
                self._document.notify(f"Row {row + 1:,} is a test row, kept unseen for Results.", "hint")
            row = None
        self.picked_row, self._picked_from = row, data
        self._document.announce_probe()

    def hover_row(self, row: int | None) -> None:
        if row != self.hovered_row:
            self.hovered_row = row
            self._document.announce_probe()

    @property
    def probed(self) -> Sample | None:
        """The one row whose values flow through the canvas."""
        row = self.picked_row if self.hovered_row is None else self.hovered_row
        if row is None or self._document.fitted_model is None:
            return None
        basis = self.sample, row
        return self._remembered("row", basis, lambda: sample_of(*self._fitted(), np.array([row])))

    @property
    def training_rows(self) -> Ints:
        """Places in the sample: all its training rows, or as many as a large network has time for."""
        places = np.flatnonzero(~self.sample.is_validation)
        most = max(FEWEST_ROWS, LIVE_WORK // max(1, len(self._document.parameters)))
        return np.take(places, np.linspace(0, len(places) - 1, min(most, len(places))).astype(int))

    def ailing(self) -> dict[int, str]:
        inputs = self.sample.inputs[self.training_rows]
        return ailing_neurons(self._document.plan, self._document.parameters, inputs)

    def gradient(self) -> Floats | None:
        """Over `training_rows`, with the penalty but without dropout. None if the loss does not fit."""
        project, plan, parameters = self._document.project, self._document.plan, self._document.parameters
        loss, rows = project_loss(project), self.sample.rows[self.training_rows]
        if loss is None or not len(rows):
            return None

        def encoded() -> Examples:
            model = make_model(project.network, training_encoding(project), plan)
            return examples(model, self._fitted()[1], rows)

        inputs, targets = self._remembered("examples", (self.sample, plan, loss), encoded)
        signals = passes.forward(plan, parameters, inputs)
        gradient = passes.backward(plan, parameters, signals, loss, targets)
        gradient += passes.penalty_gradient(plan, parameters, project.settings.l1, project.settings.l2)
        return np.nan_to_num(gradient)
