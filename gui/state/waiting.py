"""Work whose result the caller needs before it can go on. It runs on a thread, so that the window lives."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QObject, QTimer, Signal

from neuroloom.engine.errors import InputError
from neuroloom.engine.workers import Cancelled, progress_callback

Result = TypeVar("Result")
UNNOTICED_SECONDS = 0.1
"""For all the jobs of one turn of the event loop together."""
TURN_SECONDS = 0.02


class UserCancelledError(InputError):
    """The user cancelled. It takes the way of any refusal: what was begun is taken back."""


class ModalWorker(QObject):
    """From `started` to `finished` the job has the project to itself, and the window must keep all else off it."""

    started = Signal(str, bool)
    """Carries the title, and whether the job can be cancelled."""
    progress_changed = Signal(object)
    """Carries the share that is done, or None while the job does not say."""
    finished = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_cancelled = False
        self._share: float | None = None
        self._patience = 0.0
        self._same_turn = QTimer(self, singleShot=True, interval=0)

    def cancel(self) -> None:
        """Takes effect when the job next calls `workers.report_progress`."""
        self.is_cancelled = True

    def run(self, title: str, job: Callable[[], Result], *, can_cancel: bool = True) -> Result:
        if threading.current_thread() is not threading.main_thread():
            return job()  # Part of a longer job.
        outcome: Future[Result] = Future()
        self.is_cancelled, self._share = False, None

        def work() -> None:
            try:
                with progress_callback(self._hear if can_cancel else None):
                    outcome.set_result(job())
            except Cancelled:
                outcome.set_exception(UserCancelledError("Cancelled. Nothing has changed."))
            except BaseException as fault:
                outcome.set_exception(fault)

        threading.Thread(target=work, name="neuroloom-waiting", daemon=True).start()
        if not self._same_turn.isActive():
            self._patience = time.monotonic() + UNNOTICED_SECONDS
            self._same_turn.start()
        if wait([outcome], max(self._patience - time.monotonic(), TURN_SECONDS)).not_done:
            self.started.emit(title, can_cancel)
            try:
                while not outcome.done():
                    self.progress_changed.emit(self._share)
                    QCoreApplication.processEvents()
                    wait([outcome], TURN_SECONDS)
            finally:
                self.finished.emit()
        return outcome.result()

    def _hear(self, share: float | None) -> None:
        if self.is_cancelled:
            raise Cancelled
        self._share = self._share if share is None else share
