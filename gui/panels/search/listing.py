"""A short table of text, in which whole rows are selected."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import plain_tooltip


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
