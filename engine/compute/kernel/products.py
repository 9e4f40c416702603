"""The two inner loops. Each works on four neurons at a time, so that the running totals stay in registers.

Where fewer than four are left, the last one is repeated and its result used once.
"""

from typing import Any

import numpy as np

from neuroloom.engine.compute.kernel.lanes import Lanes, Pointer, compiled, halves, lanewise
from neuroloom.engine.compute.kernel.tracing import multiply_add

CACHED_SOURCES = 32
"""So many sources' signals for a tile fit in the first-level cache, with room to spare."""


@compiled
def _four_from(first: int, count: int) -> tuple[int, int, int, int]:
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@lanewise
def _add_multiples(totals: Any, factors: Any, value: Lanes) -> Any:
    return tuple(multiply_add(factor, value, total) for total, factor in zip(totals, factors, strict=True))


@compiled
def add_weighted(
    totals: Pointer,
    takers: Pointer,
    taker_count: int,
    values: Pointer,
    givers: Pointer,
    giver_count: int,
    weights: Pointer,
    taker_step: int,
    giver_step: int,
) -> None:
    """totals[takers[t]] += Σ over g of weights[t·taker_step + g·giver_step] · values[givers[g]]"""
    for first in range(0, taker_count, 4):
        a, b, c, d = _four_from(first, taker_count)
        four = totals[takers[a]], totals[takers[b]], totals[takers[c]], totals[takers[d]]
        for giver in range(giver_count):
            at = giver * giver_step
            factors = (
                weights[at + a * taker_step],
                weights[at + b * taker_step],
                weights[at + c * taker_step],
                weights[at + d * taker_step],
            )
            four = _add_multiples(four, factors, values[givers[giver]])
        totals[takers[a]], totals[takers[b]], totals[takers[c]], totals[takers[d]] = four


@lanewise
def _zero_totals(like: Lanes) -> Any:
    return (halves(np.zeros_like(like))[0],) * 16


@lanewise
def _add_products(totals: Any, deltas: Any, signals: Any) -> Any:
    """Sixteen totals, each half a vector wide, for every pair of four deltas and four signals."""
    for half in range(2):
        pairs = [(halves(delta)[half], halves(signal)[half]) for delta in deltas for signal in signals]
        totals = tuple(multiply_add(*pair, total) for pair, total in zip(pairs, totals, strict=True))
    return totals


def _add_neighbours(a: Lanes, b: Lanes) -> Lanes:
    return a.shuffled(range(0, 2 * len(a), 2), b) + a.shuffled(range(1, 2 * len(a), 2), b)


@lanewise
def _sum_lanes(totals: Any) -> Any:
    """Sums each of sixteen totals over its lanes, all at once. Returns the sums as four vectors of four."""
    for _ in range(len(totals[0]).bit_length() - 1):
        totals = list(map(_add_neighbours, totals[::2], totals[1::2]))
    width = len(totals[0])
    return tuple(totals[at // width].shuffled(range(at % width, at % width + 4)) for at in range(0, 16, 4))


@lanewise
def _add_first(count: Any, four: Lanes, array: Pointer, offset: Any) -> None:
    """array[offset : offset + count] += four[:count], for a count from 1. All four places must exist."""
    builder = four.builder
    place = builder.bitcast(builder.gep(array.value, [offset.value]), four.vector.as_pointer())
    old = four.new(builder.load(place, align=1, typ=four.vector))
    new = np.where(four.new(four.vector([0.0, 1.0, 2.0, 3.0])) < count, old + four, old)
    builder.store(new.value, place, align=1)


@compiled
def add_weight_gradients(
    gradient: Pointer,
    deltas: Pointer,
    neuron_count: int,
    sent: Pointer,
    sources: Pointer,
    source_count: int,
    strip_count: int,
    strip_step: int,
) -> None:
    """gradient[n·source_count + s] += Σ over the rows of several strips of deltas[n] · sent[sources[s]]"""
    for first in range(0, source_count, CACHED_SOURCES):
        for neuron in range(0, neuron_count, 4):
            a, b, c, d = _four_from(neuron, neuron_count)
            for source in range(first, min(first + CACHED_SOURCES, source_count), 4):
                p, q, r, s = _four_from(source, source_count)
                p, q, r, s = sources[p], sources[q], sources[r], sources[s]
                totals, at = _zero_totals(deltas[0]), np.intp(0)
                while True:  # LLVM would unroll a counted loop, and run out of registers.
                    totals = _add_products(
                        totals,
                        (deltas[at + a], deltas[at + b], deltas[at + c], deltas[at + d]),
                        (sent[at + p], sent[at + q], sent[at + r], sent[at + s]),
                    )
                    at += strip_step
                    if at >= strip_count * strip_step:
                        break
                sums, wanted = _sum_lanes(totals), source_count - source
                _add_first(wanted, sums[0], gradient, a * source_count + source)
                if b > a:
                    _add_first(wanted, sums[1], gradient, b * source_count + source)
                if c > b:
                    _add_first(wanted, sums[2], gradient, c * source_count + source)
                if d > c:
                    _add_first(wanted, sums[3], gradient, d * source_count + source)
