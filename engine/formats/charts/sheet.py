"""A sheet of SVG to draw on, and a frame of axes within it."""

import html
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.formats.colours import LIGHT, Colours
from neuroloom.engine.words import format_number, printable

FONT_SIZE = 11
LINE_HEIGHT = 14
NAME_GAP = 3
Values = TypeVar("Values", float, Floats)
Span = tuple[float, float]
Ticks = Sequence[tuple[float, str]]


def estimate_text_width(text: str) -> float:
    """Enough for this text in the usual sans-serif fonts."""
    ems = (0.33 if c in " .,:;'()ijlft1r" else 1 if c in "mwMW%" or c >= "\u2e80" else 0.63 for c in text)
    return FONT_SIZE * sum(ems)


class SvgCanvas:
    """Sizes are in pixels. Only the SVG that both Qt and browsers draw is used."""

    def __init__(
        self,
        width: float,
        height: float = 0,
        colours: Colours = LIGHT,
        measure: Callable[[str], float] = estimate_text_width,
    ) -> None:
        """A chart fills the height, or raises it to what it needs."""
        self.width, self.height, self.colours, self.text_width = width, height, colours, measure
        self.parts: list[str] = []

    def svg(self, font: str = "sans-serif") -> str:
        width, height = round(self.width), round(self.height)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{html.escape(font)}" font-size="{FONT_SIZE}">'
            f"{''.join(self.parts)}</svg>"
        )

    def line(
        self, xs: Iterable[float], ys: Iterable[float], colour: str, width: float = 1, *, dashed: bool = False
    ) -> None:
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y))
        dashes = ' stroke-dasharray="4 3"' if dashed else ""
        self.parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}" '
            f'stroke-linejoin="round"{dashes}/>'
        )

    def rect(self, xs: Span, ys: Span, colour: str) -> None:
        (left, right), (top, bottom) = sorted(xs), sorted(ys)
        self.parts.append(
            f'<rect x="{left:.1f}" y="{top:.1f}" width="{max(right - left, 1):.1f}" '
            f'height="{bottom - top:.1f}" rx="2" fill="{colour}"/>'
        )

    def dot(self, x: float, y: float, colour: str, radius: float = 2.5, opacity: float = 1) -> None:
        if math.isfinite(x + y):
            paint = f'fill="{colour}" fill-opacity="{opacity}"'
            self.parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>')

    def text(
        self,
        x: float,
        y: float,
        words: str,
        colour: str = "",
        anchor: Literal["start", "middle", "end"] = "start",
        room: float = math.inf,
        *,
        bold: bool = False,
    ) -> float:
        """`y` is the middle of the line. What exceeds the `room` is cut off. Returns the width taken."""
        stretch = 1.12 if bold else 1
        shown = self.elide(words, room / stretch)
        weight = ' font-weight="600"' if bold else ""
        self.parts.append(
            f'<text x="{x:.1f}" y="{y + 0.35 * FONT_SIZE:.1f}" fill="{colour or self.colours.muted}" '
            f'text-anchor="{anchor}"{weight}>{html.escape(shown)}</text>'
        )
        return self.text_width(shown) * stretch

    def elide(self, words: str, room: float) -> str:
        shown = words = " ".join(printable(words[:200]).split())
        while words and self.text_width(shown) > room:
            words = words[:-1]
            shown = words + "…"
        return shown

    def legend(self, x: float, y: float, entries: Iterable[tuple[str, str]]) -> float:
        """Names beside their colours, wrapped to the sheet. Returns the middle of the last line."""
        left = x
        for name, colour in entries:
            if x > left and x + 16 + min(self.text_width(name), 140) > self.width:
                x, y = left, y + LINE_HEIGHT
            self.rect((x, x + 12), (y - 2, y + 2), colour)
            x += 28 + self.text(x + 16, y, name, room=140)
        return y


@dataclass(frozen=True)
class ChartAxes:
    """Where a plot lies on its sheet, and the values at its edges."""

    left: float
    top: float
    right: float
    bottom: float
    x_range: Span = (0, 1)
    y_range: Span = (0, 1)

    def x(self, value: Values) -> Values:
        low, high = self.x_range
        return self.left + (value - low) / (high - low) * (self.right - self.left)

    def y(self, value: Values) -> Values:
        low, high = self.y_range
        return self.bottom - (value - low) / (high - low) * (self.bottom - self.top)

    def value_at(self, x: float) -> float:
        return float(np.interp(x, (self.left, self.right), self.x_range))

    def draw_grid(self, sheet: SvgCanvas, across: Ticks, up: Ticks, *, named: bool = True) -> None:
        """Draws the grid and the ticks' names. A name that would touch the one before is left out."""
        for value, name in up:
            sheet.line((self.left, self.right), [self.y(value)] * 2, sheet.colours.hover)
            if named:
                sheet.text(self.left - 5, self.y(value), name, anchor="end")
        sheet.line((self.left, self.right), [self.bottom] * 2, sheet.colours.border)
        free = -math.inf
        for value, name in across:
            half = min(sheet.text_width(name), self.right - self.left) / 2
            middle = min(max(self.x(value), self.left - 4 + half), self.right + 4 - half)
            if middle - half >= free:
                sheet.line([self.x(value)] * 2, (self.bottom, self.bottom + 3), sheet.colours.faint)
                sheet.text(middle, self.bottom + 10, name, anchor="middle", room=2 * half + 1)
                free = middle + half + NAME_GAP


PERCENT_TICKS: Ticks = ((0, "0%"), (0.5, "50%"), (1, "100%"))


def axis_range(values: Floats, margin: float = 0.05) -> Span:
    """A range with some width that holds the finite values."""
    known = values[np.abs(values) < 1e300]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    extra = (high - low) * margin if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1
    return low - extra, high + extra


def nice_ticks(span: Span, most: int = 4) -> Ticks:
    low, high = span
    unit = 10 ** math.floor(math.log10((high - low) / most))
    step = unit * next(factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= most)
    digits = 3 + max(0, math.floor(math.log10(max(abs(low), abs(high)) / step)))
    values = (step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return [(value, format_number(value, digits)) for value in values]
