"""Paints the neurons and the whole network in scene coordinates, for the screen and for figures."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF

from neuroloom.engine.arrays import Ints
from neuroloom.engine.formatting import format_number
from neuroloom.engine.functions.activations import ACTIVATIONS, THRESHOLD_ACTIVATIONS
from neuroloom.engine.network.geometry import NEURON_RADIUS, curve_points, neuron_glyph
from neuroloom.engine.reports.colours import Colours
from neuroloom.gui.canvas.edges import MAX_LABELLED_EDGES, layout_edge_labels, paint_edge_labels, paint_edges
from neuroloom.gui.canvas.scene import (
    NOTE_PADDING,
    NOTE_TEXT_FLAGS,
    CanvasStyle,
    CollapsedNeurons,
    EdgeLabel,
    Scene,
)
from neuroloom.gui.plots.images import diverging_colours
from neuroloom.gui.widgets.theme import theme, with_alpha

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
def glyph_path(activation: str | None) -> tuple[QPainterPath, float]:
    """Returns `neuron_glyph` as a path, and the width of its line."""
    path, glyph = QPainterPath(), neuron_glyph(activation)
    for line in glyph.lines:
        path.addPolygon(QPolygonF([QPointF(x, y) for x, y in line]))
    return path, glyph.width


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
        percent = 0 if math.isnan(wash) else round(45 * math.tanh(wash))
        painter.setBrush(QColor(colours.lit) if is_lit else _tint(percent, colours))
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
        painter.setPen(QColor(colours.on_lit if is_lit else colours.text))
        if math.isnan(written):
            _paint_inside(painter, None if is_input else neuron.activation, centre, bias, value)
        else:
            _paint_value(painter, look, box, written)
    if slot in look.warnings:
        _paint_flag(painter, look, centre, look.warnings[slot])
    if neuron_id in look.problems:
        _paint_badge(painter, look, centre, colours.error if look.problems[neuron_id] else colours.warning)


@cache
def _tint(percent: int, _colours: Colours) -> QColor:
    """Returns that much blue, or orange below zero. The theme's colours only key the cache."""
    return QColor(*diverging_colours(percent / 100).tolist())


def _paint_inside(
    painter: QPainter, activation: str | None, centre: QPointF, bias: float, value: float | None
) -> None:
    box = QRectF(centre, centre)
    if activation == "step":
        text = f"τ {format_number(-bias, 2)}"
        painter.setFont(theme.canvas_font((13 if len(text) < 5 else 10.5), bold=True))
        painter.drawText(box, CENTRED, text)
    elif activation is None and value is not None:
        text = format_number(value)
        painter.setFont(theme.canvas_font(min(17, 50 / len(text)), bold=True))
        painter.drawText(box, CENTRED, text)
    else:
        path, width = glyph_path(activation)
        painter.strokePath(
            path.translated(centre), QPen(painter.pen().color(), width, c=Qt.PenCapStyle.RoundCap)
        )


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


LONGEST_NAME_LETTERS = 20
TEXT_REACH = 260.0


class SceneText(NamedTuple):
    rect: QRectF
    text: str
    font: QFont
    colour: str


def paint_network(painter: QPainter, drawing: Scene, look: CanvasStyle) -> None:
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    labelled, slots = paint_edges(painter, drawing, look), _shown_slots(drawing, look)
    for slot in slots.tolist():
        paint_neuron(painter, drawing, look, slot)
    for block, box in zip(drawing.collapsed, drawing.collapsed_rects, strict=True):
        _paint_block(painter, drawing, look, block, box)
    drawing.edge_labels = layout_weight_labels(drawing, look, labelled) if len(labelled) else []
    paint_edge_labels(painter, look, drawing.edge_labels)
    paper = with_alpha(look.colours.canvas, 0.8)
    for text in _present_texts(drawing, look, slots):
        painter.fillRect(text.rect.adjusted(-2, 1, 2, -1), paper)
        painter.setFont(text.font)
        painter.setPen(QColor(text.colour))
        painter.drawText(text.rect, CENTRED, text.text)
    for number, (note, box) in enumerate(zip(drawing.project.notes, drawing.note_rects, strict=True)):
        is_selected = number in look.selection.notes
        painter.setPen(
            QPen(QColor(look.colours.accent), 2)
            if is_selected
            else QPen(with_alpha(look.colours.warning, 0.35), 1)
        )
        painter.setBrush(QColor(look.colours.warning_soft))
        painter.drawRoundedRect(box, 6, 6)
        painter.setFont(theme.canvas_font())
        painter.setPen(QColor(look.colours.text))
        painter.drawText(
            box.adjusted(NOTE_PADDING, NOTE_PADDING, 1 - NOTE_PADDING, 0), NOTE_TEXT_FLAGS, note.text
        )


def layout_weight_labels(drawing: Scene, look: CanvasStyle, edges: Ints) -> list[EdgeLabel]:
    def obstacles() -> list[QRectF]:
        slots = np.flatnonzero(~drawing.is_collapsed)
        neurons = [
            QRectF(x - NEURON_RADIUS, y - NEURON_RADIUS, 2 * NEURON_RADIUS, 2 * NEURON_RADIUS)
            for x, y in drawing.positions[slots]
        ]
        texts = [text.rect.adjusted(-4, 2, 4, -2) for text in _texts(drawing, look, slots)]
        return [*neurons, *texts, *drawing.collapsed_rects, *drawing.note_rects]

    return layout_edge_labels(drawing, look, edges, obstacles)


def scene_bounds(drawing: Scene, look: CanvasStyle) -> QRectF:
    """The box around everything that `paint_network` paints at this zoom."""
    box = QRectF()
    if len(drawing.positions):
        bends = curve_points(drawing.curves[drawing.is_curved], np.array([0.5])).reshape(-1, 2)
        points = np.concatenate([drawing.positions, bends])
        box = QRectF(
            QPointF(*(points.min(axis=0) - NEURON_RADIUS - 3)),
            QPointF(*(points.max(axis=0) + NEURON_RADIUS + 3)),
        )
    texts = _texts(drawing, look, np.flatnonzero(~drawing.is_collapsed))
    for other in (
        *drawing.note_rects,
        *drawing.collapsed_rects,
        *(text.rect for text in texts),
    ):
        box = box.united(other)
    return box


def _shown_slots(drawing: Scene, look: CanvasStyle) -> Ints:
    slots = (
        np.arange(len(drawing.neurons))
        if look.visible_rect is None
        else drawing.slots_in(look.visible_rect, TEXT_REACH)
    )
    return slots[~drawing.is_collapsed[slots]]


def _present_texts(drawing: Scene, look: CanvasStyle, slots: Ints) -> list[SceneText]:
    """Where names are all that is written, they are laid out once for many frames."""
    has_numbers = (
        look.circuit_outputs is not None
        or look.neuron_values is not None
        or look.annotations
        or look.layer_captions
    )
    if has_numbers or drawing.has_steps or _writes_biases(drawing, look):
        return list(_texts(drawing, look, slots))
    basis = look.zoom, look.colours, slots.tobytes()
    return drawing.cache.fetch("names", basis, lambda: list(_texts(drawing, look, slots)))


def _writes_biases(drawing: Scene, look: CanvasStyle) -> bool:
    is_small = len(drawing.edge_slots) <= MAX_LABELLED_EDGES and look.zoom > 0.4
    return is_small if look.weight_labels is None else look.weight_labels


def _texts(drawing: Scene, look: CanvasStyle, slots: Ints) -> Iterator[SceneText]:
    """Names beside inputs and outputs and above hidden neurons, and captions below, as room allows."""
    colours, name_font, small_font = look.colours, look.font(13), look.font(11.5)
    metrics, small_metrics = QFontMetricsF(name_font), QFontMetricsF(small_font)
    longest = LONGEST_NAME_LETTERS * metrics.height() * (0.62 if look.visible_rect is not None else 4)
    reach = NEURON_RADIUS + max(9, 4 / look.zoom)
    senders = drawing.cache.fetch(
        "senders", None, lambda: np.bincount(drawing.edge_slots[:, 0], None, len(drawing.neurons))
    )
    sends = senders[slots].tolist()

    def centred(words: str, x: float, y: float) -> SceneText:
        width, height = small_metrics.horizontalAdvance(words), small_metrics.height()
        return SceneText(
            QRectF(x - width / 2, y - height / 2, width, height), words, small_font, colours.muted
        )

    def remarked(words: str, x: float, y: float, above: float) -> SceneText:
        text = centred(words, x, y)._replace(colour=colours.accent)
        # The view does not refit for a remark, so one that would be cut off moves in, above its neuron.
        if (
            look.visible_rect is not None
            and 0 < (over := text.rect.right() - look.visible_rect.right()) < text.rect.width()
        ):
            text.rect.translate(-over - 2, above - text.rect.bottom())
        return text

    for slot, feeds_others in zip(slots.tolist(), sends, strict=True):
        neuron, (x, y), room = (
            drawing.neurons[slot],
            drawing.positions[slot].tolist(),
            drawing.clearance(slot),
        )
        if room < 0.8 * metrics.height():
            continue
        name = metrics.elidedText(_short_name(drawing, slot), Qt.TextElideMode.ElideMiddle, longest)
        if neuron.kind == "output" and look.circuit_outputs is not None:
            name += f" = {drawing.format_number(float(look.circuit_outputs[slot]))}"
        width, height = metrics.horizontalAdvance(name), metrics.height()
        remark = look.annotations.get(slot, "")
        if neuron.kind == "input" or (neuron.kind == "output" and not feeds_others):
            left = x - reach - width if neuron.kind == "input" else x + reach
            lines = 2 if remark and room > 1.9 * height else 1
            yield SceneText(
                QRectF(left, y - lines * height / 2, width, height), name, name_font, colours.text
            )
            if lines == 2:
                shift = (reach + small_metrics.horizontalAdvance(remark) / 2) * (1 if left > x else -1)
                yield remarked(remark, x + shift, y + height / 2, y - max(NEURON_RADIUS + 3, height))
            remark = ""
        elif neuron.kind == "output":
            yield SceneText(
                QRectF(x - width / 2, y - NEURON_RADIUS - 3 - height, width, height),
                name,
                name_font,
                colours.text,
            )
        elif name and room > 2 * NEURON_RADIUS + 2.2 * small_metrics.height() + 4 and len(slots) < 20:
            yield centred(name, x, y - NEURON_RADIUS - 1 - small_metrics.height() / 2)
        if remark:
            shift = reach + small_metrics.horizontalAdvance(remark) / 2
            yield remarked(remark, x + shift, y, y - NEURON_RADIUS - 3 - height)
        if room > 2 * NEURON_RADIUS + small_metrics.height() + 4:
            footnote = drawing.caption(slot, look.parameters) or _footnote(drawing, look, slot)
            if footnote:
                yield centred(footnote, x, y + NEURON_RADIUS + 3 + small_metrics.height() / 2)
    if look.layer_captions and look.visible_rect is not None:
        line = small_metrics.height()
        top = max(
            look.visible_rect.top() + 0.8 * line, float(drawing.positions[:, 1].min()) - NEURON_RADIUS - line
        )
        yield from (centred(words, x, top)._replace(colour=colours.text) for x, words in look.layer_captions)
    for block, box in zip(drawing.collapsed, drawing.collapsed_rects, strict=True):
        neuron, height = drawing.neurons[block.slots[0]], metrics.height()
        if block.kind == "category":
            name = metrics.elidedText(
                _category_name(drawing, look, block), Qt.TextElideMode.ElideMiddle, longest
            )
            width = metrics.horizontalAdvance(name)
            place = QRectF(box.center().x() - reach - 3 - width, box.center().y() - height / 2, width, height)
            if drawing.clearance(int(block.slots[0]), block.slots) > 0.6 * height:
                yield SceneText(place, name, name_font, colours.text)
        else:
            sort = ACTIVATIONS[neuron.activation].title if neuron.kind == "hidden" else f"{neuron.kind}s"
            words = "Pixels" if block.kind == "picture" else f"{len(block.slots):,} {sort}"
            yield centred(words, box.center().x(), box.top() - small_metrics.height() * 0.7)


def _category_name(drawing: Scene, look: CanvasStyle, block: CollapsedNeurons) -> str:
    """With the class of the row that flows through the network, if one does."""
    lit = block.slots[:0] if look.neuron_values is None else block.slots[look.neuron_values[block.slots] == 1]
    return " ".join(
        (
            drawing.neurons[lit[0]].label
            if len(lit) == 1 and "=" in drawing.neurons[lit[0]].label
            else block.name
        ).split()
    )


def _footnote(drawing: Scene, look: CanvasStyle, slot: int) -> str:
    """Wherever the weights are written: what else is needed to work a sum out from the picture."""
    neuron = drawing.neurons[slot]
    if neuron.kind == "input" or not neuron.has_bias or not _writes_biases(drawing, look):
        return ""
    bias = drawing.display_parameters(look.parameters)[drawing.plan.bias_index(drawing.plan.neuron_ids[slot])]
    return f"bias {drawing.format_number(float(bias))}"


def _short_name(drawing: Scene, slot: int) -> str:
    """An output's class is enough where several outputs share one target."""
    label = " ".join(drawing.neurons[slot].label.split())
    encoding = drawing.project.encoding
    if slot in drawing.class_indices and len(drawing.class_indices) > len(encoding.targets):
        return label.removeprefix(f"{encoding.outputs[drawing.plan.neuron_ids[slot]].target}=")
    return label


def _paint_block(
    painter: QPainter, drawing: Scene, look: CanvasStyle, block: CollapsedNeurons, box: QRectF
) -> None:
    ids = {drawing.plan.neuron_ids[slot] for slot in block.slots.tolist()}
    colours = look.colours
    rim = (
        colours.accent
        if ids & look.selection.neurons
        else colours.error
        if ids & set(look.problems)
        else colours.muted
    )
    painter.setPen(QPen(QColor(rim), max(1.6, 1.3 / look.zoom) * (1 if rim == colours.muted else 2)))
    painter.setBrush(QColor(colours.surface))
    if block.kind == "category":
        painter.drawRoundedRect(box.adjusted(-5, -3, -9, -3), 6, 6)
        painter.drawRoundedRect(box, 6, 6)
        painter.setFont(theme.canvas_font(min(24, max(14, 9 / look.zoom)), bold=True))
        painter.drawText(box, CENTRED, str(len(block.slots)))
        return
    if block.kind == "picture" and look.weight_images:
        look.weight_images.paint_inputs(painter, box)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(box)
        return
    corner = 8 if drawing.neurons[block.slots[0]].kind == "input" else box.width() / 2
    painter.drawRoundedRect(box, corner, corner)
    painter.setPen(QPen(QColor(colours.muted), max(1.4, 1 / look.zoom)))
    unit = box.width() / 26
    for row in (-3.7, -2.7, -1.7, 1.7, 2.7, 3.7):
        painter.drawEllipse(box.center() + QPointF(0, row * box.height() / 9), 7 * unit, 7 * unit)
    painter.setBrush(QColor(colours.muted))
    for offset in (-8, 0, 8):
        painter.drawEllipse(box.center() + QPointF(0, offset * unit), unit, unit)
