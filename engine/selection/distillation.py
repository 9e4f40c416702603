"""Trains candidates on folds, blends them into an ensemble, and distils that into one network."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.model.model import Examples
from neuroloom.engine.project.training_state import TrainingState
from neuroloom.engine.selection.architectures import InputExpansion, edge_count
from neuroloom.engine.selection.folds import Fold, FoldData, train_batches, train_cosine_annealed
from neuroloom.engine.selection.kernel_ridge import KernelSpace, squared_distances
from neuroloom.engine.selection.pruning import compute_saliency
from neuroloom.engine.workers import report_progress

MANY_ROWS = 1500
TEACHER_RATE = 0.005
BLEND_PARTS = 8


@dataclass(frozen=True, eq=False)
class FoldEnsemble:
    """The folds' networks of one candidate, which answer with their mean."""

    plan: Schedule
    view: InputExpansion
    members: list[Floats]

    def answer(self, inputs: Floats) -> Floats:
        seen = self.view.transform(inputs).astype(np.float32)
        answers = [evaluate(self.plan, member.astype(np.float32), seen) for member in self.members]
        mean: Floats = np.mean(answers, axis=0)
        return mean


class TrainedFold(NamedTuple):
    held: Floats
    """The outputs for the fold's held rows."""
    saliency: Floats
    """How much each input mattered. Like the outputs, these are from before it learned the held rows."""
    parameters: Floats
    """After learning those rows too."""


def train_fold(
    practice: FoldData,
    plan: Schedule,
    view: InputExpansion,
    start: Floats,
    fold: Fold,
    l2: float,
    dropout: float,
) -> TrainedFold:
    every = practice.examples._replace(inputs=view.transform(practice.examples.inputs))
    rows = len(fold.training)
    batch_size, patience = (128, 15) if rows > MANY_ROWS else (32, 40)
    job = practice.make_job(
        plan,
        start,
        every.take(fold.training),
        batch_size=batch_size,
        learning_rate=TEACHER_RATE,
        l2=l2,
        dropout=dropout,
    )
    stops = job.settings.with_changes(patience=patience, epochs=min(400, max(40, 450_000 // rows)))
    state = train_batches(replace(job, settings=stops, validation=every.take(fold.held)), TrainingState())
    best = start if state.best_parameters is None else state.best_parameters
    batches = math.ceil(len(every.inputs) / batch_size) * max(2, state.best_epoch // 5)
    gentle = job.settings.with_changes(learning_rate=TEACHER_RATE / 2)
    return TrainedFold(
        evaluate(plan, best, every.inputs[fold.held]),
        compute_saliency(plan, best, job.training.inputs).neurons[: plan.input_count],
        train_cosine_annealed(replace(job, parameters=best, settings=gentle, training=every), batches),
    )


def squared_error(held: Examples, outputs: Floats) -> float:
    """For classes it is the Brier score, which one confident mistake cannot dominate."""
    with np.errstate(all="ignore"):
        error = np.average(np.square(outputs - held.targets).sum(axis=1), weights=held.weights)
    return float(np.nan_to_num(error, nan=math.inf))


def blend_weights(held: Examples, outputs: list[Floats]) -> list[float]:
    """Each candidate's share. Part after part goes to the one that helps the mixture most."""
    parts, total = [0] * len(outputs), np.zeros_like(held.targets)
    for size in range(1, BLEND_PARTS + 1):
        best = int(np.argmin([squared_error(held, (total + one) / size) for one in outputs]))
        parts[best] += 1
        total += outputs[best]
    return [part / BLEND_PARTS for part in parts]


MAX_EDGES = 4000
MAX_INPUTS = 100
WIDTHS = (1.0, 1.0, 0.7)
SHEET_ROWS = 2500
FAR_SHEETS, NEAR_SHEETS = 8, 18
FLUNG_SHARE, FURTHEST_FLING = 0.3, 6.0
REAL_ROWS = 32_000
"""Fewer real rows are repeated to this many, so that they keep their weight among the made ones."""
EPOCHS, BATCH_SIZE, STUDENT_RATE, L2 = 42, 128, 0.01, 5e-5


class Teacher(NamedTuple):
    weight: float
    predict: Callable[[Floats], Floats]


def student_sizes(view: InputExpansion, outputs: int) -> tuple[int, ...]:
    """The widest layers that the limit on edges allows."""
    choices = [tuple(round(width * share) for share in WIDTHS) for width in range(64, 7, -1)]
    return next((sizes for sizes in choices if edge_count(view, sizes, outputs) <= MAX_EDGES), choices[-1])


def labelling_jobs(
    practice: FoldData, teachers: Sequence[Teacher], space: KernelSpace, view: InputExpansion
) -> tuple[list[Callable[[], Examples]], list[Callable[[], Examples]]]:
    """Jobs that each give some rows with the teachers' answers: those of real rows, and of made ones."""
    inputs = practice.examples.inputs
    real = np.array_split(inputs, math.ceil(len(inputs) / SHEET_ROWS))
    return (
        [partial(_answered, teachers, view, rows) for rows in real],
        [partial(_made_sheet, practice, teachers, space, view, n) for n in range(FAR_SHEETS + NEAR_SHEETS)],
    )


def _answered(teachers: Sequence[Teacher], view: InputExpansion, inputs: Floats) -> Examples:
    report_progress()
    answers = np.sum([teacher.weight * teacher.predict(inputs) for teacher in teachers], axis=0)
    return Examples(view.transform(inputs), answers)


def _made_sheet(
    practice: FoldData, teachers: Sequence[Teacher], space: KernelSpace, view: InputExpansion, number: int
) -> Examples:
    """Each row is a real one that takes some columns from another: from any, or from a neighbour."""
    draws, (inputs, _, weights) = np.random.default_rng([practice.seed, 12, number]), practice.examples
    rows = inputs[
        draws.choice(len(inputs), SHEET_ROWS, p=None if weights is None else weights / weights.sum())
    ]
    is_near = number >= FAR_SHEETS
    if is_near:
        # The nearest among a tenth of the rows is about the tenth nearest of all, and far quicker to find.
        some = inputs[draws.permutation(len(inputs))[: min(SHEET_ROWS, len(inputs) // 10 + 2)]]
        others = some[squared_distances(space.transform(rows), space.transform(some)).argmin(axis=1)]
    else:
        others = inputs[draws.integers(len(inputs), size=SHEET_ROWS)]
    taken = practice.random_column_mask(draws, SHEET_ROWS, 1.0 if is_near else 0.5)
    is_number = np.array([feature.is_scaled for feature in practice.model.features])
    if is_near:
        rows += np.where(is_number, draws.normal(0, 0.5, rows.shape), taken) * (others - rows)
    else:
        rows += taken * (others - rows)
        # Some numbers are flung far out, or the network would be free to answer anything for an outlier.
        is_flung = is_number & (draws.random(rows.shape) < FLUNG_SHARE / max(1, is_number.sum()))
        rows[is_flung] *= draws.uniform(1, FURTHEST_FLING, is_flung.sum())
    return _answered(teachers, view, rows)


def train_student(
    practice: FoldData, plan: Schedule, start: Floats, real: list[Examples], made: list[Examples]
) -> Floats:
    sheets = real * max(1, round(REAL_ROWS / len(practice.examples.inputs))) + made
    rows = Examples(
        np.concatenate([one.inputs for one in sheets]), np.concatenate([one.targets for one in sheets])
    )
    job = practice.make_job(plan, start, rows, batch_size=BATCH_SIZE, learning_rate=STUDENT_RATE, l2=L2)
    return train_cosine_annealed(job, EPOCHS * len(rows.inputs) // BATCH_SIZE, stages=8)
