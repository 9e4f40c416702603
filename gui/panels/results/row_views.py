"""Lists of rows beside their predictions, as a sortable table or as thumbnails."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractListModel, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtWidgets import QListView

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.formatting import format_number
from neuroloom.engine.inspection.pixels import PixelGrid
from neuroloom.engine.model.model import Model
from neuroloom.gui.plots.images import greyscale_colours, to_qimage
from neuroloom.gui.widgets.controls import plain_tooltip
from neuroloom.gui.widgets.tables import ROOT_INDEX, Cell, ModelIndex, TextTableView
from neuroloom.gui.widgets.theme import theme


class RowTableColumn(NamedTuple):
    title: str
    values: NDArray[Any]
    """One for each row listed."""
    formatter: Callable[[Any], str]


def percent_column(title: str, values: Floats) -> RowTableColumn:
    return RowTableColumn(title, values, lambda value: f"{value:.1%}" if np.isfinite(value) else "")


def prediction_columns(model: Model, predicted: list[Floats]) -> list[RowTableColumn]:
    """Each target's answer, and then each class's probability."""
    answers, shares = [], []
    for target, values in zip((head.target for head in model.heads), predicted, strict=True):
        title, prefix = f"predicted {target.name}", f"{target.name}=" if len(predicted) > 1 else ""
        if not target.classes:
            answers.append(
                RowTableColumn(title, values[:, 0], lambda v: format_number(v, 4) if np.isfinite(v) else "")
            )
            continue
        codes = np.where(np.isfinite(values[:, 0]), target.predict_class(values), -1)
        answers.append(
            RowTableColumn(title, codes, Column(title, "category", codes, target.classes).format_value)
        )
        shares += [
            percent_column(f"p({prefix}{name})", values[:, n]) for n, name in enumerate(target.classes)
        ]
    return [*answers, *shares]


def data_columns(table: Table, rows: Ints | slice) -> list[RowTableColumn]:
    return [RowTableColumn(column.name, column.values[rows], column.format_value) for column in table.columns]


class RowTableView(TextTableView):
    row_selected = Signal(int)
    """Carries a place in the table."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._fields: Sequence[RowTableColumn] = ()
        self._rows = self._order = np.empty(0, int)
        self._sorting: tuple[str, bool] = ("", False)
        """The title of the field, and whether its highest come first."""
        self.setSelectionBehavior(TextTableView.SelectionBehavior.SelectRows)
        self.horizontalHeader().setToolTip("Click a heading to sort by it.")
        self.horizontalHeader().sectionClicked.connect(self._sort_by)
        self.selectionModel().currentRowChanged.connect(self._choose)

    def set_rows(self, rows: Ints, fields: Sequence[RowTableColumn]) -> None:
        self._rows, self._fields, (title, falling) = rows, fields, self._sorting
        titles = [field.title for field in fields]
        order = np.arange(len(rows))
        if title in titles:
            values = fields[titles.index(title)].values
            order = np.argsort(-values if falling else values, kind="stable")
            titles[titles.index(title)] += " ▾" if falling else " ▴"
        self._order = order
        self.set_cells(
            titles, rows[order] + 1, lambda r, c: Cell(fields[c].formatter(fields[c].values[order[r]]))
        )

    def _sort_by(self, place: int) -> None:
        """Highest first, then lowest first, then in the table's order again."""
        title = self._fields[place].title
        self._sorting = {(title, True): (title, False), (title, False): ("", False)}.get(
            self._sorting, (title, True)
        )
        across = self.horizontalScrollBar().value()
        self.set_rows(self._rows, self._fields)
        self.scrollToTop()
        self.horizontalScrollBar().setValue(across)

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            self.row_selected.emit(int(self._rows[self._order[index.row()]]))


THUMBNAIL_SIDE = 56


class _RowThumbnailModel(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.square: PixelGrid | None = None
        self.rows: Ints = np.empty(0, np.intp)
        self.caption: Callable[[int], str] = str

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        place = index.row()
        if role == Qt.ItemDataRole.DisplayRole:
            return self.caption(place)
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(f"Row {self.rows[place] + 1:,}: {self.caption(place)}")
        if role == Qt.ItemDataRole.DecorationRole and self.square is not None:
            side, [picture] = round(THUMBNAIL_SIDE * theme.scale), self.square.images(self.rows[[place]])
            pixmap = QPixmap.fromImage(to_qimage(greyscale_colours(picture)).scaled(side, side))
            with QPainter(pixmap) as painter:
                painter.setPen(theme.colours.border)
                painter.drawRect(0, 0, side - 1, side - 1)
            return pixmap
        return None


class RowThumbnailView(QListView):
    row_selected = Signal(int)
    """Carries a place in the table."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._rows = _RowThumbnailModel()
        self.setModel(self._rows)
        self.setAccessibleName(name)
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)

    def set_rows(self, square: PixelGrid, rows: Ints, caption: Callable[[int], str]) -> None:
        """`caption` takes a position in `rows`, and gives about ten letters, such as "3 → 8 (71%)"."""
        self.setFont(theme.font(11))
        self.setGridSize(QSize(THUMBNAIL_SIDE + 30, THUMBNAIL_SIDE + 26) * theme.scale)
        self._rows.beginResetModel()
        self._rows.square, self._rows.rows, self._rows.caption = square, rows, caption
        self._rows.endResetModel()

    def currentChanged(self, current: ModelIndex, previous: ModelIndex) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.row_selected.emit(int(self._rows.rows[current.row()]))
