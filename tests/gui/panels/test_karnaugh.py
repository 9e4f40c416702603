import numpy as np
import pytest
from PySide6.QtTest import QTest

from neuroloom.engine.logic.goal import project_goal, set_goal
from neuroloom.gui.panels.goal import GoalPanel
from neuroloom.gui.panels.truth_table import TruthTablePanel
from neuroloom.gui.plots.karnaugh import table_rows
from support.circuits import formula_table
from support.user import LEFT, PLAIN, pixels


def state(user, formula):
    with user.document.edit("Goal") as project:
        set_goal(project, formula_table(formula), formula)
    return user.window.panel(TruthTablePanel)


def test_cells_lie_as_in_the_books():
    assert table_rows(4).tolist() == [[[0, 1, 3, 2], [4, 5, 7, 6], [12, 13, 15, 14], [8, 9, 11, 10]]]


@pytest.mark.parametrize("inputs", range(1, 6))
def test_neighbours_differ_in_one_input(inputs):
    rows = table_rows(inputs)
    assert sorted(rows.ravel()) == [*range(2**inputs)]
    for axis in np.flatnonzero(np.array(rows.shape) > 1):
        assert all(int(step).bit_count() == 1 for step in (rows ^ np.roll(rows, 1, axis)).ravel())


def test_loops_wrap_round_the_corners_and_a_cell_can_be_changed(user):
    table = state(user, "f(a, b, c, d) = Σm(0, 2, 8, 10)")
    user.press("Karnaugh map")
    assert table.formula_label.text() == "f = ¬b ∧ ¬d" and not table.grid.isVisible()
    shown = pixels(table.karnaugh_map)

    def is_looped(row):
        left, top, right, bottom = (
            table.karnaugh_map.cell_rect(row).adjusted(2, 2, -2, -2).toRect().getCoords()
        )
        return np.ptp(shown[top:bottom, left:right], axis=2).max() > 180

    assert [row for row in range(16) if is_looped(row)] == [0, 2, 8, 10]
    QTest.mouseDClick(table.karnaugh_map, LEFT, PLAIN, table.karnaugh_map.cell_rect(5).center().toPoint())
    assert np.flatnonzero(project_goal(user.document.project).values).tolist() == [0, 2, 5, 8, 10]
    assert user.document.project.formula == "f(a, b, c, d) = Σm(0, 2, 8, 10)\nf(a=0, b=1, c=0, d=1) = 1"


def test_six_inputs_go_back_to_rows(user):
    table = state(user, "count(x[4..0]) > 2")
    user.press("Karnaugh map")
    assert table.karnaugh_map.isVisible()
    state(user, "count(x[5..0]) > 2")
    assert table.grid.isVisible() and not table.karnaugh_toggle.isVisible()


def test_a_changed_cell_leaves_half_typed_text_alone(user):
    table, editor = state(user, "a & b"), user.window.panel(GoalPanel).editor
    user.keys("Ctrl+G", "End")
    user.type(" | (c &")
    QTest.mouseClick(
        table.grid.viewport(), LEFT, PLAIN, table.grid.visualRect(table.table_model.index(0, 2)).center()
    )
    assert project_goal(user.document.project).values[0, 0] == 1
    assert editor.text.toPlainText() == "a & b | (c &"
