"""What both searches practise on: the rows that are not for testing, encoded once and dealt into folds."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.data import splits
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.losses import LOSSES, Loss
from neuroloom.engine.model.metrics import Metric, default_metric
from neuroloom.engine.model.model import Examples, Model, encode_examples, true_values
from neuroloom.engine.project.problems import project_loss
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import MAX_COUNT, Settings
from neuroloom.engine.project.training_state import TrainingState
from neuroloom.engine.training import fit
from neuroloom.engine.training.trainer import Trainer, TrainingJob
from neuroloom.engine.workers import report_progress

N_FOLDS = 5
MIN_ROWS = 2 * (N_FOLDS + 1)
ENOUGH_HELD_ROWS = 1500
"""Once the folds have held out this many rows, another one would add little."""
MAX_ROWS = 150_000
MAX_CELLS = 12_000_000
WORK_BETWEEN_CHECKPOINTS = 200_000_000


class Fold(NamedTuple):
    """Places among the practice rows."""

    training: Ints
    held: Ints


@dataclass(frozen=True, eq=False)
class FoldData:
    """It holds no table, so that it is light to send to another machine."""

    model: Model
    loss_number: int
    """Its place in `LOSSES`, since formulas cannot be pickled."""
    metric: Metric
    seed: int
    examples: Examples
    is_training: Bools
    """Which rows are training rows, not validation rows."""
    folds: list[Fold]
    actual: list[Floats]
    """The answers of the held rows, fold after fold."""

    @property
    def loss(self) -> Loss:
        return LOSSES[self.loss_number]

    @cached_property
    def columns(self) -> Ints:
        """For each input, the number of the column that it reads."""
        return np.unique([feature.terms[0].column for feature in self.model.features], return_inverse=True)[1]

    @cached_property
    def held(self) -> Examples:
        return self.examples.take(np.concatenate([fold.held for fold in self.folds]))

    def random_column_mask(self, draws: np.random.Generator, rows: int, most: float) -> Bools:
        """[rows, inputs]: for each row, the inputs of a random share of the columns, up to `most`."""
        chosen = draws.random((rows, self.columns.max() + 1)) < draws.uniform(0, most, (rows, 1))
        return chosen[:, self.columns]

    def score(self, outputs: Floats) -> float | None:
        """From the output neurons' values for the held rows."""
        with np.errstate(all="ignore"):
            return self.metric.compute(
                self.model, [head.decode(outputs) for head in self.model.heads], self.actual
            )

    def make_job(self, plan: Schedule, parameters: Floats, rows: Examples, **settings: float) -> TrainingJob:
        """Adam on these rows, with no rule to stop it unless one is given."""
        endless = Settings(seed=self.seed, epochs=MAX_COUNT, patience=0, gradient_tolerance=0.0)
        return TrainingJob(
            plan, parameters, self.loss, endless.with_changes(**settings), rows, rows.take(slice(0))
        )


def subsample(dataset: Dataset, inputs: int, seed: int) -> Dataset:
    """Without its test rows, and with no more of the others than bounded time and memory allow."""
    rows, most = dataset.non_test_rows(), min(MAX_ROWS, MAX_CELLS // max(1, inputs))
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"{dataset.table.name} has {len(rows)} rows besides the test rows, "
            f"and cross-validation needs {MIN_ROWS}."
        )
    rows = np.random.default_rng([seed, 11]).permutation(rows)[:most]
    parts = np.full_like(dataset.parts, Subset.UNUSED)
    parts[rows] = dataset.parts[rows]
    return replace(dataset, parts=parts)


def make_fold_data(project: Project) -> FoldData:
    """For a project that is ready to train."""
    model, loss, settings = fit.training_model(project), project_loss(project), project.settings
    assert loss is not None
    dataset = subsample(project.dataset, len(model.features), settings.seed)
    rows, folds = dataset.non_test_rows(), list[Fold]()
    # From the last, which by time is the one most like the future.
    for held in reversed(_held_rows(dataset, settings.seed)):
        if sum(len(fold.held) for fold in folds) < ENOUGH_HELD_ROWS:
            training = splits.fold_dataset(dataset, held, 0.0, settings.seed).rows(Subset.TRAINING)
            folds.append(Fold(np.searchsorted(rows, training), np.searchsorted(rows, held)))
    with np.errstate(all="ignore"):
        encoded = encode_examples(model, dataset, rows, settings.balance)
    if not np.isfinite(encoded.inputs).all():
        raise InputError(f"{dataset.table.name} holds values that are too large to work with.")
    actual = true_values(model, dataset, rows[np.concatenate([fold.held for fold in folds])])
    is_training = dataset.parts[rows] == Subset.TRAINING
    measure = default_metric(project.dataset)
    return FoldData(model, LOSSES.index(loss), measure, settings.seed, encoded, is_training, folds, actual)


def _held_rows(dataset: Dataset, seed: int) -> list[Ints]:
    """Few groups or times allow only as many folds."""
    for folds in range(N_FOLDS, 2, -1):
        try:
            return splits.make_folds(dataset, folds, seed)
        except InputError:
            continue
    return splits.make_folds(dataset, 2, seed)


def train_batches(job: TrainingJob, state: TrainingState, batches: int = MAX_COUNT) -> TrainingState:
    """For this many batches, or until a rule stops it."""
    trainer = Trainer(job, state, precision="float32")
    stretch = max(1, WORK_BETWEEN_CHECKPOINTS // trainer.batch_work)
    while batches > 0 and not trainer.state.stop:
        report_progress()
        trainer.advance(min(stretch, batches))
        batches -= stretch
    return trainer.state


def train_cosine_annealed(job: TrainingJob, batches: int, stages: int = 4) -> Floats:
    """The parameters after this many batches, over which the rate falls to nearly 0 along a cosine."""
    state, rate = TrainingState(), job.settings.learning_rate
    for stage in range(stages):
        share = (1 + math.cos(math.pi * (stage + 0.5) / stages)) / 2
        job = replace(job, settings=job.settings.with_changes(learning_rate=rate * share))
        state = train_batches(job, state, math.ceil(batches / stages))
        assert state.parameters is not None
        job = replace(job, parameters=state.parameters)
    return job.parameters
