"""Dragging along the loss plot, which takes the document to that moment of training."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent

from neuroloom.engine.insight.timeline import Checkpoint, Timeline
from neuroloom.engine.training.job import JobCache
from neuroloom.gui.panel import AppContext
from neuroloom.gui.plots.plotting import Plot
from neuroloom.gui.state.recorder import TimelineRecorder, job_factory
from neuroloom.gui.state.tasks import Worker

KEY_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_PageUp: -10, Qt.Key.Key_PageDown: 10}
KEY_ENDS = {Qt.Key.Key_Home: 0, Qt.Key.Key_End: -1}
DRAG_PIXELS = 4


class TimelineScrubber(QObject):
    changed = Signal()
    """The pointer moved, or a replay began or ended."""

    def __init__(self, context: AppContext, plot: Plot) -> None:
        super().__init__(plot)
        self.hovered_epoch: float | None = None
        self.requested_epoch: int | None = None
        """The epoch that is on its way."""
        self._context, self._document, self._plot = context, context.document, plot
        self._recorder, self._jobs = TimelineRecorder.for_document(context.document), JobCache()
        self._gesture, self._is_dragging = object(), False
        self._pressed: QPointF | None = None
        self._reached: Checkpoint | None = None
        self._replay = Worker(self)
        self._replay.result_ready.connect(self._arrive)
        self._replay.failed.connect(self._give_up)
        self._replay.finished.connect(self._go_on)
        plot.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        plot.installEventFilter(self)
        plot.viewport().installEventFilter(self)

    def disabled_reason(self) -> str:
        if obstacle := self._document.training_blocker:
            return obstacle
        return (
            "" if self._recorder.recording().full.end.state.has_started else "Nothing has been trained yet."
        )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self._press(Qt.Key(event.key()))
        if isinstance(event, QMouseEvent) and watched is not self._plot:
            self._point(event)
            return True
        if event.type() == QEvent.Type.Leave:
            self.hovered_epoch = None
            self.changed.emit()
        return False

    def _point(self, event: QMouseEvent) -> None:
        point = self._plot.pixel_to_data(event.position())
        self.hovered_epoch = point.x()
        if event.button() == Qt.MouseButton.LeftButton:
            is_press = event.type() != QEvent.Type.MouseButtonRelease
            self._pressed = (
                event.position() if is_press and self._plot.view_box.viewRect().contains(point) else None
            )
            if self._is_dragging:
                self._is_dragging = False
                self._go_on()
        # A stray click must not give up the best weights.
        elif self._pressed is not None and abs((event.position() - self._pressed).x()) >= DRAG_PIXELS:
            self._pressed, self._is_dragging = None, self._begin()
        if self._is_dragging:
            self._seek(point.x())
        self.changed.emit()

    def _press(self, key: Qt.Key) -> bool:
        if key not in KEY_STEPS | KEY_ENDS or not self._begin():
            return False
        epochs = self._recorder.recording().full.epochs()
        here = np.abs(
            epochs
            - (self._document.training_state.epoch if self.requested_epoch is None else self.requested_epoch)
        ).argmin()
        self.hovered_epoch = None
        self._seek(
            epochs[KEY_ENDS[key] if key in KEY_ENDS else np.clip(here + KEY_STEPS[key], 0, len(epochs) - 1)]
        )
        return True

    def _begin(self) -> bool:
        if self.disabled_reason():
            return False
        self._context.runner.pause()
        record = self._recorder.recording()
        if record.past is record.full:
            self._gesture = object()  # Wandering about in one run is one step to undo.
        return len(record.full.epochs()) > 0

    def _seek(self, epoch: float) -> None:
        epochs = self._recorder.recording().full.epochs()
        if len(epochs):
            self.requested_epoch = int(epochs[np.abs(epochs - epoch).argmin()])
            self._go_on()

    def _go_on(self) -> None:
        """Replays the latest wish. One under way finishes first, so that a drag shows its progress."""
        if self._replay.is_running:
            return
        whole, epoch = self._recorder.recording().full, self.requested_epoch
        if epoch == self._document.training_state.epoch and (
            epoch or not self._document.training_state.cursor
        ):
            self.requested_epoch = epoch = None
        if epoch is not None:
            make_job = job_factory(self._document, self._jobs)
            self._replay.start_thread(
                lambda progress: (whole, whole.at(epoch, make_job(), partial(progress, 0)))
            )
        elif not self._is_dragging:
            self._jobs = JobCache()  # Lets go of the encoded rows.
            self._report()
        self.changed.emit()

    def _arrive(self, replayed: tuple[Timeline, Checkpoint]) -> None:
        whole, moment = replayed
        if whole is not self._recorder.recording().full or self._context.runner.is_training:
            self.requested_epoch = self._reached = None
            return
        self._reached = moment
        self._recorder.rewind_to(moment, self._gesture)
        if self.requested_epoch == moment.state.epoch:
            self.requested_epoch = None

    def _give_up(self, reason: str) -> None:
        self.requested_epoch, self._reached, self._is_dragging = None, None, False
        self._document.notify(reason, "warning")

    def _report(self) -> None:
        whole, moment, self._reached = self._recorder.recording().full, self._reached, None
        if moment is None or moment is whole.end:
            return
        epoch = moment.state.epoch
        text, offers = f"Back at epoch {epoch:,}. ", [("Resume from here", self._context.runner.start)]
        if moment.settings != self._document.project.settings:
            text += "The settings have changed since, so training on takes a new course."
            offers = [
                ("Use the settings of then", partial(self._recorder.rewind_to, moment, with_settings=True))
            ]
        elif epoch and epoch == whole.epochs()[0]:
            text += "What came before was another network or other data; Undo goes further."
        else:
            text += "Training on repeats the run exactly, and Undo returns to its end."
        self._document.notify(text, "hint", *offers)
