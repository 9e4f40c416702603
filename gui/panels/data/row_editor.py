"""The table's rows, to be typed, pasted, edited and deleted as in a spreadsheet."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, QItemSelectionRange, QModelIndex, QPoint, Qt
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QMenu,
    QTableView,
    QWidget,
)

from neuroloom.engine.data.making.cells import split_pasted_cells
from neuroloom.engine.project.editing import rows
from neuroloom.engine.project.project import Project
from neuroloom.engine.words import format_count
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.data.table_views import RowsModel, RowsView
from neuroloom.gui.panels.tables import ROOT_INDEX, CellDelegate, ModelIndex, Role
from neuroloom.gui.theme import theme, with_alpha

Key, Hint, Standard = Qt.Key, QAbstractItemDelegate.EndEditHint, QKeySequence.StandardKey
MOST_TABBED_ROWS = 20
MOST_COPIED = 1_000_000


class _EditableRowsModel(RowsModel):
    """With a spare row at the end, where typing adds one."""

    def __init__(self, write: Callable[[int, int, str], None]) -> None:
        super().__init__()
        self._write = write
        self.is_locked = False
        self.highlighted_row: int | None = None

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return self.n_rows + (self.dataset is not None and not self.is_locked)

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        is_fixed = self.is_locked or not index.isValid() or rows.is_computed(self.columns[index.column()])
        return super().flags(index) if is_fixed else super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical and section == self.n_rows:
            return {Role.DisplayRole.value: "+", Role.ToolTipRole.value: "Type here to add a row"}.get(role)
        return super().headerData(section, orientation, role)

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        if index.row() == self.n_rows:
            if index.column() == 0 and role in (Role.DisplayRole, Role.ForegroundRole):
                return "new row" if role == Role.DisplayRole else QColor(theme.colours.faint)
            return (
                super().headerData(index.column(), Qt.Orientation.Horizontal, role)
                if role == Role.TextAlignmentRole
                else None
            )
        if role == Role.EditRole:
            column = self.columns[index.column()]
            return column.format_value(column.values[index.row()])
        if role == Role.BackgroundRole and index.row() == self.highlighted_row:
            return with_alpha(theme.colours.accent, 0.22)
        return super().data(index, role)

    def setData(self, index: ModelIndex, value: Any, role: int = Role.EditRole) -> bool:
        if value != (self.data(index, Role.EditRole) or ""):
            self._write(index.row(), index.column(), value)
        return True


class RowEditor(RowsView):
    def __init__(self, context: AppContext) -> None:
        self.editable_model = _EditableRowsModel(self._type)
        super().__init__(self.editable_model)
        self._document, self._insight = context.document, context.inspection
        self.setItemDelegate(CellDelegate(self))
        trigger = QTableView.EditTrigger
        self.setEditTriggers(trigger.DoubleClicked | trigger.AnyKeyPressed | trigger.EditKeyPressed)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._open_menu)
        self.selectionModel().currentRowChanged.connect(self._pick)

    def focus_first_cell(self) -> None:
        """Puts the cursor on the first cell, ready for typing."""
        self.setFocus()
        self.setCurrentIndex(self.editable_model.index(0, 0))

    def set_read_only(self, is_locked: bool) -> None:
        if is_locked != self.editable_model.is_locked:
            self.editable_model.beginResetModel()
            self.editable_model.is_locked = is_locked
            self.editable_model.endResetModel()

    def highlight_row(self, row: int | None) -> None:
        """Shows the row that was selected elsewhere, or that Step used."""
        if row != self.editable_model.highlighted_row:
            self.editable_model.highlighted_row = row
            self.viewport().update()
            if row is not None and row != self.currentIndex().row():
                self.scrollTo(self.editable_model.index(row, max(self.columnAt(0), 0)))

    def _selected(self) -> list[QItemSelectionRange]:
        selection = self.selectionModel().selection()
        return [selection.at(position) for position in range(selection.count())]

    def _pick(self, index: QModelIndex) -> None:
        if 0 <= index.row() < self.editable_model.n_rows:
            self._insight.inspect_row(index.row())

    def _edit(self, title: str, change: Callable[[Project], object]) -> bool:
        is_done = False
        with self._document.edit(title) as project:
            change(project)
            is_done = True
        self.set_dataset(self._document.project.data)
        return is_done

    def _type(self, row: int, column: int, text: str) -> None:
        if self._edit(
            "Type in the table", lambda project: rows.write_cells(project, row, column, [[text.strip()]])
        ):
            self._insight.select_row(row)

    def paste(self) -> None:
        dataset, text = self.editable_model.dataset, QGuiApplication.clipboard().text()
        assert dataset is not None
        if not text.strip():
            self._document.notify("The clipboard holds no cells. Copy some in a spreadsheet first.", "hint")
            return
        corners = [(part.top(), part.left()) for part in self._selected()]
        block, (top, left) = (
            split_pasted_cells(text, dataset.table),
            min(corners, default=(self.editable_model.n_rows, 0)),
        )
        if self._edit("Paste cells", lambda project: rows.write_cells(project, top, left, block)):
            self._document.notify(
                f"Pasted from row {top + 1:,}. The table has {format_count(self.editable_model.n_rows, 'row')}."
            )

    def copy(self) -> None:
        for part in self._selected():
            if part.width() * part.height() > MOST_COPIED:
                self._document.notify(f"At most {MOST_COPIED:,} cells can be copied at once.", "hint")
                return
            columns = self.editable_model.columns[part.left() : part.right() + 1]
            cells = (map(c.format_value, c.values[part.top() : part.bottom() + 1].tolist()) for c in columns)
            QGuiApplication.clipboard().setText(
                "".join("\t".join(row) + "\n" for row in zip(*cells, strict=True))
            )

    def delete_rows(self) -> None:
        parts = self._selected()
        chosen = sorted(
            {
                row
                for part in parts
                for row in range(part.top(), min(part.bottom() + 1, self.editable_model.n_rows))
            }
        )
        if chosen and self._edit(
            f"Delete {format_count(len(chosen), 'row')}", lambda project: rows.delete_rows(project, chosen)
        ):
            self.clearSelection()

    def add_column(self) -> None:
        self._edit("Add a column", rows.add_column)

    def clear_cells(self) -> None:
        """Whole rows go altogether."""
        parts = [part for part in self._selected() if part.top() < self.editable_model.n_rows]
        if all(part.width() == self.editable_model.columnCount() for part in parts):
            self.delete_rows()
            return

        def clear(project: Project) -> None:
            for part in parts:
                height = min(part.height(), self.editable_model.n_rows - part.top())
                rows.write_cells(project, part.top(), part.left(), [[""] * part.width()] * height)

        self._edit("Clear cells", clear)

    def _handler(self, event: QKeyEvent) -> Callable[[], object] | None:
        if event.matches(Standard.Copy):
            return self.copy
        if event.matches(Standard.SelectAll):
            return self.selectAll
        if self.editable_model.is_locked:
            return None
        if event.matches(Standard.Paste):
            return self.paste
        if (
            event.key() in (Key.Key_Return, Key.Key_Enter)
            and event.modifiers() != Qt.KeyboardModifier.ControlModifier
        ):
            return lambda: self.edit(self.currentIndex())
        return self.clear_cells if event.key() in (Key.Key_Delete, Key.Key_Backspace) else None

    def event(self, event: QEvent) -> bool:
        """Here letters and the editing keys belong to the cells, not to the canvas."""
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            is_letter = (
                event.text().isprintable()
                and event.text().strip()
                and not event.modifiers() & Qt.KeyboardModifier.ControlModifier
            )
            if is_letter or self._handler(event):
                event.accept()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.state() != QTableView.State.EditingState and (handler := self._handler(event)):
            handler()
        else:
            super().keyPressEvent(event)

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        """Tab runs along the row and on to the next. Enter does too in the last row, and else goes down."""
        super().closeEditor(editor, Hint.NoHint)
        index = self.currentIndex()
        if hint == Hint.SubmitModelCache and index.row() < self.editable_model.n_rows - 1:
            self.setCurrentIndex(index.siblingAtRow(index.row() + 1))
        elif hint in (Hint.EditNextItem, Hint.EditPreviousItem, Hint.SubmitModelCache):
            self._step(forwards=hint != Hint.EditPreviousItem)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        """Tab passes over cells that are right already, if the table is short enough to tab out of."""
        is_inside = self.currentIndex().isValid() and (
            self.currentIndex().row() < self.editable_model.n_rows or not forwards
        )
        if (
            self.hasFocus()
            and is_inside
            and self.editable_model.n_rows <= MOST_TABBED_ROWS
            and self._step(forwards)
        ):
            return True
        return super().focusNextPrevChild(forwards)

    def _step(self, forwards: bool) -> bool:
        index, model = self.currentIndex(), self.editable_model
        typed = [n for n, column in enumerate(model.columns) if not rows.is_computed(column)]
        place = index.row() * len(typed) + bisect_left(typed, index.column()) + (1 if forwards else -1)
        following = model.index(place // len(typed), typed[place % len(typed)])
        if following.isValid():
            self.setCurrentIndex(following)
        return following.isValid()

    def _open_menu(self, point: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy", self.copy)
        for title, act in (
            ("Paste", self.paste),
            ("Delete rows", self.delete_rows),
            ("Add a column", self.add_column),
        ):
            menu.addAction(title, act).setEnabled(not self.editable_model.is_locked)
        menu.popup(self.viewport().mapToGlobal(point))
