"""From a goal to a checked circuit, in one of three forms."""

from collections.abc import Iterator
from dataclasses import dataclass

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.as_written import as_written
from neuroloom.engine.logic.circuit import Circuit
from neuroloom.engine.logic.expression import Formulas
from neuroloom.engine.logic.search.smallest import Search
from neuroloom.engine.logic.search.view import plain_view
from neuroloom.engine.logic.solver import Deadline
from neuroloom.engine.logic.truth import TruthTable
from neuroloom.engine.logic.two_level import as_formulas, two_level
from neuroloom.engine.network import rules
from neuroloom.engine.words import count

FORMS = {
    "smallest": "The fewest threshold gates that can be found in the time",
    "two-level": "A sum of products, with negations folded into the weights",
    "as-written": "A neuron for each operator",
}
DEFAULT_SECONDS = 10.0
MAX_SECONDS = 86_400.0
MAX_SEARCH_INPUTS = 12


@dataclass(frozen=True)
class Synthesis:
    circuit: Circuit
    form: str
    least: int
    """No right circuit has fewer gates."""

    @property
    def proved_smallest(self) -> bool:
        return self.form == "smallest" and len(self.circuit.gates) == self.least

    def summary(self) -> str:
        text = count(len(self.circuit.gates), "gate")
        if self.circuit.has_skips:
            text += " with skip connections"
        if self.form != "smallest":
            return f"{text}."
        if self.proved_smallest:
            return f"{text}, proved smallest."
        return f"{text}, the fewest found. It takes at least {self.least:,}."


def check_seconds(seconds: float) -> None:
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"The time limit must be above 0 and at most {MAX_SECONDS:,.0f} s, not {seconds:g}.")


def synthesise(
    table: TruthTable, form: str, formulas: Formulas | None = None, seconds: float = DEFAULT_SECONDS
) -> Iterator[Synthesis]:
    """Yields ever better circuits, each right on every row. Only the smallest form yields more than one."""
    check_seconds(seconds)
    if form == "smallest":
        yield from _smallest(table, formulas, Deadline(seconds))
    elif form == "two-level":
        yield Synthesis(_checked(two_level(table), table), form, len(table.outputs))
    else:
        # A table has no formula of its own, so its sum of products stands in.
        circuit = as_written(formulas or as_formulas(table), share_negations=formulas is None)
        yield Synthesis(_checked(circuit, table), form, len(table.outputs))


def _smallest(table: TruthTable, formulas: Formulas | None, deadline: Deadline) -> Iterator[Synthesis]:
    plain = plain_view(table)
    if len(plain.signals) > MAX_SEARCH_INPUTS:
        raise InputError(
            f"The function depends on {len(plain.signals)} inputs, and the limit for the smallest form is "
            f"{MAX_SEARCH_INPUTS}. Use the two-level or as-written form."
        )
    search = Search(plain, [two_level(table), *([as_written(formulas)] if formulas else [])], deadline)
    yield Synthesis(_checked(search.best, table), "smallest", search.least)
    for _ in search.run():
        yield Synthesis(_checked(search.best, table), "smallest", search.least)


def _checked(circuit: Circuit, table: TruthTable) -> Circuit:
    rules.check_size(len(circuit.inputs) + len(circuit.gates), 0)
    if table.misses(circuit.truth_table().values).any():
        raise AssertionError("A synthesised circuit disagrees with its goal.")
    return circuit
