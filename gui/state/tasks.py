"""Long jobs beside the window. Results arrive as signals on the interface thread."""

import multiprocessing
import queue
import threading
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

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
