"""Training and validation loss by epoch, beside pinned runs. Dragging along it goes back in training."""

from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QCheckBox

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.losses import LOSS_TITLES
from neuroloom.engine.insight.pins import Pin, pin_run, tell_apart
from neuroloom.engine.project import Project
from neuroloom.engine.training.problems import loss_name
from neuroloom.engine.training.state import Stop, TrainingState
from neuroloom.engine.words import short_number
from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.training.scrubbing import Scrubber
from neuroloom.gui.plots.log_axis import log_ticks
from neuroloom.gui.plots.plotting import Legend, Mark, Plot, line_item
from neuroloom.gui.recorder import Recorder
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import OneLine, column, row

MOST_DRAWN = 240
MOST_PINS = 4
TALL_PLOT = 190
PIN_COLOURS = (0, 3, 4, 7)
"""Among the theme's class colours, those least like the live curves."""


class Run(NamedTuple):
    points: Floats
    training: str
    validation: str
    """The two curves' colours."""
    opacity: float = 1.0


class LossPanel(Panel):
    follows = Change.MODEL | Change.SETTINGS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.pins: list[Pin] = []
        self._trained: Project | None = None
        self._recorder = Recorder.of(self.document)
        self.plot, self.legend, self.readout = Plot("Loss by epoch"), Legend(), OneLine("small")
        self.scrubber = Scrubber(context, self.plot)
        self.scrubber.changed.connect(self._read_out)
        self.log_scale = QCheckBox("Log scale")
        self.log_scale.toggled.connect(lambda: self.refresh(Change.SETTINGS))
        self._curves: list[tuple[Any, Any]] = []
        self._pin_names: list[str] = []
        self._ticks: tuple[float, float] | None = None
        """The range that the logarithmic ticks were made for."""
        self.cursor_line, self.now_line, self._dot = (
            pg.InfiniteLine(),
            pg.InfiniteLine(),
            pg.ScatterPlotItem(),
        )
        for item in (self.cursor_line, self.now_line, self._dot):
            self.plot.addItem(item)
        self.plot.viewport().setCursor(Qt.CursorShape.SizeHorCursor)
        self.plot.item.geometryChanged.connect(self._name_axes)
        self.readout.setContentsMargins(10, 0, 6, 0)
        self._unpin = context.commands.button("unpin", text=False)
        controls = row(
            self.legend, self._unpin, context.commands.button("pin", text=False), self.log_scale, spacing=2
        )
        controls.setStretchFactor(self.legend, 1)
        controls.setContentsMargins(0, 0, 10, 0)
        self.setLayout(column(self.plot, controls, self.readout, spacing=0))
        self.setContentsMargins(0, 0, 0, 5)
        self.document.changed.connect(self._notice)

    def title(self) -> str:
        return "Loss"

    def applies(self) -> bool:
        """A truth table is often met by hand, so there it waits for training."""
        project = self.document.project
        has_table = (
            project.data is not None and bool(project.data.targets) and not project.data.is_truth_table
        )
        return has_table or self.document.state.has_begun or self._trained is project

    def commands(self) -> list[Command]:
        return [
            Command(
                "timeline",
                "Go back in training",
                "Train",
                self._explain_timeline,
                70,
                icon="history",
                tip="Drag along the loss plot to return to any epoch",
                why_not=self.scrubber.why_not,
            ),
            Command(
                "pin",
                "Pin this run",
                "Train",
                self._pin,
                70,
                icon="pin-outline",
                tip="Keep this run's loss curves, to compare later runs with",
                why_not=lambda: (
                    "" if self.document.state.epoch else "Train first: there is no run to pin yet."
                ),
            ),
            Command(
                "unpin",
                "Unpin all runs",
                "Train",
                lambda: self._show_pins([]),
                70,
                icon="pin-off-outline",
                why_not=lambda: "" if self.pins else "No run is pinned.",
            ),
        ]

    def _notice(self, change: Change) -> None:
        project = self.document.project
        if change & Change.OPENED and self.pins:
            self._show_pins([])
        if self._trained is not project and self.document.state.has_begun:
            self._trained = project
            if self.document.is_boolean and project.settings.optimizer != "perceptron":
                self.wanted.emit()

    def _explain_timeline(self) -> None:
        self.wanted.emit()
        self.plot.setFocus()
        self.document.notify("Drag along the loss plot, or press ← and →, to return to any epoch.", "hint")

    def _pin(self) -> None:
        pin = pin_run(self.document.project, self.document.state)
        others = [one for one in self.pins if one.history is not pin.history]
        self.wanted.emit()
        self._show_pins([*others, pin][-MOST_PINS:])
        self.document.notify(
            "Pinned. Change something, reset and train again to compare.",
            "done",
            self.context.commands.offer("reset"),
        )

    def _show_pins(self, pins: list[Pin]) -> None:
        self.pins = pins
        self.refresh(Change.SETTINGS)

    def refresh(self, change: Change) -> None:
        state, colours = self.document.state, theme.colours
        whole = self._recorder.record().whole.end.state
        is_rewound = (state.epoch, state.cursor) < (whole.epoch, whole.cursor)
        inks = [theme.class_colour(number) for number in PIN_COLOURS]
        runs = [Run(pin.history.points, ink, ink, 0.8) for pin, ink in zip(self.pins, inks, strict=False)]
        runs += [Run(whole.history.points, colours.accent, colours.good, 0.3)] * is_rewound
        runs += [Run(state.history.points, colours.accent, colours.good)]
        if change != Change.WEIGHTS or len(runs) != len(self._curves):
            self._restyle(runs)
        points = whole.history.points
        marks = [Mark("Training", colours.accent, "line")]
        if not len(points) or np.isfinite(points[:, 2]).any():
            marks.append(Mark("Validation", colours.good, "dashes"))
        marks += [Mark(name, ink, "line") for name, ink in zip(self._pin_names, inks, strict=False)]
        if list(self.legend.marks) != marks:
            self.legend.show_marks(marks)
        self._draw([thinned(run.points) for run in runs], has_dot=is_rewound or len(points) == 1)
        self.now_line.setVisible(is_rewound or state.stop == Stop.NO_GAIN)
        self.now_line.setValue(state.best_epoch if state.stop == Stop.NO_GAIN else state.epoch)
        self._read_out()

    def _restyle(self, runs: list[Run]) -> None:
        project, colours = self.document.project, theme.colours
        self.plot.follow_theme()
        self._name_axes()
        self._ticks = None
        self.plot.name_ticks("left", None)
        self.cursor_line.setPen(colours.faint)
        self.now_line.setPen(pg.mkPen(colours.muted, style=Qt.PenStyle.DotLine))
        self._unpin.setVisible(bool(self.pins))
        self._pin_names = tell_apart(self.pins, pin_run(project, self.document.state)) if self.pins else []
        for pair in self._curves:
            for curve in pair:
                self.plot.removeItem(curve)
        self._curves = [
            (line_item(Mark("", run.training, "line")), line_item(Mark("", run.validation, "dashes")))
            for run in runs
        ]
        for run, pair in zip(runs, self._curves, strict=True):
            for curve in pair:
                curve.setOpacity(run.opacity)
                self.plot.addItem(curve)

    def _name_axes(self) -> None:
        """A low plot gives the room for their names to the curves."""
        project, height = self.document.project, self.plot.item.height()
        is_scaled = any((one.center, one.scale) != (0, 1) for one in project.encoding.targets.values())
        name = LOSS_TITLES[loss_name(project)] + (", scaled" if is_scaled else "")
        fits = QFontMetrics(theme.font(12)).horizontalAdvance(name) < height - 30 * theme.scale
        self.plot.name_axes("Epoch" if height > TALL_PLOT * theme.scale else "", name if fits else "Loss")
        self.plot.setToolTip(f"{name}, by epoch. Drag along it to go back in training.")

    def _draw(self, runs: list[Floats], has_dot: bool) -> None:
        every, is_log = np.concatenate(runs), self.log_scale.isChecked()
        positive = every[:, 1:][every[:, 1:] > 0]
        low, high = (positive.min(), positive.max()) if len(positive) else (0.1, 1.0)
        floor = low / 100  # A loss of 0 has no logarithm: its curve leaves through the bottom.
        for points, pair in zip(runs, self._curves, strict=True):
            losses = np.log10(np.maximum(points[:, 1:], floor)) if is_log else points[:, 1:]
            for curve, values in zip(pair, losses.T, strict=True):
                curve.setData(
                    *((points[:, 0], values) if np.isfinite(values).any() else ([], [])), connect="finite"
                )
        self._dot.setVisible(has_dot)
        if has_dot:
            self._dot.setData(points[-1:, 0], losses[-1:, 0], pen=None, brush=theme.colours.accent, size=9)
        heights = (
            (np.floor(2 * np.log10(low) - 0.1) / 2, np.ceil(2 * np.log10(high) + 0.1) / 2)
            if is_log
            else (0.0, 1.06 * high)
        )
        if is_log and heights != self._ticks:
            self._ticks = heights
            self.plot.name_ticks("left", log_ticks(*heights))
        self.plot.show_range((0.0, _round_up(int(every[:, 0].max(initial=0)))), heights)

    def _read_out(self) -> None:
        hovered, wanted = self.scrubber.hovered, self.scrubber.wanted
        state = self.document.state if hovered is None else self._recorder.record().whole.end.state
        self.cursor_line.setVisible(hovered is not None and len(state.history.points) > 0)
        if not len(state.history.points):
            self.readout.show_text("Press Train, and the loss appears here.")
            return
        epoch, training, validation = history_point(state, hovered if wanted is None else wanted)
        self.cursor_line.setValue(epoch)
        name = "Best epoch" if hovered is None and state.stop == Stop.NO_GAIN else "Epoch"
        rest = f",  validation {short_number(validation, 4)}" if np.isfinite(validation) else ""
        self.readout.show_text(f"{name} {epoch:,.0f}:  training {short_number(training, 4)}{rest}")


def history_point(state: TrainingState, epoch: float | None = None) -> Floats:
    """The recorded point nearest to an epoch, or to the one that the present weights are from."""
    if epoch is None:
        epoch = state.best_epoch if state.stop == Stop.NO_GAIN else state.epoch
    point: Floats = state.history.points[np.abs(state.history.points[:, 0] - epoch).argmin()]
    return point


def thinned(points: Floats) -> Floats:
    """Each stretch keeps its highest and lowest training loss, so that spikes still show."""
    if len(points) <= MOST_DRAWN:
        return points
    size = -(-2 * len(points) // MOST_DRAWN)
    stretches = points[: len(points) // size * size, 1].reshape(-1, size)
    starts = np.arange(len(stretches)) * size
    kept: Floats = points[
        np.unique(
            np.r_[0, starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1), len(points) - 1]
        )
    ]
    return kept


def _round_up(epoch: int) -> float:
    """The axis grows in steps, so that its numbers can be read during training."""
    unit = 10.0 ** np.floor(np.log10(max(epoch, 10)))
    return float(next(step * unit for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * unit >= epoch))
