"""The fast path: pandas parses a block in which every line is an ordinary row. It changes no result."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroloom.engine.arrays import Bools
from neuroloom.engine.data.reading.cells import Cells, Gatherer
from neuroloom.engine.data.reading.head import Head
from neuroloom.engine.data.reading.marks import EVERYWHERE
from neuroloom.engine.data.reading.records import COMMENT, RULE, SPACES, tidy

NUMBER_MARKS = sorted({"NaN", "None", *EVERYWHERE, *map(str.upper, EVERYWHERE)})


def parse_block(block: str, head: Head, gatherers: Sequence[Gatherer]) -> list[Cells] | None:
    """The block's columns, or None if it needs reading line by line."""
    columns = _parse(block, head.separator, [gatherer.decimal for gatherer in gatherers])
    if columns is None or not _has_even_rows(columns, block, head) or _may_hold_other_lines(columns, head):
        return None
    empty = Cells([""], np.zeros(len(columns[0].codes), np.int8))
    return columns[: len(gatherers)] + [empty] * (len(gatherers) - len(columns))


def _parse(block: str, separator: str, decimals: Sequence[str | None]) -> list[Cells] | None:
    import pandas as pd

    in_use = set(filter(None, decimals)) or {"."}
    is_supported = (separator == SPACES and "'" not in block) or (len(separator) == 1 and separator.isascii())
    if len(in_use) > 1 or not is_supported or "\0" in block:
        return None
    types: dict[Any, Any] = {n: np.float64 if decimal else object for n, decimal in enumerate(decimals)}
    marks: dict[Any, Any] = {n: NUMBER_MARKS if decimal else [""] for n, decimal in enumerate(decimals)}
    try:
        frame = pd.read_csv(
            io.BytesIO(block.encode()),
            sep=r"\s+" if separator == SPACES else separator,
            decimal=in_use.pop(),
            header=None,
            dtype=types,
            na_values=marks,
            keep_default_na=False,
            skipinitialspace='"' in block,
            skip_blank_lines=False,
            low_memory=False,
        )
    except ValueError:
        return None
    columns = []
    for _, column in frame.items():
        if column.dtype == np.float64:
            columns.append(Cells([""], np.zeros(len(frame), np.int8), column.to_numpy()))
        else:
            codes, texts = pd.factorize(column.to_numpy())
            columns.append(Cells(["", *map(str, texts)], codes + 1))
    return columns


def _has_even_rows(columns: Sequence[Cells], block: str, head: Head) -> bool:
    rows, width = len(columns[0].codes), len(columns)
    named = max((n for n, title in enumerate(head.titles, 1) if title), default=len(head.titles))
    if width < named or not all(_gaps(column).all() for column in columns[len(head.titles) :]):
        return False
    if '"' in block and rows != block.count("\n") + (not block.endswith("\n")):
        return False
    if not _gaps(columns[-1]).any():
        return True
    # pandas pads a short row in silence, so gaps in the last column call for a count.
    unquoted = "".join(block.split('"')[::2])
    if head.separator == SPACES:
        return len(unquoted.split()) + block.count('"') // 2 == rows * width
    return unquoted.count(head.separator) == rows * (width - 1)


def _may_hold_other_lines(columns: Sequence[Cells], head: Head) -> bool:
    """Empty rows, comments, rules or the header again."""
    starts = map(tidy, columns[0].texts[1:])
    if any(
        COMMENT.match(start) or RULE.fullmatch(start) or start == head.titles[0] != "" for start in starts
    ):
        return True
    suspects = np.ones(len(columns[0].codes), bool)
    for column in columns:
        suspects &= _gaps(column)
        if not suspects.any():
            return False
    return True


def _gaps(column: Cells) -> Bools:
    if column.numbers is not None:
        return np.isnan(column.numbers)
    gaps: Bools = np.array([not tidy(text) for text in column.texts])[column.codes]
    return gaps
