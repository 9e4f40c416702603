"""A pad to draw a picture on, for the network to read."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from neuroloom.engine.arrays import Floats
from neuroloom.engine.insight.pixels import PixelGrid
from neuroloom.gui.plots.shading import greyscale_colours, to_qimage
from neuroloom.gui.theme import theme

THINNEST_PEN = 0.75
PEN_SHARE = 1 / 22
"""Half the pen's width: in pixels at least, and otherwise as a share of the side."""


class DrawingPad(QWidget):
    edited = Signal()
    """The user has changed the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.pixel_grid: PixelGrid | None = None
        self.image: Floats = np.zeros((1, 1))
        self._last: Floats = np.zeros(2)
        self.setAccessibleName("Drawing pad")
        self.setToolTip("Drag to draw. The right button erases.")
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(72, 72)

    def sizeHint(self) -> QSize:
        return QSize(170, 170)

    def set_pixel_grid(self, square: PixelGrid) -> None:
        """The drawing stays while its size does."""
        self.pixel_grid = square
        if self.image.shape != (square.side, square.side):
            self.set_image(np.zeros((square.side, square.side)))

    def set_image(self, picture: Floats) -> None:
        self.image = picture
        self.update()

    def set_row(self, row: int) -> None:
        assert self.pixel_grid is not None
        self.set_image(self.pixel_grid.images(np.array([row]))[0])

    def clear(self) -> None:
        self.set_image(np.zeros_like(self.image))
        self.edited.emit()

    def values(self) -> dict[str, float]:
        """The picture as cells in the table's own units, by column."""
        return self.pixel_grid.from_image(self.image) if self.pixel_grid else {}

    def image_rect(self) -> QRectF:
        side = min(self.width(), self.height()) - 2
        return QRectF((self.width() - side) // 2, 1, side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawImage(self.image_rect(), to_qimage(greyscale_colours(self.image)))
            painter.setPen(QColor(theme.colours.faint))
            painter.drawRect(self.image_rect())
            if not self.image.any():
                painter.setPen(QColor(theme.colours.muted))
                painter.drawText(self.image_rect(), Qt.AlignmentFlag.AlignCenter, "Draw here")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = self._place(event.position())
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        start, self._last = self._last, self._place(event.position())
        cover = stroke_coverage(len(self.image), start, self._last)
        erases = event.buttons() & Qt.MouseButton.RightButton
        self.set_image(np.minimum(self.image, 1 - cover) if erases else np.maximum(self.image, cover))
        self.edited.emit()

    def _place(self, point: QPointF) -> Floats:
        paper = self.image_rect()
        return np.array(((point - paper.topLeft()) / paper.width() * len(self.image)).toTuple())


def stroke_coverage(side: int, start: Floats, end: Floats) -> Floats:
    """How much of each pixel a soft round pen covers, between two places given as x and y in pixels."""
    offsets = np.dstack(np.meshgrid(np.arange(side), np.arange(side))) + 0.5 - start
    step = end - start
    along = np.clip(offsets @ step / (step @ step or 1), 0, 1)
    distances = np.linalg.norm(offsets - along[..., None] * step, axis=2)
    cover: Floats = np.clip(max(THINNEST_PEN, PEN_SHARE * side) + 0.5 - distances, 0, 1)
    return cover
