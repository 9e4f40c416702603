"""The network and settings that a table gets when the user names only the target."""

from collections.abc import Sequence

import numpy as np

from neuroloom.engine.data import neighbours
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.model import Model
from neuroloom.engine.training.job import examples
from neuroloom.engine.training.settings import ALL_ROWS, Settings

MANY_ROWS = 2000
VERY_MANY_ROWS = 50_000
PLOTTED_INPUTS = 2
"""Up to this many inputs the whole function is on view, and tanh draws it smoothly."""
FEW_INPUTS = 15
LARGEST_PENALTY = 0.1


def hidden_layers(dataset: Dataset, input_count: int) -> tuple[int, ...]:
    if dataset.is_truth_table:
        # Wider than needed: the smallest networks stall from about half of all starts.
        return (min(32, max(4, 2 * input_count)),)
    if input_count <= PLOTTED_INPUTS:
        return (8, 8)
    rows = len(dataset.rows(Part.TRAINING))
    if rows >= MANY_ROWS:
        return (32, 16)
    return (12,) if rows < 1000 and input_count <= FEW_INPUTS else (32,)


def hidden_activation(dataset: Dataset, input_count: int, hidden: Sequence[int]) -> str:
    # A ReLU can die, which a narrow layer cannot afford.
    smooth = dataset.is_truth_table or input_count <= PLOTTED_INPUTS or min(hidden, default=0) < 16
    return "tanh" if smooth else "relu"


def plain(given: Settings) -> Settings:
    """Settings as they start out, but for the given seed, shares and scaling."""
    return Settings(seed=given.seed, validation=given.validation, test=given.test, scale=given.scale)


def settings_for(dataset: Dataset, hidden: Sequence[int], given: Settings) -> Settings:
    """Keeps the given seed, shares and scaling, and chooses the rest. It adds no penalty."""
    base, rows = plain(given), len(dataset.rows(Part.TRAINING))
    if dataset.is_truth_table:
        return base.changed(batch_size=ALL_ROWS, learning_rate=0.05, epochs=2000, target_loss=0.01)
    if dataset.task == "regression" and not hidden:
        # A convex problem with one answer, the least-squares fit: noise and early stops only miss it.
        return base.changed(batch_size=ALL_ROWS, learning_rate=0.03, epochs=5000, patience=0)
    if rows < MANY_ROWS:
        # Classes that come cleanly apart gain a little for ever. Many columns can do that by memorising.
        can_finish = dataset.task == "classification" and len(dataset.inputs) <= FEW_INPUTS
        # One or two validation rows would often restore the weights of the very first epoch.
        patience = 0 if len(dataset.rows(Part.VALIDATION)) in (1, 2) else 100
        return base.changed(patience=patience, target_loss=0.005 if can_finish else 0.0)
    if rows < VERY_MANY_ROWS:
        return base.changed(batch_size=128, learning_rate=0.003, patience=40, epochs=500)
    return base.changed(batch_size=256, learning_rate=0.003, patience=10, epochs=100)


def penalty(model: Model, dataset: Dataset) -> float:
    """The L2 factor for a chosen network: larger for noisy targets and many inputs, smaller for many rows."""
    rows, inputs = dataset.rows(Part.TRAINING), len(model.features)
    if dataset.is_truth_table or inputs <= PLOTTED_INPUTS or len(rows) <= neighbours.NEIGHBOURS:
        return 0.0
    strength = _noise(model, dataset) * min(inputs, 10) * (2 if dataset.task == "regression" else 1)
    if any(name == "tanh" for generation in model.plan.generations for name, _ in generation.activations):
        strength /= 2  # Small weights leave tanh a straight line, while a ReLU still bends.
    return float(f"{min(LARGEST_PENALTY, strength / len(rows)):.1g}")


def _noise(model: Model, dataset: Dataset) -> float:
    """The share of the targets' variance that neither a linear fit nor each row's neighbours explain."""
    rows = dataset.rows(Part.TRAINING)
    with np.errstate(all="ignore"):
        sample = examples(model, dataset, rows[neighbours.sample(len(rows))])
    inputs, targets = map(neighbours.z_scores, sample)
    guesses = targets[neighbours.nearest_rows(inputs)].mean(axis=1)
    # The neighbours' mean carries noise of its own, and a linear fit soaks some up.
    by_neighbours = np.mean((targets - guesses) ** 2) / (1 + 1 / neighbours.NEIGHBOURS)
    weights, _, rank, _ = np.linalg.lstsq(inputs, targets)
    spare = len(inputs) - rank - 1
    by_line = np.mean((targets - inputs @ weights) ** 2) * len(inputs) / spare if spare > 0 else 1.0
    return round(float(min(1.0, by_neighbours, by_line)), 3)
