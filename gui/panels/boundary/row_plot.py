"""A plot of the table's rows, wherever a view puts them. Pointing at one shows it, and a click selects it."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.encoding import Target
from neuroloom.engine.insight.slicing import PlotSample
from neuroloom.engine.words import format_number
from neuroloom.gui.plots.layers import NO_POINTS, ImageLayer, LineLayer, PlotLayer, ScatterLayer, TextLayer
from neuroloom.gui.plots.plotting import Marker, Plot, point_size
from neuroloom.gui.plots.shading import ramp_colours
from neuroloom.gui.theme import CLASS_SYMBOLS, theme, with_alpha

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
