"""Painting points onto the plot, and erasing them, during training too."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.matching import match_columns
from neuroloom.engine.data.painting import add_points, class_value, erase_rows
from neuroloom.engine.insight.slicing import SliceAxis
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.scores import true_values
from neuroloom.engine.words import format_number
from neuroloom.gui.actions import Command
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.boundary.slice_plot import BoundaryPlot
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import ComboBox, hbox

ERASER = object()
MOST_ROWS = 20_000
SPACING_PIXELS, ERASER_PIXELS = 12, 14
VALUE_STEPS = 5


class PointBrush(QWidget):
    """A switch and a choice of ink. While it is on, it takes the plot's mouse events."""

    def __init__(self, context: AppContext, plot: BoundaryPlot) -> None:
        super().__init__()
        self.frozen_axes: tuple[SliceAxis, ...] | None = None
        """The axes that are to keep still; None while not painting."""
        self._context, self._document, self._plot = context, context.document, plot
        self._stroke: object = None
        self._last = QPointF()
        self.target_choice = ComboBox("What to paint", min_chars=3)
        self.target_choice.hide()
        self.setLayout(hbox(self.target_choice, context.commands.button("paint", show_text=False), spacing=2))
        context.document.changed.connect(self.stop_if_outdated)

    def command(self, show_plot: Callable[[], object]) -> Command:
        def switch() -> None:
            show_plot()
            self.stop() if self.frozen_axes else self._start()

        return Command(
            "paint",
            "Paint points",
            "Data",
            switch,
            40,
            icon="brush",
            tip="Paint points onto the plot, or erase them",
            disabled_reason=self._why_not,
            is_checked=lambda: self.frozen_axes is not None,
        )

    def update_choices(self) -> None:
        """Offers the inks that suit the plot's present slice."""
        model = self._document.bound_model
        if self.frozen_axes is None or model is None:
            return
        if classes := model.heads[0].target.classes:
            inks: list[tuple[object, str]] = [(name, name) for name in classes]
        elif len(self.frozen_axes) == 1:
            inks = [(None, "Point")]
        else:
            inks = [(value, format_number(value)) for value in self._values]
        self.target_choice.set_options([*inks, (ERASER, "Eraser")])

    def stop(self) -> None:
        if self.frozen_axes is not None:
            self.frozen_axes = self._stroke = None
            self.target_choice.hide()
            self._plot.viewport().removeEventFilter(self)
            self._plot.viewport().unsetCursor()
            self._context.commands.refresh()

    def _why_not(self) -> str:
        data, model = self._document.project.data, self._document.bound_model
        if data is None or data.is_truth_table or model is None:
            return "Painting needs a table or a generated set, and a network bound to it."
        if len(data.targets) > 1:
            return "A painted point can give only one target."
        return (
            f"Tables of over {MOST_ROWS:,} rows cannot be painted on." if data.table.rows > MOST_ROWS else ""
        )

    def _start(self) -> None:
        view, data = self._plot.slice, self._document.project.data
        assert data is not None
        if any(data.table.find(axis.source.name) is None for axis in view.axes):
            self._document.notify("To paint, put columns of the table on both axes.", "warning")
            return
        actual = view.sample.actual[0]
        self._values = [float(f"{v:.3g}") for v in np.linspace(actual.max(), actual.min(), VALUE_STEPS)]
        self.frozen_axes = view.axes
        self.update_choices()
        self.target_choice.show()
        self._plot.viewport().installEventFilter(self)
        self._plot.viewport().setCursor(Qt.CursorShape.CrossCursor)
        self._document.notify("Click or drag on the plot to paint. The right button erases.", "hint")

    def stop_if_outdated(self, change: Change) -> None:
        if self.frozen_axes is None:
            return
        model = self._document.bound_model
        if (
            change & Change.OPENED
            or model is None
            or self._why_not()
            or any(model.sources.get(axis.source.name) != axis.source for axis in self.frozen_axes)
        ):
            self.stop()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent):
            return False
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick):
            self._stroke = object()
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._stroke = None
        erases = self.target_choice.value is ERASER or bool(event.buttons() & Qt.MouseButton.RightButton)
        moved = (event.position() - self._last).manhattanLength() >= SPACING_PIXELS
        if self._stroke is not None and (erases or moved or event.type() != QEvent.Type.MouseMove):
            self._last = event.position()
            self._touch(self._plot.pixel_to_data(event.position()), erases)
        return True

    def _touch(self, point: QPointF, erases: bool) -> None:
        data, model = self._document.project.data, self._document.bound_model
        assert data is not None and model is not None
        if not self._plot.view_box.viewRect().contains(point):
            return
        if not erases:
            with self._document.edit("Paint points", self._stroke) as project:
                project.data = add_points(
                    data, self._cells_at(point, model, data), project.settings.validation
                )
        elif len(rows := self._rows_near(point, model, data)):
            with self._document.edit("Erase points", self._stroke) as project:
                project.data = erase_rows(data, rows)

    def _cells_at(self, point: QPointF, model: Model, data: Dataset) -> dict[str, list[float]]:
        """Columns that are not on an axis get the values at which the plot holds them."""
        view, target = self._plot.slice, model.heads[0].target
        values = dict(view.held)
        for axis, position in zip(view.axes, (point.x(), point.y()), strict=False):
            values[axis.source.name] = float(axis.cells_at(np.array(_rounded(position, axis.low, axis.high))))
        cells = {
            name: class_value(data.table.column(name), source.classes[int(values[name])])
            if source.classes
            else values[name]
            for name, source in model.sources.items()
        }
        if target.classes:
            cells[target.name] = class_value(data.table.column(target.name), self.target_choice.value)
        else:
            cells[target.name] = (
                _rounded(point.y(), *self._plot.y_range) if len(view.axes) == 1 else self.target_choice.value
            )
        return {name: [value] for name, value in cells.items()}

    def _rows_near(self, point: QPointF, model: Model, data: Dataset) -> Ints:
        """Test rows and others out of sight go too, or the score would be for points that are gone."""
        plot, view = self._plot, self._plot.slice
        cells, _ = match_columns([axis.source for axis in view.axes], data.table)
        xs, *upwards = (cells[axis.source.name].astype(float) for axis in view.axes)
        if upwards:
            [ys] = upwards
        else:
            [actual] = true_values(model, data, np.arange(data.table.rows))
            ys = actual / max(1, len(model.heads[0].target.classes) - 1)
        xs[view.sample.rows], ys[view.sample.rows] = plot.xs, plot.ys
        across, up = plot.view_box.viewPixelSize()
        return np.flatnonzero(np.hypot((xs - point.x()) / across, (ys - point.y()) / up) <= ERASER_PIXELS)


def _rounded(value: float, low: float, high: float) -> float:
    """To about a ten-thousandth of the axis: the mouse says no more than that."""
    return round(value, 4 - round(math.log10(high - low)))
