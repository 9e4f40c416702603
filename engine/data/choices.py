"""One-hot targets: several columns of 0 and 1 that together say one thing, and are learned as one class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuroloom.engine.data.dataset import ONE_HOT_TARGET, Dataset
from neuroloom.engine.data.table import MISSING_CODE, Column


def merge_one_hot_targets(dataset: Dataset) -> Dataset:
    """With one target in place of several that have exactly one 1 in each row; otherwise as it is."""
    table, names = dataset.table, dataset.targets
    if len(names) < 2 or dataset.task != "classification" or dataset.is_truth_table:
        return dataset
    columns = [table.column(name) for name in names]
    choice = decode_one_hot(" / ".join(dataset.targets), columns)
    known = ~np.any([column.missing for column in columns], axis=0)
    if choice.missing[known].any() or (table.find(choice.name) or choice).left_out != ONE_HOT_TARGET:
        return dataset
    others = (column for column in table.columns if column.left_out != ONE_HOT_TARGET)
    return replace(dataset, table=replace(table, columns=(*others, choice)), targets=(choice.name,))


def decode_one_hot(name: str, columns: Sequence[Column]) -> Column:
    """Which of the columns holds a row's 1. Missing unless just one does, and all the others hold 0."""
    bits = np.array([c.values if c.is_numeric else np.full(len(c.values), np.nan) for c in columns])
    is_choice = ((bits == 1).sum(axis=0) == 1) & ((bits == 0).sum(axis=0) == len(columns) - 1)
    codes = np.where(is_choice, (bits == 1).argmax(axis=0), MISSING_CODE).astype(np.int32)
    return Column(name, "category", codes, tuple(column.name for column in columns), left_out=ONE_HOT_TARGET)
