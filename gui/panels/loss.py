"""Training and validation loss by epoch."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QCheckBox

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.losses import LOSS_TITLES
from neuroloom.engine.training.problems import loss_name
from neuroloom.engine.training.state import Stop, TrainingState
from neuroloom.engine.words import short_number
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.plotting import Legend, Mark, Plot, line_item
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import OneLine, column, row

MOST_DRAWN = 240
SMALLEST_LOG_LOSS = 1e-16


class LossPanel(Panel):
    follows = Change.MODEL | Change.SETTINGS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.plot, self.legend, self.readout = Plot("Loss by epoch"), Legend(), OneLine("small")
        self.log_scale = QCheckBox("Log scale")
        self.log_scale.toggled.connect(lambda: self.refresh(Change.SETTINGS))
        self.curves = [line_item(Mark("", theme.colours.text, "line")) for _ in range(2)]
        self.cursor_line, self.best_line = pg.InfiniteLine(), pg.InfiniteLine()
        for item in (self.cursor_line, self.best_line, *self.curves):
            self.plot.addItem(item)
        self.cursor_line.hide()
        self._hovered_epoch: float | None = None
        self.plot.viewport().installEventFilter(self)
        self.readout.setContentsMargins(10, 0, 6, 0)
        controls = row(self.legend, self.log_scale)
        controls.setStretchFactor(self.legend, 1)
        controls.setContentsMargins(0, 0, 10, 0)
        self.setLayout(column(self.plot, controls, self.readout, spacing=1))
        self.setContentsMargins(0, 0, 0, 5)

    def title(self) -> str:
        return "Loss"

    def applies(self) -> bool:
        data = self.document.project.data
        return (data is not None and bool(data.targets)) or self.document.state.has_begun

    def refresh(self, change: Change) -> None:
        state, colours = self.document.state, theme.colours
        points, is_log = state.history.points, self.log_scale.isChecked()
        marks = [Mark("Training", colours.accent, "line"), Mark("Validation", colours.good, "dashes")]
        validates = not len(points) or bool(np.isfinite(points[:, 2]).any())
        if change != Change.WEIGHTS:
            self.plot.follow_theme()
            is_scaled = any(
                (t.center, t.scale) != (0, 1) for t in self.document.project.encoding.targets.values()
            )
            self.plot.name_axes(
                "Epoch", LOSS_TITLES[loss_name(self.document.project)] + (", scaled" if is_scaled else "")
            )
            self.plot.item.getAxis("left").setLogMode(is_log)
            self.cursor_line.setPen(colours.faint)
            self.best_line.setPen(pg.mkPen(colours.good, style=Qt.PenStyle.DotLine))
            for curve, mark in zip(self.curves, marks, strict=True):
                curve.setPen(line_item(mark).opts["pen"])
        if list(self.legend.marks) != marks[: 1 + validates]:
            self.legend.show_marks(marks[: 1 + validates])
        drawn = thinned(points)
        losses = np.log10(np.maximum(drawn[:, 1:], SMALLEST_LOG_LOSS)) if is_log else drawn[:, 1:]
        for curve, values in zip(self.curves, losses.T, strict=True):
            curve.setData(
                *((drawn[:, 0], values) if np.isfinite(values).any() else ([], [])), connect="finite"
            )
        low, high = (float(np.nanmin(losses)), float(np.nanmax(losses))) if len(drawn) else (0.0, 1.0)
        heights = (
            (np.floor(low * 2 - 0.1) / 2, np.ceil(high * 2 + 0.1) / 2)
            if is_log
            else (0.0, high * 1.06 or 1.0)
        )
        self.plot.show_range((0.0, _round_up(state.epoch)), heights)
        self.best_line.setVisible(state.stop == Stop.NO_GAIN)
        self.best_line.setValue(state.best_epoch)
        self._read_out()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.MouseMove, QEvent.Type.Leave):
            self._hovered_epoch = (
                self.plot.data_point(event.position()).x() if isinstance(event, QMouseEvent) else None
            )
            self._read_out()
        return False

    def _read_out(self) -> None:
        state, hovered = self.document.state, self._hovered_epoch
        points = state.history.points
        self.cursor_line.setVisible(hovered is not None and len(points) > 0)
        if not len(points):
            self.readout.show_text("Press Train, and the loss appears here.")
            return
        epoch, training, validation = history_point(state, hovered)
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
