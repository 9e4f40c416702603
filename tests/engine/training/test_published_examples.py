"""Worked examples from books and courses, against the numbers that they print."""

import pytest

from neuroloom.engine.compute.schedule import make_schedule
from neuroloom.engine.inspection.stepper.notation import Notation, StepRow
from neuroloom.engine.inspection.stepper.worked_step import step_for_row
from neuroloom.engine.project.editing.neurons import update_neurons
from neuroloom.engine.project.training_state import StopReason
from neuroloom.engine.training import fit
from support.coursework import shown, through_the_origin, worked_example
from support.learning import predictions

HALF = {"loss": "half-sse"}
BROWNLEE_ROWS = [
    (2.7810836, 2.550537003, 0),
    (1.465489372, 2.362125076, 0),
    (3.396561688, 4.400293529, 0),
    (1.38807019, 1.850220317, 0),
    (3.06407232, 3.005305973, 0),
    (7.627531214, 2.759262235, 1),
    (5.332441248, 2.088626775, 1),
    (6.922596716, 1.77106367, 1),
    (8.675418651, -0.242068655, 1),
    (7.673756466, 3.508563011, 1),
]


def trained(project):
    fit.train_project(project)
    return shown(project)


def steps(project):
    updates = []
    fit.train_project(project, on_update=updates.append)
    return updates


def mazur():
    """Matt Mazur, "A Step by Step Backpropagation Example"."""
    layers = [[(0.15, 0.2, 0.35), (0.25, 0.3, 0.35)], [(0.4, 0.45, 0.6), (0.5, 0.55, 0.6)]]
    return worked_example([(0.05, 0.1, 0.01, 0.99)], layers, "sigmoid", learning_rate=0.5, epochs=1, **HALF)


def test_mazurs_first_step():
    hidden = [0.149780716, 0.19956143, 0.24975114, 0.29950229]
    output = [0.35891648, 0.408666186, 0.511301270, 0.561370121]
    assert trained(mazur())[:8] == pytest.approx(hidden + output, abs=5e-9)


def test_mazurs_errors_once_the_biases_are_frozen_as_his_are():
    project = mazur()
    update_neurons(project, [*project.network.of_kind("hidden"), *project.network.outputs], bias_frozen=True)
    fit.train_project(project)
    # He goes on from rounded weights.
    assert project.training.history.points[:, 1] == pytest.approx([0.298371109, 0.291027924], abs=2e-7)
    project.settings = project.settings.with_changes(epochs=9999)
    fit.train_project(project)
    assert project.training.history.points[-1, 1] == pytest.approx(0.000035085, abs=2e-8)


def test_han_and_kambers_step():
    """Han and Kamber, "Data Mining: Concepts and Techniques", the sample calculations for backpropagation."""
    layers = [[(0.2, 0.4, -0.5, -0.4), (-0.3, 0.1, 0.2, 0.2)], [(-0.3, -0.2, 0.1)]]
    project = worked_example([(1, 0, 1, 1)], layers, "sigmoid", learning_rate=0.9, epochs=1, **HALF)
    weights, biases = [0.192, 0.4, -0.508, -0.306, 0.1, 0.194, -0.261, -0.138], [-0.408, 0.194, 0.218]
    assert trained(project) == pytest.approx(weights + biases, abs=5e-4)


def test_the_perceptron_through_the_origin_makes_two_mistakes():
    project = through_the_origin()
    mistakes = [update.rows[0] for update in steps(project) if (update.after != update.before).any()]
    assert (mistakes, shown(project), project.training.stop) == ([0, 2], [-2, 0.5, 0], StopReason.NO_MISTAKES)


def test_a_zero_sum_may_count_as_plus_one_instead():
    first, second, *_ = steps(through_the_origin(zero_is_mistake=False))
    assert (first.after.tolist(), second.after.tolist()) == ([0, 0, 0], [-1, 0, 0])


def test_cornells_perceptron_for_or():
    """Cornell's CS 472 (2004), perceptron-example.txt. Its third weight is minus the bias."""
    rows = [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 1)]
    updates = steps(worked_example(rows, [[(0, 0, 0)]], "step", learning_rate=0.5))
    printed = [(0, 0, 0.5), (0, 0.5, 0), (0, 0.5, 0), (0, 0.5, 0), (0, 0.5, 0.5), (0, 0.5, 0.5)]
    assert [tuple(update.after * (1, 1, -1)) for update in updates[:6]] == printed


def test_li_hangs_perceptron_on_signs():
    """Li Hang, "Statistical Learning Methods", example 2.1, at the rate of gongcongcong/Learn-Statistical."""
    project = worked_example([(3, 3, 1), (4, 3, 1), (1, 1, -1)], [[(0, 0, 0)]], "sign", learning_rate=0.1)
    assert sum((update.after != update.before).any() for update in steps(project)) == 7
    assert shown(project) == pytest.approx([0.1, 0.1, -0.3])


def test_trasks_summed_batches():
    """Andrew Trask, "A Neural Network in 11 lines of Python"."""
    rows = [(0, 0, 1, 0), (0, 1, 1, 0), (1, 0, 1, 1), (1, 1, 1, 1)]
    layers = [[(-0.16595599, 0.44064899, -0.99977125, None)]]
    project = worked_example(rows, layers, "sigmoid", learning_rate=1.0, epochs=10_000, **HALF)
    assert trained(project)[:3] == pytest.approx([9.67299303, -0.2078435, -4.62963669], abs=1e-8)
    assert predictions(project)[:, 1] == pytest.approx([0.00966, 0.00787, 0.99359, 0.99212], abs=1e-5)


def test_brownlees_perceptron():
    """This and the next two: Jason Brownlee, "Machine Learning Algorithms From Scratch"."""
    project = worked_example(BROWNLEE_ROWS, [[(0, 0, 0)]], "step", learning_rate=0.1, epochs=5)
    assert trained(project) == pytest.approx([0.2065364014, -0.2341811771, -0.1], abs=1e-14)


def test_brownlees_line_row_by_row():
    rows, settings = [(1, 1), (2, 3), (4, 3), (3, 2), (5, 5)], {"learning_rate": 0.001, "epochs": 50}
    project = worked_example(rows, [[(0, 0)]], "identity", batch_size=1, **settings, **HALF)
    assert trained(project) == pytest.approx([0.8017220304137576, 0.22998234937311363], abs=1e-14)


def test_brownlees_sigmoid_row_by_row():
    settings = {"learning_rate": 0.3, "epochs": 100, "batch_size": 1}
    project = worked_example(BROWNLEE_ROWS, [[(0, 0, 0)]], "sigmoid", **settings, **HALF)
    printed = [1.5223825112460005, -2.218700210565016, -0.8596443546618897]
    assert trained(project) == pytest.approx(printed, abs=1e-12)


@pytest.mark.parametrize("weights", [(0.5, -0.3, 0.1), (-0.5, 0.3, -0.1), (0.1, 0.1, -0.3), (0.7, -0.4, 0.1)])
@pytest.mark.parametrize(("activation", "slope"), [("relu", 0), ("leaky_relu", 0.01), ("abs", 0)])
def test_a_sum_of_zero_on_paper_takes_the_slope_at_the_corner(weights, activation, slope):
    project = worked_example([(1, 2, 1)], [[weights]], activation, learning_rate=1.0, epochs=1, **HALF)
    expected = [weight + slope * x for weight, x in zip(weights, (1, 2, 1), strict=True)]
    step = step_for_row(project, make_schedule(project.network), 0)
    assert step.after.parameters.tolist() == pytest.approx(expected)
    assert StepRow(step, Notation(project.network, step.job.schedule), 0).sums[-1] == 0
    assert trained(project) == pytest.approx(expected)
