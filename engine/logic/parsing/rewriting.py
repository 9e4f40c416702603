"""Keeping typed formulas when a cell of their goal is changed."""

import numpy as np

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.expression import GoalCell, format_name
from neuroloom.engine.logic.parsing import cell_lines
from neuroloom.engine.logic.parsing.parse import parse_goal
from neuroloom.engine.logic.truth import TruthTable


def with_cell_line(text: str, goal: TruthTable, output: str, row: int) -> str:
    """The text for a goal that differs from it in this one cell. It gains or loses a line, and no more."""
    where = dict(zip(goal.inputs, goal.patterns[row].tolist(), strict=True))
    cell = GoalCell(output, where, int(goal.values[row, goal.outputs.index(output)]))
    text = cell_lines.without_cell_line(text, cell).rstrip()
    if output not in parse_goal(text).formulas.output_bits:
        text += f"\n{format_name(output)} = 0"
    for candidate in (text, f"{text}\n{cell}"):
        table = parse_goal(candidate).formulas.truth_table()
        fits = table.outputs == goal.outputs and set(table.inputs) <= set(goal.inputs)
        if fits and np.array_equal(table.with_inputs(goal.inputs).values, goal.values):
            return candidate
    raise InputError("The formulas no longer give this table. Change them under Goal instead.")
