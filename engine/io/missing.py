"""Recognises missing values: NA values such as "n/a", and sentinel values such as −999."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data import derived
from neuroloom.engine.data.table import Column, ReadOptions, Table, text_key

SPREADSHEET_ERRORS = r"#n/a #na #div/0! #value! #ref! #name? #num! #null! #nv #wert!"
SIGNS_AND_WORDS = r"? . .. ... - -- --- – — na n/a n.a. n.a nan -nan null (null) <na> nat \n"
NA_VALUES = frozenset(["", *SIGNS_AND_WORDS.split(), *SPREADSHEET_ERRORS.split()])
# Among classes these may well be answers: a pain of "none", a cause that is "unknown".
NUMERIC_NA_VALUES = frozenset(
    [
        "none",
        "nil",
        "missing",
        "unknown",
        "undefined",
        "not available",
        "no data",
        "n.d.",
        "nd",
        "k.a.",
        "*",
        ":",
    ]
)
PLACE_CODE = re.compile(r"(?!NO|OK)[A-Z]{2}|EMEA|APAC|LATAM")
ELEMENT = re.compile(r"(?!No)[A-Z][a-z]")

NINES = re.compile(r"-?9{2,}[789]?(\.9+)?|-9")
MIN_REPEATS = 3
MIN_DISTINCT = 8
"""A column with fewer other values holds codes or steps, among which wide gaps are ordinary."""
MIN_DISTINCT_BESIDE_ZERO = 30
MAX_ROWS_SAMPLED = 50_000


def is_na(cell: str) -> bool:
    """Returns whether a cell is one of the built-in NA values of any type of column."""
    key = cell.casefold()
    return key in NA_VALUES or key in NUMERIC_NA_VALUES


def numeric_na_values(options: ReadOptions) -> frozenset[str]:
    """Returns the NA values of a column of numbers or dates, as `text_key` spells them."""
    return category_na_values(options, ()) | NUMERIC_NA_VALUES.difference(map(text_key, options.not_missing))


def category_na_values(options: ReadOptions, classes: Collection[str]) -> frozenset[str]:
    """Returns the NA values of a column that is known to have these classes."""
    kept = set(map(text_key, [*options.not_missing, *classes])) - {""}
    return (NA_VALUES - kept) | set(map(text_key, options.missing))


def na_lookalike_classes(cells: Collection[str]) -> list[str]:
    """Returns the NA values that the other cells show to be classes: NA beside EU, - beside +."""
    others = [cell for cell in cells if not is_na(cell)]
    alike = {
        "NA": 2 * sum(bool(PLACE_CODE.fullmatch(cell)) for cell in others) >= len(others) > 0,
        "Na": 2 * sum(bool(ELEMENT.fullmatch(cell)) for cell in others) >= len(others) > 0,
        "-": "+" in others,
        "--": "++" in others,
    }
    return [text for text, is_class in alike.items() if is_class and text in cells]


def find_sentinels(columns: Sequence[Column]) -> dict[str, tuple[float, ...]]:
    """Returns the likely sentinels of each column that has any: recurring extremes far from the rest."""
    value_counts = {
        c.name: _value_counts(c.values)
        for c in columns
        if c.type == "number" and not c.lag and not c.left_out
    }
    found = {name: _isolated_extremes(values, counts) for name, (values, counts) in value_counts.items()}
    # A logger writes the same sentinel in every column, also where it lies nearer the readings.
    proven = {value for values in found.values() for value in values if value}
    for name, (values, _) in value_counts.items():
        if len(values) > MIN_DISTINCT and not found[name]:
            ends = ((values[0], values[1:6]), (values[-1], values[-6:-1]))
            found[name] = tuple(
                float(end) for end, near in ends if end in proven and np.abs(near - end).min() > np.ptp(near)
            )
    return {name: values for name, values in found.items() if values}


def describe_sentinels(name: str, values: Sequence[float]) -> str:
    advice = "If that means no value, name it as missing."
    return f"“{name}” holds {format_sentinels(values)}, far from the rest. {advice}"


def format_sentinels(values: Iterable[float]) -> str:
    return " and ".join(f"{value:.15g}" for value in sorted(set(values)))


def _value_counts(values: Floats) -> tuple[Floats, Ints]:
    """Returns the distinct values and their counts. A long column is sampled, but keeps its extremes."""
    if len(values) > MAX_ROWS_SAMPLED:
        extremes = (values == np.fmin.reduce(values)) | (values == np.fmax.reduce(values))
        extremes[:: len(values) // MAX_ROWS_SAMPLED + 1] = True
        values = values[extremes]
    return np.unique(values[~np.isnan(values)], return_counts=True)


def _isolated_extremes(values: Floats, counts: Ints) -> tuple[float, ...]:
    """Returns the one or two values at the ends of a column that look like sentinels."""
    # Surveys use two codes side by side, such as 98 for "refused" and 99 for "unknown".
    for low, high in ((1, 1), (2, 0), (0, 2), (1, 0), (0, 1)):
        rest = slice(low, len(values) - high)
        ends = [*range(low), *range(len(values) - high, len(values))]
        if len(values) - len(ends) >= 2 and all(
            _is_sentinel(float(values[end]), int(counts[end]), values[rest], counts[rest]) for end in ends
        ):
            return tuple(values[ends].tolist())
    return ()


def _is_sentinel(value: float, rows: int, others: Floats, counts: Ints) -> bool:
    """Returns whether a value, held by so many rows, is too far from the others to be a measurement."""
    lowest, highest = float(others[0]), float(others[-1])
    gap, spread = max(lowest - value, value - highest), highest - lowest
    if NINES.fullmatch(f"{value:.10g}"):
        return gap > 2 * spread or (value < -9 and gap > abs(value) / 2) or (value < 0 <= lowest and rows > 1)
    if rows < MIN_REPEATS:
        return False
    if len(others) < MIN_DISTINCT:
        return gap > 10 * spread and counts.sum() > rows and (value < 0 or len(others) > 3)
    if value == 0 < lowest and len(others) >= MIN_DISTINCT_BESIDE_ZERO and 3 * rows < counts.sum():
        # An empty field saved as 0, among such measures as blood pressure, which never come near it.
        low, high = np.quantile(others, (0.05, 0.95), weights=counts, method="inverted_cdf")
        return bool(3 * gap > high - low)
    # The only negative value, and no mere next step below the others.
    is_step = gap <= 2 * np.diff(others[:6]).max() and rows <= 3 * counts[:3].max()
    return gap > 2 * spread or (value < 0 <= lowest and not is_step) or (value < 0 and gap > spread)


def mask_sentinels(table: Table, found: Mapping[str, Sequence[float]]) -> Table:
    """Returns the table with these numbers as missing, and records them for later tables."""
    earlier = table.options.sentinels
    declared = earlier | {name: (*earlier.get(name, ()), *values) for name, values in found.items()}
    columns = tuple(
        replace(c, values=np.where(np.isin(c.values, found[c.name]), np.nan, c.values))
        if c.name in found
        else c
        for c in table.columns
    )
    warnings = {describe_sentinels(name, values) for name, values in found.items()}
    notes = [note for note in table.notes if note not in warnings]
    notes += [f"Read {format_sentinels(values)} as missing, in “{name}”." for name, values in found.items()]
    options = structs.replace(table.options, sentinels=declared)
    return derived.recompute_lags(replace(table, columns=columns, notes=tuple(notes), options=options))
