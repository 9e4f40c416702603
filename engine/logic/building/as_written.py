"""A circuit that follows its formulas, with a neuron for each operator."""

from collections import Counter

from neuroloom.engine.logic.bit_words import bit_names
from neuroloom.engine.logic.building.circuit import Circuit, ThresholdGate
from neuroloom.engine.logic.building.sums import ArithmeticBuilder
from neuroloom.engine.logic.expression import COMPARISONS, GoalFormulas, LogicExpression
from neuroloom.engine.network.gates import GATES


def circuit_as_written(formulas: GoalFormulas, *, share_negations: bool = False) -> Circuit:
    """XOR and ↔ take two neurons each, because one cannot do them."""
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

    def differ(a: int, b: int, sign: int = 1) -> int:
        both = add(2, (a, 1), (b, 1))
        return add(max(sign, 0), (a, sign), (b, sign), (both, -2 * sign))

    def parity(sources: list[int]) -> int:
        """A balanced tree, which is far shallower than a chain."""
        half = (len(sources) + 1) // 2
        return differ(parity(sources[:half]), parity(sources[half:])) if len(sources) > 1 else sources[0]

    def build(expression: LogicExpression, is_output: bool = False) -> int:
        if expression.kind in COMPARISONS:
            return sums.compare(expression)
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
            return differ(sources[0], sources[1], -1)
        if kind == "implies":
            return add(0, (sources[0], -1), (sources[1], 1))
        return signals[expression.name] if kind == "name" else add(1 - int(kind))

    def output_gate(expression: LogicExpression) -> int:
        signal = build(expression, is_output=True)
        return add(1, (signal, 1)) if expression.kind == "name" else signal

    def word(number: LogicExpression, width: int) -> list[int]:
        if number.kind == "word" and len(number.operands) == width:
            return list(map(output_gate, number.operands))
        return sums.digits(number, width)

    sums, outputs = ArithmeticBuilder(add, build), formulas.output_bits
    for name, expression in formulas.outputs.items():
        if expression.kind == "result":
            bits = bit_names(name)
            made = dict(zip(bits, word(expression.operands[0], len(bits)), strict=True))
        else:
            made = {name: output_gate(expression)}
        signals |= made
        for bit, signal in made.items():
            place = signal - len(formulas.inputs)
            gates[place] = gates[place]._replace(output=outputs.index(bit))
    return Circuit(formulas.inputs, outputs, tuple(gates))
