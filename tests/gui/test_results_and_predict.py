import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from neuroloom.engine.data.dataset import Part
from neuroloom.engine.data.generated import generate
from neuroloom.engine.formats.registry import save
from neuroloom.engine.training import session
from neuroloom.gui.panels.boundary.agreement import AgreementPanel
from neuroloom.gui.panels.results.predict import PredictPanel
from neuroloom.gui.panels.results.scores import ResultsPanel
from support.commands import neuroloom
from support.learning import fitted, mixed_table, predictions, table_of
from support.user import changed_share, pixels


def click_cell(view, row, column=0):
    spot = view.visualRect(view.model().index(row, column)).center()
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=spot)


def texts(grid):
    cells = grid.model()
    return [[cells.index(r, c).data() for c in range(cells.columnCount())] for r in range(cells.rowCount())]


@pytest.fixture
def trained(user):
    project = fitted(mixed_table(), changes={"epochs": 30})
    session.train(project)
    user.document.open(project)
    return project


def test_results_follow_training_and_a_confusion_cell_shows_its_rows(user, qtbot):
    project = fitted(mixed_table(), changes={"epochs": 30})
    user.document.open(project)
    panel = user.show_tab(ResultsPanel)
    qtbot.waitUntil(lambda: "random weights" in panel.scores.verdict.full_text)
    user.train_until_it_stops()
    rows = project.data.rows(Part.TEST)
    actual, predicted = project.data.table.column("band").values[rows], predictions(project)[rows].argmax(1)
    qtbot.waitUntil(lambda: f"({(actual == predicted).sum()} of 48)" in texts(panel.scores.grid)[0][2])
    click_cell(panel.contents, 1)
    click_cell(panel.confusion.matrix, 1, 1)
    expected = rows[(actual == 1) & (predicted == 1)]
    assert texts(panel.confusion.matrix)[1][1] == str(len(expected))
    assert panel.confusion.rows.isVisible()
    assert [float(cells[2]) for cells in texts(panel.confusion.rows)] == project.data.table.columns[2].values[
        expected
    ].tolist()
    click_cell(panel.contents, 3)
    qtbot.waitUntil(lambda: list(panel.importance.grid.cells.rows[:1]) == ["area"])


def test_regression_shows_the_residuals_of_the_chosen_rows(user, qtbot):
    user.document.open(fitted(mixed_table(), "area"))
    panel = user.show_tab(ResultsPanel)
    qtbot.waitUntil(lambda: "Model: RMSE of area" in panel.scores.grid.cells.rows)
    assert panel.contents.isRowHidden(1)
    click_cell(panel.contents, 2)
    qtbot.wait(20)
    before = pixels(panel.residuals.plot)
    user.choose(panel.part, "Training rows")
    assert changed_share(before, pixels(panel.residuals.plot)) > 0.01


def test_training_draws_predicted_values_towards_the_actual_ones(user):
    user.document.open(fitted(generate("plane"), changes={"epochs": 30}))
    panel = user.show_tab(AgreementPanel)
    before = pixels(panel.plot)
    user.train_until_it_stops()
    actual, predicted = panel.points[0].getData()
    assert len(actual) == 195 and np.abs(actual - predicted).mean() < 0.2
    assert changed_share(before, pixels(panel.plot)) > 0.02


def test_the_form_answers_as_values_are_typed(user, trained):
    form = user.show_tab(PredictPanel).form
    user.fill(form.fields["area"], "2,100")
    user.fill(form.fields["noise"], "0,5")
    user.choose(form.fields["town"], "Bath")
    [expected] = predictions(trained, table_of(area=[2100], town=["Bath"], noise=[0.5]))
    assert form.answer.text() == f"band: {('cheap', 'fair', 'high')[np.argmax(expected)]}"
    assert form.details.text().splitlines()[0].endswith(f" = {expected.max():.1%}")
    user.fill(form.fields["area"], "2100000")
    assert "“area” is far outside" in form.details.text() and form.answer.isVisible()
    user.fill(form.fields["area"], "large")
    assert "“area” needs a number" in form.details.text() and not form.answer.isVisible()


def test_a_scored_file_is_saved_with_its_own_columns(user, qtbot, trained, tmp_path):
    new, out, panel = tmp_path / "new.csv", tmp_path / "out.csv", user.show_tab(PredictPanel)
    new.write_text("town,noise\nAyr,1\n")
    user.when_asked(new)
    user.press("Score a file")
    qtbot.waitUntil(lambda: "“area”" in user.message)
    new.write_text("id,town,noise,area\n007,Derby,1,900\n008,Ayr,0,3000\n009,=A1,0,900\n")
    user.when_asked(new)
    user.press("Score a file")
    qtbot.waitUntil(panel.grid.isVisible)
    assert "“Derby”" in user.message and [cells[0] for cells in texts(panel.grid)] == [
        "cheap",
        "high",
        "cheap",
    ]
    user.when_asked(out)
    user.press("Save as CSV")
    qtbot.waitUntil(lambda: "Saved" in user.message)
    save(trained, tmp_path / "model.nloom")
    printed = neuroloom("predict", tmp_path / "model.nloom", new).out.splitlines()
    own = new.read_text().replace("=", "'=").splitlines()
    assert out.read_text("utf-8-sig") == "predicted " + "".join(map("{},{}\n".format, printed, own))
