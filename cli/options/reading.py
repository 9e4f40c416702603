"""The flags that overrule what the reader guesses."""

import argparse
from typing import cast, get_args

from neuroloom.cli.printing.output import print_notes
from neuroloom.engine.data.reading.columns.stand_ins import find_sentinels
from neuroloom.engine.data.reading.records import SEPARATORS
from neuroloom.engine.data.table import ColumnType, ReadOptions, Table, as_number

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
    add(
        "--stand-in",
        action="append",
        default=[],
        type=_stand_in,
        metavar="COL=NUMBER",
        help="a number that means no value in this column alone; repeatable",
    )
    add(
        "--rename",
        action="append",
        default=[],
        type=_new_name,
        metavar="COL=NAME",
        help="another name for a column, which the other options then use; repeatable",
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
    stand_ins: dict[str, tuple[float, ...]] = {}
    for name, number in arguments.stand_in:
        stand_ins[name] = (*stand_ins.get(name, ()), number)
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
        stand_ins=stand_ins,
        names=dict(arguments.rename),
    )


def print_table_notes(table: Table) -> None:
    """The notes on how a table was read, and the flags that act on any about stand-ins."""
    print_notes(table.notes)
    if found := find_sentinels(table.columns):
        pairs = [(name, value) for name, values in found.items() for value in values]
        # A number is named for the whole table only if no other column holds it as a true value.
        numbers, marks = (c for c in table.columns if c.type == "number"), {value for _, value in pairs}
        holders = {(column.name, mark) for column in numbers for mark in marks if mark in column.values}
        if holders == set(pairs):
            flags = [f"--missing={value:.15g}" for _, value in pairs]
        else:
            flags = [f'--stand-in "{name}={value:.15g}"' for name, value in pairs]
        print_notes([f"To treat such numbers as missing, add {' '.join(dict.fromkeys(flags))}"])


def _stand_in(text: str) -> tuple[str, float]:
    name, _, numeral = text.rpartition("=")
    if not name or (number := as_number(numeral.replace("−", "-"))) is None:
        raise argparse.ArgumentTypeError("write COL=NUMBER, such as depth=-999")
    return name, number


def _new_name(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not old or not new.strip():
        raise argparse.ArgumentTypeError("write COL=NAME, such as column1=mass")
    return old, new.strip()


def _column_type(text: str) -> tuple[str, ColumnType]:
    name, _, kind = text.rpartition("=")
    if not name or kind.lower() not in get_args(ColumnType):
        raise argparse.ArgumentTypeError(
            f"write COL=TYPE, where TYPE is one of {', '.join(get_args(ColumnType))}"
        )
    return name, cast(ColumnType, kind.lower())
