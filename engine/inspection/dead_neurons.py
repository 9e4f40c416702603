"""Hidden neurons that have all but stopped learning, because hardly any gradient gets through them."""

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import forward
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.functions.activations import ACTIVATIONS, Activation

FLAT_SLOPE, FLAT_ROWS = 0.05, 0.95
STATUS_DESCRIPTIONS = {
    "dead": "Dead: it is on the flat of its curve for every training row, so next to no gradient passes.",
    "saturated": f"Saturated: on the flat of its curve for {FLAT_ROWS:.0%} of the training rows or more.",
}


def _slopes(activation: Activation, sums: Floats) -> Floats:
    return np.abs(activation.backward(sums, activation.apply(sums), np.ones_like(sums)))


def find_dead_or_saturated(plan: Schedule, parameters: Floats, inputs: Floats) -> dict[int, str]:
    """A key of `STATUS_DESCRIPTIONS` for each such slot, judged on these rows."""
    signals = forward(plan, parameters, inputs)
    found: dict[int, str] = {}
    for name, slots in (run for generation in plan.generations for run in generation.activations):
        activation, sums = ACTIVATIONS[name], signals.sums[:, slots]
        if activation.is_rectifier:
            ailment, ails = "dead", (_slopes(activation, sums) < FLAT_SLOPE).all(axis=0)
        elif activation.is_bounded and not activation.is_threshold:
            flat = _slopes(activation, sums) < FLAT_SLOPE * _slopes(activation, np.zeros((1, 1)))
            ailment, ails = "saturated", flat.mean(axis=0) >= FLAT_ROWS
        else:
            continue
        found |= dict.fromkeys((slots.start + np.flatnonzero(ails)).tolist(), ailment)
    # An output that is sure of every row is doing its job.
    return {slot: found[slot] for slot in plan.hidden.tolist() if slot in found}
