"""Columns that give the target away, and so make a score look better than the model is."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.dataset import AUTOENCODER_COPY, Dataset, Subset

MIN_LEAK_ROWS = 30
MAX_LEAK_ROWS = 10_000
MAX_UNEXPLAINED = 0.01
_found: WeakKeyDictionary[Dataset, Mapping[str, str]] = WeakKeyDictionary()


def find_leaks(dataset: Dataset) -> Mapping[str, str]:
    """A warning for each input column that all but fixes a target by itself, judged on training rows."""
    if dataset not in _found:
        _found[dataset] = _search(dataset)
    return _found[dataset]


def _search(dataset: Dataset) -> dict[str, str]:
    rows = dataset.rows(Subset.TRAINING)
    # A table with one input is there to show how that input fixes the target.
    if dataset.is_truth_table or len(dataset.inputs) < 2 or len(rows) < MIN_LEAK_ROWS:
        return {}
    rows = np.random.default_rng(0).permutation(rows)[:MAX_LEAK_ROWS]
    classifies = dataset.task == "classification"
    leaks = {}
    for target in map(dataset.table.column, dataset.targets):
        if target.left_out == AUTOENCODER_COPY:
            continue
        # Ranks, so that a few huge values do not decide.
        answers = np.searchsorted(np.sort(target.values[rows]), target.values[rows]).astype(float)
        for column in map(dataset.table.column, dataset.inputs):
            if _unexplained(column.values[rows], column.is_numeric, answers, classifies) < MAX_UNEXPLAINED:
                leaks[column.name] = (
                    f"“{column.name}” alone gives “{target.name}” away almost exactly. "
                    "Leave it out unless it will be known before the answer is."
                )
    return leaks


def _unexplained(cells: Floats, ordered: bool, answers: Floats, classifies: bool) -> float:
    """How much the answers of rows with like cells differ, as a share of how much any two rows' do."""

    def gaps(values: Floats) -> Floats:
        return (np.diff(values) != 0).astype(float) if classifies else np.diff(values) ** 2

    order = np.argsort(cells, kind="stable")
    near = gaps(answers[order])
    if not ordered:
        near = near[np.diff(cells[order]) == 0]
    chance = gaps(answers).mean()
    # Even a perfect sort passes from each class to the next.
    borders = len(np.unique(answers)) - 1 if classifies and ordered else 0
    if len(near) < len(cells) / 2 or chance * len(near) < max(10, 4 * borders):
        return 1.0
    return float((near.sum() - borders) / len(near) / chance)
