"""A Numba type for a vector of floats, one *lane* for each of a few rows, and ways to compute with it.

Left to vectorise loops by itself, LLVM adds checks and scalar remainders that outweigh a batch of ten rows.
"""

# Numba's extension interface has no annotations.
# mypy: allow-untyped-calls, allow-untyped-decorators, disable-error-code="attr-defined, call-overload"

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.datamodel import default_manager
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from neuroloom.engine.compute.kernel import elementary  # noqa: F401  It adds to the traced operations.
from neuroloom.engine.compute.kernel.tracing import Traced

Function = TypeVar("Function", bound=Callable[..., Any])
Lanes = Any
Pointer = Any
intrinsic: Any = numba.extending.intrinsic

_FEATURES = numba.config.CPU_FEATURES
_FEATURES = binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
VECTOR_BYTES = 128 if "+avx512f" in _FEATURES else 64
"""Two registers' worth, so that the processor always has two independent chains of work."""

# Numba would compile a function once more for each literal that is passed to it, but not for these.
ZERO: Any = np.intp(0)
ONE: Any = np.intp(1)

# The kernel allocates nothing, so it can do without reference counts.
JIT_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """For the kernel's parts, which only other compiled code can call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **JIT_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """The same for a small part that calls large ones, which Numba would otherwise compile once more."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, inline="always", **JIT_OPTIONS)(function))


@intrinsic
def no_inline(typing_context: Any) -> Any:
    """Keeps a compiled part out of its callers, so that its loops have the registers to themselves."""

    def write(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.none(), write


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


def _number_type(pointer: Any) -> Any:
    return pointer.dtype.dtype if isinstance(pointer.dtype, LanesType) else pointer.dtype


def _pointer(target: Callable[[Any], Any]) -> Any:
    def define(typing_context: Any, start: Any, offset: Any) -> Any:
        pointer = types.CPointer(target(_number_type(start)))

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.gep(builder.bitcast(values[0], _llvm_type(pointer)), [values[1]])

        return pointer(start, types.intp), write

    return intrinsic(define)


scalar_ptr = _pointer(lambda dtype: dtype)
"""numbers(pointer, offset) points so many numbers further on."""
vector_ptr = _pointer(_full_width)
"""vectors(pointer, offset) does the same in whole vectors, to which the pointer must be aligned."""


@intrinsic
def lane_count(typing_context: Any, pointer: Any) -> Any:
    count = _full_width(_number_type(pointer)).count
    return types.intp(pointer), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def as_pointers(typing_context: Any, nested: Any) -> Any:
    """The same named tuples, with a pointer for each array of numbers: a ninth as much to pass around."""

    def new_type(kind: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            return types.BaseTuple.from_types(list(map(new_type, kind)), kind.instance_class)
        holds_numbers = isinstance(kind, types.Array) and isinstance(kind.dtype, types.Number)
        return types.CPointer(kind.dtype) if holds_numbers else kind

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.BaseNamedTuple):
                parts = list(map(convert, kind, cgutils.unpack_tuple(builder, value)))
                return context.make_tuple(builder, new_type(kind), parts)
            return value if new_type(kind) == kind else context.make_array(kind)(context, builder, value).data

        return convert(nested, values[0])

    return new_type(nested)(nested), write


def _lane_types(kinds: Any) -> Iterator[LanesType]:
    for kind in kinds:
        if isinstance(kind, LanesType):
            yield kind
        elif isinstance(kind, types.BaseTuple):
            yield from _lane_types(kind)


def _trace(formula: Callable[..., Any], builder: Any, kinds: Any, values: Any) -> tuple[Any, Any]:
    """Writes the formula's instructions. Returns the Numba type of its result, and the result."""
    lanes = next(_lane_types(kinds))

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
            if not any(_lane_types(kinds)):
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
def broadcast(number: Any, like: Lanes) -> Lanes:
    """The same number in every lane."""
    return like.new(like.as_vector(number))


def _vector_at(like: Lanes, pointer: Pointer, offset: Any) -> Any:
    kind = ir.VectorType(pointer.value.type.pointee, len(like))
    return like.builder.bitcast(like.builder.gep(pointer.value, [offset.value]), kind.as_pointer())


@lanewise
def load(like: Lanes, pointer: Pointer, offset: Any) -> Lanes:
    """The vector from numbers[offset] on, aligned or not, in the precision of `like`."""
    loaded = like.builder.load(_vector_at(like, pointer, offset), align=1)
    return like.new(like.builder.fptrunc(loaded, like.vector))


@lanewise
def store(lanes: Lanes, pointer: Pointer, offset: Any) -> None:
    lanes.builder.store(lanes.value, _vector_at(lanes, pointer, offset), align=1)


def _prefetch(for_writing: bool) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.bitcast(values[0], cgutils.voidptr_t)
        arguments = [pointer, *map(cgutils.int32_t, (int(for_writing), 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
        return context.get_dummy_value()

    return intrinsic(lambda typing_context, pointer: (types.none(pointer), write))


prefetch = _prefetch(for_writing=False)
"""Asks for what a pointer points to, so that it is in the cache by the time it is needed."""
prefetch_for_write = _prefetch(for_writing=True)
"""The same for a place that is about to change, which the other cores must first give up."""


@lanewise
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.maximum(a, b)


def halves(lanes: Lanes) -> tuple[Lanes, Lanes]:
    middle = len(lanes) // 2
    return lanes.shuffled(range(middle)), lanes.shuffled(range(middle, len(lanes)))


def _reduce(combine: Callable[[Lanes, Lanes], Lanes], lanes: Lanes) -> Any:
    while len(lanes) > 1:
        lanes = combine(*halves(lanes))
    return lanes.lane(0)


@lanewise
def reduce_sum(lanes: Lanes) -> Any:
    return _reduce(np.add, lanes)


@lanewise
def reduce_max(lanes: Lanes) -> Any:
    return _reduce(np.maximum, lanes)


def _atomic(instruction: str) -> Any:
    def define(typing_context: Any, pointer: Any, value: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.atomic_rmw(instruction, *values, "acq_rel")

        return types.intp(pointer, types.intp), write

    return intrinsic(define)


atomic_exchange = _atomic("xchg")
atomic_add = _atomic("add")
"""Both take a pointer and a number, and return the number that was there."""


@intrinsic
def atomic_load(typing_context: Any, pointer: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(values[0], "acquire", types.intp.bitwidth // 8)

    return types.intp(pointer), write


@intrinsic
def sleep_briefly(typing_context: Any, address: Any) -> Any:
    """Gives up the core for a moment, through the system's sleeping function at this address."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sleep = builder.inttoptr(values[0], ir.FunctionType(ir.VoidType(), [ir.IntType(32)]).as_pointer())
        builder.call(sleep, [ir.IntType(32)(0)])
        return context.get_dummy_value()

    return types.none(address), write
