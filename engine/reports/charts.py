"""SVG charts of scores and explanations, which the window and the report both show."""

import html
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data import profiling
from neuroloom.engine.data.encoding import Target, format_cell
from neuroloom.engine.evaluation.results import ClassCurves
from neuroloom.engine.formatting import format_count, format_number, printable
from neuroloom.engine.inspection.explanations import EffectCurve, Explanation, Importance, plotted_classes
from neuroloom.engine.inspection.slices import axis_range
from neuroloom.engine.model.metrics import Score
from neuroloom.engine.reports.colours import LIGHT, Colours
from neuroloom.engine.reports.ticks import Ticks, nice_ticks

FONT_SIZE = 11
LINE_HEIGHT = 14
NAME_GAP = 3
Values = TypeVar("Values", float, Floats)
Span = tuple[float, float]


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


MAX_POINTS = 600
MIN_HEIGHT = 120


def draw_curves(sheet: SvgCanvas, curves: ClassCurves, threshold: float | None) -> None:
    """ROC, precision–recall and calibration, side by side. Dots mark the `threshold`."""
    colours, width = sheet.colours, sheet.width / 3
    sheet.height = max(sheet.height, MIN_HEIGHT)
    share = float(curves.precision[-1])
    plots = (
        (
            f"ROC: AUC {curves.auc:.3f}",
            "recall",
            "false alarms",
            np.r_[0, curves.false_positive_rate],
            np.r_[0, curves.recall],
            (0, 1),
        ),
        (
            f"Precision–recall: AP {curves.average_precision:.3f}",
            "precision",
            "recall",
            curves.recall,
            curves.precision,
            (share, share),
        ),
        ("Calibration", "observed", "predicted", curves.predicted, curves.observed, (0, 1)),
    )
    for number, (title, up, across, xs, ys, chance) in enumerate(plots):
        left = number * width
        frame = ChartAxes(
            left + 38, 2 * LINE_HEIGHT + 10, left + width - 12, sheet.height - 2 * LINE_HEIGHT - 4
        )
        sheet.text(left + 2, 7, title, colours.text, room=width - 4, bold=True)
        sheet.text(left + 2, 7 + LINE_HEIGHT, up)
        sheet.text((frame.left + frame.right) / 2, sheet.height - 8, across, anchor="middle")
        frame.draw_grid(sheet, PERCENT_TICKS, PERCENT_TICKS)
        sheet.line((frame.left, frame.right), map(frame.y, chance), colours.faint, dashed=True)
        sheet.line(frame.x(_thinned(xs)), frame.y(_thinned(ys)), colours.accent, 2)
        if xs is curves.predicted:
            for x, y in zip(xs, ys, strict=True):
                sheet.dot(frame.x(x), frame.y(y), colours.accent)
        elif threshold is not None and (place := curves.threshold_index(threshold)) >= 0:
            place -= len(curves.thresholds)
            sheet.dot(frame.x(xs[place]), frame.y(ys[place]), colours.text, 4)


def draw_threshold(sheet: SvgCanvas, curves: ClassCurves, threshold: float, is_earlier: bool) -> ChartAxes:
    """Recall and precision at each threshold, and a handle on the present one.

    The threshold is always the later class's, also where the curves are of the earlier.
    """
    colours, place = sheet.colours, curves.threshold_index(1 - threshold if is_earlier else threshold)
    sheet.height = max(sheet.height, MIN_HEIGHT)
    recall, precision = (
        f"{one[place]:.0%}" if place >= 0 else "–" for one in (curves.recall, curves.precision)
    )
    lines = (
        (f"recall {recall}", curves.recall, colours.accent),
        (f"precision {precision}", curves.precision, colours.classes[2]),
    )
    top = sheet.legend(38, 7, ((name, colour) for name, _, colour in lines))
    frame = ChartAxes(38, top + LINE_HEIGHT, sheet.width - 12, sheet.height - LINE_HEIGHT - 4)
    frame.draw_grid(sheet, [(n / 4, f"{n / 4:g}") for n in range(5)], PERCENT_TICKS)
    for _, values, colour in lines:
        # Steps, as the figures hold from one row's probability down to the next.
        xs, ys = np.repeat(np.r_[_thinned(curves.thresholds), 0], 2)[1:-1], np.repeat(_thinned(values), 2)
        sheet.line(frame.x(1 - xs if is_earlier else xs), frame.y(ys), colour, 2)
    sheet.line([frame.x(threshold)] * 2, (frame.top, frame.bottom), colours.text, 1.5)
    sheet.dot(frame.x(threshold), frame.bottom, colours.text, 6)
    sheet.dot(frame.x(threshold), frame.bottom, colours.surface, 3.5)
    return frame


def draw_residuals(sheet: SvgCanvas, outcome: Score, head: int) -> tuple[Floats, Floats]:
    """Of the rows that `neighbours.sample_rows` picks. Returns where on the sheet each lies."""
    shown, colours = profiling.sample_rows(len(outcome.rows)), sheet.colours
    predicted, residuals = outcome.predicted[head][shown, 0], outcome.residuals(head)[shown]
    across, up = axis_range(predicted), axis_range(np.concatenate([residuals, -residuals]))
    sheet.height, ticks = max(sheet.height, MIN_HEIGHT), nice_ticks(*up, 5)
    left = max(sheet.text_width(name) for _, name in ticks) + 8
    frame = ChartAxes(left, LINE_HEIGHT + 6, sheet.width - 12, sheet.height - 2 * LINE_HEIGHT - 4, across, up)
    frame.draw_grid(sheet, nice_ticks(*across, 8), ticks)
    sheet.text(2, 7, "actual − predicted")
    name = f"predicted {outcome.model.heads[head].target.name}"
    sheet.text(sheet.width / 2, sheet.height - 8, name, anchor="middle", room=sheet.width)
    sheet.line((frame.left, frame.right), [frame.y(0.0)] * 2, colours.faint, dashed=True)
    xs, ys = frame.x(predicted), frame.y(residuals)
    for x, y in zip(xs, ys, strict=True):
        sheet.dot(x, y, colours.accent, 3 if len(shown) < 400 else 2, 0.6)
    return xs, ys


def _thinned(values: Floats) -> Floats:
    return np.take(values, np.linspace(0, len(values) - 1, min(len(values), MAX_POINTS)).astype(int))


BAR_HEIGHT = 17
MAX_BARS = 12
EFFECT_WIDTH, EFFECT_HEIGHT = 128, 98
MAX_LINES = 10


def draw_importance(sheet: SvgCanvas, importances: Mapping[str, Importance]) -> None:
    """Bars, with whiskers of one standard deviation."""
    colours, sheet.height = sheet.colours, BAR_HEIGHT * len(importances) + 2
    figures = [f"{rise:z.3f} ± {spread:.3f}".replace("-", "−") for rise, spread in importances.values()]
    left = min(max(map(sheet.text_width, importances)), sheet.width / 3) + 10
    ends = np.array([[0, rise - spread, rise + spread] for rise, spread in importances.values()])
    frame = ChartAxes(
        left, 0, sheet.width - max(map(sheet.text_width, figures)) - 14, sheet.height, axis_range(ends, 0)
    )
    for number, (name, (rise, spread)) in enumerate(importances.items()):
        y = BAR_HEIGHT * (number + 0.5)
        sheet.text(left - 8, y, name, colours.text, "end", left - 8)
        sheet.rect((frame.x(0.0), frame.x(rise)), (y - 6, y + 6), colours.accent)
        low, high = frame.x(rise - spread), frame.x(rise + spread)
        sheet.line((low, low, low, high, high, high), (y - 3, y + 3, y, y, y - 3, y + 3), colours.text)
        sheet.text(sheet.width - 4, y, figures[number], anchor="end")


def draw_contributions(
    sheet: SvgCanvas, why: Explanation, cells: Mapping[str, str], is_probability: bool
) -> None:
    """Bars that step from the base to the prediction, the largest first. Those that do not fit are summed."""
    colours, most = sheet.colours, int(np.clip(sheet.height // BAR_HEIGHT - 2, 4, MAX_BARS))
    ranked = sorted(why.contributions.items(), key=lambda item: -abs(item[1]))
    steps = [(f"{name} = {cells[name]}", share) for name, share in ranked]
    if len(steps) > most:
        rest = steps[most - 1 :]
        steps[most - 1 :] = [(format_count(len(rest), "other column"), sum(share for _, share in rest))]
    levels = why.base + np.cumsum([0, *(share for _, share in steps)])

    def figure(value: float) -> str:
        return f"{value:z.1%}".replace("-", "−") if is_probability else format_number(value, 4)

    names = ["Base: an average row", *(name for name, _ in steps), why.label]
    signed = (("" if (text := figure(share)).startswith("−") else "+") + text for _, share in steps)
    figures = [figure(why.base), *signed, figure(why.prediction)]
    left = min(max(map(sheet.text_width, names)) + 4, sheet.width / 2) + 8
    sheet.height = max(sheet.height, BAR_HEIGHT * len(names))
    frame = ChartAxes(
        left, 0, sheet.width - max(map(sheet.text_width, figures)) - 16, 1, axis_range(levels, 0.04)
    )
    for number, name in enumerate(names):
        y, is_last = BAR_HEIGHT * (number + 0.5), number == len(names) - 1
        sheet.text(left - 6, y, name, colours.text if number else "", "end", left - 6, bold=is_last)
        sheet.text(sheet.width - 2, y, figures[number], colours.text if number else "", "end", bold=is_last)
        start, end = (frame.x(levels[np.clip(n, 0, len(steps))]) for n in (number - 1, number))
        if not is_last:
            sheet.line((end, end), (y, y + BAR_HEIGHT), colours.faint)
        if is_last or not number:
            sheet.dot(end, y, colours.text if number else colours.muted, 4)
        else:
            sheet.rect((start, end), (y - 6, y + 6), colours.positive if end >= start else colours.negative)


def draw_effects(sheet: SvgCanvas, effects: Sequence[EffectCurve], target: Target) -> list[ChartAxes]:
    """A small plot for each column, all on one scale, with a handle on the held value."""
    colours, codes, top = sheet.colours, list(plotted_classes(target)), 0.0
    every = np.concatenate([effect.predictions for effect in effects])
    up = axis_range(every)
    ticks = nice_ticks(*up)
    if target.classes:
        most = next((share for share in (0.1, 0.2, 0.5) if every[:, codes].max() <= share), 1.0)
        up, ticks = (-0.03 * most, 1.03 * most), [(share, f"{share:.0%}") for share in (0, most / 2, most)]
    inks = {codes[0]: colours.accent}
    if len(codes) > 1:
        codes = sorted(sorted(codes, key=lambda code: -every[:, code].max())[:MAX_LINES])
        inks = dict(zip(codes, colours.classes, strict=False))
        top = sheet.legend(2, 7, ((target.classes[code], ink) for code, ink in inks.items())) + 9
    margin = max(sheet.text_width(name) for _, name in ticks) + 7
    in_shape = round((len(effects) * sheet.width / (1.2 * sheet.height + 1)) ** 0.5)
    across = max(1, min(len(effects), in_shape, int((sheet.width - margin) // EFFECT_WIDTH)))
    lines = -(-len(effects) // across)
    width, height = (sheet.width - margin) / across, max(EFFECT_HEIGHT, (sheet.height - top) / lines)
    sheet.height, frames = top + lines * height, []
    for number, effect in enumerate(effects):
        left, y = margin + number % across * width, top + number // across * height
        is_category = effect.source.type == "category"
        places = np.arange(len(effect.values), dtype=float) if is_category else effect.values
        span = (-0.5, len(places) - 0.5) if is_category else axis_range(places, 0)
        frame = ChartAxes(
            left, y + 2 * LINE_HEIGHT + 2, left + width - 14, y + height - LINE_HEIGHT - 8, span, up
        )
        sheet.text(left, y + 7, effect.source.name, colours.text, room=width - 8, bold=True)
        sheet.text(
            left, y + 6 + LINE_HEIGHT, f"held at {format_cell(effect.source, effect.held)}", room=width - 8
        )
        frame.draw_grid(sheet, _value_ticks(sheet, effect, frame), ticks, named=not number % across)
        for code, ink in inks.items():
            xs, ys = frame.x(places), frame.y(effect.predictions[:, code])
            sheet.line(xs, ys, ink, 1 if is_category else 2, dashed=is_category)
            for point in zip(xs, ys, strict=True) if is_category or len(xs) == 1 else ():
                sheet.dot(*point, ink, 3)
        held = frame.x(float(np.interp(effect.held, effect.values, places)))
        sheet.line((held, held), (frame.top, frame.bottom), colours.muted)
        sheet.dot(held, frame.bottom, colours.muted, 4)
        sheet.dot(held, frame.bottom, colours.surface, 2.3)
        frames.append(frame)
    return frames


def _value_ticks(sheet: SvgCanvas, effect: EffectCurve, frame: ChartAxes) -> Ticks:
    source, values = effect.source, effect.values.tolist()
    if source.type == "category":
        room = max((frame.right - frame.left) / len(values) - NAME_GAP, sheet.text_width("Na…"))
        return [(n, sheet.elide(format_cell(source, value), room)) for n, value in enumerate(values)]
    if source.type == "date":
        return [(value, format_cell(source, value)[:10]) for value in (values[0], values[-1])]
    return (
        [(v, format_cell(source, v)) for v in values] if len(values) <= 4 else nice_ticks(*frame.x_range, 5)
    )
