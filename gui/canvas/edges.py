"""Paints edges (colour for the sign, width for the size) and places their weight labels."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.network import geometry
from neuroloom.engine.network.layout import MAX_LABELLED_EDGES as MAX_LABELLED_EDGES
from neuroloom.gui.canvas.scene import CanvasStyle, EdgeLabel, Scene
from neuroloom.gui.widgets.theme import with_alpha

MAX_DETAILED_EDGES = 320
"""Past this many visible edges only the strong paths are drawn in full, and the rest make a faint ground."""
STRONG_EDGES, GROUND_EDGES = 120, 240
MAX_EDGE_LABELS = 120
MIN_ARROW_WIDTH = 1.5
"""Among many edges, those that are thinner on screen have no arrowhead: the heads would be one blot."""
LEVELS = 8
"""Many edges share this few strengths, so that they can be drawn in batches."""
Arrow = tuple[QLineF | QPainterPath, QPolygonF | None]
"""Its shaft and its head."""


def paint_edges(painter: QPainter, drawing: Scene, look: CanvasStyle) -> Ints:
    """Returns those whose numbers should be written."""
    plan, area = drawing.plan, look.visible_rect
    shown = drawing.cache.fetch(
        "edges in sight",
        area and area.getRect(),
        lambda: np.arange(len(plan.links)) if area is None else drawing.edges_in(area),
    )
    if not len(shown):
        return shown
    values = (look.parameters if look.edge_values is None else look.edge_values)[: len(plan.links)]
    chosen, forward = drawing.cache.fetch(
        "chosen", (look.selection, look.hovered), lambda: _chosen(drawing, look)
    )
    fades = bool(look.selection.neurons) and len(shown) > 12
    if look.highlighted_edges is not None:
        forward, fades = np.isin(np.arange(len(values)), look.highlighted_edges), True
    drawn, is_mesh = shown, len(shown) > MAX_DETAILED_EDGES
    if is_mesh:
        _paint_ground(painter, drawing, look, shown)
        drawn = _thinned(
            drawing, np.abs(values) if look.edge_strengths is None else look.edge_strengths, shown, forward
        )
    strengths = _strengths(drawing, look, np.abs(values[drawn]), drawn)
    if len(drawn) > MAX_LABELLED_EDGES:
        strengths = np.round(strengths * LEVELS) / LEVELS
    is_even = len(shown) <= MAX_LABELLED_EDGES and look.edge_strengths is None
    opacity = geometry.edge_opacities(strengths, is_even)
    opacities = np.where(forward[drawn], 0.95, opacity * (0.22 if fades else 1))
    if look.circuit_outputs is not None and drawing.has_steps:
        opacities = np.where(
            (look.circuit_outputs[drawing.edge_slots[drawn, 0]] > 0) | chosen[drawn], 1.0, 0.38
        )
    widths = geometry.edge_widths(strengths, len(shown)) * max(1, 0.6 / look.zoom)
    order = np.lexsort((values[drawn] > 0, strengths, forward[drawn]))
    edges = drawn[order]
    _paint_arrows(
        painter, drawing, look, edges, values[edges], widths[order], opacities[order], chosen[edges]
    )
    if look.highlighted_edges is not None:
        return look.highlighted_edges[: 2 * MAX_LABELLED_EDGES]
    if look.weight_labels or (
        look.weight_labels is None and len(shown) <= MAX_LABELLED_EDGES and look.zoom > 0.4
    ):
        return np.sort(edges[-MAX_EDGE_LABELS:])
    is_few = look.weight_labels is None and np.count_nonzero(forward) <= 2 * MAX_LABELLED_EDGES
    return np.flatnonzero(forward) if is_few else shown[:0]


def _strengths(drawing: Scene, look: CanvasStyle, sizes: Floats, edges: Ints) -> Floats:
    """From 0 to 1. It goes by the stored weights, whose sizes compare whatever the columns' units."""
    is_mesh = len(drawing.edge_slots) > MAX_DETAILED_EDGES
    strong = geometry.full_width_weight(sizes, drawing.has_steps, is_mesh)
    if look.highlighted_edges is not None and look.edge_values is not None:
        strong = float(np.abs(look.edge_values[look.highlighted_edges]).max(initial=0)) or 1
    strengths = np.minimum(sizes / strong, 1) if look.edge_strengths is None else look.edge_strengths[edges]
    if look.highlighted_edges is not None:
        return np.where(np.isin(edges, look.highlighted_edges), strengths, 0.2)
    return strengths


def _thinned(drawing: Scene, sizes: Floats, shown: Ints, forward: Bools) -> Ints:
    """The strong paths, and the strongest of the edges that the user has brought forward."""
    in_sight = np.zeros(len(sizes), bool)
    in_sight[shown] = True
    wanted = np.flatnonzero(forward & in_sight)
    paths = strong_paths(drawing, np.where(in_sight, sizes, 0))
    return np.union1d(paths if len(paths) else shown[:1], wanted[_largest(sizes[wanted], MAX_DETAILED_EDGES)])


def strong_paths(drawing: Scene, sizes: Floats) -> Ints:
    """From the outputs backwards, the edges that carry most into the neurons that were reached so far."""
    generations, (sources, targets) = drawing.plan.generations, drawing.edge_slots.T
    reach, found = np.full(len(drawing.neurons), 1e-12), []
    reach[drawing.plan.outputs] = 1
    for generation in reversed(generations):
        edges = generation.weights
        # The root keeps the paths from all narrowing to one neuron.
        flow = sizes[edges] * np.sqrt(np.sqrt(reach))[targets[edges]]
        best = _largest(flow, max(8, STRONG_EDGES // len(generations)))
        best = best[flow[best] > 0]
        found.append(best + edges.start)
        reach += np.bincount(sources[found[-1]], flow[best], len(reach))
    return np.concatenate(found)


def _largest(values: Floats, most: int) -> Ints:
    return np.arange(len(values)) if len(values) <= most else np.argpartition(values, -most)[-most:]


def _chosen(drawing: Scene, look: CanvasStyle) -> tuple[Bools, Bools]:
    """The edges that are selected or pointed at; and those with the edges of the selected neurons."""
    slot_of, size = drawing.plan.slot_of, len(drawing.neurons)
    chosen, is_selected = np.zeros(len(drawing.edge_slots), bool), np.zeros(size, bool)
    if links := look.selection.links | ({look.hovered} if isinstance(look.hovered, tuple) else set()):
        codes = [slot_of[source] * size + slot_of[target] for source, target in links]
        chosen = np.isin(drawing.edge_slots[:, 0] * size + drawing.edge_slots[:, 1], codes)
    is_selected[[slot_of[i] for i in look.selection.neurons]] = True
    return chosen, chosen | is_selected[drawing.edge_slots[:, 0]] | is_selected[drawing.edge_slots[:, 1]]


def _colour(look: CanvasStyle, weight: float) -> str:
    return (
        look.colours.positive if weight > 0 else look.colours.negative if weight < 0 else look.colours.faint
    )


@lru_cache(maxsize=4096)
def _inks(colour: str, opacity: float, width: float, frozen: bool, negative: bool) -> tuple[QPen, QBrush]:
    """Making a pen takes longer than drawing with it."""
    brush = QBrush(with_alpha(colour, opacity))
    pen = QPen(brush, width, c=Qt.PenCapStyle.FlatCap)
    if frozen:
        pen.setDashPattern([1, 1])
    elif negative:
        # Colour is never the only sign of a negative weight.
        pen.setDashPattern([length / width for length in geometry.NEGATIVE_DASHES])
    return pen, brush


def _paint_arrows(
    painter: QPainter,
    drawing: Scene,
    look: CanvasStyle,
    edges: Ints,
    weights: Floats,
    widths: Floats,
    opacities: Floats,
    chosen: Bools,
) -> None:
    widths, frozen = widths.round(1), ~drawing.plan.trainable[edges]
    headed = (len(edges) <= geometry.MANY_EDGES) | (widths * look.zoom >= MIN_ARROW_WIDTH)
    columns = np.sign(weights), (opacities * 32).round() / 32, widths, frozen, chosen
    looks = zip(*(one.tolist() for one in columns), strict=True)
    for (sign, opacity, width, is_frozen, is_chosen), batch in itertools.groupby(
        zip(_arrows(drawing, edges, widths, headed), looks, strict=True), lambda pair: pair[1]
    ):
        pen, brush = _inks(_colour(look, sign), opacity, width, is_frozen, sign < 0)
        arrows = [arrow for arrow, _ in batch]
        if is_chosen:
            _stroke(
                painter,
                arrows,
                QPen(with_alpha(look.colours.accent, 0.28), width + 7, c=Qt.PenCapStyle.RoundCap),
            )
        _stroke(painter, arrows, pen)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(brush)
        for _, head in arrows:
            if head is not None:
                painter.drawConvexPolygon(head)


def _arrows(drawing: Scene, edges: Ints, widths: Floats, headed: Bools) -> Iterator[Arrow]:
    shafts, heads = geometry.arrows(drawing.curves[edges], widths, headed)
    columns = shafts, heads, drawing.is_curved[edges], headed
    for shaft, head, is_bent, has_head in zip(*(one.tolist() for one in columns), strict=True):
        line: QLineF | QPainterPath = QLineF(*shaft[0], *shaft[2])
        if is_bent:
            line = QPainterPath(QPointF(*shaft[0]))
            line.quadTo(*shaft[1], *shaft[2])
        yield line, QPolygonF([QPointF(*corner) for corner in head]) if has_head else None


def _stroke(painter: QPainter, arrows: list[Arrow], pen: QPen) -> None:
    painter.setPen(pen)
    if lines := [shaft for shaft, _ in arrows if isinstance(shaft, QLineF)]:
        painter.drawLines(lines)
    for shaft, _ in arrows:
        if isinstance(shaft, QPainterPath):
            painter.strokePath(shaft, pen)


def _paint_ground(painter: QPainter, drawing: Scene, look: CanvasStyle, edges: Ints) -> None:
    """A sample of the mesh, to show what is wired to what."""

    def lines() -> list[QLineF]:
        sample = np.random.default_rng(0).choice(edges, GROUND_EDGES, replace=False)
        return [QLineF(*ends) for ends in drawing.curves[sample, ::2].reshape(-1, 4).tolist()]

    painter.setPen(
        QPen(with_alpha(look.colours.faint, 0.22), 0 if look.visible_rect is not None else 0.7 / look.zoom)
    )
    painter.drawLines(drawing.cache.fetch("ground", look.visible_rect and look.visible_rect.getRect(), lines))


def layout_edge_labels(
    drawing: Scene, look: CanvasStyle, edges: Ints, obstacles: Callable[[], list[QRectF]]
) -> list[EdgeLabel]:
    """Each number that finds a place."""
    values = (drawing.display_parameters(look.parameters) if look.edge_values is None else look.edge_values)[
        edges
    ]
    texts = [
        drawing.format_number(v, 3 if abs(v) >= 1 or len(edges) <= MAX_LABELLED_EDGES else 2)
        for v in values.tolist()
    ]
    metrics = QFontMetricsF(look.font(11.5, bold=True))
    height, widths = metrics.height(), np.array([metrics.horizontalAdvance(text) + 8 for text in texts])
    basis = edges.tobytes(), height
    # Each keeps the most room that it has needed, so that numbers stand still while they change.
    room = drawing.cache.fetch("label room", basis, lambda: np.zeros(len(edges)))
    np.maximum(room, widths, out=room)

    def place() -> Floats:
        sizes = np.c_[room, np.full(len(room), height)]
        rects = np.array([rect.getRect() for rect in obstacles()]).reshape(-1, 4)
        return geometry.place_labels(drawing.curves[edges], sizes, rects)

    middles = drawing.cache.fetch("labels", (basis, room.tobytes()), place).tolist()
    return [
        EdgeLabel(QRectF(x - width / 2, y - height / 2, width, height), text, value, edge)
        for (x, y), width, text, value, edge in zip(
            middles, widths.tolist(), texts, values.tolist(), edges.tolist(), strict=True
        )
        if not math.isnan(x)
    ]


def paint_edge_labels(painter: QPainter, look: CanvasStyle, labels: list[EdgeLabel]) -> None:
    painter.setFont(look.font(11.5, bold=True))
    painter.setBrush(QColor(look.colours.surface))
    for box, text, value, _ in labels:
        painter.setPen(QPen(with_alpha(_colour(look, value), 0.6), 1))
        painter.drawRoundedRect(box, box.height() / 2.6, box.height() / 2.6)
        painter.setPen(QColor(look.colours.text))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
