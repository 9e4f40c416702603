"""The rows of a truth table as Qt sees them. Only the visible ones are ever spelled out."""

from typing import Any, Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor

from neuroloom.engine.arrays import Floats
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.check import GOAL_MARKS, Check
from neuroloom.engine.logic.tabulate import hidden_values
from neuroloom.engine.words import short_number
from neuroloom.gui.panels.tables import ROOT, Index, Role
from neuroloom.gui.theme import theme, tint
from neuroloom.gui.widgets import plain_tip

BLOCK_ROWS = 32
WIDEST_NUMBER = "−0.00"


class Heading(NamedTuple):
    kind: Literal["input", "inputs", "sum", "hidden", "output", "goal", "mark"]
    name: str
    place: int
    """Among those of its kind; −1 for a goal that has not been stated."""

    @property
    def title(self) -> str:
        return {"sum": f"Σ {self.name}", "goal": f"goal {self.name}"}.get(self.kind, self.name)


class Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.check: Check | None = None
        self.headings: list[Heading] = []
        self.lit_row = -1
        """The row that the canvas's inputs spell."""
        self._hidden: list[int] = []
        self._blocks: dict[int, Floats] = {}

    def show_check(self, check: Check | None, hidden: dict[int, str], with_goal: bool) -> bool:
        """`hidden` names the neurons whose sums are shown. True if the columns are new."""
        headings = _headings(check, list(hidden.values())) if check else []
        headings = [heading for heading in headings if with_goal or heading.kind != "goal"]
        is_new = headings != self.headings
        if is_new:
            self.beginResetModel()
        self.check, self.headings, self._hidden, self._blocks = check, headings, list(hidden), {}
        if is_new:
            self.endResetModel()
        return is_new

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.check.rows) if self.check else 0

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.headings):
            return None
        heading = self.headings[section]
        if role == Role.DisplayRole:
            follows_its_output = heading.kind == "goal" and self.headings[section - 1].name == heading.name
            return "goal" if follows_its_output else heading.title
        return plain_tip(heading.title) if role == Role.ToolTipRole else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role not in (Role.DisplayRole, Role.FontRole, Role.BackgroundRole, Role.ForegroundRole):
            return None
        assert self.check is not None
        row, heading, colours = index.row(), self.headings[index.column()], theme.colours
        if role == Role.DisplayRole:
            return self._text(self.check, row, heading)
        if role == Role.FontRole:
            return theme.font(bold=heading.kind in ("output", "goal", "mark"))
        is_wrong = self._is_wrong(self.check, row, heading)
        if role == Role.ForegroundRole:
            plain = {"mark": colours.good, "sum": colours.muted, "goal": colours.accent}
            return QColor(colours.error if is_wrong else plain.get(heading.kind, colours.text))
        if is_wrong or heading.kind == "goal":
            return QColor(colours.error_soft) if is_wrong else tint(colours.accent, 0.07)
        return tint(colours.lit, 0.35) if row == self.lit_row else None

    def widest_cells(self, heading: Heading) -> tuple[str, ...]:
        """What a column needs room for."""
        assert self.check is not None
        first = self._text(self.check, 0, heading)
        if heading.kind == "output" and self.check.tabulation is not None:
            classes = self.check.tabulation.model.heads[heading.place].target.classes
            return classes or (WIDEST_NUMBER if len(first) > 1 else first,)
        return (WIDEST_NUMBER if heading.kind in ("sum", "hidden") else first,)

    def _text(self, check: Check, row: int, heading: Heading) -> str:
        kind, _, place = heading
        if kind == "input":
            return str(row >> (len(check.inputs) - 1 - place) & 1)
        if kind == "inputs":
            return truth.spell_bits(row, len(check.inputs))
        if kind == "goal":
            return GOAL_MARKS[int(check.goal.values[row, place])] if check.goal and place >= 0 else "·"
        if kind == "mark":
            return check.mark(row)
        tabulation, own_row = check.tabulation, int(check.rows[row])
        assert tabulation is not None
        if kind == "output":
            has_classes = tabulation.model.heads[place].target.classes
            return (
                tabulation.spell(own_row, place) if has_classes else _short(tabulation.values[own_row, place])
            )
        block, within = divmod(own_row, BLOCK_ROWS)
        if block not in self._blocks:
            patterns = truth.bits_of(block * BLOCK_ROWS + np.arange(BLOCK_ROWS), len(tabulation.inputs))
            self._blocks[block] = hidden_values(tabulation.model, patterns, self._hidden)
        return _short(self._blocks[block][within, 2 * place + (kind == "hidden")])

    @staticmethod
    def _is_wrong(check: Check, row: int, heading: Heading) -> bool:
        if heading.kind == "mark":
            return bool(check.wrong[row].any())
        names = check.goal.outputs if check.goal and heading.kind in ("output", "goal") else ()
        return heading.name in names and bool(check.wrong[row, names.index(heading.name)])


def _short(value: float) -> str:
    return short_number(round(float(value), 2))


def _headings(check: Check, hidden: list[str]) -> list[Heading]:
    own, wanted = (side.outputs if side else () for side in (check.tabulation, check.goal))
    headings = [Heading("input", name, place) for place, name in enumerate(check.inputs)]
    if len(headings) > truth.MOST_INPUTS_SPELLED:  # They would push the outputs out of sight.
        headings = [Heading("inputs", " ".join(check.inputs), 0)]
    for place, name in enumerate(hidden):
        headings += [Heading("sum", name, place), Heading("hidden", name, place)]
    for name in check.outputs:
        headings += [Heading("output", name, own.index(name))] if name in own else []
        headings.append(Heading("goal", name, wanted.index(name) if name in wanted else -1))
    return headings + ([Heading("mark", "", 0)] if wanted and set(wanted) <= set(own) else [])
