"""Chooses the ticks of number, logarithmic and date axes, for live plots and SVG charts alike."""

import math
from collections.abc import Sequence

import numpy as np

Ticks = Sequence[tuple[float, str]]
"""The position and the label of each tick."""
MAX_LOG_TICKS = 5
DATE_STEPS = [
    *(("m", minutes) for minutes in (1, 5, 15, 30, 60, 180, 360, 720)),
    *(("D", days) for days in (1, 2, 7, 14)),
    *(("M", months) for months in (1, 2, 3, 6)),
    *(("Y", years) for years in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)),
]
DAYS_PER_UNIT = {"m": 1 / 1440, "D": 1.0, "M": 30.44, "Y": 365.25}
MAX_DAYS = 2e6


def nice_ticks(low: float, high: float, max_ticks: float = 4, integer: bool = False) -> Ticks:
    """Returns ticks whose step is 1, 2 or 5 times a power of ten (Heckbert's "nice numbers")."""
    min_step = max((high - low) / max(max_ticks, 1), 1 if integer else 1e-300)
    power = math.floor(math.log10(min_step))
    step = next(factor * 10.0**power for factor in (1, 2, 5, 10) if factor * 10.0**power >= min_step * 0.999)
    values = [n * step + 0.0 for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    largest, decimals = max(abs(low), abs(high)), max(0, -math.floor(math.log10(step) + 1e-9))
    # Years are written without a comma.
    style = ".12g" if largest >= 1e9 or decimals > 6 else f"{',' if largest >= 1e4 else ''}.{decimals}f"
    return [(value, format(value, style).replace("-", "−")) for value in values]


def log_ticks(low: float, high: float) -> Ticks:
    """Returns ticks at round numbers for a log axis. The bounds and positions are base-10 logarithms."""
    decades = range(math.floor(low), math.ceil(high) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [factor * 10.0**decade for decade in decades for factor in factors]
        ticks = [(math.log10(value), f"{value:g}") for value in values if low <= math.log10(value) <= high]
        if len(ticks) <= MAX_LOG_TICKS:
            return ticks
    return ticks[:: -math.ceil(len(ticks) / MAX_LOG_TICKS)]


def date_ticks(low: float, high: float, max_ticks: float) -> Ticks:
    """Returns ticks at the starts of hours, days, Mondays, months or years. Positions are days since 1970."""
    if max(abs(low), abs(high)) > MAX_DAYS:
        return []
    min_days = (high - low) / max(max_ticks, 1)
    unit, size = next(
        (step for step in DATE_STEPS if DAYS_PER_UNIT[step[0]] * step[1] >= min_days), DATE_STEPS[-1]
    )
    dtype = f"datetime64[{unit}]"
    first, last = (np.array([low, high]) * 1440).astype("datetime64[m]").astype(dtype).astype(int)
    origin = {"D": 4, "Y": -1970}.get(unit, 0)  # A Monday, and the year 0.
    moments = np.arange(first - (first - origin) % size, last + 1, size).astype(dtype)
    days = moments.astype("datetime64[m]").astype(int) / 1440
    # Midnight is named by its date, and other times of day by themselves.
    names = [str(moment).removesuffix("T00:00").rpartition("T")[2] for moment in moments]
    return [(day, name) for day, name in zip(days.tolist(), names, strict=True) if low <= day <= high]
