"""Which gate a neuron is, judged by what it computes and not by its label or its exact numbers."""

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.functions.activations import ACTIVATIONS

TOLERANCE = 0.01
"""How near a soft neuron must come to its two values."""
SAMPLES = np.linspace(0, 1, 17)


def logic_levels(activation: str) -> tuple[float, float]:
    """The outputs that stand for false and true."""
    return -1.0 if ACTIVATIONS[activation].is_signed else 0.0, 1.0


def matching_gates(swings: Floats, resting: float, activation: str) -> set[str]:
    """The keys of `GATES` that fit. A gate with one wire counts as that gate with its inputs tied.

    `resting` is the sum while every source is false, and each swing is what one source adds by being true.
    """
    swings = swings[np.argsort(np.abs(swings))]
    weak = np.count_nonzero(swings == 0)
    # Wires too weak to matter are always the weakest, and can only shift the sum within a range.
    for first in range(weak, len(swings)):
        idle, wires = swings[:first], swings[first:]
        if not ((wires > 0).all() or (wires < 0).all()):
            continue
        slack = resting + idle[idle < 0].sum(), resting + idle[idle > 0].sum()
        ends = np.sort([np.cumsum([0, *wires]), np.cumsum([0, *wires[::-1]])], axis=0)
        if (bits := _bits_by_count(ends[0] + slack[0], ends[1] + slack[1], activation)) is not None:
            return _names(bits)
    return set()


def _bits_by_count(least: Floats, most: Floats, activation: str) -> list[int] | None:
    """What it gives for each number of true sources; None unless that number settles it."""
    if ACTIVATIONS[activation].is_joint:
        return None
    with np.errstate(all="ignore"):
        outputs = ACTIVATIONS[activation].apply(least[:, None] + (most - least)[:, None] * SAMPLES)
    false, true = ((np.abs(outputs - level) <= TOLERANCE).all(axis=1) for level in logic_levels(activation))
    return list(map(int, true)) if (false | true).all() else None


def _names(bits: list[int]) -> set[str]:
    wires, needed = len(bits) - 1, bits.count(bits[0])
    if needed > wires or bits[:needed] != [bits[0]] * needed:
        return set()
    if bits[0]:
        fits = {"nand": needed == wires, "nor": needed == 1, "not": wires == 1}
    else:
        fits = {"and": needed == wires, "or": needed == 1, "majority": needed == wires // 2 + 1}
        fits["at_least"] = True
    return {name for name, holds in fits.items() if holds}
