"""Names for the array types used throughout the engine, and the tolerance within which a float is 0."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Order = Literal["C", "F"]

ZERO_TOLERANCE = 1e-13
"""What is 0 on paper is seldom 0 in binary: 0.5 − 0.6 + 0.1 leaves 3e-17, or as much below.

At a corner, such as ReLU's, the order of adding would then decide the derivative.
"""


def snap_to_zero(values: Floats) -> Floats:
    """Replaces values within rounding error of 0 by 0."""
    return np.where(np.abs(values) <= ZERO_TOLERANCE, 0, values)
