"""A scroll belongs to what it began on, whatever passes under the pointer meanwhile."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QInputDevice, QWheelEvent

from neuroloom.engine.network.parts import Link
from neuroloom.engine.project import units
from neuroloom.gui.canvas.edges import MAX_LABELLED_EDGES
from neuroloom.gui.canvas.handling.gestures import nudge_weights, weight_steps
from neuroloom.gui.canvas.surface import CanvasViewport
from neuroloom.gui.state.document import Document

Modifier, Phase = Qt.KeyboardModifier, Qt.ScrollPhase
NOTCH = 120
PER_NOTCH = 0.1
PAUSE_SECONDS = 0.5
"""Many systems do not say where a scroll ends, so a pause of this length ends it."""


def change_weights(document: Document, links: frozenset[Link], notches: float) -> None:
    with document.edit("Change weight", ("weight", links)) as project:
        steps = weight_steps(project, links)
        units.set_shown_weights(
            project, nudge_weights(units.shown_weights(project, links), steps, notches * PER_NOTCH)
        )


class WheelHandler:
    def __init__(self, surface: CanvasViewport) -> None:
        self._surface, self._document = surface, surface.document
        self._owner: Callable[[QWheelEvent], None] | None = None
        self._last_time, self._last_place, self._unspent = 0.0, QPointF(), 0

    def reset(self) -> None:
        self._owner, self._unspent = None, 0

    def handle(self, event: QWheelEvent, part: int | Link | None) -> None:
        """`part` is under the pointer now."""
        if self._begins(event):
            self.reset()
        if not event.angleDelta().isNull() or not event.pixelDelta().isNull():
            self._owner = self._owner or self._choose(event, part)
            self._owner(event)
        self._last_time, self._last_place = time.monotonic(), event.position()

    def _begins(self, event: QWheelEvent) -> bool:
        if event.phase() != Phase.NoScrollPhase:
            return event.phase() == Phase.ScrollBegin
        is_wheel = not _is_swipe(event) and event.angleDelta().y() % NOTCH == 0
        has_moved = (event.position() - self._last_place).manhattanLength() > 3
        return (is_wheel and has_moved) or time.monotonic() - self._last_time > PAUSE_SECONDS

    def _choose(self, event: QWheelEvent, part: int | Link | None) -> Callable[[QWheelEvent], None]:
        document, turn = self._document, event.angleDelta()
        if event.modifiers() or abs(turn.x()) >= abs(turn.y()):
            return self._move_view
        if isinstance(part, tuple) and part in document.selection.links:
            return partial(self._change_weights, document.selection.links)
        # In a mesh the pointer is always on some edge, so there the edge must be selected first.
        if isinstance(part, tuple) and len(document.plan.links) <= MAX_LABELLED_EDGES:
            return partial(self._change_weights, frozenset({part}))
        if document.project.data is None and part in document.project.network.inputs:
            assert isinstance(part, int)
            return partial(self._change_input, part)
        return self._move_view

    def _whole_notches(self, event: QWheelEvent) -> int:
        """A trackpad sends slivers, and numbers stay round if they wait for a whole notch."""
        notches = int((self._unspent + event.angleDelta().y()) / NOTCH)
        self._unspent += event.angleDelta().y() - notches * NOTCH
        return 0 if event.phase() == Phase.ScrollMomentum else notches

    def _change_weights(self, links: frozenset[Link], event: QWheelEvent) -> None:
        if notches := self._whole_notches(event):
            change_weights(self._document, links, notches)

    def _change_input(self, neuron_id: int, event: QWheelEvent) -> None:
        probe = self._document.input_values
        value = round(probe.get(neuron_id, 0.0) + self._whole_notches(event) * PER_NOTCH, 10)
        self._document.set_input_values(probe | {neuron_id: value})

    def _move_view(self, event: QWheelEvent) -> None:
        """Two fingers pan and a wheel zooms. Windows sends a pinch as a scroll with Ctrl."""
        pans = _is_swipe(event) or event.modifiers() & Modifier.ShiftModifier
        if pans and not event.modifiers() & Modifier.ControlModifier:
            pixels = event.pixelDelta()
            self._surface.pan_by(QPointF(event.angleDelta()) / 2 if pixels.isNull() else QPointF(pixels))
        else:
            self._surface.zoom_by(1.15 ** (event.angleDelta().y() / NOTCH), event.position())


def _is_swipe(event: QWheelEvent) -> bool:
    is_trackpad = event.deviceType() == QInputDevice.DeviceType.TouchPad
    return is_trackpad or event.phase() != Phase.NoScrollPhase or bool(event.angleDelta().x())
