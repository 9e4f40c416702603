import numpy as np
import pytest

from neuroloom.engine.data.synthetic import make_toy_table
from support.commands import neuroloom
from support.learning import write_csv


@pytest.fixture
def circle(tmp_path):
    return write_csv(tmp_path / "circle.csv", make_toy_table("circle", 120))


def compare(path, *words, target="class"):
    return neuroloom("compare", path, "--target", target, "--jobs", 1, *words)


def test_runs_come_in_the_order_asked(circle):
    result = compare(circle, "--hidden", "6,4", "--hidden", 0, "--folds", 3, "--epochs", 150, "--json").json()
    deep, linear = result["runs"]
    assert (deep["layers"], linear["layers"], result["best"]) == ([2, 6, 4, 1], [2, 1], 0)
    assert min(deep["train_mean"], deep["validation_mean"]) > 0.95 and linear["validation_mean"] < 0.75
    assert len(linear["validation_scores"]) == 3
    assert linear["validation_std"] == pytest.approx(np.std(linear["validation_scores"]))


def test_the_best_of_a_sweep_is_saved_as_train_would_make_it(tmp_path):
    table = write_csv(tmp_path / "curve.csv", make_toy_table("quadratic", 100, 0.6))
    chosen, direct = tmp_path / "chosen.nloom", tmp_path / "direct.nloom"
    result = compare(table, "--sweep", "degree=1-9", "--solve", "--out", chosen, target="y")
    [winner] = [line.split()[1] for line in result.out.splitlines() if line.endswith("best")]
    neuroloom("train", table, "--target", "y", "--degree", winner, "--solve", "--out", direct)
    first, second = (
        np.array(neuroloom("predict", m, table).out.split()[1:], float) for m in (chosen, direct)
    )
    np.testing.assert_allclose(first, second)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--folds 1", "between 2 and 100"),
        ("--folds 100", "96 rows besides the test rows"),
        ("--seeds 3 --validation 0", "needs validation rows"),
        ("--hidden 4 --hidden x", "not a list of layer sizes"),
        ("--sweep colour=1", "cannot be swept"),
        ("--sweep learning-rate=0.1,nan", "finite"),
        ("--sweep width=2.5", "not a whole number"),
        ("--sweep width=99999", "the limit is"),
        ("--sweep width --solve", "exact solution"),
        ("--jobs 0", "1 or more"),
    ],
)
def test_bad_input_is_refused(circle, words, cause):
    result = compare(circle, *words.split())
    assert (result.code, result.out) == (2, "") and cause in result.err
