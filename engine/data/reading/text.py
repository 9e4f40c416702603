"""Bytes to text."""

import io

from neuroloom.engine.data.table import GUESSED_ENCODINGS
from neuroloom.engine.errors import InputError

PROBE_BYTES = 65_536


def guess_encoding(data: bytes, usual: str | None = None) -> str:
    """`usual` is the one that the user named for a like file. It stands unless this one is Unicode."""
    import chardet

    # Stretches of plain ASCII say nothing about the encoding, and would cost as much as parsing them.
    later = (data[start : start + PROBE_BYTES] for start in range(PROBE_BYTES, len(data), PROBE_BYTES))
    telling = (stretch for stretch in later if not stretch.isascii())
    # chardet takes a start such as "BMI" for a file signature, and a last "é" for cut-off UTF-8.
    probe = b"".join((data[:4].lower(), data[4:PROBE_BYTES], *telling, b"\n\n"))
    found = chardet.detect(
        probe, max_bytes=len(probe), include_encodings=GUESSED_ENCODINGS, compat_names=False
    )
    if usual and found["encoding"] in (None, "cp1252"):
        return usual
    if found["encoding"] is None:
        raise InputError("it is a binary file, not a table. Save it as CSV or .xlsx, or unpack it first.")
    return found["encoding"]


def open_text(data: bytes, encoding: str) -> "io.TextIOWrapper[io.BytesIO]":
    """Every kind of line end comes out as a line feed."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding)
    except LookupError:
        raise InputError(f"“{encoding}” is not a known text encoding. Try utf-8 or cp1252.") from None
