"""The kernel's matrix products, all by one register-blocked inner loop.

It works on five totals at a time, which stay in registers: with fewer, some processors would wait for one sum
before adding to it again. Where fewer are left, the last one is repeated and its result used once.
"""

from typing import Any

import numpy as np

from neuroloom.engine.compute.kernel.intrinsics import (
    ONE,
    ZERO,
    Lanes,
    Pointer,
    broadcast,
    compiled,
    lane_count,
    lanewise,
    load,
    no_inline,
    prefetch,
    prefetch_for_write,
    scalar_ptr,
    store,
    vector_ptr,
)
from neuroloom.engine.compute.kernel.layout import GRAD_Z_STRIDE
from neuroloom.engine.compute.kernel.tracing import multiply_add


@compiled
def _five_indices(first: int, count: int) -> tuple[int, int, int, int, int]:
    last = count - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last), min(first + 4, last)


@lanewise
def _multiply_add_each(totals: Any, factors: Any, value: Lanes) -> Any:
    return tuple(multiply_add(factor, value, total) for total, factor in zip(totals, factors, strict=True))


@compiled
def _accumulate(
    totals: Any,
    count: int,
    factors: Pointer,
    starts: Any,
    factor_stride: int,
    values: Pointer,
    value_stride: int,
) -> Any:
    """Returns totals[i] + Σₙ factors[starts[i] + n·factor_stride] · the vector at values[n·value_stride]."""
    a, b, c, d, e = starts
    end = count * value_stride
    offset = ZERO
    while offset < end:  # LLVM would unroll a counted loop, which costs a short one more than it gains.
        terms = factors[a], factors[b], factors[c], factors[d], factors[e]
        totals = _multiply_add_each(totals, terms, load(totals[0], values, offset))
        prefetch(scalar_ptr(values, offset + lane_count(values)))
        factors, offset = scalar_ptr(factors, factor_stride), offset + value_stride
    return totals


@compiled
def add_matmul(
    totals: Pointer,
    rows: int,
    values: Pointer,
    columns: int,
    weights: Pointer,
    row_stride: int,
    column_stride: int,
) -> None:
    """Adds a matrix product: totals[r] += Σ over c of weights[r·row_stride + c·column_stride] · values[c]."""
    no_inline()
    for first in range(0, rows, 5):
        a, b, c, d, e = _five_indices(first, rows)
        sums = totals[a], totals[b], totals[c], totals[d], totals[e]
        starts = a * row_stride, b * row_stride, c * row_stride, d * row_stride, e * row_stride
        totals[a], totals[b], totals[c], totals[d], totals[e] = _accumulate(
            sums, columns, weights, starts, column_stride, scalar_ptr(values, 0), lane_count(values)
        )


@lanewise
def _add_first(count: Any, lanes: Lanes, array: Pointer, offset: Any) -> None:
    """array[offset : offset + count] += lanes[:count]. A whole vector's places must exist."""
    store(load(lanes, array, offset) + np.where(lanes.lane_indices() < count, lanes, 0), array, offset)


@compiled
def add_weight_gradients(
    gradient: Pointer,
    weights: Pointer,
    neurons: int,
    sources: int,
    grad_z: Pointer,
    sent: Pointer,
    row_stride: int,
    rows: int,
) -> None:
    """Adds ∂L/∂w: gradient[n·sources + s] += Σ over rows r of grad_z[n, r] · sent[r, s].

    Here a lane holds a source. The weights change next, so they are prefetched for writing meanwhile.
    """
    no_inline()
    zero = broadcast(0, vector_ptr(grad_z, 0)[0])
    for source in range(0, sources, lane_count(sent)):
        for first in range(0, neurons, 5):
            a, b, c, d, e = _five_indices(first, neurons)
            starts = (
                a * GRAD_Z_STRIDE,
                b * GRAD_Z_STRIDE,
                c * GRAD_Z_STRIDE,
                d * GRAD_Z_STRIDE,
                e * GRAD_Z_STRIDE,
            )
            for neuron in (a, b, c, d, e):
                prefetch(scalar_ptr(gradient, neuron * sources + source + lane_count(sent) - 1))
                prefetch_for_write(scalar_ptr(weights, neuron * sources + source))
            sums = _accumulate(
                (zero, zero, zero, zero, zero),
                rows,
                grad_z,
                starts,
                ONE,
                scalar_ptr(sent, source),
                row_stride,
            )
            _add_first(sources - source, sums[0], gradient, a * sources + source)
            if b > a:
                _add_first(sources - source, sums[1], gradient, b * sources + source)
            if c > b:
                _add_first(sources - source, sums[2], gradient, c * sources + source)
            if d > c:
                _add_first(sources - source, sums[3], gradient, d * sources + source)
            if e > d:
                _add_first(sources - source, sums[4], gradient, e * sources + source)


@lanewise
def _transpose(like: Lanes, source: Pointer, source_stride: Any, target: Pointer, target_stride: Any) -> None:
    def times(stride: Any, count: int) -> Any:
        return like.new(like.builder.mul(stride.value, stride.value.type(count)))

    size = len(like)
    square = [load(like, source, times(source_stride, n)) for n in range(size)]
    # Each round swaps one bit of the vector's number with the same bit of the lane's.
    for bit in (1 << power for power in range(size.bit_length() - 1)):
        lanes = [lane + size - bit if lane & bit else lane for lane in range(size)]
        square = [
            square[n & ~bit].shuffled([lane + (n & bit) for lane in lanes], square[n | bit])
            for n in range(size)
        ]
    for n, vector in enumerate(square):
        store(vector, target, times(target_stride, n))


@compiled
def transpose(source: Pointer, source_stride: int, target: Pointer, target_stride: int) -> None:
    """target[a·target_stride + b] = source[b·source_stride + a], for a square as wide as a vector."""
    no_inline()
    _transpose(vector_ptr(source, 0)[0], source, source_stride, target, target_stride)
