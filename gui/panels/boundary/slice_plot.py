"""The picture in the boundary panel: the model over a slice of its inputs, with the rows on top."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter

from neuroloom.engine.arrays import Bools, Floats
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.data.table import Column
from neuroloom.engine.insight.health import slot_activations
from neuroloom.engine.model import Model
from neuroloom.engine.slicing import Axis, Slice, padded_range
from neuroloom.engine.training.scores import mistakes
from neuroloom.engine.words import short_number
from neuroloom.gui.plots.plotting import Mark, Plot, line_item, point_size, points_item
from neuroloom.gui.plots.shading import boundary_segments, class_image, ramp_colours
from neuroloom.gui.theme import CLASS_SYMBOLS, theme, tint

VALUE_SHADES = 9
CURVE_POINTS = 300
REACH_PIXELS = 9
MOST_BOLD_RINGS = 25


class SmoothImage(pg.ImageItem):  # type: ignore[misc]
    def paint(self, painter: QPainter, *rest: Any) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        super().paint(painter, *rest)


class SlicePlot(Plot):
    row_hovered = Signal(object)
    row_clicked = Signal(object)
    """Both carry a row of the table, or None for empty space."""

    def __init__(self) -> None:
        super().__init__("Decision boundary")
        self.image = SmoothImage(axisOrder="row-major")
        self.addItem(self.image)
        self.view: Slice
        self.marks: list[Mark] = []
        self._layers: list[Any] = []
        self._curves: list[Any] = []
        self._wrong: Bools | None = None

    def show_slice(self, model: Model, view: Slice) -> None:
        """Sets up whatever stays the same while the weights change."""
        self.view = view
        target, actual = model.heads[view.head].target, view.sample.actual[view.head]
        across, *upwards = view.axes
        self.xs, *ys = view.positions()
        if upwards:
            self.ys, self.heights = ys[0], (upwards[0].low, upwards[0].high)
        elif target.classes:
            # One input: each class gets a row of its own, beneath which its probability is drawn.
            self.ys, self.heights = actual / (len(target.classes) - 1), (-0.08, 1.08)
        else:
            self.ys, self.heights = actual, padded_range(actual)
        self.name_axes(
            across.source.name,
            upwards[0].source.name if upwards else "probability" if target.classes else target.name,
        )
        self.name_ticks("bottom", _ticks(across))
        self.name_ticks("left", _ticks(upwards[0]) if upwards else None)
        self.show_range((across.low, across.high), self.heights)
        for item in self._layers:
            self.removeItem(item)
        self._layers, self._wrong = [], None
        self._add_lines(target.classes, is_flat=not upwards)
        self._add_points(target.classes, actual, is_flat=not upwards)
        self._margin = self._add_margin() if upwards and _has_margin(model, view.head) else None
        for item in self._layers:
            self.addItem(item)

    def _add_margin(self) -> Any:
        self.marks.append(Mark("margin", theme.colours.accent, "line"))
        line = line_item(self.marks[-1])
        line.opts["pen"].setWidthF(1)
        self._layers.insert(0, line)
        return line

    def _add_lines(self, classes: tuple[str, ...], is_flat: bool) -> None:
        if is_flat and classes:
            marks = [Mark("", theme.class_colour(number), "line") for number in range(len(classes))]
        else:
            marks = [Mark("", theme.colours.accent if is_flat else theme.colours.muted, "line")]
        self._curves = [line_item(mark) for mark in marks]
        if not is_flat:
            self._curves[0].opts["pen"].setWidthF(1)
        self._layers += self._curves

    def _add_points(self, classes: tuple[str, ...], actual: Floats, is_flat: bool) -> None:
        colours, held_back, size = theme.colours, self.view.sample.is_validation, point_size(len(actual))
        if classes:
            self.marks = [
                Mark(name, theme.class_colour(n), CLASS_SYMBOLS[n % len(CLASS_SYMBOLS)])
                for n, name in enumerate(classes)
            ]
            groups = [(mark, actual == number) for number, mark in enumerate(self.marks)]
        elif is_flat:
            self.marks = [Mark("training", colours.muted), Mark("fit", colours.accent, "line")]
            groups = [(self.marks[0], np.ones(len(actual), bool))]
        else:
            self._levels = float(actual.min()), float(actual.max())
            values = np.linspace(*self._levels, VALUE_SHADES)
            inks = [QColor(*ink).name() for ink in ramp_colours(values, *self._levels).tolist()]
            shades = [
                Mark(short_number(value), ink, outline=colours.muted)
                for value, ink in zip(values, inks, strict=True)
            ]
            nearest = np.abs(actual[:, None] - values).argmin(axis=1)
            self.marks, groups = shades[::4], [(mark, nearest == n) for n, mark in enumerate(shades)]
        by_shape = not classes and not is_flat
        for is_held_back in (False, True):
            for mark, rows in groups:
                style = mark._replace(symbol="d") if by_shape else mark._replace(hollow=True)
                chosen = rows & (held_back == is_held_back)
                self._layers.append(
                    points_item(style if is_held_back else mark, self.xs[chosen], self.ys[chosen], size)
                )
        if held_back.any():
            self.marks.append(Mark("validation", colours.muted, "d" if by_shape else "o", hollow=True))
        wrong = Mark("misclassified", colours.error, "ring", hollow=True)
        self.rings = points_item(wrong, self.xs[:0], self.ys[:0], size + 6)
        probed = Mark("", colours.accent, "ring", hollow=True)
        self._probed = points_item(probed, self.xs[:0], self.ys[:0], size + 11)
        self._layers += [self.rings, self._probed]
        if classes:
            self.marks.append(wrong)

    def show_model(self, model: Model, pixels: int) -> None:
        """Draws the predictions on a grid of about this many pixels each way."""
        view, across = self.view, self.view.axes[0]
        is_flat, classifies = len(view.axes) == 1, bool(model.heads[view.head].target.classes)
        with np.errstate(all="ignore"):
            inputs = view.grid(model, CURVE_POINTS if is_flat else pixels)
            outputs = evaluate(model.plan, model.parameters, inputs.reshape(-1, inputs.shape[2]))
            predicted = model.heads[view.head].read(outputs)
        grid = predicted.reshape(*inputs.shape[:2], -1)
        area = QRectF(
            across.low, self.heights[0], across.high - across.low, self.heights[1] - self.heights[0]
        )
        self.image.setVisible(classifies or not is_flat)
        if self.image.isVisible():
            image = class_image(grid) if classifies else ramp_colours(grid[..., 0], *self._levels)
            self.image.setImage(image, autoLevels=False)
            self.image.setRect(area)
        if is_flat:
            # Far outside the plot, Qt's coordinates would overflow.
            shown = np.clip(predicted, area.top() - 20 * area.height(), area.bottom() + 20 * area.height())
            for curve, values in zip(self._curves, np.nan_to_num(shown).T, strict=True):
                curve.setData(across.centres(len(values)), values)
        elif classifies:
            _show_borders(self._curves[0], [grid], area)
        if self._margin is not None:
            raw = outputs[:, model.heads[view.head].positions[0]].reshape(inputs.shape[:2])
            # As odds against an even class, each side of the margin is a border like any other.
            odds = (np.exp(np.clip(side * raw - 1, -50, 50)) for side in (1, -1))
            _show_borders(self._margin, [np.dstack([np.ones_like(raw), one]) for one in odds], area)
        if classifies:
            self._ring_mistakes(model)

    def _ring_mistakes(self, model: Model) -> None:
        """Judged on all of a row's own values: a slice puts many right points in wrong regions."""
        sample, head = self.view.sample, self.view.head
        with np.errstate(all="ignore"):
            predicted = model.heads[head].read(evaluate(model.plan, model.parameters, sample.inputs))
        wrong = mistakes([predicted], [sample.actual[head]]) & np.isfinite(self.xs + self.ys)
        if self._wrong is None or (wrong != self._wrong).any():
            self._wrong = wrong
            # Many bold rings would hide the rows.
            is_crowd = wrong.sum() > MOST_BOLD_RINGS
            pen = pg.mkPen(tint(theme.colours.error, 0.55 if is_crowd else 1), width=1 if is_crowd else 1.6)
            size = point_size(len(wrong)) + (3 if is_crowd else 6)
            self.rings.setData(self.xs[wrong], self.ys[wrong], pen=pen, size=size)

    def mark_row(self, row: int | None) -> None:
        here = (self.view.sample.rows == row) & np.isfinite(self.xs + self.ys)
        self._probed.setData(self.xs[here], self.ys[here])

    def _row_at(self, pixel: QPointF) -> int | None:
        point, (across, up) = self.data_point(pixel), self.box.viewPixelSize()
        distances = np.hypot((self.xs - point.x()) / across, (self.ys - point.y()) / up)
        near = np.flatnonzero(distances <= REACH_PIXELS)
        return int(self.view.sample.rows[near[distances[near].argmin()]]) if len(near) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.row_hovered.emit(self._row_at(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.row_clicked.emit(self._row_at(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self.row_hovered.emit(None)


def _has_margin(model: Model, head: int) -> bool:
    """Hinge loss pushes the one output for two classes beyond ±1, which a tanh could never reach."""
    reading = model.heads[head]
    slot = model.plan.outputs[reading.positions[0]]
    return (
        reading.target.signed
        and reading.finish == "clip"
        and slot_activations(model.plan)[slot] == "identity"
    )


def _show_borders(line: Any, grids: list[Floats], area: QRectF) -> None:
    """Where the winning class changes in any of the grids, which cover the area."""
    ends = np.concatenate([boundary_segments(grid).reshape(-1, 2) / grid.shape[1::-1] for grid in grids])
    xs, ys = area.left() + ends[:, 0] * area.width(), area.top() + ends[:, 1] * area.height()
    line.setData(xs, ys, connect="pairs")


def _ticks(axis: Axis) -> list[tuple[float, str]] | None:
    if axis.source.type == "date":
        days = np.linspace(axis.low, axis.high, 7)[1::2].round()
        return [(day, Column("", "date", days).spell(day)) for day in days.tolist()]
    return list(enumerate(axis.source.classes)) or None
