"""Each shipped exercise can be solved, and a near miss fails for the right reason."""

import pytest

from neuroloom.engine.exercises.marking import check_submission, mark
from neuroloom.engine.project import setup
from neuroloom.engine.project.editing.layers import build_from_sizes
from neuroloom.engine.training import fit
from neuroloom.gui.files.projects import exercises, find_exercise
from support.exercises import XOR_FROM_NAND, XOR_IN_THREE, XOR_IN_TWO, draw, nand

VOTES = dict.fromkeys("abc", 1)
DIFFERENCE = {f"{word}[{n}]": sign * 2**n for word, sign in (("A", 1), ("B", -1)) for n in range(3)}
SELECTOR = {"n": (0, {"s": -1}), "p": (2, {"n": 1, "a": 1}), "q": (2, {"s": 1, "b": 1})}
SELECTOR["y"] = 1, {"p": 1, "q": 1}
SIDES = {"p": (0, {"x1": 1}), "q": (0, {"x2": 1}), "r": (-4, {"x1": -1, "x2": -1})}
TRIANGLE = SIDES | {"inside": (3, dict.fromkeys("pqr", 1))}
ABSOLUTE = {"p": (0, {"x": 1}), "q": (0, {"x": -1}), "y": (0, {"p": 1, "q": 1})}
ANSWERS = {
    1: ({"y": (2, {"a": 1, "b": 1})}, {"y": (1, {"a": 1, "b": 1})}, "For a=0, b=1, y should be 0"),
    2: ({"y": (2, VOTES)}, {"y": (3, VOTES)}, "5 of 8"),
    3: (
        {"alarm": (1, {"smoke": 2, "door": 1, "key": -1})},
        {"alarm": (1, {"smoke": 1, "door": 1, "key": -1})},
        "For smoke=1, door=0, key=1, alarm should be 1",
    ),
    4: (SELECTOR, SELECTOR | {"p": (1, {"s": -1, "a": 1})}, "Only AND, OR or NOT gates: “p”"),
    5: (XOR_IN_THREE, XOR_FROM_NAND, "At most 3 neurons besides inputs: 4 used"),
    6: (XOR_IN_TWO, XOR_IN_THREE, "At most 2 neurons besides inputs: 3 used"),
    7: (XOR_FROM_NAND, {"g": (1, {"a": 1, "b": 1}), "h": nand("a", "b"), "y": (2, {"g": 1, "h": 1})}, "“g”"),
    8: (
        {"carry": (2, VOTES), "sum": (1, VOTES | {"carry": -2})},
        {"carry": (2, VOTES), "sum": (1, VOTES | {"carry": -3})},
        "For a=1, b=1, c=1, sum should be 1",
    ),
    9: ({"greater": (1, DIFFERENCE)}, {"greater": (0, DIFFERENCE)}, "56 of 64"),
    10: (TRIANGLE, TRIANGLE | {"r": (-4.5, {"x1": -1, "x2": -1})}, "inside should be 0, not 1"),
    11: (ABSOLUTE, ABSOLUTE | {"q": (0, {"x": -0.9})}, "For x=-3, y should be 3, not 2.7"),
}


def checked(number, answer):
    return check_submission(exercises()[number - 1].load(), answer)


def test_none_is_solved_as_it_is_shipped():
    assert [one.number for one in exercises()] == [*range(1, 13)]
    for one in exercises():
        project = one.load()
        assert find_exercise(project) == one and project.exercise.hints and project.description
        assert project.network.edge_count == 0 and not checked(one.number, project).passed
        assert [found.score for found in mark(one.path, [one.path])] == [0]
        assert not project.exercise.ready_circuits


@pytest.mark.parametrize("number", ANSWERS)
def test_a_solution_passes_and_a_near_miss_fails(number):
    solution, near_miss, reason = ANSWERS[number]
    activation, make = "relu" if number == 11 else "step", exercises()[number - 1].load
    assert checked(number, draw(make(), solution, activation)).reason == ""
    assert reason in checked(number, draw(make(), near_miss, activation)).reason


def spirals(sizes, seed, epochs=5000):
    project = exercises()[11].load()
    build_from_sizes(project, sizes, shortcuts=True)
    setup.change_settings(project, batch_size=0, epochs=epochs, seed=seed)
    fit.train_project(project)
    return checked(12, project)


def test_the_hints_untangle_the_spirals():
    """A long run is chaotic, so any of a few starts will do."""
    assert any(spirals([2, 8, 8, 8, 1], seed).passed for seed in range(4))
    assert "95% of the rows right" in spirals([2, 4, 1], 0, epochs=500).reason
