"""A column at a glance."""

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.table import Column
from neuroloom.engine.words import format_count, format_number, quoted

HISTOGRAM_BINS = 12


def known_values(column: Column) -> Floats:
    known: Floats = column.values[~column.missing]
    return known


def column_mean(column: Column) -> float | None:
    known = known_values(column)
    if not len(known):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        plain = known.mean()
    return float(plain if np.isfinite(plain) else (known / len(known)).sum())


def column_histogram(column: Column) -> Ints:
    """Rows in each of a few bars: from low to high for numbers, and the commonest first for classes."""
    known = known_values(column)
    if not column.is_numeric:
        return np.sort(np.bincount(known.astype(int)))[::-1][:HISTOGRAM_BINS]
    if (
        len(np.unique(known[:1000])) <= HISTOGRAM_BINS
        and len(counts := np.unique_counts(known).counts) <= HISTOGRAM_BINS
    ):
        return counts
    halves = known / 2
    shares = (halves - halves.min()) / (halves.max() - halves.min())
    return np.bincount(np.minimum(shares * HISTOGRAM_BINS, HISTOGRAM_BINS - 1).astype(int))


def describe_column(column: Column) -> str:
    """'4.3 to 7.9, mean 5.84', or '2 classes: “ash” and “oak”'."""
    known = known_values(column)
    if not len(known):
        return "no values"
    if column.type == "date":
        return f"{column.format_value(known.min())} to {column.format_value(known.max())}"
    if column.type == "number":
        low, high, middle = (
            format_number(value, 4) for value in (known.min(), known.max(), column_mean(column) or 0.0)
        )
        return f"{low} to {high}, mean {middle}"
    if column.type == "text":
        return format_count(len(column.classes), "different value")
    return f"{format_count(len(column.classes), 'class', 'classes')}: {quoted(column.classes, 4)}"
