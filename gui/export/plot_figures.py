"""A panel's plot, with its legend and captions, as a figure.

pyqtgraph draws in the data's units with pens that ignore scaling, which most SVG readers get wrong, and
stamps points as bitmaps. So lines and points are drawn here as plain shapes in the figure's units.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QPointF, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QImage, QPainter, QPainterPath, QPen, QTransform
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from neuroloom.gui.export.figures import FIGURE_MARGIN, Figure
from neuroloom.gui.plots.plot import Legend, Plot
from neuroloom.gui.widgets.controls import TwoLineLabel
from neuroloom.gui.widgets.theme import theme

PLOT_SIZE = QSize(560, 380)
CAPTION_FLAGS = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignLeft
LONGEST_CAPTION = 400


def plot_figure(plot: Plot) -> Figure:
    width, legend = PLOT_SIZE.width(), Legend()
    legend.resize(width, 0)
    legend.set_markers([mark for shown in _beside(plot, Legend) for mark in shown.markers])
    texts = [plot.figure_caption, *(shown.full_text for shown in _beside(plot, TwoLineLabel))]
    captions = [" ".join(text.split()) for text in texts if text]
    caption = "\n".join(
        text if len(text) <= LONGEST_CAPTION else text[:LONGEST_CAPTION] + "…" for text in captions
    )
    box = QRect(FIGURE_MARGIN, PLOT_SIZE.height() + legend.height() + 3, width - 2 * FIGURE_MARGIN, 0)
    box.setHeight(
        QFontMetrics(theme.font(12)).boundingRect(box, CAPTION_FLAGS, caption).height() if caption else 0
    )

    def paint(painter: QPainter) -> None:
        with _resized(plot):
            _paint_scene(painter, plot)
        painter.setFont(theme.font(12))
        painter.setPen(QColor(theme.colours.muted))
        painter.drawText(box, CAPTION_FLAGS, caption)
        painter.translate(0, PLOT_SIZE.height())
        legend.paint(painter)

    return Figure(QSize(width, box.y() + box.height() + FIGURE_MARGIN // 2), paint)


def _beside(plot: Plot, kind: type[QWidget]) -> list[Any]:
    return [child for child in plot.parentWidget().findChildren(kind) if child.isVisible()]


@contextmanager
def _resized(plot: Plot) -> Iterator[None]:
    """Every figure has the same size, whatever room the plot has in the window."""
    before = plot.plot_item.geometry()
    plot.plot_item.setGeometry(FIGURE_MARGIN, 0, PLOT_SIZE.width() - FIGURE_MARGIN, PLOT_SIZE.height())
    try:
        # An axis learns how wide its numbers are by drawing them.
        scratch = QImage(1, 1, QImage.Format.Format_RGB32)
        with QPainter(scratch) as painter:
            for side in ("left", "bottom"):
                plot.plot_item.layout.activate()
                plot.plot_item.getAxis(side).generateDrawSpecs(painter)
        plot.plot_item.layout.activate()
        plot.view_box.prepareForPaint()
        yield
    finally:
        plot.plot_item.setGeometry(before)


def _paint_scene(painter: QPainter, plot: Plot) -> None:
    for item in _parts(plot.plot_item):
        painter.save()
        if plot.view_box.childGroup.isAncestorOf(item):
            painter.setClipRect(plot.view_box.sceneBoundingRect())
        painter.setOpacity(item.effectiveOpacity())
        _paint_item(painter, item, item.deviceTransform(QTransform()))
        painter.restore()


def _parts(item: Any) -> Iterator[Any]:
    """The item and those within it that show, from back to front."""
    if item.isVisible():
        if not item.flags() & QGraphicsItem.GraphicsItemFlag.ItemHasNoContents:
            yield item
        for child in item.childItems():
            yield from _parts(child)


def _paint_item(painter: QPainter, item: Any, to_figure: QTransform) -> None:
    if isinstance(item, pg.ScatterPlotItem):
        for spot in item.points():
            centre, symbol = to_figure.map(QPointF(spot.pos())), spot.symbol()
            place = QTransform(spot.size(), 0, 0, spot.size(), centre.x(), centre.y())
            painter.setPen(_scaling(spot.pen()))
            painter.setBrush(spot.brush())
            painter.drawPath(place.map(symbol if isinstance(symbol, QPainterPath) else Symbols[symbol]))
    elif isinstance(item, pg.PlotCurveItem):
        if item.opts["pen"] is not None:
            painter.strokePath(to_figure.map(item.getPath()), _scaling(item.opts["pen"]))
    elif isinstance(item, pg.InfiniteLine):
        ends = item.boundingRect()
        painter.setPen(_scaling(item.pen))
        painter.drawLine(to_figure.map(QPointF(ends.left(), 0)), to_figure.map(QPointF(ends.right(), 0)))
    elif isinstance(item, pg.AxisItem):
        painter.setTransform(to_figure, combine=True)
        _paint_axis(painter, item)
    else:
        painter.setTransform(to_figure, combine=True)
        option = QStyleOptionGraphicsItem()
        option.exposedRect = item.boundingRect()
        item.paint(painter, option, None)


def _paint_axis(painter: QPainter, axis: Any) -> None:
    if specs := axis.generateDrawSpecs(painter):
        spine, ticks, texts = specs
        lines = [(_scaling(pen), start, end) for pen, start, end in (spine, *ticks)]
        axis.drawPicture(painter, lines[0], lines[1:], texts)


def _scaling(pen: QPen) -> QPen:
    pen = QPen(pen)
    pen.setWidthF(pen.widthF() or 1)
    pen.setCosmetic(False)
    return pen
