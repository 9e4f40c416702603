"""The drawing's geometry: automatic layout of the neurons, and the curve of each edge."""

import itertools
import re
from statistics import fmean

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.functions.activations import THRESHOLD_ACTIVATIONS
from neuroloom.engine.network.graph import Network, topological_generations

COLUMN_GAP = 170.0
ROW_GAP = 64.0
SWEEPS = 2
MAX_EXPANDED_LAYER = 32
"""The canvas folds a layer with more neurons into one block."""
BLOCK_HEIGHT = 420.0
MAX_LABELLED_EDGES = 24
"""Up to this many edges, weights and biases are written out, and need room."""
LABELLED_ROW_GAP, GAP_PER_CROSSING = 104.0, 85.0
MIN_CATEGORY_SIZE = 3
RAMP_NAME = re.compile(r"(.+) from −?\d\S* to −?\d\S*")


def row_gap(size: int) -> float:
    """The distance between the neurons of a layer: wide ones stand closer."""
    return ROW_GAP if size <= 6 else 50.0


def input_category(network: Network, neuron_id: int) -> str:
    """The group that an input's name puts it in, as for "colour=red" or the ramp "age from 20 to 35"."""
    node = network.graph.nodes[neuron_id]
    if node["kind"] != "input":
        return ""
    column, equals, _ = str(node["label"]).partition("=")
    ramp = RAMP_NAME.fullmatch(node["label"])
    return f"{ramp[1]} ramps" if ramp else column if equals else ""


def drawn_rows(network: Network, column: list[int]) -> list[list[int]]:
    """A column as it is drawn: a category's inputs share a row, unless their weights are written out."""
    rows: list[list[int]] = []
    for category, run in itertools.groupby(column, lambda i: input_category(network, i)):
        members = list(run)
        folds = category and len(members) >= MIN_CATEGORY_SIZE and network.edge_count > MAX_LABELLED_EDGES
        rows += [members] if folds else [[i] for i in members]
    return rows


def auto_layout(network: Network) -> None:
    """Moves every neuron. Inputs and outputs keep their stored order."""
    graph = network.graph
    last_outputs = [i for i in network.outputs if not graph.succ[i]]
    at_the_end = set(last_outputs)
    inner = [[i for i in group if i not in at_the_end] for group in topological_generations(network)[1:]]
    columns = [column for column in (network.inputs, *inner, last_outputs) if column]
    # Circuits need room for the weights and thresholds written beside each neuron.
    spread = 1.75 if THRESHOLD_ACTIVATIONS & network.distinct_values("activation") else 1
    is_labelled = 0 < network.edge_count <= MAX_LABELLED_EDGES

    def least_gap(rows: int) -> float:
        return max(row_gap(rows) * spread, LABELLED_ROW_GAP if is_labelled and rows <= 6 else 0)

    sizes = [len(drawn_rows(network, column)) for column in columns]
    shown = [rows * least_gap(rows) if rows <= MAX_EXPANDED_LAYER else BLOCK_HEIGHT for rows in sizes]
    tallest = max(shown, default=0)
    height: dict[int, float] = {}

    def stack(column: list[int]) -> None:
        # Short columns spread out beside tall ones, which keeps their names legible when zoomed out.
        rows = len(drawn_rows(network, column))
        gap = max(least_gap(rows), round(min(tallest / (rows + 1), tallest / 6)))
        height.update({i: (row - (len(column) - 1) / 2) * gap for row, i in enumerate(column)})

    def mean_neighbour_height(neuron_id: int) -> float:
        neighbours = [*graph.pred[neuron_id], *graph.succ[neuron_id]]
        return round(fmean(height[i] for i in neighbours), 6) if neighbours else height[neuron_id]

    for column in columns:
        stack(column)
    for _ in range(SWEEPS):
        for column in inner:
            column.sort(key=mean_neighbour_height)
            stack(column)
    # Tall columns move apart, or their edges would be nearly vertical.
    column_gap = max(COLUMN_GAP, round(tallest * 1.25 / max(len(columns) - 1, 2), -1))
    x = 0.0
    for column in columns:
        if is_labelled and column is not columns[0]:
            # The more edges cross on their way here, the longer they must be to find places for weights.
            crowd = min(len(column), max(len(graph.pred[i]) for i in column))
            x += max(0, COLUMN_GAP + GAP_PER_CROSSING * (crowd - 1) - column_gap)
        for neuron_id in column:
            network.update(neuron_id, x=x, y=height[neuron_id])
        x += column_gap


NEURON_RADIUS = 20.0
CLEARANCE = NEURON_RADIUS + 9
BULGES = np.array([sign * size for size in (20, 36, 52, 76, 104) for sign in (1, -1)], float)
MAX_ROUTED_EDGES, MAX_ROUTED_PAIRS = 1000, 150_000
"""The pairs are edges × neurons. A network past either is a mesh anyway, and its edges stay straight."""


def route_edges(places: Floats, ends: Ints, solid: Bools) -> Floats:
    """[edges, 3, 2]: start, control point and end of a quadratic curve from rim to rim."""
    starts, stops = places[ends[:, 0]], places[ends[:, 1]]
    if not 0 < len(ends) * solid.sum() <= MAX_ROUTED_PAIRS or len(ends) > MAX_ROUTED_EDGES:
        heading = _unit(stops - starts)
        starts, stops = starts + heading * NEURON_RADIUS, stops - heading * (NEURON_RADIUS + 1.5)
        return np.stack([starts, (starts + stops) / 2, stops], axis=1)
    controls = (starts + stops) / 2 + 2 * _bulges(starts, stops, places[solid])
    leaving, arriving = _unit(controls - starts), _unit(stops - controls)
    starts, stops = starts + leaving * NEURON_RADIUS, stops - arriving * (NEURON_RADIUS + 1.5)
    is_straight = np.abs(leaving - arriving).sum(axis=1, keepdims=True) < 1e-6
    return np.stack([starts, np.where(is_straight, (starts + stops) / 2, controls), stops], axis=1)


def curve_points(curves: Floats, along: Floats) -> Floats:
    """[edges, len(along), 2]: the points at these shares of the way."""
    blend = np.c_[(1 - along) ** 2, 2 * along * (1 - along), along**2]
    points: Floats = blend @ curves
    return points


def _bulges(starts: Floats, stops: Floats, obstacles: Floats) -> Floats:
    """How far the middle of each edge moves sideways, [edges, 2]."""
    spans = stops - starts
    normals = _unit(spans)[:, ::-1] * (1, -1)
    offsets = obstacles[None] - starts[:, None]
    along = (offsets * spans[:, None]).sum(axis=2) / np.maximum((spans**2).sum(axis=1), 1)[:, None]
    aside = (offsets * normals[:, None]).sum(axis=2)
    # Neighbours in an end's own column are passed closely by any steep edge, and bending would not help.
    in_end_column = (np.abs(offsets[..., 0]) < NEURON_RADIUS) ^ (
        np.abs(offsets[..., 0] - spans[:, :1]) < NEURON_RADIUS
    )
    between = (along > 0.02) & (along < 0.98) & ~in_end_column
    bulges = np.zeros(len(starts))
    for edge in np.flatnonzero((between & (np.abs(aside) < CLEARANCE - 4)).any(axis=1)):
        t, side = along[edge, between[edge]], aside[edge, between[edge]]
        gaps = np.abs(side - BULGES[:, None] * 4 * t * (1 - t)).min(axis=1)
        bulges[edge] = BULGES[np.minimum(gaps, CLEARANCE + 8).argmax()]
    return bulges[:, None] * normals


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.maximum(np.hypot(*vectors.T)[:, None], 1e-9)
    return units
