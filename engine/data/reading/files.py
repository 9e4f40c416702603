"""Reads a file or pasted cells into a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TextIO

from msgspec import structs

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading import packed
from neuroloom.engine.data.reading.body import BodyReader, make_gatherers
from neuroloom.engine.data.reading.cells import Gatherer
from neuroloom.engine.data.reading.columns import type_columns
from neuroloom.engine.data.reading.head import read_head
from neuroloom.engine.data.reading.limits import MAX_BYTES, MAX_CELLS, check_bytes, check_shape
from neuroloom.engine.data.reading.names import by_column, column_names, wanted_types
from neuroloom.engine.data.reading.records import NO_SEPARATOR, SEPARATORS, split_lines
from neuroloom.engine.data.reading.rows import data_rows
from neuroloom.engine.data.reading.text import guess_encoding, open_text
from neuroloom.engine.data.reading.workbook import is_workbook, read_sheet
from neuroloom.engine.data.table import ReadOptions, Table
from neuroloom.engine.errors import InputError

Progress = Callable[[float], None]
GUESS_ALL = ReadOptions()
HEAD_CHARACTERS = 256_000
FEWEST_HEAD_LINES = 30
PASTED_NAME = "Pasted cells"


def read_table(
    path: Path,
    options: ReadOptions = GUESS_ALL,
    progress: Progress | None = None,
    *,
    like: Iterable[Source] | None = None,
) -> Table:
    """`progress` gets the share done, and may raise to cancel. `like` are the columns of a model to score."""
    report = progress or _ignore
    with _naming(path.name or str(path)):
        data = _read_bytes(path)
        report(0.0)
        if not is_workbook(data):
            return _read_text(path.name, data, options, report, list(like or ()))
        sheet = read_sheet(data, options.sheet, _stage(report, 0.0, 0.7))
        as_text = structs.replace(options, encoding="utf-8", separator=sheet.separator, sheet=sheet.name)
        table = _read_text(path.name, sheet.text, as_text, _stage(report, 0.7, 1.0), list(like or ()))
        used = structs.replace(table.options, encoding=None, separator=None)
        return replace(table, notes=(*sheet.notes, *table.notes), options=used)


def read_pasted(
    text: str,
    options: ReadOptions = GUESS_ALL,
    progress: Progress | None = None,
    *,
    like: Iterable[Source] | None = None,
) -> Table:
    with _naming(PASTED_NAME):
        data = text.encode(errors="replace")
        check_bytes(len(data))
        as_utf8 = structs.replace(options, encoding="utf-8")
        return _read_text(PASTED_NAME, data, as_utf8, progress or _ignore, list(like or ()))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """The modules of this package word their errors to follow the name of the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except UnicodeError:
        raise InputError(f"{name}: it is a binary file, or text in an encoding that must be named.") from None


def _read_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError("it is a folder, not a table. Pick a file inside it.")
        size = path.stat().st_size
        check_bytes(size)
        with path.open("rb") as file:
            # A pipe has no size until it is read.
            data = file.read(size or MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"there is no such file in {path.absolute().parent}.") from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    check_bytes(len(data))
    return data


def _read_text(
    name: str, data: bytes, options: ReadOptions, progress: Progress, like: Sequence[Source]
) -> Table:
    _check_options(options)
    encoding = options.encoding or guess_encoding(data)
    stream = open_text(data, encoding)
    first_lines = _first_lines(stream, options)
    if is_packed := options.separator != NO_SEPARATOR and packed.is_packed(first_lines):
        data = "\n".join(map(packed.unpack, first_lines + split_lines(stream.read()))).encode()
        stream = open_text(data, "utf-8")
        first_lines = _first_lines(stream, options)
    head = read_head(first_lines, options, [source.name for source in like])
    # Counting lines takes a while, so it is done only if the first ones suggest that the limit is near.
    if len(data) * len(first_lines) * len(head.titles) > stream.buffer.tell() * MAX_CELLS / 4:
        check_shape(data.count(b"\n") or data.count(b"\r"), len(head.titles))
    names, name_notes = column_names(head.titles, [source.name for source in like])
    sources = by_column(names, {source.name: source for source in like})
    types = {name: source.type for name, source in sources.items()} | wanted_types(names, options)

    if stream.buffer.tell() < len(data):
        gatherers = make_gatherers(head, [types.get(name) for name in names], options.decimal)
    else:
        gatherers = [Gatherer(None) for _ in names]
    reader = BodyReader(head, gatherers, stream)
    body = reader.read(first_lines, lambda: progress(0.9 * stream.buffer.tell() / len(data)))
    rows = data_rows(body, options.footer_rows, needs_every_row=bool(like))
    gathered = {
        name: cells
        for name, title, cells in zip(names, head.titles, rows.columns, strict=True)
        if title or name in sources or cells.numbers is not None or cells.codes.any()
    }
    if not gathered:
        raise InputError("it is empty.")
    scored = sources if like else None
    typed = type_columns(
        gathered, rows.lines, head.separator, options, types, scored, _stage(progress, 0.9, 1.0)
    )

    notes = [*[packed.NOTE] * is_packed, *head.notes, *name_notes, *rows.notes, *typed.notes]
    if encoding == "cp1252" and options.encoding is None:
        notes.insert(
            0,
            "Read the text as Windows-1252, since it is not UTF-8. If letters look wrong, name the encoding.",
        )
    used = structs.replace(
        options,
        encoding="utf-8" if encoding == "ascii" else encoding,
        separator=head.separator,
        decimal=typed.decimal,
        header=head.layout.header is not None,
        skip_rows=head.layout.first_line - 1,
        units_rows=len(head.layout.units),
        footer_rows=rows.footer_rows,
        day_first=typed.day_first,
    )
    progress(1.0)
    return Table(name, tuple(typed.columns), tuple(notes), used)


def _first_lines(stream: TextIO, options: ReadOptions) -> list[str]:
    lines = split_lines((stream.read(HEAD_CHARACTERS) + stream.readline()).removeprefix("\ufeff"))
    return lines + split_lines("".join(islice(stream, FEWEST_HEAD_LINES + (options.skip_rows or 0))))


def _check_options(options: ReadOptions) -> None:
    separator = options.separator
    if (
        separator is not None
        and separator not in SEPARATORS.values()
        and (len(separator) != 1 or separator in '"\r\n')
    ):
        raise InputError(f"the separator must be one character, or one of {', '.join(SEPARATORS)}.")
    if options.decimal not in (None, ".", ","):
        raise InputError("the decimal mark must be a point or a comma.")
    if any(
        not 0 <= (rows or 0) <= MAX_CELLS
        for rows in (options.skip_rows, options.units_rows, options.footer_rows)
    ):
        raise InputError(f"a number of rows to skip must be from 0 to {MAX_CELLS:,}.")


def _stage(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + (end - start) * share)


def _ignore(share: float) -> None:
    pass
