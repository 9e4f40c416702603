"""What programs pass in, as the engine takes it."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.data.dataset import TaskType
from neuroloom.engine.data.reading.files import GUESS_ALL, read_frame, read_table
from neuroloom.engine.data.table import ReadOptions, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.words import quoted

if TYPE_CHECKING:
    from pandas import DataFrame

FilePath = str | os.PathLike[str]
TableLike: TypeAlias = "FilePath | Mapping[str, Any] | DataFrame"


def _read_table_like(table: TableLike, options: ReadOptions = GUESS_ALL, **wanted: Any) -> Table:
    """`wanted` are the `like` and `also` of `read_table`."""
    if isinstance(table, str | os.PathLike):
        found = read_table(Path(table), options, **wanted)
    else:
        found = read_frame(table, options, **wanted)
    _warn(found.notes, depth=4)
    return found


def _read_options(missing: Iterable[str | float], rename: Mapping[str, str] | None) -> ReadOptions:
    marks = [missing] if isinstance(missing, str) else missing
    return ReadOptions(missing=tuple(map(str, marks)), names=dict(rename or {}))


def _warn(notes: Iterable[str], depth: int = 3) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=depth)


def _as_arrays(lines: Iterable[Sequence[Any]]) -> dict[str, NDArray[Any]]:
    """Lines of which the first is the header, as arrays by name."""
    header, *body = lines
    return {name: np.array([line[place] for line in body]) for place, name in enumerate(header)}


def _as_list(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def checked_task(task: TaskType | None) -> TaskType | None:
    if task not in (None, *get_args(TaskType)):
        raise InputError(f"The task is “classification” or “regression”, not “{task}”.")
    return task


def _validate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    if unknown := settings.keys() - Settings.__struct_fields__:
        raise TypeError(f"There is no setting {quoted(sorted(unknown))}.")
    given = {
        n: 0 if (n, v) == ("batch_size", "all") else v.item() if isinstance(v, np.generic) else v
        for n, v in settings.items()
    }
    if given.get("epochs") == 0:
        raise InputError("The epochs must be at least 1.")
    try:
        typed = msgspec.convert(given, Settings)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from error
    return {name: getattr(typed, name) for name in given}
