"""A model's scores beside two baselines, its errors, and its ROC and calibration curves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.caching import Cache, weak_cache
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import ColumnArrays, take_rows
from neuroloom.engine.evaluation.linear_baseline import fit_linear_baseline
from neuroloom.engine.formatting import format_count
from neuroloom.engine.inspection.explanations import Importance, permutation_importance
from neuroloom.engine.model import metrics
from neuroloom.engine.model.metrics import (
    METRICS,
    MIN_RELIABLE_ROWS,
    Metric,
    Score,
    binary_counts,
    concatenate_scores,
)
from neuroloom.engine.model.model import Model, true_values

SUBSETS = (Subset.TRAINING, Subset.VALIDATION, Subset.TEST)
Value = TypeVar("Value")


@weak_cache
def _cache_of(dataset: Dataset) -> Cache:
    return Cache()


def cached_for_dataset(work: Callable[..., Value], model: Model, dataset: Dataset, *more: object) -> Value:
    """`work(model, dataset, *more)`, for work that ignores the weights, so training need not redo it."""
    basis = model.sources, model.features, [head.target.classes for head in model.heads], more
    return _cache_of(dataset).fetch(work, basis, lambda: work(model, dataset, *more))


@dataclass(frozen=True, eq=False)
class Results:
    """The mappings hold only the parts that have rows. All the rows of a scored file are test rows."""

    dataset: Dataset
    subsets: dict[Subset, Score]
    baselines: dict[Subset, Score]
    """Of always answering the training rows' commonest class, or their mean."""
    linear: dict[Subset, Score]
    """Of a linear model on the same inputs. Empty if the training rows are not at hand."""
    metric: Metric
    """What judges the model."""

    @property
    def model(self) -> Model:
        return next(iter(self.subsets.values())).model

    @property
    def is_external(self) -> bool:
        return Subset.TRAINING not in self.subsets

    @cached_property
    def held_out(self) -> Score | None:
        """The validation rows, and then the test rows."""
        held = [outcome for part, outcome in self.subsets.items() if part != Subset.TRAINING]
        return concatenate_scores(held) if held else None

    @cached_property
    def importances(self) -> dict[str, Importance]:
        return permutation_importance(self.model, self.dataset)

    def importance(self) -> dict[str, float]:
        return {name: one.mean for name, one in self.importances.items()}

    @property
    def has_rare_class(self) -> bool:
        return self.metric not in (metrics.ACCURACY, metrics.R2)

    def format_score(self, outcome: Score) -> str:
        """The figure that judges it."""
        if not self.has_rare_class:
            return str(outcome)
        name = "AUC" if self.metric is metrics.AUC else "balanced"
        return f"{name} {self.metric.format_value(outcome.metric_value(self.metric))}"

    def title(self, part: Subset) -> str:
        return self.dataset.table.name if self.is_external else part.name.capitalize()

    def with_model(self, model: Model) -> "Results":
        """For a model that differs in its thresholds alone."""
        outcomes, linear = (
            {part: replace(one, model=model) for part, one in each.items()}
            for each in (self.subsets, self.linear)
        )
        return replace(self, subsets=outcomes, linear=linear)

    def _metrics(self, has_unit: bool) -> list[Metric]:
        task = "classification" if self.model.is_classifier else "regression"
        return [metric for metric in METRICS.values() if (metric.task, metric.has_unit) == (task, has_unit)]

    @cached_property
    def table(self) -> list[list[str]]:
        """The subsets' scores side by side, as text. The first row and column are headings."""
        model, scores, headings = self.model, self.subsets.values(), [""]
        for subset, score in self.subsets.items():
            few = f" (only {format_count(len(score.rows), 'row')})"
            headings.append(self.title(subset) + (few if len(score.rows) < MIN_RELIABLE_ROWS else ""))
        baseline = f"Baseline: {'commonest class' if model.is_classifier else 'the mean'}"
        models = {"Model": self.subsets, "Linear model": self.linear, baseline: self.baselines}
        rows = [[name, *map(self.format_score, each.values())] for name, each in models.items() if each]
        if self.has_rare_class:
            rows.append(["Model: accuracy", *map(str, scores)])
            rows.append(["Baseline: accuracy", *map(str, self.baselines.values())])

        def add_row(title: str, metric: Metric, head: int | None = None) -> None:
            rows.append([title, *(metric.format_value(score.metric_value(metric, head)) for score in scores)])

        for metric in self._metrics(has_unit=False):
            if metric not in (self.metric, metrics.ACCURACY):
                add_row(f"Model: {metric.title}", metric)
        for index, head in enumerate(model.heads):
            for metric in self._metrics(has_unit=True):
                add_row(f"Model: {metric.title} of {head.target.name}", metric, index)
        if not model.is_classifier:
            rows.append(["Rows", *(f"{len(score.rows):,}" for score in scores)])
        return [headings, *rows]

    def summary(self, subset: Subset) -> dict[str, object]:
        """Returns one subset's figures as plain values, for JSON."""
        score, heads = self.subsets[subset], self.model.heads
        summary: dict[str, object] = {}
        for metric in self._metrics(has_unit=False):
            summary[metric.key] = score.metric_value(metric)
            if metric is metrics.ACCURACY:
                summary["right"] = score.correct
        summary |= {"rows": len(score.rows), "baseline": self.baselines[subset].value}
        summary["linear"] = self.linear[subset].value if self.linear else None
        targets = {head.target.name: self._target_summary(score, index) for index, head in enumerate(heads)}
        return summary | (targets[heads[0].target.name] if len(heads) == 1 else {"targets": targets})

    def _target_summary(self, score: Score, head: int) -> dict[str, object]:
        summary: dict[str, object] = {
            metric.key: score.metric_value(metric, head) for metric in self._metrics(has_unit=True)
        }
        if self.model.is_classifier:
            summary["classes"] = [class_score._asdict() for class_score in score.class_scores(head)]
            summary["confusion"] = score.confusion_matrix(head).tolist()
        return summary


def evaluate_model(model: Model, dataset: Dataset, balance: bool = False) -> Results:
    """With `balance`, the linear model weighs the classes equally, as the network was made to."""
    return evaluate_columns(model, dataset, model.select_columns(dataset.table), dataset, balance)


def evaluate_columns(
    model: Model, dataset: Dataset, cells: ColumnArrays, trained_on: Dataset | None, balance: bool
) -> Results:
    """The baselines learn from `trained_on`. Without it there is only the trivial one, from these rows."""
    basis = trained_on or replace(dataset, parts=np.where(dataset.parts == Subset.TEST, Subset.TRAINING, -1))
    line = (
        cached_for_dataset(fit_linear_baseline, model, basis, balance)
        if trained_on and not basis.is_goal
        else None
    )
    answers = _trivial_answers(model, basis)
    heads = (replace(h, target=msgspec.structs.replace(h.target, threshold=None)) for h in model.heads)
    plain = replace(model, heads=tuple(heads))
    results = Results(dataset, {}, {}, {}, metrics.default_metric(basis))
    for part in SUBSETS:
        if len(rows := dataset.rows(part)):
            own, actual = take_rows(cells, rows), true_values(model, dataset, rows)
            results.subsets[part] = Score(model, rows, model.predict(own), actual)
            constant = [np.broadcast_to(answer, (len(rows), len(answer))) for answer in answers]
            results.baselines[part] = Score(plain, rows, constant, actual)
            if line is not None:
                results.linear[part] = Score(model, rows, line.predict(model, own), actual)
    return results


def _trivial_answers(model: Model, dataset: Dataset) -> list[Floats]:
    answers = []
    for head, actual in zip(
        model.heads, true_values(model, dataset, dataset.rows(Subset.TRAINING)), strict=True
    ):
        if head.target.classes:
            counts = np.bincount(actual[actual >= 0].astype(int), minlength=len(head.target.classes))
            answers.append(counts / max(1, counts.sum()))
        else:
            answers.append(np.array([actual.mean()]))
    return answers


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


def class_curves(outcome: Score, head: int, code: int) -> ClassCurves | None:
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


def curves_table(outcome: Score) -> list[list[str | float]]:
    """As a table: a heading, and then a line for each threshold of each class."""
    lines: list[list[str | float]] = [["target", "class", "threshold", "recall", "false_alarms", "precision"]]
    for place, head in enumerate(outcome.model.heads):
        for code, name in enumerate(head.target.classes):
            if (code or len(head.target.classes) > 2) and (curves := class_curves(outcome, place, code)):
                lines += ([head.target.name, name, *one] for one in np.column_stack(curves[:4]).tolist())
    return lines
