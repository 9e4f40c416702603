"""How large a table may be."""

from neuroloom.engine.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 10_000
MAX_SHEET_CELLS = 25_000_000
MAX_JSON_BYTES = 400_000_000
MAX_JSON_VALUES = 20_000_000
MAX_JSON_CONTAINERS = 3_000_000
ALWAYS_UNPACKED = 250_000_000
MOST_EXPANSION = 100


def check_bytes(size: int, most: int = MAX_BYTES) -> None:
    if size > most:
        raise InputError(f"it holds {size / 1e6:,.0f} MB; the limit is {most / 1e6:,.0f} MB.")


def check_unpacked(size: int, packed_size: int) -> None:
    """Refuses a compressed file that is too large unpacked, or far larger than it looks."""
    if size > MAX_BYTES:
        raise InputError(f"unpacked, it is larger than the limit of {MAX_BYTES / 1e6:,.0f} MB.")
    if size > max(ALWAYS_UNPACKED, MOST_EXPANSION * packed_size):
        raise InputError(
            f"it unpacks to over {ALWAYS_UNPACKED / 1e6:,.0f} MB and over {MOST_EXPANSION} times its size, "
            "which is the limit. If you trust it, unpack it first."
        )


def check_json(data: bytes, subject: str = "it") -> None:
    """Refuses JSON that would fill the memory once decoded. It counts marks, those in strings too."""
    check_bytes(len(data), MAX_JSON_BYTES)
    for marks, most, noun in (
        (b"{[", MAX_JSON_CONTAINERS, "objects and lists"),
        (b",", MAX_JSON_VALUES, "values"),
    ):
        if (found := sum(map(data.count, marks))) > most:
            raise InputError(f"{subject} holds about {found:,} JSON {noun}; the limit is {most:,}.")


def check_shape(rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > max_cells:
        raise InputError(f"it has {rows:,} rows of {columns:,} columns; the limit is {max_cells:,} cells.")
