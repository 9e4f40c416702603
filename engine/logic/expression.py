"""Boolean formulas as trees: their values, and their spelling."""

import functools
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.truth import TruthTable


class Operator(NamedTuple):
    sign: str
    apply: Callable[[Ints, Ints], Ints]
    chains: bool = False
    """`a ∧ b ∧ c` is one operator with three operands."""


OPERATORS = {
    "and": Operator("∧", operator.and_, chains=True),
    "xor": Operator("⊕", operator.xor, chains=True),
    "or": Operator("∨", operator.or_, chains=True),
    "nand": Operator("↑", lambda a, b: ~(a & b)),
    "nor": Operator("↓", lambda a, b: ~(a | b)),
    "implies": Operator("→", lambda a, b: ~a | b),
    "iff": Operator("↔", lambda a, b: ~(a ^ b)),
}
RESERVED_WORDS = frozenset({*OPERATORS, "not", "xnor", "true", "false"})


class Expression(NamedTuple):
    kind: str
    """A key of `OPERATORS`, "not", "name", "0" or "1"."""
    operands: tuple["Expression", ...] = ()
    name: str = ""

    def __str__(self) -> str:
        """With every bracket written, so that no rule of precedence is needed to read it."""
        if not self.operands:
            return spell_name(self.name) if self.kind == "name" else self.kind
        parts = [f"({part})" if part.kind in OPERATORS else str(part) for part in self.operands]
        return f"¬{parts[0]}" if self.kind == "not" else f" {OPERATORS[self.kind].sign} ".join(parts)

    def evaluate(self, values: Mapping[str, Ints], zeros: Ints) -> Ints:
        """All arrays hold eight rows to a byte."""
        if not self.operands:
            return values[self.name] if self.kind == "name" else ~zeros if self.kind == "1" else zeros
        if self.kind == "not":
            return ~self.operands[0].evaluate(values, zeros)
        operands = (operand.evaluate(values, zeros) for operand in self.operands)
        return functools.reduce(OPERATORS[self.kind].apply, operands)


def variable(name: str, negated: bool = False) -> Expression:
    plain = Expression("name", name=name)
    return Expression("not", (plain,)) if negated else plain


def chain(kind: str, operands: list[Expression]) -> Expression:
    """The AND, OR or XOR of any number of operands."""
    if len(operands) > 1:
        return Expression(kind, tuple(operands))
    return operands[0] if operands else Expression("1" if kind == "and" else "0")


def spell_name(name: str) -> str:
    """In double quotes where it would not be read back as one name."""
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and name.casefold() not in RESERVED_WORDS
    return name if is_plain else f'"{name}"'


@dataclass(frozen=True)
class Formulas:
    inputs: tuple[str, ...]
    outputs: dict[str, Expression]
    """In order. A formula may use the outputs before it."""

    def lines(self) -> list[str]:
        return [f"{spell_name(name)} = {expression}" for name, expression in self.outputs.items()]

    def exact_lines(self) -> list[str]:
        """With the inputs listed, as in `y(a, b) = ...`, so that they read back as just these formulas."""
        listed = ", ".join(map(spell_name, self.inputs))
        return [f"{spell_name(name)}({listed}) = {expression}" for name, expression in self.outputs.items()]

    def truth_table(self) -> TruthTable:
        patterns = truth.patterns(len(self.inputs))
        values: dict[str, Ints] = dict(zip(self.inputs, np.packbits(patterns.T, axis=1), strict=True))
        zeros = np.packbits(np.zeros(len(patterns), np.uint8))
        for name, expression in self.outputs.items():
            values[name] = expression.evaluate(values, zeros)
        columns = [np.unpackbits(values[name].astype(np.uint8), count=len(patterns)) for name in self.outputs]
        return TruthTable(self.inputs, tuple(self.outputs), np.column_stack(columns).astype(np.int8))
