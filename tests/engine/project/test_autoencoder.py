import numpy as np
import pytest

from neuroloom.engine.data.dataset import Subset, dataset_without_target
from neuroloom.engine.data.profiling import find_leaks
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.results import evaluate_model
from neuroloom.engine.project.autoencoder import make_autoencoder
from neuroloom.engine.project.project import Project
from neuroloom.engine.training import fit

X, Y = np.random.default_rng(0).normal(size=(2, 200))


def project_with(columns):
    numbers = (Column(name, "number", values) for name, values in columns.items())
    kind = Column("kind", "category", (X > 0).astype(np.int32), ("a", "b"))
    return Project(data=dataset_without_target(Table("t.csv", (*numbers, kind))))


def test_points_on_a_plane_are_rebuilt_exactly_despite_a_gap():
    project = project_with({"x": X, "y": 1000 + 50 * Y, "z": np.r_[np.nan, (X - 2 * Y)[1:]]})
    make_autoencoder(project)
    fit.train_project(project)
    assert project.model().schedule.layer_sizes == [3, 2, 3]
    assert evaluate_model(project.model(), project.data).subsets[Subset.TEST].value > 0.9999
    assert not find_leaks(project.data)


def test_building_it_again_makes_no_more_copies():
    project = project_with({"x": X, "y": Y})
    for _ in range(2):
        make_autoencoder(project)
        assert [c.name for c in project.data.table.columns] == ["x", "y", "kind", "rebuilt x", "rebuilt y"]
        assert project.model().schedule.layer_sizes == [2, 1, 2]


@pytest.mark.parametrize(
    ("columns", "reason"), [({"x": X}, "two or more"), ({"x": X, "Rebuilt X": Y}, "already has a column")]
)
def test_an_unsuitable_table_is_refused(columns, reason):
    with pytest.raises(InputError, match=reason):
        make_autoencoder(project_with(columns))
