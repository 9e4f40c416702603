"""Reads tables that tests spell out."""

from neuroloom.engine.data.table import ReadOptions
from neuroloom.engine.io.reader import read_pasted


def read(text, **options):
    return read_pasted(text, ReadOptions(**options))


def cells(table):
    """Each column's cells as text, by name."""
    return {column.name: [column.format_value(value) for value in column.values] for column in table.columns}


def notes(table):
    return "\n".join(table.notes)
