"""Where rows are pictures: the inputs as an image, and each first-layer neuron as a tile of its weights."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QTransform

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.insight.pixels import PixelGrid
from neuroloom.engine.model.model import Model
from neuroloom.gui.plots.shading import diverging_colours, greyscale_colours, to_qimage
from neuroloom.gui.state.insight import InspectionState
from neuroloom.gui.theme import theme

FULL_INK_DEVIATIONS = 2.5


class WeightImages:
    def __init__(self, square: PixelGrid, input_slots: Ints, model: Model, row: int | None) -> None:
        """Without a row, the inputs show the average picture."""
        self.pixel_grid, self.row = square, row
        self.input_slots = input_slots[input_slots >= 0]
        self.slots = range(
            model.schedule.generations[0].slots.start, model.schedule.generations[0].slots.stop
        )
        """The neurons that have a tile."""
        weights = square.weight_images(model, input_slots)
        with np.errstate(all="ignore"):
            sizes = np.sqrt((weights**2).mean(axis=(1, 2), keepdims=True))
            self.scaled_weights: Floats = np.clip(np.nan_to_num(weights / sizes / FULL_INK_DEVIATIONS), -1, 1)
        self.input_image: Floats = square.average if row is None else square.images(np.array([row]))[0]

    def brush(self, slot: int, box: QRectF) -> QBrush:
        """Fills any shape within the box with the neuron's tile."""
        brush, side = (
            QBrush(to_qimage(diverging_colours(self.scaled_weights[self.slots.index(slot)]))),
            self.pixel_grid.side,
        )
        brush.setTransform(QTransform(box.width() / side, 0, 0, box.height() / side, box.left(), box.top()))
        return brush

    def paint_inputs(self, painter: QPainter, box: QRectF) -> None:
        """As the largest square that fits the middle of the box."""
        side = min(box.width(), box.height())
        square = QRectF(box.center().x() - side / 2, box.center().y() - side / 2, side, side)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        painter.drawImage(square, to_qimage(greyscale_colours(self.input_image)))
        painter.setPen(QPen(QColor(theme.colours.border), 0))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(square)
        painter.restore()


def make_weight_images(insight: InspectionState, model: Model) -> WeightImages | None:
    """None unless the network reads a picture."""
    if insight.pixel_grid is None or not len(insight.pixel_slots):
        return None
    return WeightImages(insight.pixel_grid, insight.pixel_slots, model, insight.active_row)
