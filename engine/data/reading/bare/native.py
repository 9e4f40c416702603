"""The fast path: pandas parses a block in which every line is an ordinary row. It changes no result."""

import io
from collections.abc import Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroloom.engine.arrays import Bools
from neuroloom.engine.data.reading.bare.head import TableHead
from neuroloom.engine.data.reading.columns.cells import RawColumn, RawColumnBuilder
from neuroloom.engine.data.reading.records import COMMENT, HORIZONTAL_RULE, SPACES, clean_cell

if TYPE_CHECKING:
    from pandas import DataFrame, Series


def parse_block(block: str, head: TableHead, gatherers: Sequence[RawColumnBuilder]) -> list[RawColumn] | None:
    """The block's columns, or None if it needs reading line by line."""
    frame = _parse(block, head.separator, gatherers)
    if frame is None:
        return None
    readers = chain(gatherers, repeat(RawColumnBuilder(None)))
    columns = [
        _cells(column, gatherer) for (_, column), gatherer in zip(frame.items(), readers, strict=False)
    ]
    cells = [column for column in columns if column]
    if (
        len(cells) < len(columns)
        or not _has_even_rows(cells, block, head)
        or _may_hold_other_lines(cells, head)
    ):
        return None
    blank = [""] * len(frame)
    return cells[: len(gatherers)] + [gatherer.convert(blank) for gatherer in gatherers[len(cells) :]]


def _parse(block: str, separator: str, gatherers: Sequence[RawColumnBuilder]) -> "DataFrame | None":
    import pandas as pd

    decimals = {gatherer.decimal for gatherer in gatherers if gatherer.decimal} or {"."}
    is_supported = (separator == SPACES and "'" not in block) or (len(separator) == 1 and separator.isascii())
    if len(decimals) > 1 or not is_supported or "\0" in block:
        return None
    data = block.encode()
    whole = {n for n, gatherer in enumerate(gatherers) if gatherer.is_all_digits and not gatherer.decimal}
    if whole and _has_leading_zeros(data, separator):
        whole = set()
    as_text: dict[Any, Any] = {n: object for n, g in enumerate(gatherers) if not g.decimal and n not in whole}
    marks: dict[Any, Any] = {n: gatherer.na_values_seen() for n, gatherer in enumerate(gatherers)}
    try:
        return pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if separator == SPACES else separator,
            decimal=decimals.pop(),
            header=None,
            dtype=as_text,
            na_values=marks,
            keep_default_na=False,
            skipinitialspace='"' in block,
            skip_blank_lines=False,
            low_memory=False,
        )
    except ValueError:
        return None


def _has_leading_zeros(data: bytes, separator: str) -> bool:
    """Whether a cell such as 010 would lose its spelling."""
    octets = np.frombuffer(b"\n" + data, np.uint8)
    is_padding = (octets[1:-1] == ord("0")) & (octets[2:] - ord("0") < 10)
    return bool(np.isin(octets[:-2][is_padding], list(f'\n\t "{separator[0]}'.encode())).any())


def _cells(column: "Series[Any]", gatherer: RawColumnBuilder) -> RawColumn | None:
    """None where pandas converted text that is needed as it was written."""
    kind = column.dtype.kind
    if gatherer.decimal and kind in "if":
        return RawColumn([""], np.zeros(len(column), np.int8), column.to_numpy(np.float64))
    if kind not in "iO":
        return None
    codes, distinct = column.array.factorize(use_na_sentinel=False)
    # The only floats among the distinct cells are the NaN of gaps.
    texts = ["" if isinstance(cell, float) else str(cell) for cell in np.asarray(distinct).tolist()]
    return (
        gatherer.convert([texts[code] for code in codes.tolist()])
        if gatherer.decimal
        else RawColumn(texts, codes)
    )


def _has_even_rows(columns: Sequence[RawColumn], block: str, head: TableHead) -> bool:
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


def _may_hold_other_lines(columns: Sequence[RawColumn], head: TableHead) -> bool:
    """Empty rows, comments, rules or the header again."""
    starts = map(clean_cell, columns[0].texts)
    if any(
        COMMENT.match(start) or HORIZONTAL_RULE.fullmatch(start) or start == head.titles[0] != ""
        for start in starts
    ):
        return True
    suspects = np.ones(len(columns[0].codes), bool)
    for column in columns:
        suspects &= _gaps(column)
        if not suspects.any():
            return False
    return True


def _gaps(column: RawColumn) -> Bools:
    gaps: Bools = np.array([not clean_cell(text) for text in column.texts])[column.codes]
    return gaps if column.numbers is None else gaps & np.isnan(column.numbers)
