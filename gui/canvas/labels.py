"""Where the weights are written: each on its own edge, clear of the others, of neurons and of crossings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from neuroloom.engine.arrays import Bools, Floats
from neuroloom.engine.network.routing import curve_points

ALONG = np.linspace(0.06, 0.94, 45)
FAVOURITE = 0.66
GRAZING_COST = 1.0
"""A place that another edge runs under is taken only when there is no other."""
GAP = 1.5


class BoxArray(NamedTuple):
    """Upright boxes, as [..., 2] middles and half sizes."""

    centres: Floats
    half_sizes: Floats

    @classmethod
    def from_rects(cls, rectangles: Sequence[QRectF]) -> "BoxArray":
        sides = np.array([box.getRect() for box in rectangles]).reshape(-1, 4)
        return cls(sides[:, :2] + sides[:, 2:] / 2, sides[:, 2:] / 2)

    def overlaps(self, middles: Floats, half: Floats) -> Bools:
        """For boxes of one size at these [n, 2] middles, whether any of ours overlaps each."""
        apart = np.abs(middles[:, None] - self.centres) >= half + self.half_sizes
        return np.asarray(~np.all(np.any(apart, axis=2), axis=1))


def place_labels(curves: Floats, is_curved: Bools, sizes: Floats, obstacles: BoxArray) -> Floats:
    """The middle of a label of each [edges, 2] size, or NaN where its edge has no free place."""
    corners = curve_points(curves, np.linspace(0, 1, 9 if is_curved.any() else 2))
    candidates, halves = curve_points(curves, ALONG), sizes / 2 + GAP
    costs = np.empty(candidates.shape[:2])
    for edge, (middles, half) in enumerate(zip(candidates, halves, strict=True)):
        others = np.delete(corners, edge, axis=0)
        grazes, crosses = _lines_under(middles, half, others, corners[edge])
        is_taken = crosses | (grazes > 1) | obstacles.overlaps(middles, half)
        costs[edge] = np.where(is_taken, np.inf, GRAZING_COST * grazes + np.abs(ALONG - FAVOURITE))
    chosen = np.full((len(curves), 2), np.nan)
    # The edge with the fewest places left chooses first.
    while (left := np.isfinite(costs).sum(axis=1)).any():
        edge = int(np.where(left > 0, left, len(ALONG) + 1).argmin())
        covers = (
            np.abs(candidates[edge, :, None, None] - candidates) < (halves[edge] + halves)[:, None]
        ).all(3)
        free = np.isfinite(costs)
        free[edge] = False
        robs = ((covers & free).sum(axis=2) == np.maximum(left, 1)).sum(axis=1)
        place = int((costs[edge] + 2 * GRAZING_COST * robs).argmin())
        chosen[edge] = candidates[edge, place]
        costs[covers[place]] = costs[edge] = np.inf
    return chosen


def _lines_under(middles: Floats, half: Floats, others: Floats, own: Floats) -> tuple[Floats, Bools]:
    """For each box: how many other edges run under it, and whether one crosses this edge there."""
    starts, spans = others[:, :-1], np.diff(others, axis=1)
    with np.errstate(all="ignore"):
        sides = (middles[:, None, None] + np.array([-1, 1]).reshape(2, 1, 1, 1, 1) * half - starts) / spans
        enters, leaves = sides.min(axis=0).max(axis=3), sides.max(axis=0).min(axis=3)
        grazes = (np.maximum(enters, 0) < np.minimum(leaves, 1)).any(axis=2).sum(axis=1)
        own_spans, offsets = np.diff(own, axis=0), starts[:, :, None] - own[:-1]
        turn = _cross(own_spans, spans[:, :, None])
        along_own, along_other = _cross(offsets, spans[:, :, None]) / turn, _cross(offsets, own_spans) / turn
    meets = (np.abs(along_own - 0.5) <= 0.5) & (np.abs(along_other - 0.5) <= 0.5)
    pieces = np.nonzero(meets)[2]
    crossings = own[pieces] + along_own[meets][:, None] * own_spans[pieces]
    return grazes, BoxArray(crossings, np.zeros(2)).overlaps(middles, half)


def _cross(first: Floats, second: Floats) -> Floats:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
