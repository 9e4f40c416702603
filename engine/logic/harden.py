"""Turning a trained network into step neurons with small integer weights, on the same wires.

A hidden neuron becomes "is its sum above some cut?". The natural cut is 0, where a sigmoid is half on.
A neuron that training left soft may serve better with another, so cuts are moved while rows differ.
"""

import contextlib
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.errors import InputError
from neuroloom.engine.formatting import format_count
from neuroloom.engine.functions.activations import STEP_TOLERANCE
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.check import neuron_signals, tabulate_model
from neuroloom.engine.logic.circuit import Circuit, ThresholdGate, without_unused_gates
from neuroloom.engine.logic.separability import find_separating_gate
from neuroloom.engine.logic.solver import Deadline, OutOfTime
from neuroloom.engine.logic.truth import TruthTable
from neuroloom.engine.model.model import Model

MAX_CELLS = 1 << 23
"""Rows × neurons."""
MAX_NEURONS = 200
TRIES = 400
LARGEST_ROUNDED_WEIGHT = 12


@dataclass(frozen=True, eq=False)
class HardenResult:
    circuit: Circuit
    before: TruthTable
    changed_rows: list[int]
    dropped: int
    """Hidden neurons that turned out to be of no use."""

    def summary(self) -> str:
        text = f"Hardened into {format_count(len(self.circuit.gates), 'step neuron')}"
        text += f", leaving out {format_count(self.dropped, 'unneeded one')}. " if self.dropped else ". "
        if not self.changed_rows:
            return text + f"All {format_count(len(self.before.values), 'row')} are unchanged."
        named = "; ".join(f"({self.before.format_row(row)})" for row in self.changed_rows[:8])
        more = f" and {len(self.changed_rows) - 8:,} more" if len(self.changed_rows) > 8 else ""
        return text + f"{format_count(len(self.changed_rows), 'row')} changed: {named}{more}."


class _Soft(NamedTuple):
    """A neuron to be hardened; or all the output neurons of one target."""

    sources: list[int]
    """Signal numbers in the circuit."""
    sums: Floats
    output: int | None


def harden(model: Model, seconds: float) -> HardenResult:
    """`seconds` limits the search for better cuts. One whole pass is always made."""
    tabulation = tabulate_model(model)
    before = tabulation.truth_table()
    most = min(MAX_NEURONS, MAX_CELLS // len(before.values))
    if (neurons := len(model.schedule.neuron_ids) - model.schedule.input_count) > most:
        raise InputError(f"With this many inputs, at most {most:,} neurons can be hardened, not {neurons:,}.")
    softs = _soft_neurons(model, before)
    hidden = [place for place, soft in enumerate(softs) if soft.output is None]
    deadline, draws = Deadline(seconds), np.random.default_rng(0)
    cuts, memory = np.full(len(softs), -STEP_TOLERANCE), _Memory()
    gates, wrong = _fit(softs, cuts, before, memory, Deadline())
    tried: set[tuple[float, ...]] = set()
    with contextlib.suppress(OutOfTime):
        for _ in range(TRIES if hidden else 0):
            if not len(wrong):
                break
            moved = cuts.copy()
            for place in draws.choice(hidden, draws.integers(1, 4)):
                moved[place] = draws.choice(softs[place].sums)
            if tuple(moved) in tried:
                continue
            tried.add(tuple(moved))
            new_gates, new_wrong = _fit(softs, moved, before, memory, deadline)
            if len(new_wrong) <= len(wrong):
                cuts, gates, wrong = moved, new_gates, new_wrong
    circuit = Circuit(before.inputs, before.outputs, without_unused_gates(gates, len(before.inputs)))
    changed = np.flatnonzero(before.mismatches(circuit.truth_table().values).any(axis=1))
    return HardenResult(circuit, before, changed.tolist(), len(gates) - len(circuit.gates))


def _soft_neurons(model: Model, before: TruthTable) -> list[_Soft]:
    plan, columns = model.schedule, list(model.sources)
    sums = neuron_signals(model, truth.input_patterns(len(columns))).sums
    signals_of = {n: {columns.index(term.column) for term in f.terms} for n, f in enumerate(model.features)}
    feeding: dict[int, list[int]] = {slot: [] for slot in range(plan.input_count, len(plan.neuron_ids))}
    for source, target in plan.links:
        feeding[plan.slot_of[target]].append(plan.slot_of[source])
    groups = [sorted({int(plan.outputs[position]) for position in head.positions}) for head in model.heads]
    output_of = {slot: output for output, slots in enumerate(groups) for slot in slots}
    softs: list[_Soft] = []
    for slot in feeding:
        output = output_of.get(slot)
        members = [slot] if output is None else groups[output]
        read = itertools.chain(*(feeding[member] for member in members if member <= slot))
        signals_of[slot] = {signal for source in read for signal in signals_of[source]}
        if slot == members[-1]:
            wanted = sums[:, slot] if output is None else before.values[:, output] - 0.5
            softs.append(_Soft(sorted(signals_of[slot]), wanted, output))
            signals_of[slot] = {len(columns) + len(softs) - 1}
    return softs


_Memory = dict[int, tuple[Ints, Ints, ThresholdGate]]
"""For each neuron, the signals and values that it was last fitted to, and the gate that came of it."""


def _fit(
    softs: list[_Soft], cuts: Floats, before: TruthTable, memory: _Memory, deadline: Deadline
) -> tuple[list[ThresholdGate], Ints]:
    """The gates for these cuts, and the rows that they change."""
    signals, gates = list(before.patterns.T.astype(np.int8)), []
    wrong = np.zeros(len(before.values), bool)
    for place, (soft, cut) in enumerate(zip(softs, cuts, strict=True)):
        deadline.check()
        read = np.array([signals[source] for source in soft.sources], np.int8).reshape(-1, len(wrong))
        wanted = (soft.sums >= cut).astype(np.int8)
        last = memory.get(place)
        if last is None or not (np.array_equal(last[0], read) and np.array_equal(last[1], wanted)):
            fitted = find_separating_gate(read, wanted, deadline) or _nearest(read, soft.sums, wanted)
            memory[place] = last = (read, wanted, fitted)
        weights = {soft.sources[source]: weight for source, weight in last[2].weights.items()}
        gates.append(ThresholdGate(weights, last[2].threshold, soft.output))
        signals.append(gates[-1].fires(signals))
        if soft.output is not None:
            wrong |= signals[-1] != wanted
    return gates, np.flatnonzero(wrong)


def _nearest(signals: Ints, sums: Floats, wanted: Ints) -> ThresholdGate:
    """When no gate is exact: least squares, rounded at the scale and threshold that miss the fewest rows."""
    design = np.vstack([signals, np.ones(len(sums))])
    direction = np.linalg.lstsq(design @ design.T, design @ sums)[0][:-1]
    direction /= np.abs(direction).max(initial=1e-9)
    choices = []
    for size in range(1, LARGEST_ROUNDED_WEIGHT + 1):
        weights = np.rint(direction * size).astype(np.int64)
        totals = weights @ signals
        least = int(totals.min())
        # Raising the threshold past a total spoils its rows that want 1, and mends those that want 0.
        misses = np.concatenate([[0], np.bincount(totals - least, 2.0 * wanted - 1).cumsum()])
        choices.append((misses.min(), size, weights.tolist(), least + int(misses.argmin())))
    _, _, best, threshold = min(choices)
    return ThresholdGate({signal: weight for signal, weight in enumerate(best) if weight}, threshold)
