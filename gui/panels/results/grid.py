"""A read-only table of text, whose cells are worked out only when they come into view."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication

from neuroloom.engine.arrays import Ints
from neuroloom.engine.words import escape_formula
from neuroloom.gui.panels.tables import ROOT_INDEX, CompactTableView, ModelIndex, Role
from neuroloom.gui.widgets import plain_tooltip

CellColour = Callable[[int, int], QColor | None]
MAX_COLUMN_WIDTH = 190
MEASURED_ROWS = 20


class _TextTableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: Sequence[str] = ()
        self.rows: Sequence[object] | Ints = ()
        self.text: Callable[[int, int], str] = lambda row, column: ""
        self.shade: CellColour | None = None

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.rows)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        names = self.columns if orientation == Qt.Orientation.Horizontal else self.rows
        if role not in (Role.DisplayRole, Role.ToolTipRole) or section >= len(names):
            return None
        return str(names[section]) if role == Role.DisplayRole else plain_tooltip(str(names[section]))

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role == Role.BackgroundRole and self.shade:
            return self.shade(index.row(), index.column())
        return self.text(index.row(), index.column()) if role == Role.DisplayRole else None


class TextTableView(CompactTableView):
    def __init__(self, name: str) -> None:
        self.table_model = _TextTableModel()
        super().__init__(name, self.table_model)
        self.setCornerButtonEnabled(False)
        self.verticalHeader().setMaximumWidth(MAX_COLUMN_WIDTH + 40)
        self.horizontalHeader().setMaximumSectionSize(MAX_COLUMN_WIDTH)
        self.horizontalHeader().setMinimumSectionSize(30)
        self.horizontalHeader().setResizeContentsPrecision(MEASURED_ROWS)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setTextElideMode(Qt.TextElideMode.ElideRight)

    def set_cells(
        self,
        columns: Sequence[str],
        rows: Sequence[object] | Ints,
        text: Callable[[int, int], str],
        shade: CellColour | None = None,
    ) -> None:
        """`columns` and `rows` are headings. While they stay the same, so do scrolling and selection."""
        cells = self.table_model
        is_new = columns != cells.columns or not np.array_equal(np.asarray(rows), np.asarray(cells.rows))
        if is_new:
            cells.beginResetModel()
        cells.columns, cells.rows, cells.text, cells.shade = columns, rows, text, shade
        if is_new:
            cells.endResetModel()
        self.set_row_height()
        self.resizeColumnsToContents()
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        lines: dict[int, list[str]] = {}
        for row, column in sorted((index.row(), index.column()) for index in self.selectedIndexes()):
            lines.setdefault(row, []).append(
                escape_formula(" ".join(self.table_model.text(row, column).split()))
            )
        QApplication.clipboard().setText("\n".join(map("\t".join, lines.values())))
