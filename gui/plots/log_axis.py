"""Ticks for a short logarithmic axis, on which pyqtgraph's own would overlap."""

import math

MAX_LOG_TICKS = 5


def log_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Round numbers between two logarithms, each with its own logarithm."""
    decades = range(math.floor(low), math.ceil(high) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [factor * 10.0**decade for decade in decades for factor in factors]
        ticks = [(math.log10(value), f"{value:g}") for value in values if low <= math.log10(value) <= high]
        if len(ticks) <= MAX_LOG_TICKS:
            return ticks
    return ticks[:: -math.ceil(len(ticks) / MAX_LOG_TICKS)]
