"""The flags that overrule what the reader guesses."""

import argparse
from typing import cast, get_args

from neuroloom.engine.data.reading.records import SEPARATORS
from neuroloom.engine.data.table import ColumnType, ReadOptions

SEPARATOR_SPELLINGS = SEPARATORS | {"\\t": "\t", " ": "spaces", "space": "spaces", "whitespace": "spaces"}
DECIMALS = {"point": ".", "comma": ","}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table", "Whatever is left out is guessed.")
    add = group.add_argument
    add("--encoding", metavar="NAME", help="such as utf-8, cp1250 or shift_jis")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--separator", metavar="MARK", help=f"one character, or: {', '.join(SEPARATORS)}")
    add("--decimal", metavar="MARK", help="point or comma")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=int, metavar="N", help="lines above the table")
    add("--units-rows", type=int, metavar="N", help="rows between the header and the data")
    add("--footer-rows", type=int, metavar="N", help="rows of totals or remarks below the data")
    add("--day-first", action="store_const", const=True, help="01/02/2024 is in February")
    add("--month-first", action="store_const", const=False, dest="day_first", help="01/02/2024 is in January")
    add(
        "--missing", action="append", default=[], metavar="TEXT", help="another mark for no value; repeatable"
    )
    add(
        "--not-missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a usual mark, such as NA, that is a class; repeatable",
    )
    add("--keep-case", action="store_true", help="keep classes apart that differ only in letter case")
    add(
        "--type",
        action="append",
        default=[],
        type=_column_type,
        dest="types",
        metavar="COL=TYPE",
        help=f"{', '.join(get_args(ColumnType))}; repeatable",
    )


def reading_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        encoding=arguments.encoding,
        sheet=arguments.sheet,
        separator=SEPARATOR_SPELLINGS.get(arguments.separator, arguments.separator),
        decimal=DECIMALS.get(arguments.decimal, arguments.decimal),
        header=arguments.header,
        skip_rows=arguments.skip_rows,
        units_rows=arguments.units_rows,
        footer_rows=arguments.footer_rows,
        day_first=arguments.day_first,
        missing=tuple(arguments.missing),
        not_missing=tuple(arguments.not_missing),
        keep_case=arguments.keep_case,
        types=dict(arguments.types),
    )


def _column_type(text: str) -> tuple[str, ColumnType]:
    name, _, kind = text.rpartition("=")
    if not name or kind.lower() not in get_args(ColumnType):
        raise argparse.ArgumentTypeError(
            f"write COL=TYPE, where TYPE is one of {', '.join(get_args(ColumnType))}"
        )
    return name, cast(ColumnType, kind.lower())
