"""Worker processes that end at once when they are no longer wanted, or when their parent dies."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from neuroloom.engine.errors import InputError

MOST_WORKERS = 61
"""Windows can wait on no more."""


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Pool(ProcessPoolExecutor):
    def submit(self, job: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        future = super().submit(job, *arguments, **named)
        # When its workers end, Python 3.11's pool trips over cancelled futures and never cleans up.
        future.cancel = lambda: False  # type: ignore[method-assign]
        return future


@contextmanager
def worker_pool(workers: int | None = None) -> Iterator[Executor]:
    """One process per core, unless told. Leaving the block ends them, even in the middle of a job."""
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    workers = min(workers or core_count(), MOST_WORKERS)
    with lifeline, _Pool(workers, context, _hold_on, (lifeline,)) as pool, our_end:
        try:
            yield pool
        except BrokenExecutor:
            raise InputError("A worker process ended unexpectedly, perhaps for lack of memory.") from None


def _hold_on(lifeline: Any) -> None:
    def exit_when_cut() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to act on.
    threading.Thread(target=exit_when_cut, daemon=True).start()
