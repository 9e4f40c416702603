"""Times results and explanations beside scikit-learn: `python benchmarks/explaining.py`."""

import time
import tracemalloc

import numpy as np
from sklearn import metrics
from threadpoolctl import threadpool_limits

from neuroloom.engine.data.encoding import take_rows
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.evaluation.diagnostics import diagnose
from neuroloom.engine.evaluation.results import evaluate_model
from neuroloom.engine.inspection.explanations import ShapleyExplainer
from neuroloom.engine.project import datasets, setup
from neuroloom.engine.project.project import Project

NUMBERS = 28


def project_of(rows):
    """Thirty columns, among them a date and a group, and a rare class."""
    draws = np.random.default_rng(0)
    values = draws.normal(size=(NUMBERS, rows))
    rare = (values[:5].sum(axis=0) + draws.normal(size=rows) > 3).astype(np.int32)
    columns = (
        Column("day", "date", 19_000 + np.arange(rows) / 1000),
        Column("shop", "number", draws.integers(0, rows // 10, rows).astype(float)),
        *(Column(f"x{number}", "number", one) for number, one in enumerate(values)),
        Column("y", "category", rare, ("no", "yes")),
    )
    project = Project()
    datasets.set_table(project, Table("made", columns), ["y"])
    setup.build_network(project)
    return project


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(rows):
    project = project_of(rows)
    model, data = project.model(), project.data
    cells = model.select_columns(data.table)
    actual = data.table.column("y").values

    def ours():
        results = evaluate_model(model, data)
        return results.table, diagnose(results)

    def peers():
        shares = model.predict(cells)[0][:, 1]
        metrics.roc_auc_score(actual, shares)
        metrics.log_loss(actual, shares)
        metrics.balanced_accuracy_score(actual, shares > 0.5)

    tracemalloc.start()
    own = seconds(ours)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    one_row = seconds(lambda: ShapleyExplainer(model, data).explain(take_rows(cells, slice(1))))
    print(f"| {rows:,} | {own:.2f} s | {own / seconds(peers):.1f} | {megabytes:.0f} MB | {one_row:.3f} s |")


if __name__ == "__main__":
    print(
        "| Rows | Results and verdict | × predicting, with scikit-learn's scores | Memory | One row's bars |"
    )
    print("| --- | --- | --- | --- | --- |")
    with threadpool_limits(1):
        for size in (10_000, 100_000, 1_000_000):
            measure(size)
