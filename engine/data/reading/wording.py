"""Pieces of the notes that say how a table was read."""

from collections.abc import Sequence

from neuroloom.engine.arrays import Ints

PASTED_NAME = "Pasted cells"
MAX_LINES_NAMED = 5


def excerpt(text: str, longest: int = 40) -> str:
    text = " ".join(text.split())
    return f"“{text if len(text) <= longest else text[: longest - 1] + '…'}”"


def format_line_numbers(lines: Sequence[int] | Ints) -> str:
    """'line 4', 'lines 4, 9 and 12', 'lines 4, 9, 12, 13, 20 and 80 more'."""
    shown = [str(line) for line in lines[:MAX_LINES_NAMED]]
    if len(lines) > MAX_LINES_NAMED:
        shown.append(f"{len(lines) - MAX_LINES_NAMED:,} more")
    return f"line {shown[0]}" if len(shown) == 1 else f"lines {', '.join(shown[:-1])} and {shown[-1]}"
