"""The far end of a background job: its progress and its results. Here a spawned process needs no Qt."""

import multiprocessing
import os
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from neuroloom.engine.errors import InputError

WorkerMessage = tuple[Literal["value", "progress", "refusal", "fault", "end"], Any]
ProgressCallback = Callable[[float | None], None]
_watcher: ContextVar[ProgressCallback | None] = ContextVar("watcher", default=None)


class Cancelled(BaseException):
    """Unwinds a job from inside its call to `report_progress`."""


def report_progress(fraction: float | None = None) -> None:
    """Long work calls this now and then, with the share done if it knows. It may be cancelled here."""
    if watcher := _watcher.get():
        watcher(fraction)


@contextmanager
def progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Hears this thread's calls to `report_progress`. With None, the work inside cannot be cancelled."""
    token = _watcher.set(callback)
    try:
        yield
    finally:
        _watcher.reset(token)


def run_job(job: Callable[[], Any], send: Callable[[WorkerMessage], None]) -> None:
    """Sends the job's result, or each value that it yields, and then how it ended."""
    try:
        result = job()
        for value in result if isinstance(result, Generator) else [result]:
            send(("value", value))
    except InputError as error:
        send(("refusal", str(error)))
    except Cancelled:
        return
    except BaseException:  # A panic in a Rust library is no `Exception`.
        send(("fault", traceback.format_exc()))
    else:
        send(("end", None))


def serve_job(connection: Any) -> None:
    """Runs the one job that comes down a pipe."""
    threading.Thread(target=exit_with_parent, daemon=True).start()
    job, arguments = connection.recv()
    run_job(lambda: job(*arguments), connection.send)


def exit_with_parent() -> None:
    """A solver must not run on after the window has been killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
