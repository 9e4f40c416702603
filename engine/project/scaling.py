"""Moving scaling into the weights and out again, without changing what a model computes."""

from collections.abc import Mapping
from dataclasses import replace as replace_field

from msgspec.structs import replace

from neuroloom.engine.functions.rounding import ZERO_TOLERANCE
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.parts import Link
from neuroloom.engine.project.project import Project

Scaling = Mapping[int, tuple[float, float]]
"""Center and scale by neuron id: the neuron carries `(raw − center) / scale`."""
UNSCALED = (0.0, 1.0)


def current_scaling(project: Project) -> Scaling:
    """Of the scaled inputs and linear outputs. A target's scaling cannot pass through another activation."""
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


def rescale(project: Project, wanted: Scaling) -> None:
    """Gives these neurons another scaling. The weights follow, and so do those that Reset returns to."""
    network, present = project.network, current_scaling(project)
    changes = {}
    for neuron_id, (center, scale) in wanted.items():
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
    set_encoding_scaling(project, wanted)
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
