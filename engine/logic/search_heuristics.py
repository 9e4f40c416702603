"""Heuristics that find small circuits without proof: greedy cuts, pruning and gradient descent."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.logic.circuit import Circuit, ThresholdGate, without_unused_gates
from neuroloom.engine.logic.separability import find_separating_gate
from neuroloom.engine.logic.solver import Deadline
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable

PARENTS, CHILDREN, GENERATIONS = 12, 12, 16
"""Of the evolution strategy that finds a cut."""
MAX_CUTS_TESTED = 30
MAX_SIDE_CHANGES = 4
"""How often the cuts may switch between 0-rows and 1-rows. Each switch multiplies the output's weights."""
BATCH_CELLS = 20_000
"""Starts × gates × rows: enough to make NumPy's overhead small."""
CHECK_EVERY = 40

Gates = tuple[ThresholdGate, ...]
"""A circuit over a `ReducedTable`'s signals."""


@dataclass(frozen=True, eq=False)
class ReducedTable:
    """A truth table over fewer signals than it has inputs, which is quicker to search."""

    source: TruthTable
    projection: Ints
    """[signals, inputs]: each signal is this sum of inputs."""
    signals: Ints
    """[signals, rows], without repeated rows or rows that are all don't-cares."""
    targets: Ints
    """[outputs, rows]"""

    def evaluate(self, gates: Gates) -> Ints:
        """Returns the table's signals, followed by those of the gates."""
        signals = list(self.signals)
        for gate in gates:
            signals.append(gate.fires(signals))
        return np.array(signals)

    def to_circuit(self, gates: Gates) -> Circuit:
        """Returns the same gates, reading the source table's inputs."""
        signals, inputs = self.projection.shape
        lifted = []
        for gate in gates:
            direct = np.array([gate.weights.get(signal, 0) for signal in range(signals)]) @ self.projection
            weights = {n: weight for n, weight in enumerate(direct.tolist()) if weight}
            weights |= {s - signals + inputs: weight for s, weight in gate.weights.items() if s >= signals}
            lifted.append(gate._replace(weights=weights))
        return Circuit(self.source.inputs, self.source.outputs, tuple(lifted))

    def from_circuit(self, circuit: Circuit) -> Gates:
        """Reverses `to_circuit`, for a table with no merged inputs. Unused inputs are held at 0."""
        signals, inputs = self.projection.shape
        numbers = {int(n): signal for signal, n in enumerate(self.projection.argmax(axis=1))}
        numbers |= {inputs + n: signals + n for n in range(len(circuit.gates))}
        return tuple(
            gate._replace(weights={numbers[s]: weight for s, weight in gate.weights.items() if s in numbers})
            for gate in circuit.gates
        )


def drop_unused_inputs(table: TruthTable) -> ReducedTable:
    """Leaves out the inputs that change nothing. No circuit is lost, so proofs carry over."""
    cube = table.values.reshape((2,) * len(table.inputs) + (-1,))
    used = [n for n in range(len(table.inputs)) if (cube.take(0, n) != cube.take(1, n)).any()]
    reduced = _project(table, np.eye(len(table.inputs), dtype=np.int64)[used or [0]])
    assert reduced is not None
    return reduced


def merge_symmetric_inputs(table: ReducedTable) -> ReducedTable:
    """Merges inputs that matter only by their sum or difference. It loses circuits, so it proves nothing."""
    for second in reversed(range(1, len(table.projection))):
        for sign, first in itertools.product((1, -1), range(second)):
            projection = table.projection.copy()
            projection[first] += sign * projection[second]
            if merged := _project(table.source, np.delete(projection, second, axis=0)):
                table = merged
                break
    return table


def _project(table: TruthTable, projection: Ints) -> ReducedTable | None:
    """Returns the table over these sums of inputs, or None if rows with different outputs coincide."""
    specified = (table.values != DONT_CARE).any(axis=1)
    signals, values = projection @ table.patterns[specified].T, table.values[specified]
    spans = np.abs(projection).sum(axis=1) + 1
    keys = np.cumprod([1, *spans[:-1]]) @ signals
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    target = np.full((len(firsts), len(table.outputs)), DONT_CARE, np.int8)
    np.maximum.at(target, groups, values)
    if ((values == 0) & (target[groups] == 1)).any():
        return None
    return ReducedTable(table, projection, signals[:, firsts], target.T)


def missing_outputs(table: ReducedTable, gates: Gates) -> list[int]:
    return sorted(set(range(len(table.targets))).difference(gate.output for gate in gates))


def add_separable_outputs(table: ReducedTable, gates: Gates, deadline: Deadline) -> Gates:
    """Adds every output that needs no further hidden gate. One output may make another separable."""
    while True:
        before = len(gates)
        for output in missing_outputs(table, gates):
            if gate := find_separating_gate(table.evaluate(gates), table.targets[output], deadline):
                gates = (*gates, gate._replace(output=output))
        if len(gates) == before:
            return gates


def counter_gates(table: ReducedTable) -> Gates:
    """Returns gates for the binary digits, highest first, of each signal that counts several inputs."""
    gates: list[ThresholdGate] = []
    for signal, counts in enumerate(table.signals):
        lowest, weights = int(counts.min()), {signal: 1}
        digits = int(counts.max() - lowest).bit_length()
        for power in reversed(range(digits if digits > 1 else 0)):
            gates.append(ThresholdGate(dict(weights), lowest + 2**power))
            weights[len(table.signals) + len(gates) - 1] = -(2**power)
    return tuple(gates)


def build_greedily(
    table: ReducedTable, gates: Gates, rng: np.random.Generator, deadline: Deadline
) -> Gates | None:
    """Completes a circuit by Marchand, Golea and Ruján's sequential learning.

    Each new gate is a *cut*: it fires only for rows of one value, which are then set aside, until the
    remaining rows are separable.
    """
    gates = add_separable_outputs(table, gates, deadline)
    while missing := missing_outputs(table, gates):
        output = int(rng.choice(missing))
        signals = known = table.evaluate(gates)
        remaining, sides = table.targets[output].copy(), [(0, 1), (0, 1), (0,), (1,)][rng.integers(4)]
        last_side, changes, final = None, 0, None
        while final is None:
            cut = _best_cut(known[:, remaining != DONT_CARE], remaining[remaining != DONT_CARE], sides, rng)
            if cut is None:
                return None
            gates, signals = (*gates, cut), np.vstack([signals, cut.fires(known)])
            last_side, side = int(remaining[signals[-1] == 1].max()), last_side
            changes += side not in (None, last_side)
            sides = sides if changes < MAX_SIDE_CHANGES else (last_side,)
            remaining[signals[-1] == 1] = DONT_CARE
            # With many gates the real test is slow, so it waits until it is sure to pass.
            has_few_cuts = len(signals) - len(known) <= MAX_CUTS_TESTED
            if has_few_cuts or find_separating_gate(known, remaining, deadline):
                final = find_separating_gate(signals, table.targets[output], deadline)
        gates = add_separable_outputs(table, (*gates, final._replace(output=output)), deadline)
    return gates


def rebuild_each_output(
    table: ReducedTable, gates: Gates, rng: np.random.Generator, deadline: Deadline
) -> Iterator[Gates]:
    """Rebuilds one output after another, so that a large circuit improves long before the time is up."""
    first = len(table.signals)
    for output, target in enumerate(table.targets):
        if rebuilt := build_greedily(replace(table, targets=target[None]), (), rng, deadline):
            old = [gate._replace(output=None) if gate.output == output else gate for gate in gates]
            new = [
                ThresholdGate(
                    {s + len(old) * (s >= first): w for s, w in gate.weights.items()}, gate.threshold
                )
                for gate in rebuilt
            ]
            yield (gates := without_unused_gates([*old, *new[:-1], new[-1]._replace(output=output)], first))


def _best_cut(
    signals: Ints, target: Ints, sides: tuple[int, ...], rng: np.random.Generator
) -> ThresholdGate | None:
    """Returns a gate that fires for many rows of one value in `sides` and no others, by evolving weights."""
    if target.min(initial=1) >= target.max(initial=0):
        return None
    rows = [signals[:, target == value].astype(np.float32) for value in (0, 1)]
    corners = signals[:, rng.choice(np.flatnonzero(np.isin(target, sides)), PARENTS * CHILDREN)].T
    # Weights that point at a corner of the cube cut off that row at least.
    pointing = np.sign(2 * corners - signals.min(axis=1) - signals.max(axis=1))
    weights = pointing * rng.integers(1, 5, pointing.shape)
    for _ in range(GENERATIONS):
        sums = [weights.astype(np.float32) @ side for side in rows]
        limits = np.minimum(*(side.max(axis=1) for side in sums))
        counts = np.add.reduce([(sums[side] > limits[:, None]).sum(axis=1) for side in sides])
        tie_breaks = np.abs(weights).sum(axis=1) * rng.uniform(0, 1e-3, len(counts))
        fittest = np.argsort(tie_breaks - counts)[:PARENTS]
        best, limit, count = weights[fittest[0]], limits[fittest[0]], counts[fittest[0]]
        children = np.repeat(weights[fittest], CHILDREN - 1, axis=0)
        changed = rng.random(children.shape) < 2.5 / len(signals)
        weights = np.vstack([weights[fittest], children + changed * rng.integers(-2, 3, children.shape)])
    return ThresholdGate.from_array(best, limit + 1) if count else None


def prune_gates(table: ReducedTable, gates: Gates, deadline: Deadline) -> Iterator[Gates]:
    """Yields the circuit, then ever smaller ones, dropping each hidden gate that the others can replace."""
    yield (gates := without_unused_gates(gates, len(table.signals)))
    for index in reversed(range(len(gates))):
        is_hidden = index < len(gates) and gates[index].output is None
        if is_hidden and (smaller := _refit(table, gates, index, deadline)):
            yield (gates := without_unused_gates(smaller, len(table.signals)))


def minimise_weights(table: ReducedTable, gates: Gates, deadline: Deadline) -> Gates:
    """Returns the same circuit with the smallest weights that give each gate its values."""
    columns = table.evaluate(gates)
    fitted = []
    for signal, gate in enumerate(gates, len(table.signals)):
        new = find_separating_gate(columns[:signal], columns[signal], deadline)
        is_smaller = new and sum(map(abs, new.weights.values())) < sum(map(abs, gate.weights.values()))
        fitted.append(new._replace(output=gate.output) if new and is_smaller else gate)
    return without_unused_gates(fitted, len(table.signals))


def _refit(table: ReducedTable, gates: Gates, dropped: int, deadline: Deadline) -> Gates | None:
    """Fits new weights to the gates that read the dropped one. Hidden gates that cannot be fitted go too."""
    columns, signals = table.evaluate(gates), list(table.signals)
    numbers = {signal: signal for signal in range(len(signals))}
    kept = []
    for index, gate in enumerate(gates):
        if index == dropped:
            continue
        old = len(table.signals) + index
        new: ThresholdGate | None
        if all(signal in numbers for signal in gate.weights):
            new = gate._replace(weights={numbers[signal]: weight for signal, weight in gate.weights.items()})
        else:
            target = columns[old] if gate.output is None else table.targets[gate.output]
            new = find_separating_gate(np.array(signals), target, deadline)
        if new is None and gate.output is not None:
            return None
        if new is not None:
            kept.append(new._replace(output=gate.output))
            signals.append(new.fires(signals))
            if np.array_equal(signals[-1], columns[old]):  # An output may have changed on don't-care rows.
                numbers[old] = len(signals) - 1
    return tuple(kept)


def search_by_gradient(
    table: ReducedTable, start: Gates, hidden: int, rng: np.random.Generator, deadline: Deadline
) -> Gates | None:
    """Tries to complete `start` with this many more hidden gates, by gradient descent.

    It trains a fully cascaded tanh network from many random starts at once, and hardens one that comes close.
    """
    known = table.evaluate(start)
    target = table.targets[rng.permutation(missing_outputs(table, start))]
    (first, rows), gates = known.shape, hidden + len(target)
    starts = max(1, min(64, BATCH_CELLS // (gates * rows)))
    # Signals run from −1 to 1 here. The first is a constant 1, and outputs pass on their targets.
    signals = np.ones((starts, 1 + first + gates, rows), np.float32)
    middle = (known.max(axis=1) + known.min(axis=1)) / 2
    signals[:, 1 : 1 + first] = 2 * (known - middle[:, None])
    signals[:, -len(target) :] = signs = np.where(target == DONT_CARE, 0, 2 * target - 1).astype(np.float32)
    mask = np.tri(gates, signals.shape[1], first, dtype=np.float32)
    weights = (rng.normal(0, 0.5, (starts, *mask.shape)) * mask).astype(np.float32)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    # No one choice suits every function. Noise on the sums pushes the gates towards firm answers.
    steps, rate = int(rng.choice([200, 400, 400, 1200])), float(rng.choice([0.06, 0.15, 0.4]))
    last_noise = rng.uniform(0.5, 2)
    hidden_rows = slice(1 + first, 1 + first + hidden)
    for step in range(1, steps + 1):
        deadline.check()
        noise = rng.standard_normal((hidden, 1, rows), np.float32) * np.float32(last_noise * step / steps)
        for gate in range(hidden):
            signals[:, hidden_rows.start + gate] = np.tanh(
                (weights[:, gate, None] @ signals)[:, 0] + noise[gate]
            )
        grad_z = np.empty((starts, gates, rows), np.float32)
        grad_z[:, hidden:] = signs * (np.tanh(signs * (weights[:, hidden:] @ signals)) - 1)
        for gate in reversed(range(hidden)):
            grad_a = (weights[:, None, gate + 1 :, hidden_rows.start + gate] @ grad_z[:, gate + 1 :])[:, 0]
            grad_z[:, gate] = grad_a * (1 - signals[:, hidden_rows.start + gate] ** 2)
        # Adam with β₂ = 0.98. The 0.999 of `optimisers.adam` finds larger circuits in the same time.
        gradient = grad_z @ signals.transpose(0, 2, 1) * mask
        mean += 0.1 * (gradient - mean)
        square += 0.02 * (gradient**2 - square)
        weights -= rate * mean / (np.sqrt(square / (1 - 0.98**step)) + 1e-6)
        if step % CHECK_EVERY == 0:
            for gate in range(hidden):
                signals[:, hidden_rows.start + gate] = np.sign((weights[:, gate, None] @ signals)[:, 0])
            wrong = (signs * (weights[:, hidden:] @ signals) < 0).sum(axis=(1, 2))
            is_close = wrong.min() <= 2 + rows // 32
            if is_close and (found := _harden(table, start, signals[wrong.argmin(), hidden_rows], deadline)):
                return found
    return None


def _harden(table: ReducedTable, gates: Gates, columns: Floats, deadline: Deadline) -> Gates | None:
    """Fits a threshold gate to the signs of each soft column, and adds the outputs. None if either fails."""
    for column in columns:
        gate = find_separating_gate(table.evaluate(gates), (column > 0).astype(np.int8), deadline)
        if gate is None:
            return None
        gates = (*gates, gate)
    gates = add_separable_outputs(table, gates, deadline)
    return None if missing_outputs(table, gates) else gates
