import numpy as np
import pytest

from neuroloom.engine.logic.separability import check_separability, find_witness
from neuroloom.engine.logic.solver import Deadline
from support.circuits import formula_table, numbered_function, table_of


def bits(row, table):
    return [int(digit) for digit in format(row, f"0{len(table.inputs)}b")]


def check_witness(table, witness):
    totals = []
    for value, side in ((1, witness.ones), (0, witness.zeros)):
        assert side and all(table.values[row, 0] == value and times > 0 for row, times in side.items())
        rows = [[1, *bits(row, table)] for row, times in side.items() for _ in range(times)]
        totals.append([sum(column) for column in zip(*rows, strict=True)])
    assert totals[0] == totals[1]


def is_separable(table):
    """The verdict, once its evidence has been checked without the solver."""
    verdict = check_separability(table)
    if verdict.gate is None:
        check_witness(table, verdict.witness)
        return False
    weights = [verdict.gate.weights.get(n, 0) for n in range(len(table.inputs))]
    for row, wanted in enumerate(table.values[:, 0].tolist()):
        total = sum(weight * bit for weight, bit in zip(weights, bits(row, table), strict=True))
        assert wanted in (-1, total >= verdict.gate.threshold)
    return True


@pytest.mark.parametrize(("inputs", "separable"), [(2, 14), (3, 104), (4, 1882)])
def test_the_count_of_separable_functions(inputs, separable):
    assert sum(is_separable(numbered_function(n, inputs)) for n in range(2**2**inputs)) == separable


def test_sparse_tables_get_a_witness_of_any_size():
    draws, sizes = np.random.default_rng(0), set()
    for _ in range(40):
        values = np.full(2**10, -1)
        values[draws.choice(len(values), 22, replace=False)] = draws.integers(0, 2, 22)
        table = table_of(values)
        sizes.add(sum(map(len, check_separability(table).witness or ())))
        witness = find_witness(table.patterns.T, values, Deadline())
        assert is_separable(table) == (witness is None)
        if witness:
            check_witness(table, witness)
    assert {0, 4} < sizes


def test_sixteen_inputs():
    rows = np.arange(2**16)
    assert is_separable(table_of(rows >> 8 > rows % 256))
    assert not is_separable(formula_table(" + ".join(f"a{n}b{n}" for n in range(8))))


def test_the_words_for_xor_and_for_a_threshold_function():
    assert check_separability(formula_table("a ^ b")).lines()[1:7] == [
        "  a=0, b=1 gives 1, so  w(b) ≥ τ",
        "  a=1, b=0 gives 1, so  w(a) ≥ τ",
        "  a=0, b=0 gives 0, so  0 < τ",
        "  a=1, b=1 gives 0, so  w(a) + w(b) < τ",
        "Add the rows that give 1:  w(a) + w(b) ≥ 2τ",
        "Add the rows that give 0:  w(a) + w(b) < 2τ",
    ]
    assert check_separability(formula_table("a + bc'")).lines()[0].endswith("2a + b − c ≥ 1.")
