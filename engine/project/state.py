"""Where a run stands. One value holds all that is needed to go on from it exactly."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.words import format_count, format_number

HISTORY_POINTS = 4096


class StopReason(StrEnum):
    EPOCH_LIMIT = "epoch_limit"
    TARGET_LOSS = "target_loss"
    SMALL_GRADIENT = "small_gradient"
    NO_GAIN = "no_validation_gain"
    NO_MISTAKES = "no_mistakes"
    DIVERGED = "diverged"


@dataclass(frozen=True, eq=False)
class LossHistory:
    """The loss after each epoch, without penalties. Long runs keep evenly spaced epochs and the latest."""

    points: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """Rows of epoch, training loss and validation loss; the last is NaN without validation rows."""
    stride: int = 1

    def extended(self, points: Floats) -> "LossHistory":
        if not len(points):
            return self
        joined, stride = np.concatenate([self.points, points]), self.stride
        while True:
            kept = joined[:, 0] % stride == 0
            kept[-1] = True
            if kept.sum() <= HISTORY_POINTS:
                return LossHistory(joined[kept], stride)
            stride *= 2


@dataclass(frozen=True, eq=False)
class TrainingState:
    """Arrays follow the plan's order and are never changed in place. None stands for "not yet"."""

    parameters: Floats | None = None
    moments: Floats | None = None
    """The optimiser's two running moments, [2, parameters]."""
    updates: int = 0
    epoch: int = 0
    """Whole epochs done."""
    cursor: int = 0
    """Rows of the present epoch that have been used."""
    epoch_loss: float = 0.0
    """The sum of their losses."""
    epoch_gradient: float = 0.0
    """The largest gradient component that the present epoch has seen."""
    run_start: int = 0
    """The epoch from which the epoch limit counts."""
    sound_parameters: Floats | None = None
    """Within an epoch, those that it began with: divergence goes back to them."""
    best_parameters: Floats | None = None
    best_loss: float = math.inf
    best_epoch: int = 0
    stop: StopReason | None = None
    history: LossHistory = field(default_factory=LossHistory)

    @property
    def has_started(self) -> bool:
        return bool(self.epoch or self.cursor)

    def at_epoch_start(self) -> "TrainingState":
        return replace(self, cursor=0, epoch_loss=0.0, epoch_gradient=0.0)

    def without_best(self) -> "TrainingState":
        """After new settings: what was best before says nothing of what follows."""
        run_start = self.epoch if self.stop else self.run_start
        fresh = replace(self, sound_parameters=None, best_parameters=None, best_loss=math.inf)
        return replace(fresh, stop=None, run_start=run_start)

    def without_arrays(self) -> "TrainingState":
        """After a change to the network, the data or the optimiser, which the arrays no longer fit."""
        return replace(self.without_best(), parameters=None, moments=None, updates=0)

    def describe_stop(self, settings: Settings) -> str:
        at = f"at epoch {self.epoch:,}"
        lower_rate = format_number(settings.learning_rate / 10)
        is_perfect = settings.optimizer == "perceptron" and self.history.points[-1:, 1].tolist() == [0]
        return {
            None: "",
            StopReason.EPOCH_LIMIT: f"Stopped {at}: a run has a limit of {format_count(settings.epochs, 'epoch')}.",
            StopReason.TARGET_LOSS: f"Stopped {at}: the loss reached its target of {settings.target_loss:g}.",
            StopReason.SMALL_GRADIENT: f"Stopped {at}: the gradient is nearly zero, so the weights have settled.",
            StopReason.NO_GAIN: f"Stopped {at}: no gain on validation rows for {format_count(settings.patience, 'epoch')}."
            f" The best weights, from epoch {self.best_epoch:,}, are restored.",
            StopReason.NO_MISTAKES: f"Stopped {at}: the perceptron gets every training row right.",
            StopReason.DIVERGED: f"Training diverged after epoch {self.epoch:,}, and paused at the last finite "
            f"weights. Try a lower learning rate, such as {lower_rate}.",
        }[StopReason.NO_MISTAKES if is_perfect and self.stop == StopReason.TARGET_LOSS else self.stop]
