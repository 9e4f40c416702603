"""Each loss beside its derivative.

Both take the output neurons' sums z, their outputs a and the targets y, all [rows, outputs], and
give one number for each cell. `passes` takes the mean.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats

Formula = Callable[[Floats, Floats, Floats], Floats]


class Loss(NamedTuple):
    value: Formula
    slope: Formula
    slope_is_by_sum: bool = False
    """The slope is ∂L/∂z, not ∂L/∂a: cross-entropy cancels its activation's derivative."""
    mean_over_outputs: bool = True


def log_softmax(z: Floats) -> Floats:
    shifted = z - z.max(axis=1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


SQUARED_ERROR = Loss(
    lambda z, a, y: (a - y) ** 2,
    lambda z, a, y: 2 * (a - y),
)
HINGE = Loss(
    lambda z, a, y: np.maximum(0, 1 - y * a),
    lambda z, a, y: np.where(y * a < 1, -y, 0),
)
# Both cross-entropies work from the sums, so that an output rounded to 0 or 1 gives no log(0).
SIGMOID_CROSS_ENTROPY = Loss(
    lambda z, a, y: np.logaddexp(0, z) - y * z,
    lambda z, a, y: a - y,
    slope_is_by_sum=True,
)
SOFTMAX_CROSS_ENTROPY = Loss(
    lambda z, a, y: -y * log_softmax(z),
    lambda z, a, y: a * np.nansum(y, axis=1, keepdims=True) - np.nan_to_num(y),
    slope_is_by_sum=True,
    mean_over_outputs=False,
)

LOSSES = (SQUARED_ERROR, HINGE, SIGMOID_CROSS_ENTROPY, SOFTMAX_CROSS_ENTROPY)
LOSS_TITLES = {"mse": "Squared error", "cross-entropy": "Cross-entropy", "hinge": "Hinge"}


def find_loss(name: str, output_activations: set[str]) -> Loss | None:
    """The formulas for a named loss, or None where these outputs cannot use it."""
    if name != "cross-entropy":
        return {"mse": SQUARED_ERROR, "hinge": HINGE}[name]
    if output_activations == {"softmax"}:
        return SOFTMAX_CROSS_ENTROPY
    return SIGMOID_CROSS_ENTROPY if output_activations == {"sigmoid"} else None
