"""Arithmetic in threshold gates, which add and compare for nothing.

A comparison is one gate, and an equality two. The binary digits of a sum take one gate each: the highest
asks whether the sum reaches its place value, and each lower one asks the same of what is left.
"""

from collections import Counter
from collections.abc import Callable

from neuroloom.engine.logic.expression import INTEGER_KINDS, LogicExpression
from neuroloom.engine.network import rules

Polynomial = Counter[frozenset[int]]
"""The factor of each product of signals. The empty product is the constant."""
Wires = dict[int, int]
ONE = frozenset[int]()


class ArithmeticBuilder:
    def __init__(self, add: Callable[..., int], build: Callable[[LogicExpression], int]) -> None:
        """`add(threshold, *wires)` makes a gate, and `build` the gates of a formula. Both give its signal."""
        self._add, self._build = add, build
        self._products: dict[frozenset[int], int] = {}

    def compare(self, comparison: LogicExpression) -> int:
        sign, sides = comparison.kind, comparison.operands
        difference = self._polynomial(LogicExpression("minus", sides[::-1] if sign in "<≤" else sides))
        wires, constant = self._wires(difference)
        if sign not in ("==", "≠"):
            return self._add((sign in "<>") - constant, *wires.items())
        if constant + sum(min(weight, 0) for weight in wires.values()) >= 0:
            wires, constant = {signal: -weight for signal, weight in wires.items()}, -constant
        if (most := constant + sum(max(weight, 0) for weight in wires.values())) > 0:
            above = self._add(1 - constant, *wires.items())
            wires[above] = -most - 1
        if sign == "==":
            return self._add(-constant, *wires.items())
        return self._add(1 + constant, *((signal, -weight) for signal, weight in wires.items()))

    def digits(self, number: LogicExpression, width: int) -> list[int]:
        """The signals of its lowest digits, the highest of them first."""
        size, polynomial = 2**width, self._polynomial(number)
        # Multiples of the size change no digit, and would only call for more gates.
        for product, factor in polynomial.items():
            polynomial[product] = factor % size if factor > 0 else -(-factor % size)
        wires, constant = self._wires(polynomial)
        constant -= (constant + sum(min(weight, 0) for weight in wires.values())) // size * size
        most = constant + sum(max(weight, 0) for weight in wires.values())
        digits = []
        for place in reversed(range(max(width, most.bit_length()))):
            if 2**place > most:
                digits.append(self._add(1))
            else:
                digits.append(self._add(2**place - constant, *wires.items()))
                wires[digits[-1]] = -(2**place)
        return digits[-width:]

    def _polynomial(self, number: LogicExpression) -> Polynomial:
        if number.kind in ("number", "0", "1"):
            return Counter({ONE: int(number.name or number.kind)})
        if number.kind not in INTEGER_KINDS:
            return Counter({frozenset([self._build(number)]): 1})
        total, *others = map(self._polynomial, number.operands)
        for other in others:
            if number.kind == "times":
                total = _product(total, other)
            elif number.kind == "minus":
                total.subtract(other)
            else:
                total = _product(total, Counter({ONE: 2})) if number.kind == "word" else total
                total.update(other)
        return total

    def _wires(self, polynomial: Polynomial) -> tuple[Wires, int]:
        """A product of several signals takes an AND gate."""
        wires = {}
        for product, factor in polynomial.items():
            if factor and len(product) > 1 and product not in self._products:
                self._products[product] = self._add(len(product), *((s, 1) for s in sorted(product)))
            if factor and product:
                wires[self._products.get(product, min(product))] = factor
        return wires, polynomial[ONE]


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    total: Polynomial = Counter()
    for signals, factor in first.items():
        for others, other_factor in second.items():
            total[signals | others] += factor * other_factor
        rules.check_size(len(total), 0)
    return total
