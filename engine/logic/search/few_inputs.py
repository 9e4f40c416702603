"""Whether two gates can give one function of up to four inputs, settled by enumeration.

The output adds the hidden gate's weight to a sum over the inputs. So it is 0 below some band of sums
and 1 above it, and within the band it copies the hidden gate. (A hidden gate with a negative weight
can be swapped for its opposite.) Two gates suffice if some weights leave a separable band.
"""

import itertools

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.logic.building.circuit import ThresholdGate
from neuroloom.engine.logic.search.exact import WEIGHT_BOUNDS
from neuroloom.engine.logic.search.view import ReducedTable

MAX_ENUMERATED_INPUTS = 4


def is_enumerable(view: ReducedTable) -> bool:
    return len(view.targets) == 1 and len(view.signals) <= MAX_ENUMERATED_INPUTS


def enumerate_hidden_gate(view: ReducedTable) -> ThresholdGate | None:
    """A hidden gate that makes the output separable, or None if there is none. The view is a plain one."""
    inputs, wanted = len(view.signals), view.targets[0]
    bits = 1 << np.arange(len(wanted))  # A set of rows is an integer.
    sums = _all_weights(inputs, WEIGHT_BOUNDS[inputs + 1]) @ view.signals
    lowest_one, highest_zero = sums[:, wanted == 1].min(axis=1), sums[:, wanted == 0].max(axis=1)
    bands = np.unique(((sums >= lowest_one[:, None]) & (sums <= highest_zero[:, None])) @ bits)
    weights = _all_weights(inputs, WEIGHT_BOUNDS[inputs])
    sums = weights @ view.signals
    # Each row's sum is tried as the threshold.
    disagreeing = ((sums[:, None, :] >= sums[:, :, None]) != wanted) @ bits
    errors, firsts = np.unique(disagreeing, return_index=True)
    fitting = firsts[((errors.astype(np.uint16)[:, None] & bands.astype(np.uint16)) == 0).any(axis=1)]
    if not len(fitting):
        return None
    choice, row = divmod(int(fitting.min()), len(wanted))
    return ThresholdGate({n: w for n, w in enumerate(weights[choice].tolist()) if w}, int(sums[choice, row]))


def _all_weights(inputs: int, bound: int) -> Ints:
    """The smallest first."""
    weights = np.array(list(itertools.product(range(-bound, bound + 1), repeat=inputs)))
    return weights[np.argsort(np.abs(weights).sum(axis=1), kind="stable")]
