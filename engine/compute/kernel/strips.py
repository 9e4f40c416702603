"""`passes` for one strip of rows. Each neuron's z, a and gradient is one vector, with a lane for each row."""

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

# Softmax looks across neurons, which lanes cannot. It goes through as an identity, and `_softmax` follows.
_ELEMENTWISE = [
    ACTIVATIONS["identity"] if activation.is_joint else activation for activation in ACTIVATIONS.values()
]
# These take what `_softmax` leaves in place of the sums, log a, and outputs already multiplied by Σy.
_FROM_LOGS = SOFTMAX_CROSS_ENTROPY._replace(value=lambda logs, a, y: -y * logs, grad=lambda logs, a, y: a - y)
_LOSSES = [_FROM_LOGS if loss is SOFTMAX_CROSS_ENTROPY else loss for loss in LOSSES]
_SOFTMAX_LOSS = LOSSES.index(SOFTMAX_CROSS_ENTROPY)


class StripSignals(NamedTuple):
    """A strip's values. Each field points to one vector for every slot."""

    sums: Pointer
    outputs: Pointer
    sent: Pointer
    dropout_mask: Pointer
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
        vector_ptr(signals, layout.DROPOUT_MASK * step),
        vector_ptr(signals, layout.TARGETS * step),
        vector_ptr(signals, layout.GRAD_A * step),
        vector_ptr(signals, layout.GRAD_Z * step),
    )


@lanewise
def _activate(kind: Any, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Applies an activation to two neurons at once, to hide the latency of a long formula such as tanh's."""
    both = first.shuffled(range(2 * len(first)), second).value
    z = Traced(first.builder, both.type, both)
    return halves(switch_on([activation.apply for activation in _ELEMENTWISE], z.new(kind.value), z))


@lanewise
def _activation_backward(kind: int, z: Lanes, a: Lanes, gradient: Lanes) -> Lanes:
    return switch_on([activation.backward for activation in _ELEMENTWISE], kind, z, a, gradient)


@lanewise
def _mask_nan_targets(y: Lanes, values: Lanes) -> Lanes:
    return np.where(np.isnan(y), 0, values)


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
    """Runs the forward pass from the inputs in `strip.sent`."""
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
                strip.outputs[slot], strip.sent[slot] = a, a * strip.dropout_mask[slot]
                strip.outputs[other], strip.sent[other] = b, b * strip.dropout_mask[other]
    if network.shape.softmax_stop:
        _softmax(strip, network.shape.softmax_start, network.shape.softmax_stop, needs_loss)


@compiled
def _softmax(strip: StripSignals, start: int, stop: int, needs_logs: bool) -> None:
    """Computes the softmax outputs. With `needs_logs`, their logarithms replace the sums."""
    largest = strip.sums[start]
    for slot in range(start + 1, stop):
        largest = maximum(largest, strip.sums[slot])
    total = broadcast(0, largest)
    for slot in range(start, stop):
        strip.outputs[slot] = _exp(strip.sums[slot] - largest)
        total = total + strip.outputs[slot]
    scale, log_total = broadcast(1, largest) / total, _log(total) if needs_logs else largest
    for slot in range(start, stop):
        strip.outputs[slot] = strip.outputs[slot] * scale
        strip.sums[slot] = strip.sums[slot] - largest - log_total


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
    """Returns what the sum of this many rows' losses is divided by."""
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
    """Backpropagates into `strip.grad_z`. The perceptron rule leaves only the outputs' errors there."""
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
                grad_a = strip.grad_a[slot] * strip.dropout_mask[slot]
                strip.grad_z[slot] = strip.grad_z[slot] + _activation_backward(
                    block.activation, strip.sums[slot], strip.outputs[slot], grad_a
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
def _loss_backward(network: BlockLayout, strip: StripSignals, scale: Lanes) -> None:
    """Sets the outputs' gradients from the loss, and takes them back through a softmax."""
    shape, zero = network.shape, broadcast(0, strip.sums[0])
    target_sum = broadcast(1, zero)
    if shape.loss == _SOFTMAX_LOSS:
        target_sum = zero
        for index in range(network.shape.outputs):
            # A softmax output whose target is a don't-care still moves the others.
            strip.targets[index] = _mask_nan_targets(strip.targets[index], strip.targets[index])
            target_sum = target_sum + strip.targets[index]
    grads = strip.grad_z if shape.gives_grad_z else strip.grad_a
    for index in range(network.shape.outputs):
        slot = network.outputs[index]
        grad = _loss_grad(
            shape.loss, strip.sums[slot], strip.outputs[slot] * target_sum, strip.targets[index]
        )
        grads[slot] = grad * scale
    if shape.loss != _SOFTMAX_LOSS:
        mean = zero
        for slot in range(shape.softmax_start, shape.softmax_stop):
            mean = mean + strip.grad_a[slot] * strip.outputs[slot]
        for slot in range(shape.softmax_start, shape.softmax_stop):
            strip.grad_a[slot] = strip.outputs[slot] * (strip.grad_a[slot] - mean)


@lanewise
def _gather(like: Lanes, table: Pointer, rows: Pointer, columns: Any, column: Any) -> Lanes:
    """Returns table[rows[lane], column] in every lane."""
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
    """Loads `count` rows into the strip, and returns their weights. `rows` must name a row for every lane.

    Inputs that fill whole vectors go by way of the tile, which needs them row by row anyway.
    """
    like, lanes, inputs, outputs = strip.sums[0], lane_count(tile), shape.inputs, shape.outputs
    full_columns = inputs // lanes * lanes
    for lane in range(lanes if full_columns else 0):
        for column in range(0, full_columns, lanes):
            store(load(like, examples.inputs, rows[lane] * inputs + column), tile, lane * row_stride + column)
    for column in range(0, full_columns, lanes):
        transpose(scalar_ptr(tile, column), row_stride, scalar_ptr(strip.sent, column * lanes), lanes)
    for column in range(full_columns, inputs):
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
        mask = scalar_ptr(vector_ptr(strip.dropout_mask, slot), 0)
        for lane in range(lane_count(mask)):
            mask[lane] = rng.dropout_factor(seed, epoch, slot, position + lane, rate) if rate else 1
