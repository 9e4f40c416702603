import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.data.synthetic import TOY_DATASETS, make_toy_table
from neuroloom.engine.errors import InputError
from neuroloom.engine.project.editing.cells import add_points, erase_rows
from support.learning import mixed_table, with_data


def cells(table):
    return np.column_stack([column.values for column in table.columns])


@pytest.mark.parametrize("name", TOY_DATASETS)
def test_a_pattern_is_clear_until_noise_hides_it(name):
    def neighbours_score(noise):
        values = cells(make_toy_table(name, 400, noise))
        learner = KNeighborsClassifier(3) if TOY_DATASETS[name].sample_points else KNeighborsRegressor(3)
        return cross_val_score(learner, values[:, :-1], values[:, -1]).mean()

    assert neighbours_score(0) > 0.9 > neighbours_score(2)


def test_the_seed_decides_the_points():
    assert (cells(make_toy_table("moons", seed=3)) == cells(make_toy_table("moons", seed=3))).all()
    assert (cells(make_toy_table("moons", seed=3)) != cells(make_toy_table("moons", seed=4))).any()


def test_blobs_come_in_up_to_six_even_classes():
    assert np.bincount(make_toy_table("blobs", 60, classes=6).columns[-1].values).tolist() == [10] * 6


@pytest.mark.parametrize("wrong", [{"size": 1}, {"size": 10**9}, {"noise": np.nan}, {"classes": 7}])
def test_bad_sizes_are_refused(wrong):
    with pytest.raises(InputError):
        make_toy_table("blobs", **wrong)


def test_painting_and_erasing_leave_every_other_row_in_its_part():
    before = painted = with_data(make_toy_table("circle", 100)).data
    for step in range(100):
        painted = add_points(painted, {"x1": [step], "x2": [-step], "class": [1]}, validation=0.15)
    assert (painted.subsets[:100] == before.subsets).all()
    assert cells(painted.table)[-1].tolist() == [99, -99, 1]
    assert [len(painted.rows(part)) for part in (Subset.VALIDATION, Subset.TEST)] == [30, 20]
    erased = erase_rows(painted, [0, 1, *range(100, 200)])
    assert (erased.subsets == before.subsets[2:]).all() and (
        cells(erased.table) == cells(before.table)[2:]
    ).all()


def test_columns_that_a_painted_point_says_nothing_of_are_missing():
    table = add_points(with_data(mixed_table()).data, {"area": [5.0], "band": [2]}, 0.15).table
    assert [column.format_value(column.values[-1]) for column in table.columns] == ["5", "", "", "high"]
