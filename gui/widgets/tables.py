"""The table views and the cell editor that panels share."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from PySide6.QtCore import (
    QAbstractItemModel,
    QAbstractTableModel,
    QEvent,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QSignalBlocker,
    Qt,
)
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from neuroloom.engine.arrays import Ints
from neuroloom.engine.formatting import escape_formula
from neuroloom.gui.widgets.controls import plain_tooltip
from neuroloom.gui.widgets.theme import theme

ModelIndex = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROOT_INDEX = QModelIndex()


class CellDelegate(QStyledItemDelegate):
    """A text field low enough for a row."""

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: ModelIndex) -> QWidget:
        editor = QLineEdit(parent)
        editor.setAlignment(index.data(Role.TextAlignmentRole) or Qt.AlignmentFlag.AlignLeft)
        editor.setStyleSheet("padding: 0 2px; border-radius: 0; min-height: 0")
        return editor

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: ModelIndex) -> None:
        """A cell that was only passed through must not put its old value back."""
        if cast(QLineEdit, editor).isModified():
            super().setModelData(editor, model, index)

    def eventFilter(self, editor: QObject, event: QEvent) -> bool:
        """Qt would act on Enter only later, when a quick typist's next key has landed in the same cell."""
        is_press = event.type() == QEvent.Type.KeyPress
        if is_press and isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.commitData.emit(editor)
            self.closeEditor.emit(editor, QStyledItemDelegate.EndEditHint.SubmitModelCache)
            return True
        return super().eventFilter(editor, event)


class CompactTableView(QTableView):
    """Low rows of one line each. Tab leaves it."""

    def __init__(self, name: str, model: QAbstractTableModel) -> None:
        super().__init__()
        model.setParent(self)
        self.setModel(model)
        self.setAccessibleName(name)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setMinimumSize(60, 40)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setHighlightSections(False)
            header.setMinimumSectionSize(10)

    def set_row_height(self, pixels: int = 21) -> None:
        self.verticalHeader().setDefaultSectionSize(round(pixels * theme.scale))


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


class TextTableWidget(QTableWidget):
    def __init__(self, name: str, stretch_column: int) -> None:
        """The `stretch_column` column takes the spare width."""
        super().__init__()
        self._stretched = stretch_column
        self.setAccessibleName(name)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setShowGrid(False)
        self.setMinimumSize(60, 40)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(10)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)

    def set_rows(self, titles: Sequence[str], rows: Sequence[Sequence[str]]) -> list[list[QTableWidgetItem]]:
        """Returns the cells, which are read-only."""
        cells = [[QTableWidgetItem(text) for text in row] for row in rows]
        with QSignalBlocker(self):
            self.setColumnCount(len(titles))
            self.setRowCount(len(rows))
            self.setHorizontalHeaderLabels(list(titles))
            for row, line in enumerate(cells):
                for column, cell in enumerate(line):
                    cell.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
                    cell.setToolTip(plain_tooltip(cell.text()))
                    self.setItem(row, column, cell)
        self.horizontalHeader().setSectionResizeMode(self._stretched, QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(round(22 * theme.scale))
        return cells
