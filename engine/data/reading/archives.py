"""Tables that come compressed, and files that are known not to be readable."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from neuroloom.engine.data.reading.limits import check_unpacked
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import quoted

COMPRESSED: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
UNREADABLE = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"SQLite format": "SQLite", b"\x89HDF": "HDF5"}
WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
SIDE_FILE = re.compile(r"(?i)\..*|.*(readme|licen[cs]e).*|index|.*\.(names|info|md|pdf|docx?|html?|png|jpg)")
CHUNK_BYTES = 1 << 20
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError)


def decompress(data: bytes, member: str | None) -> tuple[bytes, list[str]]:
    """The table's own bytes, and notes. `member` picks one among the tables of a zip archive."""
    notes = []
    try:
        if opener := next((opener for start, opener in COMPRESSED.items() if data.startswith(start)), None):
            packed, plain = opener(io.BytesIO(data)), io.BytesIO()
            while plain.write(packed.read(CHUNK_BYTES)):
                check_unpacked(plain.tell(), len(data))
            data = plain.getvalue()
        elif (names := zipped_tables(data)) is not None:
            if member not in names and len(names) != 1:
                held = f"{quoted(names, 12)}. Unpack it, or name one as the sheet" if names else "no table"
                raise InputError(f"it is a zip archive that holds {held}.")
            name = member if member in names else names[0]
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_unpacked(archive.getinfo(name).file_size, len(data))
                data, notes = read_member(archive, name), [f"Read “{name}” from the archive."]
    except ARCHIVE_ERRORS:
        raise InputError("it is an archive that is damaged, or locked by a password.") from None
    for start, kind in UNREADABLE.items():
        if data.startswith(start) and b"\0" in data[:4096]:
            raise InputError(f"it is in the {kind} format, which Neuroloom does not read. Save it as CSV.")
    return data, notes


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """In chunks, since `ZipFile.read` first inflates all there is, whatever size the member declares."""
    plain = io.BytesIO()
    with archive.open(name) as member:
        shutil.copyfileobj(member, plain, CHUNK_BYTES)
    return plain.getvalue()


def zipped_tables(data: bytes) -> list[str] | None:
    """None unless it is a zip archive, and no workbook."""
    if not data.startswith(b"PK") or not zipfile.is_zipfile(io.BytesIO(data)):
        return None
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
    if WORKBOOK_PARTS.intersection(names):
        return None
    return [name for name in names if not SIDE_FILE.fullmatch(PurePosixPath(name).name)]
