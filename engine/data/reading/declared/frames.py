"""A DataFrame, or anything that pandas makes one of, such as a mapping of names to values."""

from typing import TYPE_CHECKING, Any

import numpy as np

from neuroloom.engine.data.reading.columns.cells import RawColumn
from neuroloom.engine.data.reading.columns.kinds import LONG_DIGITS, are_dates_in_digits
from neuroloom.engine.data.reading.columns.values import MAX_NUMERALS
from neuroloom.engine.data.reading.declared.fields import DeclaredColumn, make_raw_table, raw_number_column
from neuroloom.engine.data.reading.gathered import RawTable
from neuroloom.engine.data.reading.wanted import ExpectedSchema
from neuroloom.engine.data.table import ReadOptions

if TYPE_CHECKING:
    from pandas import Series


def read_dataframe(values: Any, options: ReadOptions, schema: ExpectedSchema) -> RawTable:
    import pandas

    columns = pandas.DataFrame(values).items()
    return make_raw_table(
        [DeclaredColumn(str(name), _cells(str(name), column)) for name, column in columns], options, schema
    )


def _cells(name: str, column: "Series[Any]") -> RawColumn:
    """Measurements go as they are. A few values may be classes or codes, which need their spelling."""
    if column.dtype.kind in "iu" or column.dtype.name.lower() == "float64":
        distinct = column.dropna().head(100 * MAX_NUMERALS).unique()
        first = list(map(str, distinct[:MAX_NUMERALS]))
        may_be_codes = are_dates_in_digits(name, first) or any(map(LONG_DIGITS.fullmatch, first))
        if len(distinct) > MAX_NUMERALS and not may_be_codes:
            return raw_number_column(column.to_numpy(np.float64, copy=True, na_value=np.nan))
    # As text, float32's 0.1 is 0.1, and True and 1 stay apart.
    codes, texts = column.astype(str).where(column.notna()).factorize()
    return RawColumn(["", *texts], codes + 1)
