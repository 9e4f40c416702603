"""A NumPy formula written down, so that other languages can spell it.

Call a formula with `variable("z")` in place of an array, and it returns the tree of what it did.
A back end is then a table with an entry for each of `OPERATORS`.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative", "power")
FUNCTIONS = ("absolute", "exp", "log", "log1p", "tanh", "sin", "cos", "maximum", "minimum")
PREDICATES = ("less", "greater", "greater_equal", "equal", "isnan", "bitwise_or")
OPERATORS = (*ARITHMETIC, *FUNCTIONS, *PREDICATES, "where", "number")
"""NumPy's names, and "number", which turns a truth value into 0 or 1."""
NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "power": 1}
OPPOSITE = {"add": "subtract", "subtract": "add"}
Value = TypeVar("Value")


class TracedExpression(NDArrayOperatorsMixin):
    """An operator on expressions and constants; or a "variable", whose one operand is its name."""

    dtype = None
    """Only there to be handed to `astype`."""

    def __init__(self, operator: str, *operands: Any) -> None:
        self.operator, self.operands = operator, operands

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any) -> Any:
        return _record(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, classes: Any, operands: Any, options: Any) -> Any:
        return _record(function.__name__, *operands)

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on its argument. Use np.where.")

    def astype(self, dtype: Any) -> "TracedExpression":
        return TracedExpression("number", self) if self.operator in PREDICATES else self


def variable(name: object) -> Any:
    """Stands in for an array."""
    return TracedExpression("variable", name)


def _record(operator: str, *operands: Any) -> Any:
    if operator == "logaddexp":
        a, b = operands
        return np.maximum(a, b) + np.log1p(np.exp(-np.abs(b - a)))
    if operator not in OPERATORS:
        raise NotImplementedError(f"No export can spell “{operator}”. Add it to OPERATORS and their tables.")
    if operator not in ("where", "bitwise_or"):
        operands = tuple(one.astype(float) if isinstance(one, TracedExpression) else one for one in operands)
    if operator in NEUTRAL and not isinstance(constant := operands[1], TracedExpression):
        if np.all(np.equal(constant, NEUTRAL[operator])):
            return operands[0]
        if operator in OPPOSITE and np.all(np.less(constant, 0)):
            return TracedExpression(OPPOSITE[operator], operands[0], np.negative(constant))
    return TracedExpression(operator, *operands)


def fold(expression: Any, apply: Callable[..., Value], leaf: Callable[[Any], Value]) -> Value:
    """Works from the leaves up, once for each node. `apply` takes the node, then its operands' results."""
    done: dict[int, Value] = {}

    def visit(node: Any) -> Value:
        if not isinstance(node, TracedExpression):
            return leaf(node)
        if id(node) not in done:
            done[id(node)] = (
                leaf(node) if node.operator == "variable" else apply(node, *map(visit, node.operands))
            )
        return done[id(node)]

    return visit(expression)


class Precedence(IntEnum):
    """How tightly a spelling holds together."""

    CHOICE, OR, COMPARISON, SUM, PRODUCT, SIGN, POWER, CALL = range(8)


class CodeText(NamedTuple):
    text: str
    level: Precedence = Precedence.CALL


Operators = dict[str, str | CodeText]
INFIX: Operators = {
    "add": CodeText("{} + {}", Precedence.SUM),
    "subtract": CodeText("{} - {}", Precedence.SUM),
    "multiply": CodeText("{} * {}", Precedence.PRODUCT),
    "divide": CodeText("{} / {}", Precedence.PRODUCT),
    "negative": CodeText("-{}", Precedence.SIGN),
    "less": CodeText("{} < {}", Precedence.COMPARISON),
    "greater": CodeText("{} > {}", Precedence.COMPARISON),
    "greater_equal": CodeText("{} >= {}", Precedence.COMPARISON),
    "equal": CodeText("{} == {}", Precedence.COMPARISON),
}
"""What most languages share."""


@dataclass(frozen=True)
class Language:
    """A back end that writes text. A variable's name is its text."""

    operators: Mapping[str, str | CodeText]
    """Templates. A bare one is a call, which needs no brackets around its operands."""
    constant: Callable[[Any], str]

    def emit(self, expression: Any) -> str:
        return fold(expression, self._operation, self._leaf).text

    def emit_in_steps(self, expression: Any) -> tuple[dict[str, str], str]:
        """Temporaries t1, t2, ... for whatever is used twice, and then the result."""
        uses: Counter[int] = Counter()
        fold(expression, lambda node, *_: uses.update(map(id, node.operands)), lambda _: None)
        steps: dict[str, str] = {}

        def operation(node: TracedExpression, *operands: CodeText) -> CodeText:
            spelt = self._operation(node, *operands)
            if uses[id(node)] < 2 or node.operator in PREDICATES:
                return spelt
            steps[name := f"t{len(steps) + 1}"] = spelt.text
            return CodeText(name)

        return steps, fold(expression, operation, self._leaf).text

    def _leaf(self, node: Any) -> CodeText:
        text = node.operands[0] if isinstance(node, TracedExpression) else self.constant(node)
        return CodeText(text, Precedence.SIGN if text.startswith("-") else Precedence.CALL)

    def _operation(self, node: TracedExpression, *operands: CodeText) -> CodeText:
        entry = self.operators[node.operator]
        template, level = CodeText(entry) if isinstance(entry, str) else entry
        texts = []
        for place, (text, inner) in enumerate(operands):
            chains = (
                place == 0 and inner == level and level in (Precedence.OR, Precedence.SUM, Precedence.PRODUCT)
            )
            texts.append(text if level == Precedence.CALL or inner > level or chains else f"({text})")
        return CodeText(template.format(*texts), level)
