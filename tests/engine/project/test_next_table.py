"""What one table leaves behind for the next."""

from dataclasses import replace

import numpy as np
import pytest

from neuroloom.engine.data.synthetic import make_toy_table
from neuroloom.engine.evaluation import runs
from neuroloom.engine.logic.goal import set_goal
from neuroloom.engine.logic.goal_files import goal_from_table
from neuroloom.engine.network.builders import build_layered
from neuroloom.engine.project import creation, new_data, setup
from neuroloom.engine.project.editing import tables
from neuroloom.engine.project.project import Project
from neuroloom.engine.selection import search
from support.learning import fitted, mixed_table, table_of


def test_typed_rows_are_taken_in_order_and_the_next_table_is_shuffled():
    project, table = Project(build_layered(["a", "b"], [], ["y"])), mixed_table()
    tables.create_typed_table(project)
    tables.write_cells(project, 0, 0, [["0", "1", "1"], ["1", "0", "0"], ["1", "1", "1"]])
    assert not project.settings.shuffle
    new_data.replace_table(project, table, [table.columns[-1].name])
    assert project.settings.shuffle


def test_another_table_gets_the_network_and_settings_of_a_new_project():
    project, other = fitted(mixed_table(rows=90)), replace(mixed_table(seed=1), name="next.csv")
    targets = project.data.targets
    setup.change_settings(project, balance=True, seed=4)
    search.apply_found(project, next(search.iter_search(project)).best)
    project.runs = runs.with_current_run(project)
    assert project.settings.validation == 0
    new_data.replace_table(project, other, targets)
    fresh = fitted(other)
    assert (project.settings, project.runs, project.chosen) == (fresh.settings, (), frozenset())
    np.testing.assert_array_equal(project.data.subsets, fresh.data.subsets)
    np.testing.assert_array_equal(project.model().parameters, fresh.model().parameters)


def test_a_drawn_network_comes_along_without_its_settings():
    project = Project(build_layered(["a", "b"], [3], ["y"]))
    new_data.replace_table(project, table_of(a=range(30), b=np.arange(30) % 7, y=np.arange(30) % 2), ["y"])
    setup.change_settings(project, balance=True, learning_rate=0.7)
    edges = project.network.edges()
    new_data.replace_table(project, replace(project.data.table, name="next.csv"), ["y"])
    assert project.network.edges() == edges
    assert (project.settings.balance, project.settings.learning_rate) == (False, 0.01)


def test_settings_stay_for_the_same_table_and_from_one_generated_pattern_to_the_next():
    project = fitted(make_toy_table("circle"))
    setup.change_settings(project, learning_rate=0.3)
    for table in (make_toy_table("circle", 500), make_toy_table("moons")):
        new_data.replace_table(project, table, project.data.targets)
        assert project.settings.learning_rate == 0.3


def test_a_goal_does_not_inherit_the_settings_of_a_table():
    project = fitted(mixed_table())
    setup.change_settings(project, balance=True)
    set_goal(project, goal_from_table(table_of(a=[0, 0, 1, 1], b=[0, 1, 0, 1], y=[0, 0, 0, 1]), ["y"])[0])
    assert not project.settings.balance


@pytest.mark.parametrize(
    ("columns", "targets"),
    [
        ({"x": [0.1, 0.5, 0.7], "y": [0.3, 0.2, 0.9], "label": [0, 1, 1]}, ["label"]),
        ({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0], "carry": [0, 0, 0, 1]}, ["y", "carry"]),
        ({"a": [0.1, 0.5, 0.7], "y": [0.3, 0.2, 0.9], "label": [0, 1, 1]}, ["y"]),
    ],
)
def test_the_target_only_carries_over_to_a_related_table(columns, targets):
    project = creation.default_project(table_of(a=[0, 0, 1, 1], b=[0, 1, 0, 1], y=[0, 1, 1, 0]))
    assert creation.choose_targets(project, replace(table_of(**columns), name="next.csv")) == targets
