"""Edits of whole layers. A layer is the neurons of one kind that stand in one column."""

import itertools
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal

import numpy as np

from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.activations import THRESHOLD_ACTIVATIONS
from neuroloom.engine.network import rules
from neuroloom.engine.network.builders import build_layered
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.layout import COLUMN_GAP, row_gap
from neuroloom.engine.network.parts import Link
from neuroloom.engine.project import binding, setup
from neuroloom.engine.project.editing.neurons import (
    Point,
    add_neurons,
    bind_new_neurons,
    connect_neurons,
    default_activation,
)
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.state import TrainingState
from neuroloom.engine.project.thresholds import keep_thresholds

ConnectionPattern = Literal["full", "one to one", "sparse"]
COLUMN_WIDTH = 45.0
SPARSE_SHARE = 0.3


def group_by_column(network: Network, neuron_ids: Iterable[int]) -> list[list[int]]:
    """These neurons by column from left to right, each from top to bottom."""
    nodes = network.graph.nodes
    found: list[list[int]] = []
    for neuron_id in sorted(neuron_ids, key=lambda i: (nodes[i]["x"], i)):
        if not found or nodes[neuron_id]["x"] - nodes[found[-1][0]]["x"] > COLUMN_WIDTH:
            found.append([])
        found[-1].append(neuron_id)
    return [sorted(column, key=lambda i: (nodes[i]["y"], i)) for column in found]


def layer_of(network: Network, neuron_id: int) -> list[int]:
    alike = network.of_kind(network.neuron(neuron_id).kind)
    return next(column for column in group_by_column(network, alike) if neuron_id in column)


def centroid(network: Network, neuron_ids: Sequence[int]) -> Point:
    nodes = network.graph.nodes
    return fmean(nodes[i]["x"] for i in neuron_ids), fmean(nodes[i]["y"] for i in neuron_ids)


def column_positions(size: int, middle: Point) -> list[Point]:
    rules.check_size(size, 0)
    return [(middle[0], middle[1] + (row - (size - 1) / 2) * row_gap(size)) for row in range(size)]


def links_across(network: Network, x: float) -> list[Link]:
    """The edges from the nearest column left of x to the nearest one right of it."""
    every = group_by_column(network, network.graph)
    left = [column for column in every if centroid(network, column)[0] < x]
    if not left or len(left) == len(every):
        return []
    right = set(every[len(left)])
    return [(source, target) for source, target in network.graph.out_edges(left[-1]) if target in right]


def add_layer(project: Project, size: int, place: Point) -> list[int]:
    """A column of hidden neurons. Between two wired columns it takes the place of their edges."""
    network = project.network
    links = links_across(network, place[0])
    if not links:
        return add_neurons(project, "hidden", column_positions(size, place))
    sources, targets = sorted({s for s, _ in links}), sorted({t for _, t in links})
    rules.check_size(len(network) + size, network.edge_count - len(links) + size * len(sources + targets))
    (left, height), (right, _) = centroid(network, sources), centroid(network, targets)
    gap = max(COLUMN_GAP, (right - left) / 2)
    for neuron_id, neuron in network.neurons().items():
        if neuron.x > left + COLUMN_WIDTH:
            network.update(neuron_id, x=neuron.x + left + 2 * gap - right)
    layer = add_neurons(project, "hidden", column_positions(size, (left + gap, height)))
    network.disconnect(links)
    connect_neurons(project, [*itertools.product(sources, layer), *itertools.product(layer, targets)])
    return layer


def resize_layer(project: Project, layer: Sequence[int], size: int) -> list[int]:
    """Grows or shrinks a layer in place. New neurons are wired like the rest, whose weights stay."""
    if size < 1:
        raise InputError("A layer needs at least one neuron. To be rid of it, delete it.")
    network, members = project.network, set(layer)
    places, last = column_positions(size, centroid(network, layer)), network.neuron(layer[-1])
    sources = sorted({s for i in layer for s in network.graph.pred[i]} - members)
    targets = sorted({t for i in layer for t in network.graph.succ[i]} - members)
    rules.check_size(len(network), network.edge_count + (size - len(layer)) * len(sources + targets))
    network.remove(layer[size:])
    for neuron_id, (x, y) in zip(layer, places, strict=False):
        network.update(neuron_id, x=x, y=y)
    added = add_neurons(project, last.kind, places[len(layer) :], last.activation, last.gate)
    connect_neurons(project, [*itertools.product(sources, added), *itertools.product(added, targets)])
    return [*layer[:size], *added]


def pattern_links(
    sources: Sequence[int], targets: Sequence[int], pattern: ConnectionPattern, seed: int
) -> list[Link]:
    """A sparse pattern is a seeded share of all pairs, and leaves no neuron out."""
    if pattern == "one to one":
        if len(sources) != len(targets):
            raise InputError(
                f"One to one needs groups of one size, and these have {len(sources)} and {len(targets)}."
            )
        return list(zip(sources, targets, strict=True))
    rules.check_size(0, int(len(sources) * len(targets) * (1 if pattern == "full" else SPARSE_SHARE)))
    if pattern == "full":
        return list(itertools.product(sources, targets))
    draws = np.random.default_rng([seed, sources[0], targets[0]])
    chosen = draws.random((len(sources), len(targets))) < SPARSE_SHARE
    for row in np.flatnonzero(~chosen.any(axis=1)):
        chosen[row, draws.integers(len(targets))] = True
    for column in np.flatnonzero(~chosen.any(axis=0)):
        chosen[draws.integers(len(sources)), column] = True
    return [(sources[row], targets[column]) for row, column in np.argwhere(chosen).tolist()]


def connect_columns(project: Project, neuron_ids: Iterable[int], pattern: ConnectionPattern) -> None:
    """Wires each column among these neurons to the next."""
    for sources, targets in itertools.pairwise(group_by_column(project.network, neuron_ids)):
        connect_neurons(project, pattern_links(sources, targets, pattern, project.settings.seed))


def build_from_sizes(project: Project, sizes: Sequence[int], shortcuts: bool) -> None:
    """Replaces the network with one of these layer sizes, bound to the data as far as they match."""
    if len(sizes) < 2:
        raise InputError("Give at least two sizes, inputs first and outputs last, like 4-10-10-3.")
    rules.check_size(sum(sizes), 0)
    inputs, *hidden, outputs = sizes
    activation, data = default_activation(project, "hidden"), project.data
    activation = "tanh" if activation in THRESHOLD_ACTIVATIONS else activation
    project.network.clear()
    classifies_many = outputs > 2 if data is None or not data.targets else outputs > len(data.targets)
    is_numeric = data is not None and bool(data.targets) and data.task == "regression"
    last = "softmax" if classifies_many and not is_numeric else setup.suggest_output_activation(project)
    names = [[f"{stem}{n + 1}" for n in range(size)] for stem, size in (("x", inputs), ("y", outputs))]
    seed = project.settings.seed
    project.network.insert(
        build_layered(names[0], hidden, names[1], activation, last, shortcuts=shortcuts, seed=seed)
    )
    old = project.encoding
    project.encoding, project.weights_matter, project.draws = Encoding(), False, 0
    project.training, project.start_weights = TrainingState(), None
    project.chosen = project.chosen - setup.NETWORK_CHOICES | {"layers"}
    bind_new_neurons(project, [*binding.unbound_inputs(project), *binding.unbound_outputs(project)])
    keep_thresholds(project, old)
