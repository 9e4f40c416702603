"""One row of a worked step, with each quantity as a symbol and a number. The pages are written from this."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.functions.losses import LossFunction
from neuroloom.engine.functions.rounding import snap_to_zero
from neuroloom.engine.insight.stepper.notation import Notation, Quantity, format_numbers, format_symbols
from neuroloom.engine.insight.stepper.page import EquationLine, StepFocus
from neuroloom.engine.insight.stepper.worked_step import WorkedStep
from neuroloom.engine.words import format_number

DIGITS = 4


class StepParameter(NamedTuple):
    place: int
    """In the plan's flat array."""
    term: Quantity
    source: int | None
    """The slot that it multiplies; None for a bias."""


class StepRow:
    def __init__(self, step: WorkedStep, notation: Notation, place: int, digits: int = DIGITS) -> None:
        self.step, self.notation, self.place, self.digits = step, notation, place, digits
        self.plan, self.settings, self.weights = (
            step.job.schedule,
            step.job.settings,
            snap_to_zero(step.job.parameters),
        )
        plan = self.plan
        self.ends = np.array([(plan.slot_of[s], plan.slot_of[t]) for s, t in plan.links], int).reshape(-1, 2)
        self.rank = np.argsort(notation.order)
        self.activations = plan.activations
        self.softmax = [slot for slot in notation.order if ACTIVATIONS[self.activations[slot]].is_joint]
        is_zero = snap_to_zero(step.signals.sums[place]) == 0
        self.sums, self.outputs, self.sent = (
            np.where(is_zero, snap_to_zero(part[place]), part[place]) for part in step.signals
        )
        self.deltas_of = cache(step.deltas)
        self.deltas = self.deltas_of(place)
        targets = zip(plan.outputs.tolist(), step.targets[place].tolist(), strict=True)
        self.targets: dict[int, float] = {slot: y for slot, y in targets if not np.isnan(y)}
        """By slot. A don't-care has none."""
        self.is_batch = len(step.rows) > 1
        self.is_perceptron = step.job.perceptron_rule is not None
        self.is_penalised = bool(self.settings.l1 or self.settings.l2)
        self.loss = "<i>ℓ</i>" if self.is_batch else "<i>L</i>"
        self.cost = "<i>C</i>" if self.is_penalised else "<i>L</i>"
        self.shared_by = step.job.loss.divisor(1, len(plan.outputs))
        self.is_weighted = step.row_weights is not None
        self.weight = Quantity("<i>r</i>", 1.0 if step.row_weights is None else step.row_weights[place])

    def shared(self, template: str) -> str:
        """One output's term, as it counts in this row's loss."""
        divided = f"{template} / {self.shared_by}" if self.shared_by > 1 else template
        return divided + " · {r}" if self.is_weighted else divided

    def format_short(self, value: float) -> str:
        """For the canvas, which has less room."""
        return format_number(value, self.digits if self.digits > DIGITS else DIGITS - 1)

    def z(self, slot: int) -> Quantity:
        return Quantity(self.notation.of("z", slot), self.sums[slot])

    def a(self, slot: int) -> Quantity:
        return Quantity(self.notation.output(slot), self.outputs[slot])

    def y(self, slot: int) -> Quantity:
        return Quantity(self.notation.plain("y", slot), self.targets.get(slot, 0.0))

    def delta(self, slot: int) -> Quantity:
        return Quantity(self.notation.of("δ", slot), self.deltas[slot])

    def by_output(self, formula: LossFunction, slots: list[int]) -> Floats:
        """The loss's own value or slope at some of the outputs."""
        outputs, cells = self.plan.outputs, np.zeros(len(self.sums))
        cells[outputs] = formula(
            self.sums[None, outputs], self.outputs[None, outputs], self.step.targets[[self.place]]
        )[0]
        return cells[slots]

    def can_drop(self, slot: int) -> bool:
        return bool(self.settings.dropout) and slot in self.plan.hidden

    def mask(self, slot: int) -> Quantity:
        return Quantity(self.notation.of("d", slot), self.step.keep[self.place, slot])

    def passed_on(self, slot: int) -> Quantity:
        return Quantity(self.notation.of("ã", slot), self.sent[slot]) if self.can_drop(slot) else self.a(slot)

    def edges(self, slot: int, end: int) -> list[int]:
        """Those that leave a slot (end 0) or reach it (end 1), in the order of their other ends."""
        edges = np.flatnonzero(self.ends[:, end] == slot)
        ordered: list[int] = edges[np.argsort(self.rank[self.ends[edges, 1 - end]])].tolist()
        return ordered

    def bias(self, slot: int) -> StepParameter | None:
        """None for one that is switched off, or frozen at 0."""
        place = self.plan.bias_index(self.plan.neuron_ids[slot])
        is_used = self.plan.trainable[place] or self.weights[place]
        return (
            StepParameter(place, Quantity(self.notation.of("b", slot), self.weights[place]), None)
            if is_used
            else None
        )

    def parameters(self, slot: int) -> list[StepParameter]:
        sources = [(edge, int(self.ends[edge, 0])) for edge in self.edges(slot, 1)]
        weights = [
            StepParameter(e, Quantity(self.notation.weight(s, slot), self.weights[e]), s) for e, s in sources
        ]
        return [*weights, *filter(None, [self.bias(slot)])]

    def line(self, result: Quantity, template: str, remark: str = "", **terms: Quantity) -> EquationLine:
        formula, working = format_symbols(template, **terms), format_numbers(template, self.digits, **terms)
        return EquationLine(result.symbol, formula, working, result.value, remark)

    def focus(
        self,
        slots: Iterable[int],
        edges: Iterable[int] = (),
        remarks: Mapping[int, str] | None = None,
        outputs: Floats | None = None,
        edge_values: Floats | None = None,
    ) -> StepFocus:
        outputs = self.sent if outputs is None else outputs
        return StepFocus(frozenset(slots), np.array(list(edges), int), outputs, remarks or {}, edge_values)
