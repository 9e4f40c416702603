"""Each activation beside its derivative.

`apply` takes the sums z, and `backward` turns ∂L/∂a into ∂L/∂z, given the outputs a.
All arrays are [rows, neurons].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats

STEP_TIE = 1e-6
"""A sum this far below zero still fires, so that 0.1 + 0.7 reaches 0.8."""
LEAK = 0.01


class Activation(NamedTuple):
    title: str
    apply: Callable[[Floats], Floats]
    backward: Callable[[Floats, Floats], Floats]


def sigmoid(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))  # exp(−z) itself overflows far below zero.
    outputs: Floats = np.where(z >= 0, 1, small) / (1 + small)
    return outputs


def softmax(z: Floats) -> Floats:
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=1, keepdims=True)
    return shares


ACTIVATIONS = {
    "step": Activation(
        "Step",
        lambda z: (z >= -STEP_TIE).astype(z.dtype),
        lambda a, gradient: np.zeros_like(gradient),
    ),
    "identity": Activation(
        "Identity",
        lambda z: z,
        lambda a, gradient: gradient,
    ),
    "sigmoid": Activation(
        "Sigmoid",
        sigmoid,
        lambda a, gradient: gradient * a * (1 - a),
    ),
    "tanh": Activation(
        "Tanh",
        np.tanh,
        lambda a, gradient: gradient * (1 - a * a),
    ),
    "relu": Activation(
        "ReLU",
        lambda z: np.maximum(z, 0),
        lambda a, gradient: gradient * (a > 0),
    ),
    "leaky_relu": Activation(
        "Leaky ReLU",
        lambda z: np.maximum(z, LEAK * z),
        lambda a, gradient: np.where(a > 0, gradient, LEAK * gradient),
    ),
    "softmax": Activation(
        "Softmax",
        softmax,
        lambda a, gradient: a * (gradient - (gradient * a).sum(axis=1, keepdims=True)),
    ),
}
