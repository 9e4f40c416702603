"""A model's scores beside two baselines, its errors, and its ROC and calibration curves."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import ColumnArrays, match_columns, take_rows
from neuroloom.engine.evaluation.linear_baseline import fit_linear_baseline
from neuroloom.engine.formatting import format_count, format_number
from neuroloom.engine.inspection.explanations import Importance, permutation_importance
from neuroloom.engine.model import metrics
from neuroloom.engine.model.metrics import MIN_RELIABLE_ROWS, Metric, Score, binary_counts, score_predictions
from neuroloom.engine.model.model import Model, true_values

SUBSETS = (Subset.TRAINING, Subset.VALIDATION, Subset.TEST)
Value = TypeVar("Value")
_known: WeakKeyDictionary[Dataset, dict[object, tuple[object, Any]]] = WeakKeyDictionary()


def cached_for_dataset(work: Callable[..., Value], model: Model, dataset: Dataset, *more: object) -> Value:
    """`work(model, dataset, *more)`, for work that ignores the weights, so training need not redo it."""
    basis = model.sources, model.features, [head.target.classes for head in model.heads], more
    known = _known.setdefault(dataset, {})
    if work not in known or known[work][0] != basis:
        known[work] = basis, work(model, dataset, *more)
    value: Value = known[work][1]
    return value


class RegressionErrors(NamedTuple):
    """In the target's own units."""

    rmse: float
    mae: float


class ClassScore(NamedTuple):
    name: str
    rows: int
    precision: float | None
    """None for a class that is never predicted."""
    recall: float | None


@dataclass(frozen=True, eq=False)
class SubsetResult:
    """What a model made of some rows. The lists, and each `head` below, follow `Model.heads`."""

    model: Model
    rows: Ints
    predicted: list[Floats]
    actual: list[Floats]

    @cached_property
    def score(self) -> Score:
        score = score_predictions(self.model, self.predicted, self.actual)
        assert score is not None
        return score

    def metric_value(self, measure: Metric) -> float | None:
        return measure.compute(self.model, self.predicted, self.actual)

    def standard_error(self, value: float, rows: int | None = None) -> float:
        """Roughly, of a score of about this value on so many rows."""
        error = 1 - min(max(value, 0), 1)
        spread = math.sqrt(error * (1 - error)) if self.model.is_classifier else 2 * error
        return spread / math.sqrt(rows or len(self.rows))

    def take(self, places: Bools | Ints) -> "SubsetResult":
        return SubsetResult(
            self.model,
            self.rows[places],
            [p[places] for p in self.predicted],
            [a[places] for a in self.actual],
        )

    def predicted_classes(self, head: int) -> Ints:
        return self.model.heads[head].target.predict_class(self.predicted[head])

    def residuals(self, head: int) -> Floats:
        """Actual minus predicted."""
        return self.actual[head] - self.predicted[head][:, 0]

    def errors(self, head: int) -> RegressionErrors | None:
        """None where the predictions overflow."""
        sizes = np.abs(self.residuals(head))
        with np.errstate(all="ignore"):
            errors = RegressionErrors(float(np.sqrt(np.mean(sizes**2))), float(sizes.mean()))
        return errors if math.isfinite(errors.rmse) else None

    def confusion_matrix(self, head: int) -> Ints:
        """Row counts as [actual class, predicted class]."""
        size, known = self.predicted[head].shape[1], self.actual[head] >= 0
        cells = self.actual[head][known].astype(int) * size + self.predicted_classes(head)[known]
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    def confusion_cell(self, head: int, actual: int, predicted: int) -> "SubsetResult":
        """The rows behind one count of `confusion_matrix`."""
        return self.take((self.actual[head] == actual) & (self.predicted_classes(head) == predicted))

    def class_scores(self, head: int) -> list[ClassScore]:
        matrix = self.confusion_matrix(head)
        counts = zip(matrix.diagonal().tolist(), matrix.sum(0).tolist(), matrix.sum(1).tolist(), strict=True)
        return [
            ClassScore(name, real, right / claimed if claimed else None, right / real if real else None)
            for name, (right, claimed, real) in zip(
                self.model.heads[head].target.classes, counts, strict=True
            )
        ]


def concatenate_results(outcomes: Sequence[SubsetResult]) -> SubsetResult:
    return SubsetResult(
        outcomes[0].model,
        np.concatenate([outcome.rows for outcome in outcomes]),
        [np.concatenate(pieces) for pieces in zip(*(o.predicted for o in outcomes), strict=True)],
        [np.concatenate(pieces) for pieces in zip(*(o.actual for o in outcomes), strict=True)],
    )


@dataclass(frozen=True, eq=False)
class Results:
    """The mappings hold only the parts that have rows. All the rows of a scored file are test rows."""

    dataset: Dataset
    subsets: dict[Subset, SubsetResult]
    baselines: dict[Subset, SubsetResult]
    """Of always answering the training rows' commonest class, or their mean."""
    linear: dict[Subset, SubsetResult]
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
    def held_out(self) -> SubsetResult | None:
        """The validation rows, and then the test rows."""
        held = [outcome for part, outcome in self.subsets.items() if part != Subset.TRAINING]
        return concatenate_results(held) if held else None

    @cached_property
    def importances(self) -> dict[str, Importance]:
        return permutation_importance(self.model, self.dataset)

    def importance(self) -> dict[str, float]:
        return {name: one.mean for name, one in self.importances.items()}

    @property
    def has_rare_class(self) -> bool:
        return self.metric not in (metrics.ACCURACY, metrics.R2)

    def format_score(self, outcome: SubsetResult) -> str:
        """The figure that judges it."""
        if not self.has_rare_class:
            return str(outcome.score)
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

    @cached_property
    def table(self) -> list[list[str]]:
        """The scores side by side, as text. The first row and column are headings."""
        model, outcomes = self.model, self.subsets.values()
        trivial = f"Baseline: {'commonest class' if model.is_classifier else 'the mean'}"
        rivals = {"Model": self.subsets, "Linear model": self.linear, trivial: self.baselines}
        sizes = {part: len(outcome.rows) for part, outcome in self.subsets.items()}
        few = {
            part: f" (only {format_count(size, 'row')})"
            for part, size in sizes.items()
            if size < MIN_RELIABLE_ROWS
        }
        rows = [["", *(self.title(part) + few.get(part, "") for part in sizes)]]
        rows += [[name, *map(self.format_score, each.values())] for name, each in rivals.items() if each]
        if self.has_rare_class:
            for name, each in (("Model", self.subsets), ("Baseline", self.baselines)):
                rows.append([f"{name}: accuracy", *(str(outcome.score) for outcome in each.values())])
        if model.is_classifier:
            others = (measure for measure in metrics.CLASS_METRICS if measure is not self.metric)
            return rows + [
                [f"Model: {m.title}", *(m.format_value(o.metric_value(m)) for o in outcomes)] for m in others
            ]
        for place, head in enumerate(model.heads):
            errors = [outcome.errors(place) for outcome in outcomes]
            for position, name in enumerate(("RMSE", "MAE")):
                cells = (format_number(pair[position], 4) if pair else "–" for pair in errors)
                rows.append([f"Model: {name} of {head.target.name}", *cells])
        return [*rows, ["Rows", *(f"{size:,}" for size in sizes.values())]]

    def summary(self, part: Subset) -> dict[str, object]:
        """One part's figures, for scripts."""
        outcome, heads = self.subsets[part], self.model.heads
        summary: dict[str, object] = {"r2": outcome.score.value}
        if self.model.is_classifier:
            summary = {"accuracy": outcome.score.value, "right": outcome.score.correct}
            summary |= {measure.key: outcome.metric_value(measure) for measure in metrics.CLASS_METRICS}
        summary |= {"rows": len(outcome.rows), "baseline": self.baselines[part].score.value}
        summary["linear"] = self.linear[part].score.value if self.linear else None
        details = {head.target.name: _details(outcome, place) for place, head in enumerate(heads)}
        return summary | (details[heads[0].target.name] if len(heads) == 1 else {"targets": details})


def _details(outcome: SubsetResult, head: int) -> dict[str, object]:
    if outcome.model.is_classifier:
        classes = [score._asdict() for score in outcome.class_scores(head)]
        return {"classes": classes, "confusion": outcome.confusion_matrix(head).tolist()}
    errors = outcome.errors(head)
    return errors._asdict() if errors else {"rmse": None, "mae": None}


def evaluate_model(model: Model, dataset: Dataset, balance: bool = False) -> Results:
    """With `balance`, the linear model weighs the classes equally, as the network was made to."""
    return evaluate_columns(
        model, dataset, match_columns(model.sources.values(), dataset.table)[0], dataset, balance
    )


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
            results.subsets[part] = SubsetResult(model, rows, model.predict(own), actual)
            constant = [np.broadcast_to(answer, (len(rows), len(answer))) for answer in answers]
            results.baselines[part] = SubsetResult(plain, rows, constant, actual)
            if line is not None:
                results.linear[part] = SubsetResult(model, rows, line.predict(model, own), actual)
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
