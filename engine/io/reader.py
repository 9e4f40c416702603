"""Reads a file, pasted cells or a DataFrame into a table, and previews a file's first lines."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.derived import with_lag
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.preprocessing import fit_source
from neuroloom.engine.data.table import MAX_BYTES, MAX_CELLS, ReadOptions, Table, check_bytes, check_json
from neuroloom.engine.errors import InputError
from neuroloom.engine.io import typed_formats
from neuroloom.engine.io.conversion import convert_columns
from neuroloom.engine.io.delimited.reader import read_delimited, read_first_lines
from neuroloom.engine.io.raw_columns import RawTable, ReadProgress, scale_progress
from neuroloom.engine.io.schema import ExpectedSchema
from neuroloom.engine.io.text import PASTED_NAME, SEPARATORS, decompress, guess_encoding, open_text
from neuroloom.engine.io.typed_formats import DeclaredColumn, make_raw_table, raw_text_column
from neuroloom.engine.io.workbook import is_workbook, read_sheet

GUESS_ALL = ReadOptions()
FRAME_NAME = "The table"
WESTERN = "Read the text as Windows-1252, since it is not UTF-8. If letters look wrong, name the encoding."


def read_table(
    path: Path,
    options: ReadOptions = GUESS_ALL,
    progress: ReadProgress | None = None,
    *,
    like: Iterable[Source] | None = None,
    also: Iterable[Source] = (),
) -> Table:
    """`progress` gets the share done, and may raise to cancel.

    `like` are the columns of a model to score, and `also` are others to read as told if they are there.
    """
    name, report, wanted = path.name or str(path), progress or _ignore, ExpectedSchema(like or (), also)
    with _naming(name):
        data, notes = decompress(_read_bytes(path), options.sheet or wanted.file_option("sheet"))
        report(0.0)
        read = _gather_sheet if is_workbook(data) else _gather
        gathered = read(data, options, wanted, scale_progress(report, 0.0, 0.9))
        gathered = replace(gathered, notes=[*notes, *gathered.notes])
    return _table(name, gathered, options, wanted, report)


def read_pasted(
    text: str,
    options: ReadOptions = GUESS_ALL,
    progress: ReadProgress | None = None,
    *,
    like: Iterable[Source] | None = None,
) -> Table:
    report, wanted = progress or _ignore, ExpectedSchema(like or ())
    with _naming(PASTED_NAME):
        data = text.encode(errors="replace")
        check_bytes(len(data))
        gathered = _gather(
            data, structs.replace(options, encoding="utf-8"), wanted, scale_progress(report, 0.0, 0.9)
        )
    return _table(PASTED_NAME, gathered, options, wanted, report)


def read_frame(
    values: Any,
    options: ReadOptions = GUESS_ALL,
    *,
    like: Iterable[Source] | None = None,
    also: Iterable[Source] = (),
) -> Table:
    """A DataFrame or a mapping of columns. Every row is data; types and roles are found as in a file."""
    wanted = ExpectedSchema(like or (), also)
    with _naming(FRAME_NAME):
        gathered = typed_formats.read_dataframe(values, options, wanted)
    return _table(FRAME_NAME, gathered, options, wanted, _ignore)


def read_text_columns(texts: Mapping[str, Sequence[str]], options: ReadOptions) -> Table:
    """Columns of text that are already apart."""
    gathered = make_raw_table(
        [DeclaredColumn(name, raw_text_column(cells)) for name, cells in texts.items()],
        options,
        ExpectedSchema(),
    )
    return _table(FRAME_NAME, gathered, options, ExpectedSchema(), _ignore)


def dataset_sources(dataset: Dataset) -> list[Source]:
    """The `like` with which to read more rows for a dataset, such as its test rows."""
    columns = map(dataset.table.column, dict.fromkeys((*dataset.inputs, *dataset.named_targets)))
    return [fit_source(dataset, column) for column in columns]


def _gather_sheet(
    data: bytes, options: ReadOptions, wanted: ExpectedSchema, progress: ReadProgress
) -> RawTable:
    sheet = read_sheet(data, options.sheet, wanted.file_option("sheet"), scale_progress(progress, 0.0, 0.75))
    as_text = structs.replace(options, encoding="utf-8", separator=sheet.separator, sheet=sheet.name)
    gathered = _gather(sheet.text, as_text, wanted, scale_progress(progress, 0.75, 1.0))
    used = structs.replace(gathered.options, encoding=None, separator=None)
    return replace(gathered, notes=[*sheet.notes, *gathered.notes], options=used)


def _gather(data: bytes, options: ReadOptions, wanted: ExpectedSchema, progress: ReadProgress) -> RawTable:
    """From text of any kind."""
    _check_options(options)
    encoding = options.encoding or guess_encoding(data, wanted.file_option("encoding"))
    is_json, stream = typed_formats.is_json(open_text(data, encoding)), open_text(data, encoding)
    # JSON may be one enormous line.
    first_lines = [] if is_json else read_first_lines(open_text(data, encoding), options)
    used = structs.replace(options, encoding="utf-8" if encoding == "ascii" else encoding)
    is_laid_out = options.header is False or options.units_rows is not None
    if is_json:
        check_json(data)
        gathered = typed_formats.read_json(stream.read().removeprefix("\ufeff"), used, wanted)
    elif options.header is not False and typed_formats.is_arff(first_lines):
        gathered = typed_formats.read_arff(stream, used, wanted)
    elif not is_laid_out and (separator := typed_formats.orange_separator(first_lines)):
        gathered = typed_formats.read_orange(stream, separator, used, wanted)
    else:
        gathered = read_delimited(data, encoding, used, wanted, progress)
    if encoding == "cp1252" and options.encoding is None:
        return replace(gathered, notes=[WESTERN, *gathered.notes])
    return gathered


def _table(
    name: str, gathered: RawTable, told: ReadOptions, wanted: ExpectedSchema, progress: ReadProgress
) -> Table:
    with _naming(name):
        typed = convert_columns(gathered, wanted, scale_progress(progress, 0.9, 1.0))
    # What a format implies must not pass for something that the user said.
    used = structs.replace(typed.options, keep_case=told.keep_case, not_missing=told.not_missing)
    table = Table(name, tuple(typed.columns), (*gathered.notes, *typed.notes), used, gathered.targets)
    for lag_name, lag in wanted.lags.items():
        if table.find(lag_name) is None:
            table = with_lag(table, lag, lag_name)
    progress(1.0)
    return table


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


def _ignore(share: float) -> None:
    pass


BYTES_SHOWN = 32_000
LINES_SHOWN = 200


class FilePreview(NamedTuple):
    text: str = ""
    """The first lines, numbered."""
    sheets: tuple[str, ...] = ()


def preview_file(path: Path, encoding: str | None) -> FilePreview:
    """Empty where there is nothing to show: reading the table says why."""
    from neuroloom.engine.io.workbook import is_workbook, sheet_names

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
