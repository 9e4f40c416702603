"""Trains several candidates on the same rows and scores them on rows held back. Test rows take no part."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data import splits
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.parallel import parallel_map
from neuroloom.engine.evaluation.runs import replace_network
from neuroloom.engine.formatting import format_number
from neuroloom.engine.model.metrics import Metric, default_metric
from neuroloom.engine.project import setup
from neuroloom.engine.project.problems import find_problems
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import MAX_SEED
from neuroloom.engine.project.setup import keep_thresholds
from neuroloom.engine.project.training_state import StopReason
from neuroloom.engine.training import fit
from neuroloom.engine.workers import report_progress

MAX_REPEATS = 100


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    project: Project
    exact: bool = False
    """Solved by least squares, not trained."""

    @cached_property
    def metric(self) -> Metric:
        return default_metric(self.project.dataset)


class FoldScore(NamedTuple):
    """The scores of one training run; NaN where the rows leave one undefined."""

    training: float
    validation: float
    diverged: bool


@dataclass(frozen=True, eq=False)
class CandidateScores:
    candidate: Candidate
    fold_scores: tuple[FoldScore, ...]

    @property
    def training(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        return _spread([trial.training for trial in self.fold_scores])

    @property
    def validation(self) -> tuple[float, float]:
        return _spread([trial.validation for trial in self.fold_scores])

    @property
    def diverged(self) -> int:
        return sum(trial.diverged for trial in self.fold_scores)

    def format_score(self, figures: tuple[float, float]) -> str:
        """'95.0% ± 2.1%' for `training` or `validation`."""
        mean, spread = figures
        if not math.isfinite(mean):
            return "undefined"
        if self.candidate.metric.is_percentage:
            return f"{mean:.1%} ± {spread:.1%}"
        return f"{mean:z.4f} ± {spread:.4f}".replace("-", "−") if mean > -10 else format_number(mean)


def _spread(scores: list[float]) -> tuple[float, float]:
    known: Floats = np.array([value for value in scores if math.isfinite(value)])
    with np.errstate(over="ignore"):
        return (float(known.mean()), float(known.std())) if len(known) else (math.nan, math.nan)


def best_candidate(outcomes: Sequence[CandidateScores]) -> CandidateScores | None:
    """The highest mean validation score among those that never diverged; of equals, the first."""
    sound = [one for one in outcomes if not one.diverged and math.isfinite(one.validation[0])]
    return max(sound, key=lambda one: round(one.validation[0], 12), default=None)


def first_within_one_se(outcomes: Sequence[CandidateScores]) -> CandidateScores | None:
    """The first one ahead of the best that is within its standard error: such a gap may well be luck."""
    if (winner := best_candidate(outcomes)) is None:
        return None
    mean, spread = winner.validation
    bar = mean - spread / math.sqrt(max(1, len(winner.fold_scores) - 1))
    earlier = outcomes[: outcomes.index(winner)]
    return next((one for one in earlier if not one.diverged and one.validation[0] >= bar), None)


def cross_validate(
    candidates: Sequence[Candidate],
    *,
    folds: int = 5,
    seeds: int | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
) -> list[CandidateScores]:
    """Cross-validates candidates that share their data, or with `seeds` repeats them on its one split.

    Any executor, and any number of threads, gives the same figures.
    """
    for candidate in candidates:
        check_candidate(candidate)
    first = candidates[0].project
    data, seed = first.dataset, first.settings.seed
    held = splits.make_folds(data, folds, seed) if seeds is None else _repeats(data, seeds)
    jobs = [
        partial(fit_and_score, one, rows, number) for one in candidates for number, rows in enumerate(held)
    ]
    with parallel_map(executor, threads) as workers:
        trials = iter(list(workers.run(jobs)))
    return [CandidateScores(candidate, tuple(next(trials) for _ in held)) for candidate in candidates]


def why_no_validation(project: Project) -> str:
    """Why no rows can be held back, or nothing. It is quick, since the window asks after every edit."""
    data = project.data
    if data is None or not data.targets or data.is_goal:
        return "This needs a table with a target, so that some rows can be held back."
    return ""


def check_candidate(candidate: Candidate) -> None:
    project = candidate.project
    reasons = [problem.message for problem in find_problems(project) if problem.is_blocking]
    if reason := next(iter(reasons), fit.why_no_least_squares(project) if candidate.exact else ""):
        raise InputError(reason)


def _repeats(dataset: Dataset, seeds: int) -> list[Ints]:
    if not 1 <= seeds <= MAX_REPEATS:
        raise InputError(f"The number of seeds must lie between 1 and {MAX_REPEATS}, not {seeds}.")
    if not len(rows := dataset.rows(Subset.VALIDATION)):
        raise InputError("Comparing over seeds needs validation rows. Hold some back, or use folds.")
    return [rows] * seeds


def fold_project(candidate: Candidate, held: Ints, number: int) -> Project:
    """An untrained copy that knows nothing of the held rows: not in its scaling, nor in when it stops."""
    given, settings = candidate.project, candidate.project.settings
    stops_early = settings.patience and not candidate.exact
    share = settings.validation / (1 - settings.test) if stops_early else 0.0
    data = splits.fold_dataset(given.dataset, held, share, settings.seed + 1)
    project = replace(given, network=given.network.copy(), data=data)
    project.settings = settings.with_changes(seed=(settings.seed + number) % (MAX_SEED + 1))
    _start_afresh(project)
    return project


def fit_and_score(candidate: Candidate, held: Ints, number: int) -> FoldScore:
    project = fold_project(candidate, held, number)
    if candidate.exact:
        fit.solve_least_squares(project)
    else:
        fit.train_project(project, lambda state: report_progress())
    model, dataset = project.model(), project.dataset
    scores = (
        candidate.metric.evaluate(model, dataset, rows) for rows in (dataset.rows(Subset.TRAINING), held)
    )
    training, validation = (math.nan if value is None else value for value in scores)
    return FoldScore(training, validation, project.training.stop == StopReason.DIVERGED)


def apply_candidate(project: Project, candidate: Candidate) -> None:
    """Gives a project with the same data the candidate's network and settings: solved, or ready to train."""
    chosen, old = candidate.project, project.encoding
    replace_network(project, chosen.network)
    project.encoding, project.settings = chosen.encoding, chosen.settings
    keep_thresholds(project, old)
    _start_afresh(project)
    if candidate.exact:
        fit.solve_least_squares(project)


def _start_afresh(project: Project) -> None:
    project.draws = -1  # So that the next draw is the seed's first, as in a network that was just built.
    setup.reinitialise_weights(project)
