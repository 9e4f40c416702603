"""A neuron's answer without a table: over the plane of two inputs, or at the corners of a cube of three."""

import math

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.check import GOAL_SYMBOLS
from neuroloom.engine.logic.half_plane import box_edges
from neuroloom.engine.logic.spaces import NeuronResponse
from neuroloom.gui.panels.boundary.row_plot import ScatterPlot
from neuroloom.gui.plots.layers import NO_POINTS, PlotText, Polyline
from neuroloom.gui.plots.plotting import Marker
from neuroloom.gui.plots.shading import diverging_colours
from neuroloom.gui.theme import theme, with_alpha

CORNER_SIZE = 19
CUBE_REACH = 0.92
MOST_PLANES = 6
RADIANS_A_PIXEL = 0.012


class SeparationPlot(ScatterPlot):
    point_clicked = Signal(object)
    """Carries the values of the axes where the user clicked."""
    zoomed = Signal(float)
    view_changed = Signal()
    """The cube has turned, or the plot has another shape."""

    def __init__(self) -> None:
        super().__init__("Separating line")
        self._turn, self._tilt, self._last = -0.4, 0.3, QPointF()
        self._corners: Floats = NO_POINTS
        self._axis_names: list[PlotText] = []
        self.text_layer.setZValue(self.row_tooltip.zValue())
        self.view_box.sigResized.connect(self.view_changed)

    @property
    def is_cube(self) -> bool:
        return bool(self._corners.shape[1] == 3)

    def show_plane(
        self, answers: NeuronResponse, names: list[str], frame: tuple[Floats, Floats], pixels: int
    ) -> None:
        self._show_axes(True)
        self._corners, self._axis_names = answers.corners(), []
        self.set_axis_labels(*names)
        (left, low), (right, high) = (corner.tolist() for corner in frame)
        self.set_view_range((left, right), (low, high))
        for side, span in (("bottom", right - left), ("left", high - low)):
            self.set_tick_format(side, "whole" if span > 1.5 else "number")
        shares = (np.arange(pixels) + 0.5) / pixels
        grid = np.dstack(np.meshgrid(left + shares * (right - left), low + shares * (high - low)))
        values = answers.values(grid.reshape(-1, 2))
        distances = np.abs(np.clip(np.nan_to_num(values), -1e100, 1e100) - answers.threshold)
        strengths = 0.2 if answers.activation.is_threshold else 0.1 + 0.3 * distances / (distances.max() or 1)
        shades = np.where(answers.are_true(values), strengths, -strengths)
        self.background_image.set_image(diverging_colours(shades.reshape(pixels, pixels)))
        self.lines_below.set_lines([])

    def show_cube(self, answers: NeuronResponse, names: list[str]) -> None:
        self._show_axes(False)
        self._corners = corners = answers.corners()
        colours, aspect = theme.colours, max(self.view_box.width(), 1) / max(self.view_box.height(), 1)
        across, up = CUBE_REACH * max(aspect, 1), CUBE_REACH * max(1 / aspect, 1)
        self.set_view_range((-across, across), (-up, up))
        self.background_image.set_image(None)
        strokes = [
            Polyline(
                self.project_points(corners[np.ravel(box_edges(3))]), colours.faint, 1.2, as_segments=True
            )
        ]
        self._axis_names = []
        for name, end in zip(names, corners[[4, 2, 1]], strict=True):
            strokes.append(Polyline(self.project_points(np.array([corners[0], end])), colours.muted, 2))
            x, y = self.project_points(0.45 * corners[0] + 0.55 * end).tolist()
            self._axis_names.append(PlotText(x, y, name, colours.faint))
        lines = answers.lines()[:MOST_PLANES]
        # A little beyond the cube, so that a plane through a corner or along a face still shows.
        margin = 0.06 * np.ptp(corners, axis=0)
        for line in lines:
            if len(outline := line.intersect_box(corners[0] - margin, corners[-1] + margin)):
                fill = with_alpha(colours.accent, 0.24 if len(lines) == 1 else 0.1)
                strokes.append(
                    Polyline(
                        self.project_points(np.vstack([outline, outline[:1]])), colours.accent, 1.3, fill=fill
                    )
                )
        self.lines_below.set_lines(strokes)

    def _show_axes(self, shown: bool) -> None:
        for side in ("bottom", "left"):
            if self.plot_item.getAxis(side).isVisibleTo(self.plot_item) != shown:
                self.plot_item.showAxis(side, shown)

    def project_points(self, points: Floats) -> Floats:
        """Where points of the plane or the cube are drawn."""
        if not self.is_cube:
            return points
        turn, tilt = self._turn, self._tilt
        right = (math.cos(turn), math.sin(turn), 0)
        up = (-math.sin(turn) * math.sin(tilt), math.cos(turn) * math.sin(tilt), math.cos(tilt))
        centred = (points - self._corners.mean(axis=0)) / np.ptp(self._corners, axis=0)
        return np.asarray(centred @ np.array([right, up]).T)

    def show_corners(self, answers: NeuronResponse | None, wanted: Ints | None) -> None:
        """They show the goal if there is one, and are ringed where the neuron differs."""
        corners, colours = self._corners if answers else self._corners[:0], theme.colours
        given = answers.are_true(answers.values(corners)).astype(np.intp) if answers else np.empty(0, np.intp)
        values, places = given if wanted is None else wanted, self.project_points(corners)
        looks = {
            0: (colours.negative, "o"),
            1: (colours.positive, "s"),
            truth.DONT_CARE: (colours.faint, "o"),
        }
        marks, size = [Marker("", *looks[value]) for value in values.tolist()], CORNER_SIZE * theme.scale
        self.points.set_points(places, np.arange(len(marks)), marks, size)
        ring = Marker("", colours.error, "ring", hollow=True)
        self.error_rings.set_points(
            places[(values != truth.DONT_CARE) & (values != given)], 0, [ring], 1.6 * size
        )
        is_signed = wanted is None and answers is not None and answers.activation.is_signed
        digits = [
            PlotText(x, y, "−+"[value] if is_signed else GOAL_SYMBOLS[value], text_colour=colours.surface)
            for (x, y), value in zip(places.tolist(), values.tolist(), strict=True)
        ]
        self.text_layer.set_texts(digits + self._axis_names)

    def show_point(self, point: Floats) -> None:
        mark = Marker("", theme.colours.accent, "ring", hollow=True)
        is_corner = len(self.points.points) and (self._corners == point).all(axis=1).any()
        size = (CORNER_SIZE + 6 if is_corner else 9) * theme.scale
        self.highlights.set_points(self.project_points(point[None]), 0, [mark], size)

    def _point_at(self, pixel: QPointF) -> None:
        reaches = np.hypot(*(self.data_to_widget(self.project_points(self._corners)) - pixel.toTuple()).T)
        point, view = self.pixel_to_data(pixel), self.view_box.viewRect()
        if len(self.points.points) and reaches.min() <= CORNER_SIZE / 2 + 2:
            self.point_clicked.emit(self._corners[reaches.argmin()])
        elif not self.is_cube and view.contains(point):
            self.point_clicked.emit(
                np.round(point.toTuple(), -math.floor(math.log10(view.width() / 15))) + 0.0
            )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = event.position()
        if event.button() == Qt.MouseButton.LeftButton:
            self._point_at(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        step, self._last = (event.position() - self._last) * RADIANS_A_PIXEL, event.position()
        if event.buttons() & Qt.MouseButton.LeftButton and self.is_cube:
            self._turn, self._tilt = self._turn - step.x(), min(max(self._tilt + step.y(), -1.5), 1.5)
            self.view_changed.emit()
        elif event.buttons() & Qt.MouseButton.LeftButton:
            self._point_at(event.position())

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoomed.emit(2 ** (event.angleDelta().y() / 360))
