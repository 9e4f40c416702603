"""Lends the kernel as many cores as make it faster. The result is the same with any number of them.

Threads wait for each other several times in a batch, so on a busy machine one alone does better. Which
holds is found by trying.
"""

import ctypes
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from neuroloom.engine.compute.kernel.layout import TILE_ROWS, KernelArgs, KernelStatus, make_thread_buffers

MAX_THREADS = 8
"""A tile has about so many strips to share out."""
MIN_TILE_WORK, MIN_WORK, TURN_WORK = 100_000, 20_000_000, 500_000_000
"""Parameters × rows: for a tile and a call to be worth sharing, and for a turn of some 30 ms."""
HOPE, SETBACK = 0.98, 1.5
"""Each turn, a choice that is passed over looks so much quicker, and the present one no slower than so."""

Kernel = Callable[[KernelArgs, int], int]
_SLEEP = ctypes.CDLL("kernel32").Sleep if sys.platform == "win32" else ctypes.CDLL(None).usleep
_helpers = ThreadPoolExecutor(MAX_THREADS - 1, "neuroloom-helper")
_leaders: set[int] = set()
"""The threads that are in the kernel, each for a trainer of its own."""


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ThreadTuner:
    def __init__(self, parameters: int, batch_size: int) -> None:
        self._shares = parameters * min(batch_size, TILE_ROWS) >= MIN_TILE_WORK
        self._batch_work = parameters * batch_size
        self._seconds: dict[int, float] = {}
        """For a batch, by the number of threads."""
        self._threads = 0

    def run(self, kernel: Kernel, work: KernelArgs, batches: int) -> int:
        """The same as `kernel(work, batches)`."""
        _leaders.add(threading.get_ident())
        try:
            while self._shares and batches * self._batch_work >= MIN_WORK:
                turn = min(batches, math.ceil(TURN_WORK / self._batch_work))
                outcome, batches = self._take_turn(kernel, work, turn), batches - turn
                if outcome != KernelStatus.RUNNING or not batches:
                    return outcome
            return kernel(work, batches)
        finally:
            _leaders.discard(threading.get_ident())

    def _take_turn(self, kernel: Kernel, work: KernelArgs, batches: int) -> int:
        most = max(1, min(MAX_THREADS, cpu_count() // len(_leaders)))
        choices = sorted({1, max(1, most // 2), most})
        threads, start = min(choices, key=lambda count: self._seconds.get(count, 0)), time.perf_counter()
        outcome = run_on_threads(kernel, work, batches, threads)
        seconds = (time.perf_counter() - start) / batches
        if threads == self._threads:
            seconds = min(seconds, SETBACK * self._seconds[threads])
        self._threads = threads
        self._seconds = {count: HOPE * other for count, other in self._seconds.items()} | {threads: seconds}
        return outcome


def run_on_threads(kernel: Kernel, work: KernelArgs, batches: int, threads: int) -> int:
    stage = work.memory.stage
    stage["threads"], stage["nap"] = threads, ctypes.cast(_SLEEP, ctypes.c_void_p).value
    try:
        with suppress(RuntimeError):  # No thread can be had, as while Python exits.
            for thread in range(1, threads):
                _helpers.submit(kernel, work._replace(scratch=make_thread_buffers(work.memory, thread)), 0)
        return kernel(work, batches)
    finally:
        stage["call"], stage["threads"] = stage["call"] + 1, 1
