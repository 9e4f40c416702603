"""Batches, epochs and the stopping rules."""

import math

from numba.extending import register_jitable

from neuroloom.engine.compute import rng
from neuroloom.engine.compute.kernel import layout, stages, strips
from neuroloom.engine.compute.kernel.lanes import (
    JIT_OPTIONS,
    as_pointers,
    compiled,
    inlined,
    numbers,
    vectors,
)
from neuroloom.engine.compute.kernel.layout import TILE_ROWS, KernelArgs, KernelStatus

LARGEST_LOSS = 1e30
LARGEST_SQUARES = 1e30
"""For the sum of the parameters' squares."""
LEAST_GAIN = 1e-4
"""The share by which the validation loss must fall to count as a gain."""

for _function in (rng.splitmix64, rng.uniform, rng.shuffle, rng.dropout_factor):
    register_jitable(**JIT_OPTIONS)(_function)


def run(arrays: KernelArgs, batches: int) -> int:
    """Trains for this many batches, or until there is a reason to stop. Returns an `KernelStatus`.

    With no batches at all, it records the present losses instead.
    """
    work = as_pointers(arrays)
    rules, progress = work.rules, work.progress
    if work.scratch.thread:
        stages.run_worker(work)
        return KernelStatus.RUNNING.value
    rows, measuring = work.training.size, batches == 0
    while batches or measuring:
        if not measuring:
            sound = _train_batch(work)
            if progress.interrupted:
                return KernelStatus.INTERRUPTED.value
            if not sound:
                return KernelStatus.DIVERGED.value
            batches -= 1
            if progress.cursor < rows:
                continue
        # Even where the batches' mean stands for the loss, one row shows that the last step was sound.
        afresh = rules.measures_afresh or measuring
        measured = _mean_loss(work, stages.MEASURE_TRAINING, rows if afresh else 1)
        training_loss = measured if afresh else progress.epoch_loss / strips.divisor(work.wiring, rows)
        validation_loss = _mean_loss(work, stages.MEASURE_VALIDATION, work.validation.size)
        if progress.interrupted:
            return KernelStatus.INTERRUPTED.value
        finite = math.isfinite(measured) and (math.isfinite(validation_loss) or not work.validation.size)
        if not (finite and training_loss < LARGEST_LOSS):
            return KernelStatus.DIVERGED.value
        point = numbers(work.memory.history, 3 * progress.recorded)
        point[0], point[1], point[2] = progress.epoch + (not measuring), training_loss, validation_loss
        progress.recorded += 1
        if measuring:
            break
        outcome = _finish_epoch(work, training_loss, validation_loss)
        if outcome != KernelStatus.RUNNING:
            return outcome.value
    return KernelStatus.RUNNING.value


@inlined
def _train_batch(work: KernelArgs) -> bool:
    """Returns whether the parameters are still sound."""
    memory, rules, progress, stage = work.memory, work.rules, work.progress, work.memory.stage
    start, stop = progress.cursor, min(progress.cursor + rules.batch_size, work.training.size)
    stage.batch_rows, stage.shuffled = stop - start, rules.shuffles != 0 and stop - start < work.training.size
    if stage.shuffled and progress.shuffled_epoch != progress.epoch:
        rng.shuffle(memory.order, work.training.size, rules.seed, progress.epoch)
        progress.shuffled_epoch = progress.epoch
    for position in range(start, stop, TILE_ROWS):
        progress.epoch_loss += _run_tile(work, stages.LEARN, position, stop)
        if progress.interrupted:
            return False
        is_last = stage.stop == stop
        progress.updates += is_last
        stages.run_stage(work, stages.UPDATE if is_last else stages.GRADIENT, len(work.wiring.chunks))
    progress.cursor, squares = stop, 0.0
    for task in range(stage.tasks):
        result = numbers(memory.results, 2 * task)
        progress.epoch_gradient, squares = max(progress.epoch_gradient, result[0]), squares + result[1]
    return squares < LARGEST_SQUARES


@inlined
def _run_tile(work: KernelArgs, kind: int, start: int, stop: int) -> float:
    """For the rows from `start` on. Returns the sum of their losses."""
    stage, total = work.memory.stage, 0.0
    stage.start, stage.stop = start, min(start + TILE_ROWS, stop)
    stages.run_stage(work, kind, stages.strip_count(work.memory, stage.stop - start))
    for task in range(stage.tasks):
        total += work.memory.results[2 * task]
    return total


@inlined
def _mean_loss(work: KernelArgs, kind: int, rows: int) -> float:
    """Over the first rows, without dropout. NaN if there are none."""
    work.memory.stage.shuffled, total = False, 0.0
    for position in range(0, rows, TILE_ROWS):
        total += _run_tile(work, kind, position, rows)
        if work.progress.interrupted:
            break
    return total / strips.divisor(work.wiring, rows)


@compiled
def _keep_values(work: KernelArgs, row: int) -> None:
    values, kept = vectors(work.memory.parameters, 0), vectors(stages.parameter_row(work.memory, row), 0)
    for at in range(stages.strip_count(work.memory, work.wiring.shape.parameters)):
        kept[at] = values[at]


@compiled
def _finish_epoch(work: KernelArgs, training_loss: float, validation_loss: float) -> KernelStatus:
    rules, progress = work.rules, work.progress
    settled = progress.epoch_gradient < rules.gradient_tolerance
    progress.epoch += 1
    progress.cursor, progress.epoch_loss, progress.epoch_gradient = 0, 0.0, 0.0
    _keep_values(work, layout.LAST_FINITE)
    if validation_loss < progress.best_loss * (1 - LEAST_GAIN):
        progress.best_loss, progress.best_epoch = validation_loss, progress.epoch
        _keep_values(work, layout.BEST)
    if rules.target_loss and training_loss <= rules.target_loss:
        return KernelStatus.TARGET_LOSS
    if settled:
        return (
            KernelStatus.NO_MISTAKES
            if rules.perceptron and training_loss == 0
            else KernelStatus.SMALL_GRADIENT
        )
    if not math.isnan(validation_loss) and 0 < rules.patience <= progress.epoch - progress.best_epoch:
        return KernelStatus.NO_GAIN
    return KernelStatus.EPOCH_LIMIT if progress.epoch >= rules.last_epoch else KernelStatus.RUNNING
