"""Finds small circuits without proof: by reducing the table, greedy cuts, pruning and gradient descent."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.logic.circuit import Circuit, ThresholdGate, without_unused_gates
from neuroloom.engine.logic.separability import find_separating_gate
from neuroloom.engine.logic.solver import Deadline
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


PARENTS, CHILDREN, GENERATIONS = 12, 12, 16
MAX_CUTS_TESTED = 30
MAX_CHANGES_OF_SIDE = 4
"""Each one multiplies the output's weights."""


def missing_outputs(view: ReducedTable, gates: Gates) -> list[int]:
    return sorted(set(range(len(view.targets))).difference(gate.output for gate in gates))


def add_easy_outputs(view: ReducedTable, gates: Gates, deadline: Deadline) -> Gates:
    """Adds every output that takes no further hidden gate. One output may make the next one easy."""
    while True:
        before = len(gates)
        for output in missing_outputs(view, gates):
            if gate := find_separating_gate(view.evaluate(gates), view.targets[output], deadline):
                gates = (*gates, gate._replace(output=output))
        if len(gates) == before:
            return gates


def counter_gates(view: ReducedTable) -> Gates:
    """For each signal that counts several inputs, the binary digits of that count, highest first."""
    gates: list[ThresholdGate] = []
    for signal, counts in enumerate(view.signals):
        least, weights = int(counts.min()), {signal: 1}
        digits = int(counts.max() - least).bit_length()
        for place in reversed(range(digits if digits > 1 else 0)):
            gates.append(ThresholdGate(dict(weights), least + 2**place))
            weights[len(view.signals) + len(gates) - 1] = -(2**place)
    return tuple(gates)


def build_greedily(
    view: ReducedTable, gates: Gates, draws: np.random.Generator, deadline: Deadline
) -> Gates | None:
    """Completes a circuit. Each new gate cuts off rows of one value, until the rest are separable."""
    gates = add_easy_outputs(view, gates, deadline)
    while missing := missing_outputs(view, gates):
        output = int(draws.choice(missing))
        signals = known = view.evaluate(gates)
        left, sides = view.targets[output].copy(), [(0, 1), (0, 1), (0,), (1,)][draws.integers(4)]
        last_side, changes, final = None, 0, None
        while final is None:
            cut = _best_cut(known[:, left != DONT_CARE], left[left != DONT_CARE], sides, draws)
            if cut is None:
                return None
            gates, signals = (*gates, cut), np.vstack([signals, cut.fires(known)])
            last_side, side = int(left[signals[-1] == 1].max()), last_side
            changes += side not in (None, last_side)
            sides = sides if changes < MAX_CHANGES_OF_SIDE else (last_side,)
            left[signals[-1] == 1] = DONT_CARE
            # With many gates the real test is slow, so it waits until it is sure to pass.
            if len(signals) - len(known) <= MAX_CUTS_TESTED or find_separating_gate(known, left, deadline):
                final = find_separating_gate(signals, view.targets[output], deadline)
        gates = add_easy_outputs(view, (*gates, final._replace(output=output)), deadline)
    return gates


def rebuild_each_output(
    view: ReducedTable, gates: Gates, draws: np.random.Generator, deadline: Deadline
) -> Iterator[Gates]:
    """Rebuilds one output after another, so that a large circuit gains something long before the end."""
    first = len(view.signals)
    for output, wanted in enumerate(view.targets):
        if own := build_greedily(replace(view, targets=wanted[None]), (), draws, deadline):
            old = [gate._replace(output=None) if gate.output == output else gate for gate in gates]
            new = [
                ThresholdGate(
                    {s + len(old) * (s >= first): w for s, w in gate.weights.items()}, gate.threshold
                )
                for gate in own
            ]
            yield (gates := without_unused_gates([*old, *new[:-1], new[-1]._replace(output=output)], first))


def _best_cut(
    signals: Ints, wanted: Ints, sides: tuple[int, ...], draws: np.random.Generator
) -> ThresholdGate | None:
    """A gate that fires for many rows of one of these values and for no other, by evolving its weights."""
    if wanted.min(initial=1) >= wanted.max(initial=0):
        return None
    rows = [signals[:, wanted == value].astype(np.float32) for value in (0, 1)]
    corners = signals[:, draws.choice(np.flatnonzero(np.isin(wanted, sides)), PARENTS * CHILDREN)].T
    # Weights that point at a corner of the cube cut off that row at least.
    pointing = np.sign(2 * corners - signals.min(axis=1) - signals.max(axis=1))
    weights = pointing * draws.integers(1, 5, pointing.shape)
    for _ in range(GENERATIONS):
        sums = [weights.astype(np.float32) @ side for side in rows]
        bars = np.minimum(*(side.max(axis=1) for side in sums))
        counts = np.add.reduce([(sums[side] > bars[:, None]).sum(axis=1) for side in sides])
        fittest = np.argsort(np.abs(weights).sum(axis=1) * draws.uniform(0, 1e-3, len(counts)) - counts)[
            :PARENTS
        ]
        best, bar, count = weights[fittest[0]], bars[fittest[0]], counts[fittest[0]]
        children = np.repeat(weights[fittest], CHILDREN - 1, axis=0)
        changed = draws.random(children.shape) < 2.5 / len(signals)
        weights = np.vstack([weights[fittest], children + changed * draws.integers(-2, 3, children.shape)])
    return (
        ThresholdGate({int(s): int(best[s]) for s in np.flatnonzero(best)}, int(bar) + 1) if count else None
    )


def prune_gates(view: ReducedTable, gates: Gates, deadline: Deadline) -> Iterator[Gates]:
    """The circuit, then ever smaller ones: each hidden gate is left out if the others can make up for it."""
    yield (gates := without_unused_gates(gates, len(view.signals)))
    for place in reversed(range(len(gates))):
        is_hidden = place < len(gates) and gates[place].output is None
        if is_hidden and (smaller := _refit(view, gates, place, deadline)):
            yield (gates := without_unused_gates(smaller, len(view.signals)))


def minimise_weights(view: ReducedTable, gates: Gates, deadline: Deadline) -> Gates:
    """The same circuit with the smallest weights that give each gate its values."""
    columns = view.evaluate(gates)
    fitted = []
    for signal, gate in enumerate(gates, len(view.signals)):
        new = find_separating_gate(columns[:signal], columns[signal], deadline)
        is_smaller = new and sum(map(abs, new.weights.values())) < sum(map(abs, gate.weights.values()))
        fitted.append(new._replace(output=gate.output) if new and is_smaller else gate)
    return without_unused_gates(fitted, len(view.signals))


def _refit(view: ReducedTable, gates: Gates, dropped: int, deadline: Deadline) -> Gates | None:
    """Fits new weights to the gates that read the dropped one. Hidden gates that cannot be fitted go too."""
    columns, signals = view.evaluate(gates), list(view.signals)
    numbers = {signal: signal for signal in range(len(signals))}
    kept = []
    for place, gate in enumerate(gates):
        if place == dropped:
            continue
        old = len(view.signals) + place
        new: ThresholdGate | None
        if all(signal in numbers for signal in gate.weights):
            new = gate._replace(weights={numbers[signal]: weight for signal, weight in gate.weights.items()})
        else:
            new = find_separating_gate(
                np.array(signals),
                columns[old] if gate.output is None else view.targets[gate.output],
                deadline,
            )
        if new is None and gate.output is not None:
            return None
        if new is not None:
            kept.append(new._replace(output=gate.output))
            signals.append(new.fires(signals))
            if np.array_equal(signals[-1], columns[old]):  # An output may have changed on don't-care rows.
                numbers[old] = len(signals) - 1
    return tuple(kept)


CELLS = 20_000
"""Starts × gates × rows: enough to make NumPy's overhead small."""
CHECK_EVERY = 40


def search_by_gradient(
    view: ReducedTable, start: Gates, hidden: int, draws: np.random.Generator, deadline: Deadline
) -> Gates | None:
    """Tries to complete `start` with this many more hidden gates."""
    known = view.evaluate(start)
    wanted = view.targets[draws.permutation(missing_outputs(view, start))]
    (first, rows), gates = known.shape, hidden + len(wanted)
    starts = max(1, min(64, CELLS // (gates * rows)))
    # Signals run from −1 to 1 here. The first is a constant 1, and outputs pass on their wanted values.
    signals = np.ones((starts, 1 + first + gates, rows), np.float32)
    middle = (known.max(axis=1) + known.min(axis=1)) / 2
    signals[:, 1 : 1 + first] = 2 * (known - middle[:, None])
    signals[:, -len(wanted) :] = signs = np.where(wanted == DONT_CARE, 0, 2 * wanted - 1).astype(np.float32)
    mask = np.tri(gates, signals.shape[1], first, dtype=np.float32)
    weights = (draws.normal(0, 0.5, (starts, *mask.shape)) * mask).astype(np.float32)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    # No one choice suits every function. Noise on the sums pushes the gates towards firm answers.
    steps, rate = int(draws.choice([200, 400, 400, 1200])), float(draws.choice([0.06, 0.15, 0.4]))
    last_noise = draws.uniform(0.5, 2)
    inner = slice(1 + first, 1 + first + hidden)
    for step in range(1, steps + 1):
        deadline.check()
        noise = draws.standard_normal((hidden, 1, rows), np.float32) * np.float32(last_noise * step / steps)
        for gate in range(hidden):
            signals[:, inner.start + gate] = np.tanh((weights[:, gate, None] @ signals)[:, 0] + noise[gate])
        deltas = np.empty((starts, gates, rows), np.float32)
        deltas[:, hidden:] = signs * (np.tanh(signs * (weights[:, hidden:] @ signals)) - 1)
        for gate in reversed(range(hidden)):
            back = (weights[:, None, gate + 1 :, inner.start + gate] @ deltas[:, gate + 1 :])[:, 0]
            deltas[:, gate] = back * (1 - signals[:, inner.start + gate] ** 2)
        # Adam's step.
        gradient = deltas @ signals.transpose(0, 2, 1) * mask
        mean += 0.1 * (gradient - mean)
        square += 0.02 * (gradient**2 - square)
        weights -= rate * mean / (np.sqrt(square / (1 - 0.98**step)) + 1e-6)
        if step % CHECK_EVERY == 0:
            for gate in range(hidden):
                signals[:, inner.start + gate] = np.sign((weights[:, gate, None] @ signals)[:, 0])
            wrong = (signs * (weights[:, hidden:] @ signals) < 0).sum(axis=(1, 2))
            is_close = wrong.min() <= 2 + rows // 32
            if is_close and (found := _complete(view, start, signals[wrong.argmin(), inner], deadline)):
                return found
    return None


def _complete(view: ReducedTable, gates: Gates, columns: Floats, deadline: Deadline) -> Gates | None:
    for column in columns:
        gate = find_separating_gate(view.evaluate(gates), (column > 0).astype(np.int8), deadline)
        if gate is None:
            return None
        gates = (*gates, gate)
    gates = add_easy_outputs(view, gates, deadline)
    return None if missing_outputs(view, gates) else gates
