"""An honest account of a model: its scores beside a baseline, its errors, and what it relies on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.data.encoding import feature_values
from neuroloom.engine.data.matching import match, take
from neuroloom.engine.model import Model
from neuroloom.engine.training.scores import Score, actual_values, score_predictions
from neuroloom.engine.words import short_number

PARTS = (Part.TRAINING, Part.VALIDATION, Part.TEST)
IMPORTANCE_ROWS = (200, 2000)
IMPORTANCE_WORK = 10**10
"""Rows × columns × parameters: wide models are judged on fewer rows."""
MOST_SHUFFLES = 30


class Errors(NamedTuple):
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
class Outcome:
    """What a model made of some rows. The lists, and each `head` below, follow `Model.heads`."""

    model: Model
    rows: Ints
    predicted: list[Floats]
    actual: list[Floats]

    @property
    def score(self) -> Score:
        score = score_predictions(self.model, self.predicted, self.actual)
        assert score is not None
        return score

    def residuals(self, head: int) -> Floats:
        """Actual minus predicted."""
        return self.actual[head] - self.predicted[head][:, 0]

    def errors(self, head: int) -> Errors | None:
        """None where the predictions overflow."""
        sizes = np.abs(self.residuals(head))
        with np.errstate(all="ignore"):
            errors = Errors(float(np.sqrt(np.mean(sizes**2))), float(sizes.mean()))
        return errors if math.isfinite(errors.rmse) else None

    def confusion(self, head: int) -> Ints:
        """Row counts as [actual class, predicted class]."""
        size, known = self.predicted[head].shape[1], self.actual[head] >= 0
        cells = self.actual[head][known].astype(int) * size + self.predicted[head][known].argmax(axis=1)
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    def rows_in_cell(self, head: int, actual: int, predicted: int) -> Ints:
        """The table's rows behind one count of `confusion`."""
        rows: Ints = self.rows[
            (self.actual[head] == actual) & (self.predicted[head].argmax(axis=1) == predicted)
        ]
        return rows

    def class_scores(self, head: int) -> list[ClassScore]:
        matrix = self.confusion(head)
        counts = zip(matrix.diagonal().tolist(), matrix.sum(0).tolist(), matrix.sum(1).tolist(), strict=True)
        return [
            ClassScore(name, real, right / claimed if claimed else None, right / real if real else None)
            for name, (right, claimed, real) in zip(
                self.model.heads[head].target.classes, counts, strict=True
            )
        ]


@dataclass(frozen=True, eq=False)
class Results:
    """Both mappings hold only the parts that have rows."""

    dataset: Dataset
    outcomes: dict[Part, Outcome]
    baselines: dict[Part, Outcome]
    """Of always answering the training rows' commonest class, or their mean."""

    def table(self) -> list[list[str]]:
        """The scores side by side, as text. The first row and column are headings."""
        outcomes = list(self.outcomes.values())
        model, baselines = outcomes[0].model, self.baselines.values()
        rows = [
            ["", *(part.name.capitalize() for part in self.outcomes)],
            ["Model", *(str(outcome.score) for outcome in outcomes)],
            [
                f"Baseline: {'commonest class' if model.classifies else 'the mean'}",
                *(str(b.score) for b in baselines),
            ],
        ]
        if model.classifies:
            return rows
        for place, head in enumerate(model.heads):
            errors = [outcome.errors(place) for outcome in outcomes]
            for position, name in enumerate(("RMSE", "MAE")):
                cells = (short_number(pair[position], 4) if pair else "–" for pair in errors)
                rows.append([f"Model: {name} of {head.target.name}", *cells])
        return [*rows, ["Rows", *(f"{len(outcome.rows):,}" for outcome in outcomes)]]

    @property
    def importance_part(self) -> Part:
        """Dropping columns by their importance is choosing a model, which test rows take no part in."""
        return Part.VALIDATION if Part.VALIDATION in self.outcomes else Part.TRAINING

    def importance(self) -> dict[str, float]:
        """How far accuracy or R² falls when each column is shuffled among the rows, largest first."""
        outcome, draws = self.outcomes[self.importance_part], np.random.default_rng(0)
        model = outcome.model
        affordable = IMPORTANCE_WORK // (len(model.sources) * len(model.parameters))
        size = int(np.clip(affordable, *IMPORTANCE_ROWS))
        sample = draws.permutation(outcome.rows)[:size]
        # Few rows are shuffled many times, all in one pass.
        shuffles = [draws.permutation(sample) for _ in range(min(MOST_SHUFFLES, size // len(sample)))]
        rows, shuffled = np.tile(sample, len(shuffles)), np.concatenate(shuffles)
        every, _ = match(model.sources.values(), self.dataset.table)
        cells, actual = take(every, rows), actual_values(model, self.dataset, rows)

        def value(name: str | None) -> float:
            changed, mixed = inputs.copy(), {**cells, name: every[name][shuffled]} if name else cells
            for place, feature in enumerate(model.features):
                if any(term.column == name for term in feature.terms):
                    changed[:, place] = feature_values(feature, model.sources, mixed)
            outputs = evaluate(model.plan, model.parameters, changed)
            return (
                Outcome(model, rows, [head.read(outputs) for head in model.heads], actual).score.value or 0.0
            )

        with np.errstate(all="ignore"):
            inputs = model.encode(cells)
            whole = value(None)
            falls = {name: whole - value(name) for name in model.sources}
        return dict(sorted(falls.items(), key=lambda item: -item[1]))


def assess(model: Model, dataset: Dataset) -> Results:
    cells, _ = match(model.sources.values(), dataset.table)
    outcomes = {
        part: Outcome(model, rows, model.predict(take(cells, rows)), actual_values(model, dataset, rows))
        for part in PARTS
        if len(rows := dataset.rows(part))
    }
    answers = list(_trivial_answers(outcomes[Part.TRAINING]))
    baselines = {
        part: Outcome(model, o.rows, [np.broadcast_to(a, (len(o.rows), len(a))) for a in answers], o.actual)
        for part, o in outcomes.items()
    }
    return Results(dataset, outcomes, baselines)


def _trivial_answers(training: Outcome) -> Iterator[Floats]:
    for head, actual in zip(training.model.heads, training.actual, strict=True):
        if head.target.classes:
            counts = np.bincount(actual[actual >= 0].astype(int), minlength=len(head.target.classes))
            yield counts / max(1, counts.sum())
        else:
            yield np.array([actual.mean()])
