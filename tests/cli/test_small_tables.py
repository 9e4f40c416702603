"""Truth tables and tables of a few rows train on every row, with default settings."""

import itertools

import networkx as nx
import numpy as np
import pytest

from neuroloom import engine
from support.commands import neuroloom

SPELLINGS = [("0", "1"), ("-1", "1"), ("no", "yes"), ("FALSE", "TRUE")]


def write_parity(path, inputs, words=("0", "1")):
    rows = [[*bits, sum(bits) % 2] for bits in itertools.product((0, 1), repeat=inputs)]
    lines = [[*(f"x{n}" for n in range(inputs)), "y"], *([words[bit] for bit in row] for row in rows)]
    path.write_text("\n".join(map(",".join, lines)))
    return [line[-1] for line in lines[1:]]


@pytest.mark.parametrize("words", SPELLINGS)
@pytest.mark.parametrize("inputs", [2, 3, 5])
def test_parity_is_predicted_right_in_the_tables_own_words(tmp_path, inputs, words):
    table, model = tmp_path / "parity.csv", tmp_path / "parity.nloom"
    answers = write_parity(table, inputs, words)
    summary = neuroloom("train", table, "--target", "y", "--out", model, "--json").json()
    assert (summary["validation"], summary["test"], summary["verdict"]) == (None, None, "good")
    predicted = neuroloom("predict", model, table).out.splitlines()[1:]
    assert [line.split(",")[0] for line in predicted] == answers


@pytest.mark.parametrize(("inputs", "seeds"), [(2, 60), (3, 30), (4, 10), (8, 2)])
def test_parity_is_learned_from_any_seed(tmp_path, inputs, seeds):
    write_parity(tmp_path / "parity.csv", inputs)
    for seed in range(seeds):
        assert engine.build(tmp_path / "parity.csv", "y", seed=seed).train().training == 1


def test_a_network_that_cannot_learn_the_truth_table_is_not_called_good(tmp_path):
    write_parity(tmp_path / "xor.csv", 2)
    result = neuroloom("train", tmp_path / "xor.csv", "--target", "y", "--hidden", "0", "--json")
    assert result.json()["verdict"] == "underfits"


@pytest.mark.parametrize(("rows", "training_rows"), [(2, 2), (19, 19), (20, 13)])
def test_under_twenty_rows_all_train_and_give_a_training_score(tmp_path, rows, training_rows):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n / 3},{n * n + 0.5}\n" for n in range(rows)))
    words = ("train", tmp_path / "t.csv", "--target", "y")
    assert neuroloom(*words, "--json").json()["training"]["rows"] == training_rows
    assert ("a training score" in neuroloom(*words).out) == (rows == training_rows)


def test_a_chosen_share_is_held_back_even_from_a_truth_table(tmp_path):
    write_parity(tmp_path / "parity.csv", 3)
    summary = neuroloom("train", tmp_path / "parity.csv", "--target", "y", "--test", 0.25, "--json").json()
    assert (summary["training"]["rows"], summary["test"]["rows"]) == (6, 2)


def test_noisy_answers_to_boolean_inputs_are_no_truth_table():
    a, b, y = np.random.default_rng(0).integers(2, size=(3, 100))
    assert engine.build({"a": a, "b": b, "y": y}, "y").train().test is not None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_row_is_enough_for_a_drawn_network(tmp_path):
    graph = nx.DiGraph()
    graph.add_node("x", kind="input", label="x")
    graph.add_node("y", kind="output", label="y", activation="identity", bias=0.0)
    graph.add_edge("x", "y", weight=0.5)
    (tmp_path / "row.csv").write_text("x,y\n2,3\n")
    net = engine.load(graph)
    net.bind(tmp_path / "row.csv", "y")
    net.train(optimizer="sgd", learning_rate=0.1, epochs=1)
    # The error is −2, so the weight grows by 0.1·2·2·2 and the bias by 0.1·2·2.
    assert net.predict({"x": [2.0]})["y"] == pytest.approx([1.3 * 2 + 0.4])


@pytest.mark.parametrize("inputs", [2, 4, 5])
def test_simplify_keeps_every_row_of_a_truth_table_right(tmp_path, inputs):
    answers = write_parity(tmp_path / "parity.csv", inputs)
    net = engine.build(tmp_path / "parity.csv", "y")
    net.train()
    edges = net.graph.number_of_edges()
    assert net.simplify()["edges"] < edges
    assert list(map(str, net.predict(tmp_path / "parity.csv")["y"])) == answers


def test_the_search_refuses_a_truth_table_and_leaves_its_network(tmp_path):
    write_parity(tmp_path / "parity.csv", 5)
    net = engine.build(tmp_path / "parity.csv", "y")
    net.train()
    with pytest.raises(engine.InputError, match="complete truth table"):
        net.search()
    assert net.results()["verdict"] == "good"


def test_a_truth_table_with_one_output_on_in_each_row_trains_on_every_row():
    a, b = np.divmod(np.arange(64), 8)
    bits = {f"{name}{n}": number >> n & 1 for name, number in (("a", a), ("b", b)) for n in range(3)}
    outputs = {"less": 1 * (a < b), "equal": 1 * (a == b), "greater": 1 * (a > b)}
    net = engine.build(bits | outputs, list(outputs))
    assert net.train().test is None
    assert net.results()["verdict"] == "good"
    predicted = net.predict(bits)
    for name, values in outputs.items():
        np.testing.assert_array_equal(predicted[name].astype(int), values)


@pytest.mark.parametrize(("activation", "answers"), [("sigmoid", [0.7, 0.2]), ("identity", [3, 5])])
def test_the_numbers_of_two_rows_are_values_to_aim_at(activation, answers):
    graph = nx.DiGraph()
    graph.add_node("x", kind="input", label="x")
    graph.add_node("y", kind="output", label="y", activation=activation)
    graph.add_edge("x", "y", weight=0.1)
    net = engine.load(graph)
    net.bind({"x": [1, 2], "y": answers}, "y")
    net.train()
    assert net.predict({"x": [1.5]})["y"][0] == pytest.approx(np.mean(answers), abs=0.03)


def test_an_output_that_copies_an_input_of_a_truth_table_is_no_leak():
    bits = {f"x{n}": np.arange(32) >> n & 1 for n in range(5)}
    net = engine.build(bits | {"y": bits["x0"]}, "y")
    net.train()
    assert net.results()["warnings"] == []
