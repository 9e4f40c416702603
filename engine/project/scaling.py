"""Converts between stored weights, which work on scaled values, and those shown in the table's units.

A scaled input carries `(raw − center) / scale`, and the stored weights work on that, since they train better
so. Every view shows the weights with the scaling worked in, as the exports hold them.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace as replace_field

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.arrays import ZERO_TOLERANCE, Floats
from neuroloom.engine.compute.schedule import Schedule
from neuroloom.engine.network.graph import Link, Network
from neuroloom.engine.project.project import Project

Scaling = Mapping[int, tuple[float, float]]
"""Center and scale by neuron id: the neuron carries `(raw − center) / scale`."""
UNSCALED = (0.0, 1.0)


def current_scaling(project: Project) -> Scaling:
    """Returns the scaling of inputs and linear outputs. It cannot pass through another activation."""
    network, encoding = project.network, project.encoding
    scaling = {i: (f.center, f.scale) for i in network.inputs if (f := encoding.inputs.get(i))}
    for neuron_id in network.outputs:
        if neuron_id in encoding.outputs and network.neuron(neuron_id).activation == "identity":
            target = encoding.targets[encoding.outputs[neuron_id].target]
            scaling[neuron_id] = (target.center, target.scale)
    return {i: pair for i, pair in scaling.items() if pair != UNSCALED}


def fold_scaling(project: Project) -> Scaling:
    """Makes the stored weights work on the table's own units. Returns the scaling that went into them."""
    scaling = current_scaling(project)
    rescale(project, dict.fromkeys(scaling, UNSCALED))
    return scaling


def unfold_scaling(project: Project, scaling: Scaling) -> None:
    """The reverse of `fold_scaling`, which gives weights of a size that trains well."""
    network = project.network
    frozen = {i: neuron.bias for i, neuron in network.neurons().items() if neuron.bias_frozen and neuron.bias}
    rescale(project, scaling)
    # Folding gave a frozen bias to each neuron that had none, and only rounding is left of it.
    for neuron_id, folded_bias in frozen.items():
        if abs(network.neuron(neuron_id).bias) < ZERO_TOLERANCE * abs(folded_bias):
            network.update(neuron_id, has_bias=False, bias_frozen=False)


def rescale(project: Project, scaling: Scaling) -> None:
    """Gives these neurons another scaling. The weights follow, and so do those that Reset returns to."""
    network, present = project.network, current_scaling(project)
    changes = {}
    for neuron_id, (center, scale) in scaling.items():
        old_center, old_scale = present.get(neuron_id, UNSCALED)
        if (center, scale) != (old_center, old_scale):
            changes[neuron_id] = ((old_center - center) / scale, old_scale / scale)
    if not changes:
        return
    graph = network.graph
    edges = {
        (s, t): w for s, t, w in (*graph.out_edges(changes, "weight"), *graph.in_edges(changes, "weight"))
    }
    biases = {i: node["bias"] for i, node in graph.nodes.items()}
    new_edges, new_biases = _converted(edges, biases, changes)
    network.set_weights(new_edges)
    for neuron_id, bias in new_biases.items():
        if bias != biases[neuron_id] and network.neuron(neuron_id).kind != "input":
            _set_bias(network, neuron_id, bias)
    if start := project.start_weights:
        kept = {link: weight for link, weight in start.edges.items() if graph.has_edge(*link)}
        start_edges, start_biases = _converted(edges | kept, biases | start.biases, changes)
        project.start_weights = replace_field(start, edges=start_edges, biases=start_biases)
    set_encoding_scaling(project, scaling)
    project.training = project.training.without_arrays()


def set_encoding_scaling(project: Project, scaling: Scaling) -> None:
    """Changes the encoding alone."""
    encoding = project.encoding
    inputs, targets = dict(encoding.inputs), dict(encoding.targets)
    for neuron_id, (center, scale) in scaling.items():
        if project.network.neuron(neuron_id).kind == "input":
            inputs[neuron_id] = replace(inputs[neuron_id], center=center, scale=scale)
        else:
            name = encoding.outputs[neuron_id].target
            targets[name] = replace(targets[name], center=center, scale=scale)
    project.encoding = replace(encoding, inputs=inputs, targets=targets)


def _converted(
    edges: Mapping[Link, float], biases: Mapping[int, float], changes: Scaling
) -> tuple[dict[Link, float], dict[int, float]]:
    """The weights once each changed neuron has come to carry `old · scale + center`."""
    new_edges, new_biases = {}, dict(biases)
    for (source, target), weight in edges.items():
        center, scale = changes.get(source, UNSCALED)
        new_biases[target] -= weight / scale * center
        new_edges[source, target] = weight / scale * changes.get(target, UNSCALED)[1]
    for neuron_id, (center, scale) in changes.items():
        new_biases[neuron_id] = new_biases[neuron_id] * scale + center
    return new_edges, new_biases


def _set_bias(network: Network, neuron_id: int, bias: float) -> None:
    if network.neuron(neuron_id).has_bias:
        network.update(neuron_id, bias=bias)
    else:
        network.update(neuron_id, bias=bias, has_bias=True, bias_frozen=True)


EVERYDAY_DOUBLINGS = 2
"""Values within this many doublings of 1 train well enough as they are."""


def table_units_converter(project: Project, schedule: Schedule) -> Callable[[Floats], Floats]:
    """A quick function from stored parameters to shown ones, until the wiring or the encoding changes."""
    scaling = current_scaling(project)
    if not scaling:
        return lambda parameters: parameters
    centers, scales = np.array([scaling.get(i, UNSCALED) for i in schedule.neuron_ids]).T
    first, slots = schedule.input_count, len(schedule.neuron_ids)
    nothing = [np.empty(0, np.intp)]
    sources = np.concatenate(nothing + [g.sources[g.cells % len(g.sources)] for g in schedule.generations])
    targets = np.concatenate(
        nothing + [g.slots.start + g.cells // len(g.sources) for g in schedule.generations]
    )
    source_centers, source_scales, target_scales = centers[sources], scales[sources], scales[targets]

    def convert(parameters: Floats) -> Floats:
        weights = parameters[: len(sources)] / source_scales
        shifts = np.bincount(targets, weights * source_centers, slots)[first:]
        biases = (parameters[len(sources) :] - shifts) * scales[first:] + centers[first:]
        return np.concatenate([weights * target_scales, biases])

    return convert


def shown_weights(project: Project, links: Iterable[Link]) -> dict[Link, float]:
    scaling, network = current_scaling(project), project.network
    return {
        (s, t): network.edge((s, t)).weight / scaling.get(s, UNSCALED)[1] * scaling.get(t, UNSCALED)[1]
        for s, t in links
    }


def set_shown_weights(project: Project, weights: Mapping[Link, float]) -> None:
    """Sets typed weights, in the table's units. No other shown number that matters changes."""
    network = project.network
    has_bias = all(network.neuron(target).has_bias for _, target in weights)
    if not project.weights_matter or not has_bias:
        remove_centring(project)
    scaling, stored = current_scaling(project), {}
    for (source, target), weight in weights.items():
        center, scale = scaling.get(source, UNSCALED)
        stored[source, target] = new = weight / scaling.get(target, UNSCALED)[1] * scale
        if center:
            shift = (new - network.edge((source, target)).weight) * center / scale
            network.update(target, bias=network.neuron(target).bias + shift)
    network.set_weights(stored)
    _mark_typed(project)


def set_shown_biases(project: Project, biases: Mapping[int, float]) -> None:
    """Sets typed biases, in the table's units. A neuron whose bias was off gets one."""
    remove_centring(project)
    scaling = current_scaling(project)
    for neuron_id, bias in biases.items():
        project.network.update(neuron_id, has_bias=True, bias=bias / scaling.get(neuron_id, UNSCALED)[1])
    _mark_typed(project)


def remove_centring(project: Project) -> None:
    """Drops the centring, which would move a typed or frozen bias whenever an edge changes.

    What is left is a division by a power of two, so that typed numbers stay exact.
    """
    scaling = {i: (0.0, _plain_scale(*pair)) for i, pair in current_scaling(project).items()}
    if project.weights_matter:
        rescale(project, scaling)
    else:
        set_encoding_scaling(project, scaling)  # Random weights mean nothing, and their biases should stay 0.


def _plain_scale(center: float, scale: float) -> float:
    doublings = round(math.log2(math.hypot(center, scale)))
    return 1.0 if abs(doublings) <= EVERYDAY_DOUBLINGS else 2.0**doublings


def _mark_typed(project: Project) -> None:
    project.weights_matter, project.chosen = True, project.chosen | {"weights"}
