"""Maps rows by the classifier's answer: the regions are fixed, and rows move as the weights change."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import Signals
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.inspection.slices import PlotSample, first_component
from neuroloom.engine.model.model import Head, Model, one_hot_targets

MONOTONIC_ACTIVATIONS = frozenset(
    {"step", "sign", "sigmoid", "tanh", "identity", "relu", "leaky_relu", "softplus"}
)
"""Activations that never fall, so that the sum says all that the output does."""
FARTHEST_SUM = 40.0


@dataclass(frozen=True)
class DecisionFunction:
    """The score is the sum of the one output neuron, or else the log odds."""

    head: Head
    slot: int | None
    activation: str = "sigmoid"

    @staticmethod
    def from_head(model: Model, head: Head) -> "DecisionFunction":
        slot = int(model.schedule.outputs[head.positions[0]])
        activation = model.schedule.activations[slot]
        has_sum = head.finish == "clip" and activation in MONOTONIC_ACTIVATIONS
        return DecisionFunction(head, slot, activation) if has_sum else DecisionFunction(head, None)

    def scores(self, signals: Signals, probabilities: Floats) -> Floats:
        if self.slot is None:
            earlier, later = np.log(np.fmax(probabilities, np.exp(-FARTHEST_SUM), dtype=np.float64)).T
            return np.asarray(later - earlier)
        return np.asarray(np.sign(self.head.gain[1]) * signals.sums[:, self.slot], np.float64)

    def score_at(self, probability: float) -> float:
        """The least score that gives the later class this probability."""
        if self.slot is None:
            return inverse_activation("sigmoid", probability)
        gain, offset = self.head.gain[1], self.head.offset[1]
        return float(np.sign(gain)) * inverse_activation(self.activation, (probability - offset) / gain)

    @cached_property
    def threshold(self) -> float:
        """The score at which the answer changes."""
        return self.score_at(self.head.target.cutoff)


@lru_cache(maxsize=256)
def inverse_activation(activation: str, output: float) -> float:
    """The least sum for which a rising activation reaches this output, by bisection."""
    low, high = -FARTHEST_SUM, FARTHEST_SUM
    for _ in range(45):
        middle = (low + high) / 2
        if ACTIVATIONS[activation].apply(np.array([[middle]]))[0, 0] >= output:
            high = middle
        else:
            low = middle
    return round(high, 5) + 0.0


GAP = 0.008
"""No row comes nearer to a border than this, so that it is clear on which side it lies."""
EDGE = 0.04
NARROWEST_REGION = 0.16
REACH = 0.45
SCATTER = 0.6
"""How far rows with the same answer fan out across their wedge."""
MIN_PROBABILITY = 1e-300


@dataclass(frozen=True, eq=False)
class BinaryMap:
    """Two classes: the later one's probability rises from left to right."""

    positions: Floats
    """[rows, 2]"""
    predicted: Ints
    border: float
    decision_function: DecisionFunction
    unit: float
    low: float
    high: float

    def x_positions(self, scores: Floats) -> Floats:
        return _across(scores, self.unit, self.low, self.high)

    def regions(self, pixels: int) -> tuple[Ints, Floats]:
        """The class and the sureness, from 0 to 1, of each pixel. The lowest line comes first."""
        offsets = _centres(pixels) - self.border
        sureness = np.abs(offsets) / max(self.border, 1 - self.border)
        return np.broadcast_to(offsets >= 0, (pixels, pixels)).astype(np.intp), sureness[None]


@dataclass(frozen=True, eq=False)
class MulticlassMap:
    """More classes: a wedge for each. All meet in the middle, where a row may pass between any two."""

    positions: Floats
    predicted: Ints
    ring: Ints
    """The classes, clockwise from the top."""

    def spokes(self, offset: float) -> Floats:
        """[wedges, 2]: where a ray leaves the map, at 0 along each wedge's first border, at 0.5 midway."""
        directions = ring_directions(np.arange(len(self.ring)) + offset, len(self.ring))
        ends: Floats = 0.5 + 0.5 * directions / np.abs(directions).max(axis=1, keepdims=True)
        return ends

    def label_positions(self) -> Floats:
        """At the rim, and near a corner where a wedge reaches one, since rows keep out of those."""
        choices = np.array([self.spokes(offset) for offset in (0.5, 0.4, 0.6, 0.3, 0.7)])
        cornered = np.abs(choices - 0.5).min(axis=2)
        best = np.where(cornered.max(axis=0) > 0.4, cornered.argmax(axis=0), 0)
        return np.asarray(choices[best, np.arange(len(self.ring))])

    def regions(self, pixels: int) -> tuple[Ints, Floats]:
        xs, ys = np.meshgrid(_centres(pixels) - 0.5, _centres(pixels) - 0.5)
        wedges = np.floor(np.arctan2(xs, ys) / math.tau * len(self.ring) + 0.5).astype(np.intp)
        return self.ring[wedges % len(self.ring)], np.minimum(_rounded_square(xs, ys) / REACH, 1)


class ClassMapper:
    """Holds what the table decides, which stays put while the weights change."""

    def __init__(self, model: Model, sample: PlotSample, head: int) -> None:
        self._head = head
        members = one_hot_targets(model.heads[head].target, sample.actual[head]) > 0
        inputs = np.clip(np.nan_to_num(sample.inputs), -1e100, 1e100)
        means = members.T @ inputs / np.maximum(members.sum(axis=0), 1)[:, None]
        self.ring = _tour(means)
        # Ranks within each class spread its rows evenly, and part those that are equal.
        order, self._spread = first_component(inputs - members @ means).argsort(), np.full(len(inputs), 0.5)
        for is_member in members[order].T:
            self._spread[order[is_member]] = _centres(int(is_member.sum()))

    @np.errstate(all="ignore")
    def transform(self, model: Model, signals: Signals) -> BinaryMap | MulticlassMap:
        """`signals` are those of the sample's rows."""
        head = model.heads[self._head]
        probabilities = head.decode(signals.outputs[:, model.schedule.outputs])
        answers = head.target.predict_class(probabilities)
        if len(self.ring) == 2:
            leaning = DecisionFunction.from_head(model, head)
            return self._strip(leaning, leaning.scores(signals, probabilities), answers)
        return self._wheel(np.log(np.fmax(probabilities, MIN_PROBABILITY, dtype=np.float64)), answers)

    def _strip(self, leaning: DecisionFunction, scores: Floats, answers: Ints) -> BinaryMap:
        scores, cut = np.clip(np.nan_to_num(scores), -1e100, 1e100), leaning.threshold
        unit = float(np.abs(scores).mean()) or 1.0
        squeezed, middle = np.arcsinh(scores / unit), math.asinh(cut / unit)
        below, above = max(middle - squeezed.min(), 0), max(squeezed.max() - middle, 0)
        least = NARROWEST_REGION * max(below, above) or 1.0
        low, high = middle - max(below, least), middle + max(above, least)
        xs, [border] = _across(scores, unit, low, high), _across(np.array([cut]), unit, low, high)
        xs = np.where(answers == 1, np.maximum(xs, border + GAP), np.minimum(xs, border - GAP))
        places = np.column_stack([xs, EDGE + (REACH * 2 - EDGE) * self._spread])
        return BinaryMap(places, answers, float(border), leaning, unit, low, high)

    def _wheel(self, scores: Floats, answers: Ints) -> MulticlassMap:
        """A row nears a side as that neighbour catches up, and the middle as any other class does."""
        count, rows = len(self.ring), np.arange(len(scores))
        wedges = self.ring.argsort()[answers]
        leads = np.maximum(scores[rows, answers][:, None] - scores, 0) + 1e-12
        neighbours = self.ring[wedges - 1], self.ring[(wedges + 1) % count]
        before, after = (leads[rows, neighbour] for neighbour in neighbours)
        leads[rows, answers] = leads[rows, np.where(before < after, *neighbours)] = np.inf
        lead = leads.min(axis=1)
        sureness = np.tanh(lead / (1.15 * lead.mean() + 1e-6)) ** 0.7
        half = math.pi / count
        nearest = min(1.3 * GAP / half, 0.6 * REACH)
        radii = nearest + (REACH - nearest) * sureness
        near, far = np.minimum(before, after), np.maximum(before, after)
        pull = (1 - np.square(near / far)) * np.exp(-np.square(near / np.minimum(near, lead).mean()))
        sideways = pull * np.sign(before - after) + (1 - pull) * SCATTER * (2 * self._spread - 1)
        room = np.maximum(1 - GAP / radii / half, 0.2)
        directions = ring_directions(wedges + 0.5 + sideways * room / 2, count)
        places = 0.5 + directions * (radii / _rounded_square(*directions.T))[:, None]
        return MulticlassMap(places, answers, self.ring)


def ring_directions(positions: Floats | Ints, count: int) -> Floats:
    """Unit vectors, for positions counted in wedges. The first wedge is centred on the top."""
    angles = (positions - 0.5) / count * math.tau
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _across(scores: Floats, unit: float, low: float, high: float) -> Floats:
    """Even near the border, and logarithmic far from it, so that a few very sure rows squash no others."""
    places: Floats = EDGE + (1 - 2 * EDGE) * (np.arcsinh(scores / unit) - low) / (high - low)
    return places


def _centres(count: int) -> Floats:
    """The middles of this many equal parts of the range from 0 to 1."""
    return (np.arange(count) + 0.5) / count


def _rounded_square(xs: Floats, ys: Floats) -> Floats:
    """A distance from the middle whose circles reach into the corners."""
    distances: Floats = np.sqrt(np.sqrt(np.square(xs * xs) + np.square(ys * ys)))
    return distances


def _tour(means: Floats) -> Ints:
    """A short round trip through the classes, which makes like ones neighbours."""
    distances = np.array([np.linalg.norm(means - mean, axis=1) for mean in means])
    ring = list(range(min(3, len(means))))
    for new in range(len(ring), len(means)):
        following = np.roll(ring, -1)
        detours = distances[ring, new] + distances[following, new] - distances[ring, following]
        ring.insert(int(detours.argmin()) + 1, new)
    return np.array(ring)
