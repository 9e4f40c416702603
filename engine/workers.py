"""Progress, cancellation and results of a background job. It needs no Qt, so spawned processes use it."""

import multiprocessing
import os
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from neuroloom.engine.errors import InputError

WorkerMessage = tuple[Literal["value", "progress", "input_error", "exception", "end"], Any]
ProgressCallback = Callable[[float | None], None]
_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


class Cancelled(BaseException):
    """Unwinds a job from inside its call to `report_progress`."""


def report_progress(fraction: float | None = None) -> None:
    """Reports the fraction done, if known. Raises `Cancelled` if the job has been cancelled."""
    if callback := _callback.get():
        callback(fraction)


@contextmanager
def progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Passes this thread's `report_progress` calls to `callback`. With None, nothing can cancel the work."""
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


@contextmanager
def progress_range(start: float, end: float) -> Iterator[None]:
    """Maps the progress reported inside, from 0 to 1, onto this range of the whole job's."""
    outer = _callback.get()
    with progress_callback(outer and (lambda x: outer(None if x is None else start + (end - start) * x))):
        yield


def run_job(job: Callable[[], Any], send: Callable[[WorkerMessage], None]) -> None:
    """Sends the job's result, or each value that it yields, and then how it ended."""
    try:
        result = job()
        for value in result if isinstance(result, Generator) else [result]:
            send(("value", value))
    except InputError as error:
        send(("input_error", str(error)))
    except Cancelled:
        return
    except BaseException:  # A panic in a Rust library is no `Exception`.
        send(("exception", traceback.format_exc()))
    else:
        send(("end", None))


def serve_job(connection: Any) -> None:
    """Runs the one job that comes down a pipe. This is the main function of a worker process."""
    threading.Thread(target=exit_with_parent, daemon=True).start()
    job, arguments = connection.recv()
    run_job(lambda: job(*arguments), connection.send)


def exit_with_parent() -> None:
    """Ends this process when its parent ends, so that a solver never outlives a killed window."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
