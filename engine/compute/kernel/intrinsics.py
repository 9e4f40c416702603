"""What the kernel adds to Numba: SIMD vectors of floats, raw pointers, prefetching and atomic integers.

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
    """Compiles a function that only other compiled code can call. LLVM inlines it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **JIT_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compiles a small function that calls large ones. Numba inlines it, so those are not compiled again."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, inline="always", **JIT_OPTIONS)(function))


@intrinsic
def no_inline(typing_context: Any) -> Any:
    """Stops the calling function from being inlined, so that its loops have the registers to themselves."""

    def codegen(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.none(), codegen


class LanesType(types.Type):
    """The Numba type of a SIMD vector of `count` floats."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type_: LanesType) -> None:
        super().__init__(manager, type_, ir.VectorType(_llvm_type(type_.dtype), type_.count))


def _llvm_type(type_: Any) -> Any:
    return default_manager[type_].get_value_type()


def _full_width(dtype: Any) -> LanesType:
    return LanesType(dtype, VECTOR_BYTES * 8 // dtype.bitwidth)


def _number_type(pointer: Any) -> Any:
    return pointer.dtype.dtype if isinstance(pointer.dtype, LanesType) else pointer.dtype


def _pointer(target: Callable[[Any], Any]) -> Any:
    def define(typing_context: Any, start: Any, offset: Any) -> Any:
        pointer = types.CPointer(target(_number_type(start)))

        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.gep(builder.bitcast(values[0], _llvm_type(pointer)), [values[1]])

        return pointer(start, types.intp), codegen

    return intrinsic(define)


scalar_ptr = _pointer(lambda dtype: dtype)
"""scalar_ptr(pointer, offset) points to the scalar that is `offset` scalars further on."""
vector_ptr = _pointer(_full_width)
"""vector_ptr(pointer, offset) does the same in whole vectors, to which the pointer must be aligned."""


@intrinsic
def lane_count(typing_context: Any, pointer: Any) -> Any:
    count = _full_width(_number_type(pointer)).count
    return types.intp(pointer), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def as_pointers(typing_context: Any, nested: Any) -> Any:
    """Replaces each array of numbers in nested named tuples by a pointer: a ninth as much to pass around."""

    def new_type(type_: Any) -> Any:
        if isinstance(type_, types.BaseNamedTuple):
            return types.BaseTuple.from_types(list(map(new_type, type_)), type_.instance_class)
        holds_numbers = isinstance(type_, types.Array) and isinstance(type_.dtype, types.Number)
        return types.CPointer(type_.dtype) if holds_numbers else type_

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(type_: Any, value: Any) -> Any:
            if isinstance(type_, types.BaseNamedTuple):
                parts = list(map(convert, type_, cgutils.unpack_tuple(builder, value)))
                return context.make_tuple(builder, new_type(type_), parts)
            return (
                value if new_type(type_) == type_ else context.make_array(type_)(context, builder, value).data
            )

        return convert(nested, values[0])

    return new_type(nested)(nested), codegen


def _lane_types(arg_types: Any) -> Iterator[LanesType]:
    for type_ in arg_types:
        if isinstance(type_, LanesType):
            yield type_
        elif isinstance(type_, types.BaseTuple):
            yield from _lane_types(type_)


def _trace(formula: Callable[..., Any], builder: Any, arg_types: Any, values: Any) -> tuple[Any, Any]:
    """Emits the formula's instructions. Returns the Numba type of its result, and the result."""
    lanes = next(_lane_types(arg_types))

    def wrap(type_: Any, value: Any) -> Any:
        if isinstance(type_, types.BaseTuple):
            return tuple(map(wrap, type_, cgutils.unpack_tuple(builder, value)))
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

    return unwrap(formula(*map(wrap, arg_types, values)))


def _register(formula: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
    """Makes a formula callable from compiled code, with arguments that match one of the patterns."""

    class Typing(AbstractTemplate):
        key = formula

        def generic(self, arg_types: Any, keywords: Any) -> Any:
            if not any(_lane_types(arg_types)):
                return None
            # A trial run in a function that is thrown away tells the type of the result.
            arg_types = [types.unliteral(type_) for type_ in arg_types]
            trial = ir.Function(
                ir.Module(), ir.FunctionType(ir.VoidType(), map(_llvm_type, arg_types)), "trial"
            )
            return _trace(formula, ir.IRBuilder(trial.append_basic_block()), arg_types, trial.args)[0](
                *arg_types
            )

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _trace(formula, builder, signature.args, values)[1]

    infer_global(formula, types.Function(Typing))
    for pattern in patterns:
        lower_builtin(formula, *pattern)(codegen)


def lanewise(formula: Function) -> Function:
    """Lets compiled code call a NumPy formula with lanes, or tuples of them, in place of arrays."""
    _register(formula, (types.VarArg(types.Any),))
    return formula


for _operator in (operator.add, operator.sub, operator.mul, operator.truediv):
    _register(_operator, (LanesType, LanesType), (LanesType, types.Number))


@lanewise
def broadcast(number: Any, like: Lanes) -> Lanes:
    """Returns the same number in every lane."""
    return like.new(like.as_vector(number))


def _vector_at(like: Lanes, pointer: Pointer, offset: Any) -> Any:
    type_ = ir.VectorType(pointer.value.type.pointee, len(like))
    return like.builder.bitcast(like.builder.gep(pointer.value, [offset.value]), type_.as_pointer())


@lanewise
def load(like: Lanes, pointer: Pointer, offset: Any) -> Lanes:
    """Loads the vector at pointer[offset], aligned or not, in the precision of `like`."""
    loaded = like.builder.load(_vector_at(like, pointer, offset), align=1)
    return like.new(like.builder.fptrunc(loaded, like.vector))


@lanewise
def store(lanes: Lanes, pointer: Pointer, offset: Any) -> None:
    lanes.builder.store(lanes.value, _vector_at(lanes, pointer, offset), align=1)


def _prefetch(for_writing: bool) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.bitcast(values[0], cgutils.voidptr_t)
        arguments = [pointer, *map(cgutils.int32_t, (int(for_writing), 3, 1))]
        type_ = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0"), arguments)
        return context.get_dummy_value()

    return intrinsic(lambda typing_context, pointer: (types.none(pointer), codegen))


prefetch = _prefetch(for_writing=False)
"""Starts to load what a pointer points to into the cache."""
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
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.atomic_rmw(instruction, *values, "acq_rel")

        return types.intp(pointer, types.intp), codegen

    return intrinsic(define)


atomic_exchange = _atomic("xchg")
atomic_add = _atomic("add")
"""Both take a pointer and an integer, and return the old value. They order memory as acquire-release."""


@intrinsic
def atomic_load(typing_context: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(values[0], "acquire", types.intp.bitwidth // 8)

    return types.intp(pointer), codegen


@intrinsic
def sleep_briefly(typing_context: Any, address: Any) -> Any:
    """Gives up the core for a moment, through the system's sleeping function at this address."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sleep = builder.inttoptr(values[0], ir.FunctionType(ir.VoidType(), [ir.IntType(32)]).as_pointer())
        builder.call(sleep, [ir.IntType(32)(0)])
        return context.get_dummy_value()

    return types.none(address), codegen
