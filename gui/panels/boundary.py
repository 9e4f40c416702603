"""The decision boundary, or the fitted curve or surface, over two columns that the user can pick."""

import numpy as np
from PySide6.QtCore import QTimer

from neuroloom.engine.data.table import Column
from neuroloom.engine.model import Model
from neuroloom.engine.slicing import make_axis, most_informative, sample_rows, usual_values
from neuroloom.engine.training.equation import linear_equations
from neuroloom.engine.words import short_number
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.plotting import Legend
from neuroloom.gui.panels.slice_plot import Slice, SlicePlot
from neuroloom.gui.widgets import Choice, FewLines, column, frame, label, row

LIVE_WORK, RESTING_WORK = 1_500_000, 40_000_000
"""Roughly the multiplications to spend on the grid in a frame, and once the weights have come to rest."""
LIVE_PIXELS, RESTING_PIXELS, FEWEST_PIXELS = 64, 220, 12
REST_MILLISECONDS = 200


class BoundaryPanel(Panel):
    follows = Change.MODEL

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.plot, self.legend = SlicePlot(), Legend()
        self.across, self.up, self.target = (
            Choice("Column across", letters=5),
            Choice("Column up", letters=5),
            Choice("Target", letters=4),
        )
        self.caption, self.equation = FewLines("small"), FewLines("heading")
        self.empty = label(
            "Connect the inputs and outputs to the data, and the network's predictions appear here.",
            "muted",
            wrap=True,
        )
        self.empty.setMargin(16)
        self.controls = row(label("x", "muted"), self.across, label("y", "muted"), self.up, self.target)
        self.controls.setContentsMargins(10, 6, 10, 0)
        for choice in (self.across, self.up):
            self.controls.setStretchFactor(choice, 1)
        self.content = frame(
            column(self.controls, self.plot, self.legend, self.equation, self.caption, spacing=1)
        )
        self.setLayout(column(self.content, self.empty))
        self.setContentsMargins(0, 0, 0, 5)
        for text in (self.caption, self.equation):
            text.setContentsMargins(10, 0, 8, 0)
        self._picked: tuple[str, str | None] | None = None
        self._sharpen = QTimer(self, singleShot=True, interval=REST_MILLISECONDS)
        self._sharpen.timeout.connect(lambda: self._draw(RESTING_WORK, RESTING_PIXELS))
        for choice in (self.across, self.up, self.target):
            choice.chosen.connect(self._pick)

    def title(self) -> str:
        data = self.document.project.data
        return "Fit" if data is not None and data.task == "regression" else "Decision boundary"

    def applies(self) -> bool:
        data = self.document.project.data
        return data is not None and bool(data.targets)

    def _pick(self) -> None:
        across, up = self.across.value, self.up.value
        if across == up:
            # The column that was given up moves to the other axis.
            before = [axis.source.name for axis in self.plot.view.axes]
            across, up = (across, before[0]) if across != before[0] else (before[-1], up)
        self._picked = across, None if up == across else up
        self.refresh(Change.DATA)

    def refresh(self, change: Change) -> None:
        model = self.document.fitted_model
        self.content.setVisible(model is not None)
        self.empty.setVisible(model is None)
        if change & Change.OPENED:
            self._picked = None
        if model is None:
            return
        if change & (Change.STRUCTURE | Change.DATA | Change.THEME):
            self._choose_slice(model)
        self._draw(LIVE_WORK, LIVE_PIXELS)
        self._sharpen.start()
        equations = linear_equations(model)
        self.equation.show_text(equations[self.plot.view.head] if equations else "")

    def _draw(self, work: int, most_pixels: int) -> None:
        model = self.document.fitted_model
        if model is not None and self.isVisible():
            cost = len(model.parameters) / 4 + 8 * len(model.plan.neuron_ids)
            self.plot.show_model(model, int(np.clip(np.sqrt(work / cost), FEWEST_PIXELS, most_pixels)))

    def _choose_slice(self, model: Model) -> None:
        data = self.document.project.data
        assert data is not None
        self.target.offer(enumerate(head.target.name for head in model.heads))
        self.target.setVisible(len(model.heads) > 1)
        head, sample = self.target.value, sample_rows(model, data)
        if self._picked is not None and {*self._picked} <= {None, *model.sources}:
            names = [name for name in self._picked if name is not None]
        else:
            best = most_informative(model, sample, head)[:2]
            names = [name for name in model.sources if name in best]
        target = model.heads[head].target
        self.across.offer((name, name) for name in model.sources)
        self.up.offer(
            [
                *((name, name) for name in model.sources),
                (None, "probability" if target.classes else target.name),
            ]
        )
        self.across.show_value(names[0])
        self.up.show_value(names[1] if len(names) == 2 else None)
        axes = tuple(make_axis(model.sources[name], sample.cells[name]) for name in names)
        view = Slice(sample, head, axes, usual_values(model, sample))
        self.plot.show_slice(model, view)
        self.legend.show_marks(self.plot.marks)
        held = [
            f"{name} = {_spell(model, name, value)}" for name, value in view.held.items() if name not in names
        ]
        shown = (
            f"{len(sample.rows):,} of {sample.total:,} rows shown. "
            if len(sample.rows) < sample.total
            else ""
        )
        self.caption.show_text(shown + (f"Held at {', '.join(held)}" if held else ""))


def _spell(model: Model, name: str, value: float) -> str:
    source = model.sources[name]
    if source.type == "category":
        return source.classes[int(value)] if source.classes else "none"
    is_plain = source.type == "number" and not value.is_integer()
    return short_number(value, 4) if is_plain else Column(name, source.type, np.empty(0)).spell(value)
