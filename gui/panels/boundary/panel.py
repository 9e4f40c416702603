"""The decision boundary, or the fitted curve or surface, over two columns that the user can pick."""

import numpy as np
from PySide6.QtCore import QTimer

from neuroloom.engine.model import Model
from neuroloom.engine.slicing import Slice, SliceChoice, has_plane, spell
from neuroloom.engine.training.equation import linear_equations
from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.boundary.held_sliders import HeldSliders
from neuroloom.gui.panels.boundary.painting import Brush
from neuroloom.gui.panels.boundary.slice_plot import SlicePlot
from neuroloom.gui.plots.plotting import Legend
from neuroloom.gui.widgets import Choice, FewLines, column, frame, label, row

LIVE_WORK, RESTING_WORK = 1_500_000, 40_000_000
"""Roughly the multiplications to spend on the grid in a frame, and once the weights have come to rest."""
LIVE_PIXELS, RESTING_PIXELS, FEWEST_PIXELS = 64, 220, 12
REST_MILLISECONDS = 200
MOST_NAMED = 40
PLANE = object()


class BoundaryPanel(Panel):
    follows = Change.MODEL | Change.PROBE

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.insight = context.insight
        self.plot, self.legend, self.sliders = SlicePlot(), Legend(), HeldSliders()
        self.across, self.up = Choice("Column across", letters=5), Choice("Column up", letters=5)
        self.target, self.brush = Choice("Target", letters=4), Brush(context, self.plot)
        self.caption, self.equation = FewLines("small"), FewLines("heading")
        self._shown: Slice | None = None
        self._wants_sliders = False
        self._lay_out()
        self._sharpen = QTimer(self, singleShot=True, interval=REST_MILLISECONDS)
        self._sharpen.timeout.connect(lambda: self._draw(RESTING_WORK, RESTING_PIXELS))
        for choice in (self.across, self.up, self.target):
            choice.chosen.connect(self._pick)
        self.plot.row_hovered.connect(self.insight.hover_row)
        self.plot.row_clicked.connect(self.insight.pick_row)
        self.sliders.moved.connect(lambda name, value: self.insight.hold(self.insight.held | {name: value}))

    def _lay_out(self) -> None:
        self.empty = label(
            "Connect the inputs and outputs to the data, and the network's predictions appear here.",
            "muted",
            wrap=True,
        )
        self.empty.setMargin(16)
        controls = row(
            label("x", "muted"), self.across, label("y", "muted"), self.up, self.target, self.brush
        )
        controls.setContentsMargins(10, 6, 4, 0)
        for choice in (self.across, self.up):
            controls.setStretchFactor(choice, 1)
        self._slider_switch = self.context.commands.button("slice_sliders", text=False)
        foot = row(self.caption, self._slider_switch, spacing=0)
        foot.setContentsMargins(0, 0, 4, 0)
        self.content = frame(
            column(controls, self.plot, self.legend, self.equation, foot, self.sliders, spacing=1)
        )
        self.setLayout(column(self.content, self.empty))
        self.setContentsMargins(0, 0, 0, 3)
        for text in (self.caption, self.equation):
            text.setContentsMargins(10, 0, 8, 0)

    def title(self) -> str:
        data = self.document.project.data
        return "Fit" if data is not None and data.task == "regression" else "Decision boundary"

    def applies(self) -> bool:
        data = self.document.project.data
        return data is not None and bool(data.targets)

    def commands(self) -> list[Command]:
        def why_not() -> str:
            model = self.document.fitted_model
            return "" if model and len(model.sources) > 1 else "A slice needs a network with several columns."

        sliders = Command(
            "slice_sliders",
            "Sliders for the held columns",
            "View",
            self._switch_sliders,
            20,
            icon="tune",
            tip="Move the slice with a slider for each column that is held",
            why_not=why_not,
            is_checked=lambda: self._wants_sliders,
        )
        return [sliders, self.brush.command(self.wanted.emit)]

    def _switch_sliders(self) -> None:
        """Closing them takes the slice back to the usual values."""
        self._wants_sliders = not self._wants_sliders
        self.wanted.emit()
        self.insight.hold({})
        self._show_held(self.insight.slice)

    def _pick(self) -> None:
        self.brush.stop()
        across, up, view = self.across.value, self.up.value, self.plot.view
        if across is PLANE:
            self.insight.choose_slice(SliceChoice(self.target.value, on_plane=True))
            return
        if view.plane:
            up = next(source.name for source in view.sources if source.name != across)
        elif across == up:
            # The column that was given up moves to the other axis.
            before = [axis.source.name for axis in view.axes]
            across, up = (across, before[0]) if across != before[0] else (before[-1], up)
        columns = (across,) if up in (None, across) else (across, up)
        self.insight.choose_slice(SliceChoice(self.target.value, columns))
        self._show_choices(self.plot.view)

    def refresh(self, change: Change) -> None:
        model = self.document.fitted_model
        self.content.setVisible(model is not None)
        self.empty.setVisible(model is None)
        if change & Change.THEME:
            self._shown = None
            self.plot.follow_theme()
        if model is None:
            return
        self.brush.stop_if_outdated(change)  # This panel hears of a change before the brush does.
        if self.brush.axes:
            self.insight.keep_axes(self.brush.axes)
        view, before = self.insight.slice, self._shown
        if view is not before:
            self._show_slice(model, view)
        if view is not before or change & Change.MODEL:
            self._draw(LIVE_WORK, LIVE_PIXELS)
            self._sharpen.start()
            equations = linear_equations(model)
            self.equation.show_text(equations[view.head] if equations else "")
        if view is not before or change & Change.PROBE:
            probed = self.insight.probed
            self.plot.mark_row(int(probed.rows[0]) if probed else None)

    def _draw(self, work: int, most_pixels: int) -> None:
        model = self.document.fitted_model
        if model is not None and self.isVisible():
            cost = len(model.parameters) / 4 + 8 * len(model.plan.neuron_ids)
            self.plot.show_model(model, int(np.clip(np.sqrt(work / cost), FEWEST_PIXELS, most_pixels)))

    def _show_slice(self, model: Model, view: Slice) -> None:
        before, self._shown = self._shown, view
        if before and (before.sample, before.head, before.axes) == (view.sample, view.head, view.axes):
            self.plot.view = view
        else:
            self.plot.show_slice(model, view)
            self.legend.show_marks(self.plot.marks)
            self.brush.follow()
            self._show_choices(view)
        self._show_held(view)

    def _show_choices(self, view: Slice) -> None:
        model = self.document.fitted_model
        assert model is not None
        self.target.offer(enumerate(head.target.name for head in model.heads))
        self.target.show_value(view.head)
        self.target.setVisible(len(model.heads) > 1)
        columns, target = [(name, name) for name in model.sources], model.heads[view.head].target
        self.across.offer([(PLANE, "Principal components"), *columns] if has_plane(model) else columns)
        self.up.setEnabled(view.plane is None)
        if view.plane:
            self.across.show_value(PLANE)
            self.up.offer([(PLANE, "Component 2")])
        else:
            self.up.offer([*columns, (None, "probability" if target.classes else target.name)])
            self.across.show_value(view.axes[0].source.name)
            self.up.show_value(view.axes[1].source.name if len(view.axes) == 2 else None)

    def _show_held(self, view: Slice) -> None:
        sample, sources = view.sample, view.held_sources
        held = [f"{source.name} = {spell(source, view.held[source.name])}" for source in sources[:MOST_NAMED]]
        if len(sources) > MOST_NAMED:
            held.append(f"and {len(sources) - MOST_NAMED:,} more at their usual values")
        drawn = int(np.isfinite(self.plot.xs + self.plot.ys).sum())
        sentences = [
            f"{drawn:,} of {sample.total:,} non-test rows shown." if drawn < sample.total else "",
            f"From {len(view.plane.sources):,} columns, standardised." if view.plane else "",
            f"Held at {', '.join(held)}" if held else "",
        ]
        self.caption.show_text(" ".join(filter(None, sentences)))
        self._slider_switch.setVisible(bool(held))
        self.sliders.setVisible(bool(held) and self._wants_sliders)
        if held and self._wants_sliders:
            self.sliders.show_slice(view)
