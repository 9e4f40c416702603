"""Trains beside the window, and shows the latest snapshot on a timer. Drawing never alters training.

`document` says how the two take turns with the project.
"""

import gc
import sys
import threading
from enum import Enum, auto
from functools import partial

from PySide6.QtCore import QCoreApplication, QElapsedTimer, QEvent, QObject, Qt, QTimer, Signal

from neuroloom.engine.compute import preparation
from neuroloom.engine.errors import InputError
from neuroloom.engine.project import setup
from neuroloom.engine.project.problems import circuit_verdict, project_loss
from neuroloom.engine.project.state import Stop, TrainingState
from neuroloom.engine.training.job import JobMaker
from neuroloom.engine.training.trainer import Trainer
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.document import Document, Trained
from neuroloom.gui.state.stretch import Stretch
from neuroloom.gui.state.tasks import Task

FLAT_OUT = 100
USUAL_PACE = 55
FIRST_EPOCHS_A_SECOND, MOST_EPOCHS_A_SECOND, SPEEDING_UP = 3, 150, 0.7
"""The usual pace eases in: most is learnt in a run's first epochs, and then comes a long flat tail."""
FRAME_MILLISECONDS = 16
REST_SHARE = 0.3
"""After a frame the window rests for at least this share of its time, for the mouse and the trainer."""
BLINK_MILLISECONDS = 150
RETRAINING_WAIT_SECONDS = 0.02
CLOSING_SECONDS = 2.0


class Mode(Enum):
    RESTING = auto()
    PACED = auto()
    STEP = auto()
    FLAT_OUT = auto()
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
    usual = (1 if trainer.job.correction else epochs) * trainer.batches_per_epoch
    return float(usual ** (pace / USUAL_PACE) if pace < USUAL_PACE else usual * 1.12 ** (pace - USUAL_PACE))


def batches_in_step(wanted: int | None, trainer: Trainer) -> int:
    job = trainer.job
    by_row = job.correction or (job.batch_size == 1 and not job.settings.shuffle)
    return wanted or (1 if by_row else trainer.batches_left_in_epoch)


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
        self._preparation = Task(self)
        self._has_prepared = False
        self._preparation.ended.connect(self._load)
        self._preparation.ended.connect(self._resume)
        self._preparation.ended.connect(self.changed)
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._show_frame)
        self._ended.connect(self._close_if_over, Qt.ConnectionType.QueuedConnection)
        document.changed.connect(self._forget_rows)
        document.runner = self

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
        if preparation.is_prepared():
            self._load()
        else:
            self._preparation.start_process(preparation.prepare)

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
        """Unless told otherwise: the rest of the epoch, or one row if rows are taken singly in order."""
        self._step_batches = batches
        self._begin(Mode.STEP)

    def _begin(self, mode: Mode) -> None:
        self.pause()
        self._document.noticed.emit(None)
        self.prepare()
        self._switch(mode)
        self._resume()

    def pause(self) -> None:
        with self._document.settled():
            self._switch(Mode.RESTING)

    def toggle(self) -> None:
        if self.is_training:
            self.pause()
        else:
            self.start()

    def reset(self) -> None:
        """The one edit that is not retrained for, or its result could never be seen."""
        self.pause()
        follows, self.follows_edits = self.follows_edits, False
        self._document.perform("Reset", setup.reset)
        self.follows_edits = follows

    def follow_edits(self, follows: bool) -> None:
        self.pause()
        self.follows_edits = follows
        if follows and not self._document.obstacle:
            self._begin(Mode.FLAT_OUT)

    def close(self) -> None:
        self.pause()
        self._preparation.cancel()
        if self._latest is not None:
            self._latest.wait(CLOSING_SECONDS)  # Compiled code must not be unloaded while it runs.

    def _switch(self, mode: Mode) -> None:
        before, self.mode = (self.is_training, self.is_preparing), mode
        if before != (self.is_training, self.is_preparing):
            self.changed.emit()

    def _forget_rows(self, change: Change) -> None:
        if change & Change.OPENED:
            self._jobs = JobMaker()

    def halt(self) -> Trained | None:
        self._timer.stop()
        state = None if self._stretch is None else self._stretch.halt()
        return Trained(state, self.mode in (Mode.BLINK, Mode.RETRAINING)) if state else None

    def go_on(self, edited: Change) -> None:
        stretch, self._stretch = self._stretch, None
        if stretch is not None:
            self._conclude(stretch)
        edited &= Change.MODEL | Change.SETTINGS
        # A return to an earlier point of training, which brings its moments along, is left to stand.
        is_rewind = edited == Change.WEIGHTS and self._document.state.moments is not None
        if self.follows_edits and edited and not is_rewind:
            self._retrain()
        else:
            self._resume()

    def _conclude(self, stretch: Stretch) -> None:
        """If it ended by itself, training rests, and the user is told why."""
        state, is_silent = stretch.state, self.mode is Mode.BLINK
        if stretch.is_over or (state and state.stop):
            self._switch(Mode.RESTING)
        if state is not None and (not is_silent or state.stop == Stop.DIVERGED):
            self._report(state)
        if isinstance(stretch.fault, InputError):
            self._refuse(str(stretch.fault))
        elif stretch.fault is not None:
            raise stretch.fault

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
        model, loss = document.training_model, project_loss(project)
        dataset, settings, state = project.data, project.settings, project.training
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

    def _close_if_over(self) -> None:
        if self._stretch is not None and self._stretch.is_over:
            with self._document.settled():
                pass  # `go_on` finds it over.

    def _show_frame(self) -> None:
        """Every view shows the latest snapshot, and is painted."""
        assert self._stretch is not None
        clock, state = QElapsedTimer(), self._stretch.state
        clock.start()
        if self.mode is Mode.BLINK:
            self._switch(Mode.RETRAINING)
        try:
            if state is not None and state is not self._document.state:
                self._document.show_training(state)
                for kind in (QEvent.Type.MetaCall, QEvent.Type.UpdateRequest):  # A plot takes both.
                    QCoreApplication.sendPostedEvents(None, kind)
        finally:
            if self._stretch is not None:
                spent = clock.elapsed()
                self._timer.start(max(FRAME_MILLISECONDS - spent, round(REST_SHARE * spent)))

    def _refuse(self, message: str) -> None:
        self._document.notify(message, "error", *self._document.offers_for(message))

    def _report(self, state: TrainingState) -> None:
        project = self._document.project
        reason = state.explain_stop(project.settings)
        if state.stop == Stop.DIVERGED:
            self._document.notify(reason, "error", ("Reset and use a lower rate", self._retry_slower))
        elif state.stop and project.data is not None and project.data.is_complete_truth_table:
            verdict, is_right = circuit_verdict(project)
            self._document.notify(f"{reason} {verdict}", "done" if is_right else "warning")
        elif state.stop:
            self._document.notify(reason)

    def _retry_slower(self) -> None:
        with self._document.edit("Lower the learning rate") as project:
            setup.reset(project)
            setup.change_settings(project, learning_rate=float(f"{project.settings.learning_rate / 10:.6g}"))
        self.start()
