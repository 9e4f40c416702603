"""What is 0 on paper is seldom 0 in binary: 0.5 − 0.6 + 0.1 leaves 3e-17, or as much below.

At a corner, such as ReLU's, the order of adding would then decide the slope.
"""

import numpy as np

from neuroloom.engine.arrays import Floats

ZERO_TOLERANCE = 1e-13


def snap_to_zero(values: Floats) -> Floats:
    """With 0 in place of what rounding has left of it."""
    return np.where(np.abs(values) <= ZERO_TOLERANCE, 0, values)
