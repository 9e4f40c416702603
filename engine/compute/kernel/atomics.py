"""Whole numbers that threads share. What one thread did before it changed one, the next to read it sees."""

# mypy: allow-untyped-calls, allow-untyped-decorators, disable-error-code="attr-defined"

from typing import Any

from llvmlite import ir
from numba.core import types

from neuroloom.engine.compute.kernel.lanes import intrinsic


def _change(instruction: str) -> Any:
    def define(typing_context: Any, pointer: Any, value: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.atomic_rmw(instruction, *values, "acq_rel")

        return types.intp(pointer, types.intp), write

    return intrinsic(define)


exchange = _change("xchg")
add = _change("add")
"""Both take a pointer and a number, and return the number that was there."""


@intrinsic
def read(typing_context: Any, pointer: Any) -> Any:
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
