"""Moving scaling into the weights and out again, without changing what a model computes."""

from collections.abc import Mapping

from msgspec.structs import replace

from neuroloom.engine.network.graph import Network
from neuroloom.engine.project import Project

Scaling = Mapping[int, tuple[float, float]]
"""Center and scale by neuron id: the neuron carries `(raw − center) / scale`."""
ROUNDING = 1e-13


def fold_scaling(project: Project) -> Scaling:
    """Makes the weights work on the table's own units. Returns the scaling that went into them.

    A target's scaling stays in the encoding when its output neuron is not linear.
    """
    network, encoding = project.network, project.encoding
    scaling = {i: (f.center, f.scale) for i in network.inputs if (f := encoding.inputs.get(i))}
    for neuron_id in network.outputs:
        if neuron_id in encoding.outputs and network.neuron(neuron_id).activation == "identity":
            target = encoding.targets[encoding.outputs[neuron_id].target]
            scaling[neuron_id] = (target.center, target.scale)
    scaling = {i: pair for i, pair in scaling.items() if pair != (0, 1)}
    _change_units(project, scaling, dict.fromkeys(scaling, (0.0, 1.0)))
    return scaling


def unfold_scaling(project: Project, scaling: Scaling) -> None:
    """The reverse of `fold_scaling`, which gives weights of a size that trains well."""
    network = project.network
    frozen = {i: neuron.bias for i, neuron in network.neurons().items() if neuron.bias_frozen and neuron.bias}
    _change_units(
        project, {i: (-center / scale, 1 / scale) for i, (center, scale) in scaling.items()}, scaling
    )
    # Folding gave a frozen bias to each neuron that had none, and only rounding is left of it.
    for neuron_id, folded_bias in frozen.items():
        if abs(network.neuron(neuron_id).bias) < ROUNDING * abs(folded_bias):
            network.update(neuron_id, has_bias=False, bias_frozen=False)


def _change_units(project: Project, changes: Scaling, recorded: Scaling) -> None:
    """Each named neuron comes to carry `old · scale + center`, and the encoding says `recorded` of it."""
    network, encoding = project.network, project.encoding
    inputs, targets = dict(encoding.inputs), dict(encoding.targets)
    biases = {i: neuron.bias for i, neuron in network.neurons().items()}
    for neuron_id, (center, scale) in changes.items():
        for link in list(network.graph.out_edges(neuron_id)):
            weight = network.edge(link).weight / scale
            network.update_edge(link, weight=weight)
            biases[link[1]] -= weight * center
        new_center, new_scale = recorded[neuron_id]
        if network.neuron(neuron_id).kind == "input":
            inputs[neuron_id] = replace(inputs[neuron_id], center=new_center, scale=new_scale)
            continue
        for link in list(network.graph.in_edges(neuron_id)):
            network.update_edge(link, weight=network.edge(link).weight * scale)
        biases[neuron_id] = biases[neuron_id] * scale + center
        name = encoding.outputs[neuron_id].target
        targets[name] = replace(targets[name], center=new_center, scale=new_scale)
    if changes:
        for neuron_id, bias in biases.items():
            _set_bias(network, neuron_id, bias)
        project.encoding = replace(encoding, inputs=inputs, targets=targets)
        project.training, project.start_weights = project.training.without_arrays(), None


def _set_bias(network: Network, neuron_id: int, bias: float) -> None:
    if network.neuron(neuron_id).has_bias:
        network.update(neuron_id, bias=bias)
    elif bias:
        network.update(neuron_id, bias=bias, has_bias=True, bias_frozen=True)
