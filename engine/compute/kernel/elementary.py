"""exp, log and tanh for SIMD vectors, right to a few units in the last place.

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
    """Evaluates a polynomial, lowest power first, by Estrin's scheme, whose terms run in parallel."""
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


def _nearest_power_of_two(x: Any) -> tuple[Any, Any]:
    """Returns the integer n nearest to x / ln 2, and 2ⁿ."""
    mantissa_bits, bias = np.finfo(x.dtype).nmant, np.finfo(x.dtype).maxexp - 1
    # Adding this rounds to a whole number, and leaves n's exponent field in the lowest bits.
    rounder = 1.5 * 2**mantissa_bits + bias
    rounded = multiply_add(x, 1 / math.log(2), rounder)
    return rounded - rounder, _on_bits(rounded, ("shl", mantissa_bits))


def _pade_terms(x: Any) -> tuple[Any, Any]:
    """Returns Padé's terms, with exp(x) ≈ (even + odd) / (even − odd) for |x| up to ln 2 / 2."""
    degree = 3 if x.dtype == np.float32 else 6
    terms = [math.comb(degree, power) / math.perm(2 * degree, power) for power in range(degree + 1)]
    return _polynomial(x * x, terms[::2]), x * _polynomial(x * x, terms[1::2])


def exp(x: Any) -> Any:
    """Returns eˣ, by Cody–Waite range reduction. It is 0 below the normal numbers, and overflows early."""
    top = np.finfo(x.dtype).maxexp
    x = _clamp(x, (1 - top) * math.log(2), top * math.log(2))
    n, scale = _nearest_power_of_two(x)
    even, odd = _pade_terms(multiply_add(n, -LN2_TAIL, multiply_add(n, -LN2_HEAD, x)))
    return scale * ((even + odd) / (even - odd))


def tanh(x: Any) -> Any:
    """Returns (exp(2x) − 1) / (exp(2x) + 1) as one fraction, with no cancellation near zero."""
    twice = _clamp(x + x, -40, 40)
    n, scale = _nearest_power_of_two(twice)
    even, odd = _pade_terms(multiply_add(n, -math.log(2), twice))
    less, more = scale - 1, scale + 1
    return multiply_add(less, even, more * odd) / multiply_add(more, even, less * odd)


def log(x: Any) -> Any:
    """Returns ln x for positive normal numbers. Infinity gives NaN."""
    mantissa_bits, bias = np.finfo(x.dtype).nmant, np.finfo(x.dtype).maxexp - 1
    # x = 2ⁿ·m with m between √½ and √2, and log m = 2·artanh((m − 1) / (m + 1)).
    root = _bits_of(math.sqrt(0.5), x)
    moved = _on_bits(x, ("add", _bits_of(1, x) - root))
    n = _on_bits(moved, ("lshr", mantissa_bits), ("or_", _bits_of(2**mantissa_bits, x))) - (
        2**mantissa_bits + bias
    )
    m = _on_bits(moved, ("and_", 2**mantissa_bits - 1), ("add", root))
    ratio = (m - 1) / (m + 1)
    terms = 5 if x.dtype == np.float32 else 10
    series = _polynomial(ratio * ratio, [2 / (2 * term + 1) for term in range(terms)])
    return multiply_add(n, math.log(2), multiply_add(ratio, series, x - x))


def logaddexp(a: Any, b: Any) -> Any:
    small = exp(-np.abs(a - b))
    total = 1 + small
    return np.maximum(a, b) + (log(total) + (small - (total - 1)) / total)  # With what the sum rounded off.


OPERATIONS |= {np.exp: exp, np.tanh: tanh, np.log: log, np.logaddexp: logaddexp}
