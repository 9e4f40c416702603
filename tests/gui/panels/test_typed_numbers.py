"""Numbers that are typed or pasted, and the settings beside them, by mouse and keys."""

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neuroloom.gui.panels.weights import WeightsPanel


def cells(panel):
    model = panel.matrix
    return [
        [model.data(model.index(r, c)) for c in range(model.columnCount())] for r in range(model.rowCount())
    ]


def paste(user, panel, text):
    QApplication.clipboard().setText(text)
    corner = panel.table.visualRect(panel.matrix.index(0, 0)).center()
    QTest.mouseClick(panel.table.viewport(), Qt.MouseButton.LeftButton, pos=corner)
    user.keys("Ctrl+V")


def test_a_pasted_matrix_is_one_undo_step_and_shows_as_typed_beside_a_table(user):
    user.open_example("iris")
    user.fill(user.window.palette_panel.layer_sizes, "4-2-3")
    panel = user.show_tab(WeightsPanel)
    before = cells(panel)
    paste(user, panel, "[[1, -1, 0.5, 2, 3], [0.123456789, 0, 7, 8, -9]]")
    assert cells(panel) == [["1", "−1", "0.5", "2", "3"], ["0.123", "0", "7", "8", "−9"]]
    user.press("Settings")
    user.fill(user.window.toolbar.settings_popup.digits, "9")
    user.window.toolbar.settings_popup.hide()
    assert cells(panel)[1][0] == "0.123456789"
    user.document.undo()
    user.document.undo()
    assert cells(panel) == before


def test_a_matrix_that_does_not_fit_changes_nothing(user):
    user.fill(user.window.palette_panel.layer_sizes, "2-1")
    panel = user.show_tab(WeightsPanel)
    before = cells(panel)
    paste(user, panel, "1 2\n3 4")
    assert "room for 1 × 3" in user.message and cells(panel) == before


def test_an_input_takes_any_number_without_a_table(user):
    user.fill(user.window.palette_panel.layer_sizes, "2-1")
    paste(user, user.show_tab(WeightsPanel), "2 0 -1")
    user.click("x1")
    user.fill(user.window.inspector.neuron_form.value, "0.5")
    assert user.document.forward_input_values().outputs[0, -1] == pytest.approx(0.5)


def test_the_books_conventions_and_the_split_are_chosen_by_name(user):
    user.open_example("penguins")
    popup = user.window.toolbar.settings_popup
    user.press("Settings")
    for name, loss in (("½ in the squared error", "half-mse"), ("Sum over rows, not mean", "half-sse")):
        box = next(one for one in (popup.half_loss, popup.summed_loss) if one.text() == name)
        QTest.keyClick(box, Qt.Key.Key_Space)
        assert user.document.project.settings.loss == loss
    user.choose(popup.split, "By group: island")
    data = user.document.project.data
    islands = data.table.column("island").values
    assert sorted(len(set(data.subsets[islands == island])) for island in range(3)) == [1, 1, 1]


def test_a_double_click_under_a_neuron_edits_its_bias(user):
    user.fill(user.window.palette_panel.layer_sizes, "2-1")
    under = user.canvas.scene.centre(user.named("y1")) + QPointF(0, 30)
    QTest.mouseDClick(
        user.canvas, Qt.MouseButton.LeftButton, pos=user.canvas.transform().map(under).toPoint()
    )
    user.type("-1")
    user.keys("Return")
    assert len(user.network) == 3 and user.network.neuron(user.named("y1")).bias == -1
