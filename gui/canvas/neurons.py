"""Paints one neuron. Inputs are squares, hidden neurons circles, and outputs double circles."""

import math
from functools import cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from neuroloom.engine.functions.activations import ACTIVATIONS, THRESHOLD_ACTIVATIONS
from neuroloom.engine.network.routing import NEURON_RADIUS
from neuroloom.engine.words import format_number
from neuroloom.gui.canvas.drawing import Scene
from neuroloom.gui.canvas.look import CanvasStyle
from neuroloom.gui.theme import theme, with_alpha

CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip
DETAIL_ZOOM = 0.3


def paint_neuron_shape(painter: QPainter, kind: str, centre: QPointF, radius: float = NEURON_RADIUS) -> None:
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


def paint_neuron(painter: QPainter, drawing: Scene, look: CanvasStyle, slot: int) -> None:
    neuron, neuron_id, colours = drawing.neurons[slot], drawing.plan.neuron_ids[slot], look.colours
    centre, is_input = QPointF(*drawing.positions[slot].tolist()), neuron.kind == "input"
    bias = lean = 0.0
    if not is_input:
        index = drawing.plan.bias_index(neuron_id)
        bias, stored = (
            float(drawing.display_parameters(look.parameters)[index]),
            float(look.parameters[index]),
        )
        lean = stored if stored * bias > 0 else 0  # Like an edge's width, the tint is the standardised size.
    value = None if look.circuit_outputs is None else float(look.circuit_outputs[slot])
    is_lit = (
        value == 1 and look.neuron_values is None and (is_input or neuron.activation in THRESHOLD_ACTIVATIONS)
    )
    is_selected = neuron_id in look.selection.neurons
    if slot in look.highlighted_slots:
        painter.setPen(QPen(QColor(colours.warning), 1))
        painter.setBrush(with_alpha(colours.lit, 0.75))
        paint_neuron_shape(painter, neuron.kind, centre, NEURON_RADIUS + 6)
    elif is_selected or look.hovered == neuron_id:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(with_alpha(colours.accent, 0.3 if is_selected else 0.14))
        paint_neuron_shape(painter, neuron.kind, centre, NEURON_RADIUS + 6)
    rim = theme.class_colour(drawing.class_indices[slot]) if slot in drawing.class_indices else colours.muted
    pixel = 1 / look.zoom
    painter.setPen(
        QPen(QColor(colours.accent if is_selected else rim), max(2.4 if is_selected else 1.6, pixel))
    )
    box = QRectF(centre.x() - NEURON_RADIUS, centre.y() - NEURON_RADIUS, 2 * NEURON_RADIUS, 2 * NEURON_RADIUS)
    written = math.nan if look.neuron_values is None else float(look.neuron_values[slot])
    is_tile = bool(
        look.weight_images
        and not look.activation_maps
        and look.neuron_values is None
        and slot in look.weight_images.slots
    )
    if look.activation_maps and not look.activation_maps.is_curve:
        painter.setBrush(look.activation_maps.brush(slot, box))
    elif look.weight_images and is_tile:
        painter.setBrush(look.weight_images.brush(slot, box))
    else:
        is_plain = look.activation_maps or neuron.activation in THRESHOLD_ACTIVATIONS
        wash = written if look.neuron_values is not None else 0 if is_plain else lean
        painter.setBrush(QColor(colours.lit) if is_lit else _washed(look, wash))
    paint_neuron_shape(painter, neuron.kind, centre)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if neuron.kind == "output":
        is_filled = look.activation_maps is not None or look.neuron_values is not None
        painter.setPen(
            QPen(QColor(rim), max(3.2, 2 * pixel) if slot in drawing.class_indices and not is_filled else 1.2)
        )
        paint_neuron_shape(
            painter, neuron.kind, centre, NEURON_RADIUS + 3 if is_filled else NEURON_RADIUS - 3.6
        )
    if look.activation_maps and look.activation_maps.is_curve:
        look.activation_maps.paint_curve(painter, slot, box.adjusted(6, 9, -6, -9))
    elif look.zoom > DETAIL_ZOOM and not look.activation_maps and not is_tile:
        painter.setPen(
            QPen(QColor(colours.on_lit if is_lit else colours.text), 1.7, c=Qt.PenCapStyle.RoundCap)
        )
        if math.isnan(written):
            _paint_inside(painter, neuron.activation if not is_input else "", centre, bias, value)
        else:
            _paint_value(painter, look, box, written)
    if slot in look.warnings:
        _paint_flag(painter, look, centre, look.warnings[slot])
    if neuron_id in look.problems:
        _paint_badge(painter, look, centre, colours.error if look.problems[neuron_id] else colours.warning)


def _washed(look: CanvasStyle, value: float) -> QColor:
    paper, ink = (
        QColor(look.colours.surface),
        QColor(look.colours.positive if value > 0 else look.colours.negative),
    )
    share = 0.45 * math.tanh(abs(value)) if abs(value) > 0 else 0.0
    parts = (QColor.redF, QColor.greenF, QColor.blueF)
    return QColor.fromRgbF(*(part(paper) + share * (part(ink) - part(paper)) for part in parts))


def _paint_inside(
    painter: QPainter, activation: str, centre: QPointF, bias: float, value: float | None
) -> None:
    box = QRectF(centre, centre)
    if activation == "step":
        text = f"τ {format_number(-bias, 2)}"
        painter.setFont(theme.canvas_font((13 if len(text) < 5 else 10.5), bold=True))
        painter.drawText(box, CENTRED, text)
    elif activation == "softmax":
        for offset, height in ((-6, 5), (0, 14), (6, 8)):
            bar = QRectF(centre.x() + offset - 1.8, centre.y() + 7 - height, 3.6, height)
            painter.fillRect(bar, painter.pen().color())
    elif activation:
        painter.drawPolyline(activation_curve(activation).translated(centre))
    elif value is not None:
        text = format_number(value)
        painter.setFont(theme.canvas_font(min(17, 50 / len(text)), bold=True))
        painter.drawText(box, CENTRED, text)
    else:
        painter.drawLine(centre + QPointF(-6, 0), centre + QPointF(6, 0))
        painter.drawPolyline([centre + QPointF(2, -4), centre + QPointF(6, 0), centre + QPointF(2, 4)])


def _paint_value(painter: QPainter, look: CanvasStyle, box: QRectF, value: float) -> None:
    is_small = look.zoom < 0.8
    text = format_number(round(value, 2), 2 if is_small or abs(value) >= 1e5 else 3)
    if is_small and abs(value) < 1:
        text = text.replace("0.", ".")
    painter.setFont(theme.canvas_font(min(16, 58 / max(len(text), 1)), bold=True))
    painter.drawText(box, CENTRED, text)


def _paint_flag(painter: QPainter, look: CanvasStyle, centre: QPointF, word: str) -> None:
    spot = centre + QPointF(0, NEURON_RADIUS * 0.7)
    painter.setFont(theme.canvas_font(min(max(10.5, 9 / look.zoom), 20), bold=True))
    box = painter.boundingRect(QRectF(spot, spot), CENTRED, word).adjusted(-4, 0, 4, 0)
    painter.setPen(QPen(QColor(look.colours.warning), 1))
    painter.setBrush(QColor(look.colours.warning_soft))
    painter.drawRoundedRect(box, 5, 5)
    painter.drawText(box, CENTRED, word)


def _paint_badge(painter: QPainter, look: CanvasStyle, centre: QPointF, colour: str) -> None:
    spot, radius = centre + QPointF(NEURON_RADIUS, -NEURON_RADIUS) * 0.8, max(8, 6 / look.zoom)
    painter.setPen(QPen(QColor(look.colours.surface), 1.5))
    painter.setBrush(QColor(colour))
    painter.drawEllipse(spot, radius, radius)
    painter.setFont(theme.canvas_font(radius * 1.5, bold=True))
    painter.drawText(QRectF(spot, spot), CENTRED, "!")
