"""The probability from which the later of two classes is the answer."""

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.arrays import Bools, Floats
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.data.matching import match_columns, take_rows
from neuroloom.engine.errors import InputError
from neuroloom.engine.model.measures import binary_counts
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.scores import true_values


def with_threshold(encoding: Encoding, threshold: float | None, target: str | None = None) -> Encoding:
    """For the named target, or for each that has two classes. None goes back to the more probable class."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a probability, between 0 and 1, not {threshold:g}.")
    changed = {
        name: replace(one, threshold=threshold)
        for name, one in encoding.targets.items()
        if len(one.classes) == 2 and target in (None, name)
    }
    if not changed and threshold is not None:
        raise InputError("A threshold needs a target of two classes.")
    return replace(encoding, targets=encoding.targets | changed)


def threshold_subset(dataset: Dataset) -> Subset:
    """The rows that a threshold is chosen on. Test rows would no longer be a test."""
    return Subset.VALIDATION if (dataset.parts == Subset.VALIDATION).any() else Subset.TRAINING


def best_threshold(model: Model, dataset: Dataset, head: int = 0) -> float:
    """The one that gives the highest balanced accuracy on the `threshold_subset`."""
    if len(model.heads[head].target.classes) != 2:
        raise InputError("A threshold needs a target of two classes.")
    part = threshold_subset(dataset)
    rows = dataset.rows(part)
    cells = take_rows(match_columns(model.sources.values(), dataset.table)[0], rows)
    positive = true_values(model, dataset, rows)[head] == 1
    if positive.all() or not positive.any():
        raise InputError(f"The {part.name.lower()} rows are all of one class, so they suggest no threshold.")
    return _best_cut(np.nan_to_num(model.predict(cells)[head][:, 1]), positive)


def _best_cut(probabilities: Floats, positive: Bools) -> float:
    """Halfway between the two rows that it parts, in as few digits as part them."""
    levels, found, false = binary_counts(probabilities, positive)
    best = int(np.argmax(found / found[-1] - false / false[-1]))
    high, low = levels[best], np.append(levels, 0)[best + 1]
    rounded = (float(f"{(high + low) / 2:.{digits}g}") for digits in range(2, 18))
    return next((value for value in rounded if low < value <= high), float(high))
