"""Reads delimited text, such as CSV, whose layout has to be guessed."""

from itertools import islice
from typing import TextIO

from msgspec import structs

from neuroloom.engine.data.table import MAX_CELLS, ReadOptions, check_shape
from neuroloom.engine.errors import InputError
from neuroloom.engine.io.delimited import separators
from neuroloom.engine.io.delimited.body import BodyReader, make_column_builders
from neuroloom.engine.io.delimited.footer import select_data_rows
from neuroloom.engine.io.delimited.header import read_head
from neuroloom.engine.io.raw_columns import RawColumnBuilder, RawTable
from neuroloom.engine.io.schema import ExpectedSchema
from neuroloom.engine.io.text import NO_SEPARATOR, open_text, split_lines

HEAD_CHARACTERS = 256_000
MIN_HEAD_LINES = 30


def read_delimited(data: bytes, encoding: str, options: ReadOptions, schema: ExpectedSchema) -> RawTable:
    """Finds the separator and the header, reads the rows, and drops those that are not data."""
    stream = open_text(data, encoding)
    first_lines, notes = read_first_lines(stream, options), []
    if options.separator != NO_SEPARATOR and (fix := separators.find_line_fix(first_lines)):
        rewrite, note = fix
        data = "\n".join(map(rewrite, first_lines + split_lines(stream.read()))).encode()
        stream = open_text(data, "utf-8")
        first_lines, notes = read_first_lines(stream, options), [note]
    head = read_head(first_lines, options, schema)
    # Counting lines takes a while, so it is done only if the first ones suggest that the limit is near.
    if len(data) * len(first_lines) * len(head.titles) > stream.buffer.tell() * MAX_CELLS / 4:
        check_shape(data.count(b"\n") or data.count(b"\r"), len(head.titles))
    names, name_notes = schema.name_columns(head.titles, options.names)
    expected, types = schema.by_name(names), schema.column_types(names, options)
    if stream.buffer.tell() < len(data):
        builders = make_column_builders(head, [types.get(name) for name in names], options.decimal)
    else:
        builders = [RawColumnBuilder(None) for _ in names]
    body = BodyReader(head, builders, stream).read(first_lines, len(data))
    rows = select_data_rows(body, options.footer_rows, head.expected)
    columns = {
        name: cells
        for name, title, cells in zip(names, head.titles, rows.columns, strict=True)
        if title or name in expected or cells.numbers is not None or cells.codes.any()
    }
    if not columns:
        raise InputError("it is empty.")
    used = structs.replace(
        options,
        separator=head.separator,
        header=head.layout.header is not None,
        skip_rows=head.layout.first_line - 1,
        units_rows=len(head.layout.units),
        footer_rows=rows.footer_rows,
    )
    return RawTable(columns, rows.lines, used, [*notes, *head.notes, *name_notes, *rows.notes])


def read_first_lines(stream: TextIO, options: ReadOptions) -> list[str]:
    """Reads enough whole lines from the stream to guess the layout from."""
    lines = split_lines((stream.read(HEAD_CHARACTERS) + stream.readline()).removeprefix("\ufeff"))
    return lines + split_lines("".join(islice(stream, MIN_HEAD_LINES + (options.skip_rows or 0))))
