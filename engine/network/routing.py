"""The path of each edge: straight, or a curve around the neurons in its way."""

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints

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
