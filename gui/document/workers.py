"""The background worker: it runs jobs on a thread or in a process, and reports by signals."""

import multiprocessing
import queue
import threading
import traceback
from collections.abc import Callable
from enum import Enum, auto
from multiprocessing.process import BaseProcess
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from neuroloom.engine.workers import (
    Cancelled,
    WorkerMessage,
    progress_callback,
    run_job,
    serve_job,
)

Job = Callable[[], Any]
"""Must not touch Qt. It calls `report_progress` now and then, which is where it can be cancelled."""
POLL_MILLISECONDS = 20
THROTTLE_MILLISECONDS = 150
BLINK_SECONDS = 0.1
"""A wait that the user does not notice."""


class Policy(Enum):
    """How a worker starts and cancels its jobs."""

    LATEST_WINS = auto()
    """A new job cancels the running one, whose results are dropped."""
    THROTTLED = auto()
    """The running job finishes, and after an interval only the latest of the new jobs starts."""
    MODAL = auto()
    """The user waits. A quick job is over when `start` returns, and a cancelled one still reports its end."""


class Worker(QObject):
    """Runs one job at a time in the background. Its signals are emitted on the GUI thread."""

    result_ready = Signal(object)
    """Carries the job's result, or each value in turn if it is a generator."""
    progress_changed = Signal(float)
    failed = Signal(str)
    """Carries the message of an `InputError`. Any other exception is raised again, after `finished`."""
    finished = Signal()
    """Emitted after success or failure, but not after `cancel`."""

    def __init__(self, parent: QObject, policy: Policy = Policy.LATEST_WINS) -> None:
        super().__init__(parent)
        self._policy = policy
        self._messages: queue.SimpleQueue[WorkerMessage] | None = None
        """From the running job, if there is one."""
        self._cancelled = threading.Event()
        self._thread: threading.Thread | None = None
        self._process: BaseProcess | None = None
        self._make_next_job: Callable[[], Job | None] | None = None
        self._interval = THROTTLE_MILLISECONDS
        self._poll_timer = QTimer(self, interval=POLL_MILLISECONDS)
        self._poll_timer.timeout.connect(self._emit_messages)
        self._throttle_timer = QTimer(self, singleShot=True)
        self._throttle_timer.timeout.connect(self._start_next_job)

    @property
    def is_running(self) -> bool:
        return self._messages is not None

    def start(self, job: Job) -> None:
        """Runs a job on a thread, as the policy allows. It suits work that mostly releases the GIL."""
        if self._policy is Policy.THROTTLED:
            self.request(lambda: job)
        else:
            self._start_thread(job)
        if self._policy is Policy.MODAL:
            self.wait(BLINK_SECONDS)

    def request(self, make_job: Callable[[], Job | None], *, immediately: bool = False) -> None:
        """Queues a throttled job, which is only made when its turn comes.

        `make_job` runs on the GUI thread, so it may read the document. It returns None to skip the turn.
        With `immediately`, the rest of the interval is skipped.
        """
        self._make_next_job = make_job
        if immediately or not self._throttle_timer.isActive():
            self._throttle_timer.start(0)

    def set_interval(self, milliseconds: int) -> None:
        """Sets the pause between throttled jobs, and begins one such pause."""
        self._interval = milliseconds
        self._throttle_timer.start(milliseconds)

    def start_process(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Runs a top-level engine function in a new process. Its arguments and results must pickle.

        It suits solvers and long pure-Python work, which would stall frames and cannot be interrupted.
        """
        messages = self._begin()
        context = multiprocessing.get_context("spawn")
        connection, child_connection = context.Pipe()
        self._process = context.Process(target=serve_job, args=(child_connection,), daemon=True)
        self._process.start()
        child_connection.close()

        def relay() -> None:
            # Sending blocks until the child has started up, so it cannot be left to the GUI thread.
            with connection:
                try:
                    connection.send((function, arguments))
                    while (message := connection.recv())[0] == "value":
                        messages.put(message)
                    messages.put(message)
                except (EOFError, OSError):
                    messages.put(("input_error", "The background process ended unexpectedly."))
                except Exception:
                    messages.put(("exception", traceback.format_exc()))

        threading.Thread(target=relay, name="neuroloom-relay", daemon=True).start()

    def cancel(self) -> None:
        """Drops the running job's results, and any job that is queued. A modal job is only asked to end."""
        if self._policy is Policy.MODAL:
            self._cancelled.set()
            return
        self._make_next_job = None
        self._throttle_timer.stop()
        self._stop()

    def wait(self, seconds: float | None = None) -> None:
        """Blocks until the thread's job has returned, or the time is up, and emits what it has sent."""
        if self._thread is not None:
            self._thread.join(seconds)
        self._emit_messages()

    def _start_next_job(self) -> None:
        if self._make_next_job is not None and not self.is_running:
            make_job, self._make_next_job = self._make_next_job, None
            if job := make_job():
                self._start_thread(job)

    def _start_thread(self, job: Job) -> None:
        messages = self._begin()
        cancelled = self._cancelled

        def on_progress(fraction: float | None) -> None:
            if cancelled.is_set():
                raise Cancelled
            if fraction is not None:
                messages.put(("progress", fraction))

        def run() -> None:
            with progress_callback(on_progress):
                run_job(job, messages.put)

        self._thread = threading.Thread(target=run, name="neuroloom-task", daemon=True)
        self._thread.start()

    def _begin(self) -> "queue.SimpleQueue[WorkerMessage]":
        self._stop()
        self._messages, self._cancelled = queue.SimpleQueue(), threading.Event()
        self._poll_timer.start()
        return self._messages

    def _stop(self) -> None:
        self._messages = None
        self._poll_timer.stop()
        self._cancelled.set()
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None

    def _emit_messages(self) -> None:
        messages = self._messages
        # A slot may cancel the job, or start another.
        while messages is not None and messages is self._messages and not messages.empty():
            kind, value = messages.get()
            if kind == "progress":
                self.progress_changed.emit(value)
            elif kind == "value":
                self.result_ready.emit(value)
            else:
                self._stop()
                if self._policy is Policy.THROTTLED:
                    self._throttle_timer.start(self._interval)
                if kind == "input_error":
                    self.failed.emit(value)
                self.finished.emit()
                if kind == "exception":
                    raise RuntimeError(f"A background job failed:\n{value}")
