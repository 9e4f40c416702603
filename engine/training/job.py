"""The arrays that a trainer works on. A job shares nothing that the editor can change."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.losses import Loss
from neuroloom.engine.compute.plan import Plan
from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.matching import class_codes, match, take
from neuroloom.engine.model import Model
from neuroloom.engine.training.settings import Settings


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
    for head in model.heads:
        target, column = head.target, dataset.table.column(head.target.name)
        if not target.classes:
            targets[:, head.positions[0]] = (column.values[rows] - target.center) / target.scale
            continue
        codes = class_codes(column, target.classes)[rows]
        for code, (position, gain) in enumerate(zip(head.positions, head.gain, strict=True)):
            if gain > 0:
                targets[:, position] = np.where(codes == code, 1, -1 if target.signed else 0)
                targets[column.missing[rows], position] = np.nan
    return Examples(model.encode(take(cells, rows)), targets)
