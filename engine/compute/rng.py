"""Counter-based random numbers for shuffling and dropout: each is a hash of the seed, epoch and position.

So a run can resume from any batch without a generator's state. These functions run as they stand under NumPy,
where their sums wrap around on purpose, and are also compiled into the kernel.
"""

from typing import Any

import numpy as np

from neuroloom.engine.arrays import Ints

SHUFFLE, DROPOUT = 0, 1


def splitmix64(key: Any, counter: Any) -> Any:
    """Returns output number `counter` of the SplitMix64 generator that starts at `key`."""
    bits = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def uniform(key: Any, counter: Any) -> Any:
    """Returns a float in [0, 1)."""
    return np.int64(splitmix64(key, counter) >> np.uint64(11)) * 2.0**-53


def shuffle(order: Ints, rows: int, seed: int, epoch: int) -> None:
    """Fills `order` with a permutation of the rows, by the inside-out Fisher–Yates shuffle."""
    key = splitmix64(splitmix64(seed, SHUFFLE), epoch)
    for row in range(rows):
        other = int(uniform(key, row) * (row + 1))
        order[row] = order[other]
        order[other] = row


def dropout_factor(seed: int, epoch: int, slot: Any, position: Any, rate: float) -> Any:
    """Returns 0 if the neuron is dropped for the row at this position in the epoch, else 1 / (1 − rate)."""
    key = splitmix64(splitmix64(splitmix64(seed, DROPOUT), epoch), slot)
    return (uniform(key, position) >= rate) / (1 - rate)
