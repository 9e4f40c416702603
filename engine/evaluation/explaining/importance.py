"""Which columns the model relies on: how far its loss rises when each is shuffled among the rows."""

from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import feature_values
from neuroloom.engine.data.matching import match_columns, take_rows
from neuroloom.engine.model.measures import row_log_losses
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.scores import true_values

IMPORTANCE_ROWS = (100, 2000)
N_REPEATS = 10
IMPORTANCE_WORK = 8 * 10**9
"""Rows × repeats × columns × parameters: wide models are judged on fewer rows."""


class Importance(NamedTuple):
    mean: float
    """The mean over the repeats."""
    std: float
    """Their standard deviation."""


def permutation_importance(model: Model, dataset: Dataset) -> dict[str, Importance]:
    """Largest first. Dropping columns by it is choosing a model, so test rows count only if all are such."""
    draws, seen = np.random.default_rng(0), dataset.non_test_rows()
    size = int(
        np.clip(IMPORTANCE_WORK // (N_REPEATS * len(model.sources) * len(model.parameters)), *IMPORTANCE_ROWS)
    )
    sample = draws.permutation(seen if len(seen) else dataset.rows(Subset.TEST))[:size]
    rows = np.tile(sample, N_REPEATS)
    shuffled = np.concatenate([draws.permutation(sample) for _ in range(N_REPEATS)])
    every, _ = match_columns(model.sources.values(), dataset.table)
    cells, actual = take_rows(every, rows), true_values(model, dataset, rows)

    def losses() -> Floats:
        outputs = evaluate(model.schedule, model.parameters, inputs)
        each = [
            _row_losses(head.decode(outputs), truth) for head, truth in zip(model.heads, actual, strict=True)
        ]
        means: Floats = np.mean(each, axis=0).reshape(N_REPEATS, -1).mean(axis=1)
        return means

    found = {}
    with np.errstate(all="ignore"):
        inputs = model.encode(cells, "F")
        whole = losses()
        for name in model.sources:
            places = [n for n, one in enumerate(model.features) if any(t.column == name for t in one.terms)]
            kept, mixed = inputs[:, places], {**cells, name: every[name][shuffled]}
            for place in places:
                inputs[:, place] = feature_values(model.features[place], model.sources, mixed)
            rises = np.nan_to_num(losses() - whole, posinf=0, neginf=0)
            found[name], inputs[:, places] = Importance(float(rises.mean()), float(rises.std(ddof=1))), kept
    return dict(sorted(found.items(), key=lambda item: -item[1].mean))


def importance_title(model: Model) -> str:
    return f"{'Rise in log loss' if model.is_classifier else 'R² lost'} when the column is shuffled"


def _row_losses(predicted: Floats, truth: Floats) -> Floats:
    """Log loss, or squared error as a share of the variance."""
    if predicted.shape[1] > 1:
        return np.where(np.isnan(truth), 0, row_log_losses(predicted, np.nan_to_num(truth).astype(int)))
    squares: Floats = (predicted[:, 0] - truth) ** 2 / (truth.var() or 1)
    return squares
