"""The scatter plot of a table's rows, the draggable decision lines on it, and the base of its panels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.caching import Cache
from neuroloom.engine.data.encoding import Target, format_cell
from neuroloom.engine.formatting import format_number
from neuroloom.engine.inspection.slices import PlotSample
from neuroloom.engine.logic.decision_lines import Hyperplane, set_hyperplane
from neuroloom.engine.model.model import Model
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.document import Document
from neuroloom.gui.plots.images import greyscale_colours, ramp_colours, to_qimage
from neuroloom.gui.plots.layers import (
    NO_POINTS,
    ImageLayer,
    LineLayer,
    PlotLayer,
    PlotText,
    Polyline,
    ScatterLayer,
    TextLayer,
)
from neuroloom.gui.plots.plot import Legend, Marker, Plot, TickFormat, point_size
from neuroloom.gui.widgets.controls import ComboBox, TwoLineLabel
from neuroloom.gui.widgets.panel import AppContext, LazyPanel
from neuroloom.gui.widgets.theme import CLASS_SYMBOLS, theme, with_alpha

VALUE_SHADES = 9
POINT_HIT_PIXELS = 9
MOST_BOLD_RINGS, MOST_RINGS = 25, 300
CARD_PICTURE, CARD_WIDTH, CARD_MARGIN = 48, 190, 7


class RowTooltip(PlotLayer):
    """A few lines on the row under the pointer, with its picture if it is one."""

    is_exported = False

    def set_content(self, place: Floats, lines: list[str], picture: QImage | None) -> None:
        self._place, self.lines, self._picture = place, lines, picture
        self.invalidate(not lines)

    def draw(self, painter: QPainter, for_figure: bool) -> None:
        painter.setFont(theme.font(12))
        metrics, room, side = painter.fontMetrics(), self.boundingRect(), CARD_PICTURE * theme.scale
        widest = round(CARD_WIDTH * theme.scale)
        lines = [metrics.elidedText(one, Qt.TextElideMode.ElideMiddle, widest) for one in self.lines]
        indent = CARD_MARGIN + (side + CARD_MARGIN if self._picture else 0)
        width = max(map(metrics.horizontalAdvance, lines))
        height = max(len(lines) * metrics.lineSpacing(), side if self._picture else 0) + 2 * CARD_MARGIN
        box, (x, y) = QRectF(0, 0, indent + width + CARD_MARGIN, height), self.to_pixels(self._place).tolist()
        top = y - 14 - height if y > room.center().y() else y + 18
        left = min(x - box.width() / 2, room.right() - box.width() - 2)
        box.moveTo(round(max(2, left)) + 0.5, round(max(2, min(top, room.bottom() - height - 2))) + 0.5)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(theme.colours.faint))
        painter.setBrush(QColor(theme.colours.surface))
        painter.drawRoundedRect(box, 6, 6)
        if self._picture:
            painter.drawImage(QRectF(box.x() + CARD_MARGIN, box.y() + CARD_MARGIN, side, side), self._picture)
        for number, line in enumerate(lines):
            painter.setPen(QColor(theme.colours.text if number < 2 else theme.colours.muted))
            baseline = CARD_MARGIN + metrics.ascent() + number * metrics.lineSpacing()
            painter.drawText(box.topLeft() + QPointF(indent, baseline), line)


class ScatterPlot(Plot):
    row_hovered = Signal(object)
    row_clicked = Signal(object)
    """Both carry a row of the table, or None for empty space."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.background_image, self.lines_below, self.points, self.error_rings = (
            ImageLayer(self),
            LineLayer(self),
            ScatterLayer(self),
            ScatterLayer(self),
        )
        self.lines_above, self.text_layer, self.highlights, self.row_tooltip = (
            LineLayer(self),
            TextLayer(self),
            ScatterLayer(self),
            RowTooltip(self),
        )
        self.rows: Ints = np.empty(0, np.intp)
        self.positions: Floats = NO_POINTS
        self.markers: list[Marker] = []

    @property
    def xs(self) -> Floats:
        return self.positions[:, 0]

    @property
    def ys(self) -> Floats:
        return self.positions[:, 1]

    def set_sample(
        self, sample: PlotSample, actual: Floats, target: Target, colour_by_value: bool = True
    ) -> None:
        """Rows are marked by their true class or, if `colour_by_value`, their true value."""
        colours, self.rows, self._size = theme.colours, sample.rows, point_size(len(actual))
        hollow = Marker("validation", colours.muted, hollow=True)
        if target.classes:
            styles = [
                Marker(name, theme.class_colour(n), CLASS_SYMBOLS[n % len(CLASS_SYMBOLS)])
                for n, name in enumerate(target.classes)
            ]
            kinds, self.markers = np.nan_to_num(actual, nan=len(styles)).astype(np.intp), styles
            styles = [*styles, Marker("", colours.faint)]  # For a don't-care.
            held_back = [mark._replace(hollow=True) for mark in styles]
        elif colour_by_value:
            low, high = float(actual.min()), float(actual.max())
            low, high = self.levels = (low, high) if low < high else (low - 1, high + 1)
            values = np.linspace(low, high, VALUE_SHADES)
            # A narrow range far from zero needs more digits, or every shade would have the same name.
            digits = 3 + max(0, int(np.log10(max(abs(low), abs(high)) / ((high - low) or 1) + 1)))
            styles = [
                Marker(format_number(value, digits), QColor(*ink).name(), outline=colours.muted)
                for value, ink in zip(values, ramp_colours(values, *self.levels).tolist(), strict=True)
            ]
            kinds, self.markers = np.abs(actual[:, None] - values).argmin(axis=1), styles[::4]
            held_back, hollow = [mark._replace(symbol="d") for mark in styles], hollow._replace(symbol="d")
        else:
            styles, kinds = (
                [Marker("training", colours.faint, outline=colours.muted)],
                np.zeros(len(actual), np.intp),
            )
            hollow = hollow._replace(colour=colours.good)
            self.markers, held_back = styles, [hollow]
        self._styles, self._kinds = styles + held_back, kinds + len(styles) * sample.is_validation
        self._wrong = Marker("misclassified", colours.error, "ring", hollow=True)
        self.markers = [*self.markers, hollow] if sample.is_validation.any() else list(self.markers)
        if target.classes:
            self.markers.append(self._wrong)
        self.mark_misclassified(np.zeros(0, bool))

    def set_positions(self, places: Floats) -> None:
        self.positions = places
        self.points.set_points(places, self._kinds, self._styles, self._size)

    def mark_misclassified(self, wrong: Bools) -> None:
        """Many bold rings would hide the rows, and so would hundreds of any kind."""
        places, mark, size = self.positions[np.flatnonzero(wrong)], self._wrong, self._size + 6
        if len(places) > MOST_BOLD_RINGS:
            mark, size = (
                mark._replace(colour=with_alpha(mark.colour, 0.45).name(QColor.NameFormat.HexArgb)),
                size - 3,
            )
        self.has_too_many_errors = len(places) > MOST_RINGS
        self.error_rings.set_points(NO_POINTS if self.has_too_many_errors else places, 0, [mark], size)

    def legend_markers(self) -> list[Marker]:
        if not self.has_too_many_errors:
            return self.markers
        return [
            mark._replace(name="too many mistakes to ring") if mark is self._wrong else mark
            for mark in self.markers
        ]

    def highlight_rows(self, rows: list[int | None]) -> None:
        here = [place for row in rows if row is not None for place in np.flatnonzero(self.rows == row)]
        mark = Marker("", theme.colours.accent, "ring", hollow=True)
        self.highlights.set_points(self.positions[here], 0, [mark], self._size + 11)

    def row_at(self, pixel: QPointF) -> int | None:
        distances = np.hypot(*(self.data_to_widget(self.positions) - pixel.toTuple()).T)
        near = np.flatnonzero(distances <= POINT_HIT_PIXELS)
        return int(self.rows[near[distances[near].argmin()]]) if len(near) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.row_hovered.emit(self.row_at(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.row_clicked.emit(self.row_at(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self.row_hovered.emit(None)


HANDLES = np.array([[0.1], [0.9]])
"""Along the part of a line that shows."""
LINE_HIT_PIXELS, TICK_PIXELS = 7, 9
MOST_NAMED = 8


class LineDrag(NamedTuple):
    line: Hyperplane
    pivot: Floats | None
    """What the line turns about, unless it is being moved."""


class DecisionLines(QObject):
    def __init__(self, document: Document, plot: ScatterPlot) -> None:
        super().__init__(plot)
        self._document, self._plot = document, plot
        self._strokes, self._names, self._handles = LineLayer(plot), TextLayer(plot), ScatterLayer(plot)
        self._strokes.setZValue(plot.lines_below.zValue())
        for layer in (self._names, self._handles):
            layer.setZValue(plot.lines_above.zValue())
        self._handles.is_exported = False
        self.segments: list[tuple[Hyperplane, Floats]] = []
        self.drag: LineDrag | None = None
        self._gesture = object()
        plot.viewport().installEventFilter(self)

    def set_lines(self, lines: Sequence[Hyperplane]) -> None:
        if not lines and not self.segments:
            return
        low, high = np.array(self._plot.view_box.viewRange()).T
        self.segments = [(line, ends) for line in lines if len(ends := line.intersect_box(low, high)) == 2]
        colours, selected, strokes, names = theme.colours, self._document.selection.neurons, [], []
        for line, (start, end) in self.segments:
            colour = colours.accent if line.neuron_id in selected else colours.text
            # A tick points to the side on which the neuron fires.
            size = np.maximum(self._plot.view_box.rect().size().toTuple(), 1) / (high - low)
            middle, normal = (start + end) / 2, line.weights / np.abs(line.weights).max() / size
            tip = middle + normal / np.linalg.norm(normal) * TICK_PIXELS / size
            strokes.append(Polyline(np.array([start, end, middle, tip]), colour, 1.8, as_segments=True))
            if 1 < len(lines) <= MOST_NAMED:
                x, y = (start + 0.34 * (end - start)).tolist()
                names.append(PlotText(x, y, self._document.project.network.name(line.neuron_id), colour))
        self._strokes.set_lines(strokes)
        self._names.set_texts(names)
        handles = [_handles(ends) for line, ends in self.segments if self._can_turn(line)]
        mark = Marker("", colours.text, "s", hollow=True)
        self._handles.set_points(np.vstack([NO_POINTS, *handles]), 0, [mark], 7 * theme.scale)

    def _can_turn(self, line: Hyperplane) -> bool:
        graph = self._document.project.network.graph
        return all(graph.has_edge(i, line.neuron_id) for i in line.axes)

    def _grip_at(self, pixel: QPointF) -> LineDrag | None:
        """Handles come before rows, and rows before lines."""
        point, network = np.array(pixel.toTuple()), self._document.project.network
        nearest: LineDrag | None = None
        least = float(LINE_HIT_PIXELS) if self._plot.row_at(pixel) is None else 0.0
        for line, ends in self.segments:
            can_turn, has_bias = self._can_turn(line), network.neuron(line.neuron_id).has_bias
            reaches = np.hypot(*(self._plot.data_to_widget(_handles(ends)) - point).T)
            if can_turn and reaches.min() <= LINE_HIT_PIXELS:
                return LineDrag(line, _handles(ends)[reaches.argmax()] if has_bias else np.zeros(2))
            start, end = self._plot.data_to_widget(ends)
            along = np.clip((point - start) @ (end - start) / (np.square(end - start).sum() or 1), 0, 1)
            if (distance := float(np.hypot(*(start + along * (end - start) - point)))) < least and (
                has_bias or can_turn
            ):
                nearest, least = LineDrag(line, None if has_bias else np.zeros(2)), distance
        return nearest

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent) or not (self.segments or self.drag):
            return False
        if event.type() == QEvent.Type.MouseButtonRelease:
            self.drag = None
        elif event.type() != QEvent.Type.MouseMove:
            is_left = event.button() == Qt.MouseButton.LeftButton
            self.drag, self._gesture = self._grip_at(event.position()) if is_left else None, object()
        elif self.drag is not None:
            self._drag(self.drag, np.array(self._plot.pixel_to_data(event.position()).toTuple()))
        elif self._grip_at(event.position()):
            self._plot.viewport().setCursor(Qt.CursorShape.SizeAllCursor)
        else:
            self._plot.viewport().unsetCursor()
        return self.drag is not None

    def _drag(self, grip: LineDrag, point: Floats) -> None:
        if grip.line.neuron_id not in self._document.project.network:
            return
        low, high = np.array(self._plot.view_box.viewRange()).T
        point = np.clip(
            point, low + (high - low) / 50, high - (high - low) / 50
        )  # So that it stays in reach.
        if grip.pivot is None:
            line = grip.line.moved_through(point, None, high - low)
        else:
            line = grip.line.moved_through(grip.pivot, point, high - low)
        self.drag = grip._replace(line=line)  # Step by step, it keeps its sides through any turn.
        with self._document.edit("Move a neuron's line", self._gesture) as project:
            set_hyperplane(project, line)


def _handles(ends: Floats) -> Floats:
    handles: Floats = ends[0] + HANDLES * (ends[1] - ends[0])
    return handles


CELLS_ON_CARD = 4


class ScatterPanel(LazyPanel):
    observed_changes = Change.MODEL | Change.INSPECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.inspection, self.cache = context.inspection, Cache()

    def set_up_plot(self, plot: ScatterPlot) -> None:
        self.legend, self.caption = Legend(), TwoLineLabel("small")
        self.plot, self.target_choice = plot, ComboBox("Target", min_chars=4)
        self.target_choice.value_chosen.connect(
            lambda head: self.inspection.set_slice_choice(self.inspection.slice_choice._replace(head=head))
        )
        plot.row_hovered.connect(self.inspection.set_hovered_row)
        plot.row_clicked.connect(self.inspection.inspect_row)
        self.caption.setContentsMargins(10, 0, 8, 0)
        self.setContentsMargins(0, 0, 0, 3)

    def update_target_choice(self, model: Model) -> None:
        self.target_choice.set_options(enumerate(head.target.name for head in model.heads))
        self.target_choice.set_value(self.inspection.target_index)
        self.target_choice.setVisible(len(model.heads) > 1)

    def target_tick_format(self) -> TickFormat:
        data, model = self.document.project.dataset, self.document.bound_model
        assert model is not None
        if data.table.column(model.heads[self.inspection.target_index].target.name).type == "date":
            return "date"
        return (
            "number"
            if (self.inspection.sample.actual[self.inspection.target_index] % 1 > 0).any()
            else "whole"
        )

    def describe_subsample(self) -> str:
        """A sentence, if some rows are not drawn."""
        drawn, total = len(self.plot.points.points), self.inspection.sample.total
        return f"{drawn:,} of {total:,} non-test rows shown." if drawn < total else ""

    def update_errors_and_legend(self, model: Model) -> None:
        """Mistakes are judged on all of a row's own values, wherever the view puts it."""
        insight = self.inspection
        target, actual = model.heads[insight.target_index].target, insight.sample.actual[insight.target_index]
        if target.classes:
            self.plot.mark_misclassified(
                (target.predict_class(insight.predictions) != actual) & ~np.isnan(actual)
            )
        if (marks := self.plot.legend_markers()) != self.legend.markers:
            self.legend.set_markers(marks)

    def update_highlights(self, model: Model) -> None:
        insight, plot = self.inspection, self.plot
        plot.highlight_rows([insight.inspected_row, insight.hovered_row])
        found = np.flatnonzero(plot.rows == (-1 if insight.hovered_row is None else insight.hovered_row))
        if not len(found) or not np.isfinite(plot.positions[found[0]]).all():
            plot.row_tooltip.set_content(np.zeros(2), [], None)
            return
        square = insight.pixel_grid
        picture = to_qimage(greyscale_colours(square.images(plot.rows[found])[0])) if square else None
        plot.row_tooltip.set_content(
            plot.positions[found[0]], self._describe(model, found[0], not square), picture
        )

    def _describe(self, model: Model, place: int, with_cells: bool) -> list[str]:
        insight, sample = self.inspection, self.inspection.sample
        truth, answer = sample.describe_row(place, model, insight.target_index, insight.predictions[place])
        sources = insight.slice.sources[:CELLS_ON_CARD] if with_cells else ()
        cells = [f"{one.name}: {format_cell(one, float(sample.cells[one.name][place]))}" for one in sources]
        lines = [truth, f"Predicted {answer}", *cells]
        return [" ".join(line.split()) for line in lines]
