import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic import search, solver
from neuroloom.engine.logic.parsing.parser import parse_goal
from neuroloom.engine.logic.search_heuristics import drop_unused_inputs
from neuroloom.engine.logic.synthesis import synthesise
from neuroloom.engine.logic.two_level import sum_of_products
from support.circuits import best, by_hand, computes, formula_table, numbered_function, table_of


def symmetric(inputs, *rules):
    return table_of(*([int(rule(row.bit_count())) for row in range(2**inputs)] for rule in rules))


@st.composite
def tables(draw, most_inputs):
    draws = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = (draw(st.integers(1, 3)), 2 ** draw(st.integers(1, most_inputs)))
    return table_of(*draws.choice(draw(st.sampled_from([(0, 1), (0, 1, -1), (0, 0, 0, 1), (1, -1)])), shape))


def test_all_functions_of_three_inputs():
    sizes = []
    for number in range(256):
        table = numbered_function(number, 3)
        results = {form: best(table, form) for form in ("smallest", "two-level", "as-written")}
        assert all(computes(result.circuit.to_network(), table) for result in results.values())
        assert results["smallest"].proved_smallest
        sizes.append(len(results["smallest"].circuit.gates))
    assert (sizes.count(1), sizes.count(2)) == (104, 152)


@given(tables(most_inputs=8))
def test_every_form_of_a_random_table_is_right(table):
    circuits = {form: best(table, form, 0.1).circuit for form in ("smallest", "two-level", "as-written")}
    assert all(computes(circuit.to_network(), table) for circuit in circuits.values())
    assert len(circuits["smallest"].gates) <= len(circuits["two-level"].gates)


@given(tables(most_inputs=9))
def test_no_product_or_literal_is_spare(table):
    wanted, patterns = table.values[:, 0], table.patterns

    def rows(product):
        return np.all([np.ones(len(wanted)), *(patterns[:, n] == value for n, value in product)], axis=0)

    products = sum_of_products(wanted)
    times = sum(map(rows, products), np.zeros(len(wanted)))
    for product in products:
        assert (rows(product) & (times == 1) & (wanted == 1)).any()
        assert all((wanted[rows(set(product) - {literal})] == 0).any() for literal in product)


def test_a_cyclic_map_gets_its_fewest_products():
    assert len(sum_of_products(np.array([0, 1, 1, 1, 1, 1, 1, 0]))) == 3


@pytest.mark.parametrize(
    ("table", "gates"),
    [
        (formula_table("x2'x3 + x1x4 + x2'x1'"), 2),
        (formula_table("sum = a ^ b ^ c; carry = ab + bc + ac"), 2),
        (formula_table("a ^ b ^ c ^ d"), 3),
        (symmetric(9, lambda ones: 3 <= ones <= 6), 2),
        (symmetric(5, lambda ones: ones >= 4, lambda ones: ones & 1, lambda ones: ones & 2 > 0), 3),
        (formula_table("f(a, b, c) = b; g = b; h = 0"), 3),
        (table_of([-1] * 4, [-1] * 4), 2),
    ],
)
def test_known_smallest_circuits(table, gates):
    result = best(table, seconds=60)
    assert (len(result.circuit.gates), result.proved_smallest) == (gates, True)
    assert computes(result.circuit.to_network(), table)


@pytest.mark.parametrize("text", ["a^b^c^d^e^g^h^i", "a^~b^c^d^~e^g^h^i^j^k"])
def test_long_parity_takes_four_gates_and_claims_no_proof(text):
    results = synthesise(formula_table(text), "smallest", seconds=60)
    result = next(result for result in results if len(result.circuit.gates) <= 4)
    assert computes(result.circuit.to_network(), formula_table(text))
    assert not result.proved_smallest
    assert "skip connections" in result.summary()
    assert "proved" not in result.summary()
    assert pickle.loads(pickle.dumps(result)) == result


def threshold_functions(inputs, bound):
    """By brute force: each as its values on all rows."""
    weights = np.array(list(itertools.product(range(-bound, bound + 1), repeat=inputs)))
    sums = weights @ np.array(list(itertools.product((0, 1), repeat=inputs))).T
    reach = inputs * bound
    return np.unique(np.concatenate([sums >= cut for cut in range(-reach, reach + 2)]), axis=0).astype(int)


def test_proofs_for_two_outputs_with_dont_cares_agree_with_brute_force():
    first, second = threshold_functions(3, 2), threshold_functions(4, 3)
    after = second[:, 2 * np.arange(8) + first]  # [second gate, first gate, row]
    draws, seen = np.random.default_rng(1), set()
    for _ in range(40):
        columns = draws.choice([0, 1, 0, 1, 0, 1, -1], (2, 8))
        two_suffice = any(
            (((first == a) | (a < 0)).all(axis=1) & ((after == b) | (b < 0)).all(axis=2)).any()
            for a, b in (columns, columns[::-1])
        )
        result = best(table_of(*columns), seconds=60)
        assert result.proved_smallest
        assert (len(result.circuit.gates) == 2) == two_suffice
        assert (
            search.solve_exactly(drop_unused_inputs(table_of(*columns)), 0, solver.Deadline()).is_impossible
            != two_suffice
        )
        seen.add(two_suffice)
    assert seen == {True, False}


def test_enumeration_and_the_solver_agree_on_two_gates_for_four_inputs():
    draws, seen = np.random.default_rng(2), set()
    for share in (0, 0, 0, 0.08) * 5:
        view = drop_unused_inputs(table_of(np.where(draws.random(16) < share, -1, draws.integers(0, 2, 16))))
        impossible = search.solve_exactly(view, 1, solver.Deadline()).is_impossible
        assert (search.enumerate_hidden_gate(view) is None) == impossible
        seen.add(impossible)
    assert seen == {True, False}


def test_a_large_circuit_improves_an_output_at_a_time():
    table = table_of(*np.random.default_rng(0).integers(0, 2, (12, 2**7)))
    results = synthesise(table, "smallest", seconds=60)
    start = len(next(results).circuit.gates)
    better = next(result.circuit for result in results if len(result.circuit.gates) < start)
    assert len(better.gates) > 0.8 * start
    assert computes(better.to_network(), table)


def test_the_search_stops_when_the_clock_says_so(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(solver, "monotonic", lambda: next(ticks) * 0.01)
    table = table_of(np.random.default_rng(0).integers(0, 2, 1024))
    result = best(table, seconds=3)
    assert 300 <= next(ticks) < 310
    assert not result.proved_smallest


@pytest.mark.parametrize(
    ("text", "form", "gates"),
    [
        ("x2'x3 + x1x4 + x2'x1'", "two-level", 4),
        ("x2'x3 + x1x4 + x2'x1'", "as-written", 7),
        ("a + b'c", "two-level", 2),
    ],
)
def test_gate_counts_of_the_plain_forms(text, form, gates):
    formulas = parse_goal(text).formulas
    assert len(best(formulas.truth_table(), form, formulas=formulas).circuit.gates) == gates


def test_built_gates_stay_gates_when_rewired():
    formulas = parse_goal("a & b & c").formulas
    network = best(formulas.truth_table(), "as-written", formulas=formulas).circuit.to_network()
    network.remove(network.inputs[:1])
    assert by_hand(network) == [[0], [0], [0], [1]]


def test_sixteen_inputs_are_built_as_written_and_refused_by_the_search():
    formulas = parse_goal(" ^ ".join(f"x{n}" for n in range(16))).formulas
    table = formulas.truth_table()
    built = best(table, "as-written", formulas=formulas).circuit.truth_table()
    assert built.values.ravel().tolist() == [row.bit_count() % 2 for row in range(2**16)]
    for form in ("two-level", "smallest"):
        with pytest.raises(InputError, match="limit"):
            best(table, form)


@pytest.mark.parametrize(
    ("text", "has_skips"), [("y = a & 1", False), ("y = a & ~b", True), ("y = ~a & ~b", False)]
)
def test_a_skip_connection_passes_over_a_layer_and_a_constant_is_in_none(text, has_skips):
    formulas = parse_goal(text).formulas
    [result] = synthesise(formulas.truth_table(), "as-written", formulas)
    assert result.circuit.has_skips == has_skips
