"""Background workers that run jobs on a thread or in a process, and report to the GUI thread by signals."""

import multiprocessing
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from PySide6.QtCore import QCoreApplication, QObject, QTimer, Signal

from neuroloom.engine.errors import InputError
from neuroloom.engine.workers import Cancelled, WorkerMessage, progress_callback, run_job, serve_job

POLL_MILLISECONDS = 20


class Worker(QObject):
    """Runs one job at a time; starting another cancels the first, whose results are then dropped."""

    result_ready = Signal(object)
    """The job's result, or each value in turn if it is a generator."""
    progress_changed = Signal(float)
    failed = Signal(str)
    finished = Signal()
    """After success or failure, but not after `cancel`."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._messages: queue.SimpleQueue[WorkerMessage] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._thread: threading.Thread | None = None
        self._process: BaseProcess | None = None
        self._timer = QTimer(self, interval=POLL_MILLISECONDS)
        self._timer.timeout.connect(self._collect)

    @property
    def is_running(self) -> bool:
        return self._timer.isActive()

    def start_thread(self, job: Callable[[Callable[[float], None]], Any]) -> None:
        """For work that mostly runs outside the GIL. The job gets `workers.report_progress`, to call often."""
        messages, cancelled = self._begin()

        def progress(fraction: float | None) -> None:
            if cancelled.is_set():
                raise Cancelled
            if fraction is not None:
                messages.put(("progress", fraction))

        def run() -> None:
            with progress_callback(progress):
                run_job(lambda: job(progress), messages.put)

        self._thread = threading.Thread(target=run, name="neuroloom-task", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Blocks until the thread's job has returned, for one that must not be cut off at exit."""
        if self._thread is not None:
            self._thread.join()

    def start_process(self, job: Callable[..., Any], *arguments: Any) -> None:
        """For solvers and long pure-Python work, which would stall frames and cannot be interrupted.

        The job is a top-level engine function, and its arguments and results must pickle.
        """
        messages, _ = self._begin()
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        self._process = context.Process(target=serve_job, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

        def relay() -> None:
            # Sending waits until the child has started up, so it cannot be left to the interface thread.
            with ours:
                try:
                    ours.send((job, arguments))
                    for message in _until_end(ours.recv):
                        messages.put(message)
                except (EOFError, OSError):
                    messages.put(("refusal", "The background process ended unexpectedly."))
                except Exception:
                    messages.put(("fault", traceback.format_exc()))

        threading.Thread(target=relay, name="neuroloom-relay", daemon=True).start()

    def cancel(self) -> None:
        self._timer.stop()
        self._cancelled.set()
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None

    def _begin(self) -> tuple["queue.SimpleQueue[WorkerMessage]", threading.Event]:
        self.cancel()
        self._messages, self._cancelled = queue.SimpleQueue(), threading.Event()
        self._timer.start()
        return self._messages, self._cancelled

    def _collect(self) -> None:
        messages = self._messages
        while self.is_running and messages is self._messages and not messages.empty():
            kind, value = messages.get()
            if kind == "progress":
                self.progress_changed.emit(value)
            elif kind == "value":
                self.result_ready.emit(value)
            else:
                self.cancel()
                if kind == "refusal":
                    self.failed.emit(value)
                self.finished.emit()
                if kind == "fault":
                    raise RuntimeError(f"A background job failed:\n{value}")


def _until_end(receive: Callable[[], WorkerMessage]) -> Iterator[WorkerMessage]:
    while (message := receive())[0] == "value":
        yield message
    yield message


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
