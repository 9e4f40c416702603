"""A table's rows as the neurons see them."""

from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.matching import match_columns, take_rows
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.scores import true_values


class Examples(NamedTuple):
    inputs: Floats
    """[rows, inputs]"""
    targets: Floats
    """[rows, outputs]; NaN is a don't-care."""
    weights: Floats | None = None
    """[rows]; each row's loss is multiplied by its weight. None stands for all 1."""

    def take(self, rows: Ints | slice) -> "Examples":
        return Examples(
            self.inputs[rows], self.targets[rows], None if self.weights is None else self.weights[rows]
        )


def encode_examples(model: Model, dataset: Dataset, rows: Ints, balance: bool = False) -> Examples:
    """With `balance`, the rows are weighed so that each class of the training rows counts equally."""
    cells, _ = match_columns(model.sources.values(), dataset.table)
    targets = np.empty((len(rows), len(model.schedule.outputs)))
    for head, actual in zip(model.heads, true_values(model, dataset, rows), strict=True):
        target = head.target
        if not target.classes:
            targets[:, head.positions[0]] = (actual - target.center) / target.scale
            continue
        for code, (position, gain) in enumerate(zip(head.positions, head.gain, strict=True)):
            if gain > 0:
                targets[:, position] = np.where(actual == code, 1, -1 if target.signed else 0)
                targets[np.isnan(actual), position] = np.nan
    return Examples(model.encode(take_rows(cells, rows)), targets, sample_weights(dataset, rows, balance))


def sample_weights(dataset: Dataset, rows: Ints, balance: bool = True) -> Floats | None:
    """Those that the file declares, with a mean of 1 over the training rows. None stands for all 1.

    With `balance`, each class of the training rows weighs the same in all; of several targets, on average.
    """
    declared, balance = dataset.table.row_weights, balance and dataset.task == "classification"
    if declared is None and not balance:
        return None
    weights, training = (
        np.ones(dataset.table.rows) if declared is None else declared,
        dataset.rows(Subset.TRAINING),
    )
    if not balance:
        return weights[rows] / (weights[training].mean() or 1)
    factors = []
    for column in dataset.target_columns():
        known = training[~column.missing[training]]
        # The last total is for missing cells.
        totals = np.bincount(column.values[known], weights[known], minlength=len(column.classes) + 1)
        even = len(known) / max(1, int(np.count_nonzero(totals)))
        factors.append((even / np.where(totals > 0, totals, even))[column.values[rows]])
    balanced: Floats = weights[rows] * np.mean(factors, axis=0)
    return balanced
