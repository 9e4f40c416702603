"""Runs folds and candidates in parallel: on threads, since the kernel frees the GIL, or on any executor."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits

from neuroloom.engine.compute.runtime import cpu_count
from neuroloom.engine.workers import Cancelled, progress_callback, report_progress

Result = TypeVar("Result")
POLL_SECONDS = 0.05


@dataclass
class ParallelMap:
    """Runs batches of jobs on an executor, and reports their progress."""

    executor: Executor
    cancelled: threading.Event | None
    """Tells jobs on this machine's threads that their results are no longer wanted."""
    done: float = 0.0

    def run(self, jobs: Sequence[Callable[[], Result]], fraction: float = 1.0) -> Iterator[Result]:
        """Yields each job's result, in the jobs' order. Together they are this fraction of all the work."""
        futures, start = [self.executor.submit(_run_job, job, self.cancelled) for job in jobs], self.done
        try:
            for future in futures:
                while True:
                    report_progress(start + fraction * sum(each.done() for each in futures) / len(futures))
                    if wait([future], POLL_SECONDS).done:
                        break
                self.done += fraction / len(futures)
                yield future.result()
        finally:
            for future in futures:
                future.cancel()


@contextmanager
def parallel_map(executor: Executor | None, threads: int | None = None) -> Iterator[ParallelMap]:
    """Opens a `ParallelMap`, by default with a thread for each core. Leaving the block cancels its jobs."""
    cancelled = threading.Event()
    with _ONE_BLAS_THREAD, ExitStack() as stack:
        executor = executor or stack.enter_context(
            ThreadPoolExecutor(threads or cpu_count(), "neuroloom-parallel")
        )
        stack.callback(cancelled.set)
        yield ParallelMap(executor, cancelled if isinstance(executor, ThreadPoolExecutor) else None)


def _run_job(job: Callable[[], Result], cancelled: threading.Event | None) -> Result:
    def check_cancelled(fraction: float | None) -> None:
        if cancelled is not None and cancelled.is_set():
            raise Cancelled

    with _ONE_BLAS_THREAD, progress_callback(check_cancelled):
        return job()


class _OneBlasThread:
    """Limits BLAS to one thread, since sums differ in their last digits with the number of threads.

    The limit holds for the whole process, so it is lifted only when the last job leaves.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(threadpool_limits(limits=1))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()
