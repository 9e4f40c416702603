"""Trains on a thread, and shows the trainer's latest snapshot on a timer. Drawing never alters training."""

import math
import threading
import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal

from neuroloom.engine.compute import preparation
from neuroloom.engine.errors import InputError
from neuroloom.engine.training import session, setup
from neuroloom.engine.training.state import Stop, TrainingState
from neuroloom.engine.training.trainer import Trainer
from neuroloom.gui.document import Document
from neuroloom.gui.tasks import Task

FLAT_OUT = 100
USUAL_PACE = 55
USUAL_EPOCHS_A_SECOND = 30
FRAME_MILLISECONDS = 33
CALL_SECONDS = 0.008
"""The worker comes up for air this often, so that a pause takes effect at once."""


def batches_a_second(pace: int, trainer: Trainer) -> float:
    """From one batch a second, through a pace at which learning can be watched, to no limit."""
    if pace >= FLAT_OUT:
        return math.inf
    # The perceptron rule is over in a few epochs, and each of its steps is worth seeing.
    epochs = 1 if trainer.job.settings.optimizer == "perceptron" else USUAL_EPOCHS_A_SECOND
    usual = epochs * trainer.batches_per_epoch
    return float(usual ** (pace / USUAL_PACE) if pace < USUAL_PACE else usual * 1.12 ** (pace - USUAL_PACE))


class Stretch:
    """One trainer on one thread, from a start to the next pause or edit."""

    def __init__(self, trainer: Trainer, pace: Callable[[], int], batches: float) -> None:
        self.trainer, self.first_state = trainer, trainer.state
        self.state: TrainingState = trainer.state
        self.batches_left = batches
        self.fault: Exception | None = None
        self._pace, self._halt = pace, threading.Event()
        self._thread = threading.Thread(target=self._run, name="neuroloom-training", daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return not self._thread.is_alive()

    def finish(self) -> None:
        self._halt.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._train()
        except Exception as fault:
            self.fault = fault

    def _train(self) -> None:
        most, due, last = 1, 1.0, time.perf_counter()
        while not self._halt.is_set() and self.batches_left and not self.state.stop:
            now, rate = time.perf_counter(), batches_a_second(self._pace(), self.trainer)
            # Arrears are capped, or a slow machine would go on racing after the pace was lowered.
            due, last = most if rate == math.inf else min(due + rate * (now - last), max(1, rate / 10)), now
            batches = int(min(due, most, self.batches_left))
            if not batches:
                self._halt.wait(CALL_SECONDS)
                continue
            self.trainer.advance(batches)
            self.state, self.batches_left, due = (
                self.trainer.state,
                self.batches_left - batches,
                due - batches,
            )
            most = max(1, min(4 * most, int(batches * CALL_SECONDS / (time.perf_counter() - now))))


class Runner(QObject):
    changed = Signal()
    """Training started, paused, or finished preparing."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.pace = USUAL_PACE
        self.is_training = False
        self._document = document
        self._stretch: Stretch | None = None
        self._one_step = False
        self._preparation = Task(self)
        self._preparation.ended.connect(self._resume)
        self._preparation.ended.connect(self.changed)
        self._timer = QTimer(self, interval=FRAME_MILLISECONDS)
        self._timer.timeout.connect(self._collect)
        document.interrupting.connect(self._interrupt)
        document.interrupted.connect(self._resume)

    @property
    def is_preparing(self) -> bool:
        return self.is_training and self._preparation.is_running

    def prepare(self) -> None:
        """Compiles the training kernel in the background, unless that was done on an earlier launch."""
        if not self._preparation.is_running and not preparation.is_prepared():
            self._preparation.start_process(preparation.prepare)

    def start(self, *, one_step: bool = False) -> None:
        """A step is the rest of the epoch, or one row under the perceptron rule."""
        if not self.is_training:
            self.is_training, self._one_step = True, one_step
            self._document.noticed.emit(None)
            self.prepare()
            self._resume()
            self.changed.emit()

    def pause(self) -> None:
        self._interrupt(True)

    def toggle(self) -> None:
        self.pause() if self.is_training else self.start()

    def close(self) -> None:
        self.pause()
        self._preparation.cancel()

    def _resume(self) -> None:
        if not self.is_training or self._stretch is not None or self._preparation.is_running:
            return
        document = self._document
        try:
            trainer = Trainer(session.make_job(document.project, document.plan), document.project.training)
        except InputError as error:
            self.pause()
            document.notify(str(error), "error", *document.offers_for(str(error)))
            return
        if self._one_step:
            by_row = trainer.job.settings.optimizer == "perceptron"
            self._stretch = Stretch(trainer, lambda: FLAT_OUT, 1 if by_row else trainer.batches_left_in_epoch)
        else:
            self._stretch = Stretch(trainer, lambda: self.pace, math.inf)
        self._timer.start()

    def _interrupt(self, pause: bool) -> None:
        stretch, self._stretch = self._stretch, None
        self._timer.stop()
        if stretch is not None:
            stretch.finish()
            pause = pause or bool(stretch.state.stop or stretch.fault or not stretch.batches_left)
        was_training, self.is_training = self.is_training, self.is_training and not pause
        if stretch is not None and stretch.state is not stretch.first_state:
            self._document.keep_training(stretch.state)
            self._report(stretch.state)
        if was_training != self.is_training:
            self.changed.emit()
        if stretch is not None and stretch.fault is not None:
            raise stretch.fault

    def _collect(self) -> None:
        stretch = self._stretch
        assert stretch is not None
        if stretch.is_over:
            self.pause()
        elif stretch.state is not stretch.first_state and stretch.state is not self._document.state:
            self._document.show_training(stretch.state)

    def _report(self, state: TrainingState) -> None:
        reason = state.explain_stop(self._document.project.settings)
        if state.stop == Stop.DIVERGED:
            self._document.notify(reason, "error", ("Reset and use a lower rate", self._retry_slower))
        elif state.stop:
            self._document.notify(reason)

    def _retry_slower(self) -> None:
        with self._document.edit("Lower the learning rate") as project:
            setup.reset(project)
            setup.change_settings(project, learning_rate=float(f"{project.settings.learning_rate / 10:.6g}"))
        self.start()
