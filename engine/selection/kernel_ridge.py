"""Kernel ridge regression with the Laplace kernel, which behaves like an infinitely wide ReLU network.

It errs in other places than ordinary networks do. They follow smooth trends and shrug off noise, while it
remembers what is peculiar to a neighbourhood. So the two make a better teacher than either.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.selection.architectures import InputExpansion
from neuroloom.engine.selection.folds import BaseLearner, EncodedFold, FoldData, Predictor
from neuroloom.engine.workers import report_progress

MAX_CENTRES = 4500
"""Solving takes the cube of this in time, and its square in memory."""
RIDGE = 0.03
SHARPNESSES = (1.0, 1.5, 2.0, 3.0)
MAX_COORDINATE = 8.0
BLOCK_ROWS = 192


@dataclass(frozen=True, eq=False)
class KernelSpace:
    """Coordinates for measuring distance, in which rows lie about 1 apart and salient columns count more."""

    expansion: InputExpansion
    scales: Floats
    mean: Floats

    def transform(self, inputs: Floats) -> Floats:
        points = (self.expansion.transform(inputs) - self.mean) * self.scales
        # Further out, float32 could no longer tell the distance between two rows.
        return np.clip(points, -MAX_COORDINATE, MAX_COORDINATE).astype(np.float32)


def make_kernel_space(data: FoldData, expansion: InputExpansion, saliency: Floats) -> KernelSpace:
    """Scales the inputs by their saliency. A column with ramps is measured by them alone, and so by rank."""
    inputs = data.examples.inputs[:: math.ceil(len(data.examples.inputs) / MAX_CENTRES)]
    expansion = replace(expansion, plain=np.setdiff1d(expansion.plain, expansion.ramped))
    origins = np.r_[expansion.plain, expansion.ramped]
    expanded, columns = expansion.transform(inputs), data.columns[origins]
    # The floor keeps a class that few rows have from counting as much as a whole number column.
    variances = np.maximum(np.bincount(columns, expanded.var(axis=0)), 0.5)
    column_saliency = np.sqrt(np.bincount(data.columns, saliency**2)) + 1e-9
    scales = np.sqrt(column_saliency[columns] / variances[columns])
    return KernelSpace(
        expansion, scales / (np.sqrt(2 * (expanded * scales).var(axis=0).sum()) or 1), expanded.mean(axis=0)
    )


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """Returns the squared Euclidean distances, [rows, others]."""
    squares: Floats = rows @ (-2 * others.T)
    squares += np.square(rows).sum(axis=1)[:, np.newaxis]
    squares += np.square(others).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def _laplace_kernel(rows: Floats, others: Floats) -> Floats:
    values = squared_distances(rows, others)
    return np.exp(np.negative(np.sqrt(values, out=values), out=values), out=values)


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """A fitted kernel ridge regression, with attributes named as in scikit-learn."""

    space: KernelSpace
    centres: Floats
    dual_coef: Floats
    intercept: Floats

    def predict(self, inputs: Floats) -> Floats:
        points = self.space.transform(inputs)
        blocks = np.array_split(points, math.ceil(len(points) / BLOCK_ROWS))
        return (
            np.concatenate([_laplace_kernel(block, self.centres) @ self.dual_coef for block in blocks])
            + self.intercept
        )


def fit_kernel_ridge(data: FoldData, space: KernelSpace, rows: Ints) -> KernelRidge:
    """Fits to these rows, or to `MAX_CENTRES` of them."""
    inputs, targets, _ = data.examples.take(np.random.default_rng(data.seed).permutation(rows)[:MAX_CENTRES])
    centres, intercept = space.transform(inputs), targets.mean(axis=0)
    return KernelRidge(space, centres, _solve(centres, (targets - intercept).astype(np.float32)), intercept)


def _solve(centres: Floats, targets: Floats) -> Floats:
    """Returns (kernel + ridge)⁻¹ · targets, by a blocked Cholesky decomposition.

    NumPy's own solver works in float64 on the whole matrix, which takes four times the time and memory.
    """
    lower, blocks, values = np.empty((len(centres),) * 2, np.float32), [], targets.copy()
    for start in range(0, len(centres), BLOCK_ROWS):
        report_progress()
        block = slice(start, start + BLOCK_ROWS)
        panel = _laplace_kernel(centres[start:], centres[block])
        np.fill_diagonal(panel, 1 + RIDGE)
        panel -= lower[start:, :start] @ lower[block, :start].T
        inverse = np.linalg.inv(np.linalg.cholesky(panel[:BLOCK_ROWS]))
        lower[start:, block] = panel @ inverse.T
        values[block] = inverse @ (values[block] - lower[block, :start] @ values[:start])
        blocks.append((block, inverse))
    for block, inverse in reversed(blocks):
        values[block] = inverse.T @ (values[block] - lower[block.stop :, block].T @ values[block.stop :])
    return values


@dataclass(frozen=True, eq=False)
class KernelEstimator:
    """Kernel ridge regression as an `Estimator` of the search."""

    data: FoldData
    expansion: InputExpansion
    saliencies: list[Floats]
    """For each fold, found without its held rows."""

    def fit(self, fold: EncodedFold) -> KernelRidge:
        space = make_kernel_space(self.data, self.expansion, self.saliencies[fold.number])
        return fit_kernel_ridge(self.data, space, fold.training)

    def score(self, fitted: KernelRidge, fold: EncodedFold) -> Floats:
        return fitted.predict(self.data.examples.inputs[fold.held])

    def pool(self, folds: list[Floats]) -> BaseLearner:
        """Joins the folds' predictions, and picks the sharpness that turns them into the best outputs."""
        outputs = {sharpness: self._as_outputs(np.concatenate(folds), sharpness) for sharpness in SHARPNESSES}
        best = min(outputs, key=lambda sharpness: self.data.squared_error(outputs[sharpness]))
        name = f"Kernel regression, on {'ranks' if len(self.expansion.ramped) else 'values'}"
        return BaseLearner(name, outputs[best], partial(self._refit, best))

    def _refit(self, sharpness: float) -> Predictor:
        space = make_kernel_space(self.data, self.expansion, np.mean(self.saliencies, axis=0))
        fitted = fit_kernel_ridge(self.data, space, np.arange(len(self.data.examples.inputs)))
        return partial(self._predict, fitted, sharpness)

    def _predict(self, fitted: KernelRidge, sharpness: float, inputs: Floats) -> Floats:
        return self._as_outputs(fitted.predict(inputs), sharpness)

    def _as_outputs(self, predicted: Floats, sharpness: float) -> Floats:
        """Converts predictions to what output neurons give: for classes, probabilities, balanced if asked."""
        if not self.data.model.is_classifier:
            return predicted
        _, targets, weights = self.data.examples

        def odds(shares: Floats, members: Floats) -> Floats:
            weight = 1.0 if weights is None else (weights @ members + 1e-9) / (members.sum(axis=0) + 1e-9)
            return np.maximum(shares, 1e-3) ** sharpness * weight

        positive = odds(predicted, targets)
        if self.data.loss.fused_activation == "softmax":
            return np.asarray(positive / positive.sum(axis=1, keepdims=True))
        return positive / (positive + odds(1 - predicted, 1 - targets))
