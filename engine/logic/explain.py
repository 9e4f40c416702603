"""Can one perceptron do this? The answer in words that can be checked by hand."""

from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.building.circuit import ThresholdGate
from neuroloom.engine.logic.describe import format_inequality, format_weighted_sum
from neuroloom.engine.logic.separation import Witness, find_separating_gate, find_witness
from neuroloom.engine.logic.solver import Deadline
from neuroloom.engine.logic.truth import TruthTable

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
