"""Draws a loss surface as shaded contours, with a path and an arrow on it."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QWheelEvent

from neuroloom.engine.arrays import Floats
from neuroloom.engine.insight.landscape import PlaneBounds
from neuroloom.gui.plots.plotting import Marker, Plot, line_item
from neuroloom.gui.plots.shading import boundary_segments
from neuroloom.gui.theme import theme, with_alpha

LEVELS = 11
ARROW_SHARE = 0.16
"""Of the plot's height."""
MOST_DOTS = 60
ZOOM_STEP = 2**0.5


class LandscapePlot(Plot):
    point_clicked = Signal(object)
    """Carries the point."""
    zoomed = Signal(float)

    def __init__(self) -> None:
        super().__init__("Loss landscape")
        self._least_slope = 0.0
        self._image = pg.ImageItem(axisOrder="row-major")
        self._contours, self._path, self._arrow = (line_item(Marker("", "black", "line")) for _ in range(3))
        self._steps, self._here = pg.ScatterPlotItem(antialias=True), pg.ScatterPlotItem(antialias=True)
        self._parts = (self._image, self._contours, self._path, self._steps, self._arrow, self._here)
        for part in self._parts:
            self.addItem(part)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)
        # An axis that grew with its numbers would change the plot's shape, and so its numbers again.
        self.plot_item.getAxis("left").setWidth(56)

    @property
    def aspect(self) -> float:
        return round(float(np.clip(self.view_box.width() / max(self.view_box.height(), 1), 0.2, 5)), 2)

    def markers(self) -> list[Marker]:
        colours = theme.colours
        return [
            Marker("Now", colours.lit, outline=colours.text),
            Marker("Path", colours.text, "line"),
            Marker("−Gradient", colours.error, "line"),
            Marker("Low loss", colours.accent, "s"),
        ]

    def hide_surface(self) -> None:
        for part in self._parts:
            part.hide()

    def set_losses(self, frame: PlaneBounds, losses: Floats) -> None:
        """Contours are evenly spaced in the root of the height, as they then are on a bowl."""
        heights = np.sqrt((losses - losses.min()) / max(np.ptp(losses), 1e-9 * losses.max(), 1e-300))
        paper, ink = (
            np.array(QColor(one).getRgb())[:3] for one in (theme.colours.surface, theme.colours.accent)
        )
        self._image.setImage(
            (paper + (ink - paper) * (0.03 + 0.55 * (1 - heights[..., None]) ** 1.5)).astype(np.uint8),
            levels=(0, 255),
        )
        low, high = np.array(frame).T
        # At the bottom, an arrow would only show rounding.
        self._least_slope = 1e-3 * np.ptp(losses) / (high - low)[1]
        cell = (high - low) / (len(losses) - 1)
        self._image.setRect(QRectF(QPointF(*(low - cell / 2)), QPointF(*(high + cell / 2))))
        # Taking each band for a class makes the contours its decision boundaries.
        nearness = np.exp(-((heights[..., None] * LEVELS - np.arange(LEVELS + 1)) ** 2))
        ends = low + (boundary_segments(nearness).reshape(-1, 2) - 0.5) * cell
        self._contours.setData(*ends.T, connect="pairs", pen=pg.mkPen(with_alpha(theme.colours.accent, 0.5)))
        self.set_view_range(*frame)
        for part in self._parts:
            part.show()

    def set_path(self, path: Floats, here: Floats, downhill: Floats) -> None:
        (now, route, gradient, _), view = self.markers(), self.view_box.viewRect()
        # Qt cannot draw to the far points of a run that diverges.
        offsets = path - view.center().toTuple()
        path = path - offsets * (1 - 1 / np.maximum(1, np.hypot(*offsets.T) / (20 * view.height())))[:, None]
        self._path.setData(*path.T, pen=pg.mkPen(route.colour, width=1))
        self._steps.setData(*path[:MOST_DOTS].T, pen=None, brush=route.colour, size=3.5 * theme.scale)
        self._here.setData(*here[:, None], pen=pg.mkPen(now.outline), brush=now.colour, size=10 * theme.scale)
        slope = complex(*downhill)
        self._arrow.setVisible(bool(self._least_slope < abs(slope) < np.inf))
        if self._arrow.isVisible():
            outline = np.array([0, 1, 0.78 + 0.13j, 1, 0.78 - 0.13j])
            corners = complex(*here) + outline * slope / abs(slope) * ARROW_SHARE * view.height()
            self._arrow.setData(corners.real, corners.imag, pen=pg.mkPen(gradient.colour, width=2))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = self.pixel_to_data(event.position())
        if event.button() == Qt.MouseButton.LeftButton and self.view_box.viewRect().contains(point):
            self.point_clicked.emit(np.array(point.toTuple()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoomed.emit(ZOOM_STEP ** (event.angleDelta().y() / 120))
