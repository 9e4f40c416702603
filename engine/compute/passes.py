"""Forward and backward passes over a whole batch, a generation at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.functions.losses import Loss
from neuroloom.engine.functions.optimisers import PerceptronRule
from neuroloom.engine.functions.rounding import snap_to_zero

CHUNK_CELLS = 1 << 20
"""Long tables go through in pieces of about this many rows × neurons, which bounds memory."""


class Signals(NamedTuple):
    """What every neuron did for every row. All are [rows, slots]."""

    sums: Floats
    outputs: Floats
    sent: Floats
    """The outputs after dropout."""


def forward(plan: Schedule, parameters: Floats, inputs: Floats, keep: Floats | None = None) -> Signals:
    """z = Σ w·a + bias, then a = f(z). `inputs` is [rows, inputs].

    `keep` is dropout's [rows, slots] factor: 0 for a dropped neuron, 1 / (1 − rate) for a kept one.
    """
    sums = np.zeros((len(inputs), len(plan.neuron_ids)), parameters.dtype, order="F")
    sums[:, : plan.input_count] = inputs
    outputs = sums.copy(order="F")
    sent = outputs if keep is None else outputs.copy(order="F")
    for generation in plan.generations:
        here = generation.slots
        weights = generation.matrix(parameters)
        sums[:, here] = sent[:, generation.sources] @ weights.T + parameters[generation.biases]
        for name, slots in generation.activations:
            outputs[:, slots] = ACTIVATIONS[name].apply(sums[:, slots])
        if keep is not None:
            sent[:, here] = outputs[:, here] * keep[:, here]
    return Signals(sums, outputs, sent)


def backward(
    plan: Schedule,
    parameters: Floats,
    signals: Signals,
    loss: Loss,
    targets: Floats,
    keep: Floats | None = None,
    row_weights: Floats | None = None,
) -> Floats:
    """∂L/∂parameters, by the chain rule from the last generation back. `targets` is [rows, outputs]."""
    by_output = np.zeros_like(signals.outputs)  # ∂L/∂a
    by_sum = np.zeros_like(signals.sums)  # δ = ∂L/∂z
    slope = loss.grad(signals.sums[:, plan.outputs], signals.outputs[:, plan.outputs], targets)
    (by_sum if loss.slope_is_by_sum else by_output)[:, plan.outputs] = _shares(
        loss, slope, targets, row_weights
    )
    gradient = np.empty_like(parameters)
    for generation in reversed(plan.generations):
        for name, slots in generation.activations:
            z, a = signals.sums[:, slots], signals.outputs[:, slots]
            by_sum[:, slots] += ACTIVATIONS[name].backward(z, a, by_output[:, slots])
        delta, sources = by_sum[:, generation.slots], generation.sources
        gradient[generation.weights] = (delta.T @ signals.sent[:, sources]).ravel()[generation.cells]
        gradient[generation.biases] = delta.sum(axis=0)
        # A neuron that feeds several generations collects a share from each.
        passed_back = delta @ generation.matrix(parameters)
        by_output[:, sources] += passed_back if keep is None else passed_back * keep[:, sources]
    return gradient


def loss_value(
    plan: Schedule, signals: Signals, loss: Loss, targets: Floats, row_weights: Floats | None = None
) -> float:
    values = loss.value(signals.sums[:, plan.outputs], signals.outputs[:, plan.outputs], targets)
    return float(_shares(loss, values, targets, row_weights).sum())


def _shares(loss: Loss, cells: Floats, targets: Floats, row_weights: Floats | None) -> Floats:
    """Each cell's part in the loss. A NaN target is a don't-care: what rests on it counts as 0."""
    cared_for = np.where(np.isnan(targets) & np.isnan(cells), 0, cells)
    if row_weights is not None:
        cared_for = cared_for * row_weights[:, np.newaxis]
    return cared_for / loss.divisor(*targets.shape)


def penalty_derivative(w: Floats, l1: float, l2: float) -> Floats:
    """The derivative of l1·|w| + l2/2·w²."""
    slope: Floats = l1 * np.sign(snap_to_zero(w)) + l2 * w
    return slope


def penalty(plan: Schedule, parameters: Floats, l1: float, l2: float) -> float:
    weights = parameters[: len(plan.links)]
    return float(l1 * np.abs(weights).sum() + l2 / 2 * weights @ weights) if l1 or l2 else 0.0


def penalty_gradient(plan: Schedule, parameters: Floats, l1: float, l2: float) -> Floats:
    """Weights are penalised, and biases are not."""
    gradient = penalty_derivative(parameters, l1, l2)
    gradient[len(plan.links) :] = 0
    return gradient


def perceptron_correction(plan: Schedule, signals: Signals, rule: PerceptronRule, targets: Floats) -> Floats:
    """Rosenblatt's error·x for the output neurons' parameters, in the shape of a gradient."""
    errors = np.zeros_like(signals.outputs)
    z, a = signals.sums[:, plan.outputs], signals.outputs[:, plan.outputs]
    errors[:, plan.outputs] = np.nan_to_num(rule.error(z, a, targets))
    correction = np.empty(len(plan.trainable), errors.dtype)
    for generation in plan.generations:
        error = errors[:, generation.slots]
        products = error.T @ signals.sent[:, generation.sources]
        correction[generation.weights] = products.ravel()[generation.cells]
        correction[generation.biases] = error.sum(axis=0)
    return correction


def chunks(plan: Schedule, rows: int) -> Iterator[slice]:
    size = max(1, CHUNK_CELLS // max(1, len(plan.neuron_ids)))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def evaluate(plan: Schedule, parameters: Floats, inputs: Floats) -> Floats:
    """The output neurons' values, [rows, outputs], for any number of rows."""
    outputs = np.empty((len(inputs), len(plan.outputs)), parameters.dtype)
    for rows in chunks(plan, len(inputs)):
        outputs[rows] = forward(plan, parameters, inputs[rows]).outputs[:, plan.outputs]
    return outputs


def mean_loss(
    plan: Schedule,
    parameters: Floats,
    loss: Loss,
    inputs: Floats,
    targets: Floats,
    row_weights: Floats | None = None,
) -> float:
    """The loss without dropout or penalty, for any number of rows above zero. A summed loss stays a sum."""
    total = 0.0
    for rows in chunks(plan, len(inputs)):
        signals = forward(plan, parameters, inputs[rows])
        weights = None if row_weights is None else row_weights[rows]
        total += loss_value(plan, signals, loss, targets[rows], weights) * loss.divisor(*targets[rows].shape)
    return total / loss.divisor(*targets.shape)
