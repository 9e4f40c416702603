"""The network and settings that a table gets when the user names only the target."""

from collections.abc import Sequence

from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.training.settings import ALL_ROWS, Settings

HIDDEN_ACTIVATION = "tanh"


def hidden_layers(dataset: Dataset, input_count: int) -> tuple[int, ...]:
    rows = len(dataset.rows(Part.TRAINING))
    if dataset.is_truth_table:
        # Wider than needed: the smallest networks stall from about half of all starts.
        return (min(32, max(4, 2 * input_count)),)
    if input_count <= 2:
        return (8, 8)
    return (8,) if rows < 1000 else (32, 16)


def hidden_activation(dataset: Dataset) -> str:
    return HIDDEN_ACTIVATION if len(dataset.rows(Part.TRAINING)) < 1000 else "relu"


def plain(given: Settings) -> Settings:
    """Settings as they start out, but for the given seed, shares and scaling."""
    return Settings(seed=given.seed, validation=given.validation, test=given.test, scale=given.scale)


def settings_for(dataset: Dataset, hidden: Sequence[int], given: Settings) -> Settings:
    """Keeps the given seed, shares and scaling, and chooses the rest."""
    base = plain(given)
    rows = len(dataset.rows(Part.TRAINING))
    if dataset.is_truth_table:
        return base.changed(batch_size=ALL_ROWS, learning_rate=0.05, epochs=2000, target_loss=0.01)
    if dataset.task == "regression" and not hidden:
        # A convex problem with one answer, the least-squares fit: noise and early stops only miss it.
        return base.changed(batch_size=ALL_ROWS, learning_rate=0.03, epochs=5000, patience=0)
    if rows < 1000:
        return base.changed(batch_size=16, l2=1e-3)
    return base.changed(batch_size=64, learning_rate=0.003, l2=1e-4, patience=25, epochs=300)
