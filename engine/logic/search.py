"""Searches for the circuit with the fewest gates, and proves bounds by enumeration or integer programming."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.logic import search_heuristics
from neuroloom.engine.logic.circuit import Circuit, ThresholdGate
from neuroloom.engine.logic.search_heuristics import (
    Gates,
    ReducedTable,
    merge_symmetric_inputs,
    search_by_gradient,
)
from neuroloom.engine.logic.separability import find_separating_gate, find_witness
from neuroloom.engine.logic.solver import Deadline, LinearProgram, OutOfTime
from neuroloom.engine.logic.truth import DONT_CARE

WEIGHT_BOUNDS = (1, 1, 1, 2, 3, 5, 9, 18)
"""Whole weights up to this size give every threshold function of 0 to 7 inputs."""


class ExactResult(NamedTuple):
    gates: Gates | None
    is_impossible: bool
    """No circuit within the weight bounds exists."""


def bounds_are_complete(view: ReducedTable, hidden: int) -> bool:
    """Whether "impossible" is a proof, given a plain view."""
    return len(view.signals) + hidden + len(view.targets) - 1 < len(WEIGHT_BOUNDS)


def count_binaries(view: ReducedTable, hidden: int) -> int:
    """The size of the program."""
    return hidden * len(view.signals.T) + int((view.targets == DONT_CARE).sum())


def solve_exactly(view: ReducedTable, hidden: int, deadline: Deadline) -> ExactResult:
    rows, outputs = view.signals.shape[1], len(view.targets)
    fixed = np.vstack([np.full((hidden, rows), DONT_CARE), view.targets])
    fixed[:hidden, 0] = 0  # A hidden gate and its opposite serve equally well.
    program = LinearProgram()
    values = [program.add_variables(rows, known == 1, known != 0, integer=True) for known in fixed]
    order = _order(program, hidden, outputs)
    for gate, own in enumerate(values):
        sources = [source for source in range(len(values)) if (source, gate) in order]
        bound = WEIGHT_BOUNDS[min(len(view.signals) + len(sources), len(WEIGHT_BOUNDS) - 1)]
        reach = bound * (np.ptp(view.signals, axis=1).sum() + len(sources)) + 1
        terms = [
            (program.add_variables(len(view.signals), -bound, bound), view.signals.T),
            (program.add_variables(1, -np.inf), np.array(-1)),
        ]
        for source in sources:
            weight = program.add_variables(1, -bound, bound)
            if (before := order[source, gate]) is not None:
                program.add_constraints((weight, [[1], [-1]]), (before, -bound), upper=0)
            terms += _product(program, weight, bound, values[source], fixed[source])
        # Firing needs Σ ≥ τ, and not firing needs Σ ≤ τ − 1.
        program.add_constraints(*terms, (own[:, None], -reach), lower=-reach, upper=-1)
    answer = program.solve(deadline)
    if answer.values is None:
        return ExactResult(None, answer.is_infeasible)
    return ExactResult(_fit_gates(view, hidden, (answer.values[values] > 0.5).astype(np.int8)), False)


def _order(program: LinearProgram, hidden: int, outputs: int) -> dict[tuple[int, int], Ints | None]:
    """Which gate may feed which: always, or when a binary says that it comes first."""
    gates = range(hidden + outputs)
    order: dict[tuple[int, int], Ints | None] = {}
    for pair in itertools.combinations(gates, 2):
        if pair[1] < hidden or outputs == 1:
            order[pair] = None
        else:
            both = program.add_variables(2, upper=1, integer=True)
            program.add_constraints((both, 1), lower=1, upper=1)
            order[pair], order[pair[::-1]] = both[:1], both[1:]
    for a, b, c in itertools.permutations(gates, 3):
        cycle = [(a, b), (b, c), (c, a)]
        if a < min(b, c) and all(link in order for link in cycle):
            free = [before for link in cycle if (before := order[link]) is not None]
            program.add_constraints((np.concatenate(free), 1), upper=len(free) - 1)
    return order


def _product(
    program: LinearProgram, weight: Ints, bound: int, values: Ints, known: Ints
) -> list[tuple[Ints, Ints]]:
    """Terms that equal weight × value on each row."""
    terms = [(weight, (known == 1).astype(np.int8)[:, None])]
    free = known == DONT_CARE
    if free.any():
        product, value = program.add_variables(int(free.sum()), -bound, bound)[:, None], values[free, None]
        for sign in (1, -1):
            program.add_constraints((product, sign), (value, -bound), upper=0)
            program.add_constraints((product, sign), (weight, -sign), (value, bound), upper=bound)
        columns = np.zeros((len(known), 1), product.dtype)
        columns[free] = product
        terms.append((columns, free.astype(np.int8)[:, None]))
    return terms


def _fit_gates(view: ReducedTable, hidden: int, columns: Ints) -> Gates | None:
    """Whole weights for gates with these values, each reading the ones that could be fitted before it."""
    gates: Gates = ()
    waiting = list(range(len(columns)))
    while waiting:
        signals = view.evaluate(gates)
        fits = ((gate, find_separating_gate(signals, columns[gate], Deadline())) for gate in waiting)
        gate, unit = next(((gate, unit) for gate, unit in fits if unit), (0, None))
        if unit is None:
            return None
        waiting.remove(gate)
        gates = (*gates, unit._replace(output=gate - hidden if gate >= hidden else None))
    return gates


MAX_ENUMERATED_INPUTS = 4


def is_enumerable(view: ReducedTable) -> bool:
    return len(view.targets) == 1 and len(view.signals) <= MAX_ENUMERATED_INPUTS


def enumerate_hidden_gate(view: ReducedTable) -> ThresholdGate | None:
    """A hidden gate that makes the output separable, or None if there is none. The view is a plain one."""
    inputs, wanted = len(view.signals), view.targets[0]
    bits = 1 << np.arange(len(wanted))  # A set of rows is an integer.
    sums = _all_weights(inputs, WEIGHT_BOUNDS[inputs + 1]) @ view.signals
    lowest_one, highest_zero = sums[:, wanted == 1].min(axis=1), sums[:, wanted == 0].max(axis=1)
    bands = np.unique(((sums >= lowest_one[:, None]) & (sums <= highest_zero[:, None])) @ bits)
    weights = _all_weights(inputs, WEIGHT_BOUNDS[inputs])
    sums = weights @ view.signals
    # Each row's sum is tried as the threshold.
    disagreeing = ((sums[:, None, :] >= sums[:, :, None]) != wanted) @ bits
    errors, firsts = np.unique(disagreeing, return_index=True)
    fitting = firsts[((errors.astype(np.uint16)[:, None] & bands.astype(np.uint16)) == 0).any(axis=1)]
    if not len(fitting):
        return None
    choice, row = divmod(int(fitting.min()), len(wanted))
    return ThresholdGate({n: w for n, w in enumerate(weights[choice].tolist()) if w}, int(sums[choice, row]))


def _all_weights(inputs: int, bound: int) -> Ints:
    """The smallest first."""
    weights = np.array(list(itertools.product(range(-bound, bound + 1), repeat=inputs)))
    return weights[np.argsort(np.abs(weights).sum(axis=1), kind="stable")]


MAX_SEARCH_INPUTS = 12
"""Beyond this, only outputs that need no hidden gate are looked for."""
MAX_BINARIES = 140
"""Larger programs take HiGHS minutes, and the time is better spent on guessing."""
FEW_ROWS = 16
MAX_GATES_REFITTED = 16
MAX_GATES_DESCENDED = 32
MAX_GATES_PRUNED = 150


class CircuitSearch:
    """`best` only gets smaller, and `lower_bound`, the number of gates proved necessary, only larger."""

    def __init__(self, plain: ReducedTable, starts: Sequence[Circuit], deadline: Deadline) -> None:
        self.best = min(starts, key=lambda circuit: len(circuit.gates))
        self.lower_bound = len(plain.targets)
        self._plain, self._deadline = plain, deadline
        self._draws = np.random.default_rng(0)

    def run(self) -> Iterator[None]:
        """Yields after each gain, until the two meet or the time is up."""
        with contextlib.suppress(OutOfTime):
            gains = self._gains()
            while len(self.best.gates) > self.lower_bound and next(gains, False):
                yield

    def _gains(self) -> Iterator[bool]:
        plain, deadline, start = self._plain, self._deadline, self.best
        easy = search_heuristics.add_easy_outputs(plain, (), deadline)
        if not search_heuristics.missing_outputs(plain, easy):
            yield from self._offer(plain, [easy])
        elif self._needs_a_hidden_gate(easy):
            self.lower_bound += 1
            yield True
        if len(plain.signals) > MAX_SEARCH_INPUTS:
            return
        symmetric = merge_symmetric_inputs(plain)
        if symmetric is not plain:
            for first in (search_heuristics.counter_gates(symmetric), ()):
                yield from self._prune(
                    symmetric, search_heuristics.build_greedily(symmetric, first, self._draws, deadline)
                )
        if is_enumerable(plain) and self.lower_bound == 2:
            if gate := enumerate_hidden_gate(plain):
                yield from self._prune(
                    plain, search_heuristics.build_greedily(plain, (gate,), self._draws, deadline)
                )
            else:
                self.lower_bound = 3
                yield True
        if len(plain.targets) > 1 and len(self.best.gates) > MAX_GATES_PRUNED:
            steps = search_heuristics.rebuild_each_output(
                plain, plain.from_circuit(self.best), self._draws, deadline
            )
            yield from self._offer(plain, steps)
        yield from self._prune(plain, search_heuristics.build_greedily(plain, easy, self._draws, deadline))
        if len(start.gates) < 2 * len(self.best.gates):
            yield from self._prune(plain, plain.from_circuit(start))
        views = [
            (view, search_heuristics.add_easy_outputs(view, (), deadline))
            for view in dict.fromkeys((symmetric, plain))
        ]
        is_small = plain.signals.shape[1] <= FEW_ROWS
        yield from self._guess(views, patience=2 if is_small else 12)
        if symmetric is not plain and not is_small:
            yield from self._solve_folded(symmetric)
        yield from self._prove(share=0.9 if is_small else 0.6)
        yield from self._guess(views, patience=math.inf)

    def _needs_a_hidden_gate(self, easy: Gates) -> bool:
        """Without one, some missing output would come first, reading the easy outputs at most."""
        plain = self._plain
        # An easy output could take either value on a don't-care row, so such rows prove nothing.
        unsure = (plain.targets[[gate.output for gate in easy if gate.output is not None]] == DONT_CARE).any(
            axis=0
        )
        return all(
            find_witness(
                plain.evaluate(easy), np.where(unsure, DONT_CARE, plain.targets[output]), self._deadline
            )
            for output in search_heuristics.missing_outputs(plain, easy)
        )

    def _guess(self, views: list[tuple[ReducedTable, Gates]], patience: float) -> Iterator[bool]:
        """Goes on until so many tries in a row have gained nothing."""
        failures = 0
        for turn, (view, easy) in enumerate(itertools.cycle(views)):
            self._deadline.check()
            size, hidden = len(self.best.gates), self._hidden_gates() - 1
            if (
                0 < hidden < MAX_GATES_DESCENDED
                and turn % 5 < 4
                and search_heuristics.missing_outputs(view, easy)
            ):
                found = search_by_gradient(view, easy, hidden, self._draws, self._deadline)
            else:
                found = search_heuristics.build_greedily(view, easy, self._draws, self._deadline)
            if found and len(found) <= size + 2:
                yield from self._prune(view, found)
            failures = 0 if len(self.best.gates) < size else failures + 1
            if failures >= patience:
                return

    def _solve_folded(self, view: ReducedTable) -> Iterator[bool]:
        while count_binaries(view, hidden := self._hidden_gates() - 1) <= MAX_BINARIES:
            gates = solve_exactly(view, hidden, self._deadline.within(self._deadline.remaining / 4)).gates
            if gates is None:
                return
            yield from self._prune(view, gates)

    def _prove(self, share: float) -> Iterator[bool]:
        """Tries each size from the least upwards, while "impossible" would be a proof."""
        plain = self._plain
        while count_binaries(plain, hidden := self.lower_bound - len(plain.targets)) <= MAX_BINARIES:
            attempt = solve_exactly(plain, hidden, self._deadline.within(self._deadline.remaining * share))
            if not (attempt.is_impossible and bounds_are_complete(plain, hidden)):
                yield from self._prune(plain, attempt.gates)
                return
            self.lower_bound += 1
            yield True

    def _hidden_gates(self) -> int:
        return len(self.best.gates) - len(self.best.outputs)

    def _prune(self, view: ReducedTable, gates: Gates | None) -> Iterator[bool]:
        if gates is not None:
            is_small = len(gates) <= MAX_GATES_PRUNED
            yield from self._offer(
                view, search_heuristics.prune_gates(view, gates, self._deadline) if is_small else [gates]
            )

    def _offer(self, view: ReducedTable, candidates: Iterable[Gates]) -> Iterator[bool]:
        for gates in candidates:
            if len(gates) < len(self.best.gates):
                self.best = view.to_circuit(gates)
                if len(gates) <= MAX_GATES_REFITTED:
                    with contextlib.suppress(OutOfTime):
                        self.best = view.to_circuit(
                            search_heuristics.minimise_weights(view, gates, self._deadline)
                        )
                yield True
