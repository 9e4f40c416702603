"""The Map and Layers panels, which project rows onto a plane by the network's outputs or hidden layers."""

import math

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider

from neuroloom.engine.data.encoding import Target
from neuroloom.engine.formatting import format_count
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.inspection.class_map import BinaryMap, ClassMapper, MulticlassMap
from neuroloom.engine.inspection.layer_projections import (
    GRID_POINTS,
    LayerProjector,
    Projection,
    visible_slots,
)
from neuroloom.engine.inspection.slices import padded_range
from neuroloom.engine.model.model import Model
from neuroloom.gui.document.changes import Change
from neuroloom.gui.panels.scatter import ScatterPanel, ScatterPlot
from neuroloom.gui.plots.images import region_image
from neuroloom.gui.plots.layers import PlotText, Polyline
from neuroloom.gui.plots.plot import Marker
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import hbox, label, vbox
from neuroloom.gui.widgets.panel import AppContext, OnDemandPanel
from neuroloom.gui.widgets.theme import theme, with_alpha

PIXELS = 400
LARGEST_DRAWN = 1e100
MOST_IN_LEGEND = 12
PROBABILITIES = (0.5, 0.01, 0.99, 0.1, 0.9, 1e-4, 0.9999, 0.3, 0.7, 0.4, 0.6, 0.45, 0.55)
"""The ticks, as far as there is room, from the most wanted."""
TICK_ROOM = 0.125


class PredictionMapPanel(ScatterPanel):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.inspection.slice_rejected.connect(self.show_requested)

    def build(self) -> None:
        self.set_up_plot(ScatterPlot("Map of all columns"))
        top = hbox(self.target_choice)
        top.setContentsMargins(10, 2, 10, 0)
        self.setLayout(vbox(top, self.plot, self.legend, self.caption, spacing=1))

    def title(self) -> str:
        model = self.document.bound_model
        return "Map" if model is None or model.is_classifier else "Predicted vs actual"

    def is_applicable(self) -> bool:
        """With two columns the slice is the whole truth about classes."""
        model = self.document.bound_model
        return model is not None and (not model.is_classifier or len(model.sources) > 2)

    def refresh(self, change: Change) -> None:
        model, insight = self.document.bound_model, self.inspection
        assert model is not None
        target = model.heads[insight.target_index].target
        is_new = self.cache.has_changed(
            "plot", (insight.sample, insight.target_index, theme.colours, theme.scale)
        )
        if is_new:
            self._set_up(model, target)
        if is_new or change & Change.MODEL:
            if not target.classes:
                self._show_numbers()
            else:
                placed = self._mapper.transform(model, insight.forward_pass)
                self.plot.set_positions(placed.positions)
                if isinstance(placed, BinaryMap):
                    self._show_strip(placed, target)
                elif is_new:
                    self._show_wheel(placed, target)
            self.update_errors_and_legend(model)
        if is_new:
            self.caption.set_text(f"{_meaning(model, target)} {self.describe_subsample()}".strip())
        self.update_highlights(model)

    def _set_up(self, model: Model, target: Target) -> None:
        plot, sample, head = self.plot, self.inspection.sample, self.inspection.target_index
        plot.set_sample(sample, sample.actual[head], target, colour_by_value=False)
        plot.plot_item.showAxis("left", not target.classes)
        plot.plot_item.showAxis("bottom", len(target.classes) <= 2)
        plot.plot_item.layout.setContentsMargins(10 if target.classes else 2, 4, 10, 2)
        plot.text_layer.set_texts([])
        if len(target.classes) > MOST_IN_LEGEND:  # The wedges are named.
            del plot.markers[: len(target.classes)]
        if target.classes:
            self._mapper = ClassMapper(model, sample, head)
            plot.set_view_range((0, 1), (0, 1))
            plot.set_axis_labels(f"probability that {target.name} is {target.classes[1]}", "")
            plot.lines_above.set_lines([])
        else:
            self._range = padded_range(sample.actual[head])
            plot.background_image.set_image(None)
            plot.lines_below.set_lines([])
            plot.lines_above.set_lines([Polyline(np.c_[self._range, self._range], theme.colours.accent, 1.5)])
            plot.set_axis_labels(f"actual {target.name}", f"predicted {target.name}")
            for side in ("bottom", "left"):
                plot.set_tick_format(side, self.target_tick_format())
            plot.markers.append(Marker("perfect", theme.colours.accent, "line"))
        self.update_target_choice(model)

    def _show_numbers(self) -> None:
        predicted, actual = (
            self.inspection.predictions[:, 0],
            self.inspection.sample.actual[self.inspection.target_index],
        )
        predicted = np.where(np.abs(predicted) < LARGEST_DRAWN, predicted, np.nan)
        # The range grows in steps, so that it keeps still in training.
        (low, high), step = self._range, (self._range[1] - self._range[0]) / 8
        below, above = (
            np.ceil(np.nanmax(over, initial=0) / step) for over in (low - predicted, predicted - high)
        )
        self.plot.set_view_range(self._range, (low - below * step, high + above * step))
        self.plot.set_positions(np.column_stack([actual, predicted]))

    def _show_wheel(self, wheel: MulticlassMap, target: Target) -> None:
        self.plot.background_image.set_image(region_image(*wheel.regions(PIXELS)))
        ends = wheel.spokes(0)
        spokes = np.stack([np.full_like(ends, 0.5), ends], axis=1).reshape(-1, 2)
        self.plot.lines_below.set_lines(
            [Polyline(spokes, with_alpha(theme.colours.muted, 0.6), as_segments=True)]
        )
        names = zip(wheel.label_positions().tolist(), wheel.ring.tolist(), strict=True)
        self.plot.text_layer.set_texts(
            [PlotText(x, y, target.classes[n], theme.class_colour(n)) for (x, y), n in names]
        )

    def _show_strip(self, strip: BinaryMap, target: Target) -> None:
        classes, sureness = strip.regions(PIXELS)
        self.plot.background_image.set_image(region_image(classes[:1], sureness))
        border = np.array([[strip.border, 0], [strip.border, 1]])
        self.plot.lines_below.set_lines([Polyline(border, theme.colours.muted)])
        self.plot.text_layer.set_texts(
            [PlotText(n, 1, target.classes[n], theme.class_colour(n)) for n in (0, 1)]
        )
        wanted = PROBABILITIES if target.threshold is None else (target.threshold, *PROBABILITIES)
        places = strip.x_positions(np.array([strip.decision_function.score_at(one) for one in wanted]))
        ticks: list[tuple[float, str]] = []
        for probability, place in zip(wanted, places.round(3).tolist(), strict=True):
            if 0 < place < 1 and all(abs(place - other) > TICK_ROOM for other, _ in ticks):
                ticks.append((place, f"{100 * probability:.4g}%"))
        self.plot.set_tick_labels("bottom", ticks)


def _meaning(model: Model, target: Target) -> str:
    columns = format_count(len(model.sources), "column")
    if not target.classes:
        return f"Each row as the network predicts it from {columns}."
    if len(target.classes) == 2:
        return f"Across: the answer from all {columns}. Up: only spreads the rows out."
    return f"Wedge: the answer from all {columns}. Outwards: surer of it. At a border: unsure."


STEPS = 40
"""Of the slider, from one layer to the next."""
SNAP_STEPS = 3
AXIS_WIDTH = 50


class LayerProjectionPanel(ScatterPanel, OnDemandPanel):
    observed_changes = Change.MODEL | Change.INSPECTION | Change.APPEARANCE | Change.SELECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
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
        sample, head = insight.sample, insight.target_index
        is_new = self.cache.has_changed("plot", (sample, head, model.schedule, theme.colours, theme.scale))
        if is_new:
            self._views = LayerProjector(model, sample, head)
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
