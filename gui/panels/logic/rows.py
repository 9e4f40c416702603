"""The rows of a truth table as Qt sees them. Only the visible ones are ever spelled out."""

from typing import Any, Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor

from neuroloom.engine.arrays import Floats
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.check import GOAL_SYMBOLS, GoalCheck
from neuroloom.engine.logic.tabulate import hidden_values
from neuroloom.engine.words import format_number
from neuroloom.gui.panels.tables import ROOT_INDEX, ModelIndex, Role
from neuroloom.gui.theme import theme, with_alpha
from neuroloom.gui.widgets import plain_tooltip

CHUNK_ROWS = 32
WIDEST_NUMBER = "−0.00"


class TruthTableColumn(NamedTuple):
    kind: Literal["input", "inputs", "sum", "hidden", "output", "goal", "mark"]
    name: str
    position: int
    """Among those of its kind; −1 for a goal that has not been stated."""

    @property
    def title(self) -> str:
        return {"sum": f"Σ {self.name}", "goal": f"goal {self.name}"}.get(self.kind, self.name)


class TruthTableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.check: GoalCheck | None = None
        self.columns: list[TruthTableColumn] = []
        self.highlighted_row = -1
        """The row that the canvas's inputs spell."""
        self._hidden: list[int] = []
        self._blocks: dict[int, Floats] = {}

    def set_check(self, check: GoalCheck | None, hidden: dict[int, str], with_goal: bool) -> bool:
        """`hidden` names the neurons whose sums are shown. True if the columns are new."""
        headings = _headings(check, list(hidden.values())) if check else []
        headings = [heading for heading in headings if with_goal or heading.kind != "goal"]
        is_new = headings != self.columns
        if is_new:
            self.beginResetModel()
        self.check, self.columns, self._hidden, self._blocks = check, headings, list(hidden), {}
        if is_new:
            self.endResetModel()
        return is_new

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.check.rows) if self.check else 0

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        heading = self.columns[section]
        if role == Role.DisplayRole:
            follows_its_output = heading.kind == "goal" and self.columns[section - 1].name == heading.name
            return "goal" if follows_its_output else heading.title
        return plain_tooltip(heading.title) if role == Role.ToolTipRole else None

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role not in (Role.DisplayRole, Role.FontRole, Role.BackgroundRole, Role.ForegroundRole):
            return None
        assert self.check is not None
        row, heading, colours = index.row(), self.columns[index.column()], theme.colours
        if role == Role.DisplayRole:
            return self._text(self.check, row, heading)
        if role == Role.FontRole:
            return theme.font(bold=heading.kind in ("output", "goal", "mark"))
        is_wrong = self._is_wrong(self.check, row, heading)
        if role == Role.ForegroundRole:
            plain = {"mark": colours.good, "sum": colours.muted, "goal": colours.accent}
            return QColor(colours.error if is_wrong else plain.get(heading.kind, colours.text))
        if is_wrong or heading.kind == "goal":
            return QColor(colours.error_soft) if is_wrong else with_alpha(colours.accent, 0.07)
        return with_alpha(colours.lit, 0.35) if row == self.highlighted_row else None

    def widest_cells(self, heading: TruthTableColumn) -> tuple[str, ...]:
        """What a column needs room for."""
        assert self.check is not None
        first = self._text(self.check, 0, heading)
        if heading.kind == "output" and self.check.tabulation is not None:
            classes = self.check.tabulation.model.heads[heading.position].target.classes
            return classes or (WIDEST_NUMBER if len(first) > 1 else first,)
        return (WIDEST_NUMBER if heading.kind in ("sum", "hidden") else first,)

    def _text(self, check: GoalCheck, row: int, heading: TruthTableColumn) -> str:
        kind, _, place = heading
        if kind == "input":
            return str(row >> (len(check.inputs) - 1 - place) & 1)
        if kind == "inputs":
            return truth.format_bits(row, len(check.inputs))
        if kind == "goal":
            return GOAL_SYMBOLS[int(check.goal.values[row, place])] if check.goal and place >= 0 else "·"
        if kind == "mark":
            return check.mark(row)
        tabulation, own_row = check.tabulation, int(check.rows[row])
        assert tabulation is not None
        if kind == "output":
            has_classes = tabulation.model.heads[place].target.classes
            return (
                tabulation.format_cell(own_row, place)
                if has_classes
                else _short(tabulation.values[own_row, place])
            )
        block, within = divmod(own_row, CHUNK_ROWS)
        if block not in self._blocks:
            patterns = truth.bits_of(block * CHUNK_ROWS + np.arange(CHUNK_ROWS), len(tabulation.inputs))
            self._blocks[block] = hidden_values(tabulation.model, patterns, self._hidden)
        return _short(self._blocks[block][within, 2 * place + (kind == "hidden")])

    @staticmethod
    def _is_wrong(check: GoalCheck, row: int, heading: TruthTableColumn) -> bool:
        if heading.kind == "mark":
            return bool(check.wrong[row].any())
        names = check.goal.outputs if check.goal and heading.kind in ("output", "goal") else ()
        return heading.name in names and bool(check.wrong[row, names.index(heading.name)])


def _short(value: float) -> str:
    return format_number(round(float(value), 2))


def _headings(check: GoalCheck, hidden: list[str]) -> list[TruthTableColumn]:
    own, wanted = (side.outputs if side else () for side in (check.tabulation, check.goal))
    headings = [TruthTableColumn("input", name, place) for place, name in enumerate(check.inputs)]
    if len(headings) > truth.MAX_INPUTS_SPELLED:  # They would push the outputs out of sight.
        headings = [TruthTableColumn("inputs", " ".join(check.inputs), 0)]
    for place, name in enumerate(hidden):
        headings += [TruthTableColumn("sum", name, place), TruthTableColumn("hidden", name, place)]
    for name in check.outputs:
        headings += [TruthTableColumn("output", name, own.index(name))] if name in own else []
        headings.append(TruthTableColumn("goal", name, wanted.index(name) if name in wanted else -1))
    return headings + ([TruthTableColumn("mark", "", 0)] if wanted and set(wanted) <= set(own) else [])
