"""A finished run, as the project keeps it. `evaluation/runs.py` makes and restores them."""

import numpy as np
from msgspec import Struct

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.data.split_record import SplitRecord
from neuroloom.engine.errors import InputError
from neuroloom.engine.network.parts import Neuron
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.project.state import LossHistory, StopReason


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
