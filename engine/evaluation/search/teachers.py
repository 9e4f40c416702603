"""Cross-validating a candidate network, and blending candidates into one teacher."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.compute.plan import Schedule
from neuroloom.engine.evaluation.search.practice import Fold, FoldData, train_batches, train_cosine_annealed
from neuroloom.engine.evaluation.search.pruning import compute_saliency
from neuroloom.engine.evaluation.search.shapes import InputExpansion
from neuroloom.engine.model.examples import Examples
from neuroloom.engine.project.state import TrainingState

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
