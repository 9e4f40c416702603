"""The arrays that a trainer works on. A job shares nothing that the editor can change."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.losses import Loss
from neuroloom.engine.compute.plan import Plan
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.data.matching import match, take
from neuroloom.engine.errors import InputError
from neuroloom.engine.model import Model
from neuroloom.engine.training.scores import actual_values
from neuroloom.engine.training.settings import Settings

MAX_INPUT_CELLS = 200_000_000


class Examples(NamedTuple):
    inputs: Floats
    """[rows, inputs]"""
    targets: Floats
    """[rows, outputs]; NaN is a don't-care."""


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    parameters: Floats
    loss: Loss
    settings: Settings
    training: Examples
    validation: Examples

    @property
    def batch_size(self) -> int:
        """Rosenblatt's rule takes one row at a time, whatever the settings say."""
        rows = len(self.training.inputs)
        return 1 if self.settings.optimizer == "perceptron" else min(self.settings.batch_size or rows, rows)


def examples(model: Model, dataset: Dataset, rows: Ints) -> Examples:
    """Some rows as the neurons see them."""
    cells, _ = match(model.sources.values(), dataset.table)
    targets = np.empty((len(rows), len(model.plan.outputs)))
    for head, actual in zip(model.heads, actual_values(model, dataset, rows), strict=True):
        target = head.target
        if not target.classes:
            targets[:, head.positions[0]] = (actual - target.center) / target.scale
            continue
        for code, (position, gain) in enumerate(zip(head.positions, head.gain, strict=True)):
            if gain > 0:
                targets[:, position] = np.where(actual == code, 1, -1 if target.signed else 0)
                targets[np.isnan(actual), position] = np.nan
    return Examples(model.encode(take(cells, rows)), targets)


class JobMaker:
    """Remembers the rows that it last encoded, since most edits leave them as they were."""

    def __init__(self) -> None:
        self._last: tuple[object, Examples, Examples] | None = None

    def make(self, model: Model, dataset: Dataset, loss: Loss, settings: Settings) -> Job:
        """Takes immutable values alone, so it can run beside the editor."""
        source = dataset, model.sources, model.features, model.heads
        if self._last is None or self._last[0] != source:
            _check_size(dataset.table.rows, len(model.features))
            self._last = None  # Or both sets of rows would be in memory at once.
            with np.errstate(all="ignore"):
                parts = [examples(model, dataset, dataset.rows(p)) for p in (Part.TRAINING, Part.VALIDATION)]
            self._last = source, parts[0], parts[1]
        _, training, validation = self._last
        if loss.slope_is_by_sum and ((training.targets < 0) | (training.targets > 1)).any():
            raise InputError(
                "Cross-entropy needs classes, or targets between 0 and 1. Use squared error (mse)."
            )
        return Job(model.plan, model.parameters, loss, settings, training, validation)


def _check_size(rows: int, inputs: int) -> None:
    if rows * inputs > MAX_INPUT_CELLS:
        raise InputError(
            f"{rows:,} rows of {inputs:,} inputs make {rows * inputs:,} numbers; "
            f"the limit for training is {MAX_INPUT_CELLS:,}. Leave out some columns."
        )
