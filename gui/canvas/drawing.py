"""Where everything on the canvas is: the network as arrays of positions, in the order of its plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.compute.plan import Plan
from neuroloom.engine.editing.layers import columns
from neuroloom.engine.logic.describe import describe_neuron
from neuroloom.engine.network.layout import BLOCK_HEIGHT, WIDEST_OPEN_LAYER
from neuroloom.engine.network.parts import KINDS, Link
from neuroloom.engine.project import Project
from neuroloom.gui.canvas.routing import RADIUS, curve_points, route
from neuroloom.gui.theme import theme

NOTE_WIDTH = 240.0
NOTE_PADDING = 9.0
NOTE_TEXT = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignLeft


@dataclass(frozen=True, eq=False)
class Block:
    """A wide layer, folded."""

    slots: Ints
    rectangle: QRectF


class Drawing:
    def __init__(self, project: Project, plan: Plan, opened: frozenset[int] = frozenset()) -> None:
        """`opened` holds neurons whose layers are not to be folded."""
        network = project.network
        self.project, self.plan = project, plan
        self.neurons = [network.neuron(i) for i in plan.neuron_ids]
        self.ends = np.zeros((len(plan.links), 2), np.intp)
        """Each edge's source and target slot."""
        for generation in plan.generations:
            rows, cells = np.divmod(generation.cells, max(1, len(generation.sources)))
            self.ends[generation.weights] = np.c_[generation.sources[cells], rows + generation.slots.start]
        self.has_steps = any(neuron.activation == "step" for neuron in self.neurons)
        self.classes = self._class_numbers()
        self.notes = [note_rectangle(note.text, note.x, note.y) for note in project.notes]
        self.folded: Bools = np.zeros(len(self.neurons), bool)
        self.blocks: list[Block] = []
        self._live: tuple[Plan, Floats] | None = None
        self._captions: dict[int, str] = {}
        places = np.array([(neuron.x, neuron.y) for neuron in self.neurons]).reshape(-1, 2)
        wide = [
            np.array([plan.slot_of[i] for i in layer])
            for kind in KINDS
            for layer in columns(network, network.of_kind(kind))
            if len(layer) > WIDEST_OPEN_LAYER and opened.isdisjoint(layer)
        ]
        for slots in wide:
            self.folded[slots] = True
        # A block is about as tall as the rest of the drawing, so that it is legible at the same zoom.
        rest = places[~self.folded, 1]
        height = max(BLOCK_HEIGHT, 0.8 * float(np.ptp(rest)) if len(rest) else 0)
        for slots in wide:
            self._fold(places, slots, min(height, 3 * BLOCK_HEIGHT))
        self.place(places)

    def _fold(self, places: Floats, slots: Ints, height: float) -> None:
        x, y = places[slots].mean(axis=0)
        places[slots] = np.c_[np.full(len(slots), x), y + np.linspace(-0.46, 0.46, len(slots)) * height]
        width = height / 8
        self.blocks.append(Block(slots, QRectF(x - width / 2, y - height / 2, width, height)))

    def place(self, places: Floats, ghosts: Sequence[int] = ()) -> None:
        """Puts the neurons at these [slots, 2] positions, and routes the edges around all but `ghosts`."""
        self.places = places
        for block in self.blocks:
            block.rectangle.moveCenter(QPointF(*places[block.slots].mean(axis=0)))
        solid = ~self.folded
        solid[list(ghosts)] = False
        self.curves = route(places, self.ends, solid)
        """[edges, 3, 2]: each edge's start, control point and end."""
        self.is_bent: Bools = (
            np.abs(self.curves[:, 0] + self.curves[:, 2] - 2 * self.curves[:, 1]).sum(axis=1) > 1
        )
        self.edge_boxes = np.c_[self.curves.min(axis=1), self.curves.max(axis=1)]
        self._lines: dict[int, QLineF] = {}
        self._room: dict[int, float] = {}

    def line(self, edge: int) -> QLineF:
        if edge not in self._lines:
            self._lines[edge] = QLineF(*self.curves[edge, ::2].ravel().tolist())
        return self._lines[edge]

    def room(self, slot: int) -> float:
        """The distance to the nearest other neuron, which decides whether there is space for text."""
        if slot not in self._room:
            distances = np.hypot(*(self.places - self.places[slot]).T)
            self._room[slot] = float(np.delete(distances, slot).min(initial=1000))
        return self._room[slot]

    def caption(self, slot: int) -> str:
        """What a step neuron computes."""
        if self.neurons[slot].activation != "step":
            return ""
        if slot not in self._captions:
            data = self.project.data
            boolean = data is None or data.is_truth_table
            self._captions[slot] = describe_neuron(
                self.project.network, self.plan.neuron_ids[slot], boolean_inputs=boolean, live=self._live
            )
        return self._captions[slot]

    def forget_captions(self, parameters: Floats | None = None) -> None:
        """The weights have changed to these, which during training are ahead of the graph's."""
        self._live = None if parameters is None else (self.plan, parameters)
        self._captions.clear()

    def _class_numbers(self) -> dict[int, int]:
        """For the outputs that stand for a class of a table, its place among the classes."""
        encoding, data = self.project.encoding, self.project.data
        if data is not None and data.is_truth_table:
            return {}
        return {
            self.plan.slot_of[i]: encoding.targets[output.target].classes.index(output.class_name)
            for i, output in encoding.outputs.items()
            if i in self.plan.slot_of and output.class_name in encoding.targets[output.target].classes
        }

    def centre(self, neuron_id: int) -> QPointF:
        return QPointF(*self.places[self.plan.slot_of[neuron_id]])

    def neuron_at(self, point: QPointF, slack: float = 0, skip: frozenset[int] = frozenset()) -> int | None:
        distances = np.where(self.folded, np.inf, np.hypot(*(self.places - (point.x(), point.y())).T))
        distances[[self.plan.slot_of[i] for i in skip]] = np.inf
        if not len(distances) or distances.min() > RADIUS + 1 + slack:
            return None
        return self.plan.neuron_ids[int(distances.argmin())]

    def block_at(self, point: QPointF) -> frozenset[int]:
        hit = [block for block in self.blocks if block.rectangle.contains(point)][:1]
        return frozenset(self.plan.neuron_ids[slot] for block in hit for slot in block.slots.tolist())

    def note_at(self, point: QPointF) -> int | None:
        return next((n for n in reversed(range(len(self.notes))) if self.notes[n].contains(point)), None)

    def edges_in(self, area: QRectF) -> Ints:
        """The edges that may pass through an area."""
        left, top, right, bottom = self.edge_boxes.T
        inside = (
            (right >= area.left()) & (left <= area.right()) & (bottom >= area.top()) & (top <= area.bottom())
        )
        return np.flatnonzero(inside)

    def link_at(self, point: QPointF, slack: float, favoured: frozenset[int] = frozenset()) -> Link | None:
        """The nearest edge within reach. Edges of the `favoured` neurons lie on top, and so come first."""
        near = self.edges_in(QRectF(point.x() - slack, point.y() - slack, 2 * slack, 2 * slack))
        if not len(near):
            return None
        corners = curve_points(self.curves[near], np.linspace(0, 1, 13 if self.is_bent[near].any() else 2))
        starts, spans = corners[:, :-1], np.diff(corners, axis=1)
        offsets = (point.x(), point.y()) - starts
        along = np.clip((offsets * spans).sum(axis=2) / np.maximum((spans**2).sum(axis=2), 1e-9), 0, 1)
        distances = np.linalg.norm(offsets - along[..., None] * spans, axis=2).min(axis=1)
        on_top = np.isin(self.ends[near], [self.plan.slot_of[i] for i in favoured]).any(axis=1)
        best = int(np.where(distances <= slack, distances - slack * on_top, np.inf).argmin())
        return self.plan.links[near[best]] if distances[best] <= slack else None

    def slots_in(self, area: QRectF, margin: float = 0) -> Ints:
        x, y = self.places.T
        area = area.adjusted(-margin, -margin, margin, margin)
        return np.flatnonzero(
            (x >= area.left()) & (x <= area.right()) & (y >= area.top()) & (y <= area.bottom())
        )


def note_rectangle(text: str, x: float, y: float) -> QRectF:
    box = QFontMetricsF(theme.font()).boundingRect(QRectF(0, 0, NOTE_WIDTH, 0), NOTE_TEXT, text or " ")
    return QRectF(x, y, max(box.width(), 30) + 2 * NOTE_PADDING + 2, box.height() + 2 * NOTE_PADDING)
