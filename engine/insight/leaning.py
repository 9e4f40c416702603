"""How far a network leans to the later of two classes, as a score that does not saturate."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import Signals
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.model.model import Head, Model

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
