"""The steps of a batch, each as tasks that any thread may take.

A task writes only to places of its own, and does the same sums whichever thread takes it. So the result
does not depend on the number of threads.
"""

from typing import Any, cast

import numpy as np

from neuroloom.engine.compute.kernel import atomics, layout, strips
from neuroloom.engine.compute.kernel.lanes import (
    Lanes,
    Pointer,
    broadcast,
    compiled,
    inlined,
    lane_count,
    lanewise,
    no_inline,
    numbers,
    reduce_max,
    reduce_sum,
    vectors,
)
from neuroloom.engine.compute.kernel.layout import DELTA_STEP, KernelArgs, SharedBuffers
from neuroloom.engine.compute.kernel.products import add_weight_gradients, transpose
from neuroloom.engine.compute.kernel.tracing import multiply_add, switch_on
from neuroloom.engine.compute.passes import penalty_derivative
from neuroloom.engine.functions.optimisers import OPTIMISERS

LEARN, MEASURE_TRAINING, MEASURE_VALIDATION, GRADIENT, UPDATE = (cast(int, kind) for kind in np.arange(5))
"""The first three have a task for each strip of a tile, and the others for each parcel of blocks.

GRADIENT adds up a tile's gradient. UPDATE does the same for a batch's last tile, and then takes the step.

They are NumPy numbers for the same reason as `lanes.ZERO`.
"""
CACHED_ROWS = 4096
"""The rows of a longer table come from memory, and are asked for a strip ahead."""
PATIENCE = 400_000
"""How often a waiting thread looks before it naps: for a few tasks' time."""


@inlined
def run_stage(work: KernelArgs, kind: int, tasks: int) -> None:
    """Sets a stage going, takes part in it, and waits until all its tasks are done."""
    stage, done = work.memory.stage, work.memory.tasks
    stage.kind, stage.tasks = kind, tasks
    if stage.threads > 1:
        done[0] = 0
        for task in range(tasks):
            atomics.exchange(numbers(done, 1 + task), 1)
    _take_tasks(work)
    looks = 0
    while stage.threads > 1 and atomics.read(done) < tasks:
        looks = _wait(stage, looks)


@inlined
def run_worker(work: KernelArgs) -> None:
    """Takes what tasks it can until the leader's call is over. The leader never counts on it."""
    stage, looks = work.memory.stage, 0
    while stage.call == work.scratch.call:
        if atomics.read(work.memory.tasks) < stage.tasks and _take_tasks(work):
            looks = 0
        looks = _wait(stage, looks)


@compiled
def _wait(stage: Any, looks: int) -> int:
    if looks > PATIENCE:
        atomics.sleep_briefly(stage.nap)
    return looks + 1


@compiled
def _take_tasks(work: KernelArgs) -> int:
    """Each thread starts at its own share, so that it tends to find the same numbers in its cache."""
    no_inline()
    stage, done, taken = work.memory.stage, work.memory.tasks, 0
    tasks, alone = stage.tasks, stage.threads == 1 and not work.scratch.thread
    first = 0 if alone else tasks * work.scratch.thread // stage.threads % max(1, tasks)
    for turn in range(first, first + tasks):
        task = turn if turn < tasks else turn - tasks
        waiting = numbers(done, 1 + task)
        if alone or (atomics.read(waiting) and atomics.exchange(waiting, 0)):
            if stage.kind < GRADIENT:
                _run_strip(work, task)
            else:
                parcel = work.wiring.chunks[task]
                for number in range(parcel.first_block, parcel.last_block + 1):
                    _add_gradient(work, work.wiring.blocks[number])
                if stage.kind == UPDATE:
                    _update(work, task)
            taken += 1
    if taken and not alone:
        atomics.add(done, taken)
    return taken


@compiled
def _run_strip(work: KernelArgs, task: int) -> None:
    """Its result is the sum of its rows' losses. Learning leaves their signals and δ in the tile."""
    wiring, memory, rules, stage = work.wiring, work.memory, work.rules, work.memory.stage
    strip, lanes, learns = strips.strip_view(work.scratch), lane_count(memory.sent), stage.kind == LEARN
    position, rows = stage.start + task * lanes, work.scratch.rows
    for lane in range(lanes):
        place = min(position + lane, stage.stop - 1)
        rows[lane] = memory.order[place] if stage.shuffled else place
    examples = work.validation if stage.kind == MEASURE_VALIDATION else work.training
    sent, row_step = numbers(memory.sent, task * lanes * memory.row_step), memory.row_step
    row_weights = strips.load_rows(wiring.shape, strip, examples, rows, stage.stop - position, sent, row_step)
    if stage.shuffled and examples.size > CACHED_ROWS:
        for place in range(position + lanes, min(position + 2 * lanes, examples.size)):
            strips.prefetch_row(wiring.shape, examples, memory.order[place])
    if rules.dropout:
        rate = rules.dropout if learns else 0.0
        strips.draw_dropout(wiring, strip, rules.seed, work.progress.epoch, position, rate)
    wants_loss = not (learns and rules.measures_afresh)
    strips.forward(wiring, memory.parameters, strip, wants_loss)
    memory.results[2 * task] = strips.summed_loss(wiring, strip, row_weights) if wants_loss else 0.0
    if learns:
        strips.backward(wiring, memory.parameters, strip, row_weights, stage.batch_rows, rules)
        for slot in range(wiring.shape.inputs // lanes * lanes, wiring.shape.source_stop, lanes):
            transpose(numbers(strip.sent, slot * lanes), lanes, numbers(sent, slot), row_step)
        for slot in range(wiring.shape.inputs, wiring.shape.slots):
            vectors(numbers(memory.deltas, slot * DELTA_STEP), task)[0] = strip.grad_z[slot]


@compiled
def parameter_row(memory: SharedBuffers, row: int) -> Pointer:
    return numbers(memory.parameters, row * memory.parameter_step)


@compiled
def _add_gradient(work: KernelArgs, block: Any) -> None:
    """Adds what a tile's rows contribute to ∂L/∂parameters."""
    memory, rows = work.memory, work.memory.stage.stop - work.memory.stage.start
    gradient = parameter_row(memory, layout.GRADIENT)
    add_weight_gradients(
        numbers(gradient, block.first_weight),
        numbers(memory.parameters, block.first_weight),
        block.stop - block.start,
        block.source_count,
        numbers(memory.deltas, block.start * DELTA_STEP),
        numbers(memory.sent, block.first_source),
        memory.row_step,
        rows,
    )
    if block.opens:
        for slot in range(block.start, block.stop):
            deltas = vectors(numbers(memory.deltas, slot * DELTA_STEP), 0)
            total = deltas[0]
            for number in range(1, strip_count(memory, rows)):
                total = total + deltas[number]
            gradient[block.first_bias + slot - block.start] += reduce_sum(total)


@compiled
def strip_count(memory: SharedBuffers, rows: int) -> int:
    lanes: int = lane_count(memory.sent)
    return (rows + lanes - 1) // lanes


@lanewise
def _step(rules: Any, t: int, role: Lanes, w: Lanes, slope: Lanes, m: Lanes, v: Lanes, sizes: Any) -> Any:
    """The new w, m and v, the steepest gradient so far, and a sum that shows divergence."""
    (optimiser, rate, l1, l2, penalised), (steepest, squares) = rules, sizes
    free = role > layout.FIXED
    cost_slopes = [
        lambda: slope,
        lambda: slope + np.where(role > layout.BIAS, penalty_derivative(w, l1, l2), 0),
    ]
    g = np.where(free, switch_on(cost_slopes, penalised), 0)
    direction, m, v = switch_on([each.update for each in OPTIMISERS.values()], optimiser, g, m, v, t)
    moved = np.where(free, w - rate * direction, 0)
    # Moments that fade away would linger as subnormal numbers, which some processors are very slow with.
    faded = 1e4 * np.finfo(w.dtype).tiny
    m, v = np.where(np.abs(m) < faded, 0, m), np.where(v < faded, 0, v)
    steepest = np.where(np.abs(g) > steepest, np.abs(g), steepest)
    return np.where(free, moved, w), m, v, steepest, multiply_add(moved, moved, multiply_add(v, 0, squares))


@compiled
def _update(work: KernelArgs, task: int) -> None:
    """Takes the optimiser's step, and clears the gradient."""
    memory, rules, start = work.memory, work.rules, work.wiring.chunks[task].start
    chosen = rules.optimiser, rules.learning_rate, rules.l1, rules.l2, np.intp(rules.l1 + rules.l2 > 0)
    values, gradient = _part(memory, layout.VALUES, start), _part(memory, layout.GRADIENT, start)
    first, second = _part(memory, layout.FIRST_MOMENTS, start), _part(memory, layout.SECOND_MOMENTS, start)
    roles, t = _part(memory, layout.ROLES, start), work.progress.updates
    zero = steepest = squares = broadcast(0, values[0])
    for at in range(strip_count(memory, work.wiring.chunks[task].size)):
        values[at], first[at], second[at], steepest, squares = _step(
            chosen, t, roles[at], values[at], gradient[at], first[at], second[at], (steepest, squares)
        )
        gradient[at] = zero
    result = numbers(memory.results, 2 * task)
    result[0], result[1] = reduce_max(steepest), reduce_sum(squares)


@compiled
def _part(memory: SharedBuffers, row: int, start: int) -> Pointer:
    return vectors(numbers(parameter_row(memory, row), start), 0)
