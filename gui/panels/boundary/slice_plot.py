"""The picture in the boundary panel: the model over a slice of its inputs, with the rows on top."""

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.insight.slicing import Slice, SliceAxis, padded_range, preview_parameters
from neuroloom.engine.model.model import Model
from neuroloom.gui.panels.boundary.row_plot import ScatterPlot
from neuroloom.gui.plots.layers import Polyline
from neuroloom.gui.plots.plotting import Marker
from neuroloom.gui.plots.shading import boundary_segments, class_image, ramp_colours, reweight_to_threshold
from neuroloom.gui.plots.ticks import TickFormat
from neuroloom.gui.theme import theme

CURVE_POINTS = 300
SURFACE_STRENGTH = 0.6
"""Paler than the dots, which would vanish on a surface that fits them."""


class BoundaryPlot(ScatterPlot):
    def __init__(self) -> None:
        super().__init__("Decision boundary")
        self.slice: Slice

    def set_slice(self, model: Model, view: Slice, has_hinge: bool, tick_format: TickFormat) -> None:
        """Sets up whatever stays the same while the weights change. `tick_format` is the target's."""
        self.slice = view
        target, actual = model.heads[view.head].target, view.sample.actual[view.head]
        (across, *upwards), (xs, *ys) = view.axes, view.positions
        if upwards:
            self.y_range, name = (upwards[0].low, upwards[0].high), upwards[0].source.name
            self._put_ticks("left", upwards[0])
        elif target.classes:
            # One input: each class gets a row of its own, beneath which its probability is drawn.
            ys, self.y_range, name = [actual / (len(target.classes) - 1)], (-0.08, 1.08), "probability"
            self.set_tick_format("left", "number")
        else:
            ys, self.y_range, name = [actual], padded_range(actual), target.name
            self.set_tick_format("left", tick_format)
        self.set_axis_labels(across.source.name, name)
        self._put_ticks("bottom", across)
        self.set_view_range((across.low, across.high), self.y_range)
        self.set_sample(view.sample, actual, target, colour_by_value=bool(upwards))
        self.set_positions(np.column_stack([xs, *ys]))
        self._has_margin = bool(upwards) and has_hinge and _reaches_margin(model, view.head)
        if self._has_margin or not (upwards or target.classes):
            self.markers.append(Marker("margin" if upwards else "fit", theme.colours.accent, "line"))

    def _put_ticks(self, side: str, axis: SliceAxis) -> None:
        if axis.source.classes:
            self.set_tick_labels(side, enumerate(axis.source.classes))
        else:
            self.set_tick_format(
                side, "date" if axis.source.type == "date" else "whole" if axis.is_integer else "number"
            )

    @np.errstate(all="ignore")
    def draw_predictions(self, model: Model, pixels: int, is_final: bool) -> None:
        """Draws the predictions on a grid of about this many pixels each way."""
        view, head, colours = self.slice, model.heads[self.slice.head], theme.colours
        is_flat, classes = len(view.axes) == 1, head.target.classes
        inputs = view.grid(model, CURVE_POINTS if is_flat else pixels)
        parameters = model.parameters if is_final else preview_parameters(model.schedule, model.parameters)
        outputs = evaluate(model.schedule, parameters, inputs.reshape(-1, inputs.shape[2]))
        predicted = head.decode(outputs)
        grid, under, over = (
            reweight_to_threshold(predicted, head.target.threshold).reshape(*inputs.shape[:2], -1),
            [],
            [],
        )
        if classes:
            self.background_image.set_image(class_image(grid))
        else:
            self.background_image.set_image(
                None if is_flat else ramp_colours(grid[..., 0], *self.levels, SURFACE_STRENGTH)
            )
        if is_flat:
            xs = view.axes[0].centres(len(predicted))
            for number, values in enumerate(predicted.T):
                over.append(
                    Polyline(np.c_[xs, values], theme.class_colour(number) if classes else colours.accent, 2)
                )
        elif classes:
            under.append(Polyline(self._borders(grid), colours.muted, 1.2, as_segments=True))
        if self._has_margin:
            raw = outputs[:, head.positions[0]].reshape(inputs.shape[:2])
            for side in (1, -1):
                # As odds against an even class, each side of the margin is a border like any other.
                odds = np.dstack([np.ones_like(raw), np.exp(np.clip(side * raw - 1, -50, 50))])
                under.append(Polyline(self._borders(odds), colours.accent, 1.2, as_segments=True))
        self.lines_below.set_lines(under)
        self.lines_above.set_lines(over)

    def _borders(self, grid: Floats) -> Floats:
        """The ends of the segments where the winning class changes."""
        low, high = np.array([(axis.low, axis.high) for axis in self.slice.axes]).T
        ends: Floats = low + boundary_segments(grid).reshape(-1, 2) / grid.shape[1::-1] * (high - low)
        return ends


def _reaches_margin(model: Model, head: int) -> bool:
    """Hinge loss pushes the one output for two classes beyond ±1, which a tanh could never reach."""
    reading = model.heads[head]
    slot = model.schedule.outputs[reading.positions[0]]
    return (
        reading.target.signed and reading.finish == "clip" and model.schedule.activations[slot] == "identity"
    )
