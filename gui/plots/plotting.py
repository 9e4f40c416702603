"""What all plots share: the theme, plain-text axes, a legend, and rows drawn as points."""

import html
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import drawSymbol
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from neuroloom.engine.arrays import Floats
from neuroloom.gui.plots.ticks import FittedAxis, TickFormat
from neuroloom.gui.theme import theme, with_alpha

THINNEST_LINE = 1.2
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
        self.layers: list[object] = []
        """Python must hold them, or Qt would lose their `paint`."""
        self.figure_caption = ""
        """For a figure, beside the captions that the window shows."""
        # Setting either of these lays the plot out again, so they are set only when they change.
        self._names = ("", "")
        self._style: object = None
        for side in ("bottom", "left"):
            self.plot_item.getAxis(side).enableAutoSIPrefix(False)
        self.apply_theme()

    def apply_theme(self) -> None:
        if self._style == (theme.colours, theme.scale):
            return
        self._style = theme.colours, theme.scale
        self.setBackground(theme.colours.surface)
        for side in ("bottom", "left"):
            axis = self.plot_item.getAxis(side)
            axis.setPen(theme.colours.border)
            axis.setTextPen(theme.colours.muted)
            axis.setStyle(tickFont=theme.font(11), tickLength=4, maxTickLevel=1, maxTextLevel=1)
            axis.label.setFont(theme.font(12))
        self._write_names()

    def set_axis_labels(self, x: str, y: str) -> None:
        if self._names != (x, y):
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


def scatter_item(mark: Marker, x: Floats, y: Floats, size: float) -> Any:
    pen, known = mark.pen(size), np.isfinite(x) & np.isfinite(y)
    pen.setCosmetic(True)
    symbol = "o" if mark.symbol == "ring" else mark.symbol
    return pg.ScatterPlotItem(
        x[known], y[known], pen=pen, brush=mark.brush(), symbol=symbol, size=size, antialias=True
    )


class _CurveItem(pg.PlotCurveItem):  # type: ignore[misc]
    def paint(self, painter: QPainter, option: Any, widget: QWidget | None) -> None:
        """A cosmetic pen's width is in device pixels, and at 1 Qt leaves gaps between short segments."""
        pen = self.opts["pen"]
        self.opts["pen"] = on_screen = QPen(pen)
        on_screen.setWidthF(max(pen.widthF(), THINNEST_LINE) * (widget.devicePixelRatioF() if widget else 1))
        on_screen.setCapStyle(Qt.PenCapStyle.FlatCap)
        super().paint(painter, option, widget)
        self.opts["pen"] = pen


def line_item(mark: Marker) -> Any:
    pen = mark.pen()
    pen.setCosmetic(True)
    return _CurveItem(pen=pen, antialias=True, connect="finite")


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
