"""The themed pyqtgraph plot, with its axes, ticks, markers and legend."""

import html
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import drawSymbol
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from neuroloom.engine.arrays import Floats
from neuroloom.engine.reports.ticks import Ticks, date_ticks, nice_ticks
from neuroloom.gui.widgets.theme import theme, with_alpha

TickFormat = Literal["number", "whole", "date", "nothing"]
WIDEST_NAME, NARROWEST_NAME = 7.0, 2.6
"""In heights of a line."""
OVERHANG_PIXELS = 10
"""How far a label may reach past the end of the axis."""


class FittedAxis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, side: str) -> None:
        self.tick_format: TickFormat = "number"
        self.names: Sequence[tuple[float, str]] = ()
        self._labels: dict[float, str] = {}
        super().__init__(side)
        if side == "bottom":
            self.setStyle(hideOverlappingLabels=OVERHANG_PIXELS)

    def set_tick_format(self, counting: TickFormat, names: Sequence[tuple[float, str]]) -> None:
        """Without names, the ticks go by how the axis counts."""
        if (counting, names) != (self.tick_format, self.names):
            self.tick_format, self.names, self.picture = counting, names, None
            self.update()

    def tickValues(self, start: float, end: float, size: float) -> Any:
        self._labels, (low, high) = {}, sorted((start, end))
        if self.logMode or self.style["tickFont"] is None or not 0 < high - low < math.inf:
            return super().tickValues(start, end, size)
        if self.tick_format == "nothing":
            return []
        metrics = QFontMetrics(self.style["tickFont"])
        if self.names:
            ticks = list(self._fitted_names(metrics, low, high, size))
        else:
            ticks = self._counted(metrics, low, high, size)
        self._labels = dict(ticks)
        return [(1, list(self._labels))]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> Any:
        if not self._labels:
            return super().tickStrings(values, scale, spacing)
        return [self._labels[value] for value in values]

    def _extent(self, metrics: QFontMetrics, label: str) -> int:
        return metrics.height() if self.orientation == "left" else metrics.horizontalAdvance(label) + 6

    def _counted(self, metrics: QFontMetrics, low: float, high: float, size: float) -> Ticks:
        most = size / metrics.height() / (1.9 if self.orientation == "left" else 2.6)
        while True:
            if self.tick_format == "date":
                ticks = date_ticks(low, high, most)
            else:
                ticks = nice_ticks(low, high, max(most, 2.5), self.tick_format == "whole")
            needed = max((self._extent(metrics, label) + 6 for _, label in ticks), default=0)
            if len(ticks) < 2 or most < 2 or (ticks[1][0] - ticks[0][0]) / (high - low) * size >= needed:
                return ticks
            most /= 1.4

    def _fitted_names(
        self, metrics: QFontMetrics, low: float, high: float, size: float
    ) -> Iterator[tuple[float, str]]:
        """Long names take turns on two lines, are shortened to fit, and are left out if they touch."""
        named = sorted((at, " ".join(name.split())) for at, name in self.names if low <= at <= high)
        places, line = [(at - low) / (high - low) * size for at, _ in named], metrics.height()
        room, lines = WIDEST_NAME * line, 1
        if self.orientation == "bottom":
            gap = float(np.diff(places).min(initial=size))
            lines += any(self._extent(metrics, name) > gap for _, name in named)
            room = max(lines * gap - 7, NARROWEST_NAME * line)
        taken, turn = [-math.inf] * lines, 0
        for (at, name), place in zip(named, places, strict=True):
            overhang = (
                room if self.orientation == "left" else 2 * (min(place, size - place) + OVERHANG_PIXELS - 2)
            )
            label = metrics.elidedText(
                name, Qt.TextElideMode.ElideMiddle, int(min(room, max(overhang, 2 * line)))
            )
            if label != name and not any(map(str.isalpha, name)):
                continue  # Without its middle, a number would be another.
            if place - (half := self._extent(metrics, label) / 2) >= taken[turn] - 1:
                yield at, "\n" * turn + label
                taken[turn], turn = place + half, (turn + 1) % lines


LONGEST_AXIS_NAME = 48


def _shortened(name: str, letters: int) -> str:
    return name if len(name) <= letters else name[: letters - 1] + "…"


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A plot that sets its own range. Its text is never taken for HTML."""

    def __init__(self, name: str) -> None:
        super().__init__(enableMenu=False, axisItems={side: FittedAxis(side) for side in ("bottom", "left")})
        self.setAccessibleName(name)
        self.setMinimumSize(160, 90)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot_item: Any = self.getPlotItem()
        self.view_box: Any = self.plot_item.getViewBox()
        self.plot_item.hideButtons()
        self.plot_item.layout.setContentsMargins(2, 6, 14, 2)
        self.view_box.setMouseEnabled(False, False)
        self.view_box.disableAutoRange()
        self.layers: list[Any] = []
        """Python must hold them, or Qt would lose their `paint`."""
        self.figure_caption = ""
        """For a figure, beside the captions that the window shows."""
        self._names = ("", "")
        for side in ("bottom", "left"):
            self.plot_item.getAxis(side).enableAutoSIPrefix(False)
        self.apply_theme()
        theme.changed.connect(self.apply_theme)

    def apply_theme(self) -> None:
        self.setBackground(theme.colours.surface)
        for side in ("bottom", "left"):
            axis = self.plot_item.getAxis(side)
            axis.setPen(theme.colours.border)
            axis.setTextPen(theme.colours.muted)
            axis.setStyle(tickFont=theme.font(11), tickLength=4, maxTickLevel=1, maxTextLevel=1)
            axis.label.setFont(theme.font(12))
        self._write_names()

    def set_axis_labels(self, x: str, y: str) -> None:
        if self._names != (x, y):  # Setting a label lays the plot out again.
            self._names = x, y
            self._write_names()

    def _write_names(self) -> None:
        for side, name in zip(("bottom", "left"), self._names, strict=True):
            axis = self.plot_item.getAxis(side)
            axis.setLabel(html.escape(_shortened(name, LONGEST_AXIS_NAME)), color=theme.colours.muted)
            axis.resizeEvent()  # Centres the new name.

    def set_tick_labels(self, side: str, ticks: Iterable[tuple[float, str]] | None) -> None:
        """None goes back to numbers."""
        self.plot_item.getAxis(side).set_tick_format("number", list(ticks or ()))

    def set_tick_format(self, side: str, counting: TickFormat) -> None:
        """Dates are days since 1970."""
        self.plot_item.getAxis(side).set_tick_format(counting, [])

    def set_view_range(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        if [list(x), list(y)] != self.view_box.viewRange():
            self.view_box.setRange(xRange=x, yRange=y, padding=0)

    def pixel_to_data(self, pixel: QPointF) -> QPointF:
        point: QPointF = self.view_box.mapSceneToView(self.mapToScene(pixel.toPoint()))
        return point

    def data_to_view_box(self, places: Floats) -> Floats:
        """From the data's units to pixels from the top left of the area within the axes."""
        (left, right), (low, high) = self.view_box.viewRange()
        size = self.view_box.rect().size()
        return np.asarray((places - (left, high)) / (right - left, low - high) * size.toTuple())

    def data_to_widget(self, places: Floats) -> Floats:
        return np.asarray(self.data_to_view_box(places) + self.view_box.scenePos().toTuple())


class Marker(NamedTuple):
    """How some points, or a line, are drawn and named."""

    name: str
    colour: str
    symbol: str = "o"
    """A pyqtgraph symbol, or "line" or "dashes"."""
    hollow: bool = False
    outline: str = ""

    def pen(self, size: float = 10) -> QPen:
        if self.symbol in ("line", "dashes"):
            style = Qt.PenStyle.DashLine if self.symbol == "dashes" else Qt.PenStyle.SolidLine
            return QPen(QColor(self.colour), 2, style)
        if self.hollow:
            return QPen(QColor(self.colour), 1.6 if size > 8 else 1.2)
        # A dot often lies on a tint of its own colour, and a rim that is unlike the paper sets it off.
        is_light = QColor(theme.colours.surface).lightnessF() > 0.5
        rim = QColor(self.colour).darker(175) if is_light else QColor(self.colour).lighter(150)
        return QPen(QColor(self.outline) if self.outline else rim, 0.8 if size > 8 else 0.6)

    def brush(self) -> QColor:
        return (
            with_alpha(theme.colours.surface, 0.9 if self.symbol != "ring" else 0)
            if self.hollow
            else QColor(self.colour)
        )


def point_size(count: int) -> float:
    return (15 if count <= 16 else 8.5 if count <= 400 else 6) * theme.scale


class Legend(QWidget):
    """Marks with their names, wrapped to the width. It lies outside the plot, and so hides no data."""

    MOST_LINES = 3

    def __init__(self) -> None:
        super().__init__()
        self.markers: Sequence[Marker] = ()

    def set_markers(self, marks: Sequence[Marker]) -> None:
        self.markers = marks
        self.setAccessibleName("Legend: " + ", ".join(mark.name for mark in marks))
        self.setFixedHeight(round(max((box.bottom() for box, _ in self.entry_rects()), default=0)))
        self.update()

    def entry_rects(self) -> list[tuple[QRectF, Marker]]:
        self.setFont(theme.font(12))
        metrics, x, y, found = self.fontMetrics(), 10.0, 0.0, []
        height = metrics.height() + 1
        for mark in self.markers:
            name = metrics.elidedText(" ".join(mark.name.split()), Qt.TextElideMode.ElideRight, 170)
            width = (
                (1.5 if mark.symbol in ("line", "dashes") else 1) * height
                + metrics.horizontalAdvance(name)
                + 9
            )
            if x > 10 and x + width > self.width() + 6:
                x, y = 10, y + height
            if y < self.MOST_LINES * height:
                found.append((QRectF(x, y, width, height), mark._replace(name=name)))
            x += width
        return found

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_markers(self.markers)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.paint(painter)

    def paint(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.font(12))
        for box, mark in self.entry_rects():
            is_line, height = mark.symbol in ("line", "dashes"), box.height()
            painter.save()
            painter.translate(box.left() + height * 0.4, box.center().y())
            if is_line:
                painter.setPen(mark.pen())
                painter.drawLine(QPointF(-height * 0.3, 0), QPointF(height * 0.8, 0))
            else:
                pen, is_ring = mark.pen(), mark.symbol == "ring"
                size = height * (0.7 if is_ring else 0.52)
                pen.setWidthF(pen.widthF() / size)  # The symbol is scaled up from a size of 1.
                drawSymbol(painter, "o" if is_ring else mark.symbol, size, pen, mark.brush())
            painter.restore()
            painter.setPen(QColor(theme.colours.muted))
            flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip
            painter.drawText(box.adjusted(height * (1.5 if is_line else 1), 0, 0, 0), flags, mark.name)
