"""One trainer on one thread, from a start to the next pause or edit."""

import math
import threading
import time
from collections.abc import Callable

from neuroloom.engine.project.state import TrainingState
from neuroloom.engine.training.trainer import Trainer

CALL_SECONDS = 0.015
"""Long enough that waiting for the GIL between calls costs little, and shorter than a frame."""
IDLE_SECONDS = 0.008
STEP_GRACE_SECONDS = 0.03
FIRST_CALL_WORK = 20_000_000
"""Weights × rows that take a few milliseconds."""


class TrainingThread:
    def __init__(
        self,
        make_trainer: Callable[[], Trainer],
        pace: Callable[[Trainer], float],
        step: Callable[[Trainer], int] | None,
        previous: "TrainingThread | None",
        on_finished: Callable[[], None],
    ) -> None:
        """`pace` gives batches a second, and `step` how many to take. The callables run on its thread."""
        self.snapshot: TrainingState | None = None
        """The latest snapshot, once there is one."""
        self.error: Exception | None = None
        self.is_finished = False
        """It came to an end by itself."""
        self._pace, self._step, self._halt = pace, step, threading.Event()
        self._trainer: Trainer | None = None
        arguments = make_trainer, previous and previous._thread, on_finished
        self._thread: threading.Thread = threading.Thread(
            target=self._run, args=arguments, name="neuroloom-training", daemon=True
        )
        self._thread.start()

    def stop(self) -> TrainingState | None:
        """The last snapshot, if it has not been taken yet.

        It does not wait for the thread, which may be encoding or loading the kernel.
        """
        if self._halt.is_set():
            return None
        if self._step is not None:
            self.wait(STEP_GRACE_SECONDS)  # Or quick presses of Step would cancel each other.
        self._halt.set()
        if (trainer := self._trainer) is not None:
            trainer.interrupt()
        return self.snapshot

    def wait(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _run(
        self, make_trainer: Callable[[], Trainer], earlier: threading.Thread | None, ended: Callable[[], None]
    ) -> None:
        if earlier is not None:
            earlier.join()
        try:
            if not self._halt.is_set():
                self._trainer = make_trainer()
                self._train(self._trainer)
        except Exception as fault:
            self.error = fault
        self._trainer = None
        if not self._halt.is_set():
            self.is_finished = True
            ended()

    def _train(self, trainer: Trainer) -> None:
        left = math.inf if self._step is None else self._step(trainer)
        most = 1 + FIRST_CALL_WORK // trainer.batch_work
        due, last = 1.0, None
        while left and not (self._halt.is_set() or trainer.state.stop):
            now, rate = time.perf_counter(), self._pace(trainer)
            # Arrears are capped, or a slow machine would go on racing after the pace was lowered.
            due = most if rate == math.inf else min(due + rate * (now - (last or now)), max(1, rate / 10))
            batches, last = int(min(due, most, left)), now
            if batches:
                busy_since = time.thread_time()
                trainer.advance(batches)
                if self._halt.is_set():
                    return
                self.snapshot, left, due = trainer.state, left - batches, due - batches
                busy = max(time.thread_time() - busy_since, 1e-6)
                most = max(1, min(8 * most, int(batches * CALL_SECONDS / busy)))
            if rate < math.inf and due < 1:
                self._halt.wait(IDLE_SECONDS)
