"""Rows of a table beside the model's answers for them. A click on a heading sorts by it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QModelIndex, Signal

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_number
from neuroloom.gui.panels.results.grid import TextTableView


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
        self.set_cells(titles, rows[order] + 1, lambda r, c: fields[c].formatter(fields[c].values[order[r]]))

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
