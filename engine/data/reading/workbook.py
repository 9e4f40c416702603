"""A sheet of a workbook as comma-separated text, one line a row, so that it is read like any other table."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from neuroloom.engine.data.reading import packed
from neuroloom.engine.data.reading.limits import MAX_SHEET_CELLS, check_bytes, check_shape
from neuroloom.engine.data.table import text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import quoted

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, RuntimeError)
LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


class Sheet(NamedTuple):
    name: str
    text: bytes
    separator: str
    notes: list[str]


def is_workbook(data: bytes) -> bool:
    return data.startswith(SIGNATURES)


def read_sheet(data: bytes, wanted: str | None, progress: Callable[[float], None]) -> Sheet:
    """The sheet of that name, or else the visible one with the most cells."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if wanted is None:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        else:
            names = [name for name in book.sheet_names if text_key(name) == text_key(wanted)]
        if not names:
            raise InputError(f"it has no sheet “{wanted}”. Its sheets are {quoted(book.sheet_names, 12)}.")
        sheet = max(map(book.get_sheet_by_name, names), key=lambda sheet: sheet.height * sheet.width)
    except (CalamineError, *ARCHIVE_ERRORS):
        raise InputError(
            "it is a binary file, but no workbook that can be read: an archive, or damaged, or locked by "
            "a password. Unpack it, or save it again as .xlsx or CSV."
        ) from None
    check_shape(sheet.height, sheet.width, MAX_SHEET_CELLS)
    others = [name for name in book.sheet_names if name != sheet.name]
    notes = [f"Read the sheet “{sheet.name}”, not {quoted(others)}."] if others and wanted is None else []
    if sheet.width == 1 and sheet.height:
        lines = [_spell(row[-1]) for row in sheet.iter_rows()]
        if separator := packed.inner_separator(lines):
            return Sheet(sheet.name, "\n".join(lines).encode(), separator, [*notes, packed.NOTE])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, row in enumerate(sheet.iter_rows() if sheet.height else ()):
        writer.writerow(map(_spell, row))
        if number % 1000 == 0:
            progress(number / (sheet.total_height + 1))
    return Sheet(sheet.name, text.getvalue().encode(), ",", notes)


def sheet_names(path: Path) -> tuple[str, ...]:
    """Empty if the workbook cannot be opened."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        check_bytes(path.stat().st_size)
        data = path.read_bytes()
        _check_size(data)
        return tuple(CalamineWorkbook.from_filelike(io.BytesIO(data)).sheet_names)
    except (CalamineError, *ARCHIVE_ERRORS):
        return ()


def _check_size(data: bytes) -> None:
    """Goes by what the archive declares, since a sheet is unpacked whole, empty cells included."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as member:
                    corner = LAST_CELL.search(member.read(4096))
                if corner:
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                    check_shape(int(corner[2]), columns, MAX_SHEET_CELLS)


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal keeps 1.234 from ever passing for a thousand and more.
        return text + "0" if LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(cell, bool):
        return str(cell).upper()
    return " ".join(str(cell).splitlines())
