"""Linear separability of `signals` [signals, rows]: a gate's weights, or rows that rule them out."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.captions import format_inequality, format_weighted_sum
from neuroloom.engine.logic.circuit import ThresholdGate
from neuroloom.engine.logic.solver import Deadline, LinearProgram
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable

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


MAX_ROWS_PAIRED = 1024


@dataclass(frozen=True, eq=False)
class SeparabilityResult:
    """Exactly one of `gate` and `witness` is set."""

    table: TruthTable
    output: int
    gate: ThresholdGate | None = None
    witness: Witness | None = None

    def lines(self) -> list[str]:
        table, name = self.table, self.table.outputs[self.output]
        if self.gate is not None:
            terms = [(table.inputs[signal], weight) for signal, weight in self.gate.weights.items()]
            return [
                f"Yes, one perceptron can compute {name}: fire when {format_inequality(terms, self.gate.threshold)}."
            ]
        assert self.witness is not None
        weights, patterns = [f"w({name})" for name in table.inputs], table.patterns

        def total(counts: Ints) -> str:
            return format_weighted_sum(list(zip(weights, counts.tolist(), strict=True)))

        lines = [f"No, one perceptron cannot compute {name}. With weights w and threshold τ:"]
        for value, sign, side in zip((1, 0), "≥<", self.witness, strict=True):
            for row, times in side.items():
                again = f"   (count it {times} times)" if times > 1 else ""
                lines.append(
                    f"  {table.format_row(row)} gives {value}, so  {total(patterns[row])} {sign} τ{again}"
                )
        ones = self.witness.ones
        summed, size = total(np.array(list(ones.values())) @ patterns[list(ones)]), sum(ones.values())
        return [
            *lines,
            f"Add the rows that give 1:  {summed} ≥ {size}τ",
            f"Add the rows that give 0:  {summed} < {size}τ",
            "The same sum cannot be both, so there are no such weights.",
        ]


def check_separability(table: TruthTable, output: int = 0) -> SeparabilityResult:
    signals, wanted = table.patterns.T, table.values[:, output]
    witness = _two_way_input(wanted)
    if witness is None and (gate := find_separating_gate(signals, wanted, Deadline())):
        return SeparabilityResult(table, output, gate=gate)
    witness = witness or _equal_pairs(signals, wanted) or find_witness(signals, wanted, Deadline())
    if witness is None:
        raise InputError(
            f"The solver could not settle whether one perceptron computes {table.outputs[output]}."
        )
    return SeparabilityResult(table, output, witness=witness)


def _two_way_input(wanted: Ints) -> Witness | None:
    """The plainest witness: switching one input on raises the output here, and lowers it there."""
    rows = np.arange(len(wanted))
    for bit in (1 << place for place in range(len(wanted).bit_length() - 1)):
        off = rows[rows & bit == 0]
        rises, falls = (off[(wanted[off] == was) & (wanted[off + bit] == 1 - was)].tolist() for was in (0, 1))
        if rises and falls:
            ones, zeros = sorted([rises[0] + bit, falls[0]]), sorted([rises[0], falls[0] + bit])
            return Witness(dict.fromkeys(ones, 1), dict.fromkeys(zeros, 1))
    return None


def _equal_pairs(signals: Ints, wanted: Ints) -> Witness | None:
    """Two rows that give 1 and two that give 0, with the same sum of inputs."""
    sides = [np.flatnonzero(wanted == value)[:MAX_ROWS_PAIRED] for value in (1, 0)]
    codes = 3 ** np.arange(len(signals)) @ signals  # In base 3, two rows add without a carry.
    sums = [np.add.outer(codes[side], codes[side]).ravel() for side in sides]
    shared, *places = np.intersect1d(sums[0], sums[1], return_indices=True)
    if not len(shared):
        return None
    pairs = [side[list(divmod(place[0], len(side)))] for side, place in zip(sides, places, strict=True)]
    return Witness(*(dict.fromkeys(pair.tolist(), 1) for pair in pairs))
