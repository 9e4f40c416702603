"""Kernel ridge regression with the Laplace kernel, which behaves like an infinitely wide ReLU network.

It errs in other places than ordinary networks do. They follow smooth trends and shrug off noise, while it
remembers what is peculiar to a neighbourhood. So the two make a better teacher than either.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.selection.architectures import InputExpansion
from neuroloom.engine.selection.folds import Fold, FoldData
from neuroloom.engine.workers import report_progress

MAX_CENTRES = 4500
"""Solving takes the cube of this in time, and its square in memory."""
RIDGE = 0.03
SHARPNESSES = (1.0, 1.5, 2.0, 3.0)
FURTHEST = 8.0
ROWS_AT_ONCE = 192


@dataclass(frozen=True, eq=False)
class KernelSpace:
    """Where rows lie for measuring their distance: about 1 apart, and further along columns that matter."""

    view: InputExpansion
    scales: Floats
    middle: Floats

    def transform(self, inputs: Floats) -> Floats:
        # Further out, float32 could no longer tell the distance between two rows.
        return np.clip((self.view.transform(inputs) - self.middle) * self.scales, -FURTHEST, FURTHEST).astype(
            np.float32
        )


def make_kernel_space(practice: FoldData, view: InputExpansion, worths: Floats) -> KernelSpace:
    """A column with ramps is measured by them alone, which is to say by rank."""
    inputs = practice.examples.inputs[:: math.ceil(len(practice.examples.inputs) / MAX_CENTRES)]
    view = replace(view, plain=np.setdiff1d(view.plain, view.ramped))
    behind = np.r_[view.plain, view.ramped]
    seen, columns = view.transform(inputs), practice.columns[behind]
    # The floor keeps a class that few rows have from counting as much as a whole number column.
    spreads = np.maximum(np.bincount(columns, seen.var(axis=0)), 0.5)
    column_worths = np.sqrt(np.bincount(practice.columns, worths**2)) + 1e-9
    scales = np.sqrt(column_worths[columns] / spreads[columns])
    return KernelSpace(
        view, scales / (np.sqrt(2 * (seen * scales).var(axis=0).sum()) or 1), seen.mean(axis=0)
    )


def squared_distances(rows: Floats, others: Floats) -> Floats:
    squares: Floats = rows @ (-2 * others.T)
    squares += np.square(rows).sum(axis=1)[:, np.newaxis]
    squares += np.square(others).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def _likeness(rows: Floats, others: Floats) -> Floats:
    values = squared_distances(rows, others)
    return np.exp(np.negative(np.sqrt(values, out=values), out=values), out=values)


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """Kernel ridge regression: each remembered row pulls the answer by its likeness to the row in hand."""

    space: KernelSpace
    centres: Floats
    dual_coef: Floats
    intercept: Floats

    def predict(self, inputs: Floats) -> Floats:
        placed = self.space.transform(inputs)
        pieces = np.array_split(placed, math.ceil(len(placed) / ROWS_AT_ONCE))
        return (
            np.concatenate([_likeness(piece, self.centres) @ self.dual_coef for piece in pieces])
            + self.intercept
        )


def fit_kernel_ridge(practice: FoldData, space: KernelSpace, rows: Ints) -> KernelRidge:
    inputs, targets, _ = practice.examples.take(
        np.random.default_rng(practice.seed).permutation(rows)[:MAX_CENTRES]
    )
    centres, base = space.transform(inputs), targets.mean(axis=0)
    return KernelRidge(space, centres, _solve(centres, (targets - base).astype(np.float32)), base)


def _solve(centres: Floats, wanted: Floats) -> Floats:
    """(likeness + ridge)⁻¹ · wanted, by Cholesky's method in blocks.

    NumPy's own solver works in float64 on the whole matrix, which takes four times the time and memory.
    """
    lower, blocks, values = np.empty((len(centres),) * 2, np.float32), [], wanted.copy()
    for start in range(0, len(centres), ROWS_AT_ONCE):
        report_progress()
        here = slice(start, start + ROWS_AT_ONCE)
        panel = _likeness(centres[start:], centres[here])
        np.fill_diagonal(panel, 1 + RIDGE)
        panel -= lower[start:, :start] @ lower[here, :start].T
        inverse = np.linalg.inv(np.linalg.cholesky(panel[:ROWS_AT_ONCE]))
        lower[start:, here] = panel @ inverse.T
        values[here] = inverse @ (values[here] - lower[here, :start] @ values[:start])
        blocks.append((here, inverse))
    for here, inverse in reversed(blocks):
        values[here] = inverse.T @ (values[here] - lower[here.stop :, here].T @ values[here.stop :])
    return values


def predict_fold(practice: FoldData, view: InputExpansion, worths: Floats, fold: Fold) -> Floats:
    memory = fit_kernel_ridge(practice, make_kernel_space(practice, view, worths), fold.training)
    return memory.predict(practice.examples.inputs[fold.held])


def fit_predictor(
    practice: FoldData, view: InputExpansion, worths: Floats, sharpness: float
) -> Callable[[Floats], Floats]:
    """The answering function of a memory of every row."""
    memory = fit_kernel_ridge(
        practice, make_kernel_space(practice, view, worths), np.arange(len(practice.examples.inputs))
    )
    return partial(_recall, practice, memory, sharpness)


def _recall(practice: FoldData, memory: KernelRidge, sharpness: float, inputs: Floats) -> Floats:
    return as_outputs(practice, sharpness, memory.predict(inputs))


def as_outputs(practice: FoldData, sharpness: float, answers: Floats) -> Floats:
    """A memory's answers as output neurons give them: for classes, probabilities, balanced if need be."""
    if not practice.model.is_classifier:
        return answers
    _, targets, weights = practice.examples

    def odds(shares: Floats, members: Floats) -> Floats:
        weight = 1.0 if weights is None else (weights @ members + 1e-9) / (members.sum(axis=0) + 1e-9)
        return np.maximum(shares, 1e-3) ** sharpness * weight

    yes = odds(answers, targets)
    if practice.loss.fused_activation == "softmax":
        return np.asarray(yes / yes.sum(axis=1, keepdims=True))
    return yes / (yes + odds(1 - answers, 1 - targets))
