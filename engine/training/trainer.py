"""The training loop, which can be stopped after any batch."""

import math
from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute import passes
from neuroloom.engine.compute.optimisers import OPTIMISERS
from neuroloom.engine.training.job import Examples, Job
from neuroloom.engine.training.state import Stop, TrainingState

EXACT_LOSS_ROWS = 1000
"""Up to this many rows, the training loss is measured after the epoch; beyond, it is the batches' mean."""
LARGEST_LOSS = 1e30
LARGEST_PARAMETER = 1e15
LEAST_GAIN = 1e-4
"""The share by which the validation loss must fall to count as a gain."""


class Trainer:
    """Goes on from `state`. The result is the same however the batches are grouped into calls."""

    def __init__(self, job: Job, state: TrainingState) -> None:
        self.job = job
        self._rows = len(job.training.inputs)
        online = job.settings.optimizer == "perceptron"
        self.batch_size = 1 if online else min(job.settings.batch_size or self._rows, self._rows)
        self._blas = ThreadpoolController()
        self._shuffled: tuple[int, Ints] | None = None
        self._last_finite = job.parameters
        state = state.without_best() if state.stop else state
        moments = np.zeros((2, len(job.parameters))) if state.moments is None else state.moments
        cursor = state.cursor if state.cursor < self._rows else 0
        self.state = replace(state, parameters=job.parameters, moments=moments, cursor=cursor)
        if not len(state.history.points):
            self._record(self._loss(job.training), self._loss(job.validation))

    @property
    def batches_per_epoch(self) -> int:
        return math.ceil(self._rows / self.batch_size)

    @property
    def batches_left_in_epoch(self) -> int:
        return math.ceil((self._rows - self.state.cursor) / self.batch_size)

    def advance(self, batches: int) -> None:
        """Runs this many batches, or fewer if a stopping rule applies."""
        # Sums differ with the number of BLAS threads, and so would the weights.
        with self._blas.limit(limits=1), np.errstate(all="ignore"):
            for _ in range(batches):
                if self.state.stop:
                    return
                self._train_batch()
                if self.state.cursor == self._rows:
                    self._finish_epoch()

    def _train_batch(self) -> None:
        state, plan, settings = self.state, self.job.plan, self.job.settings
        assert state.parameters is not None and state.moments is not None
        rows = self._order()[state.cursor : state.cursor + self.batch_size]
        inputs, targets = self.job.training.inputs[rows], self.job.training.targets[rows]
        keep = self._dropout(len(rows))
        signals = passes.forward(plan, state.parameters, inputs, keep)
        if settings.optimizer == "perceptron":
            gradient = passes.perceptron_correction(plan, signals, targets)
        else:
            gradient = passes.backward(plan, state.parameters, signals, self.job.loss, targets, keep)
            gradient += passes.penalty_gradient(plan, state.parameters, settings.l1, settings.l2)
        gradient = np.where(plan.trainable, gradient, 0)
        update = OPTIMISERS[settings.optimizer].update
        direction, *moments = update(gradient, state.moments[0], state.moments[1], state.updates + 1)
        parameters = state.parameters - settings.learning_rate * direction
        if not np.abs(parameters).max() < LARGEST_PARAMETER:
            self._diverge()
            return
        self.state = replace(
            state,
            parameters=parameters,
            moments=np.array(moments),
            updates=state.updates + 1,
            cursor=state.cursor + len(rows),
            epoch_loss=state.epoch_loss
            + passes.loss_value(plan, signals, self.job.loss, targets) * len(rows),
            epoch_gradient=max(state.epoch_gradient, float(np.abs(gradient).max())),
        )

    def _order(self) -> Ints:
        epoch = self.state.epoch
        if self._shuffled is None or self._shuffled[0] != epoch:
            self._shuffled = (
                epoch,
                np.random.default_rng([self.job.settings.seed, 2, epoch]).permutation(self._rows),
            )
        return self._shuffled[1]

    def _dropout(self, rows: int) -> Floats | None:
        settings, plan = self.job.settings, self.job.plan
        if not settings.dropout:
            return None
        draws = np.random.default_rng([settings.seed, 3, self.state.epoch, self.state.cursor])
        keep = np.ones((rows, len(plan.neuron_ids)))
        keep[:, plan.hidden] = (draws.random((rows, len(plan.hidden))) >= settings.dropout) / (
            1 - settings.dropout
        )
        return keep

    def _finish_epoch(self) -> None:
        state, settings = self.state, self.job.settings
        exact = self._rows <= EXACT_LOSS_ROWS or settings.optimizer == "perceptron"
        training_loss = self._loss(self.job.training) if exact else state.epoch_loss / self._rows
        validation_loss = self._loss(self.job.validation)
        validates = len(self.job.validation.inputs) > 0
        if not training_loss < LARGEST_LOSS or (validates and not math.isfinite(validation_loss)):
            self._diverge()
            return
        assert state.parameters is not None
        self._last_finite, gradient = state.parameters, state.epoch_gradient
        state = replace(state, epoch=state.epoch + 1, cursor=0, epoch_loss=0.0, epoch_gradient=0.0)
        if validation_loss < state.best_loss * (1 - LEAST_GAIN):
            state = replace(
                state, best_parameters=state.parameters, best_loss=validation_loss, best_epoch=state.epoch
            )
        if settings.target_loss and training_loss <= settings.target_loss:
            state = replace(state, stop=Stop.TARGET_LOSS)
        elif gradient < settings.gradient_tolerance:
            state = replace(
                state, stop=Stop.NO_MISTAKES if settings.optimizer == "perceptron" else Stop.SMALL_GRADIENT
            )
        elif validates and 0 < settings.patience <= state.epoch - state.best_epoch:
            state = replace(
                state, stop=Stop.NO_GAIN, parameters=state.best_parameters, moments=None, updates=0
            )
        elif state.epoch - state.run_start >= settings.epochs:
            state = replace(state, stop=Stop.EPOCH_LIMIT)
        self.state = state
        self._record(training_loss, validation_loss)

    def _diverge(self) -> None:
        fresh = replace(self.state.without_arrays(), cursor=0, epoch_loss=0.0, epoch_gradient=0.0)
        self.state = replace(fresh, parameters=self._last_finite, stop=Stop.DIVERGED)

    def _loss(self, examples: Examples) -> float:
        assert self.state.parameters is not None
        if not len(examples.inputs):
            return math.nan
        with np.errstate(all="ignore"):
            return passes.mean_loss(self.job.plan, self.state.parameters, self.job.loss, *examples)

    def _record(self, training_loss: float, validation_loss: float) -> None:
        if math.isfinite(training_loss):
            point = np.array([[self.state.epoch, training_loss, validation_loss]])
            self.state = replace(self.state, history=self.state.history.extended(point))
