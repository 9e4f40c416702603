"""The formulas of the spreadsheet export, and the tables that they look things up in.

No user's text enters a formula: it stays in cells. In a formula, `#` stands for the row's number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from neuroloom.engine.compute.activations import LEAK, STEP_TIE
from neuroloom.engine.data.encoding import Feature, Source, Term
from neuroloom.engine.data.table import as_number
from neuroloom.engine.formats.columns import (
    MISSING_MARKS,
    membership,
    output_names,
    spellings,
    terms_by_column,
)
from neuroloom.engine.formats.layers import Layer, make_stack
from neuroloom.engine.model import SHARE_FLOOR, Head, Model
from neuroloom.engine.network.graph import Network

EPOCH_SERIAL = 25_569
"""The number that spreadsheets give to 1 January 1970."""
ACTIVATIONS = {
    "step": f"IF({{z}}>={-STEP_TIE:f},1,0)",
    "identity": "{z}",
    "sigmoid": "1/(1+EXP(MIN(700,-({z}))))",
    "tanh": "TANH({z})",
    "relu": "MAX(0,{z})",
    "leaky_relu": f"MAX({{z}},{LEAK}*({{z}}))",
}
FUNCTIONS = {"value": "{}", "sin": "SIN({})", "cos": "COS({})", "log": "LN(MAX({},{floor}))"}


class Live(NamedTuple):
    """A column of formulas."""

    heading: str
    formula: str
    value: Callable[[Any, Any, Any], Any]
    """What it comes to for each row, from the engine's cells, signals and predictions."""
    role: Literal["answer", "working"] = "working"


@dataclass
class Grid:
    """A sheet of constants, as tables one below another."""

    name: str
    rows: list[Sequence[str | float | None]] = field(default_factory=list)
    headings: set[int] = field(default_factory=set)

    def add(self, heading: Sequence[str], rows: Sequence[Sequence[str | float | None]]) -> range:
        self.headings.add(len(self.rows))
        first = len(self.rows) + 1
        self.rows += [heading, *rows, []]
        return range(first, first + max(len(rows), 1))

    def area(self, rows: range | int, first: int, last: int | None = None) -> str:
        top, bottom = (rows, rows) if isinstance(rows, int) else (rows[0], rows[-1])
        return f"{self.name}!{xl_range_abs(top, first, bottom, first if last is None else last)}"


class Formulas:
    """The first sheet's columns are the raw values, then `live`: the answers, then the working."""

    def __init__(self, network: Network, model: Model) -> None:
        self.weights, self.encoding = Grid("Weights"), Grid("Encoding")
        self.class_lists: dict[str, str] = {}
        self._network, self._model = network, model
        answers = sum(len(head.target.classes) + 1 for head in model.heads)
        self._first_working = len(model.sources) + answers
        self._working: list[Live] = []
        self._column_of: dict[int, int] = {}
        self._terms: dict[Term, str] = {}
        self._marks = self.encoding.area(
            self.encoding.add(["Text that counts as missing"], [[m] for m in MISSING_MARKS if m]), 0
        )
        terms = terms_by_column(model)
        for column, source in enumerate(model.sources.values()):
            add = self._add_category if source.type == "category" else self._add_number
            add(source, _cell(column), terms[source.name])
        for neuron_id, feature in zip(network.inputs, model.features, strict=True):
            self._add_neuron(neuron_id, f"input: {feature.label}", self._feature(feature))
        stack = make_stack(network)
        for layer in stack.layers:
            self._add_layer(layer)
        self._answers: list[Live] = []
        for number, head in enumerate(model.heads):
            self._add_head(number, head)
        self.live = self._answers + self._working

    def _add(self, live: Live) -> int:
        self._working.append(live)
        return self._first_working + len(self._working) - 1

    def _add_neuron(self, neuron_id: int, heading: str, formula: str) -> None:
        slot = self._model.plan.slot_of[neuron_id]
        self._column_of[neuron_id] = self._add(Live(heading, formula, lambda c, s, p: s.outputs[:, slot]))

    def _add_number(self, source: Source, raw: str, terms: list[Term]) -> None:
        shift = f"-{EPOCH_SERIAL}" if source.type == "date" else ""
        missing = f'OR(TRIM({raw})="",SUMPRODUCT(--EXACT({self._marks},LOWER(TRIM({raw}))))>0)'
        formula = f"IF(ISNUMBER({raw}),{raw}{shift},IF({missing},{_number(source.fill)},VALUE({raw}){shift}))"
        heading = f"{'days since 1970' if shift else 'filled'}: {source.name}"
        filled = _cell(self._add(Live(heading, formula, lambda c, s, p: np.full(2, source.fill))))
        for term in terms:
            text = FUNCTIONS[term.function].format(
                _scaled(filled, term.shift, term.divisor), floor=_number(term.floor)
            )
            self._terms[term] = text if term.power == 1 else f"({text})^{_number(term.power)}"

    def _add_category(self, source: Source, raw: str, terms: list[Term]) -> None:
        known = spellings(source)
        # A spreadsheet turns a pasted 1.0 or 01 into 1.
        for spelling, name in list(known.items()):
            if (number := as_number(spelling)) is not None:
                known.setdefault(f"{number:.15g}", name)
        switches = membership(list(known.values()), terms).tolist()
        rows = self.encoding.add(
            [f"Spelling of {source.name}", "Number", *(_term_name(term) for term in terms)],
            [[spelling, n, *row] for n, (spelling, row) in enumerate(zip(known, switches, strict=True), 1)],
        )
        texts, numbers = self.encoding.area(rows, 0), self.encoding.area(rows, 1)
        self.class_lists[source.name] = self.encoding.area(rows[: len(source.classes) or 1], 0)
        exact = f'SUMPRODUCT(EXACT({texts},{raw}&"")*{numbers})'
        loose = f"SUMPRODUCT(MAX(EXACT(LOWER(TRIM({texts})),LOWER(TRIM({raw})))*{numbers}))"
        live = Live(
            f"spelling: {source.name}", f"IF({exact}>0,{exact},{loose})", lambda c, s, p: c[source.name] + 1
        )
        found = _cell(self._add(live))
        for column, term in enumerate(terms, 2):
            self._terms[term] = f"IF({found}=0,0,INDEX({self.encoding.area(rows, column)},{found}))"

    def _feature(self, feature: Feature) -> str:
        return _scaled("*".join(self._terms[term] for term in feature.terms), feature.center, feature.scale)

    def _add_layer(self, layer: Layer) -> None:
        network = self._network
        # One unbroken range of columns, so that a neuron is one SUMPRODUCT. Empty cells are absent edges.
        used = np.flatnonzero(layer.present.any(axis=0)).tolist() or [0]
        columns = [self._column_of[layer.sources[place]] for place in used]
        first, last = min(columns), max(columns)
        table = np.full((len(layer.neurons), last - first + 1), None)
        table[:, np.array(columns) - first] = np.where(layer.present, layer.weights, np.array(None))[:, used]
        sources = self._working[first - self._first_working : last - self._first_working + 1]
        neurons = [network.neuron(i) for i in layer.neurons]
        rows = self.weights.add(
            [f"Layer {layer.number}", "Activation", "Bias", *(live.heading for live in sources)],
            [
                [network.name(i), neuron.activation, neuron.bias, *weights]
                for i, neuron, weights in zip(layer.neurons, neurons, table.tolist(), strict=True)
            ],
        )
        sum_columns: dict[int, int] = {}
        for i, neuron, row in zip(layer.neurons, neurons, rows, strict=True):
            weights, bias = self.weights.area(row, 3, 3 + last - first), self.weights.area(row, 2)
            z = f"SUMPRODUCT({_cell(first)}:{_cell(last)},{weights})+{bias}"
            if neuron.activation == "softmax":
                sum_columns[i] = self._add_sum(i, z)
            else:
                self._add_neuron(i, f"neuron: {network.name(i)}", ACTIVATIONS[neuron.activation].format(z=z))
        for i, formula in zip(sum_columns, _softmax(list(sum_columns.values())), strict=True):
            self._add_neuron(i, f"neuron: {network.name(i)}", formula)

    def _add_sum(self, neuron_id: int, z: str) -> int:
        slot = self._model.plan.slot_of[neuron_id]
        return self._add(Live(f"sum: {self._network.name(neuron_id)}", z, lambda c, s, p: s.sums[:, slot]))

    def _add_head(self, number: int, head: Head) -> None:
        outputs, names = self._network.outputs, output_names(self._model, head)
        formulas = [
            _cell(self._column_of[outputs[position]])
            + (f"*{_number(gain)}+{_number(offset)}" if (gain, offset) != (1, 0) else "")
            for position, gain, offset in zip(head.positions, head.gain, head.offset, strict=True)
        ]
        if head.finish == "clip":
            formulas = [f"MIN(1,MAX(0,{formula}))" for formula in formulas]
        elif head.finish != "none":
            columns = [self._add_score(outputs[p], f) for p, f in zip(head.positions, formulas, strict=True)]
            formulas = _softmax(columns) if head.finish == "softmax" else _share(columns)
        if classes := head.target.classes:
            first = len(self._model.sources) + len(self._answers) + 1
            shares = f"{_cell(first)}:{_cell(first + len(classes) - 1)}"
            listed = self.encoding.add([f"Classes of {head.target.name}"], [[name] for name in classes])
            best = f"INDEX({self.encoding.area(listed, 0)},MATCH(MAX({shares}),{shares},0))"
            self._answers.append(
                Live(
                    head.target.name,
                    best,
                    lambda c, s, p: [classes[i] for i in p[number].argmax(1)],
                    "answer",
                )
            )
        for place, (name, formula) in enumerate(zip(names, formulas, strict=True)):
            self._add_answer(name, formula, number, place)

    def _add_score(self, neuron_id: int, formula: str) -> int:
        slot = self._model.plan.slot_of[neuron_id]
        return self._add(
            Live(f"score: {self._network.name(neuron_id)}", formula, lambda c, s, p: s.outputs[:, slot])
        )

    def _add_answer(self, name: str, formula: str, head: int, place: int) -> None:
        self._answers.append(Live(name, formula, lambda c, s, p: p[head][:, place], "answer"))


def _cell(column: int) -> str:
    return f"{xl_col_to_name(column)}#"


def _number(value: float) -> str:
    text = repr(float(value)).upper().removesuffix(".0")
    return f"({text})" if value < 0 else text


def _scaled(text: str, center: float, scale: float) -> str:
    text = f"({text}-{_number(center)})" if center else text
    return text if scale == 1 else f"{text}/{_number(scale)}"


def _term_name(term: Term) -> str:
    return f"{term.column}={term.classes[0] if len(term.classes) == 1 else '(several)'}"


def _softmax(columns: list[int]) -> list[str]:
    group = ":".join(map(_cell, columns[:1] + columns[-1:]))
    return [f"EXP({_cell(c)}-MAX({group}))/SUMPRODUCT(EXP({group}-MAX({group})))" for c in columns]


def _share(columns: list[int]) -> list[str]:
    total = f"SUM({_cell(columns[0])}:{_cell(columns[-1])})+{_number(SHARE_FLOOR * len(columns))}"
    return [f"({_cell(column)}+{_number(SHARE_FLOOR)})/({total})" for column in columns]
