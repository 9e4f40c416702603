"""A table put to work: which columns are targets and inputs, and which rows are held back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import count, quoted

Task = Literal["classification", "regression"]
MAX_CLASSES = 200
MOST_CLASS_CODES = 12
CLASS_WORDS = re.compile(r"(?<![a-z])(class|label|category|type|species|cluster|digit)(?![a-z])")
FEWEST_ROWS = 3
SHORT_TABLE = 16
AUTOENCODER_COPY = "a copy for the autoencoder to aim at"
"""The `left_out` of a target that is meant to equal an input."""


class Part(IntEnum):
    UNUSED = -1
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True, eq=False)
class Dataset:
    table: Table
    parts: Ints
    """The `Part` of each row."""
    targets: tuple[str, ...] = ()
    """Empty until the user has picked one."""
    inputs: tuple[str, ...] = ()
    """The columns that a fitted network takes."""
    task: Task = "classification"
    is_truth_table: bool = False
    """Every row trains, and a missing target is a don't-care."""
    held_rows_were_trained: bool = False
    """The rows were dealt out anew after training, so held-out scores flatter the present weights."""

    def rows(self, part: Part) -> Ints:
        return np.flatnonzero(self.parts == part)

    def target_columns(self) -> list[Column]:
        columns = [self.table.column(name) for name in self.targets]
        return [column.as_category() for column in columns] if self.task == "classification" else columns

    def distinct(self, name: str) -> Floats:
        """A column's values in the training rows, each once and ascending."""
        column = self.table.column(name)
        return np.unique(column.values[(self.parts == Part.TRAINING) & ~column.missing])

    def notes(self) -> list[str]:
        """What was done with the targets that a user may not expect."""
        if self.is_truth_table or not self.targets:
            return []
        notes = []
        if unused := len(self.rows(Part.UNUSED)):
            notes.append(f"Left out {count(unused, 'row')} with no value for {quoted(self.targets)}.")
        if len(self.rows(Part.TRAINING)) < self.table.rows - unused <= SHORT_TABLE:
            notes.append(
                "Some of these few rows are held back. To use all, set the validation and test shares to 0."
            )
        for column in map(self.table.column, self.targets):
            if self.task == "regression":
                if column.type == "date":
                    notes.append(f"The dates in “{column.name}” are predicted as days since 1970.")
                continue
            values, counts = np.unique(column.values[~column.missing], return_counts=True)
            if column.is_numeric and len(values) > 2:
                notes.append(f"The numbers in “{column.name}” are taken as codes for {len(values)} classes.")
            if lone := [column.spell(value) for value in values[counts == 1]]:
                notes.append(
                    f"“{column.name}” has just one row of {quoted(lone)}: too few to learn and test."
                )
        return notes


def untargeted(table: Table) -> Dataset:
    return Dataset(table, np.full(table.rows, Part.UNUSED, np.int8))


def make_dataset(
    table: Table,
    targets: Sequence[str],
    *,
    ignore: Sequence[str] = (),
    include: Sequence[str] = (),
    task: Task | None = None,
    validation: float,
    test: float,
    seed: int,
) -> Dataset:
    """Names match in any letter case. `include` puts back columns that the reader left out."""
    columns = list(dict.fromkeys(table.column(name) for name in targets))
    if not columns:
        raise InputError("Name the column to predict.")
    dropped = {table.column(name) for name in ignore}.union(columns)
    kept = {table.column(name) for name in include}
    inputs = [c.name for c in table.columns if c not in dropped and (c in kept or not c.left_out)]
    task = task or guess_task(columns)
    for column in columns:
        _check_target(table, column, task, len(columns))
    dataset = replace(
        untargeted(table), targets=tuple(c.name for c in columns), inputs=tuple(inputs), task=task
    )
    return split(dataset, validation, test, seed)


def guess_task(targets: Sequence[Column]) -> Task:
    if any(not column.is_numeric for column in targets):
        return "classification"
    distinct = [np.unique(column.values[~column.missing]) for column in targets]
    if all(len(values) <= 2 for values in distinct):
        return "classification"
    return "classification" if len(targets) == 1 and _are_class_codes(targets[0]) else "regression"


def _are_class_codes(column: Column) -> bool:
    """Whole numbers, each used several times, that look more like names than like amounts."""
    values, counts = np.unique(column.values[~column.missing], return_counts=True)
    if column.type == "date" or len(values) > MAX_CLASSES or np.median(counts) < 3 or (values % 1).any():
        return False
    if len(values) <= 4 or CLASS_WORDS.search(column.name.casefold()):
        return True
    counts_up = values[0] in (-1, 0, 1) and values[-1] - values[0] < 1.25 * len(values)
    # Amounts thin out towards their ends, while a long list of codes is used about evenly.
    evenly_used = counts.min() >= max(20, counts.max() / 2)
    return bool(counts_up and (len(values) <= MOST_CLASS_CODES or evenly_used))


def _check_target(table: Table, column: Column, task: Task, target_count: int) -> None:
    place = f"{table.name}: the target “{column.name}”"
    distinct = np.unique(column.values[~column.missing])
    if len(distinct) == 0:
        raise InputError(f"{place} has no values: every cell is missing.")
    if len(distinct) == 1:
        only = column.spell(distinct[0])
        raise InputError(f"{place} has only one class or value, “{only}”, so there is nothing to learn.")
    if task == "regression" and not column.is_numeric:
        raise InputError(f"{place} holds text, and regression needs numbers.")
    if task == "classification" and len(distinct) > MAX_CLASSES:
        raise InputError(f"{place} has {len(distinct):,} classes; the limit is {MAX_CLASSES}.")
    if task == "classification" and target_count > 1 and len(distinct) > 2:
        raise InputError(
            f"{place} has over two values. Several targets must all be numbers, or all two-valued."
        )


def split(dataset: Dataset, validation: float, test: float, seed: int) -> Dataset:
    """Deals the rows out afresh. Each class is shared out in proportion, and keeps a training row."""
    columns = dataset.target_columns()
    missing = np.array([column.missing for column in columns])
    parts = np.full(dataset.table.rows, Part.UNUSED, np.int8)
    if dataset.is_truth_table:
        parts[~missing.all(axis=0)] = Part.TRAINING
        return replace(dataset, parts=parts)
    rows = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(~missing.any(axis=0)))
    if len(rows) < FEWEST_ROWS and (validation or test or len(rows) < 2):
        raise InputError(
            f"{dataset.table.name} has only {count(len(rows), 'row')} with a target: "
            f"too few to train on and hold some back. At least {FEWEST_ROWS} are needed."
        )
    parts[rows] = Part.TRAINING
    strata = columns[0].values if dataset.task == "classification" else np.zeros(len(parts), np.int32)
    total = len(rows)
    for part, share in ((Part.TEST, test), (Part.VALIDATION, validation)):
        parts[_stratified(rows, strata[rows], max(round(share * total), share > 0))] = part
        rows = rows[parts[rows] == Part.TRAINING]
    return replace(dataset, parts=parts)


def _stratified(rows: Ints, strata: Ints, wanted: int) -> Ints:
    sizes = np.bincount(strata)
    quotas = sizes * wanted / len(rows)
    room = np.maximum(sizes - 1, 0)
    taken = np.minimum(quotas.astype(int), room)
    while taken.sum() < min(wanted, room.sum()):
        taken[np.argmax(np.where(taken < room, quotas - taken, -np.inf))] += 1
    return np.concatenate([rows[strata == stratum][:number] for stratum, number in enumerate(taken)])
