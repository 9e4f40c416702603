"""`passes` for one strip of rows. Each neuron's sum, output and δ is one vector, with a lane for each row."""

from typing import Any, NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute import draws
from neuroloom.engine.compute.activations import ACTIVATIONS
from neuroloom.engine.compute.kernel import layout
from neuroloom.engine.compute.kernel.lanes import (
    ONE,
    VECTOR_BYTES,
    ZERO,
    Lanes,
    Pointer,
    compiled,
    lanewise,
    maximum,
    numbers,
    spread,
    sum_across,
    vectors,
)
from neuroloom.engine.compute.kernel.layout import Memory, Wiring
from neuroloom.engine.compute.kernel.products import add_weight_gradients, add_weighted
from neuroloom.engine.compute.kernel.tracing import one_of
from neuroloom.engine.compute.losses import LOSSES, SOFTMAX_CROSS_ENTROPY, Loss

# Softmax looks across neurons, which lanes cannot. It goes through as an identity, and is then seen to apart.
_SINGLE = [ACTIVATIONS["identity" if name == "softmax" else name] for name in ACTIVATIONS]
# These take what `_softmax` leaves in place of the sums, log a, and outputs already multiplied by Σy.
_FROM_LOGS = Loss(lambda logs, a, y: -y * logs, lambda logs, a, y: a - y)
_LOSSES = [_FROM_LOGS if loss is SOFTMAX_CROSS_ENTROPY else loss for loss in LOSSES]
_SOFTMAX_LOSS = LOSSES.index(SOFTMAX_CROSS_ENTROPY)


class Strip(NamedTuple):
    """Each points to a vector for every slot."""

    sums: Pointer
    outputs: Pointer
    sent: Pointer
    keep: Pointer
    targets: Pointer
    """In the outputs' stored order. NaN, a don't-care, also fills the lanes that have no row."""
    by_output: Pointer
    by_sum: Pointer


@compiled
def strip_at(wiring: Wiring, signals: Floats, number: int) -> Strip:
    """Only what the weights' gradients need is kept for each strip of a tile."""
    step = signals.strides[0] // VECTOR_BYTES
    return Strip(
        vectors(signals, layout.SUMS * step),
        vectors(signals, layout.OUTPUTS * step),
        vectors(signals, layout.SENT * step + number * wiring.shape.slots),
        vectors(signals, layout.KEEP * step),
        vectors(signals, layout.TARGETS * step),
        vectors(signals, layout.BY_OUTPUT * step),
        vectors(signals, layout.BY_SUM * step + number * wiring.shape.slots),
    )


@lanewise
def _activate(kind: int, z: Lanes) -> Lanes:
    return one_of([activation.apply for activation in _SINGLE], kind, z)


@lanewise
def _through_activation(kind: int, a: Lanes, gradient: Lanes) -> Lanes:
    return one_of([activation.backward for activation in _SINGLE], kind, a, gradient)


@lanewise
def _cared_for(y: Lanes, cells: Lanes) -> Lanes:
    return np.where(np.isnan(y), 0, cells)


@lanewise
def _loss_value(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _cared_for(y, one_of([loss.value for loss in _LOSSES], kind, z, a, y))


@lanewise
def _loss_slope(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _cared_for(y, one_of([loss.slope for loss in _LOSSES], kind, z, a, y))


@lanewise
def _exp(x: Lanes) -> Lanes:
    return np.exp(x)


@lanewise
def _log(x: Lanes) -> Lanes:
    return np.log(x)


@compiled
def forward(wiring: Wiring, parameters: Floats, strip: Strip) -> None:
    """Goes on from the inputs in `strip.sent`."""
    biases, activations = numbers(parameters, wiring.shape.bias_offset), numbers(wiring.activations, 0)
    for index in range(len(wiring.blocks)):
        block = wiring.blocks[index]
        for slot in range(block.start, block.stop):
            strip.sums[slot] = spread(biases[slot], strip.sums[0])
        add_weighted(
            strip.sums,
            numbers(wiring.slots, block.start),
            block.stop - block.start,
            strip.sent,
            numbers(wiring.slots, block.first_source),
            block.source_count,
            numbers(parameters, block.first_weight),
            block.source_count,
            ONE,
        )
        for slot in range(block.start, block.stop):
            output = _activate(activations[slot], strip.sums[slot])
            strip.outputs[slot], strip.sent[slot] = output, output * strip.keep[slot]
    if wiring.shape.softmax_stop:
        _softmax(strip, wiring.shape.softmax_start, wiring.shape.softmax_stop)


@compiled
def _softmax(strip: Strip, start: int, stop: int) -> None:
    top = strip.sums[start]
    for slot in range(start + 1, stop):
        top = maximum(top, strip.sums[slot])
    total = spread(0, top)
    for slot in range(start, stop):
        strip.outputs[slot] = _exp(strip.sums[slot] - top)
        total = total + strip.outputs[slot]
    share, log_total = spread(1, top) / total, _log(total)
    for slot in range(start, stop):
        strip.outputs[slot] = strip.outputs[slot] * share
        strip.sums[slot] = strip.sums[slot] - top - log_total


@compiled
def summed_loss(wiring: Wiring, strip: Strip) -> Any:
    total = spread(0, strip.sums[0])
    for index in range(len(wiring.outputs)):
        slot = wiring.outputs[index]
        total = total + _loss_value(
            wiring.shape.loss, strip.sums[slot], strip.outputs[slot], strip.targets[index]
        )
    return sum_across(total) / wiring.shape.loss_cells


@compiled
def backward(wiring: Wiring, parameters: Floats, strip: Strip, batch_rows: int, perceptron: int) -> None:
    """Leaves every δ in `strip.by_sum`. For the perceptron rule, that is ŷ − y at the outputs alone."""
    shape, zero = wiring.shape, spread(0, strip.sums[0])
    for slot in range(shape.inputs, shape.slots):
        strip.by_output[slot] = strip.by_sum[slot] = zero
    if perceptron:
        for index in range(len(wiring.outputs)):
            slot, target = wiring.outputs[index], strip.targets[index]
            strip.by_sum[slot] = _cared_for(target, strip.outputs[slot] - target)
        return
    _start_from_loss(wiring, strip, 1 / (batch_rows * shape.loss_cells))
    activations = numbers(wiring.activations, 0)
    for index in range(len(wiring.blocks) - 1, -1, -1):
        block = wiring.blocks[index]
        for slot in range(block.start, block.stop):
            by_output = strip.by_output[slot] * strip.keep[slot]
            strip.by_sum[slot] = strip.by_sum[slot] + _through_activation(
                activations[slot], strip.outputs[slot], by_output
            )
        add_weighted(
            strip.by_output,
            numbers(wiring.slots, block.first_source + block.input_sources),
            block.source_count - block.input_sources,
            strip.by_sum,
            numbers(wiring.slots, block.start),
            block.stop - block.start,
            numbers(parameters, block.first_weight + block.input_sources),
            ONE,
            block.source_count,
        )


@compiled
def _start_from_loss(wiring: Wiring, strip: Strip, share: float) -> None:
    shape, zero = wiring.shape, spread(0, strip.sums[0])
    mass = spread(1, zero)
    if shape.loss == _SOFTMAX_LOSS:
        mass = zero
        for index in range(len(wiring.outputs)):
            # A softmax output whose target is a don't-care still moves the others.
            strip.targets[index] = _cared_for(strip.targets[index], strip.targets[index])
            mass = mass + strip.targets[index]
    slopes = strip.by_sum if shape.slope_is_by_sum else strip.by_output
    for index in range(len(wiring.outputs)):
        slot = wiring.outputs[index]
        slope = _loss_slope(shape.loss, strip.sums[slot], strip.outputs[slot] * mass, strip.targets[index])
        slopes[slot] = slope * share
    if shape.loss != _SOFTMAX_LOSS:
        mean = zero
        for slot in range(shape.softmax_start, shape.softmax_stop):
            mean = mean + strip.by_output[slot] * strip.outputs[slot]
        for slot in range(shape.softmax_start, shape.softmax_stop):
            strip.by_output[slot] = strip.outputs[slot] * (strip.by_output[slot] - mean)


@compiled
def add_gradient(wiring: Wiring, memory: Memory, strip_count: int) -> None:
    """Adds what a tile's rows contribute to ∂L/∂parameters."""
    shape, first = wiring.shape, strip_at(wiring, memory.signals, ZERO)
    gradient = layout.GRADIENT * memory.parameters.shape[1]
    deltas = layout.BY_SUM * (memory.signals.strides[0] // VECTOR_BYTES)
    for index in range(len(wiring.blocks)):
        block = wiring.blocks[index]
        add_weight_gradients(
            numbers(memory.parameters, gradient + block.first_weight),
            vectors(memory.signals, deltas + block.start),
            block.stop - block.start,
            first.sent,
            numbers(wiring.slots, block.first_source),
            block.source_count,
            strip_count,
            shape.slots,
        )
    by_bias = numbers(memory.parameters, gradient + shape.bias_offset)
    for slot in range(shape.inputs, shape.slots):
        total = first.by_sum[slot]
        for number in range(1, strip_count):
            total = total + first.by_sum[number * shape.slots + slot]
        by_bias[slot] += sum_across(total)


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
    numbered = lanes.new(lanes.vector([float(lane) for lane in range(len(lanes))]))
    return np.where(numbered < count, lanes, np.nan)


@compiled
def load(strip: Strip, inputs: Floats, targets: Floats, rows: Pointer, count: int) -> None:
    """Takes in `count` rows. `rows` names one for every lane all the same."""
    like = strip.sums[0]
    for column in range(inputs.shape[1]):
        strip.sent[column] = _gather(like, numbers(inputs, 0), rows, inputs.shape[1], column)
    for column in range(targets.shape[1]):
        strip.targets[column] = _first_lanes(
            count, _gather(like, numbers(targets, 0), rows, targets.shape[1], column)
        )


@compiled
def draw_dropout(wiring: Wiring, signals: Floats, seed: int, epoch: int, position: int, rate: float) -> None:
    keep, lanes = numbers(signals, layout.KEEP * signals.shape[1]), VECTOR_BYTES // signals.itemsize
    for index in range(len(wiring.hidden)):
        slot = wiring.hidden[index]
        for lane in range(lanes):
            keep[slot * lanes + lane] = draws.dropout_factor(seed, epoch, slot, position + lane, rate)
