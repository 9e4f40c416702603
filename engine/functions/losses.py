"""The loss functions, each with its derivative, notation and properties.

`value` and `grad` take the output neurons' sums z, their outputs a and the targets y, all [rows, outputs],
and return an array of the same shape, which `passes` adds up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import ZERO_TOLERANCE, Floats, snap_to_zero
from neuroloom.engine.functions.activations import IVERSON_NOTE, FunctionNotation

LossFunction = Callable[[Floats, Floats, Floats], Floats]


class Loss(NamedTuple):
    """A loss function. To add one, add its record to `LOSSES`."""

    name: str
    title: str
    value: LossFunction
    grad: LossFunction
    notation: FunctionNotation
    mean_over_outputs: bool = True
    mean_over_rows: bool = True
    fused_activation: str = ""
    """The activation that every output must have. The loss cancels its derivative."""
    square_factor: float = 0
    """Above 0 if a cell's loss is this multiple of (a − y)², which least squares can minimise."""
    is_signed: bool = False
    """It is for classes alone, coded as −1 and +1."""

    @property
    def gives_grad_z(self) -> bool:
        """Whether `grad` returns ∂L/∂z rather than ∂L/∂a."""
        return bool(self.fused_activation)

    def divisor(self, rows: int, outputs: int) -> int:
        """Returns what the sum over all rows and outputs is divided by."""
        return (rows if self.mean_over_rows else 1) * (outputs if self.mean_over_outputs else 1)


def log_softmax(z: Floats) -> Floats:
    shifted = z - z.max(axis=1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


SQUARED_ERROR = Loss(
    "mse",
    "Squared error",
    lambda z, a, y: (a - y) ** 2,
    lambda z, a, y: 2 * (a - y),
    FunctionNotation("({a} − {y})²", "2·({a} − {y})"),
    square_factor=1,
)
HALF_MSE = Loss(
    "half-mse",
    "Half squared error, mean",
    lambda z, a, y: 0.5 * (a - y) ** 2,
    lambda z, a, y: a - y,
    FunctionNotation("½·({a} − {y})²", "({a} − {y})"),
    mean_over_outputs=False,
    square_factor=0.5,
)
HALF_SSE = HALF_MSE._replace(name="half-sse", title="Half squared error, sum", mean_over_rows=False)
ABSOLUTE_ERROR = Loss(
    "mae",
    "Absolute error",
    lambda z, a, y: np.abs(a - y),
    lambda z, a, y: np.sign(snap_to_zero(a - y)),
    FunctionNotation("|{a} − {y}|", "sign({a} − {y})"),
)
HINGE = Loss(
    "hinge",
    "Hinge",
    lambda z, a, y: np.maximum(0, 1 - y * a),
    lambda z, a, y: np.where(y * a < 1 - ZERO_TOLERANCE, -y, 0),
    FunctionNotation("max(0, 1 − {y}·{a})", "−{y}·[{y}·{a} &lt; 1]", IVERSON_NOTE),
    is_signed=True,
)
# Both cross-entropies work from the sums, so that an output rounded to 0 or 1 gives no log(0).
# As written, the sum of their terms is negated.
_CANCELS = "cross-entropy cancels the slope of the activation"
SIGMOID_CROSS_ENTROPY = Loss(
    "cross-entropy",
    "Cross-entropy",
    lambda z, a, y: np.logaddexp(0, z) - y * z,
    lambda z, a, y: a - y,
    FunctionNotation("({y}·ln({a}) + (1 − {y})·ln(1 − {a}))", "({a} − {y})", _CANCELS),
    fused_activation="sigmoid",
)
SOFTMAX_CROSS_ENTROPY = Loss(
    "cross-entropy",
    "Cross-entropy",
    lambda z, a, y: -y * log_softmax(z),
    lambda z, a, y: a * np.nansum(y, axis=1, keepdims=True) - np.nan_to_num(y),
    FunctionNotation("{y}·ln({a})", "{a} − {y}", _CANCELS),
    mean_over_outputs=False,
    fused_activation="softmax",
)

LOSSES = (
    SQUARED_ERROR,
    SIGMOID_CROSS_ENTROPY,
    SOFTMAX_CROSS_ENTROPY,
    HINGE,
    HALF_SSE,
    HALF_MSE,
    ABSOLUTE_ERROR,
)
LOSS_TITLES = {loss.name: loss.title for loss in LOSSES}


def find_loss(name: str, output_activations: set[str]) -> Loss | None:
    """Returns the named loss, or None if outputs with these activations cannot use it."""
    if name not in LOSS_TITLES:
        raise KeyError(name)
    for loss in LOSSES:
        if loss.name == name and (not loss.fused_activation or output_activations == {loss.fused_activation}):
            return loss
    return None
