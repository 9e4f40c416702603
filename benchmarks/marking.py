"""Marking 120 submissions, beside only opening them: `python benchmarks/marking.py`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neuroloom import resources
from neuroloom.engine.registry import load, save

SUBMISSIONS = 120
IRIS = Path(resources.__file__).parent / "datasets" / "iris.csv"
SOLUTIONS = {
    "XOR": ["logic", "a ^ b"],
    "4-bit adder": ["logic", "S[4..0] = A[3..0] + B[3..0]"],
    "8-bit comparator": ["logic", "A[7..0] > B[7..0]"],
    "Iris, 4-64-64-3": ["train", IRIS, "--target", "species", "--hidden", "64,64"],
}


def neuroloom(*words):
    command = [sys.executable, "-m", "neuroloom.main", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def measure(solve, folder):
    neuroloom(*solve, "--out", folder / "own.nloom")
    neuroloom("exercise", folder / "own.nloom", "--out", folder / "lab.nloom")
    answer = load(folder / "own.nloom")
    (folder / "in").mkdir()
    for number in range(SUBMISSIONS):
        answer.student = f"Student {number}"
        save(answer, folder / "in" / f"{number}.nloom")
    started = time.perf_counter()
    passed = neuroloom("mark", folder / "lab.nloom", folder / "in").count(",1,")
    marked = time.perf_counter()
    for path in (folder / "in").iterdir():
        load(path)
    return passed, marked - started, time.perf_counter() - marked


if __name__ == "__main__":
    print("| Exercise | Passed | Seconds, with start-up | Against opening them |\n| --- | --- | --- | --- |")
    for name, solve in SOLUTIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            passed, marking, opening = measure(solve, Path(folder))
        print(f"| {name} | {passed} | {marking:.1f} | {marking / opening:.1f}× |", flush=True)
