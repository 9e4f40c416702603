import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from neuroloom.engine.data.encoding import Output
from neuroloom.engine.exercises.authoring import make_exercise
from neuroloom.engine.exercises.checklist import matching_gates
from neuroloom.engine.exercises.marking import check_submission
from neuroloom.engine.project.project import Exercise
from support.exercises import XOR_FROM_NAND, XOR_IN_THREE, XOR_IN_TWO, draw, with_goal


def by_enumeration(weights, bias):
    """The gates that a step neuron equals, over the wires that matter."""
    rows = np.array(list(itertools.product((0, 1), repeat=len(weights))))
    fires = rows @ weights + bias >= 0
    cube = fires.reshape((2,) * len(weights))
    matter = [n for n in range(len(weights)) if (cube.take(0, n) != cube.take(1, n)).any()]
    ones, n = rows[:, matter].sum(axis=1), len(matter)
    gates = [("and", ones == n), ("or", ones > 0), ("nand", ones < n), ("nor", ones == 0)]
    gates += [("majority", 2 * ones > n), *(("at_least", ones >= k) for k in range(1, n + 1))]
    gates += [("not", ones == 0)] if n == 1 else []
    return {name for name, gives in gates if n and (gives == fires).all()}


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=5), st.integers(-15, 15))
def test_a_neuron_is_a_gate_by_what_it_computes(weights, bias):
    assert matching_gates(np.array(weights, float), bias, "step") == by_enumeration(weights, bias)


@pytest.mark.parametrize(
    ("swings", "resting", "activation", "is_and"),
    [
        ([1, 1], -1, "relu", True),
        ([2, 2], -2, "relu", False),
        ([20, 20], -30, "sigmoid", True),
        ([2, 2], -3, "sigmoid", False),
        ([0.3, 0.4, 0.01], -0.5, "sign", True),
        ([1] * 40, -40, "step", True),
        ([1, -1], 0, "abs", False),
    ],
)
def test_other_activations_and_many_wires(swings, resting, activation, is_and):
    assert ("and" in matching_gates(np.array(swings, float), resting, activation)) == is_and


def test_signs_feed_a_gate_with_minus_one_for_false():
    exercise = make_exercise(with_goal("y = a | b"), Exercise(only=("or",)))
    copies = {"p": (1, {"a": 1}), "q": (1, {"b": 1})}
    answer = draw(make_exercise(exercise, Exercise()), copies | {"y": (0, {"p": 1, "q": 1})}, "sign")
    assert check_submission(exercise, answer).reason == ""


def test_an_output_read_the_other_way_round_is_no_gate():
    exercise = make_exercise(with_goal("y = a & b"), Exercise(only=("nand",)))
    answer = draw(make_exercise(exercise, Exercise()), {"y": (-1, {"a": -1, "b": -1})})
    answer.encoding = replace(answer.encoding, outputs={answer.network.outputs[0]: Output("y", "0")})
    checked = check_submission(exercise, answer)
    assert (checked.score, checked.passed) == (1, False)


def test_a_product_as_an_input_is_no_answer_to_a_goal():
    exercise = make_exercise(with_goal("y = a & b"), Exercise(most_neurons=1))
    answer = draw(make_exercise(exercise, Exercise()), {"y": (1, {"a": 1})})
    inputs = dict(answer.encoding.inputs)
    a, b = answer.network.inputs
    inputs[a] = replace(inputs[a], terms=inputs[a].terms + inputs[b].terms)
    answer.encoding = replace(answer.encoding, inputs=inputs)
    assert check_submission(exercise, answer).reason == "No derived inputs: remove “a”."


@pytest.mark.parametrize(
    ("neurons", "reason"),
    [
        (XOR_IN_THREE, ""),
        ({"idle": (1, {})} | XOR_IN_THREE | {"g": (1, {"a": 1, "b": 1, "idle": 1})}, ""),
        (XOR_IN_TWO, "No skip connections: 2 found, such as “a” to “y”."),
        (XOR_FROM_NAND, "No skip connections: 2 found, such as “a” to “p”."),
    ],
)
def test_an_edge_that_passes_over_a_layer_is_a_skip(neurons, reason):
    exercise = make_exercise(with_goal("y = a ^ b"), Exercise(skip_connections=False))
    assert check_submission(exercise, draw(make_exercise(exercise, Exercise()), neurons)).reason == reason


def test_dont_cares_do_not_count():
    exercise = make_exercise(with_goal("y(a, b) = Σm(3) + d(1, 2)"), Exercise())
    answer = draw(make_exercise(exercise, Exercise()), {"y": (0, {"a": 1})})
    assert check_submission(exercise, answer).score == 0.5
