"""Trains several candidates on the same rows and scores them on rows held back. Test rows take no part."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.errors import InputError
from neuroloom.engine.network.graph import Patch
from neuroloom.engine.project import Project
from neuroloom.engine.training import least_squares, session, setup
from neuroloom.engine.training.problems import find_problems
from neuroloom.engine.training.scores import score
from neuroloom.engine.training.settings import MAX_SEED
from neuroloom.engine.training.state import Stop
from neuroloom.engine.words import count, short_number

MOST_REPEATS = 100
POLL_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    project: Project
    exact: bool = False
    """Solved by least squares, not trained."""

    @property
    def classifies(self) -> bool:
        return self.project.data is not None and self.project.data.task == "classification"


class Trial(NamedTuple):
    """The accuracy or R² of one training run; NaN where R² is undefined."""

    training: float
    validation: float
    diverged: bool


@dataclass(frozen=True, eq=False)
class Outcome:
    candidate: Candidate
    trials: tuple[Trial, ...]

    @property
    def training(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        return _spread([trial.training for trial in self.trials])

    @property
    def validation(self) -> tuple[float, float]:
        return _spread([trial.validation for trial in self.trials])

    @property
    def diverged(self) -> int:
        return sum(trial.diverged for trial in self.trials)

    def spell(self, figures: tuple[float, float]) -> str:
        """'95.0% ± 2.1%' for `training` or `validation`."""
        mean, spread = figures
        if not math.isfinite(mean):
            return "undefined"
        if self.candidate.classifies:
            return f"{mean:.1%} ± {spread:.1%}"
        return f"{mean:z.4f} ± {spread:.4f}".replace("-", "−") if mean > -10 else short_number(mean)


def _spread(scores: list[float]) -> tuple[float, float]:
    known: Floats = np.array([value for value in scores if math.isfinite(value)])
    with np.errstate(over="ignore"):
        return (float(known.mean()), float(known.std())) if len(known) else (math.nan, math.nan)


def best(outcomes: Sequence[Outcome]) -> Outcome | None:
    """The highest mean validation score among those that never diverged; of equals, the first."""
    sound = [one for one in outcomes if not one.diverged and math.isfinite(one.validation[0])]
    return max(sound, key=lambda one: round(one.validation[0], 12), default=None)


def first_as_good(outcomes: Sequence[Outcome]) -> Outcome | None:
    """The first one ahead of the best that is within its standard error: such a gap may well be luck."""
    if (winner := best(outcomes)) is None:
        return None
    mean, spread = winner.validation
    bar = mean - spread / math.sqrt(max(1, len(winner.trials) - 1))
    earlier = outcomes[: outcomes.index(winner)]
    return next((one for one in earlier if not one.diverged and one.validation[0] >= bar), None)


def compare(
    candidates: Sequence[Candidate],
    *,
    folds: int = 5,
    seeds: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[float], object] = lambda fraction: None,
) -> list[Outcome]:
    """Cross-validates candidates that share their data, or with `seeds` repeats them on its one split.

    Any executor gives the same figures as none. An exception from `progress` cancels the waiting trials.
    """
    for candidate in candidates:
        check(candidate)
    first = candidates[0].project
    assert first.data is not None
    held = (
        make_folds(first.data, folds, first.settings.seed) if seeds is None else _repeats(first.data, seeds)
    )
    jobs = [(candidate, rows, number) for candidate in candidates for number, rows in enumerate(held)]
    trials = iter(list(_run_here(jobs, progress)) if executor is None else _run_on(executor, jobs, progress))
    return [Outcome(candidate, tuple(next(trials) for _ in held)) for candidate in candidates]


def check(candidate: Candidate) -> None:
    project = candidate.project
    reasons = [problem.message for problem in find_problems(project) if problem.blocks]
    if reason := next(iter(reasons), least_squares.obstacle(project) if candidate.exact else ""):
        raise InputError(reason)


def _run_here(
    jobs: list[tuple[Candidate, Ints, int]], progress: Callable[[float], object]
) -> Iterator[Trial]:
    for done, job in enumerate(jobs):
        progress(done / len(jobs))
        yield run_trial(*job)


def _run_on(
    executor: Executor, jobs: list[tuple[Candidate, Ints, int]], progress: Callable[[float], object]
) -> list[Trial]:
    futures = [executor.submit(run_trial, *job) for job in jobs]
    waiting = set(futures)
    try:
        while waiting:
            progress(1 - len(waiting) / len(futures))
            done, waiting = wait(waiting, POLL_SECONDS, FIRST_COMPLETED)
            for future in done:
                future.result()  # A failure need not wait for the rest.
    finally:
        for future in waiting:
            future.cancel()
    return [future.result() for future in futures]


def _dealt(dataset: Dataset, rows: Ints, seed: int) -> Ints:
    """The rows shuffled, and then grouped by class, so that every nth of them makes a fair sample."""
    rows = np.random.default_rng([seed, 7]).permutation(rows)
    if dataset.task == "regression":
        return rows
    return rows[np.argsort(dataset.target_columns()[0].values[rows], kind="stable")]


def _usable(dataset: Dataset) -> Ints:
    return np.flatnonzero(np.isin(dataset.parts, (Part.TRAINING, Part.VALIDATION)))


def make_folds(dataset: Dataset, folds: int, seed: int) -> list[Ints]:
    if not 2 <= folds <= MOST_REPEATS:
        raise InputError(f"The number of folds must lie between 2 and {MOST_REPEATS}, not {folds}.")
    rows = _dealt(dataset, _usable(dataset), seed)
    # R² needs two rows.
    if len(rows) < (needed := folds * (2 if dataset.task == "regression" else 1)):
        raise InputError(
            f"{dataset.table.name} has {count(len(rows), 'row')} besides the test rows, "
            f"and {folds} folds need {needed}."
        )
    return [np.sort(rows[number::folds]) for number in range(folds)]


def _repeats(dataset: Dataset, seeds: int) -> list[Ints]:
    if not 1 <= seeds <= MOST_REPEATS:
        raise InputError(f"The number of seeds must lie between 1 and {MOST_REPEATS}, not {seeds}.")
    if not len(rows := dataset.rows(Part.VALIDATION)):
        raise InputError("Comparing over seeds needs validation rows. Hold some back, or use folds.")
    return [rows] * seeds


def trial_project(candidate: Candidate, held: Ints, number: int) -> Project:
    """An untrained copy that knows nothing of the held rows: not in its scaling, nor in when it stops."""
    given, settings = candidate.project, candidate.project.settings
    assert given.data is not None
    rows = _dealt(given.data, np.setdiff1d(_usable(given.data), held), settings.seed + 1)
    parts = np.full_like(given.data.parts, Part.UNUSED)
    parts[rows] = Part.TRAINING
    if settings.patience and not candidate.exact:
        share = settings.validation / (1 - settings.test)
        parts[rows[np.diff(np.floor(np.arange(len(rows) + 1) * share)) > 0]] = Part.VALIDATION
    project = replace(given, network=given.network.copy(), data=replace(given.data, parts=parts))
    project.settings = settings.changed(seed=(settings.seed + number) % (MAX_SEED + 1))
    _start_afresh(project)
    return project


def run_trial(candidate: Candidate, held: Ints, number: int) -> Trial:
    # Sums differ in their last digits with the number of threads.
    with threadpool_limits(limits=1):
        project = trial_project(candidate, held, number)
        least_squares.solve(project) if candidate.exact else session.train(project)
        model, dataset = project.model(), project.data
        assert dataset is not None
        scores = [score(model, dataset, rows) for rows in (dataset.rows(Part.TRAINING), held)]
    training, validation = (math.nan if one is None or one.value is None else one.value for one in scores)
    return Trial(training, validation, project.training.stop == Stop.DIVERGED)


def adopt(project: Project, candidate: Candidate) -> None:
    """Gives a project with the same data the candidate's network and settings: solved, or ready to train."""
    network, chosen = project.network, candidate.project
    network.apply(
        Patch(
            dict.fromkeys(network.graph) | chosen.network.neurons(),
            dict.fromkeys(network.graph.edges) | chosen.network.edges(),
        )
    )
    project.encoding, project.settings = chosen.encoding, chosen.settings
    _start_afresh(project)
    if candidate.exact:
        least_squares.solve(project)


def _start_afresh(project: Project) -> None:
    project.draws = -1  # So that the next draw is the seed's first, as in a network that was just built.
    setup.redraw(project)
