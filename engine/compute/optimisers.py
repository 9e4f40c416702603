"""Update rules, with PyTorch's formulas and default constants.

Each takes the gradient g, two running moments m and v, and the number t of this update, from 1.
It returns the direction d of `w ← w − rate·d`, and the new moments. All arrays are [parameters].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats

Update = tuple[Floats, Floats, Floats]
MOMENTUM = 0.9


def sgd(g: Floats, m: Floats, v: Floats, t: int) -> Update:
    return g, m, v


def momentum(g: Floats, m: Floats, v: Floats, t: int) -> Update:
    m = MOMENTUM * m + g
    return m, m, v


def nesterov(g: Floats, m: Floats, v: Floats, t: int) -> Update:
    m = MOMENTUM * m + g
    return g + MOMENTUM * m, m, v


def adagrad(g: Floats, m: Floats, v: Floats, t: int) -> Update:
    v = v + g * g
    return g / (np.sqrt(v) + 1e-10), m, v


def rmsprop(g: Floats, m: Floats, v: Floats, t: int) -> Update:
    v = 0.99 * v + 0.01 * g * g
    return g / (np.sqrt(v) + 1e-8), m, v


def adam(g: Floats, m: Floats, v: Floats, t: int) -> Update:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v


class Optimiser(NamedTuple):
    title: str
    update: Callable[[Floats, Floats, Floats, int], Update]
    usual_rate: float


OPTIMISERS = {
    "sgd": Optimiser("Gradient descent", sgd, 0.1),
    "momentum": Optimiser("Momentum", momentum, 0.02),
    "nesterov": Optimiser("Nesterov", nesterov, 0.02),
    "adagrad": Optimiser("Adagrad", adagrad, 0.1),
    "rmsprop": Optimiser("RMSprop", rmsprop, 0.005),
    "adam": Optimiser("Adam", adam, 0.01),
    # Rosenblatt's rule is a plain step along `passes.perceptron_correction`, one row at a time.
    "perceptron": Optimiser("Perceptron rule", sgd, 0.1),
}
