"""Batches, epochs and the stopping rules."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute import draws
from neuroloom.engine.compute.kernel import layout, strips
from neuroloom.engine.compute.kernel.lanes import (
    NO,
    OPTIONS,
    VECTOR_BYTES,
    ZERO,
    Lanes,
    compiled,
    lanewise,
    maximum,
    maximum_across,
    numbers,
    spread,
    vectors,
)
from neuroloom.engine.compute.kernel.layout import Memory, Outcome, Wiring
from neuroloom.engine.compute.kernel.tracing import one_of
from neuroloom.engine.compute.optimisers import OPTIMISERS
from neuroloom.engine.compute.passes import penalty_slope

LARGEST_LOSS = 1e30
LARGEST_PARAMETER = 1e15
LEAST_GAIN = 1e-4
"""The share by which the validation loss must fall to count as a gain."""
Rows = tuple[Floats, Floats]
"""Inputs and targets."""

for _function in (draws.mix, draws.uniform, draws.shuffle, draws.dropout_factor):
    register_jitable(**OPTIONS)(_function)


def run(
    wiring: Wiring, memory: Memory, rules: Any, progress: Any, training: Rows, validation: Rows, batches: int
) -> int:
    """Trains for this many batches, or until there is a reason to stop. Returns an `Outcome`.

    With no batches at all, it records the present losses instead.
    """
    rows, measuring = len(training[0]), batches == 0
    while batches or measuring:
        if not measuring:
            sound = _train_batch(wiring, memory, rules, progress, training)
            if progress.interrupted:
                return Outcome.INTERRUPTED.value
            if not sound:
                return Outcome.DIVERGED.value
            batches -= 1
            if progress.cursor < rows:
                continue
        # Even where the batches' mean stands for the loss, one row shows that the last step was sound.
        afresh = rules.measures_afresh or measuring
        measured = _mean_loss(wiring, memory, rules, progress, training, rows if afresh else 1)
        training_loss = measured if afresh else progress.epoch_loss / rows
        validation_loss = _mean_loss(wiring, memory, rules, progress, validation, len(validation[0]))
        if progress.interrupted:
            return Outcome.INTERRUPTED.value
        finite = math.isfinite(measured) and (math.isfinite(validation_loss) or not len(validation[0]))
        if not (finite and training_loss < LARGEST_LOSS):
            return Outcome.DIVERGED.value
        point = numbers(memory.history, 3 * progress.recorded)
        point[0], point[1], point[2] = progress.epoch + (not measuring), training_loss, validation_loss
        progress.recorded += 1
        if measuring:
            break
        outcome = _finish_epoch(memory.parameters, rules, progress, training_loss, validation_loss)
        if outcome != Outcome.GOING_ON:
            return outcome.value
    return Outcome.GOING_ON.value


@compiled
def _train_batch(wiring: Wiring, memory: Memory, rules: Any, progress: Any, training: Rows) -> bool:
    """Returns whether the parameters are still sound."""
    start, lanes = progress.cursor, VECTOR_BYTES // memory.signals.itemsize
    stop = min(start + rules.batch_size, len(memory.order))
    shuffled = stop - start < len(memory.order)
    if shuffled and progress.shuffled_epoch != progress.epoch:
        draws.shuffle(memory.order, rules.seed, progress.epoch)
        progress.shuffled_epoch = progress.epoch
    filled = ZERO
    for position in range(start, stop, lanes):
        strip = strips.strip_at(wiring, memory.signals, filled)
        if rules.dropout:
            strips.draw_dropout(wiring, memory.signals, rules.seed, progress.epoch, position, rules.dropout)
        progress.epoch_loss += _run_strip(wiring, memory, strip, training, position, stop, shuffled)
        strips.backward(wiring, memory.parameters, strip, stop - start, rules.perceptron)
        filled += 1
        if filled == layout.TILE_STRIPS or position + lanes >= stop:
            strips.add_gradient(wiring, memory, filled)
            filled = ZERO
            if progress.interrupted:
                return False
    progress.cursor = stop
    return _update(memory.parameters, rules, progress)


@compiled
def _run_strip(
    wiring: Wiring, memory: Memory, strip: strips.Strip, examples: Rows, start: int, stop: int, shuffled: bool
) -> Any:
    """The forward pass for the rows from `start` on. Returns the sum of their losses."""
    rows, order = numbers(memory.strip_rows, 0), numbers(memory.order, 0)
    for lane in range(VECTOR_BYTES // memory.signals.itemsize):
        position = min(start + lane, stop - 1)
        rows[lane] = order[position] if shuffled else position
    strips.load(strip, examples[0], examples[1], rows, stop - start)
    strips.forward(wiring, memory.parameters, strip)
    return strips.summed_loss(wiring, strip)


@compiled
def _mean_loss(wiring: Wiring, memory: Memory, rules: Any, progress: Any, examples: Rows, rows: int) -> float:
    """Over the first rows, without dropout. NaN if there are none."""
    strip, total = strips.strip_at(wiring, memory.signals, ZERO), 0.0
    if rules.dropout:
        for slot in range(wiring.shape.slots):
            strip.keep[slot] = spread(1, strip.keep[slot])
    for position in range(0, rows, VECTOR_BYTES // memory.signals.itemsize):
        total += _run_strip(wiring, memory, strip, examples, position, rows, NO)
        if progress.interrupted:
            break
    return total / rows


@lanewise
def _step(rules: Any, t: int, role: Lanes, w: Lanes, slope: Lanes, m: Lanes, v: Lanes) -> Any:
    """The new w, m and v, the size of the gradient, and a size that is past all limits after divergence."""
    optimiser, rate, l1, l2 = rules
    free = role > layout.FIXED
    g = np.where(free, slope + np.where(role > layout.BIAS, penalty_slope(w, l1, l2), 0), 0)
    direction, m, v = one_of([each.update for each in OPTIMISERS.values()], optimiser, g, m, v, t)
    w = np.where(free, w - rate * direction, w)
    # Moments that fade away would linger as subnormal numbers, which some processors are very slow with.
    faded = 1e4 * np.finfo(w.dtype).tiny
    m, v = np.where(np.abs(m) < faded, 0, m), np.where(v < faded, 0, v)
    return w, m, v, np.abs(g), np.where(free, np.abs(w) + 0 * v, 0)


@compiled
def _row(parameters: Floats, row: int) -> Any:
    return vectors(parameters, row * (parameters.strides[0] // VECTOR_BYTES))


@compiled
def _update(parameters: Floats, rules: Any, progress: Any) -> bool:
    """Takes the optimiser's step, and clears the gradient. Returns whether the parameters are still sound."""
    progress.updates += 1
    chosen, t = (rules.optimiser, rules.learning_rate, rules.l1, rules.l2), progress.updates
    values, gradient = _row(parameters, layout.VALUES), _row(parameters, layout.GRADIENT)
    first, second = _row(parameters, layout.FIRST_MOMENTS), _row(parameters, layout.SECOND_MOMENTS)
    roles = _row(parameters, layout.ROLES)
    zero = steepest = largest = spread(0, values[0])
    for at in range(parameters.strides[0] // VECTOR_BYTES):
        values[at], first[at], second[at], slope, size = _step(
            chosen, t, roles[at], values[at], gradient[at], first[at], second[at]
        )
        gradient[at], steepest, largest = zero, maximum(steepest, slope), maximum(largest, size)
    progress.epoch_gradient = max(progress.epoch_gradient, maximum_across(steepest))
    return bool(maximum_across(largest) < LARGEST_PARAMETER)


@compiled
def _keep_values(parameters: Floats, row: int) -> None:
    values, kept = _row(parameters, layout.VALUES), _row(parameters, row)
    for at in range(parameters.strides[0] // VECTOR_BYTES):
        kept[at] = values[at]


@compiled
def _finish_epoch(
    parameters: Floats, rules: Any, progress: Any, training_loss: float, validation_loss: float
) -> Outcome:
    settled = progress.epoch_gradient < rules.gradient_tolerance
    progress.epoch += 1
    progress.cursor, progress.epoch_loss, progress.epoch_gradient = 0, 0.0, 0.0
    _keep_values(parameters, layout.SOUND)
    if validation_loss < progress.best_loss * (1 - LEAST_GAIN):
        progress.best_loss, progress.best_epoch = validation_loss, progress.epoch
        _keep_values(parameters, layout.BEST)
    if rules.target_loss and training_loss <= rules.target_loss:
        return Outcome.TARGET_LOSS
    if settled:
        return Outcome.NO_MISTAKES if rules.perceptron and training_loss == 0 else Outcome.SMALL_GRADIENT
    if not math.isnan(validation_loss) and 0 < rules.patience <= progress.epoch - progress.best_epoch:
        return Outcome.NO_GAIN
    return Outcome.EPOCH_LIMIT if progress.epoch >= rules.last_epoch else Outcome.GOING_ON
