"""Keeps a slow result up to date beside the window."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer

from neuroloom.gui.state.runner import TrainingRunner
from neuroloom.gui.state.tasks import Worker

THROTTLE_MILLISECONDS = 1000
WorkerJob = Callable[[], Any]


class ThrottledWorker(Worker):
    """One job at a time, about once a second while training runs, and always one after the last change."""

    def __init__(
        self, parent: QObject, runner: TrainingRunner, make_job: Callable[[], WorkerJob | None]
    ) -> None:
        """`make_job` takes what the job needs from the document when its turn comes."""
        super().__init__(parent)
        self._runner, self._make_job, self._is_stale = runner, make_job, False
        self._wait = QTimer(self, singleShot=True)
        self._wait.timeout.connect(self._start)
        self.finished.connect(self._schedule)
        runner.state_changed.connect(self._hurry)

    def request(self, *, immediately: bool = False) -> None:
        self._is_stale = True
        if immediately:
            self._wait.start(0)
        self._schedule()

    def _hurry(self) -> None:
        self._wait.stop()
        self._schedule()

    def _schedule(self) -> None:
        if self._is_stale and not self._wait.isActive():
            self._wait.start(THROTTLE_MILLISECONDS if self._runner.is_training else 0)

    def _start(self) -> None:
        if not self.is_running:
            self._is_stale = False
            if job := self._make_job():
                self.start_thread(lambda progress: job())
