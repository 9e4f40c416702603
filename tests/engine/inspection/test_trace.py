import csv
import math

import numpy as np
import pytest

from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.formats.training_csv import trace_writer
from neuroloom.engine.inspection import timeline, trace
from neuroloom.engine.inspection.stepper.worked_step import row_between, step_for_batch
from neuroloom.engine.project.training_state import StopReason
from neuroloom.engine.training import fit
from support.coursework import shown, through_the_origin
from support.learning import fitted, mixed_table, table_of


def traced(project, path):
    with trace_writer(project, path) as watch:
        fit.train_project(project, on_update=watch)
    headings, *lines = csv.reader(path.read_text("utf-8").splitlines())
    return headings, np.array(lines, float)


def table_for(project):
    job = fit.make_job(project)
    end = timeline.Checkpoint(project.training, project.settings)
    updates = timeline.infer_timeline(project, job.schedule, end).updates(job)
    return trace.tabulate_updates(trace.UpdateTrace(project, job.schedule), updates)


def test_the_file_has_a_line_for_each_batch(tmp_path):
    headings, lines = traced(through_the_origin(), tmp_path / "trace.csv")
    assert headings == ["epoch", "row", "changed", "x1->y1", "x2->y1"]
    assert lines[:4].tolist() == [
        [1, 1, 1, -1, -1],
        [1, 2, 0, -1, -1],
        [1, 3, 1, -2, 0.5],
        [2, 1, 0, -2, 0.5],
    ]
    assert len(lines) == 6


def test_tracing_changes_nothing_and_speaks_of_the_tables_rows_and_units(tmp_path):
    project, twin = (fitted(mixed_table(), hidden=[3], changes={"epochs": 3, "batch_size": 50}) for _ in "ab")
    _, first_rows = step_for_batch(project, project.model().schedule)
    _, lines = traced(project, tmp_path / "trace.csv")
    fit.train_project(twin)
    assert lines[-1, 3:].tolist() == shown(twin) == shown(project)
    assert lines[:, 0].tolist() == [1] * 4 + [2] * 4 + [3] * 4 and lines[0, 1] == first_rows[0] + 1
    assert (project.data.subsets[lines[:, 1].astype(int) - 1] == Subset.TRAINING).all()


def test_the_last_line_is_the_last_update_and_not_the_restored_best(tmp_path):
    project = fitted(mixed_table(), hidden=[8], changes={"patience": 3, "learning_rate": 0.3})
    _, lines = traced(project, tmp_path / "trace.csv")
    assert project.training.stop == StopReason.NO_GAIN
    assert lines[lines[:, 0] == project.training.best_epoch][-1, 3:].tolist() == shown(project)
    assert lines[-1, 3:].tolist() != shown(project)


def test_a_name_stays_text_in_the_file(tmp_path):
    project = fitted(
        table_of(**{"=x": np.arange(20.0), "y": np.arange(20.0)}), hidden=[], changes={"epochs": 1}
    )
    assert traced(project, tmp_path / "trace.csv")[0][3] == "'=x->y"


def test_the_table_works_each_row_out_and_counts_the_mistakes():
    project = through_the_origin()
    fit.train_project(project)
    table = table_for(project)
    assert table.headings == ["epoch", "row", "sum", "answer", "target", "mistake", "x1->y1", "x2->y1"]
    assert all(map(math.isnan, table.rows[0][:6])) and table.rows[0][6:] == [0, 0]
    assert table.rows[1:4] == [
        [1, 1, 0, 1, 1, 1, -1, -1],
        [1, 2, -1, -1, -1, 0, -1, -1],
        [1, 3, -0.5, -1, 1, 1, -2, 0.5],
    ]
    assert table.summary == "2 mistakes in 6 steps."


def test_a_long_run_shows_its_start_and_says_so(monkeypatch):
    monkeypatch.setattr(trace, "MAX_UPDATES", 5)
    project = fitted(mixed_table(), hidden=[3], changes={"epochs": 3, "batch_size": 0})
    project.settings = project.settings.with_changes(epochs=9)
    fit.train_project(project)
    table = table_for(project)
    assert table.summary == "The first 5 steps."
    assert table.column("loss") == pytest.approx(project.training.history.points[:5, 1])


@pytest.mark.parametrize("shuffle", [True, False])
def test_the_row_between_two_places_is_the_one_that_training_used(shuffle):
    project = fitted(mixed_table(30), hidden=[], changes={"epochs": 2, "batch_size": 1, "shuffle": shuffle})
    updates, rows = [], project.data.rows(Subset.TRAINING)
    fit.train_project(project, on_update=updates.append)
    for number, update in enumerate(updates):
        before, after = divmod(number, len(rows)), divmod(number + 1, len(rows))
        assert row_between(project, before, after) == rows[update.rows[0]]
    assert row_between(project, (0, 0), (1, 0)) is row_between(project, (0, 0), (0, 2)) is None
