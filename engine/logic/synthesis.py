"""Synthesises a checked circuit for a goal: as its formulas are written, in two levels, or the smallest."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from neuroloom.engine.errors import InputError
from neuroloom.engine.formatting import format_count
from neuroloom.engine.logic.circuit import DEFAULT_SECONDS, Circuit, ThresholdGate
from neuroloom.engine.logic.expression import COMPARISONS, INTEGER_KINDS, GoalFormulas, LogicExpression
from neuroloom.engine.logic.search import MAX_SEARCH_INPUTS, CircuitSearch
from neuroloom.engine.logic.search_heuristics import drop_unused_inputs
from neuroloom.engine.logic.solver import Deadline
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable, bit_names
from neuroloom.engine.logic.two_level import MAX_INPUTS_COVERED_EXACTLY, as_formulas, two_level_circuit
from neuroloom.engine.network import graph
from neuroloom.engine.network.graph import GATES

MAX_SECONDS = 86_400.0

Polynomial = Counter[frozenset[int]]
"""The factor of each product of signals. The empty product is the constant."""
Wires = dict[int, int]
ONE = frozenset[int]()


class ArithmeticBuilder:
    """Builds comparisons and sums from threshold gates, whose weights do the adding.

    A comparison is one gate, and an equality two. The binary digits of a sum take one gate each: the highest
    asks whether the sum reaches its place value, and each lower one asks the same of what is left.
    """

    def __init__(self, add: Callable[..., int], build: Callable[[LogicExpression], int]) -> None:
        """`add(threshold, *wires)` makes a gate, and `build` the gates of a formula. Both give its signal."""
        self._add, self._build = add, build
        self._products: dict[frozenset[int], int] = {}

    def compare(self, comparison: LogicExpression) -> int:
        """Adds the gates of a comparison, and returns its signal."""
        sign, sides = comparison.kind, comparison.operands
        difference = self._polynomial(LogicExpression("minus", sides[::-1] if sign in "<≤" else sides))
        wires, constant = self._wires(difference)
        if sign not in ("==", "≠"):
            return self._add((sign in "<>") - constant, *wires.items())
        if constant + sum(min(weight, 0) for weight in wires.values()) >= 0:
            wires, constant = {signal: -weight for signal, weight in wires.items()}, -constant
        if (highest := constant + sum(max(weight, 0) for weight in wires.values())) > 0:
            above = self._add(1 - constant, *wires.items())
            wires[above] = -highest - 1
        if sign == "==":
            return self._add(-constant, *wires.items())
        return self._add(1 + constant, *((signal, -weight) for signal, weight in wires.items()))

    def digits(self, number: LogicExpression, width: int) -> list[int]:
        """Adds gates for a number's lowest `width` bits, and returns their signals, highest first."""
        size, polynomial = 2**width, self._polynomial(number)
        # Multiples of the size change no digit, and would only call for more gates.
        for product, factor in polynomial.items():
            polynomial[product] = factor % size if factor > 0 else -(-factor % size)
        wires, constant = self._wires(polynomial)
        constant -= (constant + sum(min(weight, 0) for weight in wires.values())) // size * size
        highest = constant + sum(max(weight, 0) for weight in wires.values())
        digits = []
        for power in reversed(range(max(width, highest.bit_length()))):
            if 2**power > highest:
                digits.append(self._add(1))
            else:
                digits.append(self._add(2**power - constant, *wires.items()))
                wires[digits[-1]] = -(2**power)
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
        """Returns a polynomial's weights and constant. A product of several signals takes an AND gate."""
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
        graph.check_size(len(total), 0)
    return total


def circuit_as_written(formulas: GoalFormulas, *, share_negations: bool = False) -> Circuit:
    """Returns a circuit with a gate for each operator. XOR and ↔ take two, because one cannot do them."""
    signals = {name: signal for signal, name in enumerate(formulas.inputs)}
    gates: list[ThresholdGate] = []
    negations: dict[int, int] = {}

    def add(threshold: int, *wires: tuple[int, int]) -> int:
        weights: Counter[int] = Counter()
        for signal, weight in wires:
            weights[signal] += weight
        gates.append(
            ThresholdGate({signal: weight for signal, weight in weights.items() if weight}, threshold)
        )
        return len(formulas.inputs) + len(gates) - 1

    def xor(a: int, b: int, sign: int = 1) -> int:
        both = add(2, (a, 1), (b, 1))
        return add(max(sign, 0), (a, sign), (b, sign), (both, -2 * sign))

    def parity(sources: list[int]) -> int:
        """XORs the sources in a balanced tree, which is far shallower than a chain."""
        half = (len(sources) + 1) // 2
        return xor(parity(sources[:half]), parity(sources[half:])) if len(sources) > 1 else sources[0]

    def build(expression: LogicExpression, is_output: bool = False) -> int:
        if expression.kind in COMPARISONS:
            return arithmetic.compare(expression)
        kind, sources = expression.kind, [build(operand) for operand in expression.operands]
        if kind == "not" and share_negations and not is_output:
            if sources[0] not in negations:
                negations[sources[0]] = add(0, (sources[0], -1))
            return negations[sources[0]]
        if kind in GATES:
            return add(GATES[kind].threshold(len(sources), 0), *((s, GATES[kind].weight) for s in sources))
        if kind == "xor":
            return parity(sources)
        if kind == "iff":
            return xor(sources[0], sources[1], -1)
        if kind == "implies":
            return add(0, (sources[0], -1), (sources[1], 1))
        return signals[expression.name] if kind == "name" else add(1 - int(kind))

    def output_gate(expression: LogicExpression) -> int:
        signal = build(expression, is_output=True)
        return add(1, (signal, 1)) if expression.kind == "name" else signal

    def word(number: LogicExpression, width: int) -> list[int]:
        if number.kind == "word" and len(number.operands) == width:
            return list(map(output_gate, number.operands))
        return arithmetic.digits(number, width)

    arithmetic, outputs = ArithmeticBuilder(add, build), formulas.output_bits
    for name, expression in formulas.outputs.items():
        if expression.kind == "result":
            bits = bit_names(name)
            new_signals = dict(zip(bits, word(expression.operands[0], len(bits)), strict=True))
        else:
            new_signals = {name: output_gate(expression)}
        signals |= new_signals
        for bit, signal in new_signals.items():
            index = signal - len(formulas.inputs)
            gates[index] = gates[index]._replace(output=outputs.index(bit))
    return Circuit(formulas.inputs, outputs, tuple(gates))


@dataclass(frozen=True)
class SynthesisResult:
    """A circuit that is right on every row, in one of `CIRCUIT_FORMS`."""

    circuit: Circuit
    form: str
    lower_bound: int
    """No right circuit has fewer gates."""

    @property
    def proved_smallest(self) -> bool:
        return self.form == "smallest" and len(self.circuit.gates) == self.lower_bound

    def summary(self) -> str:
        text = format_count(len(self.circuit.gates), "gate")
        if self.circuit.has_skips:
            text += " with skip connections"
        if self.form != "smallest":
            return f"{text}."
        if self.proved_smallest:
            return f"{text}, proved smallest."
        return f"{text}, the fewest found. It takes at least {self.lower_bound:,}."


def check_seconds(seconds: float) -> None:
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"The time limit must be above 0 and at most {MAX_SECONDS:,.0f} s, not {seconds:g}.")


def synthesise(
    table: TruthTable, form: str, formulas: GoalFormulas | None = None, seconds: float = DEFAULT_SECONDS
) -> Iterator[SynthesisResult]:
    """Yields ever better circuits, each right on every row. Only the smallest form yields more than one."""
    check_seconds(seconds)
    if formulas and any(cell.value != DONT_CARE for cell in formulas.cells):
        formulas = None  # Cell lines overrule the formulas, so only the table is right.
    if form == "smallest":
        yield from _smallest(table, formulas, Deadline(seconds))
    elif form == "two-level":
        yield SynthesisResult(_verified(two_level_circuit(table), table), form, len(table.outputs))
    else:
        # A table has no formula of its own, so its sum of products stands in.
        circuit = circuit_as_written(formulas or as_formulas(table), share_negations=formulas is None)
        yield SynthesisResult(_verified(circuit, table), form, len(table.outputs))


def _smallest(
    table: TruthTable, formulas: GoalFormulas | None, deadline: Deadline
) -> Iterator[SynthesisResult]:
    reduced = drop_unused_inputs(table)
    is_arithmetic = formulas is not None and any(formula.has_numbers for formula in formulas.outputs.values())
    if len(reduced.signals) > MAX_SEARCH_INPUTS and not is_arithmetic:
        raise InputError(
            f"The function depends on {len(reduced.signals)} inputs, and the limit for the smallest form is "
            f"{MAX_SEARCH_INPUTS}. Use the two-level or as-written form."
        )
    starts = [circuit_as_written(formulas)] if formulas else []
    if not is_arithmetic or len(reduced.signals) <= MAX_INPUTS_COVERED_EXACTLY:
        starts.insert(len(starts) if is_arithmetic else 0, two_level_circuit(table))  # The first wins a tie.
    search = CircuitSearch(reduced, starts, deadline)
    for _ in search.run():
        yield SynthesisResult(_verified(search.best, table), "smallest", search.lower_bound)


def _verified(circuit: Circuit, table: TruthTable) -> Circuit:
    graph.check_size(len(circuit.inputs) + len(circuit.gates), 0)
    if table.mismatches(circuit.truth_table().values).any():
        raise AssertionError("A synthesised circuit disagrees with its goal.")
    return circuit
