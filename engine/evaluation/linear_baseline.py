"""The baseline for hidden neurons: least squares or logistic regression on the model's own inputs."""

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

ROW_LIMITS = (2000, 50_000)
MAX_CELLS = 2_000_000
"""Rows × inputs to fit on. So simple a model gains little from more."""
MAX_STEPS, HISTORY_SIZE, TOLERANCE = 200, 10, 1e-8


@dataclass(frozen=True, eq=False)
class LinearBaseline:
    weights: list[Floats]
    """For each head, [inputs + 1, classes or 1] on the encoded inputs, with the bias last."""

    def predict(self, model: Model, cells: ColumnArrays) -> list[Floats]:
        """Returns predictions in the shape that `Model.predict` gives."""
        rows = len(next(iter(cells.values())))
        sums = [np.empty((rows, weights.shape[1])) for weights in self.weights]
        with np.errstate(all="ignore"):
            for chunk in chunks(model.schedule, rows):
                inputs = model.encode(take_rows(cells, chunk))
                for values, weights in zip(sums, self.weights, strict=True):
                    values[chunk] = inputs @ weights[:-1] + weights[-1]
            return [softmax(values) if values.shape[1] > 1 else values for values in sums]


def fit_linear_baseline(model: Model, dataset: Dataset, balance: bool = False) -> LinearBaseline | None:
    """Fits a linear model to the training rows. Returns None where the inputs overflow."""
    max_rows = int(np.clip(MAX_CELLS // len(model.features), *ROW_LIMITS))
    rows = np.random.default_rng(0).permutation(dataset.rows(Subset.TRAINING))[:max_rows]
    with np.errstate(all="ignore"):
        inputs, _, row_weights = encode_examples(model, dataset, rows, balance)
        center, scale = inputs.mean(axis=0), inputs.std(axis=0)
    if not np.isfinite(scale).all():
        return None
    # Binary inputs stay as they are, or the penalty would go easy on rare ones.
    scale[(scale < 1e-12 * np.abs(center)) | np.isin(inputs, (0, 1)).all(axis=0)] = 1
    design, fitted = np.column_stack([(inputs - center) / scale, np.ones(len(rows))]), []
    for head, actual in zip(model.heads, true_values(model, dataset, rows), strict=True):
        targets = one_hot_targets(head.target, actual)
        if head.target.classes:
            weights = _logistic(design, targets if row_weights is None else targets * row_weights[:, None])
        else:
            weights = _least_squares(design, targets)
        slopes = weights[:-1] / scale[:, None]
        fitted.append(np.vstack([slopes, weights[-1] - center @ slopes]))
    return LinearBaseline(fitted)


def _least_squares(design: Floats, targets: Floats) -> Floats:
    rows, width = design.shape
    if rows > 2 * width:
        return np.linalg.solve(design.T @ design + 1e-9 * np.eye(width), design.T @ targets)
    # So few rows would be overfitted, so this is ridge regression, in its dual form.
    inputs, mean = design[:, :-1], targets.mean(axis=0)
    return np.vstack([inputs.T @ np.linalg.solve(inputs @ inputs.T + np.eye(rows), targets - mean), mean])


def _logistic(design: Floats, targets: Floats) -> Floats:
    """Fits softmax regression with scikit-learn's default penalty, where two classes share their weights."""
    totals, penalty = targets.sum(axis=1, keepdims=True), 2.0 if targets.shape[1] == 2 else 1.0

    def loss_and_grad(weights: Floats) -> tuple[float, Floats]:
        probabilities, grad = softmax(design @ weights), penalty * weights
        grad[-1] = 0
        loss = np.vdot(grad, weights) / 2 - np.vdot(targets, np.log(probabilities + 1e-300))
        return float(loss), grad + design.T @ (probabilities * totals - targets)

    return _lbfgs(loss_and_grad, np.zeros((design.shape[1], targets.shape[1])), 1 / len(design))


def _lbfgs(function: Callable[[Floats], tuple[float, Floats]], point: Floats, rate: float) -> Floats:
    """Minimises a convex function, given with its gradient, by L-BFGS with a backtracking line search."""
    history: deque[tuple[Floats, Floats]] = deque(maxlen=HISTORY_SIZE)
    value, grad = function(point)
    for _ in range(MAX_STEPS):
        step, alphas = -grad, []
        for past_step, grad_change in reversed(history):
            alphas.append(np.vdot(past_step, step) / np.vdot(past_step, grad_change))
            step = step - alphas[-1] * grad_change
        step = step * rate
        for past_step, grad_change in history:
            beta = np.vdot(grad_change, step) / np.vdot(past_step, grad_change)
            step = step + (alphas.pop() - beta) * past_step
        while (new := function(point + step))[0] > value:
            step = step / 2
        point, gain, grad_change = point + step, value - new[0], new[1] - grad
        value, grad = new
        if gain <= TOLERANCE * value or np.vdot(step, grad_change) <= 0:
            break
        history.append((step, grad_change))
        rate = float(np.vdot(step, grad_change) / np.vdot(grad_change, grad_change))
    return point
