"""Trains beside the window, and shows the latest snapshot on a timer. Drawing never alters training."""

import gc
import sys
import threading
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from PySide6.QtCore import QElapsedTimer, QObject, Qt, QTimer, Signal

from neuroloom.engine.compute import preparation
from neuroloom.engine.errors import InputError
from neuroloom.engine.model import make_model
from neuroloom.engine.training import session, setup
from neuroloom.engine.training.job import JobMaker
from neuroloom.engine.training.problems import project_loss
from neuroloom.engine.training.state import Stop, TrainingState
from neuroloom.engine.training.trainer import Trainer
from neuroloom.gui.changes import Change
from neuroloom.gui.document import Document
from neuroloom.gui.stretch import Stretch
from neuroloom.gui.tasks import Task

FLAT_OUT = 100
USUAL_PACE = 55
FIRST_EPOCHS_A_SECOND, MOST_EPOCHS_A_SECOND, SPEEDING_UP = 3, 150, 0.7
"""The usual pace eases in: most is learnt in a run's first epochs, and then comes a long flat tail."""
FRAME_MILLISECONDS = 33
BLINK_MILLISECONDS = 150
RETRAINING_WAIT_SECONDS = 0.02
CLOSING_SECONDS = 2.0


class Mode(Enum):
    RESTING = auto()
    PACED = auto()
    STEP = auto()
    BLINK = auto()
    """Retraining after an edit. It shows its result alone, so that the Train button does not flicker."""
    RETRAINING = auto()
    """The same once it has outlasted a blink: now it can be watched and paused."""


def batches_a_second(pace: int, trainer: Trainer) -> float:
    """From one batch a second, through a pace at which learning can be watched, to no limit."""
    if pace >= FLAT_OUT:
        return float("inf")
    done = trainer.state.epoch - trainer.state.run_start
    epochs = min(FIRST_EPOCHS_A_SECOND + SPEEDING_UP * done, MOST_EPOCHS_A_SECOND)
    # The perceptron rule is over in a few epochs, and each of its steps is worth seeing.
    usual = (1 if trainer.job.settings.optimizer == "perceptron" else epochs) * trainer.batches_per_epoch
    return float(usual ** (pace / USUAL_PACE) if pace < USUAL_PACE else usual * 1.12 ** (pace - USUAL_PACE))


def batches_in_step(wanted: int | None, trainer: Trainer) -> int:
    return wanted or (1 if trainer.job.settings.optimizer == "perceptron" else trainer.batches_left_in_epoch)


class Runner(QObject):
    changed = Signal()
    """Training started, paused, or finished preparing."""
    _ended = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.pace = USUAL_PACE
        self.mode = Mode.RESTING
        self.follows_edits = False
        """Train as you draw: every edit retrains flat out until a stopping rule applies."""
        self._document, self._jobs = document, JobMaker()
        self._stretch: Stretch | None = None
        self._latest: Stretch | None = None
        self._step_batches: int | None = None
        self._edited = Change.NOTHING
        self._cause: object = None
        """The undo step of the edit that is being retrained for."""
        self._preparation = Task(self)
        self._has_prepared = False
        self._preparation.ended.connect(self._load)
        self._preparation.ended.connect(self._resume)
        self._preparation.ended.connect(self.changed)
        self._timer, self._announced = QTimer(self, singleShot=True), QElapsedTimer()
        self._timer.timeout.connect(self._tick)
        self._turns: deque[Callable[[], None]] = deque()
        self._is_announcing = False
        self._ended.connect(self._close_if_over, Qt.ConnectionType.QueuedConnection)
        document.interrupting.connect(self._interrupt)
        document.changed.connect(self._hear)
        document.interrupted.connect(self._go_on)

    @property
    def is_training(self) -> bool:
        return self.mode not in (Mode.RESTING, Mode.BLINK)

    @property
    def is_preparing(self) -> bool:
        return self.mode is not Mode.RESTING and self._preparation.is_running

    def prepare(self) -> None:
        """Gets the kernel ready in the background: it is compiled on the first launch alone."""
        if self._has_prepared:
            return
        self._has_prepared = True
        self._load() if preparation.is_prepared() else self._preparation.start_process(preparation.prepare)

    def _load(self) -> None:
        def load() -> None:
            preparation.prepare()
            gc.freeze()  # Or every full collection would stall a frame by walking through Numba.

        if "numba" not in sys.modules and preparation.is_prepared():
            threading.Thread(target=load, name="neuroloom-loading").start()

    def start(self) -> None:
        if not self.is_training:
            self._begin(Mode.PACED)

    def step(self, batches: int | None = None) -> None:
        """Unless told otherwise, it takes the rest of the epoch, or one row under the perceptron rule."""
        self._step_batches = batches
        self._begin(Mode.STEP)

    def _begin(self, mode: Mode) -> None:
        self.pause()
        self._document.noticed.emit(None)
        self.prepare()
        self._switch(mode)
        self._resume()

    def pause(self) -> None:
        self._interrupt(True)

    def toggle(self) -> None:
        self.pause() if self.is_training else self.start()

    def reset(self) -> None:
        """The one edit that is not retrained for, or its result could never be seen."""
        self.pause()
        follows, self.follows_edits = self.follows_edits, False
        with self._document.edit("Reset") as project:
            setup.reset(project)
        self.follows_edits = follows

    def follow_edits(self, follows: bool) -> None:
        self.pause()
        self.follows_edits = follows
        if follows:
            self._retrain()

    def in_turn(self, refresh: Callable[[], None]) -> None:
        """Views show a snapshot of training one after another, so that the mouse is heard in between.

        At any other time, `refresh` is called at once.
        """
        self._turns.append(refresh) if self._is_announcing else refresh()

    def close(self) -> None:
        self.pause()
        self._preparation.cancel()
        if self._latest is not None:
            self._latest.wait(CLOSING_SECONDS)  # Compiled code must not be unloaded while it runs.

    def _switch(self, mode: Mode) -> None:
        before, self.mode = (self.is_training, self.is_preparing), mode
        if before != (self.is_training, self.is_preparing):
            self.changed.emit()

    def _hear(self, change: Change) -> None:
        self._edited |= change
        if change & Change.OPENED:
            self._jobs = JobMaker()

    def _go_on(self) -> None:
        edited = self._edited & (Change.MODEL | Change.SETTINGS)
        # A return to an earlier point of training, which brings its moments along, is left to stand.
        is_rewind = edited == Change.WEIGHTS and self._document.state.moments is not None
        if self.follows_edits and edited and not is_rewind:
            self._cause = self._document.undo_stack.position
            self._retrain()
        else:
            self._resume()

    def _retrain(self) -> None:
        # Half-drawn networks are usual here, and the message bar already says what they lack.
        if self._document.obstacle:
            self.pause()
            return
        self.prepare()
        self._switch(Mode.RETRAINING if self.is_training else Mode.BLINK)
        self._resume()
        if self._stretch is not None and self.mode is Mode.BLINK:
            # Most retraining is over in this time, and the edit is then painted once, with its result.
            self._stretch.wait(RETRAINING_WAIT_SECONDS)

    def _resume(self) -> None:
        if self.mode is Mode.RESTING or self._stretch is not None or self._preparation.is_running:
            return
        document, project, jobs = self._document, self._document.project, self._jobs
        if obstacle := document.obstacle:
            self.pause()
            self._refuse(obstacle)
            return
        encoding, model = session.training_encoding(project), document.model
        if model is None or encoding is not project.encoding:
            model = make_model(project.network, encoding, document.plan)
        dataset, loss, settings, state = (
            project.data,
            project_loss(project),
            project.settings,
            project.training,
        )
        assert dataset is not None and loss is not None
        self._stretch = self._latest = Stretch(
            lambda: Trainer(jobs.make(model, dataset, loss, settings), state),
            self._batches_a_second,
            partial(batches_in_step, self._step_batches) if self.mode is Mode.STEP else None,
            self._latest,
            self._ended.emit,
        )
        self._timer.start(FRAME_MILLISECONDS if self.is_training else BLINK_MILLISECONDS)

    def _batches_a_second(self, trainer: Trainer) -> float:
        return batches_a_second(self.pace if self.mode is Mode.PACED else FLAT_OUT, trainer)

    def _interrupt(self, pause: bool) -> None:
        stretch, self._stretch, mode = self._stretch, None, self.mode
        self._timer.stop()
        self._turns.clear()  # Keeping the state brings every view up to date.
        state = None if stretch is None else stretch.halt()
        if pause or (stretch and stretch.is_over) or (state and state.stop):
            self._switch(Mode.RESTING)
        if state is not None:
            self._document.keep_training(
                state, self._cause if mode in (Mode.BLINK, Mode.RETRAINING) else None
            )
        self._edited = Change.NOTHING
        if state is not None and (mode is not Mode.BLINK or state.stop == Stop.DIVERGED):
            self._report(state)
        if stretch is not None and stretch.fault is not None:
            if not isinstance(stretch.fault, InputError):
                raise stretch.fault
            self._refuse(str(stretch.fault))

    def _close_if_over(self) -> None:
        if self._stretch is not None and self._stretch.is_over:
            self.pause()

    def _tick(self) -> None:
        """Gives one view its turn, or else announces the latest snapshot."""
        try:
            self._turns.popleft()() if self._turns else self._announce_snapshot()
        finally:
            if self._stretch is not None:
                rest = 0 if self._turns else FRAME_MILLISECONDS - self._announced.elapsed()
                self._timer.start(max(1, rest))

    def _announce_snapshot(self) -> None:
        assert self._stretch is not None
        self._announced.start()
        if self.mode is Mode.BLINK:
            self._switch(Mode.RETRAINING)
        state = self._stretch.state
        if state is not None and state is not self._document.state:
            self._is_announcing = True
            try:
                self._document.show_training(state)
            finally:
                self._is_announcing = False

    def _refuse(self, message: str) -> None:
        self._document.notify(message, "error", *self._document.offers_for(message))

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
