"""A network's truth table beside its goal."""

from dataclasses import dataclass, replace

import numpy as np

from neuroloom.engine.arrays import Bools, Ints
from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.table import text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.goal import dataset_goal
from neuroloom.engine.logic.tabulate import ModelTable, tabulate_model
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_count, quoted

GOAL_SYMBOLS = {0: "0", 1: "1", DONT_CARE: "–"}


@dataclass(frozen=True, eq=False)
class GoalCheck:
    """Either side may be absent. Rows run over the inputs of both."""

    inputs: tuple[str, ...]
    goal: TruthTable | None
    tabulation: ModelTable | None
    rows: Ints
    """The tabulation's row for each row."""
    wrong: Bools
    """[rows, the goal's outputs]"""
    drawn: tuple[str, ...] = ()
    """The names of the input and output neurons, which count while they cannot yet be tabulated."""

    @property
    def outputs(self) -> list[str]:
        sides = (side.outputs for side in (self.goal, self.tabulation) if side is not None)
        return list(dict.fromkeys(name for names in sides for name in names))

    @property
    def unmatched(self) -> list[str]:
        """The goal's inputs and outputs that have no neuron."""
        wanted = (*self.goal.inputs, *self.goal.outputs) if self.goal else ()
        own = self.tabulation
        have = (*own.inputs, *own.outputs) if own else _as_spelled_in(wanted, self.drawn)
        return [name for name in wanted if name not in have]

    @property
    def is_boolean(self) -> bool:
        heads = self.tabulation.model.heads if self.tabulation else ()
        return all(len(head.target.classes) <= 2 for head in heads)

    @property
    def wrong_rows(self) -> Ints:
        return np.flatnonzero(self.wrong.any(axis=1))

    @property
    def is_correct(self) -> bool:
        return self.goal is not None and not self._unchecked(self.goal) and not self.wrong.any()

    def mark(self, row: int) -> str:
        """Empty for a row that nothing is asked of."""
        if self.wrong[row].any():
            return "✗"
        is_checked = (
            self.goal and not self._unchecked(self.goal) and (self.goal.values[row] != DONT_CARE).any()
        )
        return "✓" if is_checked else ""

    def describe(self) -> str:
        if self.goal is None:
            return ""
        cared, wrong = int((self.goal.values != DONT_CARE).any(axis=1).sum()), len(self.wrong_rows)
        if self.unmatched and (wrong or self._unchecked(self.goal)):
            return f"The circuit has no neuron for {quoted(self.unmatched)} yet."
        if self._unchecked(self.goal):
            return "The circuit needs inputs and outputs that go by the goal's names."
        if wrong:
            verb = "disagrees" if wrong == 1 else "disagree"
            return f"{wrong:,} of {format_count(cared, 'row')} {verb} with the goal."
        return (
            f"All {format_count(cared, 'row')} agree with the goal."
            if cared > 1
            else "No row disagrees with the goal."
        )

    def _unchecked(self, goal: TruthTable) -> bool:
        return self.tabulation is None or not set(goal.outputs) <= set(self.tabulation.outputs)


def check_goal(model: Model | None, data: Dataset | None, drawn: tuple[str, ...] = ()) -> GoalCheck | None:
    """Inputs and outputs are matched by name, though a lone output needs none. None if both are absent."""
    tabulation, goal = tabulate_model(model) if model else None, dataset_goal(data)
    if tabulation is None and goal is None:
        return None
    if tabulation and goal:
        is_lone = len(goal.outputs) == len(tabulation.outputs) == 1
        tabulation = replace(
            tabulation,
            inputs=_as_spelled_in(goal.inputs, tabulation.inputs),
            outputs=goal.outputs if is_lone else _as_spelled_in(goal.outputs, tabulation.outputs),
        )
    own = tabulation.inputs if tabulation else ()
    inputs = tuple(dict.fromkeys((*(goal.inputs if goal else ()), *own)))
    rows = truth.rows_within(own, inputs)
    goal = goal.with_inputs(inputs) if goal else None
    wrong = np.zeros((len(rows), len(goal.outputs) if goal else 0), bool)
    if goal and tabulation:
        bits, values = tabulation.truth_table().values[rows], goal.values.copy()
        for output, name in enumerate(goal.outputs):
            if name in tabulation.outputs:
                values[:, output] = bits[:, tabulation.outputs.index(name)]
        wrong = goal.mismatches(values)
    return GoalCheck(inputs, goal, tabulation, rows, wrong, drawn)


def _as_spelled_in(wanted: tuple[str, ...], own: tuple[str, ...]) -> tuple[str, ...]:
    """Neurons bind to a goal in any letter case, so they are checked against it that way too."""
    spare = {text_key(name): name for name in wanted if name not in own}
    return tuple(name if name in wanted else spare.pop(text_key(name), name) for name in own)


def goal_with_cell(check: GoalCheck, output: str, row: int, value: int) -> TruthTable:
    """The goal with one cell changed. An output that is new to it is otherwise 0."""
    goal = check.goal or TruthTable(check.inputs, (), np.zeros((len(check.rows), 0), np.int8))
    outputs = tuple(dict.fromkeys((*goal.outputs, output)))
    truth.check_table_size(len(goal.inputs), len(outputs))
    if output in goal.inputs:
        raise InputError(f"An input and an output are both called “{output}”. Rename one of them.")
    values = np.pad(goal.values, ((0, 0), (0, len(outputs) - len(goal.outputs))))
    values[row, outputs.index(output)] = value
    return TruthTable(goal.inputs, outputs, values)
