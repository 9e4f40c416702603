"""Each test does what a lesson's text suggests, and checks what the text claims."""

import numpy as np
import pytest

from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.evaluation.cross_validation import best_candidate, compare_candidates
from neuroloom.engine.evaluation.results import evaluate_model
from neuroloom.engine.model.metrics import METRICS
from neuroloom.engine.project import setup
from neuroloom.engine.project.editing.layers import set_polynomial_degree
from neuroloom.engine.project.training_state import StopReason
from neuroloom.engine.selection.sweep import sweep_candidates
from neuroloom.engine.training import fit
from neuroloom.engine.training.fit import solve_least_squares
from support.lessons import lesson


def test_gradient_descent_ends_at_the_least_squares_line_from_every_start():
    project = lesson(5)
    line = np.polyfit(*(column.values for column in project.data.table.columns), 1)
    for _ in range(4):
        fit.train_project(project)
        assert project.training.stop == StopReason.SMALL_GRADIENT
        assert project.model().parameters == pytest.approx(line, abs=1e-5)
        setup.reinitialise_weights(project)
    solve_least_squares(project)
    assert project.model().parameters == pytest.approx(line)


def test_a_large_step_overshoots_and_a_larger_one_diverges():
    def run(**changes):
        project = lesson(5)
        setup.change_settings(project, **changes)
        fit.train_project(project)
        return project.training.stop, project.model().parameters[0]

    stop, best = run(learning_rate=0.3)
    assert stop == StopReason.SMALL_GRADIENT
    assert [run(learning_rate=0.3, epochs=epochs)[1] > best for epochs in (1, 2, 3, 4)] == [True, False] * 2
    assert run(learning_rate=0.4)[0] == StopReason.DIVERGED


def test_degree_2_fits_and_degree_9_memorises():
    project, errors = lesson(7), {}
    assert [len(project.data.rows(part)) for part in (Subset.TRAINING, Subset.VALIDATION)] == [10, 40]
    for degree in (1, 2, 9):
        if degree > 1:
            set_polynomial_degree(project, degree)
            solve_least_squares(project)
        errors[degree] = [
            o.metric_value(METRICS["rmse"])
            for o in evaluate_model(project.model(), project.data).subsets.values()
        ]
    assert all(np.less(errors[2], errors[1]))
    assert errors[9][0] < 1e-6 and errors[9][1] > errors[1][1]


def test_a_sweep_of_the_degree_does_best_near_2():
    outcomes = compare_candidates(sweep_candidates(lesson(7), "degree", range(1, 10), exact=True))
    assert outcomes.index(best_candidate(outcomes)) + 1 in (2, 3)
    assert outcomes[8].validation[0] > 0


def test_iris_has_170_weights_and_learns_from_the_petals():
    project = lesson(12)
    schedule = project.model().schedule
    assert (schedule.layer_sizes, len(schedule.links), len(schedule.trainable)) == ([4, 10, 10, 3], 170, 193)
    fit.train_project(project)
    results = evaluate_model(project.model(), project.data)
    assert len(results.subsets[Subset.TEST].rows) == 30 and results.subsets[Subset.TEST].correct >= 28
    assert {outcome.class_scores(0)[0][2:] for outcome in results.subsets.values()} == {(1, 1)}
    assert set(list(results.importance())[:2]) == {"petal length", "petal width"}
