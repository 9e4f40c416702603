"""From a goal to a checked circuit, in one of three forms."""

from collections.abc import Iterator
from dataclasses import dataclass

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.building.as_written import circuit_as_written
from neuroloom.engine.logic.building.circuit import Circuit
from neuroloom.engine.logic.building.forms import DEFAULT_SECONDS
from neuroloom.engine.logic.building.two_level import (
    MAX_INPUTS_COVERED_EXACTLY,
    as_formulas,
    two_level_circuit,
)
from neuroloom.engine.logic.expression import GoalFormulas
from neuroloom.engine.logic.search.smallest import MAX_SEARCH_INPUTS, CircuitSearch
from neuroloom.engine.logic.search.view import drop_unused_inputs
from neuroloom.engine.logic.solver import Deadline
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable
from neuroloom.engine.network import rules
from neuroloom.engine.words import format_count

MAX_SECONDS = 86_400.0


@dataclass(frozen=True)
class SynthesisResult:
    circuit: Circuit
    form: str
    lower_bound: int
    """No right circuit has fewer gates."""

    @property
    def proved_smallest(self) -> bool:
        return self.form == "smallest" and len(self.circuit.gates) == self.lower_bound

    def summary(self) -> str:
        text = format_count(len(self.circuit.gates), "gate")
        if self.circuit.has_skips:
            text += " with skip connections"
        if self.form != "smallest":
            return f"{text}."
        if self.proved_smallest:
            return f"{text}, proved smallest."
        return f"{text}, the fewest found. It takes at least {self.lower_bound:,}."


def check_seconds(seconds: float) -> None:
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"The time limit must be above 0 and at most {MAX_SECONDS:,.0f} s, not {seconds:g}.")


def synthesise(
    table: TruthTable, form: str, formulas: GoalFormulas | None = None, seconds: float = DEFAULT_SECONDS
) -> Iterator[SynthesisResult]:
    """Yields ever better circuits, each right on every row. Only the smallest form yields more than one."""
    check_seconds(seconds)
    if formulas and any(cell.value != DONT_CARE for cell in formulas.cells):
        formulas = None  # They no longer say it all.
    if form == "smallest":
        yield from _smallest(table, formulas, Deadline(seconds))
    elif form == "two-level":
        yield SynthesisResult(_checked(two_level_circuit(table), table), form, len(table.outputs))
    else:
        # A table has no formula of its own, so its sum of products stands in.
        circuit = circuit_as_written(formulas or as_formulas(table), share_negations=formulas is None)
        yield SynthesisResult(_checked(circuit, table), form, len(table.outputs))


def _smallest(
    table: TruthTable, formulas: GoalFormulas | None, deadline: Deadline
) -> Iterator[SynthesisResult]:
    plain = drop_unused_inputs(table)
    is_arithmetic = formulas is not None and any(one.has_numbers for one in formulas.outputs.values())
    if len(plain.signals) > MAX_SEARCH_INPUTS and not is_arithmetic:
        raise InputError(
            f"The function depends on {len(plain.signals)} inputs, and the limit for the smallest form is "
            f"{MAX_SEARCH_INPUTS}. Use the two-level or as-written form."
        )
    starts = [circuit_as_written(formulas)] if formulas else []
    if not is_arithmetic or len(plain.signals) <= MAX_INPUTS_COVERED_EXACTLY:
        starts.insert(len(starts) if is_arithmetic else 0, two_level_circuit(table))  # The first wins a tie.
    search = CircuitSearch(plain, starts, deadline)
    yield SynthesisResult(_checked(search.best, table), "smallest", search.lower_bound)
    for _ in search.run():
        yield SynthesisResult(_checked(search.best, table), "smallest", search.lower_bound)


def _checked(circuit: Circuit, table: TruthTable) -> Circuit:
    rules.check_size(len(circuit.inputs) + len(circuit.gates), 0)
    if table.mismatches(circuit.truth_table().values).any():
        raise AssertionError("A synthesised circuit disagrees with its goal.")
    return circuit
