"""A truth table seen through fewer signals, which leaves fewer rows to search over."""

import itertools
from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.logic.building.circuit import Circuit, ThresholdGate
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable

Gates = tuple[ThresholdGate, ...]
"""A circuit over a view's signals."""


@dataclass(frozen=True, eq=False)
class ReducedTable:
    table: TruthTable
    fold: Ints
    """[signals, inputs]: each signal is this sum of inputs."""
    signals: Ints
    """[signals, rows], without repeated rows or rows that nobody cares about."""
    targets: Ints
    """[outputs, rows]"""

    def evaluate(self, gates: Gates) -> Ints:
        """The view's signals, followed by those of the gates."""
        signals = list(self.signals)
        for gate in gates:
            signals.append(gate.fires(signals))
        return np.array(signals)

    def to_circuit(self, gates: Gates) -> Circuit:
        """The same gates, reading the table's own inputs."""
        own, inputs = self.fold.shape
        lifted = []
        for gate in gates:
            direct = np.array([gate.weights.get(signal, 0) for signal in range(own)]) @ self.fold
            weights = {n: weight for n, weight in enumerate(direct.tolist()) if weight}
            weights |= {s - own + inputs: weight for s, weight in gate.weights.items() if s >= own}
            lifted.append(gate._replace(weights=weights))
        return Circuit(self.table.inputs, self.table.outputs, tuple(lifted))

    def from_circuit(self, circuit: Circuit) -> Gates:
        """The reverse of `circuit`, for a plain view. Inputs that do not matter are held at 0."""
        own, inputs = self.fold.shape
        numbers = {int(n): signal for signal, n in enumerate(self.fold.argmax(axis=1))}
        numbers |= {inputs + n: own + n for n in range(len(circuit.gates))}
        return tuple(
            gate._replace(weights={numbers[s]: weight for s, weight in gate.weights.items() if s in numbers})
            for gate in circuit.gates
        )


def drop_unused_inputs(table: TruthTable) -> ReducedTable:
    """Leaves out the inputs that change nothing. No circuit is lost, so proofs carry over."""
    cube = table.values.reshape((2,) * len(table.inputs) + (-1,))
    matter = [n for n in range(len(table.inputs)) if (cube.take(0, n) != cube.take(1, n)).any()]
    view = _folded(table, np.eye(len(table.inputs), dtype=np.int64)[matter or [0]])
    assert view is not None
    return view


def merge_symmetric_inputs(plain: ReducedTable) -> ReducedTable:
    """Merges inputs that only matter by their sum or difference. Good for finding, useless for proving."""
    view = plain
    for second in reversed(range(1, len(plain.fold))):
        for sign, first in itertools.product((1, -1), range(second)):
            fold = view.fold.copy()
            fold[first] += sign * fold[second]
            if merged := _folded(plain.table, np.delete(fold, second, axis=0)):
                view = merged
                break
    return view


def _folded(table: TruthTable, fold: Ints) -> ReducedTable | None:
    """None if rows that want different values fall together."""
    cared = (table.values != DONT_CARE).any(axis=1)
    signals, values = fold @ table.patterns[cared].T, table.values[cared]
    spans = np.abs(fold).sum(axis=1) + 1
    keys = np.cumprod([1, *spans[:-1]]) @ signals
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    wanted = np.full((len(firsts), len(table.outputs)), DONT_CARE, np.int8)
    np.maximum.at(wanted, groups, values)
    if ((values == 0) & (wanted[groups] == 1)).any():
        return None
    return ReducedTable(table, fold, signals[:, firsts], wanted.T)
