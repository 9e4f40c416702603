"""Watching the layers bend space: a slider carries the rows from the inputs to the outputs."""

import math

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider

from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.insight.layer_views import GRID_POINTS, LayerProjector, Projection, visible_slots
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_count
from neuroloom.gui.actions import Command
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.boundary.row_panel import ScatterPanel
from neuroloom.gui.panels.boundary.row_plot import ScatterPlot
from neuroloom.gui.panels.on_request import OnDemandPanel
from neuroloom.gui.plots.layers import Polyline
from neuroloom.gui.state.changes import Change
from neuroloom.gui.theme import theme, with_alpha
from neuroloom.gui.widgets import hbox, label, vbox

STEPS = 40
"""Of the slider, from one layer to the next."""
SNAP_STEPS = 3
AXIS_WIDTH = 50


class LayerProjectionPanel(ScatterPanel, OnDemandPanel):
    observed_changes = Change.MODEL | Change.INSPECTION | Change.APPEARANCE | Change.SELECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._basis: object = None
        self.document.changed.connect(self._come_forward)

    def build(self) -> None:
        self.set_up_plot(ScatterPlot("Layers"))
        self.slider = QSlider(Qt.Orientation.Horizontal, tickInterval=STEPS)
        self.slider.setSingleStep(STEPS // 8)
        self.slider.setPageStep(STEPS)
        self.slider.setTickPosition(QSlider.TickPosition.TicksBelow)
        self.slider.setAccessibleName("Layer")
        self.slider.valueChanged.connect(self._slide)
        top = hbox(label("Inputs", "muted"), self.slider, label("Outputs", "muted"), self.target_choice)
        top.setContentsMargins(10, 6, 10, 0)
        self.setLayout(vbox(top, self.plot, self.legend, self.caption, spacing=1))

    def title(self) -> str:
        return "Layers"

    def is_applicable(self) -> bool:
        """Unasked only for two columns, where there is a grid to bend."""
        model = self.document.bound_model
        return model is not None and not self._why_not() and (self.was_requested or len(model.sources) == 2)

    def _why_not(self) -> str:
        has_layers = self.document.bound_model is not None and len(self.document.plan.generations) > 1
        return "" if has_layers else "This needs data, and a network with a hidden layer."

    def commands(self) -> list[Command]:
        tip = "See the rows as each layer sees them, from the inputs to the outputs"
        return [
            Command(
                "layer_view",
                "Layers bending space",
                "View",
                self.request_show,
                20,
                (),
                "vector-curve",
                tip,
                self._why_not,
            )
        ]

    def _selected_stage(self) -> tuple[int, bool] | None:
        """The layer that holds all the selected neurons, and whether they are the whole of it."""
        plan = self.document.plan
        slots, sizes = [plan.slot_of[i] for i in self.document.selection.neurons], plan.layer_sizes
        stages = set(np.searchsorted(np.cumsum(sizes), slots, side="right").tolist())
        return (min(stages), 1 < len(slots) == sizes[min(stages)]) if len(stages) == 1 else None

    def _come_forward(self, change: Change) -> None:
        if (
            change == Change.SELECTION
            and (found := self._selected_stage())
            and found[1]
            and not self._why_not()
        ):
            self.request_show()

    def _slide(self) -> None:
        if self.isVisible() and self.is_applicable():
            self.refresh(Change.WEIGHTS)

    def refresh(self, change: Change) -> None:
        model, insight, plot = self.document.bound_model, self.inspection, self.plot
        assert model is not None
        is_new = self._basis != (
            basis := (insight.sample, insight.target_index, model.schedule, theme.colours, theme.scale)
        )
        if is_new:
            self._basis, sample, head = basis, insight.sample, insight.target_index
            self._views = LayerProjector(model, sample, head)
            plot.apply_theme()
            plot.plot_item.getAxis("left").setWidth(
                AXIS_WIDTH * theme.scale
            )  # The plot must not jump on the way.
            plot.plot_item.getAxis("bottom").setHeight(0.8 * AXIS_WIDTH * theme.scale)
            plot.set_sample(sample, sample.actual[head], model.heads[head].target)
            self.update_target_choice(model)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(STEPS * len(model.schedule.generations))
            if change & Change.OPENED:
                self.slider.setValue(0)
            if change & Change.SELECTION and (found := self._selected_stage()):
                self.slider.setValue(STEPS * found[0])
        if is_new or change != Change.INSPECTION:
            self._draw(model)
            self.update_errors_and_legend(model)
        self.update_highlights(model)

    def _draw(self, model: Model) -> None:
        """The slider rests a little at each layer, so that it is easy to stop there."""
        before, steps = divmod(self.slider.value(), STEPS)
        share = min(max((steps - SNAP_STEPS) / (STEPS - 2 * SNAP_STEPS), 0), 1)
        stages = sorted({math.floor(before + share), math.ceil(before + share)})
        views, plot = self._views.project(model, self.inspection.forward_pass, stages), self.plot
        if len(views) == 1:
            places, (low, high) = views[0].positions, views[0].bounds()
            axes = views[0].axes
        else:
            places = (1 - share) * views[0].normalised() + share * views[1].normalised()
            low, high, axes = np.zeros(2), np.ones(2), ("", "")
        plot.set_view_range(*np.c_[low, high].tolist())
        name, ids = self.document.project.network.name, model.schedule.neuron_ids
        plot.set_axis_labels(*(axis if isinstance(axis, str) else name(ids[axis]) for axis in axes))
        for side, axis in zip(("bottom", "left"), axes, strict=True):
            has_units = isinstance(axis, int) or (len(views) == 1 and views[0].is_exact)
            plot.set_tick_format(side, "number" if has_units else "nothing")
        rows = len(plot.rows)
        plot.set_positions(places[:rows])
        lines = places[rows:].reshape(-1, GRID_POINTS, 2)
        grid = np.concatenate([lines, np.full((len(lines), 1, 2), np.nan)], axis=1).reshape(-1, 2)
        plot.lines_below.set_lines([Polyline(grid, with_alpha(theme.colours.muted, 0.35))])
        words = " → ".join(_title(model, stage) for stage in stages) + "."
        words += f" {_remark(views[0])}" if len(views) == 1 else ""
        if (caption := f"{words} {self.describe_subsample()}".strip()) != self.caption.full_text:
            self.caption.set_text(caption)


def _title(model: Model, stage: int) -> str:
    size, last = model.schedule.layer_sizes[stage], len(model.schedule.generations)
    if stage in (0, last):
        return format_count(size, "output" if stage else "input")
    names = dict.fromkeys(
        ACTIVATIONS[name].title for name, _ in model.schedule.generations[stage - 1].activations
    )
    skips = " and what skips it" if len(visible_slots(model.schedule, stage)) > size else ""
    return f"Layer {stage} ({size:,} {' and '.join(names)}){skips}"


def _remark(view: Projection) -> str:
    if not any(view.axes):
        return "Classes pull each row by their probability."
    return "" if view.is_exact or isinstance(view.axes[0], int) else "Seen flat."
