"""The layers that draw every live plot: an image, lines, points and text.

pyqtgraph's own items rebuild styles and bounds with each `setData`, which at a thousand points costs more
than painting them. Layers keep plain arrays, and map them to pixels as they paint.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QGraphicsItem, QWidget

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.caching import Cache
from neuroloom.gui.plots.images import RgbArray, to_qimage
from neuroloom.gui.plots.plot import Marker, Plot
from neuroloom.gui.widgets.theme import theme, with_alpha

MAX_PIXEL = 20_000
"""Far outside the plot, Qt's coordinates would overflow."""
DOT_GROWTH_SIDE, MAX_DOT_GROWTH = 480, 1.6
"""Dots grow in a plot that is larger than a square of this side."""
NO_POINTS = np.empty((0, 2))


class PlotLayer(QGraphicsItem):
    """Something drawn in a plot, above its earlier layers. A subclass implements `draw`."""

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
        """Repaints after the content has changed."""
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
        view = self.plot.devicePixelRatioF(), self._bounds, self.plot.view_box.viewRange()
        key = view, theme.colours, theme.scale
        if self._cache.has_changed("view", key):
            self.draw(painter, False)
        else:
            # What is painted twice is likely to stay while another layer changes, so it is kept as pixels.
            painter.drawPixmap(0, 0, self._cache.fetch("pixmap", key, self._render))

    def _render(self) -> QPixmap:
        pixmap = transparent_pixmap(
            self._bounds.width(), self._bounds.height(), self.plot.devicePixelRatioF()
        )
        with QPainter(pixmap) as painter:
            self.draw(painter, False)
        return pixmap

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        """Paints in pixels of the view box. A figure needs shapes where the screen may get bitmaps."""
        raise NotImplementedError

    def to_pixels(self, points: Floats) -> Floats:
        return np.asarray(np.clip(self.plot.data_to_view_box(points), -MAX_PIXEL, MAX_PIXEL))


class ImageLayer(PlotLayer):
    """An image that fills the plot."""

    image: QImage | None = None

    def set_image(self, image: RgbArray | None) -> None:
        """Shows an image whose first row is at the bottom, or nothing."""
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
    """Whether each pair of points is a segment of its own."""
    fill: QColor | None = None
    style: Qt.PenStyle = Qt.PenStyle.SolidLine


class LineLayer(PlotLayer):
    lines: Sequence[Polyline] = ()

    def set_lines(self, lines: Sequence[Polyline]) -> None:
        self.lines = lines
        self.invalidate(not lines)

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for line in self.lines:
            if np.isfinite(line.points).all(axis=1).any():
                pen = QPen(QColor(line.colour), line.width * theme.scale, line.style, Qt.PenCapStyle.FlatCap)
                connect = "pairs" if line.as_segments else "finite"
                path = pg.arrayToQPath(*self.to_pixels(line.points).T, connect)
                if line.fill is not None:
                    painter.fillPath(path, line.fill)
                painter.strokePath(path, pen)


class ScatterLayer(PlotLayer):
    points: Floats = NO_POINTS
    marker_indices: Ints = np.empty(0, np.intp)
    markers: Sequence[Marker] = ()
    size = 0.0

    def set_points(self, points: Floats, indices: Ints | int, markers: Sequence[Marker], size: float) -> None:
        """Shows points, each with the marker that `indices` picks. A point with a NaN is not drawn."""
        is_finite = np.isfinite(points).all(axis=1)
        self.points, self.marker_indices = points[is_finite], np.broadcast_to(indices, len(points))[is_finite]
        self.markers, self.size = markers, size
        self.invalidate(not is_finite.any())

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, for_figure)
        side = math.sqrt(self.boundingRect().width() * self.boundingRect().height())
        size = self.size * round(min(max(side / DOT_GROWTH_SIDE / theme.scale, 1), MAX_DOT_GROWTH), 1)
        centres, indices = self.to_pixels(self.points), self.marker_indices.tolist()
        if for_figure:
            for (x, y), index in zip(centres.tolist(), indices, strict=True):
                self.markers[index].paint(painter, size, x, y)
            return
        ratio = self.plot.devicePixelRatioF()
        pixmaps = [_marker_pixmap(marker, size, ratio, theme.colours.surface) for marker in self.markers]
        corners = np.floor(centres - _half_side(size)).astype(int)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        for (x, y), index in zip(corners.tolist(), indices, strict=True):
            painter.drawPixmap(x, y, pixmaps[index])


def _half_side(size: float) -> int:
    return math.ceil(size / 2 + 1)


def transparent_pixmap(width: float, height: float, ratio: float) -> QPixmap:
    pixmap = QPixmap(math.ceil(width * ratio), math.ceil(height * ratio))
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    return pixmap


@lru_cache(maxsize=1024)
def _marker_pixmap(marker: Marker, size: float, ratio: float, _background: str) -> QPixmap:
    side = 2 * _half_side(size) + 1
    pixmap = transparent_pixmap(side, side, ratio)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        marker.paint(painter, size, side / 2, side / 2)
    return pixmap


class PlotText(NamedTuple):
    x: float
    y: float
    text: str
    border_colour: str = ""
    """With a colour, the text stands in a rounded box with this border."""
    text_colour: str = ""


class TextLayer(PlotLayer):
    """Labels at data points. Each moves in from the edge to fit, and is left out if it covers another."""

    texts: Sequence[PlotText] = ()

    def set_texts(self, texts: Sequence[PlotText]) -> None:
        if texts != self.texts:
            self.texts = texts
            self.invalidate(not texts)

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.font(11, bold=True))
        bounds, metrics = self.boundingRect().adjusted(2, 2, -2, -2), painter.fontMetrics()
        occupied: list[QRectF] = []
        for item in self.texts:
            text = metrics.elidedText(
                " ".join(item.text.split()), Qt.TextElideMode.ElideRight, int(bounds.width() / 3)
            )
            box = QRectF(0, 0, metrics.horizontalAdvance(text) + 8, metrics.height())
            box.moveCenter(QPointF(*self.to_pixels(np.array(item[:2])).tolist()))
            box.moveLeft(min(max(box.left(), bounds.left()), bounds.right() - box.width()))
            box.moveTop(min(max(box.top(), bounds.top()), bounds.bottom() - box.height()))
            if not any(map(box.intersects, occupied)):
                occupied.append(box)
                if item.border_colour:
                    painter.setPen(QColor(item.border_colour))
                    painter.setBrush(with_alpha(theme.colours.surface, 0.88))
                    painter.drawRoundedRect(box, 4, 4)
                painter.setPen(QColor(item.text_colour or theme.colours.text))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
