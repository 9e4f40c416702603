"""Update rules, with PyTorch's formulas and default constants.

Each takes the gradient g, two running moments m and v, and the number t of this update, from 1.
It returns the direction d of `w ← w − rate·d`, and the new moments. All arrays are [parameters].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.functions.activations import STEP_TOLERANCE
from neuroloom.engine.functions.losses import LossFunction

OptimiserStep = tuple[Floats, Floats, Floats]
MOMENTUM = 0.9


def sgd(g: Floats, m: Floats, v: Floats, t: int) -> OptimiserStep:
    return g, m, v


def momentum(g: Floats, m: Floats, v: Floats, t: int) -> OptimiserStep:
    m = MOMENTUM * m + g
    return m, m, v


def nesterov(g: Floats, m: Floats, v: Floats, t: int) -> OptimiserStep:
    m = MOMENTUM * m + g
    return g + MOMENTUM * m, m, v


def adagrad(g: Floats, m: Floats, v: Floats, t: int) -> OptimiserStep:
    v = v + g * g
    return g / (np.sqrt(v) + 1e-10), m, v


def rmsprop(g: Floats, m: Floats, v: Floats, t: int) -> OptimiserStep:
    v = 0.99 * v + 0.01 * g * g
    return g / (np.sqrt(v) + 1e-8), m, v


def adam(g: Floats, m: Floats, v: Floats, t: int) -> OptimiserStep:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    return m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v


class UpdateNotation(NamedTuple):
    """An update as the stepper writes it. The moments change first, and the weight uses their new values."""

    w: str
    m: str = ""
    v: str = ""


class Optimiser(NamedTuple):
    """An optimiser. To add one, add its record to `OPTIMISERS`."""

    title: str
    update: Callable[[Floats, Floats, Floats, int], OptimiserStep]
    default_rate: float
    notation: UpdateNotation
    follows_gradient: bool = True
    """Otherwise it goes by a `PerceptronRule`, one row at a time and without penalties."""


_PLAIN = UpdateNotation("{w} − {rate}·{g}")
_VELOCITY = f"{MOMENTUM}·{{m}} + {{g}}"

OPTIMISERS = {
    "sgd": Optimiser("Gradient descent", sgd, 0.1, _PLAIN),
    "momentum": Optimiser("Momentum", momentum, 0.02, UpdateNotation("{w} − {rate}·{m}", m=_VELOCITY)),
    "nesterov": Optimiser(
        "Nesterov",
        nesterov,
        0.02,
        UpdateNotation(f"{{w}} − {{rate}}·({{g}} + {MOMENTUM}·{{m}})", m=_VELOCITY),
    ),
    "adagrad": Optimiser(
        "Adagrad",
        adagrad,
        0.1,
        UpdateNotation("{w} − {rate}·{g} / (√({v}) + 10<sup>−10</sup>)", v="{v} + ({g})²"),
    ),
    "rmsprop": Optimiser(
        "RMSprop",
        rmsprop,
        0.005,
        UpdateNotation("{w} − {rate}·{g} / (√({v}) + 10<sup>−8</sup>)", v="0.99·{v} + 0.01·({g})²"),
    ),
    "adam": Optimiser(
        "Adam",
        adam,
        0.01,
        UpdateNotation(
            "{w} − {rate}·({m} / (1 − 0.9<sup>{t}</sup>))"
            " / (√({v} / (1 − 0.999<sup>{t}</sup>)) + 10<sup>−8</sup>)",
            m="0.9·{m} + 0.1·{g}",
            v="0.999·{v} + 0.001·({g})²",
        ),
    ),
    "perceptron": Optimiser("Perceptron rule", sgd, 0.1, _PLAIN, follows_gradient=False),
}


class PerceptronRule(NamedTuple):
    """One textbook form of Rosenblatt's rule: a plain step along error·x. A non-zero error is a mistake."""

    error: LossFunction
    notation: UpdateNotation


STEP_RULE = PerceptronRule(lambda z, a, y: a - y, UpdateNotation("{w} + {rate}·({y} − {a})·{x}"))
SIGN_RULE = PerceptronRule(lambda z, a, y: 0.5 * (a - y), UpdateNotation("{w} + {rate}·[{a} ≠ {y}]·{y}·{x}"))
STRICT_SIGN_RULE = PerceptronRule(
    lambda z, a, y: -y * (y * z <= STEP_TOLERANCE), UpdateNotation("{w} + {rate}·[{y}·{z} ≤ 0]·{y}·{x}")
)
PERCEPTRON_RULES = (STEP_RULE, SIGN_RULE, STRICT_SIGN_RULE)
