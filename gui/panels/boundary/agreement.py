"""Predicted against actual values, for regression. A perfect model puts every point on the diagonal."""

from typing import Any

import numpy as np

from neuroloom.engine.slicing import padded_range
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.plots.plotting import Legend, Mark, Plot, line_item, point_size, points_item
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import Choice, column

LARGEST_DRAWN = 1e100


class AgreementPanel(Panel):
    follows = Change.MODEL

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.plot, self.legend, self.target = Plot("Predicted against actual"), Legend(), Choice("Target")
        self.target.chosen.connect(lambda: self.refresh(Change.DATA))
        self.points: list[Any] = []
        self.setLayout(column(self.target, self.plot, self.legend, spacing=1))
        self.setContentsMargins(0, 0, 0, 5)

    def title(self) -> str:
        return "Predicted vs actual"

    def applies(self) -> bool:
        model = self.document.fitted_model
        return model is not None and not model.classifies

    def refresh(self, change: Change) -> None:
        model = self.document.fitted_model
        assert model is not None
        if change & (Change.STRUCTURE | Change.DATA | Change.THEME):
            self.target.offer(enumerate(head.target.name for head in model.heads))
            self.target.setVisible(len(model.heads) > 1)
            self._sample = self.context.insight.sample
            self._set_up(model.heads[self.target.value].target.name)
        sample, head = self._sample, self.target.value
        predicted = model.predict(sample.cells)[head][:, 0]
        predicted = np.where(np.abs(predicted) < LARGEST_DRAWN, predicted, np.nan)
        low, high = padded_range(np.r_[predicted, sample.actual[head]])
        self.plot.show_range(self._range, (min(low, self._range[0]), max(high, self._range[1])))
        for item, rows in zip(self.points, (~sample.is_validation, sample.is_validation), strict=True):
            drawn = rows & ~np.isnan(predicted)
            item.setData(sample.actual[head][drawn], predicted[drawn])

    def _set_up(self, name: str) -> None:
        colours, actual = theme.colours, self._sample.actual[self.target.value]
        marks = [
            Mark("training", colours.accent),
            Mark("validation", colours.good, hollow=True),
            Mark("perfect", colours.faint, "dashes"),
        ]
        self._range = padded_range(actual)
        self.plot.clear()
        self.plot.follow_theme()
        self.plot.name_axes(f"actual {name}", f"predicted {name}")
        self._diagonal = line_item(marks[2])
        self._diagonal.setData(list(self._range), list(self._range))
        self.points = [
            points_item(mark, actual[:0], actual[:0], point_size(len(actual))) for mark in marks[:2]
        ]
        for item in (self._diagonal, *self.points):
            self.plot.addItem(item)
        self.legend.show_marks(marks)
