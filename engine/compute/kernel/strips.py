"""`passes` for one strip of rows. Each neuron's sum, output and δ is one vector, with a lane for each row."""

from typing import Any, NamedTuple

import numpy as np

from neuroloom.engine.compute import rng
from neuroloom.engine.compute.kernel import layout
from neuroloom.engine.compute.kernel.lanes import (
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
    numbers,
    prefetch,
    reduce_sum,
    store,
    vectors,
)
from neuroloom.engine.compute.kernel.layout import BlockLayout, KernelRows, ThreadBuffers
from neuroloom.engine.compute.kernel.products import add_weighted, transpose
from neuroloom.engine.compute.kernel.tracing import Traced, switch_on
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.functions.losses import LOSSES, SOFTMAX_CROSS_ENTROPY
from neuroloom.engine.functions.optimisers import PERCEPTRON_RULES

# Softmax looks across neurons, which lanes cannot. It goes through as an identity, and is then seen to apart.
_SINGLE = [ACTIVATIONS["identity"] if each.is_joint else each for each in ACTIVATIONS.values()]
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
    signals, step = scratch.signals, scratch.signal_step // lane_count(scratch.signals)
    return StripSignals(
        vectors(signals, layout.SUMS * step),
        vectors(signals, layout.OUTPUTS * step),
        vectors(signals, layout.SENT * step),
        vectors(signals, layout.KEEP * step),
        vectors(signals, layout.TARGETS * step),
        vectors(signals, layout.GRAD_A * step),
        vectors(signals, layout.GRAD_Z * step),
    )


@lanewise
def _activate(kind: Any, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Two neurons at once, since each step of a formula such as tanh's has to wait for the one before."""
    both = first.shuffled(range(2 * len(first)), second).value
    z = Traced(first.builder, both.type, both)
    return halves(switch_on([activation.apply for activation in _SINGLE], z.new(kind.value), z))


@lanewise
def _through_activation(kind: int, z: Lanes, a: Lanes, gradient: Lanes) -> Lanes:
    return switch_on([activation.backward for activation in _SINGLE], kind, z, a, gradient)


@lanewise
def _cared_for(y: Lanes, cells: Lanes) -> Lanes:
    return np.where(np.isnan(y), 0, cells)


@lanewise
def _loss_value(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _cared_for(y, switch_on([loss.value for loss in _LOSSES], kind, z, a, y))


@lanewise
def _loss_slope(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _cared_for(y, switch_on([loss.grad for loss in _LOSSES], kind, z, a, y))


@lanewise
def _perceptron_error(kind: int, z: Lanes, a: Lanes, y: Lanes) -> Lanes:
    return _cared_for(y, switch_on([rule.error for rule in PERCEPTRON_RULES], kind, z, a, y))


@lanewise
def _exp(x: Lanes) -> Lanes:
    return np.exp(x)


@lanewise
def _log(x: Lanes) -> Lanes:
    return np.log(x)


@compiled
def forward(wiring: BlockLayout, parameters: Pointer, strip: StripSignals, wants_loss: bool) -> None:
    """Goes on from the inputs in `strip.sent`."""
    for index in range(len(wiring.blocks)):
        block = wiring.blocks[index]
        start, stop = block.start, block.stop
        if block.opens:
            biases = numbers(parameters, block.first_bias - start)
            for slot in range(start, stop):
                strip.sums[slot] = broadcast(biases[slot], strip.sums[0])
        add_weighted(
            vectors(strip.sums, start),
            stop - start,
            vectors(strip.sent, block.first_source),
            block.source_count,
            numbers(parameters, block.first_weight),
            block.source_count,
            ONE,
        )
        if block.closes:
            for slot in range(start, stop, 2):
                other = min(slot + 1, stop - 1)
                a, b = _activate(block.activation, strip.sums[slot], strip.sums[other])
                strip.outputs[slot], strip.sent[slot] = a, a * strip.keep[slot]
                strip.outputs[other], strip.sent[other] = b, b * strip.keep[other]
    if wiring.shape.softmax_stop:
        _softmax(strip, wiring.shape.softmax_start, wiring.shape.softmax_stop, wants_loss)


@compiled
def _softmax(strip: StripSignals, start: int, stop: int, wants_logs: bool) -> None:
    top = strip.sums[start]
    for slot in range(start + 1, stop):
        top = maximum(top, strip.sums[slot])
    total = broadcast(0, top)
    for slot in range(start, stop):
        strip.outputs[slot] = _exp(strip.sums[slot] - top)
        total = total + strip.outputs[slot]
    share, log_total = broadcast(1, top) / total, _log(total) if wants_logs else top
    for slot in range(start, stop):
        strip.outputs[slot] = strip.outputs[slot] * share
        strip.sums[slot] = strip.sums[slot] - top - log_total


@compiled
def summed_loss(wiring: BlockLayout, strip: StripSignals, row_weights: Lanes) -> Any:
    total = broadcast(0, strip.sums[0])
    for index in range(wiring.shape.outputs):
        slot = wiring.outputs[index]
        total = total + _loss_value(
            wiring.shape.loss, strip.sums[slot], strip.outputs[slot], strip.targets[index]
        )
    return reduce_sum(total * row_weights) / wiring.shape.loss_cells


@compiled
def divisor(wiring: BlockLayout, rows: int) -> int:
    """Of the sum of so many rows' losses."""
    return rows if wiring.shape.mean_over_rows or not rows else 1


@compiled
def backward(
    wiring: BlockLayout,
    parameters: Pointer,
    strip: StripSignals,
    row_weights: Lanes,
    batch_rows: int,
    rules: Any,
) -> None:
    """Leaves every δ in `strip.by_sum`. For the perceptron rule, that is the error at the outputs alone."""
    shape, zero = wiring.shape, broadcast(0, strip.sums[0])
    for slot in range(shape.inputs, shape.slots):
        strip.grad_a[slot] = strip.grad_z[slot] = zero
    if rules.perceptron:
        for index in range(wiring.shape.outputs):
            slot, target = wiring.outputs[index], strip.targets[index]
            strip.grad_z[slot] = _perceptron_error(
                rules.correction, strip.sums[slot], strip.outputs[slot], target
            )
        return
    _start_from_loss(wiring, strip, row_weights * (1 / (divisor(wiring, batch_rows) * shape.loss_cells)))
    for index in range(len(wiring.blocks) - 1, -1, -1):
        block = wiring.blocks[index]
        if block.closes:
            for slot in range(block.start, block.stop):
                by_output = strip.grad_a[slot] * strip.keep[slot]
                strip.grad_z[slot] = strip.grad_z[slot] + _through_activation(
                    block.activation, strip.sums[slot], strip.outputs[slot], by_output
                )
        inputs = max(0, shape.inputs - block.first_source)  # Nothing is passed back to them.
        add_weighted(
            vectors(strip.grad_a, block.first_source + inputs),
            block.source_count - inputs,
            vectors(strip.grad_z, block.start),
            block.stop - block.start,
            numbers(parameters, block.first_weight + inputs),
            ONE,
            block.source_count,
        )


@compiled
def _start_from_loss(wiring: BlockLayout, strip: StripSignals, share: Lanes) -> None:
    shape, zero = wiring.shape, broadcast(0, strip.sums[0])
    mass = broadcast(1, zero)
    if shape.loss == _SOFTMAX_LOSS:
        mass = zero
        for index in range(wiring.shape.outputs):
            # A softmax output whose target is a don't-care still moves the others.
            strip.targets[index] = _cared_for(strip.targets[index], strip.targets[index])
            mass = mass + strip.targets[index]
    slopes = strip.grad_z if shape.slope_is_by_sum else strip.grad_a
    for index in range(wiring.shape.outputs):
        slot = wiring.outputs[index]
        slope = _loss_slope(shape.loss, strip.sums[slot], strip.outputs[slot] * mass, strip.targets[index])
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
    return np.where(lanes.numbered() < count, lanes, np.nan)


@compiled
def load_rows(
    shape: Any,
    strip: StripSignals,
    examples: KernelRows,
    rows: Pointer,
    count: int,
    tile: Pointer,
    row_step: int,
) -> Lanes:
    """Takes in `count` rows, and returns their weights. `rows` names one for every lane all the same.

    Inputs that fill whole vectors go by way of the tile, which needs them row by row anyway.
    """
    like, lanes, inputs, outputs = strip.sums[0], lane_count(tile), shape.inputs, shape.outputs
    whole = inputs // lanes * lanes
    for lane in range(lanes if whole else 0):
        for column in range(0, whole, lanes):
            store(load(like, examples.inputs, rows[lane] * inputs + column), tile, lane * row_step + column)
    for column in range(0, whole, lanes):
        transpose(numbers(tile, column), row_step, numbers(strip.sent, column * lanes), lanes)
    for column in range(whole, inputs):
        strip.sent[column] = _gather(like, examples.inputs, rows, inputs, column)
    for column in range(outputs):
        strip.targets[column] = _first_lanes(count, _gather(like, examples.targets, rows, outputs, column))
    return _gather(like, examples.weights, rows, ONE, ZERO) if examples.is_weighted else broadcast(1, like)


@compiled
def prefetch_row(shape: Any, examples: KernelRows, row: int) -> None:
    for table, columns in ((examples.inputs, shape.inputs), (examples.targets, shape.outputs)):
        prefetch(numbers(table, row * columns))
        prefetch(numbers(table, (row + 1) * columns - 1))


@compiled
def draw_dropout(
    wiring: BlockLayout, strip: StripSignals, seed: int, epoch: int, position: int, rate: float
) -> None:
    for index in range(wiring.shape.hidden):
        slot = wiring.hidden[index]
        keep = numbers(vectors(strip.keep, slot), 0)
        for lane in range(lane_count(keep)):
            keep[lane] = rng.dropout_factor(seed, epoch, slot, position + lane, rate) if rate else 1
