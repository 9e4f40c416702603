"""A Numba type for a vector of floats, one *lane* for each of a few rows, and ways to compute with it.

Left to vectorise loops by itself, LLVM adds checks and scalar remainders that outweigh a batch of ten rows.
"""

# Numba's extension interface has no annotations.
# mypy: allow-untyped-calls, disable-error-code="attr-defined, call-overload"

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.datamodel import default_manager
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from neuroloom.engine.compute.kernel import elementary  # noqa: F401  It adds to the traced operations.
from neuroloom.engine.compute.kernel.tracing import Traced

Function = TypeVar("Function", bound=Callable[..., Any])
Lanes = Any
Pointer = Any

_FEATURES = numba.config.CPU_FEATURES
_FEATURES = binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
VECTOR_BYTES = 128 if "+avx512f" in _FEATURES else 64
"""Two registers' worth, so that the processor always has two independent chains of work."""

# Numba would compile a function once more for each literal that is passed to it, but not for these.
ZERO: Any = np.intp(0)
ONE: Any = np.intp(1)
NO: Any = np.False_

# The kernel allocates nothing, so it can do without reference counts.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """For the kernel's parts, which only other compiled code can call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function))


class LanesType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(_llvm_type(kind.dtype), kind.count))


def _llvm_type(kind: Any) -> Any:
    return default_manager[kind].get_value_type()


def _full_width(dtype: Any) -> LanesType:
    return LanesType(dtype, VECTOR_BYTES * 8 // dtype.bitwidth)


def _pointer(target: Callable[[Any], Any]) -> Any:
    def define(typing_context: Any, array: Any, offset: Any) -> Any:
        pointer = types.CPointer(target(array.dtype))

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(array)(context, builder, values[0]).data
            return builder.gep(builder.bitcast(data, _llvm_type(pointer)), [values[1]])

        return pointer(array, types.intp), write

    return intrinsic(define)


numbers = _pointer(lambda dtype: dtype)
"""numbers(array, offset) points into an array, with none of the costs of a slice."""
vectors = _pointer(_full_width)
"""vectors(array, offset) does the same in steps of a whole vector. The array must be aligned for that."""


def _lanes_among(kinds: Any) -> Iterator[LanesType]:
    for kind in kinds:
        if isinstance(kind, LanesType):
            yield kind
        elif isinstance(kind, types.BaseTuple):
            yield from _lanes_among(kind)


def _trace(formula: Callable[..., Any], builder: Any, kinds: Any, values: Any) -> tuple[Any, Any]:
    """Writes the formula's instructions. Returns the Numba type of its result, and the result."""
    lanes = next(_lanes_among(kinds))

    def wrap(kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return tuple(map(wrap, kind, cgutils.unpack_tuple(builder, value)))
        return Traced(builder, _llvm_type(lanes), value)

    def unwrap(result: Any) -> tuple[Any, Any]:
        if result is None:
            return types.none, _llvm_type(types.none)(None)
        if isinstance(result, tuple):
            parts = [unwrap(part) for part in result]
            packed = cgutils.pack_array(builder, [value for _, value in parts])
            return types.UniTuple(parts[0][0], len(parts)), packed
        if isinstance(result.value.type, ir.VectorType):
            return LanesType(lanes.dtype, len(result)), result.value
        return types.float64, result.as_double(result)

    return unwrap(formula(*map(wrap, kinds, values)))


def _register(formula: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
    class Typing(AbstractTemplate):
        key = formula

        def generic(self, kinds: Any, keywords: Any) -> Any:
            if not any(_lanes_among(kinds)):
                return None
            # A trial run in a function that is thrown away tells the type of the result.
            kinds = [types.unliteral(kind) for kind in kinds]
            trial = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), map(_llvm_type, kinds)), "trial")
            return _trace(formula, ir.IRBuilder(trial.append_basic_block()), kinds, trial.args)[0](*kinds)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _trace(formula, builder, signature.args, values)[1]

    infer_global(formula, types.Function(Typing))
    for pattern in patterns:
        lower_builtin(formula, *pattern)(write)


def lanewise(formula: Function) -> Function:
    """Lets compiled code call a NumPy formula with lanes, or tuples of them, in place of arrays."""
    _register(formula, (types.VarArg(types.Any),))
    return formula


for _operator in (operator.add, operator.sub, operator.mul, operator.truediv):
    _register(_operator, (LanesType, LanesType), (LanesType, types.Number))


@lanewise
def spread(number: Any, like: Lanes) -> Lanes:
    """The same number in every lane."""
    return like.new(like.as_vector(number))


@lanewise
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.maximum(a, b)


def halves(lanes: Lanes) -> tuple[Lanes, Lanes]:
    middle = len(lanes) // 2
    return lanes.shuffled(range(middle)), lanes.shuffled(range(middle, len(lanes)))


def _across(combine: Callable[[Lanes, Lanes], Lanes], lanes: Lanes) -> Any:
    while len(lanes) > 1:
        lanes = combine(*halves(lanes))
    return lanes.lane(0)


@lanewise
def sum_across(lanes: Lanes) -> Any:
    return _across(np.add, lanes)


@lanewise
def maximum_across(lanes: Lanes) -> Any:
    return _across(np.maximum, lanes)
