"""What every reader yields: named cells that are not yet typed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.table import ColumnType, ReadOptions

ReadProgress = Callable[[float], None]


@dataclass(frozen=True)
class RawTable:
    columns: Mapping[str, RawColumn]
    lines: Ints
    """Where in the file each row is."""
    options: ReadOptions
    """With the guesses about the layout filled in."""
    notes: Sequence[str] = ()
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    """The last three are what the file itself declares."""


def scale_progress(progress: ReadProgress, start: float, end: float) -> ReadProgress:
    return lambda share: progress(start + (end - start) * share)
