"""Columns that hold another column's value from so many rows earlier."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.dataset import DUPLICATE_GROUPS, Dataset
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.table import MISSING_CODE, Column, Lag, Table
from neuroloom.engine.errors import InputError

LAG_PATTERN = re.compile(r"\blag ?\((.+?)(?:[,;] ?(-?\d{1,9}))? ?\)(?=\s*(?:$|[*×·/÷^)+²³]))", re.IGNORECASE)


def lag_name(lag: Lag) -> str:
    return f"lag({lag.column},{lag.rows})"


def _columns_behind(lag: Lag) -> list[str]:
    return [name for name in (lag.column, lag.time, lag.group) if name]


def with_lag(table: Table, lag: Lag, name: str = "") -> Table:
    """The table with this lag as its last column, or worked out anew if it is there already."""
    name = name or lag_name(lag)
    if lag.rows < 1:
        raise InputError(f"“{name}” would reach its own row or a later one. A lag is at least 1.")
    for needed in _columns_behind(lag):
        if table.find(needed) is None:
            raise InputError(f"{table.name} lacks the column “{needed}”, which “{name}” is worked out from.")
    source, earlier = table.column(lag.column), _earlier_rows(table, lag)
    gap = np.nan if source.is_numeric else MISSING_CODE
    values = np.where(earlier < 0, gap, source.values[earlier]).astype(source.values.dtype)
    made = replace(source, name=name, values=values, left_out="", lag=lag)
    columns = {column.name: column for column in table.columns} | {name: made}
    return replace(table, columns=tuple(columns.values()))


def add_lag_column(dataset: Dataset, name: str, rows: int) -> tuple[Dataset, Column]:
    """The dataset with one more input column, in the order and within the groups of its split."""
    lag = _ordered(dataset, Lag(dataset.table.column(name).name, rows))
    if (column := dataset.table.find(lag_name(lag))) is None:
        dataset = replace(dataset, table=with_lag(dataset.table, lag))
        column = dataset.table.columns[-1]
    if column.missing.all():
        raise InputError(f"No row of {dataset.table.name} has a value for “{column.name}” to look back to.")
    return replace(dataset, inputs=tuple(dict.fromkeys((*dataset.inputs, column.name)))), column


def sync_lags(dataset: Dataset, sources: Mapping[str, Source]) -> Dataset:
    """With the lags that a model reads and the table lacks, and all of them following the split's columns."""
    table = dataset.table
    absent = {
        n: s.lag for n, s in sources.items() if s.lag and not table.find(n) and table.find(s.lag.column)
    }
    # An exercise may hold a lag without the columns that it was worked out from. Its values then stay.
    own = {c.name: c.lag for c in table.columns if c.lag and all(map(table.find, _columns_behind(c.lag)))}
    for name, lag in (own | absent).items():
        if (ordered := _ordered(dataset, lag)) != lag or name in absent:
            table = with_lag(table, ordered, name)
    return (
        dataset
        if table is dataset.table
        else replace(dataset, table=table, inputs=(*dataset.inputs, *absent))
    )


def _ordered(dataset: Dataset, lag: Lag) -> Lag:
    """An order, once named, stays: dealing the rows out at random does not make later ones earlier."""
    table = dataset.table

    def first(*names: str | None) -> str | None:
        found = (table.find(name) for name in names if name)
        return next((column.name for column in found if column and column.left_out != DUPLICATE_GROUPS), None)

    newest_first = (c.name for c in table.columns if c.type == "date" and (np.diff(c.values) <= 0).all())
    return Lag(
        lag.column, lag.rows, first(dataset.time, lag.time, *newest_first), first(dataset.group, lag.group)
    )


def recompute_lags(table: Table) -> Table:
    """With every lag worked out again, after cells or rows have changed."""
    for column in table.columns:
        if column.lag:
            table = with_lag(table, column.lag, column.name)
    return table


def _earlier_rows(table: Table, lag: Lag) -> Ints:
    """For each row the one that it looks back to, or −1. A row without a time or group has no place."""
    keys: list[Column] = [table.column(name) for name in (lag.time, lag.group) if name]
    if lag.time and not keys[0].is_numeric:
        raise InputError(
            f"{table.name}: “{lag.time}” holds text, so it cannot put the rows in order of time."
        )
    rows = np.arange(table.rows)
    for key in keys:
        rows = rows[~key.missing[rows]]
        rows = rows[np.argsort(key.values[rows], kind="stable")]
    later, before = rows[lag.rows :], rows[: -lag.rows]
    if lag.group:
        groups = keys[-1].values
        before = np.where(groups[later] == groups[before], before, -1)
    earlier = np.full(table.rows, -1)
    earlier[later] = before
    return earlier
