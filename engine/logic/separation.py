"""Can one threshold gate give these values? Either its weights, or rows that contradict each other.

Throughout, `signals` is [signals, rows] of integers, and `wanted` is [rows] of 0, 1 and `DONT_CARE`.
Whatever is returned has been checked in integer arithmetic.
"""

import math
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.logic.building.circuit import ThresholdGate
from neuroloom.engine.logic.solver import Deadline, LinearProgram
from neuroloom.engine.logic.truth import DONT_CARE

MAX_WEIGHT = 100_000
"""Sums of such weights stay exact in float32, which some exports use."""
FIRST_ROWS = 64
ADDED_ROWS = 48


class Witness(NamedTuple):
    """Rows with multipliers. Both sides have the same total of multipliers, and of every signal.

    A gate's sums over the two sides are then equal, though those of `ones` must be the larger.
    """

    ones: dict[int, int]
    zeros: dict[int, int]

    def holds(self, signals: Ints, wanted: Ints) -> bool:
        totals = [
            [sum(side.values()), *(signals[:, list(side)] @ np.array(list(side.values()), np.int64)).tolist()]
            for side in self
        ]
        rows_agree = all(
            wanted[row] == value for value, side in zip((1, 0), self, strict=True) for row in side
        )
        return rows_agree and totals[0] == totals[1] and totals[0][0] > 0


def find_separating_gate(signals: Ints, wanted: Ints, deadline: Deadline) -> ThresholdGate | None:
    """A gate with small integer weights that gives the wanted values, if one is found."""
    weights, _ = _linear_program(signals, wanted, deadline)
    return None if weights is None else round_to_integer_gate(weights, signals, wanted)


def find_witness(signals: Ints, wanted: Ints, deadline: Deadline) -> Witness | None:
    """The proof that no gate gives the wanted values, if there is one. This is Farkas's lemma."""
    weights, rows = _linear_program(signals, wanted, deadline)
    if weights is not None:
        return None
    for whole in (False, True):  # The first pass narrows the rows down to a few.
        program, signs = LinearProgram(), 2 * wanted[rows] - 1
        times = program.add_variables(len(rows), cost=1, integer=whole)
        program.add_constraints((times, np.vstack([signals[:, rows] * signs, signs])), lower=0, upper=0)
        program.add_constraints((times, 1), lower=2)
        values = program.solve(deadline).values
        if values is None:
            return None
        rows, needed = rows[values > 1e-9], values[values > 1e-9]
    counts = dict(zip(rows.tolist(), map(round, needed.tolist()), strict=True))
    witness = Witness(
        *({r: n for r, n in sorted(counts.items()) if wanted[r] == side and n} for side in (1, 0))
    )
    return witness if witness.holds(signals, wanted) else None


def round_to_integer_gate(weights: Floats, signals: Ints, wanted: Ints) -> ThresholdGate | None:
    """The smallest rounded multiple of these weights that still separates the rows."""
    ones, zeros = signals[:, wanted == 1], signals[:, wanted == 0]
    if not ones.shape[1] or not zeros.shape[1]:
        return ThresholdGate({}, 0 if ones.shape[1] else 1)
    largest, size = np.abs(weights).max(initial=0), 1
    while largest and size <= MAX_WEIGHT:
        rounded = np.rint(weights * size / largest).astype(np.int64)
        threshold = int((rounded @ ones).min())
        if threshold > (rounded @ zeros).max():
            return ThresholdGate(
                {int(signal): int(rounded[signal]) for signal in np.flatnonzero(rounded)}, threshold
            )
        # The solver's own scale is very often whole already, so it is not stepped over.
        following = math.ceil(size * 1.1)
        size = round(largest) if size < round(largest) < following else following
    return None


def _linear_program(signals: Ints, wanted: Ints, deadline: Deadline) -> tuple[Floats | None, Ints]:
    """The weights of least Σ|w| that leave a gap of 1 between the two sides, and the rows that it took.

    Few rows decide the answer, so the worst-served ones are added until all are served.
    """
    cared = np.flatnonzero(wanted != DONT_CARE)
    program = LinearProgram(presolve="off")
    plus, minus = (program.add_variables(len(signals), cost=1) for _ in range(2))
    threshold = program.add_variables(1, lower=-math.inf)
    rows = added = np.random.default_rng(0).permutation(cared)[:FIRST_ROWS]
    while True:
        fires, read = wanted[added] == 1, signals[:, added].T
        lower, upper = np.where(fires, 0, -math.inf), np.where(fires, math.inf, -1)
        program.add_constraints((plus, read), (minus, -read), (threshold, -1), lower=lower, upper=upper)
        values = program.solve(deadline).values
        if values is None:
            deadline.check()
            return None, rows
        weights = values[plus] - values[minus]
        sums = (weights @ signals - values[threshold])[cared]
        shortfall = np.where(wanted[cared] == 1, -sums, sums + 1)
        worst = np.argsort(-shortfall, kind="stable")[:ADDED_ROWS]
        added = np.setdiff1d(cared[worst[shortfall[worst] > 1e-6]], rows)
        if not len(added):
            return weights, rows
        rows = np.concatenate([rows, added])
