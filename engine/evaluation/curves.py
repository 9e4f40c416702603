"""How one class is told from the rest at every threshold, and how far its probabilities can be believed."""

from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.evaluation.results import SubsetResult
from neuroloom.engine.model.measures import binary_counts

CALIBRATION_BINS = 10


class ClassCurves(NamedTuple):
    """The first four go together, from the highest threshold down."""

    thresholds: Floats
    recall: Floats
    false_positive_rate: Floats
    """The share of the other classes' rows that are taken for this one."""
    precision: Floats
    predicted: Floats
    observed: Floats
    """In bins of like probability, each with as many rows: its mean, and the share that are of the class."""

    @property
    def auc(self) -> float:
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, self.false_positive_rate]))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def threshold_index(self, threshold: float) -> int:
        """Of the point that this threshold gives; −1 if no row reaches it."""
        return int(np.count_nonzero(self.thresholds >= threshold)) - 1


def class_curves(outcome: SubsetResult, head: int, code: int) -> ClassCurves | None:
    """None unless the rows hold both this class and another."""
    known = ~np.isnan(outcome.actual[head])
    probabilities, positive = outcome.predicted[head][known, code], outcome.actual[head][known] == code
    if positive.all() or not positive.any() or not np.isfinite(probabilities).all():
        return None
    thresholds, found, false = binary_counts(probabilities, positive)
    edges = np.percentile(probabilities, np.linspace(0, 1, CALIBRATION_BINS + 1) * 100)
    bins = np.searchsorted(edges[1:-1], probabilities)
    sizes = np.bincount(bins)
    predicted, observed = (
        np.bincount(bins, w)[sizes > 0] / sizes[sizes > 0] for w in (probabilities, positive)
    )
    return ClassCurves(
        thresholds, found / found[-1], false / false[-1], found / (found + false), predicted, observed
    )


def curves_table(outcome: SubsetResult) -> list[list[str | float]]:
    """As a table: a heading, and then a line for each threshold of each class."""
    lines: list[list[str | float]] = [["target", "class", "threshold", "recall", "false_alarms", "precision"]]
    for place, head in enumerate(outcome.model.heads):
        for code, name in enumerate(head.target.classes):
            if (code or len(head.target.classes) > 2) and (curves := class_curves(outcome, place, code)):
                lines += ([head.target.name, name, *one] for one in np.column_stack(curves[:4]).tolist())
    return lines
