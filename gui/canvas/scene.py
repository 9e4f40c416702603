"""What the canvas paints: the positions of neurons, edges and collapsed layers, hit tests, and the style."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetricsF

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.caching import Cache
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.formatting import format_number
from neuroloom.engine.functions.activations import THRESHOLD_ACTIVATIONS
from neuroloom.engine.functions.rounding import snap_to_zero
from neuroloom.engine.network.geometry import NEURON_RADIUS, are_curved, curve_points, route_edges
from neuroloom.engine.network.graph import NEURON_KINDS, Link, Network
from neuroloom.engine.network.layout import COLLAPSED_HEIGHT, MAX_EXPANDED_LAYER, drawn_rows, input_category
from neuroloom.engine.project.editing.layers import group_by_column
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import table_units_converter
from neuroloom.engine.reports.colours import Colours
from neuroloom.gui.canvas.thumbnails import ActivationMaps, WeightImages
from neuroloom.gui.document.changes import Selection
from neuroloom.gui.widgets.theme import theme

PICTURE_SHARE = 0.6
"""A picture's side, beside the height of a folded layer."""


@dataclass(frozen=True, eq=False)
class CollapsedNeurons:
    kind: Literal["layer", "category", "picture"]
    slots: Ints
    width: float
    height: float
    name: str = ""

    def rect(self, places: Floats) -> QRectF:
        """A picture reaches out to the left, so that its edges leave from its side."""
        box = QRectF(0, 0, self.width, self.height)
        box.moveCenter(QPointF(*places[self.slots].mean(axis=0)))
        return box.translated(NEURON_RADIUS - self.width / 2, 0) if self.kind == "picture" else box


def collapse_neurons(
    network: Network,
    plan: Schedule,
    positions: Floats,
    expanded: frozenset[int],
    pixel_inputs: frozenset[int],
) -> list[CollapsedNeurons]:
    """Gathers the `positions` of each block's neurons. Those in `expanded` stay out of blocks."""

    def slots(neuron_ids: list[int]) -> Ints:
        return np.array([plan.slot_of[i] for i in neuron_ids])

    blocks: list[CollapsedNeurons] = []
    wide: list[list[int]] = []
    for layer in (
        layer for kind in NEURON_KINDS for layer in group_by_column(network, network.of_kind(kind))
    ):
        rows = drawn_rows(network, layer)
        is_picture = 2 * len(pixel_inputs.intersection(layer)) > len(layer)
        if (is_picture or len(rows) > MAX_EXPANDED_LAYER) and expanded.isdisjoint(layer):
            wide.append(layer)
        elif closed := [row for row in rows if len(row) > 1 and expanded.isdisjoint(row)]:
            _close_up(positions, slots(layer), [slots(row) for row in closed])
            side = 1.8 * NEURON_RADIUS
            blocks += [
                CollapsedNeurons("category", slots(row), side, side, input_category(network, row[0]))
                for row in closed
            ]
    # A layer's block is about as tall as the rest of the drawing, so that it is legible at the same zoom.
    rest = np.delete(positions[:, 1], [plan.slot_of[i] for layer in wide for i in layer])
    height = float(np.clip(0.8 * np.ptp(rest) if len(rest) else 0, COLLAPSED_HEIGHT, 3 * COLLAPSED_HEIGHT))
    for layer in wide:
        side = PICTURE_SHARE * height
        block = (
            CollapsedNeurons("layer", slots(layer), height / 8, height)
            if pixel_inputs.isdisjoint(layer)
            else CollapsedNeurons("picture", slots(layer), side, side)
        )
        positions[block.slots] = positions[block.slots].mean(axis=0)
        positions[block.slots, 1] += np.linspace(-0.46, 0.46, len(layer)) * block.height
        blocks.append(block)
    return blocks


def _close_up(places: Floats, layer: Ints, categories: list[Ints]) -> None:
    """Each category shrinks to one row, and the column closes the gaps about its middle."""
    heights = places[layer, 1]
    middle = (heights.min() + heights.max()) / 2
    for members in categories:
        top, bottom = places[members, 1].min(), places[members, 1].max()
        places[layer[places[layer, 1] > bottom], 1] -= bottom - top
        places[members] = places[members, 0].mean(), top
    heights = places[layer, 1]
    places[layer, 1] += middle - (heights.min() + heights.max()) / 2
    for members in categories:
        places[members, 1] += np.linspace(-0.4, 0.4, len(members)) * NEURON_RADIUS


NOTE_WIDTH = 240.0
NOTE_PADDING = 9.0
NOTE_TEXT_FLAGS = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignLeft


class EdgeLabel(NamedTuple):
    """The number that is written on an edge."""

    rect: QRectF
    text: str
    value: float
    edge: int


class Scene:
    def __init__(
        self,
        project: Project,
        plan: Schedule,
        expanded: frozenset[int] = frozenset(),
        pixel_inputs: frozenset[int] = frozenset(),
    ) -> None:
        """`expanded` holds neurons that are not to be folded, and `pixel_inputs` the inputs that make a picture."""
        network = project.network
        self.project, self.plan = project, plan
        self.neurons = [network.neuron(i) for i in plan.neuron_ids]
        self.edge_slots = np.zeros((len(plan.links), 2), np.intp)
        """Each edge's source and target slot."""
        for generation in plan.generations:
            rows, cells = np.divmod(generation.cells, max(1, len(generation.sources)))
            self.edge_slots[generation.weights] = np.c_[
                generation.sources[cells], rows + generation.slots.start
            ]
        self.has_steps = plan.has_thresholds
        self.class_indices = self._class_numbers()
        self.note_rects = [note_rect(note.text, note.x, note.y) for note in project.notes]
        self.is_collapsed: Bools = np.zeros(len(self.neurons), bool)
        self._in_table_units = table_units_converter(project, plan)
        self._shown: tuple[Floats, Floats] | None = None
        self._captions: dict[int, str] = {}
        self.edge_labels: list[EdgeLabel] = []
        """As they were last painted."""
        places = np.array([(neuron.x, neuron.y) for neuron in self.neurons]).reshape(-1, 2)
        self.collapsed = collapse_neurons(network, plan, places, expanded, pixel_inputs)
        for block in self.collapsed:
            self.is_collapsed[block.slots] = True
        self.set_positions(places)

    def set_positions(self, places: Floats, ignored: Sequence[int] = ()) -> None:
        """Puts the neurons at these [slots, 2] positions, and routes the edges around all but `ignored`."""
        self.positions = places
        self.collapsed_rects = [block.rect(places) for block in self.collapsed]
        solid = ~self.is_collapsed
        solid[list(ignored)] = False
        self.curves = route_edges(places, self.edge_slots, solid)
        """[edges, 3, 2]: each edge's start, control point and end."""
        self.is_curved = are_curved(self.curves)
        points = self.curves.transpose(1, 0, 2)
        self.edge_bounds = np.c_[reduce(np.minimum, points), reduce(np.maximum, points)]
        self._room: dict[int, float] = {}
        self.cache = Cache()
        """For what is costly to lay out. It lasts until a neuron moves."""

    def display_parameters(self, parameters: Floats) -> Floats:
        """In the table's own units."""
        if self._shown is None or self._shown[0] is not parameters:
            self._shown, self._captions = (parameters, self._in_table_units(snap_to_zero(parameters))), {}
        return self._shown[1]

    def format_number(self, value: float, digits: int = 3) -> str:
        """With more digits if the user has asked for them."""
        return format_number(
            round(value, 12) if abs(value) < 1e-12 else value, max(digits, self.project.digits)
        )

    def clearance(self, slot: int, fellows: Ints | None = None) -> float:
        """The distance to the nearest neuron but its `fellows`, which decides whether text has space."""
        if slot not in self._room:
            distances = np.hypot(*(self.positions - self.positions[slot]).T)
            distances[slot if fellows is None else fellows] = 1000
            self._room[slot] = float(distances.min())
        return self._room[slot]

    def caption(self, slot: int, parameters: Floats) -> str:
        """What a step neuron computes."""
        if self.neurons[slot].activation not in THRESHOLD_ACTIVATIONS:
            return ""
        from neuroloom.engine.logic.captions import describe_neuron

        live, data = (self.plan, self.display_parameters(parameters)), self.project.data
        if slot not in self._captions:
            boolean = data is None or data.is_goal
            self._captions[slot] = describe_neuron(
                self.project.network, self.plan.neuron_ids[slot], boolean_inputs=boolean, live=live
            )
        return self._captions[slot]

    def _class_numbers(self) -> dict[int, int]:
        """For the outputs that stand for a class of a table, its place among the classes."""
        encoding, data = self.project.encoding, self.project.data
        if data is not None and data.is_goal:
            return {}
        return {
            self.plan.slot_of[i]: encoding.targets[output.target].classes.index(output.class_name)
            for i, output in encoding.outputs.items()
            if i in self.plan.slot_of and output.class_name in encoding.targets[output.target].classes
        }

    def centre(self, neuron_id: int) -> QPointF:
        return QPointF(*self.positions[self.plan.slot_of[neuron_id]])

    def neuron_at(
        self, point: QPointF, tolerance: float = 0, exclude: frozenset[int] = frozenset()
    ) -> int | None:
        distances = np.where(
            self.is_collapsed, np.inf, np.hypot(*(self.positions - (point.x(), point.y())).T)
        )
        distances[[self.plan.slot_of[i] for i in exclude]] = np.inf
        if not len(distances) or distances.min() > NEURON_RADIUS + 1 + tolerance:
            return None
        return self.plan.neuron_ids[int(distances.argmin())]

    def collapsed_at(self, point: QPointF) -> frozenset[int]:
        hit = [
            block
            for block, box in zip(self.collapsed, self.collapsed_rects, strict=True)
            if box.contains(point)
        ][:1]
        return frozenset(self.plan.neuron_ids[slot] for block in hit for slot in block.slots.tolist())

    def note_at(self, point: QPointF) -> int | None:
        return next(
            (n for n in reversed(range(len(self.note_rects))) if self.note_rects[n].contains(point)), None
        )

    def edges_in(self, area: QRectF) -> Ints:
        """The edges that may pass through an area."""
        left, top, right, bottom = self.edge_bounds.T
        inside = (
            (right >= area.left()) & (left <= area.right()) & (bottom >= area.top()) & (top <= area.bottom())
        )
        return np.flatnonzero(inside)

    def link_at(
        self, point: QPointF, tolerance: float, preferred: frozenset[int] = frozenset()
    ) -> Link | None:
        """The edge whose number is there, or the nearest in reach. Those of `preferred` neurons lie on top."""
        for label in self.edge_labels:
            if label.rect.contains(point):
                return self.plan.links[label.edge]
        near = self.edges_in(
            QRectF(point.x() - tolerance, point.y() - tolerance, 2 * tolerance, 2 * tolerance)
        )
        if not len(near):
            return None
        corners = curve_points(self.curves[near], np.linspace(0, 1, 13 if self.is_curved[near].any() else 2))
        starts, spans = corners[:, :-1], np.diff(corners, axis=1)
        offsets = (point.x(), point.y()) - starts
        along = np.clip((offsets * spans).sum(axis=2) / np.maximum((spans**2).sum(axis=2), 1e-9), 0, 1)
        distances = np.linalg.norm(offsets - along[..., None] * spans, axis=2).min(axis=1)
        on_top = np.isin(self.edge_slots[near], [self.plan.slot_of[i] for i in preferred]).any(axis=1)
        best = int(np.where(distances <= tolerance, distances - tolerance * on_top, np.inf).argmin())
        return self.plan.links[near[best]] if distances[best] <= tolerance else None

    def slots_in(self, area: QRectF, margin: float = 0) -> Ints:
        x, y = self.positions.T
        area = area.adjusted(-margin, -margin, margin, margin)
        return np.flatnonzero(
            (x >= area.left()) & (x <= area.right()) & (y >= area.top()) & (y <= area.bottom())
        )


def note_rect(text: str, x: float, y: float) -> QRectF:
    box = QFontMetricsF(theme.canvas_font()).boundingRect(
        QRectF(0, 0, NOTE_WIDTH, 0), NOTE_TEXT_FLAGS, text or " "
    )
    return QRectF(x, y, max(box.width(), 30) + 2 * NOTE_PADDING + 2, box.height() + 2 * NOTE_PADDING)


MIN_FONT_PIXELS = 11
"""On screen, in pixels. Zooming out drops text before it makes it smaller than this."""
MAX_FONT_GROWTH = 1.5


@dataclass(frozen=True)
class CanvasStyle:
    colours: Colours
    parameters: Floats
    zoom: float = 1.0
    visible_rect: QRectF | None = None
    """None for a figure, which shows every part in full."""
    weight_labels: bool | None = None
    """None writes them where there is room."""
    circuit_outputs: Floats | None = None
    """Each slot's output in a circuit, for the inputs as they are switched."""
    selection: Selection = field(default_factory=Selection)
    hovered: int | Link | None = None
    problems: Mapping[int, bool] = field(default_factory=dict)
    """The neurons that have one, and whether it blocks training."""
    neuron_values: Floats | None = None
    """A number to write in each slot, or NaN."""
    activation_maps: ActivationMaps | None = None
    weight_images: WeightImages | None = None
    warnings: Mapping[int, str] = field(default_factory=dict)
    """A word of warning across some slots."""
    annotations: Mapping[int, str] = field(default_factory=dict)
    """A small line for some slots: below an input's or output's name, or beside a hidden neuron."""
    highlighted_slots: frozenset[int] = frozenset()
    layer_captions: Sequence[tuple[float, str]] = ()
    """Text above the network, each at its x."""
    edge_values: Floats | None = None
    """What the edges show in place of their weights."""
    edge_strengths: Floats | None = None
    """How boldly to draw each edge, from 0 to 1, where that does not go by its weight."""
    highlighted_edges: Ints | None = None
    """These edges come forward, and the rest fade."""

    def font(self, pixels: float, bold: bool = False) -> QFont:
        """Past a point, zooming in makes room between the words, rather than larger words."""
        pixels *= min(1, MAX_FONT_GROWTH * theme.scale / self.zoom)
        return theme.canvas_font(max(pixels, MIN_FONT_PIXELS * theme.scale / self.zoom), bold)
