"""Traces a NumPy formula, as JAX does: runs it on tracers, which emit LLVM instructions as it goes.

That is how the kernel takes its activations, losses and optimisers from the tables that `passes` uses. A new
formula may use arithmetic, comparisons and the functions in `OPERATIONS`.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.lib.mixins import NDArrayOperatorsMixin

OPERATIONS: dict[Any, Callable[..., Any]] = {}
"""The traced version of each NumPy function."""
INDEX = ir.IntType(32)


class Traced(NDArrayOperatorsMixin):
    """A tracer for a value in the function being compiled: a SIMD vector, a scalar or a pointer."""

    def __init__(self, builder: Any, vector: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        self.vector = vector
        """The type that numbers and truth values take on when they meet a vector."""

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return OPERATIONS[ufunc](*operands)

    def __array_function__(self, function: Any, classes: Any, operands: Any, options: Any) -> Any:
        return OPERATIONS[function](*operands)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self.vector.element == ir.FloatType() else np.float64)

    def astype(self, dtype: Any) -> "Traced":
        return self.new(self.as_vector(self))

    def new(self, value: Any) -> "Traced":
        return Traced(self.builder, self.vector, value)

    def as_vector(self, operand: Any) -> Any:
        if not isinstance(operand, Traced):
            return self.vector([float(self.dtype.type(operand))] * self.vector.count)
        if not is_vector(operand):
            number = _convert(self.builder, operand.value, self.vector.element)
            first = self.builder.insert_element(self.vector(ir.Undefined), number, INDEX(0))
            return self.new(first).shuffled([0] * self.vector.count).value
        if operand.value.type.element == ir.IntType(1):
            return self.builder.uitofp(operand.value, self.vector)
        return operand.value

    def as_double(self, operand: Any) -> Any:
        value = operand.value if isinstance(operand, Traced) else ir.DoubleType()(float(operand))
        return _convert(self.builder, value, ir.DoubleType())

    def __len__(self) -> int:
        return int(self.value.type.count)

    def shuffled(self, lanes: Iterable[int], following: "Traced | None" = None) -> "Traced":
        """Returns chosen lanes of this vector, and of a second one whose lanes are numbered on from it."""
        chosen, second = list(lanes), self if following is None else following
        mask = ir.VectorType(INDEX, len(chosen))(chosen)
        return self.new(self.builder.shuffle_vector(self.value, second.value, mask))

    def lane_indices(self) -> "Traced":
        """Returns 0, 1, 2 and so on, in a vector like this one."""
        return self.new(self.vector([float(lane) for lane in range(len(self))]))

    def lane(self, number: int) -> "Traced":
        return self.new(self.builder.extract_element(self.value, INDEX(number)))


def is_vector(operand: Any) -> bool:
    return isinstance(operand, Traced) and isinstance(operand.value.type, ir.VectorType)


def _convert(builder: Any, value: Any, to: Any) -> Any:
    if isinstance(value.type, ir.IntType):
        return builder.sitofp(value, to)
    return builder.fptrunc(value, to) if to == ir.FloatType() else builder.fpext(value, to)


def _instruction(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Makes an operation on vectors, which works on doubles while no operand is a vector."""

    def operation(*operands: Any) -> Traced:
        first = next(operand for operand in operands if isinstance(operand, Traced))
        convert = first.as_vector if any(map(is_vector, operands)) else first.as_double
        return first.new(emit(first.builder, *map(convert, operands)))

    return operation


def _llvm_intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        type_ = values[0].type
        is_scalar = not isinstance(type_, ir.VectorType)
        suffix = type_.intrinsic_name if is_scalar else f"v{type_.count}{type_.element.intrinsic_name}"
        signature = ir.FunctionType(type_, [type_] * len(values))
        function = builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", fnty=signature)
        return builder.call(function, values)

    return _instruction(emit)


def _comparison(sign: str) -> Callable[..., Any]:
    return _instruction(lambda builder, a, b: builder.fcmp_ordered(sign, a, b))


multiply_add = _llvm_intrinsic("fmuladd")
"""a·b + c, in one instruction where the processor has one. Nothing else is fused, or reordered."""
_quotient = _instruction(ir.IRBuilder.fdiv)
_power = _llvm_intrinsic("pow")


def _divide(a: Any, b: Any) -> Any:
    # A divisor that all lanes share is inverted once, outside the loop.
    return a * (1 / b) if is_vector(a) and not is_vector(b) else _quotient(a, b)


def _where(condition: Traced, a: Any, b: Any) -> Any:
    chosen = condition.builder.select(condition.value, condition.as_vector(a), condition.as_vector(b))
    return condition.new(chosen)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    """Emits a maximum that propagates NaN, as NumPy's does, so that divergence shows."""
    larger = builder.select(builder.fcmp_ordered(">", a, b), a, b)
    return builder.select(builder.fcmp_unordered("!=", a, a), a, larger)


OPERATIONS |= {
    np.add: _instruction(ir.IRBuilder.fadd),
    np.subtract: _instruction(ir.IRBuilder.fsub),
    np.multiply: _instruction(ir.IRBuilder.fmul),
    np.divide: _divide,
    np.negative: _instruction(ir.IRBuilder.fneg),
    np.power: lambda a, b: a * a if isinstance(b, int) and b == 2 else _power(a, b),
    np.sqrt: _llvm_intrinsic("sqrt"),
    np.sin: _llvm_intrinsic("sin"),
    np.cos: _llvm_intrinsic("cos"),
    np.absolute: _llvm_intrinsic("fabs"),
    np.maximum: _instruction(_maximum),
    np.sign: lambda a: (a > 0) - (a < 0),
    np.less: _comparison("<"),
    np.less_equal: _comparison("<="),
    np.greater: _comparison(">"),
    np.greater_equal: _comparison(">="),
    np.isnan: _instruction(lambda builder, a: builder.fcmp_unordered("!=", a, a)),
    np.where: _where,
    np.zeros_like: lambda a: a.new(a.as_vector(0)),
}


def switch_on(formulas: Iterable[Callable[..., Any]], index: Any, *operands: Any) -> Any:
    """Applies the formula that `index` picks at run time, so that one compilation serves them all."""
    builder = index.builder
    *cases, last = blocks = [(formula, builder.append_basic_block()) for formula in formulas]
    after = builder.append_basic_block()
    switch = builder.switch(index.value, last[1])
    for case, (_, block) in enumerate(cases):
        switch.add_case(index.value.type(case), block)
    results = []
    for formula, block in blocks:
        builder.position_at_end(block)
        result = formula(*operands)
        results.append(result if isinstance(result, tuple) else (result,))
        builder.branch(after)
    builder.position_at_end(after)
    merged = []
    for alternatives in zip(*results, strict=True):
        choice = builder.phi(index.vector)
        for alternative, (_, block) in zip(alternatives, blocks, strict=True):
            choice.add_incoming(alternative.value, block)
        merged.append(index.new(choice))
    return tuple(merged) if len(merged) > 1 else merged[0]
