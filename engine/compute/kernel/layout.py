"""The arrays that the kernel works on. They are data, so an edit never calls for another compilation."""

import itertools
import math
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.activations import ACTIVATIONS
from neuroloom.engine.compute.losses import LOSSES, Loss
from neuroloom.engine.compute.plan import Plan

Precision = Literal["float64", "float32"]
Records = NDArray[np.void]
WIDEST_VECTOR = 128
"""In bytes, on any processor."""
TILE_STRIPS = 4
"""A *strip* is as many rows as a vector has lanes. Gradients are summed over a *tile* of strips."""
FIXED, BIAS, WEIGHT = 0, 1, 2


def _record(whole: str, real: str = "") -> np.dtype[np.void]:
    return np.dtype([(name, np.intp) for name in whole.split()] + [(name, float) for name in real.split()])


BLOCK = _record("start stop first_weight first_source source_count input_sources")
"""Slots from start to stop that share their sources, so that their weights form a matrix."""
SHAPE = _record("slots inputs bias_offset softmax_start softmax_stop loss slope_is_by_sum loss_cells")
"""The bias of a slot is at `bias_offset + slot`. The mean loss divides by `loss_cells` for each row."""
RULES = _record(
    "optimiser perceptron batch_size seed last_epoch patience measures_afresh",
    "learning_rate l1 l2 dropout target_loss gradient_tolerance",
)
PROGRESS = _record(
    "updates epoch cursor best_epoch shuffled_epoch recorded interrupted",
    "epoch_loss epoch_gradient best_loss",
)


class Outcome(IntEnum):
    """Why the kernel returned."""

    GOING_ON = 0
    INTERRUPTED = 1
    DIVERGED = 2
    TARGET_LOSS = 3
    NO_MISTAKES = 4
    SMALL_GRADIENT = 5
    NO_GAIN = 6
    EPOCH_LIMIT = 7


class Wiring(NamedTuple):
    shape: Any
    blocks: Records
    slots: NDArray[np.intp]
    """Every slot in order, and then the sources of each block."""
    activations: NDArray[np.intp]
    """For each slot, its place in `ACTIVATIONS`."""
    hidden: NDArray[np.intp]
    outputs: NDArray[np.intp]


class Memory(NamedTuple):
    """What the kernel writes to."""

    parameters: Floats
    """[PARAMETER_ROWS, parameters and padding]"""
    signals: Floats
    """[SIGNAL_ROWS × TILE_STRIPS × slots] vectors."""
    order: NDArray[np.intp]
    """The training rows, shuffled."""
    strip_rows: NDArray[np.intp]
    history: Floats
    """[epochs, 3]: the points that this call adds."""


VALUES, FIRST_MOMENTS, SECOND_MOMENTS, BEST, SOUND, GRADIENT, ROLES = range(7)
PARAMETER_ROWS = ROLES + 1
"""SOUND holds the last values that gave a finite loss, and ROLES is FIXED, BIAS or WEIGHT."""
SUMS, OUTPUTS, SENT, KEEP, TARGETS, BY_OUTPUT, BY_SUM = range(7)
SIGNAL_ROWS = BY_SUM + 1
"""Named as in `passes`."""


def record(dtype: np.dtype[np.void], **values: float) -> Any:
    """A structure that both Python and the kernel can change. Fields that are left out hold 0."""
    made = np.zeros(1, dtype)[0]
    for name, value in values.items():
        made[name] = value
    return made


def make_wiring(plan: Plan, loss: Loss) -> Wiring:
    slot_count = len(plan.neuron_ids)
    slots, blocks = [np.arange(slot_count)], []
    first_source, softmax = slot_count, slice(0, 0)
    activations = np.zeros(slot_count, np.intp)
    for generation in plan.generations:
        start, first_weight, width = generation.slots.start, generation.weights.start, len(generation.sources)
        ends = np.searchsorted(generation.cells, np.arange(1, generation.slots.stop - start) * width)
        columns = np.split(generation.cells % max(width, 1), ends)
        for _, alike in itertools.groupby(columns, key=np.ndarray.tobytes):
            members = list(alike)
            sources, stop = generation.sources[members[0]], start + len(members)
            input_sources = np.searchsorted(sources, plan.input_count)
            blocks.append((start, stop, first_weight, first_source, len(sources), input_sources))
            slots.append(sources.astype(np.intp))
            first_weight += len(members) * len(sources)
            start, first_source = stop, first_source + len(sources)
        for name, run in generation.activations:
            activations[run] = list(ACTIVATIONS).index(name)
            softmax = run if name == "softmax" else softmax
    shape = record(
        SHAPE,
        slots=slot_count,
        inputs=plan.input_count,
        bias_offset=len(plan.links) - plan.input_count,
        softmax_start=softmax.start,
        softmax_stop=softmax.stop,
        loss=LOSSES.index(loss),
        slope_is_by_sum=loss.slope_is_by_sum,
        loss_cells=len(plan.outputs) if loss.mean_over_outputs else 1,
    )
    hidden, outputs = np.array(plan.hidden, np.intp), np.array(plan.outputs, np.intp)
    return Wiring(shape, np.array(blocks, BLOCK), np.concatenate(slots), activations, hidden, outputs)


def make_memory(plan: Plan, precision: Precision, rows: int, epochs: int) -> Memory:
    lanes, count = WIDEST_VECTOR // np.dtype(precision).itemsize, len(plan.trainable)
    # The gradient is added to four places at a time, so three spare ones follow the last.
    parameters = _aligned((PARAMETER_ROWS, math.ceil((count + 3) / lanes) * lanes), precision)
    parameters[ROLES, :count] = plan.trainable * np.where(np.arange(count) < len(plan.links), WEIGHT, BIAS)
    signals = _aligned((SIGNAL_ROWS, TILE_STRIPS * len(plan.neuron_ids) * lanes), precision)
    signals[KEEP] = 1
    return Memory(
        parameters, signals, np.zeros(rows, np.intp), np.zeros(lanes, np.intp), np.zeros((epochs, 3))
    )


def _aligned(shape: tuple[int, int], precision: Precision) -> Floats:
    size = math.prod(shape) * np.dtype(precision).itemsize
    space = np.zeros(size + WIDEST_VECTOR, np.uint8)
    start = -space.ctypes.data % WIDEST_VECTOR
    return space[start : start + size].view(precision).reshape(shape)


def table(values: Floats) -> Floats:
    """The one kind of array that the kernel is compiled to read rows from. It is a copy only if need be."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view


def sample_arguments(precision: Precision) -> tuple[Any, ...]:
    """Empty values of the types that `loop.run` takes."""
    whole, real, rows = np.zeros(0, np.intp), np.zeros((0, 0), precision), table(np.zeros((0, 0)))
    wiring = Wiring(record(SHAPE), np.zeros(0, BLOCK), whole, whole, whole, whole)
    memory = Memory(real, real, whole, whole, np.zeros((0, 0)))
    return wiring, memory, record(RULES), record(PROGRESS), (rows, rows), (rows, rows), 0
