"""A quick look at a file as it stands, to show beside how it was read."""

import io
from pathlib import Path
from typing import NamedTuple

from neuroloom.engine.data.reading.text import guess_encoding, open_text
from neuroloom.engine.errors import InputError

BYTES_SHOWN = 32_000
LINES_SHOWN = 200


class FilePreview(NamedTuple):
    text: str = ""
    """The first lines, numbered."""
    sheets: tuple[str, ...] = ()


def preview_file(path: Path, encoding: str | None) -> FilePreview:
    """Empty where there is nothing to show: reading the table says why."""
    from neuroloom.engine.data.reading.workbook import is_workbook, sheet_names

    try:
        with path.open("rb") as file:
            start = file.read(BYTES_SHOWN)
        if is_workbook(start):
            return FilePreview(sheets=sheet_names(path))
        stream = open_text(start, encoding or guess_encoding(start))
        stream.reconfigure(errors="replace")
        return preview_text(stream.read())
    except (OSError, InputError, UnicodeError):  # UTF-16 refuses text that has no byte order mark.
        return FilePreview()


def preview_text(text: str) -> FilePreview:
    lines = io.StringIO(text[:BYTES_SHOWN], newline=None).readlines()[:LINES_SHOWN]
    return FilePreview("".join(f"{number:>3}  {line}" for number, line in enumerate(lines, 1)))
