"""Building a right circuit quickly, and taking spare gates out of one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.logic.building.circuit import ThresholdGate, without_unused_gates
from neuroloom.engine.logic.search.view import Gates, ReducedTable
from neuroloom.engine.logic.separation import find_separating_gate
from neuroloom.engine.logic.solver import Deadline
from neuroloom.engine.logic.truth import DONT_CARE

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
