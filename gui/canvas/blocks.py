"""Neurons that are drawn as one: a wide layer, the inputs of one category, or the pixels of a picture."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.plan import Schedule
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.layout import BLOCK_HEIGHT, MAX_EXPANDED_LAYER, drawn_rows, input_category
from neuroloom.engine.network.parts import NEURON_KINDS
from neuroloom.engine.network.routing import NEURON_RADIUS
from neuroloom.engine.project.editing.layers import group_by_column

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
    height = float(np.clip(0.8 * np.ptp(rest) if len(rest) else 0, BLOCK_HEIGHT, 3 * BLOCK_HEIGHT))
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
