"""How the functions in `compute` are written. A template is filled with symbols, then with numbers."""

from typing import NamedTuple

from neuroloom.engine.compute import losses
from neuroloom.engine.compute.activations import LEAK
from neuroloom.engine.compute.optimisers import MOMENTUM


class Function(NamedTuple):
    value: str
    slope: str
    remark: str = ""
    """On the slope."""


BRACKETS = "[…] is 1 if true and 0 if not"
ACTIVATIONS = {
    "step": Function("[{z} ≥ 0]", "0", "a step is flat, so no gradient passes"),
    "identity": Function("{z}", "1"),
    "sigmoid": Function("1 / (1 + exp(−{z}))", "{a}·(1 − {a})"),
    "tanh": Function("tanh({z})", "(1 − ({a})²)"),
    "relu": Function("max(0, {z})", "[{z} &gt; 0]", BRACKETS),
    "leaky_relu": Function(f"max({{z}}, {LEAK}·{{z}})", f"max({LEAK}, [{{z}} &gt; 0])", BRACKETS),
}
"""Softmax joins several neurons, and has pages of its own."""

CANCELS = "cross-entropy cancels the slope of the activation"
LOSSES = {
    losses.SQUARED_ERROR: Function("({a} − {y})²", "2·({a} − {y})"),
    losses.HINGE: Function("max(0, 1 − {y}·{a})", "−{y}·[{y}·{a} &lt; 1]", BRACKETS),
    losses.SIGMOID_CROSS_ENTROPY: Function("({y}·ln({a}) + (1 − {y})·ln(1 − {a}))", "({a} − {y})", CANCELS),
    losses.SOFTMAX_CROSS_ENTROPY: Function("{y}·ln({a})", "{a} − {y}", CANCELS),
}
"""The sum over the outputs of a cross-entropy's terms is negated."""


class Rule(NamedTuple):
    """The moments change first, and the weight's formula takes their new values."""

    w: str
    m: str = ""
    v: str = ""


RULES = {
    "sgd": Rule("{w} − {rate}·{g}"),
    "momentum": Rule("{w} − {rate}·{m}", m=f"{MOMENTUM}·{{m}} + {{g}}"),
    "nesterov": Rule(f"{{w}} − {{rate}}·({{g}} + {MOMENTUM}·{{m}})", m=f"{MOMENTUM}·{{m}} + {{g}}"),
    "adagrad": Rule("{w} − {rate}·{g} / (√({v}) + 10<sup>−10</sup>)", v="{v} + ({g})²"),
    "rmsprop": Rule("{w} − {rate}·{g} / (√({v}) + 10<sup>−8</sup>)", v="0.99·{v} + 0.01·({g})²"),
    "adam": Rule(
        "{w} − {rate}·({m} / (1 − 0.9<sup>{t}</sup>))"
        " / (√({v} / (1 − 0.999<sup>{t}</sup>)) + 10<sup>−8</sup>)",
        m="0.9·{m} + 0.1·{g}",
        v="0.999·{v} + 0.001·({g})²",
    ),
    "perceptron": Rule("{w} + {rate}·({y} − {a})·{x}"),
}
