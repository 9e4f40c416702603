"""A slider for each column that the slice holds still."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QScrollArea, QSlider

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.encoding import Source, format_cell
from neuroloom.engine.insight.slicing import Slice
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import ElidedLabel, frame

MOST_SLIDERS = 40
ROWS_IN_SIGHT = 3.5
STOPS = 101


class FixedValueSliders(QScrollArea):
    value_changed = Signal(str, float)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._basis: object = None
        self._rows: list[tuple[Source, Floats, QSlider, ElidedLabel]] = []

    def set_slice(self, view: Slice) -> None:
        if self._basis != (basis := (view.sample, view.held_sources, theme.scale)):
            self._basis = basis
            self._build(view)
        for source, stops, slider, figure in self._rows:
            with QSignalBlocker(slider):
                slider.setValue(int(np.abs(stops - view.held[source.name]).argmin()))
            figure.set_text(format_cell(source, view.held[source.name]))

    def _build(self, view: Slice) -> None:
        grid, self._rows = QGridLayout(), []
        grid.setContentsMargins(10, 2, 4, 2)
        grid.setVerticalSpacing(3)
        for place, source in enumerate(view.held_sources[:MOST_SLIDERS]):
            stops, name, figure = _stops(view, source), ElidedLabel("small"), ElidedLabel("small")
            name.set_text(source.name)
            slider = QSlider(Qt.Orientation.Horizontal)
            slider.setMaximum(len(stops) - 1)
            slider.setPageStep(max(1, len(stops) // 10))
            slider.setAccessibleName(source.name)
            slider.valueChanged.connect(partial(self._slide, source.name, stops))
            for side, (part, share) in enumerate(((name, 3), (slider, 5), (figure, 2))):
                grid.addWidget(part, place, side)
                grid.setColumnStretch(side, share)
            self._rows.append((source, stops, slider, figure))
        self.setWidget(frame(grid, "page"))
        self.setFixedHeight(round(min(len(self._rows), ROWS_IN_SIGHT) * 21 * theme.scale) + 4)

    def _slide(self, name: str, stops: Floats, position: int) -> None:
        self.value_changed.emit(name, float(stops[position]))


def _stops(view: Slice, source: Source) -> Floats:
    """The classes, or even steps across the column's values: whole ones, if its values are whole."""
    if source.type == "category":
        return np.arange(max(1, len(source.classes)), dtype=float)
    values = np.nan_to_num(view.sample.cells[source.name], nan=source.fill)
    stops = np.linspace(values.min(), values.max(), STOPS)
    return np.unique(stops.round() if (values == values.round()).all() else stops)
