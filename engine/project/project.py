"""Everything that a user has open, and that a `.nloom` file holds."""

from dataclasses import dataclass, field

from msgspec import Struct

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.model.model import Model, make_model
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.parts import Link
from neuroloom.engine.project.exercise import Exercise
from neuroloom.engine.project.runs import Run
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.project.state import TrainingState

MAX_DIGITS = 15


@dataclass(frozen=True)
class WeightSnapshot:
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
    start_weights: WeightSnapshot | None = None
    """The weights from before training, which Reset returns to."""
    weights_matter: bool = False
    """They were typed, trained or imported, so binding data must not change what they compute."""
    drawn: bool = True
    """The user shaped the network, so new data must not replace it unasked."""
    chosen: frozenset[str] = frozenset()
    """What no guess may overrule: settings by name, "layers", "weights", or the "outputs"' activation."""
    draws: int = 0
    """How often the weights were drawn anew from the seed."""
    formula: str = ""
    """The typed text behind a truth-table goal."""
    description: str = ""
    """Plain text shown beside the canvas, as in a lesson."""
    notes: tuple[Note, ...] = ()
    digits: int = 0
    """Weights, sums and losses show at least this many significant digits."""
    picture: tuple[str, ...] | None = None
    """The columns that are a square of pixels, row by row. Empty for none; None leaves it to be noticed."""
    runs: tuple[Run, ...] = ()
    """Finished runs, the oldest first."""
    command: tuple[str, ...] = ()
    """A digest of the model, and then the words of the `train` that made it."""
    exercise: Exercise | None = None
    """The rules, if this is an exercise or an answer to one."""
    student: str = ""
    """Who hands it in."""

    def model(self) -> Model:
        return make_model(self.network, self.encoding)
