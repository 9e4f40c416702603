"""A neuron's answer over two or three neurons before it, which a plane or a cube can show."""

import itertools
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.compute.passes import forward
from neuroloom.engine.functions.activations import ACTIVATIONS, THRESHOLD_ACTIVATIONS
from neuroloom.engine.insight.leaning import MONOTONIC_ACTIVATIONS, inverse_activation
from neuroloom.engine.logic.describe import LiveParameters, weights_and_threshold
from neuroloom.engine.logic.goal import project_goal
from neuroloom.engine.logic.half_plane import Hyperplane, neuron_hyperplane, threshold_neurons
from neuroloom.engine.model.model import Head, Model
from neuroloom.engine.network.graph import Network
from neuroloom.engine.project.project import Project


class NeuronSpace(NamedTuple):
    neuron_id: int
    axes: tuple[int, ...]
    is_direct: bool
    """The axes are the neuron's own sources. Otherwise they are the network's inputs."""


def neuron_spaces(network: Network) -> list[NeuronSpace]:
    """The whole network first, then each output on its own, and then the hidden neurons."""
    graph, inputs = network.graph, tuple(network.inputs)
    direct = []
    for neuron_id, sources in graph.pred.items():
        if len(sources) in (2, 3) and not ACTIVATIONS[graph.nodes[neuron_id]["activation"]].is_joint:
            kinds = {graph.nodes[i]["activation"] for i in sources if graph.nodes[i]["kind"] != "input"}
            if len(sources) == 2 or kinds <= THRESHOLD_ACTIVATIONS:
                direct.append(
                    NeuronSpace(neuron_id, tuple(weights_and_threshold(network, neuron_id)[0]), True)
                )
    direct.sort(key=lambda one: (graph.nodes[one.neuron_id]["kind"] != "output", one.neuron_id))
    outputs = network.outputs if len(inputs) in (2, 3) else []
    whole = [
        NeuronSpace(i, inputs, False)
        for i in outputs
        if graph.pred[i] and NeuronSpace(i, inputs, True) not in direct
    ]
    return whole + direct


class NeuronResponse:
    """What a space's neuron says, read as the truth table reads it."""

    def __init__(
        self, network: Network, live: LiveParameters, model: Model | None, space: NeuronSpace
    ) -> None:
        self._network, self._live, self.space = network, live, space
        self._slot = live[0].slot_of[space.neuron_id]
        self._name = network.neuron(space.neuron_id).activation
        self.activation = ACTIVATIONS[self._name]
        heads = [head for head in model.heads if head.finish == "clip" and head.gain[1] > 0] if model else []
        self._head: Head | None = next(
            (h for h in heads if live[0].outputs[h.positions[0]] == self._slot), None
        )
        self.threshold = 0.0 if self.activation.is_signed else 0.5
        """The output from which it counts as 1."""
        if head := self._head:
            self.threshold = (head.target.cutoff - head.offset[1]) / head.gain[1]

    def corners(self) -> Floats:
        """In the order of a truth table's rows."""
        signs = [self._network.neuron(i).activation == "sign" for i in self.space.axes]
        return np.array(list(itertools.product(*([-1.0 if sign else 0.0, 1.0] for sign in signs))))

    def lines(self) -> list[Hyperplane]:
        network, live, (neuron_id, axes, is_direct) = self._network, self._live, self.space
        if not is_direct:
            return [neuron_hyperplane(network, live, i, axes) for i in threshold_neurons(network, axes)]
        if self._name not in MONOTONIC_ACTIVATIONS:
            return []
        return [
            neuron_hyperplane(network, live, neuron_id, axes, inverse_activation(self._name, self.threshold))
        ]

    @np.errstate(all="ignore")
    def values(self, places: Floats) -> Floats:
        if not self.space.is_direct:
            return forward(*self._live, places).outputs[:, self._slot]
        line = neuron_hyperplane(self._network, self._live, *self.space[:2])
        return self.activation.apply((places @ line.weights + line.bias)[:, None])[:, 0]

    def are_true(self, values: Floats) -> Bools:
        if head := self._head:
            outputs = np.broadcast_to(values[:, None], (len(values), head.positions[0] + 1))
            return np.asarray(head.target.predict_class(head.decode(outputs)) == 1)
        return values >= self.threshold


def goal_at_corners(project: Project, space: NeuronSpace) -> Ints | None:
    """The goal's value at each corner, if the neuron is an output and the axes are the goal's inputs."""
    inputs, output = project.encoding.inputs, project.encoding.outputs.get(space.neuron_id)
    if project.data is None or len(project.data.inputs) != len(space.axes):
        return None
    if output is None or output.class_name == "0" or not inputs.keys() >= set(space.axes):
        return None
    goal, names = project_goal(project), tuple(inputs[i].label for i in space.axes)
    if goal is None or set(names) != set(goal.inputs) or output.target not in goal.outputs:
        return None
    return goal.with_inputs(names).values[:, goal.outputs.index(output.target)]
