"""What a model does for every pattern of 0 and 1."""

import csv
import io
from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import Signals, forward
from neuroloom.engine.data.encoding import ColumnArrays, Source
from neuroloom.engine.data.table import MISSING_CODE
from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.truth import TruthTable
from neuroloom.engine.model.model import Head, Model
from neuroloom.engine.project.project import Project
from neuroloom.engine.words import escape_formula


@dataclass(frozen=True, eq=False)
class ModelTable:
    model: Model
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    values: Floats
    """[rows, outputs]: 0 or 1 for two classes, the class's position for more, or the number predicted."""

    def format_cell(self, row: int, output: int) -> str:
        value, classes = float(self.values[row, output]), self.model.heads[output].target.classes
        return classes[int(value)] if len(classes) > 2 else repr(value + 0.0).removesuffix(".0")

    def truth_table(self) -> TruthTable:
        """A number counts as 1 from the middle of its range: 0 for tanh and sign, and 0.5 otherwise."""
        for head in self.model.heads:
            if len(head.target.classes) > 2:
                raise InputError(f"“{head.target.name}” has over two classes, so it is not true or false.")
        middles = [0.0 if _is_signed(self.model, head) else 0.5 for head in self.model.heads]
        return TruthTable(self.inputs, self.outputs, (self.values >= middles).astype(np.int8))


def tabulate_model(model: Model) -> ModelTable:
    inputs = input_names(model)
    predictions = model.predict(_cells(model, truth.input_patterns(len(inputs))))
    if not all(np.isfinite(shares).all() for shares in predictions):
        raise InputError("The weights are so large that the network's sums overflow.")
    columns = [_column(head, shares) for head, shares in zip(model.heads, predictions, strict=True)]
    outputs = tuple(_bit_name(head.target.name, head.target.classes) for head in model.heads)
    return ModelTable(model, inputs, outputs, np.column_stack(columns).astype(np.float64))


def input_names(model: Model) -> tuple[str, ...]:
    for source in model.sources.values():
        if len(source.classes) > 2:
            raise InputError(f"A truth table needs inputs of 0 or 1, and “{source.name}” has more classes.")
    return tuple(_bit_name(source.name, source.classes) for source in model.sources.values())


def neuron_signals(model: Model, patterns: Ints) -> Signals:
    """Every neuron's sum and output for these patterns, by `model.plan.slot_of`."""
    with np.errstate(all="ignore"):
        return forward(model.schedule, model.parameters, model.encode(_cells(model, patterns), "F"))


def truth_table_csv(project: Project, *, hidden: bool = False) -> str:
    """The inputs, then the outputs. With `hidden`, each hidden neuron's Σ w·a and output come between."""
    model = project.model()
    table, plan = tabulate_model(model), model.schedule
    patterns = truth.input_patterns(len(table.inputs))
    shown = [plan.neuron_ids[slot] for slot in plan.hidden] if hidden else []
    titles = [title for i in shown for title in (f"Σ {project.network.name(i)}", project.network.name(i))]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(escape_formula, [*table.inputs, *titles, *table.outputs]))
    for rows in np.array_split(np.arange(len(patterns)), 1 + len(patterns) // 1024):
        inner = hidden_values(model, patterns[rows], shown).tolist()
        for row, values in zip(rows.tolist(), inner, strict=True):
            outputs = [escape_formula(table.format_cell(row, output)) for output in range(len(table.outputs))]
            writer.writerow([*patterns[row].tolist(), *(f"{value:.12g}" for value in values), *outputs])
    return text.getvalue()


def hidden_values(model: Model, patterns: Ints, neuron_ids: list[int]) -> Floats:
    """[rows, 2 × neurons]: each neuron's Σ w·a, which is what meets its threshold, then its output."""
    values = np.empty((len(patterns), 2 * len(neuron_ids)))
    if neuron_ids:
        plan, signals = model.schedule, neuron_signals(model, patterns)
        slots = [plan.slot_of[i] for i in neuron_ids]
        values[:, 0::2] = signals.sums[:, slots] - model.parameters[[plan.bias_index(i) for i in neuron_ids]]
        values[:, 1::2] = signals.outputs[:, slots]
    return np.round(values, 12) + 0.0


def _cells(model: Model, patterns: Ints) -> ColumnArrays:
    return {name: _cell(source, patterns[:, n]) for n, (name, source) in enumerate(model.sources.items())}


def _cell(source: Source, bits: Ints) -> Floats | Ints:
    if source.type != "category":
        return bits.astype(np.float64)
    if len(source.classes) == 1:
        return np.where(bits, 0, MISSING_CODE)
    return bits if _true_class(source.classes) == 1 else 1 - bits


def _true_class(classes: tuple[str, ...]) -> int:
    """The position of the class that 1 stands for: the later one, but "high" rather than "low"."""
    return 0 if len(classes) == 1 or truth.parse_truth_cell(classes[0]) == 1 else 1


def _column(head: Head, shares: Floats) -> Floats | Ints:
    classes = head.target.classes
    if len(classes) == 2:
        return np.where(head.target.predict_class(shares) == _true_class(classes), 1, 0)
    return head.target.predict_class(shares) if classes else shares[:, 0]


def _bit_name(name: str, classes: tuple[str, ...]) -> str:
    """Says which class 1 stands for, unless that is plain."""
    if len(classes) not in (1, 2):
        return name
    true_class = classes[_true_class(classes)]
    return name if truth.parse_truth_cell(true_class) == 1 else f"{name}={true_class}"


def _is_signed(model: Model, head: Head) -> bool:
    slot = model.schedule.outputs[head.positions[0]]
    return not head.target.classes and ACTIVATIONS[model.schedule.activations[slot]].is_signed
