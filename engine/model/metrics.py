"""Metrics as scikit-learn defines them, the one that judges a dataset, and the decision threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import Encoding, Target, match_columns, take_rows
from neuroloom.engine.errors import InputError
from neuroloom.engine.formatting import format_number
from neuroloom.engine.model.model import Model, true_values

MIN_RELIABLE_ROWS = 20
"""A score on fewer rows than this says little."""


@dataclass(frozen=True)
class Score:
    rows: int
    correct: int | None = None
    """Classification: the rows with every target right."""
    r2: float | None = None
    """Regression: the mean over the targets. None where a target does not vary in these rows."""

    @property
    def value(self) -> float | None:
        """The accuracy or R²."""
        return self.r2 if self.correct is None else self.correct / self.rows

    def __str__(self) -> str:
        if self.correct is not None:
            return f"{self.correct / self.rows:.1%} ({self.correct:,} of {self.rows:,})"
        if self.r2 is None:
            return "R² undefined"
        return f"R² {self.r2:z.3f}".replace("-", "−") if self.r2 > -10 else f"R² {format_number(self.r2)}"


def misclassified(model: Model, predicted: list[Floats], actual: list[Floats]) -> Bools:
    """The rows in which a classifier gets any target wrong."""
    wrong = [
        (head.target.predict_class(probabilities) != truth) & ~np.isnan(truth)
        for head, probabilities, truth in zip(model.heads, predicted, actual, strict=True)
    ]
    rows: Bools = np.logical_or.reduce(wrong)
    return rows


def score_predictions(model: Model, predicted: list[Floats], actual: list[Floats]) -> Score | None:
    """None for no rows."""
    rows = len(actual[0])
    if not rows:
        return None
    if model.is_classifier:
        return Score(rows, correct=rows - int(misclassified(model, predicted, actual).sum()))
    with np.errstate(all="ignore"):
        shares = [
            np.mean((p[:, 0] - truth) ** 2) / truth.var() for p, truth in zip(predicted, actual, strict=True)
        ]
    r2 = 1 - float(np.mean(shares))
    varies = all(truth.min() < truth.max() for truth in actual)
    return Score(rows, r2=r2 if varies and np.isfinite(r2) else None)


def score_rows(model: Model, dataset: Dataset, rows: Ints) -> Score | None:
    cells, _ = match_columns(model.sources.values(), dataset.table)
    return score_predictions(model, model.predict(take_rows(cells, rows)), true_values(model, dataset, rows))


RARE_SHARE = 0.5
"""A class is rare below this much of an even share: one row in four, for two classes."""
MIN_ROWS_FOR_RARITY = 40
EPSILON = float(np.finfo(np.float64).eps)

MetricFunction = Callable[[Model, list[Floats], list[Floats]], float | None]
"""From a model, what it predicted and the `true_values`. None where the rows leave it undefined."""


@dataclass(frozen=True)
class Metric:
    key: str
    title: str
    compute: MetricFunction
    is_percentage: bool = False

    def evaluate(self, model: Model, dataset: Dataset, rows: Ints) -> float | None:
        cells, _ = match_columns(model.sources.values(), dataset.table)
        return self.compute(model, model.predict(take_rows(cells, rows)), true_values(model, dataset, rows))

    def format_value(self, value: float | None) -> str:
        if value is None or not np.isfinite(value):
            return "undefined"
        if self.is_percentage:
            return f"{value:.1%}"
        return f"{value:z.3f}".replace("-", "−") if abs(value) < 10 else format_number(value)


def binary_counts(scores: Floats, positive: Bools) -> tuple[Floats, Ints, Ints]:
    """Each distinct score from the highest down, and the positive and negative rows that reach it."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = np.cumsum(positive[order].astype(np.intp))[ends]
    return scores[order][ends], found, ends + 1 - found


def roc_auc(scores: Floats, positive: Bools) -> float:
    _, found, false = binary_counts(scores, positive)
    return float(np.trapezoid(np.r_[0, found / found[-1]], np.r_[0, false / false[-1]]))


def row_log_losses(probabilities: Floats, truth: Ints) -> Floats:
    """A class that the model does not know, coded −1, has probability 0."""
    given = np.where(truth >= 0, probabilities[np.arange(len(truth)), truth], 0)
    losses: Floats = -np.log(np.clip(given, EPSILON, 1 - EPSILON))
    return losses


def _over_targets(
    formula: Callable[[Target, Floats, Ints], float | None],
    model: Model,
    predicted: list[Floats],
    actual: list[Floats],
) -> float | None:
    """The mean over a classifier's targets, each on the rows that have it."""
    values = []
    for head, probabilities, truth in zip(model.heads, predicted, actual, strict=True):
        known = ~np.isnan(truth)
        if not head.target.classes or not known.any() or not np.isfinite(probabilities).all():
            return None
        values.append(formula(head.target, probabilities[known], truth[known].astype(np.intp)))
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _auc(target: Target, probabilities: Floats, truth: Ints) -> float | None:
    """Each class against the rest, and the plain mean over the classes that the rows hold."""
    codes = [1] if len(target.classes) == 2 else range(len(target.classes))
    splits = [(code, truth == code) for code in codes]
    areas = [roc_auc(probabilities[:, code], mask) for code, mask in splits if 0 < mask.sum() < len(mask)]
    return float(np.mean(areas)) if areas else None


def _balanced_accuracy(target: Target, probabilities: Floats, truth: Ints) -> float:
    rows, right = np.bincount(truth + 1), np.bincount(truth + 1, target.predict_class(probabilities) == truth)
    return float(np.mean(right[rows > 0] / rows[rows > 0]))


def _log_loss(target: Target, probabilities: Floats, truth: Ints) -> float:
    return float(row_log_losses(probabilities, truth).mean())


def _plain(model: Model, predicted: list[Floats], actual: list[Floats]) -> float | None:
    score = score_predictions(model, predicted, actual)
    return score.value if score else None


ACCURACY = Metric("accuracy", "accuracy", _plain, is_percentage=True)
R2 = Metric("r2", "R²", _plain)
AUC = Metric("auc", "AUC", partial(_over_targets, _auc))
BALANCED_ACCURACY = Metric(
    "balanced_accuracy", "balanced accuracy", partial(_over_targets, _balanced_accuracy), is_percentage=True
)
LOG_LOSS = Metric("log_loss", "log loss", partial(_over_targets, _log_loss))
CLASS_METRICS = (BALANCED_ACCURACY, AUC, LOG_LOSS)


def rare_class(dataset: Dataset) -> str | None:
    """The least common class of a lone target, if accuracy would hardly notice it being missed."""
    if dataset.task != "classification" or dataset.is_goal or len(dataset.targets) != 1:
        return None
    [column] = dataset.target_columns()
    codes, counts = np.unique(column.values[dataset.non_test_rows()], return_counts=True)
    if counts.sum() < MIN_ROWS_FOR_RARITY or counts.min() >= RARE_SHARE * counts.mean():
        return None
    return str(column.classes[codes[counts.argmin()]])


def positive_class(dataset: Dataset, classes: tuple[str, ...]) -> int:
    """The position of the class whose recall and precision matter: a rare one, or else the last."""
    rare = rare_class(dataset)
    return classes.index(rare) if rare in classes else len(classes) - 1


def default_metric(dataset: Dataset) -> Metric:
    """What models of this data are compared by. Higher is better."""
    if dataset.task == "regression":
        return R2
    if rare_class(dataset) is None:
        return ACCURACY
    # With two classes the threshold can still be moved, so what counts is how the rows are ranked.
    return AUC if len(dataset.target_columns()[0].classes) == 2 else BALANCED_ACCURACY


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
