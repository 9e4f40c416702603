"""How large a table may be."""

from neuroloom.engine.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 10_000
MAX_SHEET_CELLS = 25_000_000


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds {size / 1e6:,.0f} MB; the limit is {MAX_BYTES / 1e6:,.0f} MB.")


def check_shape(rows: int, columns: int, most_cells: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > most_cells:
        raise InputError(f"it has {rows:,} rows of {columns:,} columns; the limit is {most_cells:,} cells.")
