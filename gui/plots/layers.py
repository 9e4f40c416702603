"""Things to draw in a plot that are cheap to change in every frame: a ground, lines, dots and words.

pyqtgraph's own items rebuild styles and bounds with each `setData`, which at a thousand points costs
more than painting them. These keep plain arrays, and turn them into the plot's pixels as they paint.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QGraphicsItem, QWidget

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.caching import Cache
from neuroloom.gui.plots.images import RgbArray, to_qimage
from neuroloom.gui.plots.plot import Marker, Plot
from neuroloom.gui.widgets.theme import theme, with_alpha

FARTHEST_PIXEL = 20_000
"""Far outside the plot, Qt's coordinates would overflow."""
USUAL_ROOM, LARGEST_GROWTH = 480, 1.6
"""Dots grow in a plot that is larger than a square of this side."""
NO_POINTS = np.empty((0, 2))


class PlotLayer(QGraphicsItem):
    """It lies above the plot's earlier layers."""

    is_empty = True
    is_exported = True

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot.view_box)
        self.plot, self._bounds = plot, plot.view_box.rect()
        self.setZValue(len(plot.view_box.childItems()))
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        plot.view_box.sigResized.connect(self._resize)
        self._cache = Cache()
        plot.view_box.sigRangeChanged.connect(lambda *_: self.update())
        plot.layers.append(self)

    def invalidate(self, is_empty: bool) -> None:
        if not (is_empty and self.is_empty):
            self.is_empty = is_empty
            self._cache.clear()
            self.update()

    def _resize(self, box: Any) -> None:
        self.prepareGeometryChange()
        self._bounds = box.rect()

    def boundingRect(self) -> QRectF:
        bounds: QRectF = self._bounds
        return bounds

    def paint(self, painter: QPainter, option: Any, widget: QWidget | None = None) -> None:
        if self.is_empty:
            return
        basis = (
            self.plot.devicePixelRatioF(),
            self._bounds,
            self.plot.view_box.viewRange(),
            theme.colours,
            theme.scale,
        )
        if self._cache.has_changed("view", basis):
            self.draw(painter, False)
        else:
            # What is painted twice is likely to stay while another layer changes, so it is kept as pixels.
            painter.drawPixmap(0, 0, self._cache.fetch("pixmap", basis, self._render))

    def _render(self) -> QPixmap:
        pixmap = _blank(self._bounds.width(), self._bounds.height(), self.plot.devicePixelRatioF())
        with QPainter(pixmap) as painter:
            self.draw(painter, False)
        return pixmap

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        raise NotImplementedError

    def to_pixels(self, places: Floats) -> Floats:
        return np.asarray(np.clip(self.plot.data_to_view_box(places), -FARTHEST_PIXEL, FARTHEST_PIXEL))


class ImageLayer(PlotLayer):
    """An image that fills the plot."""

    image: QImage | None = None

    def set_image(self, image: RgbArray | None) -> None:
        """The lowest line comes first."""
        self.image = None if image is None else to_qimage(image[::-1])
        self.invalidate(image is None)

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        if self.image is not None:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.boundingRect(), self.image)


class Polyline(NamedTuple):
    points: Floats
    """[points, 2]. A NaN breaks the line."""
    colour: QColor | str
    width: float = 1.0
    as_segments: bool = False
    fill: QColor | None = None
    style: Qt.PenStyle = Qt.PenStyle.SolidLine


class LineLayer(PlotLayer):
    lines: Sequence[Polyline] = ()

    def set_lines(self, strokes: Sequence[Polyline]) -> None:
        self.lines = strokes
        self.invalidate(not strokes)

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for stroke in self.lines:
            if np.isfinite(stroke.points).all(axis=1).any():
                pen = QPen(
                    QColor(stroke.colour), stroke.width * theme.scale, stroke.style, Qt.PenCapStyle.FlatCap
                )
                connect = "pairs" if stroke.as_segments else "finite"
                path = pg.arrayToQPath(*self.to_pixels(stroke.points).T, connect)
                if stroke.fill is not None:
                    painter.fillPath(path, stroke.fill)
                painter.strokePath(path, pen)


class ScatterLayer(PlotLayer):
    points: Floats = NO_POINTS
    marker_indices: Ints = np.empty(0, np.intp)
    markers: Sequence[Marker] = ()
    size = 0.0

    def set_points(self, places: Floats, kinds: Ints | int, marks: Sequence[Marker], size: float) -> None:
        """`kinds` gives each place's position in `marks`. A place with a NaN is not drawn."""
        known = np.isfinite(places).all(axis=1)
        self.points, self.marker_indices = places[known], np.broadcast_to(kinds, len(places))[known]
        self.markers, self.size = marks, size
        self.invalidate(not known.any())

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, for_figure)
        room = math.sqrt(self.boundingRect().width() * self.boundingRect().height())
        size = self.size * round(min(max(room / USUAL_ROOM / theme.scale, 1), LARGEST_GROWTH), 1)
        if for_figure:
            for (x, y), kind in zip(
                self.to_pixels(self.points).tolist(), self.marker_indices.tolist(), strict=True
            ):
                _draw_mark(painter, self.markers[kind], size, x, y)
            return
        ratio = self.plot.devicePixelRatioF()
        stamps = [_stamp(mark, size, ratio, theme.colours.surface) for mark in self.markers]
        corners = np.floor(self.to_pixels(self.points) - _reach(size)).astype(int)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        for (x, y), kind in zip(corners.tolist(), self.marker_indices.tolist(), strict=True):
            painter.drawPixmap(x, y, stamps[kind])


def _reach(size: float) -> int:
    return math.ceil(size / 2 + 1)


def _blank(width: float, height: float, ratio: float) -> QPixmap:
    pixmap = QPixmap(math.ceil(width * ratio), math.ceil(height * ratio))
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    return pixmap


@lru_cache(maxsize=1024)
def _stamp(mark: Marker, size: float, ratio: float, _paper: str) -> QPixmap:
    side = 2 * _reach(size) + 1
    pixmap = _blank(side, side, ratio)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        _draw_mark(painter, mark, size, side / 2, side / 2)
    return pixmap


def _draw_mark(painter: QPainter, mark: Marker, size: float, x: float, y: float) -> None:
    painter.setPen(mark.pen(size))
    painter.setBrush(mark.brush())
    shape = Symbols["o" if mark.symbol == "ring" else mark.symbol]
    painter.drawPath(QTransform(size, 0, 0, size, x, y).map(shape))


class PlotText(NamedTuple):
    x: float
    y: float
    text: str
    border_colour: str = ""
    """Its chip has a rim of this colour. Without one there is no chip."""
    text_colour: str = ""


class TextLayer(PlotLayer):
    """Each moves in from the plot's edge until it fits, and is left out if it would cover an earlier one."""

    texts: Sequence[PlotText] = ()

    def set_texts(self, words: Sequence[PlotText]) -> None:
        if words != self.texts:
            self.texts = words
            self.invalidate(not words)

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.font(11, bold=True))
        room, metrics = self.boundingRect().adjusted(2, 2, -2, -2), painter.fontMetrics()
        taken: list[QRectF] = []
        for word in self.texts:
            text = metrics.elidedText(
                " ".join(word.text.split()), Qt.TextElideMode.ElideRight, int(room.width() / 3)
            )
            box = QRectF(0, 0, metrics.horizontalAdvance(text) + 8, metrics.height())
            box.moveCenter(QPointF(*self.to_pixels(np.array(word[:2])).tolist()))
            box.moveLeft(min(max(box.left(), room.left()), room.right() - box.width()))
            box.moveTop(min(max(box.top(), room.top()), room.bottom() - box.height()))
            if not any(map(box.intersects, taken)):
                taken.append(box)
                if word.border_colour:
                    painter.setPen(QColor(word.border_colour))
                    painter.setBrush(with_alpha(theme.colours.surface, 0.88))
                    painter.drawRoundedRect(box, 4, 4)
                painter.setPen(QColor(word.text_colour or theme.colours.text))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
