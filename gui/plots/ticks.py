"""Axes whose ticks fall where a person would put them, and whose labels never overprint."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics

TickFormat = Literal["number", "whole", "date", "nothing"]
Ticks = list[tuple[float, str]]
WIDEST_NAME, NARROWEST_NAME = 7.0, 2.6
"""In heights of a line."""
OVERHANG_PIXELS = 10
"""How far a label may reach past the end of the axis."""
DATE_STEPS = [
    *(("m", minutes) for minutes in (1, 5, 15, 30, 60, 180, 360, 720)),
    *(("D", days) for days in (1, 2, 7, 14)),
    *(("M", months) for months in (1, 2, 3, 6)),
    *(("Y", years) for years in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)),
]
DAYS_IN = {"m": 1 / 1440, "D": 1.0, "M": 30.44, "Y": 365.25}
FARTHEST_DAY = 2e6


def round_ticks(low: float, high: float, max_ticks: float, integer: bool = False) -> Ticks:
    """At multiples of 1, 2 or 5 times a power of ten."""
    rough = max((high - low) / max(max_ticks, 1), 1 if integer else 1e-300)
    power = math.floor(math.log10(rough))
    step = next(factor * 10.0**power for factor in (1, 2, 5, 10) if factor * 10.0**power >= rough * 0.999)
    values = [n * step + 0.0 for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    largest, decimals = max(abs(low), abs(high)), max(0, -math.floor(math.log10(step) + 1e-9))
    # Years are written without a comma.
    style = ".12g" if largest >= 1e9 or decimals > 6 else f"{',' if largest >= 1e4 else ''}.{decimals}f"
    return [(value, format(value, style).replace("-", "−")) for value in values]


def date_ticks(low: float, high: float, max_ticks: float) -> Ticks:
    """At the starts of hours, days, Mondays, months or years. The ends are days since 1970."""
    if max(abs(low), abs(high)) > FARTHEST_DAY:
        return []
    rough = (high - low) / max(max_ticks, 1)
    unit, size = next((one for one in DATE_STEPS if DAYS_IN[one[0]] * one[1] >= rough), DATE_STEPS[-1])
    kind = f"datetime64[{unit}]"
    first, last = (np.array([low, high]) * 1440).astype("datetime64[m]").astype(kind).astype(int)
    origin = {"D": 4, "Y": -1970}.get(unit, 0)  # A Monday, and the year 0.
    moments = np.arange(first - (first - origin) % size, last + 1, size).astype(kind)
    days = moments.astype("datetime64[m]").astype(int) / 1440
    # Midnight is named by its date, and other times of day by themselves.
    names = [str(moment).removesuffix("T00:00").rpartition("T")[2] for moment in moments]
    return [(day, name) for day, name in zip(days.tolist(), names, strict=True) if low <= day <= high]


class FittedAxis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, side: str) -> None:
        self.tick_format: TickFormat = "number"
        self.names: Sequence[tuple[float, str]] = ()
        self._labels: dict[float, str] = {}
        super().__init__(side)
        if side == "bottom":
            self.setStyle(hideOverlappingLabels=OVERHANG_PIXELS)

    def set_tick_format(self, counting: TickFormat, names: Sequence[tuple[float, str]]) -> None:
        """Without names, the ticks go by how the axis counts."""
        if (counting, names) != (self.tick_format, self.names):
            self.tick_format, self.names, self.picture = counting, names, None
            self.update()

    def tickValues(self, start: float, end: float, size: float) -> Any:
        self._labels, (low, high) = {}, sorted((start, end))
        if self.logMode or self.style["tickFont"] is None or not 0 < high - low < math.inf:
            return super().tickValues(start, end, size)
        if self.tick_format == "nothing":
            return []
        metrics = QFontMetrics(self.style["tickFont"])
        if self.names:
            ticks = list(self._fitted_names(metrics, low, high, size))
        else:
            ticks = self._counted(metrics, low, high, size)
        self._labels = dict(ticks)
        return [(1, list(self._labels))]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> Any:
        if not self._labels:
            return super().tickStrings(values, scale, spacing)
        return [self._labels[value] for value in values]

    def _extent(self, metrics: QFontMetrics, label: str) -> int:
        return metrics.height() if self.orientation == "left" else metrics.horizontalAdvance(label) + 6

    def _counted(self, metrics: QFontMetrics, low: float, high: float, size: float) -> Ticks:
        most = size / metrics.height() / (1.9 if self.orientation == "left" else 2.6)
        while True:
            if self.tick_format == "date":
                ticks = date_ticks(low, high, most)
            else:
                ticks = round_ticks(low, high, max(most, 2.5), self.tick_format == "whole")
            needed = max((self._extent(metrics, label) + 6 for _, label in ticks), default=0)
            if len(ticks) < 2 or most < 2 or (ticks[1][0] - ticks[0][0]) / (high - low) * size >= needed:
                return ticks
            most /= 1.4

    def _fitted_names(
        self, metrics: QFontMetrics, low: float, high: float, size: float
    ) -> Iterator[tuple[float, str]]:
        """Long names take turns on two lines, are shortened to fit, and are left out if they touch."""
        named = sorted((at, " ".join(name.split())) for at, name in self.names if low <= at <= high)
        places, line = [(at - low) / (high - low) * size for at, _ in named], metrics.height()
        room, lines = WIDEST_NAME * line, 1
        if self.orientation == "bottom":
            gap = float(np.diff(places).min(initial=size))
            lines += any(self._extent(metrics, name) > gap for _, name in named)
            room = max(lines * gap - 7, NARROWEST_NAME * line)
        taken, turn = [-math.inf] * lines, 0
        for (at, name), place in zip(named, places, strict=True):
            overhang = (
                room if self.orientation == "left" else 2 * (min(place, size - place) + OVERHANG_PIXELS - 2)
            )
            label = metrics.elidedText(
                name, Qt.TextElideMode.ElideMiddle, int(min(room, max(overhang, 2 * line)))
            )
            if label != name and not any(map(str.isalpha, name)):
                continue  # Without its middle, a number would be another.
            if place - (half := self._extent(metrics, label) / 2) >= taken[turn] - 1:
                yield at, "\n" * turn + label
                taken[turn], turn = place + half, (turn + 1) % lines
