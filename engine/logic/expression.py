"""Formulas as syntax trees, which can be evaluated and printed."""

import functools
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Bools, Ints
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable, bit_names


class LogicOperator(NamedTuple):
    sign: str
    apply: Callable[[Ints, Ints], Ints]
    chains: bool = False
    """`a ∧ b ∧ c` is one operator with three operands."""


OPERATORS = {
    "and": LogicOperator("∧", operator.and_, chains=True),
    "xor": LogicOperator("⊕", operator.xor, chains=True),
    "or": LogicOperator("∨", operator.or_, chains=True),
    "nand": LogicOperator("↑", lambda a, b: ~(a & b)),
    "nor": LogicOperator("↓", lambda a, b: ~(a | b)),
    "implies": LogicOperator("→", lambda a, b: ~a | b),
    "iff": LogicOperator("↔", lambda a, b: ~(a ^ b)),
}
ARITHMETIC = {
    "plus": LogicOperator("+", operator.add, chains=True),
    "minus": LogicOperator("−", operator.sub, chains=True),
    "times": LogicOperator("×", operator.mul, chains=True),
}
COMPARISONS: dict[str, Callable[[Ints, Ints], Bools]] = {
    "<": operator.lt,
    "≤": operator.le,
    "==": operator.eq,
    "≠": operator.ne,
    "≥": operator.ge,
    ">": operator.gt,
}
SIGNS = {kind: op.sign for kind, op in (OPERATORS | ARITHMETIC).items()} | {s: s for s in COMPARISONS}
INTEGER_KINDS = frozenset({*ARITHMETIC, "number", "word", "count"})
"""The kinds whose value is an integer rather than true or false."""
RESERVED_WORDS = frozenset({*OPERATORS, "not", "xnor", "true", "false"})
INDEX = r"(?:\[[0-9]+\]|\([0-9]+\))"
"""What makes `d[0]` and `sel(1)` names of their own."""
CELL_SYMBOLS = {0: "0", 1: "1", DONT_CARE: "-"}


class LogicExpression(NamedTuple):
    """A node of a formula's syntax tree."""

    kind: str
    """A key of `SIGNS`, one of `INTEGER_KINDS`, "not", "name", "0" or "1"; or "result" for a whole word."""
    operands: tuple["LogicExpression", ...] = ()
    """Those of a word are its bits, the highest first."""
    name: str = ""
    """How a name, word or number is written."""

    def __str__(self) -> str:
        """Writes every bracket, so that no rule of precedence is needed to read the text."""
        if self.kind in ("name", "word", "number"):
            return format_name(self.name) if self.kind == "name" else self.name
        if self.kind in ("count", "result"):
            listed = ", ".join(map(str, self.operands))
            return f"count({listed})" if self.kind == "count" else listed
        if not self.operands:
            return self.kind
        parts = [f"({part})" if part.is_compound else str(part) for part in self.operands]
        return f"¬{parts[0]}" if self.kind == "not" else f" {SIGNS[self.kind]} ".join(parts)

    @property
    def is_compound(self) -> bool:
        return self.kind in SIGNS or (self.kind == "word" and " " in self.name)

    @property
    def has_numbers(self) -> bool:
        return self.kind in COMPARISONS or self.kind == "result" or any(o.has_numbers for o in self.operands)

    def evaluate(self, values: Mapping[str, Ints], zeros: Ints) -> Ints:
        """Returns the formula's value on each row. All arrays are bit-packed, eight rows to a byte."""
        if not self.operands:
            return values[self.name] if self.kind == "name" else ~zeros if self.kind == "1" else zeros
        if self.kind == "not":
            return ~self.operands[0].evaluate(values, zeros)
        if self.kind in COMPARISONS:
            return np.packbits(
                COMPARISONS[self.kind](*(side.evaluate_integer(values, zeros) for side in self.operands))
            )
        operands = (operand.evaluate(values, zeros) for operand in self.operands)
        return functools.reduce(OPERATORS[self.kind].apply, operands)

    def evaluate_integer(self, values: Mapping[str, Ints], zeros: Ints) -> Ints:
        """Returns an integer for each row. True counts as 1."""
        if self.kind not in INTEGER_KINDS:
            return np.unpackbits(self.evaluate(values, zeros).astype(np.uint8)).astype(np.int64)
        if self.kind == "number":
            return np.full(8 * len(zeros), int(self.name))
        numbers = (operand.evaluate_integer(values, zeros) for operand in self.operands)
        if self.kind == "word":
            return functools.reduce(lambda higher, bit: 2 * higher + bit, numbers)
        return functools.reduce(ARITHMETIC["plus" if self.kind == "count" else self.kind].apply, numbers)


def variable(name: str, negated: bool = False) -> LogicExpression:
    plain = LogicExpression("name", name=name)
    return LogicExpression("not", (plain,)) if negated else plain


def chain(kind: str, operands: list[LogicExpression]) -> LogicExpression:
    """Returns the AND, OR or XOR of any number of operands."""
    if len(operands) > 1:
        return LogicExpression(kind, tuple(operands))
    return operands[0] if operands else LogicExpression("1" if kind == "and" else "0")


def format_name(name: str) -> str:
    """Returns the name, in double quotes if it would not be read back as one name."""
    plain = re.fullmatch(rf"([^\W\d]\w*){INDEX}*", name)
    return name if plain and plain[1].casefold() not in RESERVED_WORDS else f'"{name}"'


class GoalCell(NamedTuple):
    """An override of a formula's value for some inputs: `y(a=1, b=0) = -`."""

    output: str
    where: dict[str, int]
    value: int

    def __str__(self) -> str:
        where = ", ".join(f"{format_name(name)}={bit}" for name, bit in self.where.items())
        return f"{format_name(self.output)}({where}) = {CELL_SYMBOLS[self.value]}"


@dataclass(frozen=True)
class GoalFormulas:
    """A goal as it was typed: a formula for each output, and overrides of single cells."""

    inputs: tuple[str, ...]
    outputs: dict[str, LogicExpression]
    """In order. A formula may use the outputs before it. A "result" goes by the name of its word."""
    cells: tuple[GoalCell, ...] = ()
    """They overrule the formulas in the table, but not where one formula uses another."""

    @property
    def output_bits(self) -> tuple[str, ...]:
        named = (
            bit_names(name) if formula.kind == "result" else [name] for name, formula in self.outputs.items()
        )
        return tuple(bit for bits in named for bit in bits)

    def lines(self) -> list[str]:
        return self._lines("")

    def exact_lines(self) -> list[str]:
        """Returns lines with the inputs listed, as in `y(a, b) = ...`, which parse back to these formulas."""
        return self._lines(f"({', '.join(map(format_name, self.inputs))})")

    def _lines(self, listed: str) -> list[str]:
        lines = [
            f"{name if formula.kind == 'result' else format_name(name)}{listed} = {formula}"
            for name, formula in self.outputs.items()
        ]
        return [*lines, *map(str, self.cells)]

    def truth_table(self) -> TruthTable:
        patterns, outputs = truth.input_patterns(len(self.inputs)), self.output_bits
        values: dict[str, Ints] = dict(zip(self.inputs, np.packbits(patterns.T, axis=1), strict=True))
        zeros = np.packbits(np.zeros(len(patterns), np.uint8))
        for name, expression in self.outputs.items():
            if expression.kind == "result":
                number = expression.operands[0].evaluate_integer(values, zeros)
                for power, bit in enumerate(reversed(bit_names(name))):
                    values[bit] = np.packbits(number >> power & 1)
            else:
                values[name] = expression.evaluate(values, zeros)
        columns = [np.unpackbits(values[name].astype(np.uint8), count=len(patterns)) for name in outputs]
        table = np.column_stack(columns).astype(np.int8)
        by_input = table.reshape((2,) * len(self.inputs) + (-1,))
        for output, where, value in self.cells:
            by_input[*(where.get(name, slice(None)) for name in self.inputs), outputs.index(output)] = value
        return TruthTable(self.inputs, outputs, table)
