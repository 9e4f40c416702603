"""Numbers as people write them: 1,200.50, 1.200,50, −3, (40), $5, 12 %, 7 kg."""

import math
import re
from typing import NamedTuple

CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|Rs\.?|kr\.?|zł|Kč"
UNIT_PATTERN = (
    r"[%‰°]|°\s?[CF]|[kcmµμn]?m[23²³]?|[kmµμ]?g|[mdc]?[lL]|[mµμ]?s|sec|min|h|hrs?|lbs?"
    r"|oz|ft|in|mi|mph|kmh|km/h|m/s|[kM]?Wh?|[kMG]?Hz|[hkM]?Pa|bar|[KMGT]B|kcal|cc|CC|b?hp|rpm|ppm|sq\.? ?ft"
    r"|(?i:kg|km|cm|(?:second|minute|min|hour|day|week|month|year|yr|mile)s?)"
)
# Other spellings of a unit, in lower case and without a plural's "s".
UNIT_SPELLINGS = {
    "$": "usd us$",
    "€": "eur",
    "£": "gbp",
    "s": "sec second",
    "min": "min minute",
    "h": "hr hour",
    "years": "year yr",
    "mi": "mile",
    "km/h": "kmh",
    **{f"{period}s": period for period in ("day", "week", "month")},
    **{unit: unit for unit in ("kg", "km", "cm", "lb", "l", "ml", "cc")},
}
UNITS = {spelling: unit for unit, spellings in UNIT_SPELLINGS.items() for spelling in spellings.split()}
# In prices a dash stands for zeros: "12.-" has no cents, and an accountant's "$ -" is nothing.
NO_CENTS = re.compile(r"(?<=\d[.,])--?(?=\D*$)")
NO_AMOUNT = re.compile(rf"({CURRENCY}) ?-|- ?({CURRENCY})")
BRACKETED = re.compile(rf"({CURRENCY})? ?\((.*)\) ?({CURRENCY}|%)?")
DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])??)(?P<exponent>[eED][-+]?\d+)?"
    rf"(?P<last_sign>-?) ?(?P<after>{CURRENCY}|{UNIT_PATTERN})?",
    re.ASCII,
)
# Thousands come in threes, or in twos above the first as in India.
GROUPED = r"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
DIGITS = {
    ".": re.compile(rf"(\d*|{GROUPED.format(marks=',_ ')})(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[._ ]\d{3})+)(?:,(\d*))?"),
}
PLAIN = re.compile(r"[-+]?(?:\d+|\d*\.(?:\d{1,2}|\d{4,})|0\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
CLOCK = re.compile(r"(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)
INFINITE = re.compile(r"[-+]?(?:inf|infinity|∞|1\.#inf)", re.IGNORECASE)
LOOKALIKES = str.maketrans("−–’０１２３４５６７８９．，－＋％", "--'0123456789.,-+%")
HOURS_UNIT, BOOLEAN_UNIT = "h:mm", "true/false"
MAX_NUMBER_LENGTH = 400


class ParsedNumber(NamedTuple):
    """A cell's value with either decimal mark; NaN where that mark does not fit."""

    with_point: float
    with_comma: float
    unit: str = ""

    def value(self, decimal: str) -> float:
        return self.with_point if decimal == "." else self.with_comma

    @property
    def implied_decimal(self) -> str | None:
        """The decimal mark that the cell proves."""
        return "," if math.isnan(self.with_point) else "." if math.isnan(self.with_comma) else None

    @property
    def is_ambiguous(self) -> bool:
        return self.implied_decimal is None and self.with_point != self.with_comma


def parse_number(cell: str) -> ParsedNumber | None:
    if PLAIN.fullmatch(cell):
        value = float(cell)
        return ParsedNumber(value, math.nan if "." in cell else value)
    if len(cell) > MAX_NUMBER_LENGTH:
        return None
    cell = cell.translate(LOOKALIKES)
    if "(" in cell and (parts := BRACKETED.fullmatch(cell)):
        cell = "-" + "".join(parts.groups(""))
    if parts := DRESSED.fullmatch(NO_CENTS.sub("00", cell) if "-" in cell else cell):
        return _undress(parts)
    if parts := NO_AMOUNT.fullmatch(cell):
        return ParsedNumber(0.0, 0.0, _unit(parts[1] or parts[2]))
    if INFINITE.fullmatch(cell):
        return ParsedNumber(math.inf, math.inf)
    hours = clock_hours(cell.removeprefix("-"))
    if hours is None:
        return None
    hours = -hours if cell.startswith("-") else hours
    return ParsedNumber(hours, hours, HOURS_UNIT)


def clock_hours(text: str) -> float | None:
    clock = CLOCK.fullmatch(text)
    if not clock:
        return None
    hour = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
    return hour + int(clock[2]) / 60 + float(clock[3] or 0) / 3600


def _undress(parts: re.Match[str]) -> ParsedNumber | None:
    sign = parts["sign"] + parts["inner_sign"] + parts["last_sign"]
    exponent = (parts["exponent"] or "").replace("D", "e")
    readings = [DIGITS[decimal].fullmatch(parts["digits"].replace("'", "_")) for decimal in ".,"]
    if len(sign) > 1 or not any(readings):
        return None
    point, comma = (
        float(f"{sign}{''.join(filter(str.isdigit, digits[1]))}.{digits[2] or 0}{exponent}")
        if digits
        else math.nan
        for digits in readings
    )
    return ParsedNumber(point, comma, _unit(parts["before"] or parts["after"] or ""))


def _unit(written: str) -> str:
    return UNITS.get(written.lower().removesuffix("s"), written)
