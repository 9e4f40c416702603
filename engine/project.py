"""Everything that a user has open, and that a `.nloom` file holds."""

from dataclasses import dataclass, field

from msgspec import Struct

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.model import Model, make_model
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.parts import Link
from neuroloom.engine.training.settings import Settings
from neuroloom.engine.training.state import TrainingState


@dataclass(frozen=True)
class Weights:
    edges: dict[Link, float]
    biases: dict[int, float]
    mattered: bool
    """What `Project.weights_matter` was for these weights."""


class Note(Struct, frozen=True):
    """Text on the canvas."""

    text: str
    x: float
    y: float


@dataclass(eq=False)
class Project:
    """The network is edited in place. Every other field is an immutable value, and is replaced whole."""

    network: Network = field(default_factory=Network)
    data: Dataset | None = None
    encoding: Encoding = field(default_factory=Encoding)
    settings: Settings = field(default_factory=Settings)
    training: TrainingState = field(default_factory=TrainingState)
    start_weights: Weights | None = None
    """The weights from before training, which Reset returns to."""
    weights_matter: bool = False
    """They were typed, trained or imported, so binding data must not change what they compute."""
    drawn: bool = True
    """The user shaped the network, so new data must not replace it unasked."""
    draws: int = 0
    """How often the weights were drawn anew from the seed."""
    formula: str = ""
    """The typed text behind a truth-table goal."""
    description: str = ""
    """Plain text shown beside the canvas, as in a lesson."""
    notes: tuple[Note, ...] = ()

    def model(self) -> Model:
        return make_model(self.network, self.encoding)
