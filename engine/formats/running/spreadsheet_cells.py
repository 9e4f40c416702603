"""Formulas that read a typed number or date as `predict` reads it, whatever the spreadsheet's locale."""

import numpy as np

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.numbers import BOOLEAN_UNIT, HOURS_UNIT
from neuroloom.engine.data.table import UNIX_EPOCH_SERIAL

GAP = 40
"""Spaces put between the parts of a date, so that each can be cut out by its place."""


def is_typed_as_text(source: Source) -> bool:
    """Left to itself a spreadsheet makes 7 of the class 007, 0.4 of 40%, and its own date of 3/2/2024."""
    return source.type != "number" or source.unit in ("%", HOURS_UNIT)


def has_written_unit(source: Source) -> bool:
    return source.type == "number" and source.unit not in ("", "%", HOURS_UNIT, BOOLEAN_UNIT)


def example_value(source: Source) -> float:
    return round(source.fill) if source.type == "date" else source.fill


def example_cell(source: Source) -> str | float:
    """What the example row holds."""
    if source.type == "category":
        return next(iter(source.classes), "")
    if source.unit == HOURS_UNIT:
        return repr(source.fill).replace(".", source.decimal or ".")
    return str(np.datetime64(round(source.fill), "D")) if source.type == "date" else source.fill


def text_formula(raw: str, unit: str | None) -> str:
    """A cell's text in lower case, without its unit. Empty for a number, or for an error such as #N/A."""
    text = f"LOWER({raw})" if unit is None else f'SUBSTITUTE(LOWER({raw}),{unit},"")'
    return f'IF(ISTEXT({raw}),TRIM({text}),"")'


def number_formula(source: Source, raw: str, text: str, marks: str) -> str:
    """The number, or the days since 1970. Empty where it is missing, and an error where it is neither."""
    if source.type == "date":
        plain, written = _days(raw), _written_date(source, text)
    else:
        plain, written = f"{raw}{_pasted_factor(source, raw)}", _written_number(source, text)
    missing = f'OR({text}="",SUMPRODUCT(--EXACT({marks},{text}))>0)'
    return f'IF(OR(ISNUMBER({raw}),ISLOGICAL({raw})),0+{plain},IF({missing},"",{written}))'


def _pasted_factor(source: Source, raw: str) -> str:
    """A cell that was pasted with its format shows 40% and holds 0.4; or shows 12:00 and holds 0.5."""
    if source.unit == HOURS_UNIT:
        # 1.5 may be 36:00 or an hour and a half, and CELL knows too few formats of time to tell.
        return f"*IF(ABS({raw})<1,24,NA())"
    return f'*IF(IFERROR(LEFT(CELL("format",{raw})),"")="P",100,1)' if source.unit == "%" else ""


def _written_number(source: Source, text: str) -> str:
    decimal, group = ('","', '"."') if source.decimal == "," else ('"."', '","')
    bare = f'SUBSTITUTE(SUBSTITUTE(SUBSTITUTE({text},"%",""),"(","-"),")","")'
    # As in 1,5 or 0,125, a mark that parts no thousands is the decimal mark.
    place = f"FIND({group},{bare})"
    parts_thousands = (
        f"AND(MOD(FIND({decimal},TRIM({bare})&{decimal})-{place},4)=0,LEFT({bare},{place}-1)+0<>0)"
    )
    number = (
        f"IF(IFERROR({parts_thousands},ISERROR({place})),"
        f"_xlfn.NUMBERVALUE({bare},{decimal},{group}),_xlfn.NUMBERVALUE({bare},{group},{decimal}))"
    )
    if source.unit == BOOLEAN_UNIT:
        return f'IF({text}="true",1,IF({text}="false",0,{number}))'
    return f'IF(ISNUMBER(FIND(":",{text})),24*VALUE({text}),{number})'


def _days(number: str) -> str:
    """From a spreadsheet's count of days, from figures such as 20240331, or from Unix time."""
    compact = f"DATE(INT({number}/10000),MOD(INT({number}/100),100),MOD({number},100))"
    serial = f"IF({number}<19000101,{number},IF({number}<21000000,{compact},NA()))-{UNIX_EPOCH_SERIAL}"
    return f"IF({number}<1E+8,{serial},{number}/IF({number}<1E+11,86400,86400000))"


def _written_date(source: Source, text: str) -> str:
    """A date with the year last is put in the one order that every locale reads alike."""
    date = f'LEFT({text},FIND(" ",{text}&" ")-1)'
    spread = f'SUBSTITUTE(SUBSTITUTE(SUBSTITUTE({date},".","/"),"-","/"),"/",REPT(" ",{GAP}))'
    first, second, year = (f"TRIM(MID({spread},{1 + place * GAP},{GAP}))" for place in range(3))
    day, month = (first, second) if source.day_first else (second, first)
    century = f'IF(LEN({year})=2,IF({year}<"50","20","19"),"")'
    ordered = f'VALUE({century}&{year}&"-"&{month}&"-"&{day}&MID({text},LEN({date})+1,{GAP}))'
    if source.day_first is None:
        ordered = "NA()"  # The table never showed which comes first.
    is_year_last = f"AND(LEN({first})<3,ISNUMBER({second}+0),LEN({year})>1)"
    whole = f'{text}&IF(AND(LEN({text})=7,MID({text},5,1)="-"),"-01","")'
    as_written = f'VALUE(IF(MID({text},11,1)="t",SUBSTITUTE(REPLACE({text},11,1," "),"z",""),{whole}))'
    return f"IF({is_year_last},{ordered}-{UNIX_EPOCH_SERIAL},{_days(as_written)})"
