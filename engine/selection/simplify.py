"""Simplify: cuts the weakest edges and retrains, again and again, while folds tell what each size costs.

The smaller networks learn the first one's answers, which are smoother than the table's. Each fold goes the
same way down from fresh weights, since the project's own have seen its rows.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import chunks, evaluate, forward
from neuroloom.engine.compute.schedule import make_schedule, read_parameters, write_parameters
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.cross_validation import why_no_validation
from neuroloom.engine.evaluation.parallel import parallel_map
from neuroloom.engine.evaluation.runs import install_network
from neuroloom.engine.formatting import format_count, quoted
from neuroloom.engine.functions.activations import THRESHOLD_ACTIVATIONS
from neuroloom.engine.model.equation import network_equations
from neuroloom.engine.model.metrics import Metric
from neuroloom.engine.model.model import Examples
from neuroloom.engine.network.builders import init_weights
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.layout import auto_layout
from neuroloom.engine.project import suggestions
from neuroloom.engine.project.problems import find_problems
from neuroloom.engine.project.project import Project
from neuroloom.engine.selection.folds import FoldData, make_fold_data, train_cosine_annealed
from neuroloom.engine.selection.pruning import prune_edges, remove_pass_through_neurons

MAX_EDGES = 200_000
MAX_WRITTEN_EDGES = 80
MANY_EDGES = 500
"""Above this, each step keeps half of the edges, and below it `KEPT_SHARE`."""
KEPT_SHARE = 0.75
BATCHES = 400
FIRST_BATCHES = 3000
L1, L2 = 1e-3, 1e-4
FIRST_SHARE = 0.2
MANY_ROWS = 20_000
MIXED_ROWS, MIXED_SHARE = 3000, 0.3
RATE = 0.02
NOISE = 0.7
"""The standard errors by which a smaller network's loss may exceed the lowest."""
LARGEST_LOSS = 1e30
"""It stands in for one that is not finite."""


@dataclass(frozen=True, eq=False)
class PrunedNetwork:
    """A point on the curve of score against size."""

    network: Network
    score: float | None
    losses: Floats
    """Both on the rows that the folds held out."""
    metric: Metric

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def edges(self) -> int:
        return self.network.edge_count


def why_no_simplify(project: Project) -> str:
    if reason := why_no_validation(project):
        return reason
    if project.network.distinct_values("activation") & THRESHOLD_ACTIVATIONS:
        return "Simplify retrains by gradient, which step and sign neurons block."
    if project.network.edge_count > MAX_EDGES:
        return f"Simplify takes networks of up to {MAX_EDGES:,} edges."
    return ""


def pruning_path(project: Project, *, executor: Executor | None = None) -> Iterator[PrunedNetwork]:
    """Ever smaller networks, from the project's own on. The project is left as it is."""
    if reason := why_no_simplify(project) or next(
        (one.message for one in find_problems(project) if one.is_blocking), ""
    ):
        raise InputError(reason)
    practice, sizes = make_fold_data(project), _sizes(project.network.edge_count)
    l2, own = suggestions.suggest_l2(practice.model, project.dataset), project.network.copy()
    rows = [np.flatnonzero(practice.is_training), *(fold.training for fold in practice.folds)]
    with parallel_map(executor) as workers:
        beginnings = [
            partial(
                _begin, practice, own, some, l2, draw=number if number or not project.weights_matter else None
            )
            for number, some in enumerate(rows)
        ]
        networks, lessons = zip(*workers.run(beginnings, FIRST_SHARE), strict=True)
        yield (last := _judged(practice, networks[0], networks[1:]))
        for edges in sizes:
            jobs = [partial(_step, practice, *pair, edges) for pair in zip(networks, lessons, strict=True)]
            networks = tuple(workers.run(jobs, (1 - FIRST_SHARE) / len(sizes)))
            if (shown := _presentable(networks[0])).edge_count < last.edges:
                yield (last := _judged(practice, shown, networks[1:]))


def choose_pruned(sizes: Sequence[PrunedNetwork]) -> PrunedNetwork:
    """The smallest whose loss is within noise of the lowest."""
    lowest = min(sizes, key=lambda size: size.loss)
    error = lowest.losses.std() / math.sqrt(len(lowest.losses))
    return next(size for size in reversed(sizes) if size.loss <= lowest.loss + NOISE * error)


def simplify(
    project: Project, *, edges: int | None = None, executor: Executor | None = None
) -> tuple[list[PrunedNetwork], PrunedNetwork]:
    """Gives the project its `choose_pruned`, or its largest within so many edges. Returns the curve, and that."""
    if edges is not None and (not isinstance(edges, int | np.integer) or edges < 1):
        raise InputError(f"The number of edges must be a whole number from 1 up, not {edges!r}.")
    sizes = list(pruning_path(project, executor=executor))
    chosen = (
        choose_pruned(sizes) if edges is None else next((s for s in sizes if s.edges <= edges), sizes[-1])
    )
    install_network(project, chosen.network)
    return sizes, chosen


def simplify_summary(
    project: Project, sizes: Sequence[PrunedNetwork], chosen: PrunedNetwork
) -> dict[str, Any]:
    """In plain values, for a project that has taken the chosen size."""
    return {
        "metric": chosen.metric.key,
        "edges": chosen.edges,
        "unneeded_columns": unneeded_columns(project, sizes[0], chosen),
        "equations": equations(project),
        "curve": [
            {
                "edges": size.edges,
                "score": size.score,
                "loss": size.loss,
            }
            for size in sizes
        ],
    }


def unneeded_columns(project: Project, first: PrunedNetwork, size: PrunedNetwork) -> list[str]:
    """Those that the first network reads, and this one does not."""

    def read_by(network: Network) -> dict[str, None]:
        return {term.column: None for i in network.inputs for term in project.encoding.inputs[i].terms}

    needed = read_by(size.network)
    return [name for name in read_by(first.network) if name not in needed]


def equations(project: Project) -> list[str]:
    """The project's network written out in the table's units, unless it is too large to read so."""
    network = project.network
    return network_equations(project.model(), network.name) if network.edge_count <= MAX_WRITTEN_EDGES else []


def describe_pruned(first: PrunedNetwork, size: PrunedNetwork) -> str:
    hidden, spell = len(size.network.of_kind("hidden")), size.metric.format_value
    shape = f"{format_count(size.edges, 'edge')} and {format_count(hidden, 'hidden neuron')}"
    score = f"cross-validated {size.metric.title} {spell(size.score)}"
    against = "" if size is first else f", against {spell(first.score)} with {first.edges:,}"
    return f"{shape}: {score}{against}."


def describe_columns(unneeded: Sequence[str]) -> str:
    return (
        f"No longer needed: {quoted(unneeded, len(unneeded))}."
        if unneeded
        else "Every column is still in use."
    )


def _sizes(edges: int) -> list[int]:
    sizes = []
    while edges > 1:
        sizes.append(edges := int(edges * (0.5 if edges > MANY_EDGES else KEPT_SHARE)))
    return sizes


def _begin(
    practice: FoldData, network: Network, rows: Ints, l2: float, draw: int | None
) -> tuple[Network, Examples]:
    """A trained copy, from this draw of weights or as it is, and what its smaller selves will learn from."""
    network, examples = network.copy(), practice.examples.take(rows)
    if draw is not None:
        init_weights(network, practice.seed, draw)
        _retrain(practice, network, examples, FIRST_BATCHES, l2=l2)
    if practice.loss.is_signed:
        return network, examples  # Hinge loss knows only right and wrong.
    draws, plan = np.random.default_rng([practice.seed, 13]), make_schedule(network)
    first, second = draws.integers(len(rows), size=(2, MIXED_ROWS))
    taken = practice.random_column_mask(draws, MIXED_ROWS, MIXED_SHARE)
    inputs = np.concatenate(
        [examples.inputs, np.where(taken, examples.inputs[second], examples.inputs[first])]
    )
    weights = None if examples.weights is None else np.r_[examples.weights, examples.weights[first]]
    with np.errstate(all="ignore"):
        return network, Examples(inputs, evaluate(plan, read_parameters(network, plan), inputs), weights)


def _step(practice: FoldData, network: Network, lesson: Examples, edges: int) -> Network:
    """A copy cut to this size. A penalty first starves the edges to be cut, and the rest then recover."""
    network = network.copy()
    if edges < network.edge_count:
        _retrain(practice, network, lesson, BATCHES, l1=L1)
        prune_edges(network, make_schedule(network), lesson.inputs, edges)
        _retrain(practice, network, lesson, BATCHES, l2=L2)
    return network


def _retrain(practice: FoldData, network: Network, rows: Examples, batches: int, **penalty: float) -> None:
    plan, batch_size = make_schedule(network), 64 if len(rows.inputs) < MANY_ROWS else 256
    job = practice.make_job(
        plan, read_parameters(network, plan), rows, batch_size=batch_size, learning_rate=RATE, **penalty
    )
    write_parameters(network, plan, train_cosine_annealed(job, batches))


def _judged(practice: FoldData, own: Network, of_folds: Sequence[Network]) -> PrunedNetwork:
    sums: list[Floats] = []
    outputs: list[Floats] = []
    held = practice.held
    with np.errstate(all="ignore"):
        for network, fold in zip(of_folds, practice.folds, strict=True):
            plan = make_schedule(network)
            parameters = read_parameters(network, plan)
            for rows in chunks(plan, len(fold.held)):
                signals = forward(plan, parameters, practice.examples.inputs[fold.held[rows]])
                sums.append(signals.sums[:, plan.outputs])
                outputs.append(signals.outputs[:, plan.outputs])
        losses = practice.loss.value(np.concatenate(sums), np.concatenate(outputs), held.targets).sum(axis=1)
        losses = losses if held.weights is None else losses * held.weights
    return PrunedNetwork(
        own, practice.score(np.concatenate(outputs)), np.fmin(losses, LARGEST_LOSS), practice.metric
    )


def _presentable(network: Network) -> Network:
    """Without relays and the inputs that feed nothing, and laid out afresh."""
    network = network.copy()
    remove_pass_through_neurons(network)
    network.remove(i for i in network.inputs if not network.graph.succ[i])
    auto_layout(network)
    return network
