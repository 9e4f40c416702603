"""The view that uses all of a row's columns: the map of classes, or predicted against actual numbers."""

import numpy as np

from neuroloom.engine.data.encoding import Target
from neuroloom.engine.insight.class_map import BinaryMap, ClassMapper, MulticlassMap
from neuroloom.engine.insight.slicing import padded_range
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_count
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.boundary.row_panel import ScatterPanel
from neuroloom.gui.panels.boundary.row_plot import ScatterPlot
from neuroloom.gui.plots.layers import PlotText, Polyline
from neuroloom.gui.plots.plotting import Marker
from neuroloom.gui.plots.shading import region_image
from neuroloom.gui.state.changes import Change
from neuroloom.gui.theme import theme, with_alpha
from neuroloom.gui.widgets import hbox, vbox

PIXELS = 400
LARGEST_DRAWN = 1e100
MOST_IN_LEGEND = 12
PROBABILITIES = (0.5, 0.01, 0.99, 0.1, 0.9, 1e-4, 0.9999, 0.3, 0.7, 0.4, 0.6, 0.45, 0.55)
"""The ticks, as far as there is room, from the most wanted."""
TICK_ROOM = 0.125


class PredictionMapPanel(ScatterPanel):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._basis: object = None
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
        is_new = self._basis != (basis := (insight.sample, insight.target_index, theme.colours, theme.scale))
        if is_new:
            self._basis = basis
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
        plot.apply_theme()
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
