"""`passes` for one strip of rows. Each neuron's sum, output and δ is one vector, with a lane for each row."""

from typing import Any, NamedTuple

import numpy as np

from neuroloom.engine.compute import rng
from neuroloom.engine.compute.kernel import layout
from neuroloom.engine.compute.kernel.intrinsics import (
    ONE,
    ZERO,
    Lanes,
    Pointer,
    broadcast,
    compiled,
    halves,
    lane_count,
    lanewise,
    load,
    maximum,
    prefetch,
    reduce_sum,
    scalar_ptr,
    store,
    vector_ptr,
)
from neuroloom.engine.compute.kernel.layout import BlockLayout, KernelRows, ThreadBuffers
from neuroloom.engine.compute.kernel.matmul import add_matmul, transpose
from neuroloom.engine.compute.kernel.tracing import Traced, switch_on
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.functions.losses import LOSSES, SOFTMAX_CROSS_ENTROPY
from neuroloom.engine.functions.optimisers import PERCEPTRON_RULES

# Softmax looks across neurons, which lanes cannot. It goes through as an identity, and is then seen to apart.
_ELEMENTWISE = [ACTIVATIONS["identity"] if each.is_joint else each for each in ACTIVATIONS.values()]
# These take what `_softmax` leaves in place of the sums, log a, and outputs already multiplied by Σy.
_FROM_LOGS = SOFTMAX_CROSS_ENTROPY._replace(value=lambda logs, a, y: -y * logs, grad=lambda logs, a, y: a - y)
_LOSSES = [_FROM_LOGS if loss is SOFTMAX_CROSS_ENTROPY else loss for loss in LOSSES]
_SOFTMAX_LOSS = LOSSES.index(SOFTMAX_CROSS_ENTROPY)


class StripSignals(NamedTuple):
    """Each points to a vector for every slot."""

    sums: Pointer
    outputs: Pointer
    sent: Pointer
    keep: Pointer
    targets: Pointer
    """In the outputs' stored order. NaN, a don't-care, also fills the lanes that have no row."""
    grad_a: Pointer
    grad_z: Pointer


@compiled
def strip_view(scratch: ThreadBuffers) -> StripSignals:
    signals, step = scratch.signals, scratch.signal_stride // lane_count(scratch.signals)
    return StripSignals(
        vector_ptr(signals, layout.SUMS * step),
        vector_ptr(signals, layout.OUTPUTS * step),
        vector_ptr(signals, layout.SENT * step),
        vector_ptr(signals, layout.KEEP * step),
        vector_ptr(signals, layout.TARGETS * step),
        vector_ptr(signals, layout.GRAD_A * step),
        vector_ptr(signals, layout.GRAD_Z * step),
    )


@lanewise
def _activate(kind: Any, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Two neurons at once, since each step of a formula such as tanh's has to wait for the one before."""
    both = first.shuffled(range(2 * len(first)), second).value
    z = Traced(first.builder, both.type, both)
    return halves(switch_on([activation.apply for activation in _ELEMENTWISE], z.new(kind.value), z))


@lanewise
def _activation_backward(kind: int, z: Lanes, a: Lanes, gradient: Lanes) -> Lanes:
    return switch_on([activation.backward for activation in _ELEMENTWISE], kind, z, a, gradient)


@lanewise
def _mask_nan_targets(y: Lanes, cells: Lanes) -> Lanes:
    return np.where(np.isnan(y), 0, cells)


@lanewise
def _loss_value(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _mask_nan_targets(y, switch_on([loss.value for loss in _LOSSES], kind, z, a, y))


@lanewise
def _loss_grad(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _mask_nan_targets(y, switch_on([loss.grad for loss in _LOSSES], kind, z, a, y))


@lanewise
def _perceptron_error(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _mask_nan_targets(y, switch_on([rule.error for rule in PERCEPTRON_RULES], kind, z, a, y))


@lanewise
def _exp(x: Lanes) -> Lanes:
    return np.exp(x)


@lanewise
def _log(x: Lanes) -> Lanes:
    return np.log(x)


@compiled
def forward(network: BlockLayout, parameters: Pointer, strip: StripSignals, needs_loss: bool) -> None:
    """Goes on from the inputs in `strip.sent`."""
    for index in range(len(network.blocks)):
        block = network.blocks[index]
        start, stop = block.start, block.stop
        if block.is_first:
            biases = scalar_ptr(parameters, block.first_bias - start)
            for slot in range(start, stop):
                strip.sums[slot] = broadcast(biases[slot], strip.sums[0])
        add_matmul(
            vector_ptr(strip.sums, start),
            stop - start,
            vector_ptr(strip.sent, block.first_source),
            block.source_count,
            scalar_ptr(parameters, block.first_weight),
            block.source_count,
            ONE,
        )
        if block.is_last:
            for slot in range(start, stop, 2):
                other = min(slot + 1, stop - 1)
                a, b = _activate(block.activation, strip.sums[slot], strip.sums[other])
                strip.outputs[slot], strip.sent[slot] = a, a * strip.keep[slot]
                strip.outputs[other], strip.sent[other] = b, b * strip.keep[other]
    if network.shape.softmax_stop:
        _softmax(strip, network.shape.softmax_start, network.shape.softmax_stop, needs_loss)


@compiled
def _softmax(strip: StripSignals, start: int, stop: int, needs_logs: bool) -> None:
    top = strip.sums[start]
    for slot in range(start + 1, stop):
        top = maximum(top, strip.sums[slot])
    total = broadcast(0, top)
    for slot in range(start, stop):
        strip.outputs[slot] = _exp(strip.sums[slot] - top)
        total = total + strip.outputs[slot]
    share, log_total = broadcast(1, top) / total, _log(total) if needs_logs else top
    for slot in range(start, stop):
        strip.outputs[slot] = strip.outputs[slot] * share
        strip.sums[slot] = strip.sums[slot] - top - log_total


@compiled
def summed_loss(network: BlockLayout, strip: StripSignals, row_weights: Lanes) -> Any:
    total = broadcast(0, strip.sums[0])
    for index in range(network.shape.outputs):
        slot = network.outputs[index]
        total = total + _loss_value(
            network.shape.loss, strip.sums[slot], strip.outputs[slot], strip.targets[index]
        )
    return reduce_sum(total * row_weights) / network.shape.loss_divisor


@compiled
def divisor(network: BlockLayout, rows: int) -> int:
    """Of the sum of so many rows' losses."""
    return rows if network.shape.mean_over_rows or not rows else 1


@compiled
def backward(
    network: BlockLayout,
    parameters: Pointer,
    strip: StripSignals,
    row_weights: Lanes,
    batch_rows: int,
    settings: Any,
) -> None:
    """Leaves every δ in `strip.by_sum`. For the perceptron rule, that is the error at the outputs alone."""
    shape, zero = network.shape, broadcast(0, strip.sums[0])
    for slot in range(shape.inputs, shape.slots):
        strip.grad_a[slot] = strip.grad_z[slot] = zero
    if settings.is_perceptron:
        for index in range(network.shape.outputs):
            slot, target = network.outputs[index], strip.targets[index]
            strip.grad_z[slot] = _perceptron_error(
                settings.perceptron_rule, strip.sums[slot], strip.outputs[slot], target
            )
        return
    _loss_backward(network, strip, row_weights * (1 / (divisor(network, batch_rows) * shape.loss_divisor)))
    for index in range(len(network.blocks) - 1, -1, -1):
        block = network.blocks[index]
        if block.is_last:
            for slot in range(block.start, block.stop):
                by_output = strip.grad_a[slot] * strip.keep[slot]
                strip.grad_z[slot] = strip.grad_z[slot] + _activation_backward(
                    block.activation, strip.sums[slot], strip.outputs[slot], by_output
                )
        inputs = max(0, shape.inputs - block.first_source)  # Nothing is passed back to them.
        add_matmul(
            vector_ptr(strip.grad_a, block.first_source + inputs),
            block.source_count - inputs,
            vector_ptr(strip.grad_z, block.start),
            block.stop - block.start,
            scalar_ptr(parameters, block.first_weight + inputs),
            ONE,
            block.source_count,
        )


@compiled
def _loss_backward(network: BlockLayout, strip: StripSignals, share: Lanes) -> None:
    shape, zero = network.shape, broadcast(0, strip.sums[0])
    mass = broadcast(1, zero)
    if shape.loss == _SOFTMAX_LOSS:
        mass = zero
        for index in range(network.shape.outputs):
            # A softmax output whose target is a don't-care still moves the others.
            strip.targets[index] = _mask_nan_targets(strip.targets[index], strip.targets[index])
            mass = mass + strip.targets[index]
    slopes = strip.grad_z if shape.gives_grad_z else strip.grad_a
    for index in range(network.shape.outputs):
        slot = network.outputs[index]
        slope = _loss_grad(shape.loss, strip.sums[slot], strip.outputs[slot] * mass, strip.targets[index])
        slopes[slot] = slope * share
    if shape.loss != _SOFTMAX_LOSS:
        mean = zero
        for slot in range(shape.softmax_start, shape.softmax_stop):
            mean = mean + strip.grad_a[slot] * strip.outputs[slot]
        for slot in range(shape.softmax_start, shape.softmax_stop):
            strip.grad_a[slot] = strip.outputs[slot] * (strip.grad_a[slot] - mean)


@lanewise
def _gather(like: Lanes, table: Pointer, rows: Pointer, columns: Any, column: Any) -> Lanes:
    """table[rows[lane], column] in every lane."""
    builder, lanes = like.builder, like.value
    for lane in map(column.value.type, range(len(like))):
        row = builder.load(builder.gep(rows.value, [lane]))
        cell = builder.load(
            builder.gep(table.value, [builder.add(builder.mul(row, columns.value), column.value)])
        )
        lanes = builder.insert_element(lanes, builder.fptrunc(cell, like.vector.element), lane)
    return like.new(lanes)


@lanewise
def _first_lanes(count: int, lanes: Lanes) -> Lanes:
    return np.where(lanes.lane_indices() < count, lanes, np.nan)


@compiled
def load_rows(
    shape: Any,
    strip: StripSignals,
    examples: KernelRows,
    rows: Pointer,
    count: int,
    tile: Pointer,
    row_stride: int,
) -> Lanes:
    """Takes in `count` rows, and returns their weights. `rows` names one for every lane all the same.

    Inputs that fill whole vectors go by way of the tile, which needs them row by row anyway.
    """
    like, lanes, inputs, outputs = strip.sums[0], lane_count(tile), shape.inputs, shape.outputs
    whole = inputs // lanes * lanes
    for lane in range(lanes if whole else 0):
        for column in range(0, whole, lanes):
            store(load(like, examples.inputs, rows[lane] * inputs + column), tile, lane * row_stride + column)
    for column in range(0, whole, lanes):
        transpose(scalar_ptr(tile, column), row_stride, scalar_ptr(strip.sent, column * lanes), lanes)
    for column in range(whole, inputs):
        strip.sent[column] = _gather(like, examples.inputs, rows, inputs, column)
    for column in range(outputs):
        strip.targets[column] = _first_lanes(count, _gather(like, examples.targets, rows, outputs, column))
    return _gather(like, examples.weights, rows, ONE, ZERO) if examples.is_weighted else broadcast(1, like)


@compiled
def prefetch_row(shape: Any, examples: KernelRows, row: int) -> None:
    for table, columns in ((examples.inputs, shape.inputs), (examples.targets, shape.outputs)):
        prefetch(scalar_ptr(table, row * columns))
        prefetch(scalar_ptr(table, (row + 1) * columns - 1))


@compiled
def draw_dropout(
    network: BlockLayout, strip: StripSignals, seed: int, epoch: int, position: int, rate: float
) -> None:
    for index in range(network.shape.hidden):
        slot = network.hidden[index]
        keep = scalar_ptr(vector_ptr(strip.keep, slot), 0)
        for lane in range(lane_count(keep)):
            keep[lane] = rng.dropout_factor(seed, epoch, slot, position + lane, rate) if rate else 1
