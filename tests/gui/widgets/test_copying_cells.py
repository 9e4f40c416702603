"""Every table copies its selected cells with Ctrl+C."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QToolTip

from neuroloom.gui.panels.data import DataPanel
from neuroloom.gui.panels.weights import WeightsPanel
from neuroloom.gui.widgets import tables
from support.learning import fitted, mixed_table
from support.user import LEFT, PLAIN


def click(user, view, row, column, modifiers=PLAIN):
    spot = view.visualRect(view.model().index(row, column)).center()
    user.qtbot.mouseClick(view.viewport(), LEFT, modifiers, spot)


def copy_block(user, view, first, last):
    click(user, view, *first)
    click(user, view, *last, Qt.KeyboardModifier.ShiftModifier)
    user.keys("Ctrl+C")
    return [line.split("\t") for line in QApplication.clipboard().text().splitlines()]


@pytest.fixture
def iris(user):
    user.open_example("iris")
    return user.show_tab(DataPanel)


def test_rows_are_copied_as_they_are_in_the_file(user, iris):
    user.press("Rows", iris)
    assert copy_block(user, iris.rows, (0, 0), (1, 1)) == [["5.1", "3.5"], ["4.9", "3"]]


def test_too_many_cells_are_refused_and_the_clipboard_stays(user, iris, monkeypatch):
    monkeypatch.setattr(tables, "MAX_COPIED_CELLS", 3)
    QApplication.clipboard().setText("kept")
    user.press("Rows", iris)
    assert copy_block(user, iris.rows, (0, 0), (1, 1)) == [["kept"]]
    assert QToolTip.text() == "At most 3 cells can be copied at once."
    QToolTip.hideText()
    user.qtbot.waitUntil(lambda: not QToolTip.isVisible())


def test_weights_are_copied_with_all_their_digits(user, iris):
    panel, document = user.show_tab(WeightsPanel), user.document
    [[copied]] = copy_block(user, panel.table, (0, 0), (0, 0))
    position = document.schedule.links.index((panel.matrix.sources[0], panel.matrix.targets[0]))
    assert float(copied) == pytest.approx(document.display_parameters[position], rel=1e-14)


def test_a_list_copies_its_row_and_a_name_stays_text_in_a_spreadsheet(user):
    user.document.open(fitted(mixed_table()))
    view = user.show_tab(DataPanel).columns
    click(user, view, 0, 0)
    user.keys("F2")
    user.type("=SUM(A1)")
    user.keys("Return")
    user.qtbot.waitUntil(lambda: view.columns[0].name == "=SUM(A1)")
    [row] = copy_block(user, view, (0, 3), (0, 3))
    assert row[0] == "'=SUM(A1)" and len(row) == 6
