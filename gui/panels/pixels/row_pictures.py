"""Rows of the table as pictures, each with a caption: the misread ones, say."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtWidgets import QListView

from neuroloom.engine.arrays import Ints
from neuroloom.engine.insight.pixels import PixelGrid
from neuroloom.gui.plots.shading import greyscale_colours, to_qimage
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import plain_tooltip

THUMBNAIL_SIDE = 56
Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()


class _RowThumbnailModel(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.square: PixelGrid | None = None
        self.rows: Ints = np.empty(0, np.intp)
        self.caption: Callable[[int], str] = str

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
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

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.row_selected.emit(int(self._rows.rows[current.row()]))
