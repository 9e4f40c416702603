"""Looking for a circuit of a given size by gradient descent on many softened circuits at once."""

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.logic.search.construct import add_easy_outputs, missing_outputs
from neuroloom.engine.logic.search.view import Gates, ReducedTable
from neuroloom.engine.logic.separation import find_separating_gate
from neuroloom.engine.logic.solver import Deadline
from neuroloom.engine.logic.truth import DONT_CARE

CELLS = 20_000
"""Starts × gates × rows: enough to make NumPy's overhead small."""
CHECK_EVERY = 40


def search_by_gradient(
    view: ReducedTable, start: Gates, hidden: int, draws: np.random.Generator, deadline: Deadline
) -> Gates | None:
    """Tries to complete `start` with this many more hidden gates."""
    known = view.evaluate(start)
    wanted = view.targets[draws.permutation(missing_outputs(view, start))]
    (first, rows), gates = known.shape, hidden + len(wanted)
    starts = max(1, min(64, CELLS // (gates * rows)))
    # Signals run from −1 to 1 here. The first is a constant 1, and outputs pass on their wanted values.
    signals = np.ones((starts, 1 + first + gates, rows), np.float32)
    middle = (known.max(axis=1) + known.min(axis=1)) / 2
    signals[:, 1 : 1 + first] = 2 * (known - middle[:, None])
    signals[:, -len(wanted) :] = signs = np.where(wanted == DONT_CARE, 0, 2 * wanted - 1).astype(np.float32)
    mask = np.tri(gates, signals.shape[1], first, dtype=np.float32)
    weights = (draws.normal(0, 0.5, (starts, *mask.shape)) * mask).astype(np.float32)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    # No one choice suits every function. Noise on the sums pushes the gates towards firm answers.
    steps, rate = int(draws.choice([200, 400, 400, 1200])), float(draws.choice([0.06, 0.15, 0.4]))
    last_noise = draws.uniform(0.5, 2)
    inner = slice(1 + first, 1 + first + hidden)
    for step in range(1, steps + 1):
        deadline.check()
        noise = draws.standard_normal((hidden, 1, rows), np.float32) * np.float32(last_noise * step / steps)
        for gate in range(hidden):
            signals[:, inner.start + gate] = np.tanh((weights[:, gate, None] @ signals)[:, 0] + noise[gate])
        deltas = np.empty((starts, gates, rows), np.float32)
        deltas[:, hidden:] = signs * (np.tanh(signs * (weights[:, hidden:] @ signals)) - 1)
        for gate in reversed(range(hidden)):
            back = (weights[:, None, gate + 1 :, inner.start + gate] @ deltas[:, gate + 1 :])[:, 0]
            deltas[:, gate] = back * (1 - signals[:, inner.start + gate] ** 2)
        # Adam's step.
        gradient = deltas @ signals.transpose(0, 2, 1) * mask
        mean += 0.1 * (gradient - mean)
        square += 0.02 * (gradient**2 - square)
        weights -= rate * mean / (np.sqrt(square / (1 - 0.98**step)) + 1e-6)
        if step % CHECK_EVERY == 0:
            for gate in range(hidden):
                signals[:, inner.start + gate] = np.sign((weights[:, gate, None] @ signals)[:, 0])
            wrong = (signs * (weights[:, hidden:] @ signals) < 0).sum(axis=(1, 2))
            is_close = wrong.min() <= 2 + rows // 32
            if is_close and (found := _complete(view, start, signals[wrong.argmin(), inner], deadline)):
                return found
    return None


def _complete(view: ReducedTable, gates: Gates, columns: Floats, deadline: Deadline) -> Gates | None:
    for column in columns:
        gate = find_separating_gate(view.evaluate(gates), (column > 0).astype(np.int8), deadline)
        if gate is None:
            return None
        gates = (*gates, gate)
    gates = add_easy_outputs(view, gates, deadline)
    return None if missing_outputs(view, gates) else gates
