"""Any wiring as a list of matrix products, which is how other frameworks think of a network."""

import itertools
from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Bools, Floats
from neuroloom.engine.network.generations import topological_generations
from neuroloom.engine.network.graph import Network


@dataclass(frozen=True, eq=False)
class DenseLayer:
    """A topological generation. Layers count from 1, and the inputs are layer 0."""

    number: int
    neurons: list[int]
    reads: list[int]
    """The earlier layers whose values, side by side, the matrix takes."""
    sources: list[int]
    """The neurons of those layers."""
    weights: Floats
    """[neurons, sources], with 0 where there is no edge. The two masks have the same shape."""
    present: Bools
    frozen: Bools
    biases: Floats
    fixed_biases: Bools
    activations: list[tuple[str, slice]]
    """Runs of neurons that share an activation."""


@dataclass(frozen=True, eq=False)
class LayerStack:
    inputs: list[int]
    layers: list[DenseLayer]
    output_layers: list[int]
    output_indices: list[int]
    """Where the outputs are, in their stored order, once `output_layers` stand side by side."""

    @property
    def neurons(self) -> list[int]:
        return [*self.inputs, *(i for layer in self.layers for i in layer.neurons)]

    @property
    def output_width(self) -> int:
        return sum(len(self.layers[number - 1].neurons) for number in self.output_layers)


def make_layer_stack(network: Network) -> LayerStack:
    nodes = network.graph.nodes
    inputs, *later = topological_generations(network)
    groups = [inputs, *(sorted(g, key=lambda i: (nodes[i]["activation"], nodes[i]["order"])) for g in later)]
    layer_of = {i: number for number, group in enumerate(groups) for i in group}
    layers = [_layer(network, number, groups, layer_of) for number in range(1, len(groups))]
    output_layers = sorted({layer_of[i] for i in network.outputs})
    places = {i: place for place, i in enumerate(i for number in output_layers for i in groups[number])}
    return LayerStack(inputs, layers, output_layers, [places[i] for i in network.outputs])


def _layer(network: Network, number: int, groups: list[list[int]], layer_of: dict[int, int]) -> DenseLayer:
    graph, members = network.graph, groups[number]
    reads = sorted({layer_of[source] for i in members for source in graph.pred[i]}) or [0]
    sources = [i for earlier in reads for i in groups[earlier]]
    column_of = {i: column for column, i in enumerate(sources)}
    weights = np.zeros((len(members), len(sources)))
    present, frozen = np.zeros((2, *weights.shape), bool)
    for row, i in enumerate(members):
        for source, edge in graph.pred[i].items():
            cell = row, column_of[source]
            weights[cell], present[cell], frozen[cell] = edge["weight"], True, edge["frozen"]
    neurons = [network.neuron(i) for i in members]
    runs, start = [], 0
    for activation, run in itertools.groupby(neuron.activation for neuron in neurons):
        runs.append((activation, slice(start, start := start + len(list(run)))))
    biases = np.array([neuron.bias for neuron in neurons], np.float64)
    fixed = np.array([neuron.bias_frozen or not neuron.has_bias for neuron in neurons])
    return DenseLayer(number, members, reads, sources, weights, present, frozen, biases, fixed, runs)
