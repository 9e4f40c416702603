"""The random choices of training. Each is a hash of the seed, the epoch and a position, and of nothing else.

So a run can go on from any batch without a generator's state. These functions run as they stand under
NumPy, where their sums wrap around on purpose, and are also compiled into the kernel.
"""

from typing import Any

import numpy as np

from neuroloom.engine.arrays import Ints

SHUFFLE, DROPOUT = 0, 1


def splitmix64(key: Any, number: Any) -> Any:
    """Output `number` of the SplitMix64 generator that starts at `key`."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def uniform(key: Any, number: Any) -> Any:
    """At least 0 and below 1."""
    return np.int64(splitmix64(key, number) >> np.uint64(11)) * 2.0**-53


def shuffle(order: Ints, rows: int, seed: int, epoch: int) -> None:
    """Fills `order` with every row number once, by Fisher and Yates's method."""
    key = splitmix64(splitmix64(seed, SHUFFLE), epoch)
    for row in range(rows):
        place = int(uniform(key, row) * (row + 1))
        order[row] = order[place]
        order[place] = row


def dropout_factor(seed: int, epoch: int, slot: Any, position: Any, rate: float) -> Any:
    """0 where this neuron is dropped for the row at this position in the epoch, and 1 / (1 − rate) if not."""
    return (uniform(splitmix64(splitmix64(splitmix64(seed, DROPOUT), epoch), slot), position) >= rate) / (
        1 - rate
    )
