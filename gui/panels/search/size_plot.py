"""Cross-validated score against the number of edges."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from neuroloom.engine.evaluation.search.smallest import PrunedNetwork, describe_pruned
from neuroloom.gui.plots.log_axis import log_ticks
from neuroloom.gui.plots.plotting import Marker, Plot, line_item, scatter_item
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import plain_tooltip


class PruningPlot(Plot):
    size_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__("Score by size")
        self._sizes: Sequence[PrunedNetwork] = ()

    def set_sizes(
        self, sizes: Sequence[PrunedNetwork], shown: PrunedNetwork | None, suggested: PrunedNetwork | None
    ) -> None:
        self._sizes = sizes
        self.plot_item.clear()
        self.apply_theme()
        self.plot_item.setVisible(bool(sizes))
        if not sizes:
            return
        colours, measure = theme.colours, sizes[0].metric
        x = np.log10([max(1, size.edges) for size in sizes])
        y = np.array([size.score for size in sizes], float) * (100 if measure.is_percentage else 1)
        line = line_item(Marker("", colours.accent, "line"))
        line.setData(x, y, connect="finite")
        self.addItem(line)
        self.addItem(scatter_item(Marker("", colours.accent), x, y, 6 * theme.scale))
        for mark, one, width in (
            (Marker("", colours.good, "star"), suggested, 14),
            (Marker("", colours.text, "ring", hollow=True), shown, 19),
        ):
            at = np.array([size is one for size in sizes])
            self.addItem(scatter_item(mark, x[at], y[at], width * theme.scale))
        known = y[np.isfinite(y)] if np.isfinite(y).any() else np.zeros(1)
        low, high = max(known.min(), min(known.max(), 0) - 1), known.max()
        margin, edges = 0.12 * (high - low) or 0.05, (-0.1, max(x[0], 1) + 0.1)
        self.set_axis_labels(
            "Edges", measure.title[0].upper() + measure.title[1:] + (", %" if measure.is_percentage else "")
        )
        self.set_tick_labels("bottom", log_ticks(*edges))
        self.set_view_range(edges, (low - margin, high + margin))

    def _nearest(self, event: QMouseEvent) -> int:
        x = self.pixel_to_data(event.position()).x()
        return int(np.argmin([abs(math.log10(max(1, size.edges)) - x) for size in self._sizes]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._sizes:
            self.setToolTip(plain_tooltip(describe_pruned(self._sizes[0], self._sizes[self._nearest(event)])))
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._sizes and event.buttons() & Qt.MouseButton.LeftButton:
            self.size_clicked.emit(self._nearest(event))
