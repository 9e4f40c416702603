"""Shows one of the engine's SVG charts at the widget's size and in the theme's colours."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QByteArray, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFontMetricsF, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QScrollArea, QWidget

from neuroloom.engine.reports.charts import FONT_SIZE, SvgCanvas
from neuroloom.gui.widgets.theme import theme, with_alpha

SCROLL_BAR = MARGIN = 12
FIGURE_SIZE = (640, 260)


class _ChartSurface(QWidget):
    def __init__(self, chart: "SvgChart") -> None:
        super().__init__()
        self.renderer, self.area = QSvgRenderer(self), QRectF()
        self._pressed, self._dragged = chart.pressed, chart.dragged

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.renderer.render(painter, self.area)
            if not self.isEnabled():
                painter.fillRect(self.rect(), with_alpha(theme.colours.surface, 0.7))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed.emit(event.position() / theme.scale)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._dragged.emit(event.position() / theme.scale)


class SvgChart(QScrollArea):
    """A still chart, which scrolls if it needs more height. The signals carry points in the SVG's units."""

    pressed = Signal(QPointF)
    dragged = Signal(QPointF)

    def __init__(self, name: str, *, draggable: bool = False) -> None:
        super().__init__()
        self.draw: Callable[[SvgCanvas], Any] | None = None
        self.draw_result: Any = None
        """What `draw` returned, such as the axes of its plots."""
        self.surface = _ChartSurface(self)
        self.setAccessibleName(name)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWidget(self.surface)
        self.surface.setAutoFillBackground(False)
        self.viewport().setAutoFillBackground(False)
        if draggable:
            self.surface.setCursor(Qt.CursorShape.SizeHorCursor)

    def set_chart(self, draw: Callable[[SvgCanvas], Any] | None) -> None:
        """Shows what `draw` draws. It is called again whenever the widget is resized."""
        self.draw, scale = draw, theme.scale
        width, height = max(200, int((self.width() - SCROLL_BAR) / scale)), int(self.height() / scale)
        size, self.draw_result = self._load(self.surface.renderer, width, height)
        self.surface.area = QRectF(0, 0, size.width() * scale, size.height() * scale)
        self.surface.resize(self.surface.area.size().toSize())
        self.surface.update()

    def figure(self) -> tuple[QSize, Callable[[QPainter], None]]:
        """Returns the chart's size as a figure, and a function that paints it at that size."""
        renderer = QSvgRenderer()
        size, _ = self._load(renderer, *FIGURE_SIZE)
        area = QRectF(QPointF(MARGIN, MARGIN), size)
        return size + QSize(2 * MARGIN, 2 * MARGIN), lambda painter: renderer.render(painter, area)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.set_chart(self.draw)

    def _load(self, renderer: QSvgRenderer, width: int, height: int) -> tuple[QSize, Any]:
        metrics = QFontMetricsF(theme.font(FONT_SIZE))
        canvas = SvgCanvas(
            width, height, theme.colours, lambda text: metrics.horizontalAdvance(text) / theme.scale
        )
        result = self.draw(canvas) if self.draw else None
        renderer.load(QByteArray(canvas.svg(self.fontInfo().family()).encode()))
        return QSize(width, round(canvas.height)), result
