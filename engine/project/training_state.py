"""What a project keeps of training: the state to resume from, the loss history and finished runs."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
from msgspec import Struct

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.data.split_record import SplitRecord
from neuroloom.engine.errors import InputError
from neuroloom.engine.formatting import format_count, format_number
from neuroloom.engine.network.graph import Neuron
from neuroloom.engine.project.settings import Settings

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


class Run(Struct, frozen=True, eq=False):
    number: int
    table: str
    neurons: dict[int, Neuron]
    links: Ints
    """[edges, 2]"""
    weights: Floats
    frozen: Bools
    encoding: Encoding
    settings: Settings
    history: LossHistory
    epoch: int
    best_epoch: int
    stop: StopReason | None
    shape: str
    """Such as "4-12-3 tanh"."""
    measure: str
    scores: tuple[float | None, float | None, float | None]
    """On the training, validation and test rows."""
    is_sampled: bool = False
    """The scores come from a sample of a long table."""
    name: str = ""
    """The user's name for it."""
    is_plotted: bool = False
    """Its curves stay on the loss plot."""
    split: SplitRecord | None = None
    """Which rows it trained on. Format version 2 did not record that."""

    def __post_init__(self) -> None:
        edges, points = np.size(self.weights), self.history.points
        wanted = (
            (self.links, "i", (edges, 2)),
            (self.weights, "f", (edges,)),
            (self.frozen, "b", (edges,)),
            (points, "f", (np.size(points) // 3, 3)),
        )
        if not all(
            isinstance(array, np.ndarray) and (array.dtype.kind, array.shape) == (kind, shape)
            for array, kind, shape in wanted
        ):
            raise InputError(f"The arrays of run {self.number} do not fit together.")

    @property
    def title(self) -> str:
        return self.name or f"Run {self.number}"
