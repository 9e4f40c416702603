"""The order in which constructions, guesses and proofs are tried."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from neuroloom.engine.logic.building.circuit import Circuit
from neuroloom.engine.logic.search import construct, exact, few_inputs
from neuroloom.engine.logic.search.descent import search_by_gradient
from neuroloom.engine.logic.search.view import Gates, ReducedTable, merge_symmetric_inputs
from neuroloom.engine.logic.separation import find_witness
from neuroloom.engine.logic.solver import Deadline, OutOfTime
from neuroloom.engine.logic.truth import DONT_CARE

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
        easy = construct.add_easy_outputs(plain, (), deadline)
        if not construct.missing_outputs(plain, easy):
            yield from self._offer(plain, [easy])
        elif self._needs_a_hidden_gate(easy):
            self.lower_bound += 1
            yield True
        if len(plain.signals) > MAX_SEARCH_INPUTS:
            return
        symmetric = merge_symmetric_inputs(plain)
        if symmetric is not plain:
            for first in (construct.counter_gates(symmetric), ()):
                yield from self._prune(
                    symmetric, construct.build_greedily(symmetric, first, self._draws, deadline)
                )
        if few_inputs.is_enumerable(plain) and self.lower_bound == 2:
            if gate := few_inputs.enumerate_hidden_gate(plain):
                yield from self._prune(plain, construct.build_greedily(plain, (gate,), self._draws, deadline))
            else:
                self.lower_bound = 3
                yield True
        if len(plain.targets) > 1 and len(self.best.gates) > MAX_GATES_PRUNED:
            steps = construct.rebuild_each_output(plain, plain.from_circuit(self.best), self._draws, deadline)
            yield from self._offer(plain, steps)
        yield from self._prune(plain, construct.build_greedily(plain, easy, self._draws, deadline))
        if len(start.gates) < 2 * len(self.best.gates):
            yield from self._prune(plain, plain.from_circuit(start))
        views = [
            (view, construct.add_easy_outputs(view, (), deadline))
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
            for output in construct.missing_outputs(plain, easy)
        )

    def _guess(self, views: list[tuple[ReducedTable, Gates]], patience: float) -> Iterator[bool]:
        """Goes on until so many tries in a row have gained nothing."""
        failures = 0
        for turn, (view, easy) in enumerate(itertools.cycle(views)):
            self._deadline.check()
            size, hidden = len(self.best.gates), self._hidden_gates() - 1
            if 0 < hidden < MAX_GATES_DESCENDED and turn % 5 < 4 and construct.missing_outputs(view, easy):
                found = search_by_gradient(view, easy, hidden, self._draws, self._deadline)
            else:
                found = construct.build_greedily(view, easy, self._draws, self._deadline)
            if found and len(found) <= size + 2:
                yield from self._prune(view, found)
            failures = 0 if len(self.best.gates) < size else failures + 1
            if failures >= patience:
                return

    def _solve_folded(self, view: ReducedTable) -> Iterator[bool]:
        while exact.count_binaries(view, hidden := self._hidden_gates() - 1) <= MAX_BINARIES:
            gates = exact.solve_exactly(
                view, hidden, self._deadline.within(self._deadline.remaining / 4)
            ).gates
            if gates is None:
                return
            yield from self._prune(view, gates)

    def _prove(self, share: float) -> Iterator[bool]:
        """Tries each size from the least upwards, while "impossible" would be a proof."""
        plain = self._plain
        while exact.count_binaries(plain, hidden := self.lower_bound - len(plain.targets)) <= MAX_BINARIES:
            attempt = exact.solve_exactly(
                plain, hidden, self._deadline.within(self._deadline.remaining * share)
            )
            if not (attempt.is_impossible and exact.bounds_are_complete(plain, hidden)):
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
                view, construct.prune_gates(view, gates, self._deadline) if is_small else [gates]
            )

    def _offer(self, view: ReducedTable, candidates: Iterable[Gates]) -> Iterator[bool]:
        for gates in candidates:
            if len(gates) < len(self.best.gates):
                self.best = view.to_circuit(gates)
                if len(gates) <= MAX_GATES_REFITTED:
                    with contextlib.suppress(OutOfTime):
                        self.best = view.to_circuit(construct.minimise_weights(view, gates, self._deadline))
                yield True
