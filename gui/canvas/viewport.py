"""The canvas as a picture: it follows the document, pans, zooms and paints. `view` adds the editing."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPen, QResizeEvent, QTransform

from neuroloom.engine.inspection.dead_neurons import STATUS_DESCRIPTIONS
from neuroloom.engine.model.model import Model
from neuroloom.engine.network.geometry import NEURON_RADIUS
from neuroloom.engine.network.graph import Link
from neuroloom.engine.project.editing.neurons import GRID_SIZE, Point, snap_value
from neuroloom.gui.canvas.overlays import apply_overlays
from neuroloom.gui.canvas.painting import paint_network, scene_bounds
from neuroloom.gui.canvas.scene import CanvasStyle, Scene
from neuroloom.gui.canvas.thumbnails import PREVIEW_RESOLUTION, ActivationMaps, paint_activation_preview
from neuroloom.gui.document.changes import Change
from neuroloom.gui.widgets.panel import AppContext, Panel
from neuroloom.gui.widgets.theme import theme

ZOOM_RANGE = (0.005, 5.0)
LONG_VALUE = -8 / 9
LARGEST_FIT = 1.35
ROOMY_HEIGHT = 480
"""A canvas that is taller than this lets a small network grow in step."""
MOST_SWITCHES = 16
FIT_MARGIN = 14
STRIP_HEIGHT = 20
"""More room at the foot, for the buttons there."""
EMPTY_HINT = (
    "Drag an Input, a Neuron and an Output here from the left,\n"
    "then drag from one to another to connect them.\n\n"
    "Or drop a CSV file here, and get a network that fits it."
)


class CanvasViewport(Panel):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 140)
        self.zoom, self.centre = 1.0, QPointF()
        self.hovered: int | Link | None = None
        self.expanded: frozenset[int] = frozenset()
        self.auto_fit = True
        """The view fits itself to the network until the user takes over."""
        self._drawing: Scene | None = None
        self._known: frozenset[int] = frozenset()

    @property
    def scene(self) -> Scene:
        if self._drawing is None or self._drawing.plan is not self.document.plan:
            self._drawing = Scene(
                self.document.project, self.document.plan, self.expanded, self.pixel_inputs()
            )
        return self._drawing

    def pixel_inputs(self) -> frozenset[int]:
        """The inputs that make a picture."""
        neuron_ids = self.document.plan.neuron_ids
        return frozenset(
            neuron_ids[slot] for slot in self.context.inspection.pixel_slots.tolist() if slot >= 0
        )

    @property
    def snaps_to_grid(self) -> bool:
        return bool(self.context.preferences.value("snap", False, bool))

    def rebuild_scene(self) -> None:
        """Goes back to the document's own positions."""
        self._drawing = None
        self.update()

    def _on_changed(self, change: Change) -> None:
        self._forget_drawing(change)
        super()._on_changed(change)

    def _forget_drawing(self, change: Change) -> None:
        if change & Change.OPENED:
            self.expanded = frozenset()
        if change & Change.STRUCTURE:
            known, self._known = self._known, frozenset(self.document.project.network.graph)
            is_all_new = bool(known) and len(self._known) > 1 and known.isdisjoint(self._known)
            self.auto_fit |= is_all_new or bool(change & Change.OPENED)
        if change & (Change.STRUCTURE | Change.APPEARANCE | Change.DATA):
            self._drawing, self.hovered = None, None

    def refresh(self, change: Change) -> None:
        if change & Change.THEME:
            self._drawing = None
        if self._drawing is None:
            self.document.run_modal_if_large("Drawing the network", lambda: self.scene)
        if self.auto_fit and change & (Change.STRUCTURE | Change.APPEARANCE | Change.DATA | Change.THEME):
            self.fit_to_view(from_current_zoom=not change & (Change.OPENED | Change.THEME))
        self.update()

    def canvas_style(self) -> CanvasStyle:
        document = self.document
        is_few = self.scene.has_steps or document.plan.input_count <= MOST_SWITCHES or document.input_values
        signals = document.forward_input_values().outputs[0] if document.is_boolean and is_few else None
        is_real = not set(document.input_values.values()) <= {0, 1} and not self.scene.has_steps
        return CanvasStyle(
            theme.colours,
            document.parameters,
            self.zoom,
            self.visible_rect(),
            None if self.context.preferences.value("weight_labels", True, bool) else False,
            signals,
            document.selection,
            self.hovered,
            {
                i: problem.is_blocking
                for problem in reversed(document.marked_problems)
                for i in problem.neurons
            },
            neuron_values=signals if is_real else None,
        )

    def transform(self) -> QTransform:
        to_middle = QTransform.fromTranslate(self.width() / 2, self.height() / 2).scale(self.zoom, self.zoom)
        return to_middle.translate(-self.centre.x(), -self.centre.y())

    def map_to_scene(self, pixel: QPointF) -> QPointF:
        return self.centre + (pixel - QRectF(self.rect()).center()) / self.zoom

    def snap_point(self, point: QPointF) -> Point:
        """Where something put down at this point comes to rest."""
        return (
            (snap_value(point.x()), snap_value(point.y())) if self.snaps_to_grid else (point.x(), point.y())
        )

    def visible_rect(self) -> QRectF:
        return QRectF(self.map_to_scene(QPointF()), self.map_to_scene(QPointF(self.width(), self.height())))

    def fit_to_view(self, from_current_zoom: bool = False) -> None:
        """With `from_current_zoom` the present zoom is the first guess."""
        self.auto_fit, self.centre = True, QPointF()
        self.zoom = self.zoom if from_current_zoom and self.scene.neurons else 1.0
        look, strip = self.canvas_style(), STRIP_HEIGHT * theme.scale
        if look.circuit_outputs is not None and not self.scene.has_steps:
            # An output's value stands beside its name, and must still fit when it changes.
            look = replace(look, circuit_outputs=np.full_like(look.circuit_outputs, LONG_VALUE))
        largest = LARGEST_FIT * max(theme.scale**2, self.height() / ROOMY_HEIGHT)
        # Names keep their size on screen, so the box depends on the zoom: a few rounds settle it.
        for _ in range(5 if len(self.scene.neurons) or self.scene.note_rects else 0):
            tried, box = self.zoom, scene_bounds(self.scene, replace(look, zoom=self.zoom))
            room = (
                (self.width() - 2 * FIT_MARGIN) / box.width(),
                (self.height() - 2 * FIT_MARGIN - strip) / box.height(),
            )
            self.zoom, self.centre = max(ZOOM_RANGE[0], min(*room, largest)), box.center()
            self.centre += QPointF(0, strip / 2 / self.zoom)
            if math.isclose(self.zoom, tried, rel_tol=0.01):
                break
        self.update()

    def zoom_by(self, factor: float, pixel: QPointF | None = None) -> None:
        """The point under `pixel` stays where it is."""
        pixel = QRectF(self.rect()).center() if pixel is None else pixel
        anchor = self.map_to_scene(pixel)
        self.zoom = min(max(self.zoom * factor, ZOOM_RANGE[0]), ZOOM_RANGE[1])
        self.pan_by((self.map_to_scene(pixel) - anchor) * self.zoom)

    def pan_by(self, pixels: QPointF) -> None:
        self.centre, self.auto_fit = self.centre - pixels / self.zoom, False
        self.update()

    def ensure_visible(self, neuron_ids: list[int]) -> None:
        """Fits the view if any of these is out of sight."""
        slot_of, seen = self.scene.plan.slot_of, set(self.scene.slots_in(self.visible_rect()).tolist())
        if not seen.issuperset(slot_of[i] for i in neuron_ids if i in slot_of):
            self.fit_to_view()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.auto_fit:
            self.fit_to_view()
        elif event.oldSize().isValid():
            # The top left corner keeps still, so that neurons do not jump when a panel appears.
            grown = event.size() - event.oldSize()
            self.centre = self.centre + QPointF(grown.width(), grown.height()) / 2 / self.zoom

    def paint(self, painter: QPainter) -> None:
        """Leaves the painter in canvas units."""
        painter.fillRect(self.rect(), QColor(theme.colours.canvas))
        if not self.scene.neurons and not self.scene.note_rects:
            painter.setPen(QColor(theme.colours.muted))
            painter.setFont(theme.font(15))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, EMPTY_HINT)
        painter.setTransform(self.transform())
        if self.snaps_to_grid and self.zoom > 0.6:
            area = self.visible_rect()
            xs = range(math.ceil(area.left() / GRID_SIZE), math.ceil(area.right() / GRID_SIZE))
            ys = range(math.ceil(area.top() / GRID_SIZE), math.ceil(area.bottom() / GRID_SIZE))
            painter.setPen(QPen(QColor(theme.colours.faint), 0))
            painter.drawPoints([QPointF(x * GRID_SIZE, y * GRID_SIZE) for x in xs for y in ys])
        look, model = self.canvas_style(), self.document.bound_model
        if model is not None:
            look = apply_overlays(look, self.scene, self.context.inspection, model)
        paint_network(painter, self.scene, look)
        is_dragging = bool(QGuiApplication.mouseButtons())
        if model is not None and look.activation_maps and isinstance(self.hovered, int) and not is_dragging:
            self._paint_large_picture(painter, model, look, self.hovered)

    def _paint_large_picture(
        self, painter: QPainter, model: Model, look: CanvasStyle, neuron_id: int
    ) -> None:
        slot, centre = model.schedule.slot_of[neuron_id], self.scene.centre(neuron_id)
        with np.errstate(all="ignore"):
            pictures = ActivationMaps(
                model, self.context.inspection.slice, self.scene.class_indices, PREVIEW_RESOLUTION
            )
        neuron = self.transform().mapRect(
            QRectF(centre, centre).adjusted(-NEURON_RADIUS, -NEURON_RADIUS, NEURON_RADIUS, NEURON_RADIUS)
        )
        note = STATUS_DESCRIPTIONS.get(look.warnings.get(slot, ""), "")
        painter.resetTransform()
        paint_activation_preview(
            painter, pictures, slot, note, neuron, QRectF(self.rect()).adjusted(0, 0, 0, -30)
        )
        painter.setTransform(self.transform())
