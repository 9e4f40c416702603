"""Is there a circuit with so many hidden gates? Asked of HiGHS as a mixed-integer program.

Each hidden gate has a binary for its value on each row, and so has an output on its don't-care rows.
Weights are bounded and continuous; whole ones are fitted afterwards to the values that were found.
"""

import itertools
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.logic.search.view import Gates, ReducedTable
from neuroloom.engine.logic.separation import find_separating_gate
from neuroloom.engine.logic.solver import Deadline, LinearProgram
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
