"""The arrays that the kernel works on. They are data, so an edit never calls for another compilation."""

import math
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.schedule import Generation, Schedule
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.functions.losses import LOSSES, Loss

Precision = Literal["float64", "float32"]
Records = NDArray[np.void]
Indices = NDArray[np.intp]
MAX_VECTOR_BYTES, MAX_LANES = 128, 32
"""In bytes and in numbers, on any processor."""
TILE_ROWS = 128
"""A *strip* is as many rows as a vector has lanes. Gradients are summed over a *tile* of strips."""
GRAD_Z_STRIDE = TILE_ROWS + MAX_LANES
"""Steps of a power of two would crowd into a few places of the processor's cache."""
BLOCK_NEURONS, BLOCK_SOURCES, MAX_SOURCE_GAP = 30, 256, 16
"""So many neurons' and sources' signals fit in the first-level cache."""
CHUNK_SIZE = 1024
"""The fewest parameters that are worth a task of their own."""
FIXED, BIAS, WEIGHT = 0, 1, 2


def _record(whole: str, real: str = "") -> np.dtype[np.void]:
    return np.dtype([(name, np.intp) for name in whole.split()] + [(name, float) for name in real.split()])


BLOCK = _record("start stop first_source source_count first_weight first_bias activation is_first is_last")
"""A matrix of weights from a run of slots to the slots from start to stop. A missing edge is a fixed 0.

Neurons with many or scattered sources have several blocks, of which the first opens and the last closes.
The one that opens has the biases.
"""
CHUNK = _record("first_block last_block start size")
"""Blocks whose gradient one task adds up, and where their parameters lie."""
SHAPE = _record(
    "slots inputs hidden outputs parameters source_stop softmax_start softmax_stop "
    "loss gives_grad_z loss_divisor mean_over_rows"
)
"""A row's loss is divided by `loss_divisor`."""
SETTINGS = _record(
    "optimiser is_perceptron perceptron_rule batch_size shuffle seed last_epoch patience exact_loss",
    "learning_rate l1 l2 dropout target_loss gradient_tolerance",
)
PROGRESS = _record(
    "updates epoch cursor best_epoch shuffled_epoch history_length interrupted",
    "epoch_loss epoch_gradient best_loss",
)
STAGE = _record("kind tasks start stop batch_rows shuffled threads call_id sleep_function")
"""What the threads are at. Helpers stay while `call` does, and `nap` is the address of a C function."""


class KernelStatus(IntEnum):
    """Why the kernel returned."""

    RUNNING = 0
    INTERRUPTED = 1
    DIVERGED = 2
    TARGET_LOSS = 3
    NO_MISTAKES = 4
    SMALL_GRADIENT = 5
    NO_GAIN = 6
    EPOCH_LIMIT = 7


class BlockLayout(NamedTuple):
    shape: Any
    blocks: Records
    chunks: Records
    hidden: Indices
    outputs: Indices


class SharedBuffers(NamedTuple):
    """What the kernel writes to, and all its threads share."""

    parameters: Floats
    """[PARAMETER_ROWS, every block's weights and biases]"""
    sent: Floats
    """[TILE_ROWS, slots and padding]"""
    grad_z: Floats
    """[slots, GRAD_Z_STRIDE]"""
    order: Indices
    """The training rows, shuffled."""
    history: Floats
    """[epochs, 3]: the points that this call adds."""
    stage: Any
    tasks: Indices
    """How many of the stage's tasks are done, and then 1 for each that is still to be taken."""
    results: Floats
    """[tasks, 2]"""
    parameter_stride: int
    row_stride: int
    """The widths of `parameters` and `sent`."""


class ThreadBuffers(NamedTuple):
    """What one thread has to itself."""

    signals: Floats
    """[SIGNAL_ROWS, slots and padding] vectors."""
    rows: Indices
    """The row in each lane."""
    signal_stride: int
    thread: int
    """0 leads, and the others help."""
    call_id: int


class KernelRows(NamedTuple):
    inputs: Floats
    targets: Floats
    weights: Floats
    is_weighted: bool
    size: int


class KernelArgs(NamedTuple):
    """All that one thread of the kernel works with. In there, the arrays are flat pointers."""

    network: BlockLayout
    shared: SharedBuffers
    settings: Any
    progress: Any
    training: KernelRows
    validation: KernelRows
    scratch: ThreadBuffers


VALUES, FIRST_MOMENTS, SECOND_MOMENTS, BEST, LAST_FINITE, GRADIENT, ROLES = range(7)
PARAMETER_ROWS = ROLES + 1
"""SOUND holds the last values that gave a finite loss, and ROLES is FIXED, BIAS or WEIGHT."""
SUMS, OUTPUTS, SENT, KEEP, TARGETS, GRAD_A, GRAD_Z = range(7)
SIGNAL_ROWS = GRAD_Z + 1
"""Named as in `passes`."""


def make_record(dtype: np.dtype[np.void], **values: float) -> Any:
    """A structure that both Python and the kernel can change. Fields that are left out hold 0."""
    made = np.zeros(1, dtype)[0]
    for name, value in values.items():
        made[name] = value
    return made


def make_block_layout(schedule: Schedule, loss: Loss) -> tuple[BlockLayout, Ints]:
    """Also gives the place of each of the plan's parameters among the kernel's."""
    blocks, chunks, places = [], [], np.zeros(len(schedule.trainable), np.intp)
    bias_places = places[len(schedule.links) :]
    start = size = first_block = 0
    pieces = [piece for generation in schedule.generations for piece in _split_into_blocks(generation)]
    for number, (neurons, kind, run, edges, cells, is_first, is_last) in enumerate(pieces):
        first_weight = start + size
        first_bias = first_weight + len(neurons) * len(run)
        places[edges] = first_weight + cells
        if is_first:
            bias_places[np.array(neurons) - schedule.input_count] = first_bias + np.arange(len(neurons))
        ranges = neurons.start, neurons.stop, run.start, len(run)
        blocks.append((*ranges, first_weight, first_bias, kind, is_first, is_last))
        size += len(neurons) * (len(run) + is_first)
        if size >= CHUNK_SIZE or number == len(pieces) - 1:
            chunks.append((first_block, number, start, size))
            # Vectors are read and written whole, so a spare one keeps them from another thread's.
            start, size, first_block = start + (math.ceil(size / MAX_LANES) + 1) * MAX_LANES, 0, number + 1
    joint = [slot for slot, name in enumerate(schedule.activations) if ACTIVATIONS[name].is_joint]
    shape = make_record(
        SHAPE,
        slots=len(schedule.neuron_ids),
        inputs=schedule.input_count,
        hidden=len(schedule.hidden),
        outputs=len(schedule.outputs),
        parameters=start,
        source_stop=max(first + count for _, _, first, count, *_ in blocks),
        softmax_start=min(joint, default=0),
        softmax_stop=max(joint, default=-1) + 1,
        loss=LOSSES.index(loss),
        gives_grad_z=loss.slope_is_by_sum,
        loss_divisor=loss.divisor(1, len(schedule.outputs)),
        mean_over_rows=loss.mean_over_rows,
    )
    hidden, outputs = np.array(schedule.hidden, np.intp), np.array(schedule.outputs, np.intp)
    return BlockLayout(shape, np.array(blocks, BLOCK), np.array(chunks, CHUNK), hidden, outputs), places


class _Block(NamedTuple):
    """A block, before it has a place."""

    neurons: range
    activation: int
    sources: range
    edges: Ints
    cells: Ints
    """Where each edge lies in the block."""
    is_first: bool
    is_last: bool


def _split_into_blocks(generation: Generation) -> list[_Block]:
    """Those that read the same sources come together, while these are in the cache."""
    rows, columns = np.divmod(generation.cells, max(1, len(generation.sources)))
    targets, sources, pieces = generation.slots.start + rows, generation.sources[columns], []
    for name, slots in generation.activations:
        for start in range(slots.start, slots.stop, BLOCK_NEURONS):
            neurons = range(start, min(start + BLOCK_NEURONS, slots.stop))
            feeding = np.arange(*np.searchsorted(targets, [start, neurons.stop]))
            runs, kind = _source_runs(sources[feeding]), list(ACTIVATIONS).index(name)
            for run in runs:
                edges = feeding[(sources[feeding] >= run.start) & (sources[feeding] < run.stop)]
                cells = (targets[edges] - start) * len(run) + sources[edges] - run.start
                ends = run is runs[0], run is runs[-1]
                pieces.append(_Block(neurons, kind, run, generation.weights.start + edges, cells, *ends))
    return sorted(pieces, key=lambda piece: piece.sources.start)


def _source_runs(sources: Ints) -> list[range]:
    """Runs of slots that hold all these and few others. There is always one, if only for the biases."""
    used, runs = np.unique(sources), []
    for near in np.split(used, np.flatnonzero(np.diff(used) > MAX_SOURCE_GAP) + 1):
        span = range(near[0], near[-1] + 1) if len(near) else range(0)
        runs += [span[at : at + BLOCK_SOURCES] for at in range(0, len(span), BLOCK_SOURCES)]
    return runs or [range(0)]


def make_shared_buffers(network: BlockLayout, precision: Precision, rows: int, epochs: int) -> SharedBuffers:
    slots, lanes = int(network.shape["slots"]), MAX_VECTOR_BYTES // np.dtype(precision).itemsize
    width = int(network.shape["parameters"])
    row_stride = (math.ceil(slots / lanes) + 1 | 1) * lanes
    tasks = max(TILE_ROWS, len(network.chunks))
    return SharedBuffers(
        aligned_zeros((PARAMETER_ROWS, width), precision),
        aligned_zeros((TILE_ROWS, row_stride), precision),
        aligned_zeros((slots, GRAD_Z_STRIDE), precision),
        np.zeros(rows, np.intp),
        np.zeros((epochs, 3)),
        make_record(STAGE, threads=1),
        np.zeros(1 + tasks, np.intp),
        np.zeros((tasks, 2)),
        width,
        row_stride,
    )


def make_thread_buffers(shared: SharedBuffers, thread: int = 0) -> ThreadBuffers:
    lanes = MAX_VECTOR_BYTES // shared.sent.itemsize
    signals = aligned_zeros((SIGNAL_ROWS, (shared.row_stride + 1) * lanes), shared.sent.dtype)
    signals[KEEP] = 1
    return ThreadBuffers(
        signals, np.zeros(lanes, np.intp), signals.shape[1], thread, int(shared.stage["call_id"])
    )


def aligned_zeros(shape: tuple[int, int], precision: Any) -> Floats:
    size = math.prod(shape) * np.dtype(precision).itemsize
    space = np.zeros(size + MAX_VECTOR_BYTES, np.uint8)
    start = -space.ctypes.data % MAX_VECTOR_BYTES
    array: Floats = space[start : start + size].view(precision).reshape(shape)
    return array


def make_rows(inputs: Floats, targets: Floats, weights: Floats | None) -> KernelRows:
    def table(values: Floats) -> Floats:
        """The one kind of array that the kernel is compiled for. It is a copy only if need be."""
        view = np.ascontiguousarray(values, np.float64).reshape(-1)
        view.flags.writeable = False
        return view

    column = table(np.empty(0) if weights is None else weights)
    return KernelRows(table(inputs), table(targets), column, weights is not None, len(inputs))


def example_args(precision: Precision) -> KernelArgs:
    """Empty values of the types that the kernel takes."""
    whole, rows = np.zeros(0, np.intp), make_rows(np.zeros(0), np.zeros(0), None)
    network = BlockLayout(make_record(SHAPE), np.zeros(0, BLOCK), np.zeros(0, CHUNK), whole, whole)
    shared = make_shared_buffers(network, precision, 0, 0)
    return KernelArgs(
        network, shared, make_record(SETTINGS), make_record(PROGRESS), rows, rows, make_thread_buffers(shared)
    )
