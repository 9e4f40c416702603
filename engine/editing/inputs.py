"""Adding derived inputs to a network that is already there. Every other weight keeps its value."""

from collections.abc import Sequence

from neuroloom.engine.data import derived
from neuroloom.engine.data.encoding import Feature
from neuroloom.engine.editing.layers import centre, stacked
from neuroloom.engine.errors import InputError
from neuroloom.engine.network.parts import Neuron
from neuroloom.engine.network.weights import wire
from neuroloom.engine.project import Project
from neuroloom.engine.training import binding


def bound_features(project: Project) -> dict[int, Feature]:
    inputs = project.encoding.inputs
    return {i: inputs[i] for i in project.network.inputs if i in inputs}


def degree(project: Project) -> int:
    """The highest power that any one input takes of a column."""
    return max((f.terms[0].power for f in bound_features(project).values() if len(f.terms) == 1), default=1)


def add_input(project: Project, feature: Feature) -> None:
    if feature.terms in [other.terms for other in bound_features(project).values()]:
        raise InputError(f"The network already has the input “{feature.label}”.")
    _change_inputs(project, [feature], [])


def set_degree(project: Project, highest: int) -> None:
    """Gives every number column that is an input its powers up to this one, and no others."""
    assert project.data is not None
    present = bound_features(project)
    wanted = derived.polynomial(project.data, list(present.values()), highest)
    kept = {feature.label for feature in wanted} & {feature.label for feature in present.values()}
    _change_inputs(
        project,
        [feature for feature in wanted if feature.label not in kept],
        [neuron_id for neuron_id, feature in present.items() if feature.label not in kept],
    )


def _change_inputs(project: Project, features: Sequence[Feature], removed: Sequence[int]) -> None:
    """New inputs feed whatever the old ones fed, and join their column."""
    network = project.network
    middle = centre(network, network.inputs)
    fed = sorted({target for i in network.inputs for target in network.graph.succ[i]})
    network.remove(removed)
    added = {network.add(Neuron("input", feature.label)): feature for feature in features}
    binding.bind_inputs(project, added)
    wire(network, [(source, target) for source in added for target in fed], project.settings.seed)
    places = stacked(len(network.inputs), middle)
    # A tall column moves away, or its edges would be nearly vertical.
    x = min([middle[0], *(network.neuron(i).x - (places[-1][1] - places[0][1]) * 0.9 for i in fed)])
    for neuron_id, (_, y) in zip(network.inputs, places, strict=True):
        network.update(neuron_id, x=x, y=y)
