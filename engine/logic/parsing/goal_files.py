"""Wanted truth tables from PLA files, and from tables of any kind that can be read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.text import guess_encoding
from neuroloom.engine.data.table import Column, ReadOptions, Table, text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.guard import MEGABYTE, guarded_read
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.bit_words import bit_names
from neuroloom.engine.logic.parsing.parted_tables import read_divided_table
from neuroloom.engine.logic.parsing.pla import parse_pla
from neuroloom.engine.logic.truth import DONT_CARE, TruthTable
from neuroloom.engine.words import format_count, quoted

MAX_BYTES = 32 * MEGABYTE
PLA_SIZE = re.compile(rb"(?im)^[ \t]*\.i[ \t]+\d")
PLA_HEAD_BYTES = 10_000
MINUS_ONE = ("-1", "−1", "-1.0")


def read_goal(
    path: Path, targets: Sequence[str] = (), ignore: Sequence[str] = ()
) -> tuple[TruthTable, list[str]]:
    """The truth table, and notes on how it was read. A CSV's output is its last column by default."""
    with guarded_read(path, MAX_BYTES):
        data = path.read_bytes()
        text = data.decode(guess_encoding(data), errors="replace")
    if path.suffix.lower() != ".pla" and not PLA_SIZE.search(data[:PLA_HEAD_BYTES]):
        if parted := read_divided_table(text, path.name):
            return _from_parted(*parted, targets, ignore)
        return goal_from_table(_without_furniture(_read_as_written(path)), targets, ignore)
    table = parse_pla(text, path.name)
    if targets or ignore:
        kept = _positions(table.outputs, targets or table.outputs, path.name)
        kept = [n for n in kept if n not in _positions(table.outputs, ignore, path.name)]
        if not kept:
            raise InputError(f"{path.name} has no output left.")
        table = TruthTable(table.inputs, tuple(table.outputs[n] for n in kept), table.values[:, kept])
    return table, []


def _from_parted(
    table: Table, outputs: list[str], targets: Sequence[str], ignore: Sequence[str]
) -> tuple[TruthTable, list[str]]:
    """An output that is not asked for is left out, and never taken for an input."""
    ignored = [table.column(bit).name for name in ignore for bit in bit_names(name)]
    chosen = [table.column(bit).name for name in targets for bit in bit_names(name)]
    if not (chosen := chosen or [name for name in outputs if name not in ignored]):
        raise InputError(f"{table.name} has no output left.")
    return goal_from_table(_without_furniture(table), chosen, {*ignored, *outputs}.difference(chosen))


def goal_from_table(
    table: Table, targets: Sequence[str] = (), ignore: Iterable[str] = ()
) -> tuple[TruthTable, list[str]]:
    """A don't-care among a row's inputs stands for both values. Rows that are not listed are don't-cares."""
    ignored = {table.column(name) for name in ignore}
    columns = [column for column in table.columns if column not in ignored]
    chosen = {table.column(name) for name in targets} or set(columns[-1:])
    inputs = [column for column in columns if column not in chosen]
    outputs = [column for column in table.columns if column in chosen]
    if not inputs:
        raise InputError(f"{table.name} needs a column for each input, and then one for the output.")
    truth.check_table_size(len(inputs), len(outputs))
    notes = list(table.notes)
    if signed := [column.name for column in (*inputs, *outputs) if _is_signed(column)]:
        notes.append(f"Read −1 as 0 in {quoted(signed)}: a circuit's signals are 0 and 1.")
    given, wanted = (np.column_stack([_bits(table, c) for c in side]) for side in (inputs, outputs))
    zeros, ones = (truth.cover_cubes(given, wanted == value, table.name) for value in (0, 1))
    values = np.select([ones, zeros], [1, 0], DONT_CARE).astype(np.int8)
    goal = TruthTable(tuple(c.name for c in inputs), tuple(c.name for c in outputs), values)
    for row, output in np.argwhere(ones & zeros)[:1].tolist():
        clash = f"{table.name} gives {goal.outputs[output]} both 0 and 1 for {goal.format_row(row)}."
        raise InputError(clash if targets else f"{clash} Its last column was taken as the output.")
    if partial_rows := int((given == DONT_CARE).any(axis=1).sum()):
        rows_named = format_count(partial_rows, "row")
        notes.append(f"An input is blank or a don't-care in {rows_named}, and stands for both 0 and 1 there.")
    if open_rows := int((values == DONT_CARE).all(axis=1).sum()):
        notes.append(
            f"No output is given for {open_rows:,} of the {len(values):,} rows: those are don't-cares."
        )
    return goal, notes


def with_inputs(table: TruthTable, names: Sequence[str]) -> TruthTable:
    """The table's own names put its inputs in a new order, and wholly new names rename them."""
    if len(set(names)) == len(names) and not set(names) & set(table.outputs):
        if set(table.inputs) <= set(names):
            return table.with_inputs(tuple(names))
        if len(names) == len(table.inputs) and set(names).isdisjoint(table.inputs):
            return TruthTable(tuple(names), table.outputs, table.values)
    own = quoted(table.inputs, truth.MAX_INPUTS)
    raise InputError(f"The table's inputs are {own}. List each of them once, or a new name for each.")


def _read_as_written(path: Path) -> Table:
    """Every column as classes, so that a mistyped cell cannot pass for a missing one."""
    from neuroloom.engine.data.reading.files import read_table  # The window starts sooner without it.

    options = ReadOptions(units_rows=0, not_missing=truth.DONT_CARE_TEXTS)
    table = read_table(path, options)
    # A first row of "0,x,x" looks like names to the general reader. Copies of a name have a suffix.
    top = [column.name.partition("_")[0] for column in table.columns]
    if None not in map(truth.parse_truth_cell, top) and {"0", "1"}.intersection(top):
        options = structs.replace(options, header=False)
        table = read_table(path, options)
    return read_table(path, options, like=[Source(column.name, "category") for column in table.columns])


def _without_furniture(table: Table) -> Table:
    """Without a column of bars, or a first column that numbers the rows."""
    columns, notes = [column for column in table.columns if column.classes != ("|",)], table.notes
    if len(columns) > 2 and table.rows > 2:
        cells = list(map(columns[0].format_value, columns[0].values))
        if any(cells == list(map(str, range(start, start + table.rows))) for start in (0, 1)):
            notes += (f"Left out “{columns.pop(0).name}”: it numbers the rows.",)
    return replace(table, columns=tuple(columns), notes=notes)


def _is_signed(column: Column) -> bool:
    """Whether it has −1 where others have 0, as texts on the perceptron do."""
    classes = column.as_category().classes
    return any(name in MINUS_ONE for name in classes) and 0 not in map(truth.parse_truth_cell, classes)


def _bits(table: Table, column: Column) -> Ints:
    column = column.as_category()
    zeros = MINUS_ONE if _is_signed(column) else ()
    bits = [0 if name in zeros else truth.parse_truth_cell(name) for name in column.classes]
    odd_rows = np.flatnonzero(np.isin(column.values, [code for code, bit in enumerate(bits) if bit is None]))
    if len(odd_rows):
        cell = column.format_value(column.values[odd_rows[0]])[:40]
        raise InputError(
            f"{table.name}: “{column.name}” holds “{cell}” in data row {odd_rows[0] + 1:,}. "
            "A truth table holds 0, 1, true or false, and x or - for a don't-care."
        )
    values: Ints = np.array([*(bit or 0 for bit in bits), DONT_CARE], np.int8)[column.values]
    return values


def _positions(outputs: tuple[str, ...], names: Sequence[str], file_name: str) -> list[int]:
    keys = list(map(text_key, outputs))
    if absent := [name for name in names if text_key(name) not in keys]:
        raise InputError(
            f"{file_name} has no output {quoted(absent)}. Its outputs are {quoted(outputs, 12)}."
        )
    return sorted({outputs.index(name) if name in outputs else keys.index(text_key(name)) for name in names})
