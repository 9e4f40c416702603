"""Moving neurons and notes about."""

import math
from collections.abc import Collection
from statistics import fmean
from typing import Literal

from msgspec.structs import replace

from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.layout import COLUMN_GAP, ROW_GAP
from neuroloom.engine.network.parts import NeuronKind
from neuroloom.engine.project.editing.neurons import Point
from neuroloom.engine.project.project import Project

Axis = Literal["x", "y"]
GRID_SIZE, MIN_GAP = 20.0, 44.0


def snap_value(value: float) -> float:
    return round(value / GRID_SIZE) * GRID_SIZE


def move_items(
    project: Project, neuron_ids: Collection[int], notes: Collection[int], dx: float, dy: float
) -> None:
    for neuron_id in neuron_ids:
        neuron = project.network.neuron(neuron_id)
        project.network.update(neuron_id, x=neuron.x + dx, y=neuron.y + dy)
    project.notes = tuple(
        replace(note, x=note.x + dx, y=note.y + dy) if n in notes else note
        for n, note in enumerate(project.notes)
    )


def align_neurons(network: Network, neuron_ids: Collection[int], axis: Axis) -> None:
    """Neurons that would cover each other move apart along the line."""
    nodes, along, last = network.graph.nodes, "y" if axis == "x" else "x", -math.inf
    middle = fmean(nodes[i][axis] for i in neuron_ids)
    for neuron_id in sorted(neuron_ids, key=lambda i: (nodes[i][along], nodes[i][axis])):
        place = nodes[neuron_id][along]
        last = place if place - last >= MIN_GAP else last + ROW_GAP
        network.update(neuron_id, **{axis: middle, along: last})


def distribute_neurons(network: Network, neuron_ids: Collection[int], axis: Axis) -> None:
    """Even gaps between the two outermost."""
    ranked = sorted((network.graph.nodes[i][axis], i) for i in neuron_ids)
    first, last = ranked[0][0], ranked[-1][0]
    for rank, (_, neuron_id) in enumerate(ranked):
        network.update(neuron_id, **{axis: first + (last - first) * rank / (len(ranked) - 1)})


def snap_to_grid(network: Network, neuron_ids: Collection[int]) -> None:
    for neuron_id in neuron_ids:
        neuron = network.neuron(neuron_id)
        network.update(neuron_id, x=snap_value(neuron.x), y=snap_value(neuron.y))


def free_position(network: Network, kind: NeuronKind, middle: Point) -> Point:
    """Where a neuron goes when it is added without the mouse: below the last of its kind."""
    alike = network.of_kind(kind)
    x, y = middle[0] + {"input": -COLUMN_GAP, "hidden": 0, "output": COLUMN_GAP}[kind], middle[1] - ROW_GAP
    if alike:
        x, y = network.neuron(alike[-1]).x, network.neuron(alike[-1]).y
    for height in sorted(n.y for n in network.neurons().values() if abs(n.x - x) < ROW_GAP):
        if abs(height - y) < ROW_GAP:
            y = height + 1.5 * ROW_GAP
    return x, y
