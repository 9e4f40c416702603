"""Charts of what the columns do."""

from collections.abc import Mapping, Sequence

import numpy as np

from neuroloom.engine.data.encoding import Target, format_cell
from neuroloom.engine.evaluation.explaining.contributions import Explanation
from neuroloom.engine.evaluation.explaining.effects import EffectCurve, plotted_classes
from neuroloom.engine.evaluation.explaining.importance import Importance
from neuroloom.engine.formats.charts.sheet import (
    LINE_HEIGHT,
    NAME_GAP,
    ChartAxes,
    SvgCanvas,
    Ticks,
    axis_range,
    nice_ticks,
)
from neuroloom.engine.words import format_count, format_number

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
    ticks = nice_ticks(up)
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
    return [(v, format_cell(source, v)) for v in values] if len(values) <= 4 else nice_ticks(frame.x_range, 5)
