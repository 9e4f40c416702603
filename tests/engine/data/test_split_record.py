"""A trained model goes on with a changed table, and no row that it learned from is held out."""

from importlib import resources

import numpy as np
import pandas as pd
import pytest

from neuroloom.engine import registry
from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.data.split_record import hash_rows
from neuroloom.engine.evaluation import runs
from neuroloom.engine.project import datasets, setup
from neuroloom.engine.training import fit
from support.commands import neuroloom
from support.learning import fitted, table_of


@pytest.fixture
def go_on(tmp_path):
    """Trains on a frame, from the model so far. Gives each numbered row's subset, and the summary."""
    model = tmp_path / "model.nloom"

    def train(frame, *words, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        network = ("--network", model) if model.exists() else ()
        words = ("--epochs", 30, "--out", model, "--json", *network, *words)
        summary = neuroloom("train", tmp_path / name, *words).json()
        return pd.Series(registry.load(model).data.subsets, frame.index), summary

    return train


@pytest.fixture
def iris():
    frame = pd.read_csv(resources.files("neuroloom.resources") / "datasets" / "iris.csv")
    return frame.drop_duplicates().set_axis([*frame.columns[:-1], "y"], axis=1)


def sales(days):
    noise = np.random.default_rng(0).normal(size=400)[:days]
    return pd.DataFrame({"day": np.arange(days) / 2, "shop": np.arange(days) % 25, "x": noise, "y": noise**2})


@pytest.mark.parametrize("name", ["table.csv", "other.csv"])
def test_rows_keep_their_subset_when_the_table_grows_and_is_sorted(go_on, iris, name):
    before, _ = go_on(iris.iloc[1:], "--target", "y")
    after, summary = go_on(iris.sort_values(iris.columns[1])[iris.columns[::-1]], "--target", "y", name=name)
    assert (after[before.index] == before).all()
    assert summary["test"]["rows"] >= 29


def test_a_training_row_that_left_the_table_trains_when_it_returns(go_on, iris):
    first, _ = go_on(iris, "--target", "y")
    go_on(iris.iloc[::2], "--target", "y")
    last, _ = go_on(iris.iloc[::-1], "--target", "y")
    assert (last[first.index[first == Subset.TRAINING]] == Subset.TRAINING).all()


def test_a_corrected_row_keeps_its_subset(go_on, iris):
    go_on(iris, "--target", "y")
    turned = iris.iloc[::-1].copy()
    before, _ = go_on(turned, "--target", "y")
    turned.iloc[::3, 0] += 0.01
    assert (go_on(turned, "--target", "y")[0] == before).all()


def test_new_rows_join_their_group(go_on):
    before, _ = go_on(sales(100), "--target", "y", "--group", "shop")
    after, _ = go_on(sales(313).iloc[::-1], "--target", "y")
    assert (after == before[after.index % 25].to_numpy()).all()


def test_by_time_the_latest_rows_test_and_trained_ones_never_do(go_on):
    go_on(sales(100), "--target", "y", "--time", "day")
    longer, _ = go_on(sales(200), "--target", "y")
    assert longer.tolist() == [Subset.TRAINING] * 130 + [Subset.VALIDATION] * 30 + [Subset.TEST] * 40
    shorter, _ = go_on(sales(150), "--target", "y")
    assert (shorter[:130] == Subset.TRAINING).all()


@pytest.mark.parametrize("target", ["y", "sales"])
def test_saved_names_and_with_them_the_split_by_time_apply_to_the_next_table(go_on, target):
    go_on(sales(100), "--target", "sales", "--rename", "day=when", "--rename", "y=sales", "--time", "when")
    parts, summary = go_on(sales(120), "--target", target)
    assert (summary["split"], summary["targets"]) == ("time", ["sales"])
    assert parts.is_monotonic_increasing


def test_another_seed_gives_another_split_and_no_good_verdict(go_on, iris):
    before, _ = go_on(iris, "--target", "y")
    after, summary = go_on(iris.iloc[::-1], "--target", "y", "--seed", 1)
    assert (after[before.index] != before).any() and summary["verdict"] == "unsure"
    assert go_on(iris, "--target", "y")[1]["verdict"] == "unsure"


@pytest.mark.parametrize("name", ["copy.nloom", "weights.json"])
def test_a_model_without_its_rows_is_only_trusted_on_the_split_that_it_had(tmp_path, go_on, iris, name):
    go_on(iris.iloc[1:], "--target", "y")
    options = ["--without-data"] if name == "copy.nloom" else []
    assert neuroloom("export", tmp_path / "model.nloom", tmp_path / name, *options).code == 0
    for frame, verdict in ((iris.iloc[1:], "good"), (iris, "unsure")):
        assert (
            go_on(frame, "--target", "y", "--network", tmp_path / name, "--epochs", 200)[1]["verdict"]
            == verdict
        )


def test_restoring_a_run_brings_back_its_own_split_and_warning(tmp_path):
    frame = sales(120)
    project = fitted(table_of(**frame[:100]), changes={"epochs": 5})
    first = project.data.subsets
    for seed in (0, 1):
        setup.change_settings(project, seed=seed)
        fit.train_project(project)
        project.runs = runs.with_current_run(project)
    setup.reset_weights(project)
    datasets.set_table(project, table_of(**frame[::-1]), ["y"])
    registry.save(project, tmp_path / "runs.nloom")
    project = registry.load(tmp_path / "runs.nloom")
    runs.restore_run(project, project.runs[1])
    assert project.data.held_rows_were_trained
    runs.restore_run(project, project.runs[0])
    assert not project.data.held_rows_were_trained
    np.testing.assert_array_equal(project.data.subsets[::-1][:100], first)


def test_a_row_hashes_alike_however_its_cells_are_spelled():
    one = table_of(n=[0.0, 1 / 3, np.nan], code=[1, 2, 3], word=["Oak", "elm", "elm"])
    other = table_of(n=[-0.0, 0.333333333333333, np.nan], code=["1", "2.0", "3"], word=["oak", "Elm", "Elm"])
    hashes = hash_rows(one, ["n", "code", "word"])
    assert len(set(hashes)) == 3
    np.testing.assert_array_equal(hashes, hash_rows(other, ["n", "code", "word"]))


@pytest.mark.parametrize(("moved", "verdict"), [(Subset.TRAINING, "unsure"), (Subset.TEST, "good")])
def test_rows_moved_to_a_test_table_are_flagged_if_they_were_trained_on(
    tmp_path, go_on, iris, moved, verdict
):
    parts, _ = go_on(iris, "--target", "y", "--epochs", 300)
    test_rows = iris[parts == moved].sample(30, random_state=0)
    test_rows.to_csv(tmp_path / "test.csv", index=False)
    iris.drop(test_rows.index).to_csv(tmp_path / "table.csv", index=False)
    words = ("--target", "y", "--network", tmp_path / "model.nloom", "--test-table", tmp_path / "test.csv")
    assert neuroloom("train", tmp_path / "table.csv", *words, "--json").json()["verdict"] == verdict
