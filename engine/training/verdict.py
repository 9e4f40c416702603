"""Says plainly whether a model underfits or overfits, or that the rows cannot tell."""

import math
from typing import Literal, NamedTuple

import numpy as np

from neuroloom.engine.data import neighbours
from neuroloom.engine.data.dataset import Part
from neuroloom.engine.training.job import examples
from neuroloom.engine.training.results import Outcome, Results
from neuroloom.engine.words import count

FEWEST_HELD_OUT = 20
LEAST_LEAD = 0.1
"""A model that removes less than this share of the baseline's error has learned next to nothing."""
LEAST_GAP = 0.08
FEWEST_FOR_A_PATTERN = 30


class Verdict(NamedTuple):
    kind: Literal["good", "underfits", "overfits", "unsure"]
    text: str


def judge(results: Results) -> Verdict:
    trained = results.outcomes[Part.TRAINING].score.value
    baseline = results.baselines[Part.TRAINING].score.value
    if trained is None or baseline is None:
        return Verdict("unsure", "The training rows give no score to judge the model by.")
    if trained - baseline < LEAST_LEAD * (1 - baseline):
        return Verdict(
            "underfits",
            "The model underfits: even on training rows it is little or no better than the baseline. "
            "Train longer, or add neurons or inputs; the columns may also say little about the target.",
        )
    if _leaves_a_pattern(results, trained):
        return Verdict(
            "underfits",
            "The model underfits: rows that lie close together share its errors, so a pattern is left to "
            "learn. Train longer, or add neurons or derived inputs.",
        )
    return _judge_held_out(results, trained)


def _judge_held_out(results: Results, trained: float) -> Verdict:
    if results.dataset.held_rows_were_trained:
        return Verdict(
            "unsure",
            "The rows were split anew after training, so the model has seen some that are now held out. "
            "For a fair score, train again from random weights.",
        )
    parts = [part for part in results.outcomes if part != Part.TRAINING]
    if not parts:
        return Verdict("unsure", "No rows were held out, so nothing shows how the model does on new rows.")
    outcome = _pooled([results.outcomes[part] for part in parts])
    held, baseline = outcome.score.value, _pooled([results.baselines[part] for part in parts]).score.value
    if len(outcome.rows) < FEWEST_HELD_OUT or held is None or baseline is None:
        rows = count(len(outcome.rows), "row")
        return Verdict("unsure", f"Too few rows were held out ({rows}) to tell whether the model overfits.")
    error = 1 - (trained + max(held, 0)) / 2
    spread = math.sqrt(error * (1 - error)) if outcome.model.classifies else 2 * error
    two_standard_errors = 2 * spread / math.sqrt(len(outcome.rows))
    if trained - held > max(LEAST_GAP, two_standard_errors):
        return Verdict(
            "overfits",
            "The model overfits: it does clearly better on training rows than on rows held out. "
            "Try fewer neurons or inputs, a larger L2 penalty, or more rows.",
        )
    if held - baseline < LEAST_LEAD * (1 - baseline) / 2:
        return Verdict("unsure", "On rows held out, the model does little or no better than the baseline.")
    return Verdict("good", "The model beats the baseline, with no clear sign of underfitting or overfitting.")


def _pooled(outcomes: list[Outcome]) -> Outcome:
    return Outcome(
        outcomes[0].model,
        np.concatenate([outcome.rows for outcome in outcomes]),
        [np.concatenate(pieces) for pieces in zip(*(o.predicted for o in outcomes), strict=True)],
        [np.concatenate(pieces) for pieces in zip(*(o.actual for o in outcomes), strict=True)],
    )


def _leaves_a_pattern(results: Results, trained: float) -> bool:
    """Whether correcting each row by its neighbours' errors would remove much of the error."""
    outcome, validation = results.outcomes[Part.TRAINING], results.outcomes.get(Part.VALIDATION)
    # Validation rows add evidence, unless their errors are so much larger that overfitting made them.
    if validation and 1 - (validation.score.value or 0) <= 2 * (1 - trained):
        outcome = _pooled([outcome, validation])
    if len(outcome.rows) < FEWEST_FOR_A_PATTERN or results.dataset.is_truth_table:
        return False
    model, sample = outcome.model, neighbours.sample(len(outcome.rows))
    rows = outcome.rows[sample]
    predicted, actual = ([each[sample] for each in heads] for heads in (outcome.predicted, outcome.actual))
    with np.errstate(all="ignore"):
        nearest = neighbours.nearest_rows(examples(model, results.dataset, rows).inputs)
    corrected = []
    for guess, truth in zip(predicted, actual, strict=True):
        aim = truth[:, None] == np.arange(guess.shape[1]) if model.classifies else truth[:, None]
        corrected.append(guess + (aim - guess)[nearest].mean(axis=1))
    before, after = (Outcome(model, rows, guesses, actual).score.value for guesses in (predicted, corrected))
    if before is None or after is None:
        return False
    return after - before > max((1 - trained) / 3, 0.03, 4 / len(rows))
