"""Adding derived inputs to a network that is already there. Every other weight keeps its value."""

from collections.abc import Iterable, Sequence

import numpy as np

from neuroloom.engine.data import derived, fitting, lags
from neuroloom.engine.data.encoding import Feature
from neuroloom.engine.errors import InputError
from neuroloom.engine.network.layout import row_gap
from neuroloom.engine.network.parts import Edge, Neuron
from neuroloom.engine.network.weights import add_missing_edges
from neuroloom.engine.project import binding
from neuroloom.engine.project.editing.layers import centroid
from neuroloom.engine.project.project import Project


def bound_features(project: Project) -> dict[int, Feature]:
    inputs = project.encoding.inputs
    return {i: inputs[i] for i in project.network.inputs if i in inputs}


def polynomial_degree(project: Project) -> int:
    """The highest power that any one input takes of a column."""
    return max((f.terms[0].power for f in bound_features(project).values() if len(f.terms) == 1), default=1)


def add_input(project: Project, feature: Feature) -> None:
    if feature.terms in [other.terms for other in bound_features(project).values()]:
        raise InputError(f"The network already has the input “{feature.label}”.")
    _change_inputs(project, [feature], [])


def parse_derived(project: Project, texts: Iterable[str]) -> list[Feature]:
    """What texts such as a/b and lag(a,1) stand for. The project's table gains a column for each lag."""
    assert project.data is not None
    project.data, features = derived.parse_features(project.data, texts)
    return features


def add_derived(project: Project, text: str) -> None:
    for feature in parse_derived(project, [text]):
        add_input(project, feature)


def add_lag(project: Project, name: str, rows: int) -> None:
    assert project.data is not None
    project.data, column = lags.add_lag_column(project.data, name, rows)
    for feature in fitting.column_features(project.data, column):
        add_input(project, feature)


def set_polynomial_degree(project: Project, highest: int) -> None:
    """Gives every number column that is an input its powers up to this one, and no others."""
    assert project.data is not None
    present = bound_features(project)
    wanted = derived.polynomial_features(project.data, list(present.values()), highest)
    kept = {feature.label for feature in wanted} & {feature.label for feature in present.values()}
    _change_inputs(
        project,
        [feature for feature in wanted if feature.label not in kept],
        [neuron_id for neuron_id, feature in present.items() if feature.label not in kept],
    )


def _change_inputs(project: Project, features: Sequence[Feature], removed: Sequence[int]) -> None:
    """New inputs feed whatever the old ones fed, and join their column."""
    network = project.network
    middle = centroid(network, network.inputs)
    height = np.ptp([network.neuron(i).y for i in network.inputs])
    fed = sorted({target for i in network.inputs for target in network.graph.succ[i]})
    network.remove(removed)
    added = {network.add(Neuron("input", feature.label)): feature for feature in features}
    binding.bind_inputs(project, added)
    links = [(source, target) for source in added for target in fed]
    if project.start_weights is not None:
        network.connect(dict.fromkeys(links, Edge(0.0)))  # What was learned holds until training goes on.
    else:
        add_missing_edges(network, links, project.settings.seed)
    steps, least_gap = len(network.inputs) - 1, row_gap(len(network.inputs))
    gap = max(least_gap, float(height) / max(steps, 1))
    # A tall column moves away, or its edges would be nearly vertical.
    x = min([middle[0], *(network.neuron(i).x - steps * least_gap * 0.9 for i in fed)])
    for row, neuron_id in enumerate(network.inputs):
        network.update(neuron_id, x=x, y=middle[1] + (row - steps / 2) * gap)
