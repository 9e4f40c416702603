"""The Data panel's tables: the summary of columns, and the rows, which are edited as in a spreadsheet."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QItemSelectionRange,
    QModelIndex,
    QPoint,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from neuroloom.engine.caching import weak_cache
from neuroloom.engine.data import profiling
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.formatting import format_count
from neuroloom.engine.project.editing import tables
from neuroloom.engine.project.editing.cells import split_pasted_cells
from neuroloom.engine.project.project import Project
from neuroloom.gui.widgets.controls import plain_tooltip
from neuroloom.gui.widgets.panel import AppContext
from neuroloom.gui.widgets.tables import ROOT_INDEX, CellDelegate, CompactTableView, ModelIndex, Role
from neuroloom.gui.widgets.theme import theme, with_alpha

Align = Qt.AlignmentFlag
NAME_COLUMN, TYPE_COLUMN, ROLE_COLUMN, MISSING_COLUMN, HISTOGRAM_COLUMN, NOTE_COLUMN = range(6)
HEADINGS = {"Column": 190, "Type": 84, "Role": 80, "Missing": 62, "Spread": 76, "Values": 100}
"""With their widths."""


class _DatasetModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.dataset: Dataset | None = None
        self.columns: tuple[Column, ...] = ()

    @property
    def targets(self) -> tuple[str, ...]:
        return (*self.dataset.targets, *self.dataset.named_targets) if self.dataset else ()


class RowsModel(_DatasetModel):
    def __init__(self) -> None:
        super().__init__()
        self.n_rows = 0

    def set_dataset(self, dataset: Dataset | None) -> bool:
        """Edited rows and added columns make no other table, so the cursor stays where it is."""
        table = dataset.table if dataset else None
        names = _names(self.dataset.table) if self.dataset else []
        if table is None or not names or _names(table)[: len(names)] != names:
            self.beginResetModel()
            self.dataset, self.columns, self.n_rows = (
                dataset,
                table.columns if table else (),
                table.rows if table else 0,
            )
            self.endResetModel()
            return True
        if is_wider := len(table.columns) > len(self.columns):
            self.beginInsertColumns(ROOT_INDEX, len(self.columns), len(table.columns) - 1)
            self.columns = (*self.columns, *table.columns[len(self.columns) :])
            self.endInsertColumns()
        old, new = self.n_rows, table.rows
        if new > old:
            # The spare row of an editor, which was typed into, becomes the first of the new ones.
            self.beginInsertRows(ROOT_INDEX, self.rowCount(), self.rowCount() + new - old - 1)
        elif new < old:
            self.beginRemoveRows(ROOT_INDEX, new, old - 1)
        self.dataset, self.columns, self.n_rows = dataset, table.columns, new
        if new > old:
            self.endInsertRows()
        elif new < old:
            self.endRemoveRows()
        self.headerDataChanged.emit(Qt.Orientation.Vertical, 0, self.rowCount() - 1)
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))
        return is_wider

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return self.n_rows

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return str(section + 1) if role == Role.DisplayRole else None
        column = self.columns[section]
        if role == Role.ToolTipRole:
            return plain_tooltip(f"{column.name}\n{column.type}: {_glance(column).description}")
        if role == Role.TextAlignmentRole:
            return _alignment(column)
        return column.name if role == Role.DisplayRole else None

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        assert self.dataset is not None
        column, colours = self.columns[index.column()], theme.colours
        if role == Role.TextAlignmentRole:
            return _alignment(column)
        if role == Role.BackgroundRole and column.name in self.targets:
            return with_alpha(colours.accent, 0.08)
        if role == Role.ToolTipRole and self.dataset.targets:
            return f"Row {index.row() + 1:,}: {Subset(self.dataset.parts[index.row()]).name.lower()}"
        if role not in (Role.DisplayRole, Role.ForegroundRole):
            return None
        text = column.format_value(column.values[index.row()])
        if role == Role.DisplayRole:
            return text or "missing"
        is_used = not self.dataset.targets or column.name in (*self.dataset.inputs, *self.targets)
        return QColor(colours.warning if not text else colours.text if is_used else colours.faint)


class RowsView(CompactTableView):
    def __init__(self, rows: RowsModel | None = None) -> None:
        self.rows_model = rows or RowsModel()
        super().__init__("Rows", self.rows_model)

    def set_dataset(self, dataset: Dataset | None) -> None:
        self.set_row_height()
        is_new, metrics = self.rows_model.set_dataset(dataset), self.fontMetrics()
        for position, column in enumerate(
            self.rows_model.columns if is_new or self.rows_model.n_rows <= 20 else ()
        ):
            texts = [column.name, "new row", *map(column.format_value, column.values[:20])]
            width = metrics.horizontalAdvance(max(texts, key=len)[:26]) + 22
            self.setColumnWidth(position, width if is_new else max(width, self.columnWidth(position)))


def _names(table: Table) -> list[str]:
    return [table.name, *(column.name for column in table.columns)]


def _alignment(column: Column) -> Qt.AlignmentFlag:
    return Align.AlignVCenter | (Align.AlignRight if column.is_numeric else Align.AlignLeft)


class _ColumnSummary(NamedTuple):
    missing: int
    bars: list[int]
    description: str


@weak_cache
def _glance(column: Column) -> _ColumnSummary:
    """Worked out once for each column, when it first comes into view."""
    bars = profiling.column_histogram(column).tolist()
    return _ColumnSummary(int(column.missing.sum()), bars, profiling.describe_column(column))


class _ColumnsModel(_DatasetModel):
    column_toggled = Signal(str, bool)
    column_renamed = Signal(str, str)

    def __init__(self) -> None:
        super().__init__()
        self.warnings: Mapping[str, str] = {}

    def set_dataset(self, dataset: Dataset) -> None:
        """With as many columns as before, the view keeps its place."""
        is_new = len(dataset.table.columns) != len(self.columns)
        if is_new:
            self.beginResetModel()
        self.dataset, self.columns = dataset, dataset.table.columns
        if is_new:
            self.endResetModel()
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.columns)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        if role == Role.TextAlignmentRole:
            return Align.AlignVCenter | (Align.AlignRight if section == MISSING_COLUMN else Align.AlignLeft)
        return [*HEADINGS][section] if role == Role.DisplayRole else None

    def role_of(self, column: Column) -> str:
        assert self.dataset is not None
        if column.name in self.targets:
            return "target"
        is_input = column.name in self.dataset.inputs if self.dataset.targets else not column.left_out
        return "input" if is_input else "left out"

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return (
            flags | Qt.ItemFlag.ItemIsUserCheckable | Qt.ItemFlag.ItemIsEditable
            if index.column() == NAME_COLUMN
            else flags
        )

    def setData(self, index: ModelIndex, value: Any, role: int = Role.EditRole) -> bool:
        name = self.columns[index.row()].name
        if role == Role.CheckStateRole:
            self.column_toggled.emit(name, Qt.CheckState(value) == Qt.CheckState.Checked)
        elif value != name:
            self.column_renamed.emit(name, value)
        return True

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        column, place = self.columns[index.row()], index.column()
        if role in (Role.DisplayRole, Role.EditRole):
            return self._text(column, place)
        if role == Role.ToolTipRole:
            return plain_tooltip(self._text(column, place)) if place in (NAME_COLUMN, NOTE_COLUMN) else None
        if role == Role.CheckStateRole and place == NAME_COLUMN:
            return Qt.CheckState.Unchecked if self.role_of(column) == "left out" else Qt.CheckState.Checked
        if role == Role.TextAlignmentRole and place == MISSING_COLUMN:
            return Align.AlignVCenter | Align.AlignRight
        if role == Role.FontRole and place in (NAME_COLUMN, ROLE_COLUMN) and self.role_of(column) == "target":
            return theme.font(bold=True)
        if role == Role.ForegroundRole:
            return QColor(self._colour(column, place))
        return _glance(column).bars if role == Role.UserRole else None

    def _text(self, column: Column, place: int) -> str:
        if place == NOTE_COLUMN:
            reason = column.left_out.capitalize() if self.role_of(column) == "left out" else ""
            return self.warnings.get(column.name) or reason or _glance(column).description
        if place == MISSING_COLUMN:
            return f"{_glance(column).missing:,}"
        return {
            NAME_COLUMN: column.name,
            TYPE_COLUMN: f"{column.type} ▾",
            ROLE_COLUMN: f"{self.role_of(column)} ▾",
        }.get(place, "")

    def _colour(self, column: Column, place: int) -> str:
        colours, role = theme.colours, self.role_of(column)
        if place in (ROLE_COLUMN, NOTE_COLUMN) and column.name in self.warnings:
            return colours.warning
        if place == NOTE_COLUMN:
            return colours.muted
        if place == MISSING_COLUMN:
            return colours.warning if _glance(column).missing else colours.faint
        if role == "target" and place != TYPE_COLUMN:
            return colours.accent
        if place == HISTOGRAM_COLUMN:
            return colours.faint if role == "left out" else colours.positive
        return colours.muted if role == "left out" else colours.text


class _HistogramDelegate(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().paint(painter, option, index)
        bars, room = index.data(Role.UserRole), option.rect.adjusted(7, 3, -5, -3)
        for position, rows in enumerate(bars):
            width, height = (
                room.width() // max(len(bars), 4),
                max(round(room.height() * rows / max(bars)), rows > 0),
            )
            bar = QRectF(room.left() + position * width, room.bottom() + 1 - height, width - 1, height)
            painter.fillRect(bar, index.data(Role.ForegroundRole))


class ColumnsView(CompactTableView):
    """A tick says whether a column is used. Its type and role open menus, and its name can be typed over."""

    menu_requested = Signal(object)
    """Carries the index of a type or role cell."""

    def __init__(self) -> None:
        self.columns_model = _ColumnsModel()
        super().__init__("Columns", self.columns_model)
        self.setItemDelegateForColumn(HISTOGRAM_COLUMN, _HistogramDelegate(self))
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setItemDelegateForColumn(NAME_COLUMN, CellDelegate(self))
        self.setEditTriggers(QTableView.EditTrigger.DoubleClicked | QTableView.EditTrigger.EditKeyPressed)
        self.setShowGrid(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.clicked.connect(self._open_menu)

    def set_dataset(self, dataset: Dataset, warnings: Mapping[str, str]) -> None:
        self.columns_model.warnings = warnings
        self.columns_model.set_dataset(dataset)
        self.set_row_height()
        for position, width in enumerate(HEADINGS.values()):
            self.setColumnWidth(position, round(width * theme.scale))
        longest = max((column.name for column in dataset.table.columns), key=len)
        needed = self.fontMetrics().horizontalAdvance(longest) + round(44 * theme.scale)
        self.setColumnWidth(NAME_COLUMN, min(max(needed, 100), HEADINGS["Column"]))

    def start_renaming(self, position: int) -> None:
        self.setCurrentIndex(self.columns_model.index(position, NAME_COLUMN))
        self.edit(self.currentIndex())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._open_menu(self.currentIndex())
        super().keyPressEvent(event)

    def _open_menu(self, index: QModelIndex) -> None:
        if index.column() in (TYPE_COLUMN, ROLE_COLUMN):
            self.menu_requested.emit(index)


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
        is_fixed = self.is_locked or not index.isValid() or tables.is_computed(self.columns[index.column()])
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
            "Type in the table", lambda project: tables.write_cells(project, row, column, [[text.strip()]])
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
        if self._edit("Paste cells", lambda project: tables.write_cells(project, top, left, block)):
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
            f"Delete {format_count(len(chosen), 'row')}", lambda project: tables.delete_rows(project, chosen)
        ):
            self.clearSelection()

    def add_column(self) -> None:
        self._edit("Add a column", tables.add_column)

    def clear_cells(self) -> None:
        """Whole rows go altogether."""
        parts = [part for part in self._selected() if part.top() < self.editable_model.n_rows]
        if all(part.width() == self.editable_model.columnCount() for part in parts):
            self.delete_rows()
            return

        def clear(project: Project) -> None:
            for part in parts:
                height = min(part.height(), self.editable_model.n_rows - part.top())
                tables.write_cells(project, part.top(), part.left(), [[""] * part.width()] * height)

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
        typed = [n for n, column in enumerate(model.columns) if not tables.is_computed(column)]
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
