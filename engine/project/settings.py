"""Everything that shapes a training run."""

import math
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.losses import LOSS_TITLES
from neuroloom.engine.functions.optimisers import OPTIMISERS

FULL_BATCH = 0
MAX_COUNT = 1_000_000_000
MAX_SEED = 2**32 - 1
MAX_FACTOR = 1e30
LIMITS = (
    {"seed": MAX_SEED}
    | dict.fromkeys(("batch_size", "epochs", "patience"), MAX_COUNT)
    | dict.fromkeys(("dropout", "validation", "test"), 1)
)
TEXTBOOK: dict[str, Any] = {
    "optimizer": "sgd",
    "batch_size": FULL_BATCH,
    "l1": 0.0,
    "l2": 0.0,
    "dropout": 0.0,
    "patience": 0,
    "scale": "none",
}


class Settings(Struct, frozen=True):
    loss: str = "auto"
    """"auto" is cross-entropy for classes where the outputs allow it, and squared error otherwise."""
    optimizer: str = "adam"
    learning_rate: float = 0.01
    batch_size: int = 32
    """`FULL_BATCH` for full-batch training."""
    l1: float = 0.0
    l2: float = 0.0
    dropout: float = 0.0
    epochs: int = 1000
    """The most that one run adds."""
    patience: int = 50
    """Epochs without validation gain before stopping. Like the two below, 0 turns it off."""
    target_loss: float = 0.0
    gradient_tolerance: float = 1e-6
    seed: int = 0
    validation: float = 0.15
    test: float = 0.2
    scale: Literal["standard", "none"] = "standard"
    shuffle: bool = True
    """Off, each epoch takes the rows in the table's order."""
    zero_is_mistake: bool = True
    """For the perceptron rule on sign outputs. Off, a sum of 0 answers +1, and may be right."""
    balance: bool = False
    """Rows are weighed so that each class counts equally in the loss."""
    time: str = ""
    """The column by which the earliest rows train, the next validate and the latest test."""
    group: str = ""
    """The column whose rows of one value stay in one part, and in one fold."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            words = f"{name} share" if name in ("validation", "test") else name.replace("_", " ")
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"The {words} must be a finite number, not {value}.")
            most = LIMITS.get(name, MAX_FACTOR)
            if not isinstance(value, str) and not 0 <= value <= most:
                raise InputError(f"The {words} must lie between 0 and {most:,}, not {value}.")
        if self.loss != "auto" and self.loss not in LOSS_TITLES:
            raise InputError(f"There is no loss “{self.loss}”; use {', '.join(LOSS_TITLES)}.")
        if self.optimizer not in OPTIMISERS:
            raise InputError(f"There is no optimizer “{self.optimizer}”; use {', '.join(OPTIMISERS)}.")
        if self.learning_rate == 0:
            raise InputError("The learning rate must be above 0.")
        if self.dropout >= 1:
            raise InputError("The dropout must be below 1.")
        if self.validation + self.test >= 1:
            raise InputError(
                "The validation and test shares must add up to less than 1, to leave training rows."
            )

    def with_changes(self, **changes: Any) -> "Settings":
        """A checked copy. A new optimiser brings its usual rate, unless one is given."""
        optimizer = changes.get("optimizer", self.optimizer)
        if optimizer != self.optimizer and optimizer in OPTIMISERS:
            changes.setdefault("learning_rate", OPTIMISERS[optimizer].default_rate)
        return Settings(**asdict(self) | changes)
