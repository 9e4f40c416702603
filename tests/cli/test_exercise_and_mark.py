import csv
import io
import os
import re
import zipfile

import numpy as np
import pytest
from msgspec.structs import replace

from neuroloom import engine
from neuroloom.engine.logic.goal import set_goal
from neuroloom.engine.project.project import Note
from neuroloom.engine.registry import load, save
from support.circuits import formula_table
from support.commands import neuroloom
from support.exercises import XOR_FROM_NAND, XOR_IN_THREE, XOR_IN_TWO, draw


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()


def run(*words):
    result = neuroloom(*words)
    assert result.code == 0, result.err
    return result


def marks(*paths):
    return {row["file"]: row for row in csv.DictReader(io.StringIO(run("mark", "lab.nloom", *paths).out))}


def set_xor(*rules):
    run("logic", "y = a ^ b", "--out", "own.nloom")
    return run("exercise", "own.nloom", "--out", "lab.nloom", *rules)


def hand_in(tmp_path, name, neurons, student=""):
    project = draw(load(tmp_path / "lab.nloom"), neurons)
    project.student = student
    (tmp_path / "in" / name).parent.mkdir(exist_ok=True)
    save(project, tmp_path / "in" / name)
    return project


def write_table(tmp_path):
    x, z = np.random.default_rng(0).uniform(-2, 2, (2, 80)).round(2)
    rows = (
        f"{a},{b},{'secret' if a > b else 'other'},{'up' if a > b else 'down'}"
        for a, b in zip(x, z, strict=True)
    )
    (tmp_path / "t.csv").write_text("\n".join(["x,z,leak,side", *rows]))


def test_marks_follow_the_lecturers_copy_whatever_a_submission_says(tmp_path):
    set_xor("--most-neurons", 3)
    hand_in(tmp_path, "a.nloom", XOR_IN_THREE, "Zoë, “Z”")
    hand_in(tmp_path, "sub/b.json", XOR_IN_TWO)
    lax = hand_in(tmp_path, "c.nloom", XOR_FROM_NAND, "=cmd|' /c calc'!A0")
    lax.exercise = replace(lax.exercise, most_neurons=9)
    save(lax, tmp_path / "in/c.nloom")
    easy = hand_in(tmp_path, "=d.nloom", {"y": (1, {"a": 1, "b": 1})})
    set_goal(easy, formula_table("y = a | b"))
    save(easy, tmp_path / "in/=d.nloom")
    run("logic", "Out = A ^ B", "--out", "in/e.onnx")
    run("logic", "y = p ^ q", "--out", "in/f.nloom")
    found = marks("in")
    assert {name: (row["passed"], row["score"]) for name, row in found.items()} == {
        "'=d.nloom": ("0", "0.75"),
        "a.nloom": ("1", "1"),
        "c.nloom": ("0", "1"),
        "e.onnx": ("1", "1"),
        "f.nloom": ("0", "0"),
        os.path.join("sub", "b.json"): ("1", "1"),  # noqa: PTH118
    }
    assert (found["a.nloom"]["name"], found["a.nloom"]["reason"]) == ("Zoë, “Z”", "")
    assert found["c.nloom"]["name"].startswith("'=") and "4 used" in found["c.nloom"]["reason"]
    assert "For a=1, b=1, y should be 0" in found["'=d.nloom"]["reason"]
    assert "no neuron for “a” and “b”" in found["f.nloom"]["reason"]


def test_an_unreadable_file_gets_a_row_with_the_cause(tmp_path):
    set_xor()
    hand_in(tmp_path, "good.nloom", XOR_IN_TWO)
    folder = tmp_path / "in"
    (folder / "cut.nloom").write_bytes((folder / "good.nloom").read_bytes()[:900])
    (folder / "empty.nloom").touch()
    (folder / "page.pdf").write_text("%PDF")
    (folder / ".DS_Store").write_text("x")
    with (folder / "huge.nloom").open("wb") as huge:
        huge.truncate(900_000_000)
    found = marks(folder, "absent.nloom")
    reasons = {
        name.rpartition(os.sep)[2]: row["reason"] for name, row in found.items() if row["passed"] == "0"
    }
    causes = {
        "cut": "damaged",
        "empty": "empty",
        "page": "as a model",
        "huge": "limit is 20 MB",
        "absent": "No such|cannot find|not found",
    }
    assert len(found) == 6 and len(reasons) == 5
    assert all(re.search(causes[name.partition(".")[0]], reason) for name, reason in reasons.items()), reasons


def test_only_counts_what_a_neuron_computes(tmp_path):
    set_xor("--only", "NAND")
    odd = {name: (-2.5, dict.fromkeys(wires, -1.7)) for name, (_, wires) in XOR_FROM_NAND.items()}
    hand_in(tmp_path, "odd.nloom", odd)
    hand_in(tmp_path, "mixed.nloom", XOR_IN_THREE)
    found = marks("in")
    assert found["odd.nloom"]["passed"] == "1"
    assert found["mixed.nloom"]["reason"] == "Only NAND gates: “g” and “y” are not."


@pytest.mark.parametrize("start", [(), ("--keep-wiring",)])
def test_nothing_of_a_trained_solution_is_in_the_file(tmp_path, start):
    write_table(tmp_path)
    run(
        "train",
        "t.csv",
        "--target",
        "side",
        "--ignore",
        "leak",
        "--hidden",
        3,
        "--learning-rate",
        0.0345,
        "--out",
        "own.nloom",
    )
    own = load(tmp_path / "own.nloom")
    own.notes = (Note("secret", 0, 0),)
    save(own, tmp_path / "own.nloom")
    assert "90% of the rows" in run("exercise", "own.nloom", "--out", "lab.nloom", *start).err
    numbers = [*(edge.weight for edge in own.network.edges().values()), *own.start_weights.edges.values()]
    numbers += [0.0345, *filter(None, own.network.distinct_values("bias"))]
    with zipfile.ZipFile(tmp_path / "lab.nloom") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"secret" not in content
    assert not [n for n in numbers if repr(n).encode() in content or np.float64(n).tobytes() in content]
    lab = load(tmp_path / "lab.nloom")
    assert (lab.runs, lab.start_weights, lab.training.epoch) == ((), None, 0)
    assert lab.network.edge_count == (9 if start else 0)


def test_a_table_is_scored_on_every_row_and_the_answer_is_no_input(tmp_path):
    write_table(tmp_path)
    run("train", "t.csv", "--target", "side", "--ignore", "leak", "--epochs", 3, "--out", "in/own.nloom")
    run("exercise", "in/own.nloom", "--out", "lab.nloom", "--at-least", 0.3)
    run("train", "t.csv", "--target", "side", "--epochs", 1, "--out", "in/leak.nloom")
    run("train", "t.csv", "--target", "x", "--epochs", 1, "--ignore", "leak", "--out", "in/other.nloom")
    found = marks("in")
    predicted = [row[0] for row in csv.reader(io.StringIO(run("predict", "in/own.nloom", "t.csv").out))]
    actual = [line.rpartition(",")[2] for line in (tmp_path / "t.csv").read_text().splitlines()]
    assert float(found["own.nloom"]["score"]) == pytest.approx(np.mean(np.equal(predicted, actual)[1:]))
    assert "no input “leak”" in found["leak.nloom"]["reason"]
    assert found["other.nloom"]["passed"] == "0"


@pytest.mark.parametrize("start", [(), ("--keep-wiring",), ("--keep", "g1")])
def test_a_file_that_was_not_attempted_scores_0(tmp_path, start):
    set_xor(*start)
    named = hand_in(tmp_path, "named.nloom", {}, "Ann")
    named.network.update(named.network.outputs[0], x=999.0)
    save(named, tmp_path / "in/moved.json")
    hand_in(tmp_path, "tried.nloom", {"y": (1, {"a": 1, "b": 1})})
    found = marks("in")
    assert float(found.pop("tried.nloom")["score"]) > 0
    assert [(row["score"], row["reason"][:13]) for row in found.values()] == [("0", "Not attempted")] * 2


def test_skips_can_be_forbidden_and_ready_made_circuits_allowed(tmp_path):
    set_xor()
    rules = load(tmp_path / "lab.nloom").exercise
    assert (rules.skip_connections, rules.ready_circuits) == (True, False)
    assert "No skip connections" in set_xor("--no-skips", "--ready-circuits").err
    assert load(tmp_path / "lab.nloom").exercise.ready_circuits
    hand_in(tmp_path, "layers.nloom", XOR_IN_THREE)
    hand_in(tmp_path, "skips.nloom", XOR_IN_TWO)
    assert [(row["passed"], row["score"]) for row in marks("in").values()] == [("1", "1"), ("0", "1")]


def test_answers_from_the_command_line_and_python_are_marked_by_name(tmp_path):
    write_table(tmp_path)
    net = engine.build("t.csv", "side", ignore="leak")
    net.train()
    net.exercise("lab.nloom", keep_wiring=True)
    run(
        "train",
        "t.csv",
        "--target",
        "side",
        "--network",
        "lab.nloom",
        "--student",
        "Ann",
        "--out",
        "in/a.nloom",
    )
    answer = engine.load("lab.nloom")
    answer.train()
    answer.hand_in("in/b.nloom", "Bo")
    with pytest.raises(engine.InputError, match=r"\.nloom"):
        answer.hand_in("in/b.pdf")
    assert [(row["name"], row["passed"]) for row in marks("in").values()] == [("Ann", "1"), ("Bo", "1")]


def test_kept_neurons_have_their_numbers_and_formulas_are_given_on_request(tmp_path):
    set_xor()
    assert load(tmp_path / "lab.nloom").formula == ""
    set_xor("--keep", "g1", "--show-formulas", "--hint", "Veto.", "--task", "Finish it.")
    lab = load(tmp_path / "lab.nloom")
    assert (lab.formula, lab.exercise.hints, lab.description) == ("y = a ^ b", ("Veto.",), "Finish it.")
    assert [lab.network.name(target) for _, target in lab.network.edges()] == ["g1", "g1"]
    assert "already pass" in set_xor("--keep", "g1", "--keep", "y").err
    assert "Your own network does not pass" in set_xor("--most-neurons", 1).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("exercise", "own.nloom", "--out", "own.nloom"), "the project itself"),
        (("exercise", "own.nloom", "--out", "new.nloom", "--only", "nund"), "no gate or activation"),
        (("exercise", "own.nloom", "--out", "new.nloom", "--at-least", "90"), "at most 1"),
        (("exercise", "own.nloom", "--out", "new.nloom", "--keep", "g7"), "no neuron “g7”"),
        (("exercise", "own.nloom", "--out", "new.json"), ".nloom"),
        (("mark", "own.nloom", "in"), "not an exercise"),
    ],
)
def test_bad_input(tmp_path, words, cause):
    set_xor()
    result = neuroloom(*words)
    assert result.code == 2 and cause in result.err
    assert not list(tmp_path.glob("new.*")) and load(tmp_path / "own.nloom").exercise is None
