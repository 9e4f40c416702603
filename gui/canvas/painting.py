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
from neuroloom.engine.network.layout import MAX_LABELLED_EDGES
from neuroloom.engine.reports.colours import Colours
from neuroloom.gui.canvas.edges import layout_edge_labels, paint_edge_labels, paint_edges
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
    """Paints a rounded square for an input, and a circle for any other neuron."""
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


def paint_neuron(painter: QPainter, scene: Scene, style: CanvasStyle, slot: int) -> None:
    """Paints one neuron: its halo, its body, an output's second ring, what is inside, and warnings."""
    neuron, neuron_id, colours = scene.neurons[slot], scene.plan.neuron_ids[slot], style.colours
    centre, is_input = QPointF(*scene.positions[slot].tolist()), neuron.kind == "input"
    bias = tint_bias = 0.0
    if not is_input:
        index = scene.plan.bias_index(neuron_id)
        bias, standardised = (
            float(scene.display_parameters(style.parameters)[index]),
            float(style.parameters[index]),
        )
        tint_bias = (
            standardised if standardised * bias > 0 else 0
        )  # Like an edge's width, the tint is the standardised size.
    value = None if style.circuit_outputs is None else float(style.circuit_outputs[slot])
    is_lit = (
        value == 1
        and style.neuron_values is None
        and (is_input or neuron.activation in THRESHOLD_ACTIVATIONS)
    )
    is_selected = neuron_id in style.selection.neurons
    if slot in style.highlighted_slots:
        painter.setPen(QPen(QColor(colours.warning), 1))
        painter.setBrush(with_alpha(colours.lit, 0.75))
        paint_neuron_shape(painter, neuron.kind, centre, NEURON_RADIUS + 6)
    elif is_selected or style.hovered == neuron_id:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(with_alpha(colours.accent, 0.3 if is_selected else 0.14))
        paint_neuron_shape(painter, neuron.kind, centre, NEURON_RADIUS + 6)
    rim = theme.class_colour(scene.class_indices[slot]) if slot in scene.class_indices else colours.muted
    pixel = 1 / style.zoom
    painter.setPen(
        QPen(QColor(colours.accent if is_selected else rim), max(2.4 if is_selected else 1.6, pixel))
    )
    box = QRectF(centre.x() - NEURON_RADIUS, centre.y() - NEURON_RADIUS, 2 * NEURON_RADIUS, 2 * NEURON_RADIUS)
    shown_value = math.nan if style.neuron_values is None else float(style.neuron_values[slot])
    has_image = bool(
        style.weight_images
        and not style.activation_maps
        and style.neuron_values is None
        and slot in style.weight_images.slots
    )
    if style.activation_maps and not style.activation_maps.is_curve:
        painter.setBrush(style.activation_maps.brush(slot, box))
    elif style.weight_images and has_image:
        painter.setBrush(style.weight_images.brush(slot, box))
    else:
        is_plain = style.activation_maps or neuron.activation in THRESHOLD_ACTIVATIONS
        tint_value = shown_value if style.neuron_values is not None else 0 if is_plain else tint_bias
        percent = 0 if math.isnan(tint_value) else round(45 * math.tanh(tint_value))
        painter.setBrush(QColor(colours.lit) if is_lit else _tint(percent, colours))
    paint_neuron_shape(painter, neuron.kind, centre)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if neuron.kind == "output":
        is_filled = style.activation_maps is not None or style.neuron_values is not None
        painter.setPen(
            QPen(QColor(rim), max(3.2, 2 * pixel) if slot in scene.class_indices and not is_filled else 1.2)
        )
        paint_neuron_shape(
            painter, neuron.kind, centre, NEURON_RADIUS + 3 if is_filled else NEURON_RADIUS - 3.6
        )
    if style.activation_maps and style.activation_maps.is_curve:
        style.activation_maps.paint_curve(painter, slot, box.adjusted(6, 9, -6, -9))
    elif style.zoom > DETAIL_ZOOM and not style.activation_maps and not has_image:
        painter.setPen(QColor(colours.on_lit if is_lit else colours.text))
        if math.isnan(shown_value):
            _paint_symbol(painter, None if is_input else neuron.activation, centre, bias, value)
        else:
            _paint_value(painter, style, box, shown_value)
    if slot in style.warnings:
        _paint_warning(painter, style, centre, style.warnings[slot])
    if neuron_id in style.problems:
        _paint_problem_badge(
            painter, style, centre, colours.error if style.problems[neuron_id] else colours.warning
        )


@cache
def _tint(percent: int, _colours: Colours) -> QColor:
    """Returns that much blue, or orange below zero. The theme's colours only key the cache."""
    return QColor(*diverging_colours(percent / 100).tolist())


def _paint_symbol(
    painter: QPainter, activation: str | None, centre: QPointF, bias: float, value: float | None
) -> None:
    """Paints a step neuron's threshold, a circuit input's value, or else the glyph."""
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


def _paint_value(painter: QPainter, style: CanvasStyle, box: QRectF, value: float) -> None:
    is_small = style.zoom < 0.8
    text = format_number(round(value, 2), 2 if is_small or abs(value) >= 1e5 else 3)
    if is_small and abs(value) < 1:
        text = text.replace("0.", ".")
    painter.setFont(theme.canvas_font(min(16, 58 / max(len(text), 1)), bold=True))
    painter.drawText(box, CENTRED, text)


def _paint_warning(painter: QPainter, style: CanvasStyle, centre: QPointF, word: str) -> None:
    anchor = centre + QPointF(0, NEURON_RADIUS * 0.7)
    painter.setFont(theme.canvas_font(min(max(10.5, 9 / style.zoom), 20), bold=True))
    box = painter.boundingRect(QRectF(anchor, anchor), CENTRED, word).adjusted(-4, 0, 4, 0)
    painter.setPen(QPen(QColor(style.colours.warning), 1))
    painter.setBrush(QColor(style.colours.warning_soft))
    painter.drawRoundedRect(box, 5, 5)
    painter.drawText(box, CENTRED, word)


def _paint_problem_badge(painter: QPainter, style: CanvasStyle, centre: QPointF, colour: str) -> None:
    anchor, radius = centre + QPointF(NEURON_RADIUS, -NEURON_RADIUS) * 0.8, max(8, 6 / style.zoom)
    painter.setPen(QPen(QColor(style.colours.surface), 1.5))
    painter.setBrush(QColor(colour))
    painter.drawEllipse(anchor, radius, radius)
    painter.setFont(theme.canvas_font(radius * 1.5, bold=True))
    painter.drawText(QRectF(anchor, anchor), CENTRED, "!")


MAX_NAME_LENGTH = 20
TEXT_MARGIN = 260.0


class SceneText(NamedTuple):
    """A name or a caption, laid out in scene coordinates."""

    rect: QRectF
    text: str
    font: QFont
    colour: str


def paint_network(painter: QPainter, scene: Scene, style: CanvasStyle) -> None:
    """Paints edges, neurons, labels and notes, in that order."""
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    labelled, slots = paint_edges(painter, scene, style), _visible_slots(scene, style)
    for slot in slots.tolist():
        paint_neuron(painter, scene, style, slot)
    for collapsed, box in zip(scene.collapsed, scene.collapsed_rects, strict=True):
        _paint_collapsed(painter, scene, style, collapsed, box)
    scene.edge_labels = layout_weight_labels(scene, style, labelled) if len(labelled) else []
    paint_edge_labels(painter, style, scene.edge_labels)
    background = with_alpha(style.colours.canvas, 0.8)
    for text in _cached_texts(scene, style, slots):
        painter.fillRect(text.rect.adjusted(-2, 1, 2, -1), background)
        painter.setFont(text.font)
        painter.setPen(QColor(text.colour))
        painter.drawText(text.rect, CENTRED, text.text)
    for number, (note, box) in enumerate(zip(scene.project.notes, scene.note_rects, strict=True)):
        is_selected = number in style.selection.notes
        painter.setPen(
            QPen(QColor(style.colours.accent), 2)
            if is_selected
            else QPen(with_alpha(style.colours.warning, 0.35), 1)
        )
        painter.setBrush(QColor(style.colours.warning_soft))
        painter.drawRoundedRect(box, 6, 6)
        painter.setFont(theme.canvas_font())
        painter.setPen(QColor(style.colours.text))
        painter.drawText(
            box.adjusted(NOTE_PADDING, NOTE_PADDING, 1 - NOTE_PADDING, 0), NOTE_TEXT_FLAGS, note.text
        )


def layout_weight_labels(scene: Scene, style: CanvasStyle, edges: Ints) -> list[EdgeLabel]:
    """Returns the labels of these edges, clear of neurons, names and notes."""

    def obstacles() -> list[QRectF]:
        slots = np.flatnonzero(~scene.is_collapsed)
        neurons = [
            QRectF(x - NEURON_RADIUS, y - NEURON_RADIUS, 2 * NEURON_RADIUS, 2 * NEURON_RADIUS)
            for x, y in scene.positions[slots]
        ]
        texts = [text.rect.adjusted(-4, 2, 4, -2) for text in _layout_texts(scene, style, slots)]
        return [*neurons, *texts, *scene.collapsed_rects, *scene.note_rects]

    return layout_edge_labels(scene, style, edges, obstacles)


def scene_bounds(scene: Scene, style: CanvasStyle) -> QRectF:
    """Returns the box around everything that `paint_network` paints at this zoom."""
    box = QRectF()
    if len(scene.positions):
        bends = curve_points(scene.curves[scene.is_curved], np.array([0.5])).reshape(-1, 2)
        points = np.concatenate([scene.positions, bends])
        box = QRectF(
            QPointF(*(points.min(axis=0) - NEURON_RADIUS - 3)),
            QPointF(*(points.max(axis=0) + NEURON_RADIUS + 3)),
        )
    texts = _layout_texts(scene, style, np.flatnonzero(~scene.is_collapsed))
    for other in (
        *scene.note_rects,
        *scene.collapsed_rects,
        *(text.rect for text in texts),
    ):
        box = box.united(other)
    return box


def _visible_slots(scene: Scene, style: CanvasStyle) -> Ints:
    slots = (
        np.arange(len(scene.neurons))
        if style.visible_rect is None
        else scene.slots_in(style.visible_rect, TEXT_MARGIN)
    )
    return slots[~scene.is_collapsed[slots]]


def _cached_texts(scene: Scene, style: CanvasStyle, slots: Ints) -> list[SceneText]:
    """Returns `_layout_texts`, which is kept between frames if it holds no numbers."""
    has_numbers = (
        style.circuit_outputs is not None
        or style.neuron_values is not None
        or style.annotations
        or style.layer_captions
    )
    if has_numbers or scene.has_steps or _writes_biases(scene, style):
        return list(_layout_texts(scene, style, slots))
    key = style.zoom, style.colours, slots.tobytes()
    return scene.cache.fetch("names", key, lambda: list(_layout_texts(scene, style, slots)))


def _writes_biases(scene: Scene, style: CanvasStyle) -> bool:
    is_small = len(scene.edge_slots) <= MAX_LABELLED_EDGES and style.zoom > 0.4
    return is_small if style.weight_labels is None else style.weight_labels


def _layout_texts(scene: Scene, style: CanvasStyle, slots: Ints) -> Iterator[SceneText]:
    """Yields names beside inputs and outputs and above hidden neurons, and captions below, as room allows."""
    colours, name_font, small_font = style.colours, style.font(13), style.font(11.5)
    metrics, small_metrics = QFontMetricsF(name_font), QFontMetricsF(small_font)
    max_width = MAX_NAME_LENGTH * metrics.height() * (0.62 if style.visible_rect is not None else 4)
    offset = NEURON_RADIUS + max(9, 4 / style.zoom)
    out_degrees = scene.cache.fetch(
        "out degrees", None, lambda: np.bincount(scene.edge_slots[:, 0], None, len(scene.neurons))
    )
    sends = out_degrees[slots].tolist()

    def centred(words: str, x: float, y: float) -> SceneText:
        width, height = small_metrics.horizontalAdvance(words), small_metrics.height()
        return SceneText(
            QRectF(x - width / 2, y - height / 2, width, height), words, small_font, colours.muted
        )

    def annotated(words: str, x: float, y: float, above: float) -> SceneText:
        text = centred(words, x, y)._replace(colour=colours.accent)
        # The view does not refit for an annotation, so one that would be cut off moves in, above its neuron.
        if (
            style.visible_rect is not None
            and 0 < (over := text.rect.right() - style.visible_rect.right()) < text.rect.width()
        ):
            text.rect.translate(-over - 2, above - text.rect.bottom())
        return text

    for slot, feeds_others in zip(slots.tolist(), sends, strict=True):
        neuron, (x, y), clearance = (
            scene.neurons[slot],
            scene.positions[slot].tolist(),
            scene.clearance(slot),
        )
        if clearance < 0.8 * metrics.height():
            continue
        name = metrics.elidedText(_short_name(scene, slot), Qt.TextElideMode.ElideMiddle, max_width)
        if neuron.kind == "output" and style.circuit_outputs is not None:
            name += f" = {scene.format_number(float(style.circuit_outputs[slot]))}"
        width, height = metrics.horizontalAdvance(name), metrics.height()
        annotation = style.annotations.get(slot, "")
        if neuron.kind == "input" or (neuron.kind == "output" and not feeds_others):
            left = x - offset - width if neuron.kind == "input" else x + offset
            lines = 2 if annotation and clearance > 1.9 * height else 1
            yield SceneText(
                QRectF(left, y - lines * height / 2, width, height), name, name_font, colours.text
            )
            if lines == 2:
                shift = (offset + small_metrics.horizontalAdvance(annotation) / 2) * (1 if left > x else -1)
                yield annotated(annotation, x + shift, y + height / 2, y - max(NEURON_RADIUS + 3, height))
            annotation = ""
        elif neuron.kind == "output":
            yield SceneText(
                QRectF(x - width / 2, y - NEURON_RADIUS - 3 - height, width, height),
                name,
                name_font,
                colours.text,
            )
        elif name and clearance > 2 * NEURON_RADIUS + 2.2 * small_metrics.height() + 4 and len(slots) < 20:
            yield centred(name, x, y - NEURON_RADIUS - 1 - small_metrics.height() / 2)
        if annotation:
            shift = offset + small_metrics.horizontalAdvance(annotation) / 2
            yield annotated(annotation, x + shift, y, y - NEURON_RADIUS - 3 - height)
        if clearance > 2 * NEURON_RADIUS + small_metrics.height() + 4:
            caption = scene.caption(slot, style.parameters) or _bias_caption(scene, style, slot)
            if caption:
                yield centred(caption, x, y + NEURON_RADIUS + 3 + small_metrics.height() / 2)
    if style.layer_captions and style.visible_rect is not None:
        line = small_metrics.height()
        top = max(
            style.visible_rect.top() + 0.8 * line, float(scene.positions[:, 1].min()) - NEURON_RADIUS - line
        )
        yield from (centred(words, x, top)._replace(colour=colours.text) for x, words in style.layer_captions)
    for collapsed, box in zip(scene.collapsed, scene.collapsed_rects, strict=True):
        neuron, height = scene.neurons[collapsed.slots[0]], metrics.height()
        if collapsed.kind == "category":
            name = metrics.elidedText(
                _category_name(scene, style, collapsed), Qt.TextElideMode.ElideMiddle, max_width
            )
            width = metrics.horizontalAdvance(name)
            place = QRectF(
                box.center().x() - offset - 3 - width, box.center().y() - height / 2, width, height
            )
            if scene.clearance(int(collapsed.slots[0]), collapsed.slots) > 0.6 * height:
                yield SceneText(place, name, name_font, colours.text)
        else:
            kind = ACTIVATIONS[neuron.activation].title if neuron.kind == "hidden" else f"{neuron.kind}s"
            words = "Pixels" if collapsed.kind == "picture" else f"{len(collapsed.slots):,} {kind}"
            yield centred(words, box.center().x(), box.top() - small_metrics.height() * 0.7)


def _category_name(scene: Scene, style: CanvasStyle, collapsed: CollapsedNeurons) -> str:
    """Returns the category's name, or while a row is inspected the name of its active input."""
    active = (
        collapsed.slots[:0]
        if style.neuron_values is None
        else collapsed.slots[style.neuron_values[collapsed.slots] == 1]
    )
    return " ".join(
        (
            scene.neurons[active[0]].label
            if len(active) == 1 and "=" in scene.neurons[active[0]].label
            else collapsed.name
        ).split()
    )


def _bias_caption(scene: Scene, style: CanvasStyle, slot: int) -> str:
    """Returns the bias as text wherever weights are written, so that a sum can be worked out by eye."""
    neuron = scene.neurons[slot]
    if neuron.kind == "input" or not neuron.has_bias or not _writes_biases(scene, style):
        return ""
    bias = scene.display_parameters(style.parameters)[scene.plan.bias_index(scene.plan.neuron_ids[slot])]
    return f"bias {scene.format_number(float(bias))}"


def _short_name(scene: Scene, slot: int) -> str:
    """Returns the neuron's name, or only its class where several outputs share one target."""
    label = " ".join(scene.neurons[slot].label.split())
    encoding = scene.project.encoding
    if slot in scene.class_indices and len(scene.class_indices) > len(encoding.targets):
        return label.removeprefix(f"{encoding.outputs[scene.plan.neuron_ids[slot]].target}=")
    return label


def _paint_collapsed(
    painter: QPainter, scene: Scene, style: CanvasStyle, collapsed: CollapsedNeurons, box: QRectF
) -> None:
    ids = {scene.plan.neuron_ids[slot] for slot in collapsed.slots.tolist()}
    colours = style.colours
    rim = (
        colours.accent
        if ids & style.selection.neurons
        else colours.error
        if ids & set(style.problems)
        else colours.muted
    )
    painter.setPen(QPen(QColor(rim), max(1.6, 1.3 / style.zoom) * (1 if rim == colours.muted else 2)))
    painter.setBrush(QColor(colours.surface))
    if collapsed.kind == "category":
        painter.drawRoundedRect(box.adjusted(-5, -3, -9, -3), 6, 6)
        painter.drawRoundedRect(box, 6, 6)
        painter.setFont(theme.canvas_font(min(24, max(14, 9 / style.zoom)), bold=True))
        painter.drawText(box, CENTRED, str(len(collapsed.slots)))
        return
    if collapsed.kind == "picture" and style.weight_images:
        style.weight_images.paint_inputs(painter, box)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(box)
        return
    corner = 8 if scene.neurons[collapsed.slots[0]].kind == "input" else box.width() / 2
    painter.drawRoundedRect(box, corner, corner)
    painter.setPen(QPen(QColor(colours.muted), max(1.4, 1 / style.zoom)))
    unit = box.width() / 26
    for row in (-3.7, -2.7, -1.7, 1.7, 2.7, 3.7):
        painter.drawEllipse(box.center() + QPointF(0, row * box.height() / 9), 7 * unit, 7 * unit)
    painter.setBrush(QColor(colours.muted))
    for offset in (-8, 0, 8):
        painter.drawEllipse(box.center() + QPointF(0, offset * unit), unit, unit)
