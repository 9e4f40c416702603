"""A circuit that follows its formulas, with a neuron for each operator."""

from collections import Counter

from neuroloom.engine.logic.circuit import Circuit, Unit
from neuroloom.engine.logic.expression import Expression, Formulas
from neuroloom.engine.network.gates import GATES


def as_written(formulas: Formulas, *, share_negations: bool = False) -> Circuit:
    """XOR and ↔ take two neurons each, because one cannot do them."""
    signals = {name: signal for signal, name in enumerate(formulas.inputs)}
    gates: list[Unit] = []
    negations: dict[int, int] = {}

    def add(threshold: int, *wires: tuple[int, int]) -> int:
        weights: Counter[int] = Counter()
        for signal, weight in wires:
            weights[signal] += weight
        gates.append(Unit({signal: weight for signal, weight in weights.items() if weight}, threshold))
        return len(formulas.inputs) + len(gates) - 1

    def differ(a: int, b: int, sign: int = 1) -> int:
        both = add(2, (a, 1), (b, 1))
        return add(max(sign, 0), (a, sign), (b, sign), (both, -2 * sign))

    def parity(sources: list[int]) -> int:
        """A balanced tree, which is far shallower than a chain."""
        half = (len(sources) + 1) // 2
        return differ(parity(sources[:half]), parity(sources[half:])) if len(sources) > 1 else sources[0]

    def build(expression: Expression, is_output: bool = False) -> int:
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

    for output, (name, expression) in enumerate(formulas.outputs.items()):
        signal = build(expression, is_output=True)
        signals[name] = add(1, (signal, 1)) if expression.kind == "name" else signal
        gates[-1] = gates[-1]._replace(output=output)
    return Circuit(formulas.inputs, tuple(formulas.outputs), tuple(gates))
