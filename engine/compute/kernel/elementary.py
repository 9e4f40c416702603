"""exp, log and tanh for whole vectors, right to a few units in the last place.

The C library's take one number at a time, and would cost more than all the rest of a small network.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from neuroloom.engine.compute.kernel.tracing import OPERATIONS, Traced, multiply_add

# ln 2 in two parts. The first is short, so that its product with any exponent is exact.
LN2_HEAD, LN2_TAIL = 0.693359375, -2.1219444005469058277e-4


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Lowest power first. Estrin's pairing lets the processor work on several terms at once."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        paired = [multiply_add(x, high, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = paired + terms[2 * len(paired) :], x * x
    return terms[0]


def _on_bits(x: Traced, *steps: tuple[str, int]) -> Any:
    """Applies integer instructions, each with a constant, to the bits of every lane."""
    integers = ir.VectorType(ir.IntType(8 * x.dtype.itemsize), len(x))
    bits = x.builder.bitcast(x.value, integers)
    for instruction, constant in steps:
        bits = getattr(x.builder, instruction)(bits, integers([constant] * len(x)))
    return x.new(x.builder.bitcast(bits, x.vector))


def _bits_of(number: float, x: Traced) -> int:
    return int(x.dtype.type(number).view(f"i{x.dtype.itemsize}"))


def _clamp(x: Any, low: float, high: float) -> Any:
    raised = np.where(x < low, low, x)
    return np.where(raised > high, high, raised)


def _split_exp(x: Any) -> tuple[Any, Any]:
    """2ⁿ and a small p such that exp(x) = 2ⁿ·(1 + p)."""
    digits, bias = np.finfo(x.dtype).nmant, np.finfo(x.dtype).maxexp - 1
    # Adding this rounds to a whole number, and leaves n's exponent field in the lowest bits.
    rounder = 1.5 * 2**digits + bias
    rounded = multiply_add(x, 1 / math.log(2), rounder)
    n = rounded - rounder
    rest = multiply_add(n, -LN2_TAIL, multiply_add(n, -LN2_HEAD, x))
    degree = 7 if x.dtype == np.float32 else 13
    taylor = _polynomial(rest, [1 / math.factorial(power) for power in range(2, degree + 1)])
    return _on_bits(rounded, ("shl", digits)), multiply_add(rest * rest, taylor, rest)


def exp(x: Any) -> Any:
    """Gives 0 below the normal numbers, and infinity from just short of the largest."""
    top = np.finfo(x.dtype).maxexp
    scale, small = _split_exp(_clamp(x, (1 - top) * math.log(2), top * math.log(2)))
    return scale * (1 + small)


def tanh(x: Any) -> Any:
    scale, small = _split_exp(_clamp(x + x, -40, 40))
    less_one = multiply_add(scale, small, scale - 1)  # exp(2x) − 1, with nothing lost near zero.
    return less_one / (less_one + 2)


def log(x: Any) -> Any:
    """For positive normal numbers. Infinity gives NaN."""
    digits, bias = np.finfo(x.dtype).nmant, np.finfo(x.dtype).maxexp - 1
    # x = 2ⁿ·m with m between √½ and √2, and log m = 2·artanh((m − 1) / (m + 1)).
    root = _bits_of(math.sqrt(0.5), x)
    moved = _on_bits(x, ("add", _bits_of(1, x) - root))
    n = _on_bits(moved, ("lshr", digits), ("or_", _bits_of(2**digits, x))) - (2**digits + bias)
    m = _on_bits(moved, ("and_", 2**digits - 1), ("add", root))
    ratio = (m - 1) / (m + 1)
    terms = 5 if x.dtype == np.float32 else 10
    series = _polynomial(ratio * ratio, [2 / (2 * term + 1) for term in range(terms)])
    return multiply_add(n, math.log(2), multiply_add(ratio, series, x - x))


def logaddexp(a: Any, b: Any) -> Any:
    small = exp(-np.abs(a - b))
    total = 1 + small
    return np.maximum(a, b) + (log(total) + (small - (total - 1)) / total)  # With what the sum rounded off.


OPERATIONS |= {np.exp: exp, np.tanh: tanh, np.log: log, np.logaddexp: logaddexp}
