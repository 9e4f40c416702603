"""How well a model does on some rows, in the table's own terms."""

from dataclasses import dataclass, replace

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.matching import class_codes, match_columns, take_rows
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_number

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


def true_values(model: Model, dataset: Dataset, rows: Ints) -> list[Floats]:
    """For each head, the rows' true numbers or class positions; NaN where the table has none."""
    actual = []
    for head in model.heads:
        column = dataset.table.column(head.target.name)
        column = replace(column, values=column.values[rows])  # First, since a few rows of millions is usual.
        values = class_codes(column, head.target.classes) if head.target.classes else column.values
        actual.append(np.where(column.missing, np.nan, values))
    return actual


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
