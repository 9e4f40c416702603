"""Searches for the circuit with the fewest gates, and proves bounds by enumeration or integer programming."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.logic.circuit import Circuit, ThresholdGate
from neuroloom.engine.logic.search_heuristics import (
    Gates,
    ReducedTable,
    add_separable_outputs,
    build_greedily,
    counter_gates,
    merge_symmetric_inputs,
    minimise_weights,
    missing_outputs,
    prune_gates,
    rebuild_each_output,
    search_by_gradient,
)
from neuroloom.engine.logic.separability import find_separating_gate, find_witness
from neuroloom.engine.logic.solver import Deadline, LinearProgram, OutOfTime
from neuroloom.engine.logic.truth import DONT_CARE

WEIGHT_BOUNDS = (1, 1, 1, 2, 3, 5, 9, 18)
"""Integer weights up to this size give every threshold function of 0 to 7 inputs (Muroga's bounds)."""
MAX_ENUMERATED_INPUTS = 4
MAX_SEARCH_INPUTS = 12
"""Beyond this, only outputs that need no hidden gate are looked for."""
MAX_BINARIES = 140
"""Larger programs take HiGHS minutes, and the time is better spent on random restarts."""
SMALL_TABLE_ROWS = 16
MAX_GATES_REFITTED = 16
MAX_GATES_TRAINED = 32
MAX_GATES_PRUNED = 150


class CircuitSearch:
    """An anytime search that closes in from both sides.

    `best` only gets smaller, and `lower_bound`, the number of gates proved necessary, only larger. The table
    must have no merged inputs, or the bounds would not hold.
    """

    def __init__(self, table: ReducedTable, starts: Sequence[Circuit], deadline: Deadline) -> None:
        self.best = min(starts, key=lambda circuit: len(circuit.gates))
        self.lower_bound = len(table.targets)
        self._table, self._deadline = table, deadline
        self._rng = np.random.default_rng(0)

    def run(self) -> Iterator[None]:
        """Yields at once and after each improvement, until the bounds meet or the time is up."""
        yield
        with contextlib.suppress(OutOfTime):
            improvements = self._improvements()
            while len(self.best.gates) > self.lower_bound and next(improvements, False):
                yield

    def _improvements(self) -> Iterator[bool]:
        """Tries each method, the cheapest first, and yields True whenever either bound moves."""
        table, deadline, start = self._table, self._deadline, self.best
        # Outputs that one gate can compute. If some output is provably not among them, the bound rises.
        separable = add_separable_outputs(table, (), deadline)
        if not missing_outputs(table, separable):
            yield from self._offer(table, [separable])
        elif self._needs_a_hidden_gate(separable):
            self.lower_bound += 1
            yield True
        if len(table.signals) > MAX_SEARCH_INPUTS:
            return

        # Constructions for symmetric functions, such as parity and adders.
        symmetric = merge_symmetric_inputs(table)
        if symmetric is not table:
            for first in (counter_gates(symmetric), ()):
                yield from self._prune(symmetric, build_greedily(symmetric, first, self._rng, deadline))

        # Small functions: two gates are found or ruled out by enumeration.
        if len(table.targets) == 1 and len(table.signals) <= MAX_ENUMERATED_INPUTS and self.lower_bound == 2:
            if gate := enumerate_hidden_gate(table):
                yield from self._prune(table, build_greedily(table, (gate,), self._rng, deadline))
            else:
                self.lower_bound = 3
                yield True

        # One greedy pass, and pruning of the starting circuit.
        if len(table.targets) > 1 and len(self.best.gates) > MAX_GATES_PRUNED:
            steps = rebuild_each_output(table, table.from_circuit(self.best), self._rng, deadline)
            yield from self._offer(table, steps)
        yield from self._prune(table, build_greedily(table, separable, self._rng, deadline))
        if len(start.gates) < 2 * len(self.best.gates):
            yield from self._prune(table, table.from_circuit(start))

        # Random restarts until they stall, integer programming, and restarts again for the time that is left.
        starts = [
            (reduced, add_separable_outputs(reduced, (), deadline))
            for reduced in dict.fromkeys((symmetric, table))
        ]
        is_small = table.signals.shape[1] <= SMALL_TABLE_ROWS
        yield from self._random_restarts(starts, patience=2 if is_small else 12)
        yield from self._prove(time_share=0.9 if is_small else 0.6)
        yield from self._random_restarts(starts, patience=math.inf)

    def _needs_a_hidden_gate(self, separable: Gates) -> bool:
        """Returns whether every missing output is provably not separable, even with the separable ones.

        Without a hidden gate, some missing output would have to come first, and read those at most.
        """
        table = self._table
        # A separable output could take either value on a don't-care row, so such rows prove nothing.
        outputs = [gate.output for gate in separable if gate.output is not None]
        targets = np.where((table.targets[outputs] == DONT_CARE).any(axis=0), DONT_CARE, table.targets)
        signals, missing = table.evaluate(separable), missing_outputs(table, separable)
        return all(find_witness(signals, targets[output], self._deadline) for output in missing)

    def _random_restarts(self, starts: list[tuple[ReducedTable, Gates]], patience: float) -> Iterator[bool]:
        """Tries gradient descent and greedy cuts, until `patience` attempts in a row gain nothing."""
        failures = 0
        for attempt, (table, separable) in enumerate(itertools.cycle(starts)):
            self._deadline.check()
            size = len(self.best.gates)
            hidden = size - len(self.best.outputs) - 1
            if 0 < hidden < MAX_GATES_TRAINED and attempt % 5 < 4 and missing_outputs(table, separable):
                found = search_by_gradient(table, separable, hidden, self._rng, self._deadline)
            else:
                found = build_greedily(table, separable, self._rng, self._deadline)
            if found and len(found) <= size + 2:
                yield from self._prune(table, found)
            failures = 0 if len(self.best.gates) < size else failures + 1
            if failures >= patience:
                return

    def _prove(self, time_share: float) -> Iterator[bool]:
        """Raises the lower bound by integer programming, for as long as infeasibility is a proof."""
        table = self._table
        while count_binaries(table, hidden := self.lower_bound - len(table.targets)) <= MAX_BINARIES:
            attempt = solve_exactly(table, hidden, Deadline(self._deadline.remaining * time_share))
            if not (attempt.is_impossible and bounds_are_complete(table, hidden)):
                yield from self._prune(table, attempt.gates)
                return
            self.lower_bound += 1
            yield True

    def _prune(self, table: ReducedTable, gates: Gates | None) -> Iterator[bool]:
        if gates is not None:
            is_small = len(gates) <= MAX_GATES_PRUNED
            yield from self._offer(table, prune_gates(table, gates, self._deadline) if is_small else [gates])

    def _offer(self, table: ReducedTable, candidates: Iterable[Gates]) -> Iterator[bool]:
        """Keeps each candidate that is smaller than the best so far."""
        for gates in candidates:
            if len(gates) < len(self.best.gates):
                self.best = table.to_circuit(gates)
                if len(gates) <= MAX_GATES_REFITTED:
                    with contextlib.suppress(OutOfTime):
                        self.best = table.to_circuit(minimise_weights(table, gates, self._deadline))
                yield True


class ExactResult(NamedTuple):
    gates: Gates | None
    is_impossible: bool
    """No circuit within the weight bounds exists."""


def bounds_are_complete(table: ReducedTable, hidden: int) -> bool:
    """Returns whether `WEIGHT_BOUNDS` covers every gate's fan-in, so that infeasibility is a proof."""
    return len(table.signals) + hidden + len(table.targets) - 1 < len(WEIGHT_BOUNDS)


def count_binaries(table: ReducedTable, hidden: int) -> int:
    """Returns the number of binary variables for gate values that `solve_exactly` would need."""
    return hidden * len(table.signals.T) + int((table.targets == DONT_CARE).sum())


def solve_exactly(table: ReducedTable, hidden: int, deadline: Deadline) -> ExactResult:
    """Looks for a circuit with this many hidden gates, by a big-M mixed-integer program.

    Each hidden gate has a binary for its value on each row, and so has an output on its don't-care rows.
    Weights are bounded and continuous; integer ones are fitted afterwards to the values that were found.
    """
    rows, outputs = table.signals.shape[1], len(table.targets)
    fixed = np.vstack([np.full((hidden, rows), DONT_CARE), table.targets])
    fixed[:hidden, 0] = 0  # A hidden gate and its opposite serve equally well.
    program = LinearProgram()
    values = [program.add_variables(rows, known == 1, known != 0, integer=True) for known in fixed]
    order = _order_variables(program, hidden, outputs)
    for gate, fires in enumerate(values):
        sources = [source for source in range(len(values)) if (source, gate) in order]
        bound = WEIGHT_BOUNDS[min(len(table.signals) + len(sources), len(WEIGHT_BOUNDS) - 1)]
        big_m = bound * (np.ptp(table.signals, axis=1).sum() + len(sources)) + 1
        terms = [
            (program.add_variables(len(table.signals), -bound, bound), table.signals.T),
            (program.add_variables(1, -np.inf), np.array(-1)),
        ]
        for source in sources:
            weight = program.add_variables(1, -bound, bound)
            if (before := order[source, gate]) is not None:
                program.add_constraints((weight, [[1], [-1]]), (before, -bound), upper=0)
            terms += _product_terms(program, weight, bound, values[source], fixed[source])
        # Firing needs Σ ≥ τ, and not firing needs Σ ≤ τ − 1.
        program.add_constraints(*terms, (fires[:, None], -big_m), lower=-big_m, upper=-1)
    solution = program.solve(deadline)
    if solution.values is None:
        return ExactResult(None, solution.is_infeasible)
    return ExactResult(_fit_gates(table, hidden, (solution.values[values] > 0.5).astype(np.int8)), False)


def _order_variables(program: LinearProgram, hidden: int, outputs: int) -> dict[tuple[int, int], Ints | None]:
    """Returns the pairs in which one gate may feed the other: always (None), or if a binary is 1."""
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


def _product_terms(
    program: LinearProgram, weight: Ints, bound: int, values: Ints, known: Ints
) -> list[tuple[Ints, Ints]]:
    """Returns linear terms that equal weight × value on each row (McCormick's linearisation)."""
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


def _fit_gates(table: ReducedTable, hidden: int, columns: Ints) -> Gates | None:
    """Fits integer weights to gates with these values. Each reads those that could be fitted before it."""
    gates: Gates = ()
    pending = list(range(len(columns)))
    while pending:
        signals = table.evaluate(gates)
        fits = ((gate, find_separating_gate(signals, columns[gate], Deadline())) for gate in pending)
        gate, fitted = next(((gate, fitted) for gate, fitted in fits if fitted), (0, None))
        if fitted is None:
            return None
        pending.remove(gate)
        gates = (*gates, fitted._replace(output=gate - hidden if gate >= hidden else None))
    return gates


def enumerate_hidden_gate(table: ReducedTable) -> ThresholdGate | None:
    """Returns a hidden gate that makes the output separable, or None if there is none.

    The output adds the hidden gate's weight to a sum over the inputs. So it is 0 below some band of sums and
    1 above it, and within the band it copies the hidden gate. (A hidden gate with a negative weight can be
    swapped for its opposite.) Two gates suffice if some weights leave a separable band. The table must have
    no merged inputs.
    """
    inputs, target = len(table.signals), table.targets[0]
    bits = 1 << np.arange(len(target))  # A set of rows is an integer.
    sums = _all_weights(inputs, WEIGHT_BOUNDS[inputs + 1]) @ table.signals
    lowest_one, highest_zero = sums[:, target == 1].min(axis=1), sums[:, target == 0].max(axis=1)
    bands = np.unique(((sums >= lowest_one[:, None]) & (sums <= highest_zero[:, None])) @ bits)
    weights = _all_weights(inputs, WEIGHT_BOUNDS[inputs])
    sums = weights @ table.signals
    # Each row's sum is tried as the threshold.
    disagreeing = ((sums[:, None, :] >= sums[:, :, None]) != target) @ bits
    errors, firsts = np.unique(disagreeing, return_index=True)
    fitting = firsts[((errors.astype(np.uint16)[:, None] & bands.astype(np.uint16)) == 0).any(axis=1)]
    if not len(fitting):
        return None
    choice, row = divmod(int(fitting.min()), len(target))
    return ThresholdGate.from_array(weights[choice], sums[choice, row])


def _all_weights(inputs: int, bound: int) -> Ints:
    """Returns every integer weight vector within the bound, the smallest first."""
    weights = np.array(list(itertools.product(range(-bound, bound + 1), repeat=inputs)))
    return weights[np.argsort(np.abs(weights).sum(axis=1), kind="stable")]
