"""Paints edges: colour for the sign, width for the size, an arrowhead for the direction."""

from functools import lru_cache

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFontMetricsF, QPainter, QPainterPath, QPen

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.words import short_number
from neuroloom.gui.canvas.drawing import Drawing
from neuroloom.gui.canvas.look import Look
from neuroloom.gui.canvas.routing import RADIUS, curve_points
from neuroloom.gui.theme import tint

MOST_DETAILED = 320
"""Past this many visible edges they become hairlines, batched by colour: wide lines cost far more."""
MOST_SMOOTH = 1500
MOST_HAIRLINES = 7000
"""Past this many, only the strongest are drawn."""
MOST_LABELLED = 24
SHADES = 4
LABEL_PLACES = np.array([0.68, 0.58, 0.78, 0.42, 0.32, 0.22, 0.5, 0.86, 0.14, 0.73, 0.63, 0.37, 0.27])


def paint_edges(painter: QPainter, drawing: Drawing, look: Look) -> None:
    plan = drawing.plan
    shown = np.arange(len(plan.links)) if look.visible is None else drawing.edges_in(look.visible)
    if not len(shown):
        return
    sizes = np.abs(look.parameters[: len(plan.links)])
    rank = round(0.98 * (len(shown) - 1))
    strong = max(1.5 if drawing.has_steps else 0.5, float(np.partition(sizes[shown], rank)[rank]))
    if look.edges_in_play is not None and look.edge_values is not None:
        strong = float(sizes[look.edges_in_play].max(initial=0)) or 1
    strengths = np.minimum(sizes / strong, 1) if look.strengths is None else look.strengths
    chosen = _chosen(drawing, look)
    forward = chosen | np.isin(drawing.ends, [plan.slot_of[i] for i in look.selection.neurons]).any(axis=1)
    fades = bool(look.selection.neurons) and len(shown) > 12
    if look.edges_in_play is not None:
        forward, fades = np.isin(np.arange(len(sizes)), look.edges_in_play), True
        strengths = np.where(forward, strengths, 0.2)
    is_even = len(shown) <= MOST_LABELLED and look.strengths is None
    opacity = 0.8 if is_even else 0.22 + 0.68 * strengths
    opacities = np.where(forward, 0.95, opacity * (0.22 if fades else 1))
    if look.signals is not None and drawing.has_steps:
        opacities = np.where((look.signals[drawing.ends[:, 0]] > 0) | chosen, 1.0, 0.38)
    widths = (0.7 + 3.0 * strengths) * (1.0 if len(shown) <= 60 else 0.78) * max(1, 0.6 / look.zoom)
    budget = MOST_DETAILED if look.visible is not None else MOST_HAIRLINES
    for group in (shown[~forward[shown]], shown[forward[shown]]):
        if len(group) > budget:
            _paint_hairlines(painter, drawing, look, group, strengths[group], opacities[group])
        elif len(group):
            edges = group[np.argsort(sizes[group])]
            _paint_arrows(painter, drawing, look, edges, widths[edges], opacities[edges], chosen[edges])
    if look.edges_in_play is not None:
        _paint_labels(painter, drawing, look, look.edges_in_play[: 2 * MOST_LABELLED])
    elif look.weight_labels or (
        look.weight_labels is None and len(shown) <= MOST_LABELLED and look.zoom > 0.5
    ):
        _paint_labels(painter, drawing, look, shown[np.argsort(~forward[shown], kind="stable")][:budget])
    elif look.weight_labels is None and 0 < forward.sum() <= 2 * MOST_LABELLED:
        _paint_labels(painter, drawing, look, np.flatnonzero(forward))


def _chosen(drawing: Drawing, look: Look) -> Bools:
    links = look.selection.links | ({look.hovered} if isinstance(look.hovered, tuple) else set())
    if not links:
        return np.zeros(len(drawing.ends), bool)
    slot_of, size = drawing.plan.slot_of, len(drawing.neurons)
    return np.isin(
        drawing.ends @ (size, 1), [slot_of[source] * size + slot_of[target] for source, target in links]
    )


def _colour(look: Look, weight: float) -> str:
    return (
        look.colours.positive if weight > 0 else look.colours.negative if weight < 0 else look.colours.faint
    )


@lru_cache(maxsize=4096)
def _inks(colour: str, opacity: float, width: float, frozen: bool, negative: bool) -> tuple[QPen, QBrush]:
    """Making a pen takes longer than drawing with it."""
    brush = QBrush(tint(colour, opacity))
    pen = QPen(brush, width, c=Qt.PenCapStyle.FlatCap)
    if frozen:
        pen.setDashPattern([1, 1])
    elif negative:
        # Colour is never the only sign of a negative weight.
        pen.setDashPattern([16 / width, 2.5 / width])
    return pen, brush


def _paint_arrows(
    painter: QPainter,
    drawing: Drawing,
    look: Look,
    edges: Ints,
    widths: Floats,
    opacities: Floats,
    chosen: Bools,
) -> None:
    starts, controls, tips = drawing.curves[edges].transpose(1, 0, 2)
    headings = tips - controls
    headings *= ((4.5 + 1.9 * widths) / np.maximum(np.hypot(*headings.T), 1e-9))[:, None]
    bases, wings = tips - headings, headings[:, ::-1] * (0.42, -0.42)
    outlines = np.c_[starts, bases, controls, tips, bases + wings, bases - wings]
    weights, no_pen = look.parameters[edges], QPen(Qt.PenStyle.NoPen)
    columns = weights, (opacities * 32).round() / 32, widths.round(1), ~drawing.plan.trainable[edges]
    rows = zip(*(one.tolist() for one in (outlines, drawing.is_bent[edges], chosen, *columns)), strict=True)
    for xy, is_bent, is_chosen, weight, opacity, width, frozen in rows:
        pen, brush = _inks(_colour(look, weight), opacity, width, frozen, weight < 0)
        if is_bent or is_chosen:
            path = QPainterPath(QPointF(*xy[:2]))
            path.quadTo(*xy[4:6], *xy[2:4])
            if is_chosen:
                glow = QPen(tint(look.colours.accent, 0.28), width + 7, c=Qt.PenCapStyle.RoundCap)
                painter.strokePath(path, glow)
            painter.strokePath(path, pen)
        else:
            painter.setPen(pen)
            painter.drawLine(QLineF(*xy[:4]))
        painter.setPen(no_pen)
        painter.setBrush(brush)
        painter.drawConvexPolygon([QPointF(*xy[6:8]), QPointF(*xy[8:10]), QPointF(*xy[10:])])


def _paint_hairlines(
    painter: QPainter, drawing: Drawing, look: Look, edges: Ints, strengths: Floats, opacities: Floats
) -> None:
    if len(edges) > MOST_HAIRLINES:
        strongest = np.argpartition(-np.abs(look.parameters[edges]), MOST_HAIRLINES)[:MOST_HAIRLINES]
        edges, strengths, opacities = edges[strongest], strengths[strongest], opacities[strongest]
    shades = np.minimum((strengths * SHADES).astype(int), SHADES - 1)
    is_positive, paper = look.parameters[edges] >= 0, QColor(look.colours.canvas)
    lines, ends = PrimitiveArray(QLineF, 4), drawing.curves[edges, ::2].reshape(-1, 4)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(edges) <= MOST_SMOOTH or look.visible is None)
    for shade in range(SHADES):
        for sign, colour in ((False, look.colours.negative), (True, look.colours.positive)):
            batch = (shades == shade) & (is_positive == sign)
            if batch.any():
                # Mixed with the paper beforehand, because opaque lines are much quicker to draw.
                share = float(opacities[batch].mean()) * (shade + 2) / (SHADES + 1)
                mixed = share * np.array(QColor(colour).getRgbF()) + (1 - share) * np.array(paper.getRgbF())
                painter.setPen(QPen(QColor.fromRgbF(*mixed[:3].tolist()), 0))
                lines.resize(int(batch.sum()))
                lines.ndarray()[:] = ends[batch]
                painter.drawLines(*lines.drawargs())
    painter.restore()


def _paint_labels(painter: QPainter, drawing: Drawing, look: Look, edges: Ints) -> None:
    """Each number takes the first place along its edge that is free."""
    font = look.font(11.5, bold=True)
    metrics = QFontMetricsF(font)
    painter.setFont(font)
    taken: list[QRectF] = []
    places = curve_points(drawing.curves[edges], LABEL_PLACES)
    for edge, candidates in zip(edges.tolist(), places.tolist(), strict=True):
        weight = float(look.parameters[edge])
        text = short_number(weight, 3 if abs(weight) >= 1 or len(edges) <= MOST_LABELLED else 2)
        width, height = metrics.horizontalAdvance(text) + 8, metrics.height()
        boxes = [QRectF(x - width / 2, y - height / 2, width, height) for x, y in candidates]
        free = (
            b for b in boxes if not any(map(b.intersects, taken)) and not len(drawing.slots_in(b, RADIUS))
        )
        box = next(free, boxes[0] if look.weight_labels else None)
        if box is not None:
            taken.append(box)
            painter.setPen(QPen(tint(_colour(look, weight), 0.6), 1))
            painter.setBrush(QColor(look.colours.surface))
            painter.drawRoundedRect(box, height / 2.6, height / 2.6)
            painter.setPen(QColor(look.colours.text))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
