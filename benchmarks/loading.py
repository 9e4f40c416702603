"""Time and peak memory of reading large tables, beside `pandas.read_csv`.

Both readers use one thread, so processor time is what an idle machine would take.
Run: python benchmarks/loading.py [--rows N ...] [--repeats N] [--kinds KIND ...]
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

from neuroloom.engine.workers import progress_callback

COLUMNS = 20
BATCH = 10_000


def decimals(random):
    return [[f"{value:.6f}" for value in row] for row in random.normal(size=(BATCH, COLUMNS)).tolist()]


def full_precision(random):
    return [list(map(repr, row)) for row in random.normal(size=(BATCH, COLUMNS)).tolist()]


def small_integers(random):
    return random.integers(10, size=(BATCH, COLUMNS)).astype(str).tolist()


def gaps_and_classes(random):
    return [
        ["NA" if cell.endswith("00") else cell for cell in row[2:]]
        + [f"class {cell[-1]}" for cell in row[:2]]
        for row in decimals(random)
    ]


def typos(random):
    rows = decimals(random)
    rows[-1][3] = "about 3"
    return rows


KINDS = {kind.__name__: kind for kind in (decimals, full_precision, small_integers, gaps_and_classes, typos)}


def write_table(path, kind, rows):
    random = np.random.default_rng(0)
    with path.open("w") as file:
        print(",".join(f"x{column}" for column in range(COLUMNS)), file=file)
        batches = ["".join(",".join(row) + "\n" for row in KINDS[kind](random)) for _ in range(5)]
        file.writelines(islice(cycle(batches), rows // BATCH))


def measure(reader, path):
    """Processor seconds, the whole process's peak megabytes, and the longest wait for progress."""
    import pandas as pd

    from neuroloom.engine.io.reader import read_table

    moments = [time.process_time()]
    if reader == "pandas":
        pd.read_csv(path)
    else:
        with progress_callback(lambda _: moments.append(time.process_time())):
            read_table(path)
    moments.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return moments[-1] - moments[0], peak / 1e6, max(later - earlier for earlier, later in pairwise(moments))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    arguments = parser.parse_args()
    print("| Cells | Rows | File, MB | Neuroloom, s | pandas, s | Ratio | Peak, MB | Longest wait, s |")
    print("| --- |" + " ---: |" * 7)
    # A fresh process for each run, so that its peak memory is its own.
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        path = Path(folder, "table.csv")
        for kind in arguments.kinds:
            for rows in arguments.rows:
                write_table(path, kind, rows)
                runs = [
                    (*pool.apply(measure, ("neuroloom", path)), pool.apply(measure, ("pandas", path))[0])
                    for _ in range(arguments.repeats)
                ]
                ours, peak, wait, theirs = map(statistics.median, zip(*runs, strict=True))
                print(
                    f"| {kind.replace('_', ' ')} | {rows:,} | {path.stat().st_size / 1e6:.0f} | {ours:.2f} "
                    f"| {theirs:.2f} | {ours / theirs:.1f} | {peak:,.0f} | {wait:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
