import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.data.splits import make_folds
from neuroloom.engine.data.synthetic import make_toy_table
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation import cross_validation
from neuroloom.engine.evaluation.cross_validation import Candidate, best_candidate, compare_candidates
from neuroloom.engine.selection import sweep
from neuroloom.engine.training import fit
from support.learning import fitted, mixed_table, predictions, table_of


def degrees(seed=0):
    return sweep.sweep_candidates(
        fitted(make_toy_table("quadratic", 50, 0.6, seed)), "degree", range(1, 10), exact=True
    )


def widths():
    return sweep.sweep_candidates(
        fitted(mixed_table(120), changes={"epochs": 30, "dropout": 0.1}), "width", [2, 6]
    )


def figures(executor=None, threads=None):
    return [
        [one.fold_scores for one in compare_candidates(s, executor=executor, threads=threads)]
        for s in (degrees(), widths())
    ]


def test_on_quadratic_data_training_error_falls_and_validation_error_is_lowest_near_two():
    """One sample's noise can favour a higher degree, so this takes the mean of several."""
    scores = np.array(
        [[(one.training[0], one.validation[0]) for one in compare_candidates(degrees(n))] for n in range(5)]
    )
    assert (np.diff(scores[..., 0]) > 0).all()
    assert 1 + scores[..., 1].mean(axis=0).argmax() in (2, 3)


def test_an_earlier_candidate_within_one_standard_error_is_pointed_out():
    def outcome(*scores):
        return cross_validation.CandidateScores(
            None, tuple(cross_validation.FoldScore(1.0, score, False) for score in scores)
        )

    poor, close, top = outcome(0.79, 0.79), outcome(0.81, 0.81), outcome(0.8, 0.9)
    assert cross_validation.first_within_one_se([poor, close, top]) is close
    assert cross_validation.first_within_one_se([poor, top, close]) is None


def test_each_fold_scores_what_scikit_learn_scores():
    cubic = degrees()[2]
    data = cubic.project.data
    x, y = (column.values for column in data.table.columns)
    powers, usable = np.vander(x, 4), np.flatnonzero(data.subsets != Subset.TEST)
    folds = make_folds(data, 5, seed=0)
    assert sorted(np.concatenate(folds)) == list(usable)
    for held, trial in zip(folds, compare_candidates([cubic])[0].fold_scores, strict=True):
        rest = np.setdiff1d(usable, held)
        peer = LinearRegression().fit(powers[rest], y[rest])
        assert trial[:2] == pytest.approx([peer.score(powers[rows], y[rows]) for rows in (rest, held)])


def test_threads_and_processes_give_the_figures_of_one_core():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert figures(threads=1) == figures(threads=4) == figures(processes)


def test_a_rare_class_is_judged_by_auc_and_balancing_reaches_the_folds():
    x = np.random.default_rng(0).normal(size=300)
    noisy = x + np.random.default_rng(1).normal(size=300)
    table = table_of(x=x, z=x[::-1], left=np.where(noisy > 1.8, "yes", "no"))
    plain, balanced = (
        compare_candidates(
            [Candidate("", fitted(table, hidden=(3,), changes={"epochs": 20, "balance": on}))]
        )[0]
        for on in (False, True)
    )
    assert plain.candidate.metric.key == "auc" and 0.7 < plain.validation[0] < 0.97
    assert plain.fold_scores != balanced.fold_scores


@pytest.mark.peers
def test_a_dask_cluster_gives_the_figures_of_one_core(dask_executor):
    assert figures(dask_executor) == figures()


@pytest.mark.parametrize("seeds", [None, 3])
def test_test_rows_play_no_part(seeds):
    project = fitted(make_toy_table("plane", 80), hidden=(3,), changes={"epochs": 20})
    data = project.data
    spoiled = table_of(
        **{c.name: np.where(data.subsets == Subset.TEST, 1e6, c.values) for c in data.table.columns}
    )
    other = replace(project, data=replace(data, table=spoiled))
    [first], [second] = (compare_candidates([Candidate("", one)], seeds=seeds) for one in (project, other))
    assert first.fold_scores == second.fold_scores and len(set(first.fold_scores)) == (seeds or 5)


def test_a_fold_is_stratified_and_has_no_say_in_scaling_or_stopping():
    candidate = widths()[0]
    data = candidate.project.data
    folds = make_folds(data, 4, seed=0)
    assert np.ptp([np.bincount(data.table.column("band").values[rows]) for rows in folds], axis=0).max() <= 1
    trial = candidate.untrained(cross_validation.Fold(0, folds[0]))
    assert (trial.data.subsets[folds[0]] == Subset.UNUSED).all() and len(trial.data.rows(Subset.VALIDATION))
    noise = next(feature for feature in trial.model().features if feature.label == "noise")
    assert noise.center == pytest.approx(
        data.table.column("noise").values[trial.data.rows(Subset.TRAINING)].mean()
    )


@pytest.mark.parametrize("setting", sweep.HYPERPARAMETERS)
def test_every_usual_value_makes_a_difference_and_leaves_the_project_alone(setting):
    project = fitted(make_toy_table("bumps", 300), hidden=(3,), changes={"epochs": 3})
    before = project.network.edges(), project.settings
    candidates = sweep.sweep_candidates(
        project, setting, sweep.parse_sweep_values(sweep.HYPERPARAMETERS[setting].default_values)
    )
    assert len({one.fold_scores for one in compare_candidates(candidates, seeds=1)}) == len(candidates)
    assert (project.network.edges(), project.settings) == before


def test_a_value_that_diverges_is_never_the_best():
    project = fitted(make_toy_table("line", 60), hidden=(), changes={"optimizer": "sgd", "epochs": 200})
    wild, tame = compare_candidates(sweep.sweep_candidates(project, "learning-rate", [50, 0.1]))
    assert (
        (wild.diverged, tame.diverged) == (5, 0)
        and best_candidate([wild, tame]) is tame
        and best_candidate([wild]) is None
    )


def test_an_adopted_network_trains_like_one_that_was_built_that_way():
    table, changes = mixed_table(), {"epochs": 20}
    project, built = (fitted(table, hidden=hidden, changes=changes) for hidden in ((3, 3), (5, 5)))
    fit.train_project(project)
    cross_validation.apply_candidate(project, sweep.sweep_candidates(project, "width", [5])[0])
    for one in (project, built):
        fit.train_project(one)
    np.testing.assert_array_equal(predictions(project), predictions(built))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1-3, 8", "1 2 3 8"),
        ("1 to 3", "1 2 3"),
        ("8,32,ALL", "8 32 all"),
        ("0,1,2", "0 1 2"),
        ("1e-3, 1e-2,", "1e-3 1e-2"),
        ("0,01; 0,1; 1", "0.01 0.1 1"),
    ],
)
def test_values_are_read_as_people_type_them(text, words):
    assert sweep.parse_sweep_values(text) == words.split()


@pytest.mark.parametrize("text", ["", "1-999999999"])
def test_no_values_and_too_many_are_refused(text):
    with pytest.raises(InputError, match="between 1 and 50 values"):
        sweep.parse_sweep_values(text)
