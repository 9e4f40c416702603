import numpy as np

from neuroloom.engine.data.derived import find_feature
from neuroloom.engine.project.editing.layers import add_input
from neuroloom.engine.training import fit
from support.learning import fitted, mixed_table, predictions


def test_a_new_input_leaves_a_trained_networks_answers_until_it_learns():
    project = fitted(mixed_table(), changes={"epochs": 20})
    fit.train_project(project)
    before = predictions(project)
    add_input(project, find_feature(project.data, "area^2"))
    np.testing.assert_allclose(predictions(project), before)
    fit.train_project(project)
    assert any(edge["weight"] for edge in project.network.graph.succ[project.network.inputs[-1]].values())


def test_a_new_input_does_not_squeeze_the_column_of_inputs():
    project = fitted(mixed_table(), hidden=(32,))

    def height():
        return np.ptp([project.network.neuron(i).y for i in project.network.inputs])

    before = height()
    add_input(project, find_feature(project.data, "area^2"))
    assert height() >= before - 1e-9
