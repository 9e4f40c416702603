"""Gate counts, proofs and times of circuit synthesis: `python benchmarks/circuits.py [FOLDER_OF_PLAS]`.

The peer for the two-level form is SymPy's `SOPform`, where SymPy is installed.
"""

import argparse
import importlib.util
import itertools
import time
from collections import Counter
from pathlib import Path

import numpy as np

from neuroloom.engine.logic import truth
from neuroloom.engine.logic.goal_files import read_goal
from neuroloom.engine.logic.parsing.parser import parse_goal
from neuroloom.engine.logic.synthesis import SynthesisResult, synthesise
from neuroloom.engine.logic.truth import TruthTable
from neuroloom.engine.logic.two_level import sum_of_products

FORMULAS = {
    "x2'x3 + x1x4 + x2'x1'": "x2'x3 + x1x4 + x2'x1'",
    "full adder": "sum = a ^ b ^ c; carry = ab + bc + ac",
    "8-bit parity": " ^ ".join("abcdefgh"),
}
FOUR_INPUT_COUNTS = {1: 1882, 2: 50_284, 3: 13_370}
"""How many functions of four inputs need so many gates, known from enumeration."""


def single_output(values: np.ndarray) -> TruthTable:
    inputs = tuple(f"x{n + 1}" for n in range(len(values).bit_length() - 1))
    return TruthTable(inputs, ("y",), values[:, None].astype(np.int8))


def random_function(inputs: int) -> TruthTable:
    return single_output(np.random.default_rng(0).integers(0, 2, 2**inputs))


def timed(table: TruthTable, form: str, seconds: float) -> tuple[SynthesisResult, float]:
    start = time.perf_counter()
    *_, result = synthesise(table, form, seconds=seconds)
    return result, time.perf_counter() - start


def four_input_classes() -> list[tuple[TruthTable, int]]:
    """A random member of each class under renaming and negating, with the size of the class."""
    patterns, places, draws = truth.input_patterns(4), np.arange(16), np.random.default_rng(0)
    orders = itertools.permutations(range(4))
    moves = np.array([truth.row_numbers(patterns[:, order]) ^ flip for order in orders for flip in range(16)])
    seen, classes = np.zeros(2**16, bool), []
    for number in range(2**16):
        if not seen[number]:
            moved = (number >> places & 1)[moves] @ (1 << places)
            members = np.union1d(moved, 0xFFFF - moved)
            seen[members] = True
            classes.append((single_output(draws.choice(members) >> places & 1), len(members)))
    return classes


def report_four_inputs() -> None:
    counts, times, proved = Counter(), [], 0
    for table, members in four_input_classes():
        result, seconds = timed(table, "smallest", 2)
        counts[len(result.circuit.gates)] += members
        proved += result.proved_smallest
        times.append(seconds)
    print(f"Four inputs: {proved} of {len(times)} classes proved, the slowest in {max(times):.2f} s.")
    print(f"Functions by gates: {dict(sorted(counts.items()))}; known: {FOUR_INPUT_COUNTS}.")


def report_sympy() -> None:
    import sympy

    for inputs in (6, 8):
        table = random_function(inputs)
        start = time.perf_counter()
        ours = sum_of_products(table.values[:, 0])
        middle = time.perf_counter()
        theirs = sympy.SOPform(sympy.symbols(table.inputs), np.flatnonzero(table.values).tolist())
        ratio = (time.perf_counter() - middle) / (middle - start)
        print(
            f"{inputs} inputs: {len(ours)} products, SymPy {len(theirs.args)}; {ratio:.1f} times its speed."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--time-limit", type=float, default=10)
    arguments = parser.parse_args()
    tables = {name: parse_goal(text).formulas.truth_table() for name, text in FORMULAS.items()}
    if arguments.folder:
        tables |= {path.stem: read_goal(path)[0] for path in sorted(arguments.folder.glob("*.pla"))}
    tables |= {f"random, {inputs} inputs": random_function(inputs) for inputs in (6, 8, 10)}
    print("| Function | Two-level | Smallest | Proved | Seconds |\n| --- | --- | --- | --- | --- |")
    for name, table in tables.items():
        plain = len(timed(table, "two-level", 1)[0].circuit.gates)
        result, seconds = timed(table, "smallest", arguments.time_limit)
        proof = "yes" if result.proved_smallest else f"at least {result.lower_bound}"
        print(f"| {name} | {plain} | {len(result.circuit.gates)} | {proof} | {seconds:.2f} |", flush=True)
    report_four_inputs()
    if importlib.util.find_spec("sympy"):
        report_sympy()


if __name__ == "__main__":
    main()
