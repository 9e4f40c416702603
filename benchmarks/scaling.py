"""What ten times the rows, or the edges, costs: python benchmarks/scaling.py

The work is all that follows Train: checking, planning, encoding, some epochs, and storing the weights.
"""

import copy
import tracemalloc

from workloads import noisy_project, seconds

from neuroloom.engine.compute.runtime import compile_kernels
from neuroloom.engine.training import fit

EPOCHS, ROUNDS = 10, 3
PAIRS = [
    (((8, 16, 16, 3), 10_000), ((8, 16, 16, 3), 100_000)),
    (((8, 16, 16, 3), 100_000), ((8, 16, 16, 3), 1_000_000)),
    (((16, 25, 10), 5000), ((16, 250, 10), 5000)),
    (((16, 250, 10), 5000), ((16, 2500, 10), 5000)),
]


def peak_bytes(project):
    tracemalloc.start()
    fit.train_project(project)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def fresh(project):
    twin = copy.copy(project)
    twin.network, twin.settings = project.network.copy(), project.settings.with_changes(epochs=EPOCHS)
    return twin


def main():
    compile_kernels()
    print("| Edges, rows | Ten times | Seconds | Peak MB |\n| --- | --- | --- | --- |")
    for pair in PAIRS:
        projects = [noisy_project(sizes, rows, batch_size=64) for sizes, rows in pair]
        rounds = [[seconds(fit.train_project, fresh(project)) for project in projects] for _ in range(ROUNDS)]
        times = [min(side) for side in zip(*rounds, strict=True)]
        peaks = [peak_bytes(fresh(project)) / 1e6 for project in projects]
        cells = [f"{project.network.edge_count:,}, {project.data.table.rows:,}" for project in projects]
        cells += [f"{small:.3g} → {large:.3g} ({large / small:.1f}×)" for small, large in (times, peaks)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
