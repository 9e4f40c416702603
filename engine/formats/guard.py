"""What stands between a file from anywhere and the rest of the engine."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.data.encoding import Encoding, Source, Target
from neuroloom.engine.data.reading.limits import check_json
from neuroloom.engine.errors import InputError

MEGABYTE = 1_000_000
MAX_POWER = 100
Value = TypeVar("Value")


@contextmanager
def guarded_read(path: Path, max_bytes: int) -> Iterator[None]:
    """Checks the file's size, and turns every failure to read it into an `InputError` that names it."""
    try:
        size = path.stat().st_size
        require(path.is_file(), "It is a folder or a device.")
        require(size > 0, "It is empty.")
        check_bytes(size, max_bytes, "It holds")
        yield
    except InputError as error:
        raise InputError(f"{path} cannot be opened. {error}") from error
    except Exception as error:
        # Parsers of zip, XML, protobuf and arrays answer damage with dozens of kinds of exception.
        refusal = error.strerror if isinstance(error, OSError) and error.filename else None
        cause = refusal or f"It is damaged or of another kind: {str(error)[:200] or type(error).__name__}"
        raise InputError(f"{path} cannot be opened. {cause.rstrip('.')}.") from error


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def check_bytes(size: int, most: int, subject: str) -> None:
    require(
        size <= most, f"{subject} {math.ceil(size / MEGABYTE):,} MB; the limit is {most // MEGABYTE:,} MB."
    )


def decode_json(text: bytes | str, kind: type[Value], *, strict: bool = True) -> Value:
    """Decodes and validates JSON, unless it holds too much to decode."""
    data = text.encode() if isinstance(text, str) else text
    check_json(data, "It")
    return msgspec.json.decode(data, type=kind, strict=strict)


def check_version(found: int, newest: int) -> None:
    require(found >= 1, f"Its format version, {found}, does not exist.")
    require(
        found <= newest,
        f"A newer Neuroloom wrote it, in format version {found}; this one reads up to {newest}.",
    )


def check_array(
    array: NDArray[Any], subject: str, kind: str, shape: tuple[int, ...], *, finite: bool = False
) -> None:
    """`kind` is NumPy's letter: f for floats, i for integers, b for booleans."""
    require(
        array.dtype.kind == kind and array.dtype.isnative, f"{subject} have the wrong type, {array.dtype}."
    )
    require(array.shape == shape, f"{subject} have the shape {array.shape}, where {shape} is needed.")
    require(not finite or np.isfinite(array).all(), f"{subject} are not all finite numbers.")


def check_encoding(encoding: Encoding) -> None:
    named: list[tuple[str, Source | Target]] = [*encoding.sources.items(), *encoding.targets.items()]
    for name, column in named:
        require(name == column.name, f"The encoding lists “{column.name}” under “{name}”.")
        require(len(set(column.classes)) == len(column.classes), f"“{name}” lists a class twice.")
    for feature in encoding.inputs.values():
        place = f"The input “{feature.label}”"
        require(feature.terms, f"{place} reads no column.")
        require(feature.scale, f"{place} has a scale of 0.")
        for term in feature.terms:
            require(
                term.column in encoding.sources, f"{place} reads “{term.column}”, which is not described."
            )
            require(term.divisor, f"{place} divides by 0.")
            require(abs(term.power) <= MAX_POWER, f"{place} has a power beyond {MAX_POWER}.")
    for target in encoding.targets.values():
        require(target.scale, f"The target “{target.name}” has a scale of 0.")
    for output in encoding.outputs.values():
        require(output.target in encoding.targets, f"The target “{output.target}” is not described.")
