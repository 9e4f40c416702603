"""Training and validation error for each value of a swept setting, with its spread."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from neuroloom.engine.arrays import Floats
from neuroloom.engine.evaluation.comparison import CandidateScores
from neuroloom.gui.plots.log_axis import log_ticks
from neuroloom.gui.plots.plotting import Marker, Plot, line_item, scatter_item
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import plain_tooltip

LOG_RATIO = 5
"""Errors that differ by more than this factor get a logarithmic axis."""
SMALLEST_LOG_ERROR = 1e-12
MOST_TICKS = 12
NUDGE = 0.05


def describe_sweep_result(outcome: CandidateScores) -> str:
    diverged = f" ({outcome.diverged} diverged)" if outcome.diverged else ""
    name = outcome.candidate.metric.title
    validation, training = map(outcome.format_score, (outcome.validation, outcome.training))
    return f"Validation {name} {validation}, training {training}{diverged}"


class SweepPlot(Plot):
    value_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__("Error by value")
        self._outcomes: Sequence[CandidateScores] = ()

    def markers(self) -> list[Marker]:
        colours = theme.colours
        marks = [
            Marker("Training ± SD", colours.accent, "line"),
            Marker("Validation ± SD", colours.good, "dashes"),
            Marker("To adopt", colours.text, "ring", hollow=True),
        ]
        return marks + [Marker("Diverged", colours.error, "x")] * any(one.diverged for one in self._outcomes)

    def set_results(
        self, outcomes: Sequence[CandidateScores], chosen: CandidateScores | None, title: str
    ) -> None:
        """A value that diverged is marked at the top, since its error would flatten all others."""
        self._outcomes = outcomes
        self.plot_item.clear()
        self.apply_theme()
        self.plot_item.setVisible(bool(outcomes))
        if not outcomes:
            return
        measure, places = outcomes[0].candidate.metric, np.arange(len(outcomes), dtype=float)
        diverged = np.array([one.diverged > 0 for one in outcomes])
        scores = np.array([(one.training, one.validation) for one in outcomes]).T
        scores[..., diverged] = np.nan
        unit = 100 if measure.is_percentage else 1
        errors, spreads = (1 - scores[0]) * unit, scores[1] * unit
        known = errors[np.isfinite(errors)]
        is_log = not measure.is_percentage and len(known) > 0 and known.max() > LOG_RATIO * known.min()
        heights = np.array([errors - spreads, errors, errors + spreads])
        if is_log:
            heights = np.log10(np.maximum(heights, max(known.min() / 2, SMALLEST_LOG_ERROR)))
        low, high = (np.nanmin(heights), np.nanmax(heights)) if len(known) else (0.0, 1.0)
        low = low if is_log else 0.0
        margin = 0.08 * (high - low) or 1.0
        training, validation, ring, *cross = self.markers()
        self._draw(training, places - NUDGE, np.maximum(heights[:, 0], low))
        self._draw(validation, places + NUDGE, np.maximum(heights[:, 1], low))
        at = np.array([one is chosen for one in outcomes])
        self.addItem(scatter_item(ring, places[at] + NUDGE, np.nan_to_num(heights[1, 1, at], nan=high), 16))
        for mark in cross:
            self.addItem(scatter_item(mark, places[diverged], np.full(diverged.sum(), high), 11))
        self.set_tick_labels("left", log_ticks(low - margin, high + margin) if is_log else None)
        share = measure.title.replace("accuracy", "error, %").capitalize()
        self.set_axis_labels(title, share if measure.is_percentage else f"Error, 1 − {measure.title}")
        ticks = [(float(at), one.candidate.name) for at, one in enumerate(outcomes)]
        self.set_tick_labels("bottom", ticks[:: -(-len(ticks) // MOST_TICKS)])
        self.set_view_range((-0.5, len(outcomes) - 0.5), (low - margin, high + margin))

    def _draw(self, mark: Marker, x: Floats, heights: Floats) -> None:
        lower, middle, upper = heights
        known = np.isfinite(middle)
        if not known.any():
            return
        line = line_item(mark)
        line.setData(x, middle, connect="finite")
        ends = np.column_stack([lower, upper])[known].ravel()
        bars = pg.PlotCurveItem(np.repeat(x[known], 2), ends, connect="pairs", pen=pg.mkPen(mark.colour))
        for item in (bars, line, scatter_item(mark._replace(symbol="o"), x, middle, 7 * theme.scale)):
            self.addItem(item)

    def _position(self, event: QMouseEvent) -> int | None:
        position = round(self.pixel_to_data(event.position()).x())
        return position if 0 <= position < len(self._outcomes) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self._position(event)
        one = None if position is None else self._outcomes[position]
        self.setToolTip(
            plain_tooltip(
                f"{one.candidate.name}: {describe_sweep_result(one)}.\nClick to choose it." if one else ""
            )
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (position := self._position(event)) is not None:
            self.value_clicked.emit(position)
