"""Keeps a result up to date without making the window wait."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from neuroloom.engine.errors import InputError
from neuroloom.gui.state.tasks import Worker

REST_MILLISECONDS = 150


class LatestJobWorker(QObject):
    """Of the jobs asked for while one runs on its thread, only the last is done."""

    result_ready = Signal(object)
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: Callable[[], Any] | None = None
        self._task = Worker(self)
        self._rest = QTimer(self, singleShot=True, interval=REST_MILLISECONDS)
        self._task.result_ready.connect(self.result_ready)
        self._task.failed.connect(self.failed)
        self._task.finished.connect(self._rest.start)
        self._rest.timeout.connect(self._start)

    def run_now(self, job: Callable[[], Any]) -> None:
        """For a job that takes less than a frame."""
        self.cancel()
        try:
            self.result_ready.emit(job())
        except InputError as error:
            self.failed.emit(str(error))

    def submit(self, job: Callable[[], Any]) -> None:
        self._waiting = job
        if not self._task.is_running and not self._rest.isActive():
            self._start()

    def cancel(self) -> None:
        self._waiting = None
        self._task.cancel()

    def _start(self) -> None:
        job, self._waiting = self._waiting, None
        if job is not None:
            self._task.start_thread(lambda _progress: job())
