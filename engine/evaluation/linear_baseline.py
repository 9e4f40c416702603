"""The yardstick for hidden neurons: least squares or logistic regression on the model's own inputs."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import chunks
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import ColumnArrays, take_rows
from neuroloom.engine.functions.activations import softmax
from neuroloom.engine.model.model import Model, encode_examples, one_hot_targets, true_values

ROWS = (2000, 50_000)
CELLS = 2_000_000
"""Rows × inputs to fit on. So simple a model gains little from more."""
MAX_STEPS, REMEMBERED_STEPS, TOLERANCE = 200, 10, 1e-8


@dataclass(frozen=True, eq=False)
class LinearBaseline:
    weights: list[Floats]
    """For each head, [inputs + 1, classes or 1] on the encoded inputs, with the bias last."""

    def predict(self, model: Model, cells: ColumnArrays) -> list[Floats]:
        """As `Model.predict` does."""
        rows = len(next(iter(cells.values())))
        sums = [np.empty((rows, weights.shape[1])) for weights in self.weights]
        with np.errstate(all="ignore"):
            for chunk in chunks(model.schedule, rows):
                inputs = model.encode(take_rows(cells, chunk))
                for values, weights in zip(sums, self.weights, strict=True):
                    values[chunk] = inputs @ weights[:-1] + weights[-1]
            return [softmax(values) if values.shape[1] > 1 else values for values in sums]


def fit_linear_baseline(model: Model, dataset: Dataset, balance: bool = False) -> LinearBaseline | None:
    """On training rows. None where the inputs overflow."""
    most = int(np.clip(CELLS // len(model.features), *ROWS))
    rows = np.random.default_rng(0).permutation(dataset.rows(Subset.TRAINING))[:most]
    with np.errstate(all="ignore"):
        inputs, _, row_weights = encode_examples(model, dataset, rows, balance)
        center, scale = inputs.mean(axis=0), inputs.std(axis=0)
    if not np.isfinite(scale).all():
        return None
    # Switches stay as they are, or the penalty would go easy on rare ones.
    scale[(scale < 1e-12 * np.abs(center)) | np.isin(inputs, (0, 1)).all(axis=0)] = 1
    design, fitted = np.column_stack([(inputs - center) / scale, np.ones(len(rows))]), []
    for head, actual in zip(model.heads, true_values(model, dataset, rows), strict=True):
        aims = one_hot_targets(head.target, actual)
        if head.target.classes:
            weights = _logistic(design, aims if row_weights is None else aims * row_weights[:, None])
        else:
            weights = _least_squares(design, aims)
        slopes = weights[:-1] / scale[:, None]
        fitted.append(np.vstack([slopes, weights[-1] - center @ slopes]))
    return LinearBaseline(fitted)


def _least_squares(design: Floats, aims: Floats) -> Floats:
    rows, width = design.shape
    if rows > 2 * width:
        return np.linalg.solve(design.T @ design + 1e-9 * np.eye(width), design.T @ aims)
    # So few rows would be fitted by heart: this is ridge regression, solved over the rows.
    inputs, mean = design[:, :-1], aims.mean(axis=0)
    return np.vstack([inputs.T @ np.linalg.solve(inputs @ inputs.T + np.eye(rows), aims - mean), mean])


def _logistic(design: Floats, aims: Floats) -> Floats:
    """With the penalty of scikit-learn's default, whose two classes share one set of weights."""
    totals, penalty = aims.sum(axis=1, keepdims=True), 2.0 if aims.shape[1] == 2 else 1.0

    def loss_and_slope(weights: Floats) -> tuple[float, Floats]:
        probabilities, slope = softmax(design @ weights), penalty * weights
        slope[-1] = 0
        loss = np.vdot(slope, weights) / 2 - np.vdot(aims, np.log(probabilities + 1e-300))
        return float(loss), slope + design.T @ (probabilities * totals - aims)

    return _minimise(loss_and_slope, np.zeros((design.shape[1], aims.shape[1])), 1 / len(design))


def _minimise(function: Callable[[Floats], tuple[float, Floats]], point: Floats, rate: float) -> Floats:
    """L-BFGS, for a convex function. The recent steps, and how the slope changed, stand for its curvature."""
    recent: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED_STEPS)
    value, slope = function(point)
    for _ in range(MAX_STEPS):
        step, shares = -slope, []
        for moved, bent in reversed(recent):
            shares.append(np.vdot(moved, step) / np.vdot(moved, bent))
            step = step - shares[-1] * bent
        step = step * rate
        for moved, bent in recent:
            step = step + (shares.pop() - np.vdot(bent, step) / np.vdot(moved, bent)) * moved
        while (new := function(point + step))[0] > value:
            step = step / 2
        point, gain, bent = point + step, value - new[0], new[1] - slope
        value, slope = new
        if gain <= TOLERANCE * value or np.vdot(step, bent) <= 0:
            break
        recent.append((step, bent))
        rate = float(np.vdot(step, bent) / np.vdot(bent, bent))
    return point
