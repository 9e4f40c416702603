"""Charts of how good the answers are."""

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.surveying import neighbours
from neuroloom.engine.evaluation.curves import ClassCurves
from neuroloom.engine.evaluation.results import SubsetResult
from neuroloom.engine.formats.charts.sheet import (
    LINE_HEIGHT,
    PERCENT_TICKS,
    ChartAxes,
    SvgCanvas,
    axis_range,
    nice_ticks,
)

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


def draw_residuals(sheet: SvgCanvas, outcome: SubsetResult, head: int) -> tuple[Floats, Floats]:
    """Of the rows that `neighbours.sample_rows` picks. Returns where on the sheet each lies."""
    shown, colours = neighbours.sample_rows(len(outcome.rows)), sheet.colours
    predicted, residuals = outcome.predicted[head][shown, 0], outcome.residuals(head)[shown]
    across, up = axis_range(predicted), axis_range(np.concatenate([residuals, -residuals]))
    sheet.height, ticks = max(sheet.height, MIN_HEIGHT), nice_ticks(up, 5)
    left = max(sheet.text_width(name) for _, name in ticks) + 8
    frame = ChartAxes(left, LINE_HEIGHT + 6, sheet.width - 12, sheet.height - 2 * LINE_HEIGHT - 4, across, up)
    frame.draw_grid(sheet, nice_ticks(across, 8), ticks)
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
