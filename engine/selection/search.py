"""Find the best network: cross-validates candidates, blends the best, and distils them into one network."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.schedule import Schedule, make_schedule, read_parameters, write_parameters
from neuroloom.engine.data import preprocessing
from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.cross_validation import why_no_validation
from neuroloom.engine.evaluation.parallel import ParallelMap, parallel_map
from neuroloom.engine.evaluation.runs import install_network
from neuroloom.engine.formatting import format_count
from neuroloom.engine.model.metrics import Metric
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.layout import auto_layout
from neuroloom.engine.project import binding, setup, suggestions
from neuroloom.engine.project.editing.layers import bound_features
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import fold_scaling
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.project.setup import keep_thresholds
from neuroloom.engine.selection import architectures, distillation, kernel_ridge
from neuroloom.engine.selection.architectures import InputExpansion
from neuroloom.engine.selection.folds import make_fold_data, subsample

PLENTY_OF_ROWS = 50_000
"""With this many, the validation rows can be spared."""


CandidateJobs = tuple[Sequence[Callable[[], Any]], Callable[[list[Any]], None]]
"""The jobs of a candidate's folds, and what enters their results."""


class Architecture(NamedTuple):
    hidden: tuple[int, ...]
    is_piecewise: bool
    penalty: float
    """Its share of the usual L2 factor."""
    dropout: float = 0.0


FIRST = Architecture((32,), False, 1.0)
OTHERS = (
    Architecture((48, 48), False, 0.2),
    Architecture((32,), True, 0.3),
    Architecture((48, 48), True, 0.05, 0.1),
)


class LeaderboardEntry(NamedTuple):
    name: str
    score: float | None
    """On the rows that the folds held out."""
    weight: float | None = None
    """Its part in the blend, once that is known."""


@dataclass(frozen=True, eq=False)
class FoundNetwork:
    """A trained network, ready for `apply_found`."""

    name: str
    network: Network
    encoding: Encoding
    l2: float
    took_validation_rows: bool


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """How the search stands. The blend is the last entry, once there is one."""

    entries: tuple[LeaderboardEntry, ...]
    metric: Metric
    best: FoundNetwork
    rows: int
    folds: int
    is_final: bool = False


def search_best(project: Project, *, executor: Executor | None = None) -> Leaderboard:
    """Gives the project the best network that can be found for its table."""
    *_, standing = iter_search(project, executor=executor)
    apply_found(project, standing.best)
    return standing


def iter_search(project: Project, *, executor: Executor | None = None) -> Iterator[Leaderboard]:
    """The standing after each candidate, after the blend and at the end. The project is left as it is."""
    if reason := why_no_validation(project):
        raise InputError(reason)
    with parallel_map(executor) as workers:
        yield from _NetworkSearch(project, workers).run()


def _uses_validation_rows(project: Project) -> bool:
    """Folds do their job, so they are learned from too, unless the user asked for them."""
    is_wanted = "validation" in project.chosen or len(project.dataset.non_test_rows()) >= PLENTY_OF_ROWS
    return not is_wanted and bool(project.settings.validation)


def apply_found(project: Project, found: FoundNetwork) -> None:
    """Validation rows that were learned from become training rows, so that no score flatters."""
    data, given = project.dataset, project.settings
    if found.took_validation_rows:
        data = replace(
            data, parts=np.where(data.parts == Subset.VALIDATION, np.int8(Subset.TRAINING), data.parts)
        )
        given = given.with_changes(validation=0.0)
    project.data = data.untrained()
    # The outputs are new, so a loss or rule that was picked for the old ones may not fit.
    project.chosen = project.chosen - setup.NETWORK_CHOICES - {"loss", "optimizer"}
    kept = {
        name: value
        for name, value in structs.asdict(given).items()
        if name in project.chosen | setup.SPLIT_SETTINGS
    }
    usual = suggestions.settings_for(data, found.network.of_kind("hidden"), given)
    project.settings = usual.with_changes(
        **suggestions.FINE_TUNING | {"l2": found.l2, "balance": given.balance} | kept
    )
    old, project.encoding = project.encoding, found.encoding
    keep_thresholds(project, old)
    install_network(project, found.network)
    project.drawn = False
    if project.settings.scale == "none":
        fold_scaling(project)


def describe_found(found: FoundNetwork) -> str:
    rows = " It learned from the validation rows too, so they are training rows now."
    return f"Found {found.name}, with {format_count(found.network.edge_count, 'edge')}." + (
        rows if found.took_validation_rows else ""
    )


def describe_scores(standing: Leaderboard) -> str:
    return f"{standing.metric.title} over {format_count(standing.folds, 'fold')} of {format_count(standing.rows, 'row')}"


def _bare(project: Project) -> Project:
    """Every column in use and the derived inputs, with no hidden layer, on the rows that may be learned."""
    data, given = project.dataset, project.settings
    features = binding.available_features(data)
    usual = {feature.terms for feature in features}
    for feature in bound_features(project).values():
        if feature.terms not in usual and feature.terms[0].function != "ramp":
            features.append(preprocessing.unscaled(feature))
    rows = data.non_test_rows() if _uses_validation_rows(project) else data.rows(Subset.TRAINING)
    parts = np.full_like(data.parts, Subset.UNUSED)
    parts[rows] = Subset.TRAINING
    bare = Project(data=subsample(replace(data, parts=parts), len(features), given.seed))
    bare.settings = Settings(seed=given.seed)
    setup.build_network(bare, (), features=features, changes={"balance": given.balance})
    keep_thresholds(bare, project.encoding)
    return bare


class _Candidate(NamedTuple):
    name: str
    held: Floats
    """Its outputs for the held rows."""
    teach: Callable[[], Callable[[Floats], Floats]]
    """A job that gives its answering function, having learned from every row."""


class _NetworkSearch:
    def __init__(self, project: Project, workers: ParallelMap) -> None:
        bare, self.takes_validation_rows = _bare(project), _uses_validation_rows(project)
        self.bare, self.workers, self.practice = bare, workers, make_fold_data(bare)
        self.l2 = suggestions.estimate_l2(self.practice.model, bare.dataset)
        self.candidates: list[_Candidate] = []
        self.best: tuple[float, FoundNetwork] | None = None

    def run(self) -> Iterator[Leaderboard]:
        practice, workers = self.practice, self.workers
        inputs, folds = practice.examples.inputs, practice.folds
        plain = InputExpansion.without_ramps(np.arange(inputs.shape[1]))
        jobs, enter = self._network(FIRST, plain)
        first = list(workers.run(jobs, 0.05))
        enter(first)
        yield self._standing()

        fold_worths = [trained.saliency for trained in first]
        worths = np.mean(fold_worths, axis=0)
        bent = architectures.piecewise_expansion(practice.model, inputs, plain.plain, worths)
        views = {False: plain, True: bent} if len(bent.ramped) else {False: plain}
        waiting = [self._network(one, views[one.is_piecewise]) for one in OTHERS if one.is_piecewise in views]
        waiting += [self._memory(view, fold_worths) for view in views.values()]
        results = workers.run([job for jobs, _ in waiting for job in jobs], 0.4)
        for _, enter in waiting:
            enter(list(itertools.islice(results, len(folds))))
            yield self._standing()

        shares = distillation.blend_weights(practice.held, [one.held for one in self.candidates])
        standing = self._standing(shares)
        yield standing
        chosen = [(share, one) for share, one in zip(shares, self.candidates, strict=True) if share]
        answers = workers.run([one.teach for _, one in chosen], 0.15)
        staff = [
            distillation.Teacher(share, answer) for (share, _), answer in zip(chosen, answers, strict=True)
        ]
        yield replace(standing, best=self._distil(staff, worths), is_final=True)

    def _network(self, design: Architecture, view: InputExpansion) -> CandidateJobs:
        practice, (network, plan) = self.practice, self._build(view, design.hidden)
        name = f"{'-'.join(map(str, design.hidden))} ReLU{', on bent columns' if design.is_piecewise else ''}"
        l2, jobs = self.l2 * design.penalty, []
        for number, fold in enumerate(practice.folds):
            architectures.init_candidate_weights(network, practice.seed, number)
            start = read_parameters(network, plan)
            jobs.append(
                partial(distillation.train_fold, practice, plan, view, start, fold, l2, design.dropout)
            )

        def enter(folds: list[distillation.TrainedFold]) -> None:
            held = np.concatenate([one.held for one in folds])
            committee = distillation.FoldEnsemble(plan, view, [one.parameters for one in folds])
            self.candidates.append(_Candidate(name, held, partial(getattr, committee, "answer")))
            error = distillation.squared_error(practice.held, held)
            if self.best is None or error < self.best[0]:
                self.best = error, self._found(name, view, network, plan, folds[0].parameters)

        return jobs, enter

    def _memory(self, view: InputExpansion, worths: list[Floats]) -> CandidateJobs:
        practice, name = self.practice, f"Kernel regression, on {'ranks' if len(view.ramped) else 'values'}"

        def enter(folds: list[Floats]) -> None:
            held = {
                s: kernel_ridge.as_outputs(practice, s, np.concatenate(folds))
                for s in kernel_ridge.SHARPNESSES
            }
            sharpness = min(held, key=lambda s: distillation.squared_error(practice.held, held[s]))
            teach = partial(kernel_ridge.fit_predictor, practice, view, np.mean(worths, axis=0), sharpness)
            self.candidates.append(_Candidate(name, held[sharpness], teach))

        pairs = zip(worths, practice.folds, strict=True)
        return [partial(kernel_ridge.predict_fold, practice, view, *pair) for pair in pairs], enter

    def _distil(self, staff: list[distillation.Teacher], worths: Floats) -> FoundNetwork:
        practice, inputs = self.practice, self.practice.examples.inputs
        kept = np.sort(np.argsort(-worths, kind="stable")[: distillation.MAX_INPUTS])
        view = architectures.piecewise_expansion(practice.model, inputs, kept, worths)
        space = kernel_ridge.make_kernel_space(practice, InputExpansion.without_ramps(kept), worths)
        real, made = distillation.labelling_jobs(practice, staff, space, view)
        sheets = list(self.workers.run(real + made, 0.1))
        hidden = distillation.student_sizes(view, len(practice.model.schedule.outputs))
        network, plan = self._build(view, hidden)
        architectures.init_candidate_weights(network, practice.seed, 0)
        start = read_parameters(network, plan)
        job = partial(
            distillation.train_student, practice, plan, start, sheets[: len(real)], sheets[len(real) :]
        )
        [parameters] = self.workers.run([job], 0.3)
        return self._found(
            f"{'-'.join(map(str, hidden))} ReLU, taught by the blend", view, network, plan, parameters
        )

    def _build(self, view: InputExpansion, hidden: tuple[int, ...]) -> tuple[Network, Schedule]:
        outputs = [self.bare.network.neuron(i) for i in self.bare.network.outputs]
        network = architectures.build_candidate(self.practice.model, view, hidden, outputs)
        return network, make_schedule(network)

    def _found(
        self, name: str, view: InputExpansion, network: Network, plan: Schedule, parameters: Floats
    ) -> FoundNetwork:
        write_parameters(network, plan, parameters)
        given, outputs = self.bare.encoding, self.bare.network.outputs
        encoding = structs.replace(
            given,
            inputs=dict(zip(network.inputs, view.features(self.practice.model), strict=True)),
            outputs={new: given.outputs[old] for new, old in zip(network.outputs, outputs, strict=True)},
        )
        # Each column's ramps go beside it in the drawing.
        behind, ids = np.r_[view.plain, view.ramped], network.inputs
        for order, place in enumerate(np.argsort(behind, kind="stable")):
            network.update(ids[place], order=order)
        auto_layout(network)
        return FoundNetwork(name, network, encoding, self.l2, self.takes_validation_rows)

    def _standing(self, shares: list[float] | None = None) -> Leaderboard:
        assert self.best is not None
        practice = self.practice
        entries = [LeaderboardEntry(one.name, practice.score(one.held)) for one in self.candidates]
        if shares:
            entries = [entry._replace(weight=share) for entry, share in zip(entries, shares, strict=True)]
            mixed = np.sum(
                [s * one.held for s, one in zip(shares, self.candidates, strict=True) if s], axis=0
            )
            entries.append(LeaderboardEntry("Blend", practice.score(mixed)))
        rows = len(practice.examples.inputs)
        return Leaderboard(tuple(entries), practice.metric, self.best[1], rows, len(practice.folds))
