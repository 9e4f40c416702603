"""The pages of the Results panel."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from neuroloom.engine.data import neighbours
from neuroloom.engine.data.dataset import Part
from neuroloom.engine.slicing import padded_range
from neuroloom.engine.training.results import Outcome, Results
from neuroloom.engine.training.verdict import Verdict
from neuroloom.engine.words import count
from neuroloom.gui.panels.results.grid import Grid
from neuroloom.gui.panels.tables import Index
from neuroloom.gui.plots.plotting import Mark, Plot, line_item, point_size, points_item
from neuroloom.gui.theme import theme, tint
from neuroloom.gui.widgets import FewLines, OneLine, button, column, restyle, row


class Report(NamedTuple):
    results: Results
    verdict: Verdict
    importance: dict[str, float] | None
    """None unless its page is on view."""


class Page(QWidget):
    by_part = False
    """It shows one target, in the rows of one part."""

    def show_report(self, report: Report, part: Part, head: int) -> None:
        raise NotImplementedError


class ScoresPage(Page):
    def __init__(self) -> None:
        super().__init__()
        self.grid, self.verdict = Grid("Scores"), FewLines()
        self.setLayout(column(self.verdict, self.grid, spacing=2))

    def show_report(self, report: Report, part: Part, head: int) -> None:
        (_, *titles), *rows = report.results.table()
        soft = tint(theme.colours.accent, 0.09)
        self.grid.show_cells(
            titles,
            [cells[0] for cells in rows],
            lambda r, c: rows[r][c + 1],
            lambda r, c: None if r else soft,
        )
        self.grid.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        restyle(self.verdict, "role", {"good": "good", "unsure": "muted"}.get(report.verdict.kind, "warning"))
        self.verdict.show_text(report.verdict.text)


class ConfusionPage(Page):
    by_part = True

    def __init__(self) -> None:
        super().__init__()
        self.matrix, self.rows, self.caption = (
            Grid("Confusion matrix"),
            Grid("Rows of the cell"),
            OneLine("small"),
        )
        self.matrix.setSelectionMode(Grid.SelectionMode.SingleSelection)
        self.matrix.selectionModel().selectionChanged.connect(self._show_rows)
        self._back = button("Close", self.matrix.clearSelection)
        self.rows.hide()
        heading = row(self.caption, self._back)
        heading.setStretch(0, 1)
        grids = row(self.matrix, self.rows, spacing=10)
        self.setLayout(column(heading, grids, spacing=0))

    def show_report(self, report: Report, part: Part, head: int) -> None:
        self._table, self._head = report.results.dataset.table, head
        self._outcome: Outcome = report.results.outcomes[part]
        counts, scores = self._outcome.confusion(head), self._outcome.class_scores(head)
        names, size = [score.name for score in scores], len(scores)

        def text(actual: int, predicted: int) -> str:
            if predicted < size:
                return f"{counts[actual, predicted]:,}"
            share = scores[actual].recall if predicted == size else scores[actual].precision
            return "–" if share is None else f"{share:.1%}"

        def shade(actual: int, predicted: int) -> QColor | None:
            if predicted >= size or not counts[actual, predicted]:
                return None
            ink = theme.colours.good if actual == predicted else theme.colours.error
            return tint(ink, 0.12 + 0.25 * counts[actual, predicted] / counts[actual].sum())

        self.matrix.show_cells([*names, "Recall", "Precision"], names, text, shade)
        self._show_rows()

    def _show_rows(self) -> None:
        classes = self._outcome.model.heads[self._head].target.classes
        picked = [(i.row(), i.column()) for i in self.matrix.selectedIndexes() if i.column() < len(classes)]
        self.rows.setVisible(bool(picked))
        self._back.setVisible(bool(picked))
        for place in range(self.matrix.cells.columnCount()):
            self.matrix.setColumnHidden(place, bool(picked) and place >= len(classes))
        if not picked:
            self.caption.show_text(
                "Actual classes run down, predicted ones across. Click a count to see its rows."
            )
            return
        [(actual, predicted)] = picked
        rows, columns = self._outcome.rows_in_cell(self._head, actual, predicted), self._table.columns
        self.caption.show_text(
            f"{count(len(rows), 'row')} of “{classes[actual]}” taken for “{classes[predicted]}”"
        )
        self.rows.show_cells(
            [one.name for one in columns],
            (rows + 1).tolist(),
            lambda r, c: columns[c].spell(columns[c].values[rows[r]]),
        )


class ResidualsPage(Page):
    by_part = True

    def __init__(self) -> None:
        super().__init__()
        self.plot = Plot("Residuals")
        self.setLayout(column(self.plot))

    def show_report(self, report: Report, part: Part, head: int) -> None:
        outcome, colours = report.results.outcomes[part], theme.colours
        shown = neighbours.sample(len(outcome.rows))
        predicted, residuals = outcome.predicted[head][shown, 0], outcome.residuals(head)[shown]
        across, name = padded_range(predicted), outcome.model.heads[head].target.name
        dots = Mark("residual", colours.accent)
        level = Mark("no error", colours.faint, "dashes")
        self._items = line_item(level), points_item(dots, predicted, residuals, 0.8 * point_size(len(shown)))
        self._items[0].setData(list(across), [0, 0])
        self.plot.clear()
        self.plot.follow_theme()
        self.plot.name_axes(f"predicted {name}", "actual − predicted")
        self.plot.show_range(across, padded_range(np.concatenate([residuals, -residuals])))
        for item in self._items:
            self.plot.addItem(item)


class _Bars(QStyledItemDelegate):
    shares: tuple[float, ...] = ()
    """Each row's length, as a share of the cell."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        bar = QRectF(option.rect).adjusted(0, 4, -8, -4)
        bar.setWidth(bar.width() * max(0, self.shares[index.row()]))
        painter.fillRect(bar, QColor(theme.colours.accent))


class ImportancePage(Page):
    def __init__(self) -> None:
        super().__init__()
        self.grid, self.caption = Grid("Importance of each column"), OneLine("small")
        self.grid.horizontalHeader().hide()
        self.grid.horizontalHeader().setStretchLastSection(True)
        self.grid.horizontalHeader().setMaximumSectionSize(-1)
        self.grid.setShowGrid(False)
        self._bars = _Bars(self)
        self.grid.setItemDelegateForColumn(1, self._bars)
        self.setLayout(column(self.caption, self.grid, spacing=2))

    def show_report(self, report: Report, part: Part, head: int) -> None:
        if report.importance is None:
            self.caption.show_text("Shuffling each column in turn…")
            self.grid.show_cells([], [], lambda r, c: "")
            return
        measure = "Accuracy" if report.results.dataset.task == "classification" else "R²"
        rows = report.results.importance_part.name.lower()
        falls = list(report.importance.values())
        aside = ". R² can fall below 0." if falls[0] > 1 else ""
        self.caption.show_text(f"{measure} lost when a column is shuffled among the {rows} rows{aside}")
        self._bars.shares = tuple(fall / max(falls[0], 1e-9) for fall in falls)
        self.grid.show_cells(
            ["Loss", ""],
            list(report.importance),
            lambda r, c: "" if c else f"{falls[r]:z.3f}".replace("-", "−"),
        )
