"""One step of training in plain NumPy and float64: the reference that the kernel is tested against."""

from dataclasses import replace

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute import passes, rng
from neuroloom.engine.functions.optimisers import OPTIMISERS
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.project.training_state import TrainingState
from neuroloom.engine.training.trainer import TrainingJob


def epoch_order(settings: Settings, rows: int, epoch: int) -> Ints:
    order = np.arange(rows)
    if settings.shuffle:
        with np.errstate(over="ignore"):
            rng.shuffle(order, rows, settings.seed, epoch)
    return order


def next_batch_rows(job: TrainingJob, state: TrainingState) -> Ints:
    """The training rows of the next batch. A batch of all rows needs no shuffle."""
    rows = len(job.training.inputs)
    order = (
        epoch_order(job.settings, rows, state.epoch)
        if state.cursor or job.batch_size < rows
        else np.arange(rows)
    )
    return order[state.cursor : state.cursor + job.batch_size]


def next_dropout_mask(job: TrainingJob, state: TrainingState, rows: int) -> Floats:
    """The next batch's factor for every neuron's output, [rows, slots]. Only hidden ones are dropped."""
    plan, settings = job.schedule, job.settings
    positions = state.cursor + np.arange(rows)[:, np.newaxis]
    keep = np.ones((rows, len(plan.neuron_ids)))
    with np.errstate(over="ignore"):
        keep[:, plan.hidden] = rng.dropout_factor(
            settings.seed, state.epoch, plan.hidden, positions, settings.dropout
        )
    return keep


def reference_step(job: TrainingJob, state: TrainingState) -> TrainingState:
    """Forward, backward and update, for the next batch. No loss is recorded, and no stopping rule applies."""
    plan, settings, parameters = job.schedule, job.settings, state.parameters
    assert parameters is not None and state.moments is not None
    rows = next_batch_rows(job, state)
    inputs, targets, row_weights = job.training.take(rows)
    keep = next_dropout_mask(job, state, len(rows))

    signals = passes.forward(plan, parameters, inputs, keep)
    if job.perceptron_rule:
        gradient = passes.perceptron_correction(plan, signals, job.perceptron_rule, targets)
    else:
        gradient = passes.backward(plan, parameters, signals, job.loss, targets, keep, row_weights)
        gradient += passes.penalty_gradient(plan, parameters, settings.l1, settings.l2)

    update, updates = OPTIMISERS[settings.optimizer].update, state.updates + 1
    direction, *moments = update(gradient * plan.trainable, state.moments[0], state.moments[1], updates)
    parameters = np.where(plan.trainable, parameters - settings.learning_rate * direction, parameters)

    finished, cursor = divmod(state.cursor + len(rows), len(job.training.inputs))
    state = replace(state, parameters=parameters, moments=np.array(moments), updates=updates)
    return replace(state, epoch=state.epoch + finished, cursor=cursor)
