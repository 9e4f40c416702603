"""Paints one neuron. Inputs are squares, hidden neurons circles, and outputs double circles."""

import math
from functools import cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from neuroloom.engine.compute.activations import ACTIVATIONS
from neuroloom.engine.words import short_number
from neuroloom.gui.canvas.drawing import Drawing
from neuroloom.gui.canvas.look import Look
from neuroloom.gui.canvas.routing import RADIUS
from neuroloom.gui.theme import theme, tint

CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip
DETAIL_ZOOM = 0.3


def paint_shape(painter: QPainter, kind: str, centre: QPointF, radius: float = RADIUS) -> None:
    if kind == "input":
        half = radius * 0.9
        painter.drawRoundedRect(
            QRectF(centre.x() - half, centre.y() - half, 2 * half, 2 * half), half / 3, half / 3
        )
    else:
        painter.drawEllipse(centre, radius, radius)


@cache
def activation_curve(name: str) -> QPolygonF:
    """The function's graph, to fit a neuron."""
    z = np.linspace(-4, 4, 33)
    values = ACTIVATIONS[name].apply(np.c_[z, np.zeros_like(z)])[:, 0]
    if name == "leaky_relu":
        values = np.maximum(values, z / 4)  # A slope of 0.01 would look like ReLU's.
    heights = (values - values.min()) / np.ptp(values)
    return QPolygonF(
        [QPointF(x * 2.5, 6.5 - 13 * height) for x, height in zip(z.tolist(), heights.tolist(), strict=True)]
    )


def paint_neuron(painter: QPainter, drawing: Drawing, look: Look, slot: int) -> None:
    neuron, neuron_id, colours = drawing.neurons[slot], drawing.plan.neuron_ids[slot], look.colours
    centre, is_input = QPointF(*drawing.places[slot].tolist()), neuron.kind == "input"
    bias = 0.0 if is_input else float(look.parameters[drawing.plan.bias_index(neuron_id)])
    value = None if look.signals is None else float(look.signals[slot])
    is_lit = value == 1 and (is_input or neuron.activation == "step")
    is_selected = neuron_id in look.selection.neurons
    if is_selected or look.hovered == neuron_id:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tint(colours.accent, 0.3 if is_selected else 0.14))
        paint_shape(painter, neuron.kind, centre, RADIUS + 6)
    rim = theme.class_colour(drawing.classes[slot]) if slot in drawing.classes else colours.muted
    painter.setPen(QPen(QColor(colours.accent if is_selected else rim), 2.4 if is_selected else 1.6))
    painter.setBrush(QColor(colours.lit if is_lit else colours.surface))
    paint_shape(painter, neuron.kind, centre)
    if bias and neuron.activation != "step":
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(
            tint(colours.positive if bias > 0 else colours.negative, 0.45 * math.tanh(abs(bias)))
        )
        paint_shape(painter, neuron.kind, centre, RADIUS - 1)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if neuron.kind == "output":
        painter.setPen(QPen(QColor(rim), 3.2 if slot in drawing.classes else 1.2))
        paint_shape(painter, neuron.kind, centre, RADIUS - 3.6)
    if look.zoom > DETAIL_ZOOM:
        painter.setPen(
            QPen(QColor(colours.on_lit if is_lit else colours.text), 1.7, c=Qt.PenCapStyle.RoundCap)
        )
        _paint_inside(painter, neuron.activation if not is_input else "", centre, bias, value)
    if neuron_id in look.problems:
        _paint_badge(painter, look, centre, colours.error if look.problems[neuron_id] else colours.warning)


def _paint_inside(
    painter: QPainter, activation: str, centre: QPointF, bias: float, value: float | None
) -> None:
    box = QRectF(centre, centre)
    if activation == "step":
        text = f"τ {short_number(-bias, 2)}"
        painter.setFont(theme.font((13 if len(text) < 5 else 10.5) / theme.scale, bold=True))
        painter.drawText(box, CENTRED, text)
    elif activation == "softmax":
        for offset, height in ((-6, 5), (0, 14), (6, 8)):
            bar = QRectF(centre.x() + offset - 1.8, centre.y() + 7 - height, 3.6, height)
            painter.fillRect(bar, painter.pen().color())
    elif activation:
        painter.drawPolyline(activation_curve(activation).translated(centre))
    elif value is not None:
        painter.setFont(theme.font(17 / theme.scale, bold=True))
        painter.drawText(box, CENTRED, short_number(value, 2))
    else:
        painter.drawLine(centre + QPointF(-6, 0), centre + QPointF(6, 0))
        painter.drawPolyline([centre + QPointF(2, -4), centre + QPointF(6, 0), centre + QPointF(2, 4)])


def _paint_badge(painter: QPainter, look: Look, centre: QPointF, colour: str) -> None:
    spot, radius = centre + QPointF(RADIUS, -RADIUS) * 0.8, max(8, 6 / look.zoom)
    painter.setPen(QPen(QColor(look.colours.surface), 1.5))
    painter.setBrush(QColor(colour))
    painter.drawEllipse(spot, radius, radius)
    painter.setFont(theme.font(radius * 1.5 / theme.scale, bold=True))
    painter.drawText(QRectF(spot, spot), CENTRED, "!")
