"""Hidden neurons that have all but stopped learning, because hardly any gradient gets through them."""

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.activations import ACTIVATIONS
from neuroloom.engine.compute.passes import forward
from neuroloom.engine.compute.plan import Plan

STEEPEST = {"sigmoid": 0.25, "tanh": 1.0}
FLAT_SLOPE, FLAT_ROWS = 0.05, 0.95
MEANINGS = {
    "dead": "Dead: its sum is above 0 for no training row, so next to no gradient passes.",
    "saturated": f"Saturated: on the flat of its curve for {FLAT_ROWS:.0%} of the training rows or more.",
}


def slot_activations(plan: Plan) -> dict[int, str]:
    """Inputs have none."""
    runs = (run for generation in plan.generations for run in generation.activations)
    return {slot: name for name, slots in runs for slot in range(slots.start, slots.stop)}


def ailing_neurons(plan: Plan, parameters: Floats, inputs: Floats) -> dict[int, str]:
    """A key of `MEANINGS` for each such slot, judged on these rows."""
    outputs = forward(plan, parameters, inputs).outputs
    found: dict[int, str] = {}
    for name, slots in (run for generation in plan.generations for run in generation.activations):
        values = outputs[:, slots]
        if name in ("relu", "leaky_relu"):
            ailment, ails = "dead", (values <= 0).all(axis=0)
        elif name in STEEPEST:
            slopes = ACTIVATIONS[name].backward(values, np.ones_like(values)) / STEEPEST[name]
            ailment, ails = "saturated", (slopes < FLAT_SLOPE).mean(axis=0) >= FLAT_ROWS
        else:
            continue
        found |= dict.fromkeys((slots.start + np.flatnonzero(ails)).tolist(), ailment)
    # An output that is sure of every row is doing its job.
    return {slot: found[slot] for slot in plan.hidden.tolist() if slot in found}
