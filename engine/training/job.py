"""The arrays that a trainer works on. A job shares nothing that the editor can change."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.plan import Schedule
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.functions.losses import Loss
from neuroloom.engine.functions.optimisers import (
    OPTIMISERS,
    SIGN_RULE,
    STEP_RULE,
    STRICT_SIGN_RULE,
    PerceptronRule,
)
from neuroloom.engine.model.examples import Examples, encode_examples
from neuroloom.engine.model.model import Model
from neuroloom.engine.project.settings import Settings

MAX_INPUT_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class TrainingJob:
    schedule: Schedule
    parameters: Floats
    loss: Loss
    settings: Settings
    training: Examples
    validation: Examples

    @property
    def batch_size(self) -> int:
        """Rosenblatt's rule takes one row at a time, whatever the settings say."""
        rows = len(self.training.inputs)
        return 1 if self.perceptron_rule else min(self.settings.batch_size or rows, rows)

    @cached_property
    def perceptron_rule(self) -> PerceptronRule | None:
        """The form of the perceptron rule that applies, or None where the gradient is followed."""
        if OPTIMISERS[self.settings.optimizer].follows_gradient:
            return None
        names = self.schedule.activations
        if not all(ACTIVATIONS[names[slot]].is_signed for slot in self.schedule.outputs):
            return STEP_RULE
        return STRICT_SIGN_RULE if self.settings.zero_is_mistake else SIGN_RULE


class JobCache:
    """Remembers the rows that it last encoded, since most edits leave them as they were."""

    def __init__(self) -> None:
        self._last: tuple[object, Examples, Examples] | None = None

    def get_job(self, model: Model, dataset: Dataset, loss: Loss, settings: Settings) -> TrainingJob:
        """Takes immutable values alone, so it can run beside the editor."""
        source = dataset, model.sources, model.features, model.heads, settings.balance
        if self._last is None or self._last[0] != source:
            _check_size(dataset.table.rows, len(model.features))
            self._last = None  # Or both sets of rows would be in memory at once.
            with np.errstate(all="ignore"):
                parts = [
                    encode_examples(model, dataset, dataset.rows(p), settings.balance)
                    for p in (Subset.TRAINING, Subset.VALIDATION)
                ]
            self._last = source, parts[0], parts[1]
        _, training, validation = self._last
        if loss.slope_is_by_sum and ((training.targets < 0) | (training.targets > 1)).any():
            raise InputError(
                "Cross-entropy needs classes, or targets between 0 and 1. Use squared error (mse)."
            )
        return TrainingJob(model.schedule, model.parameters, loss, settings, training, validation)


def _check_size(rows: int, inputs: int) -> None:
    if rows * inputs > MAX_INPUT_CELLS:
        raise InputError(
            f"{rows:,} rows of {inputs:,} inputs make {rows * inputs:,} numbers; "
            f"the limit for training is {MAX_INPUT_CELLS:,}. Leave out some columns."
        )
