"""Which edges a network needs least, and taking them out with as little harm as can be."""

import math
from typing import NamedTuple

import networkx as nx
import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import forward
from neuroloom.engine.compute.schedule import Schedule, read_parameters
from neuroloom.engine.network.graph import Edge, Link, Network

MEASURED_ROWS = 1000


class Saliency(NamedTuple):
    edges: Floats
    """About how far the outputs' sums would move if an edge carried its mean in place of its signal."""
    neurons: Floats
    """The same for all of a neuron's outgoing edges together, by slot."""
    means: Floats
    """Each neuron's mean output."""


def compute_saliency(plan: Schedule, parameters: Floats, inputs: Floats) -> Saliency:
    edges, squares = np.zeros(len(plan.links)), np.zeros(len(plan.neuron_ids))
    with np.errstate(all="ignore"):
        signals = forward(plan, parameters, inputs[:: math.ceil(len(inputs) / MEASURED_ROWS)])
        sum_spreads, spreads = signals.sums.std(axis=0), signals.outputs.std(axis=0)
        squares[plan.outputs] = sum_spreads[plan.outputs] ** 2
        for generation in reversed(plan.generations):
            rows, columns = np.divmod(generation.cells, max(1, len(generation.sources)))
            sources, targets, here = (
                generation.sources[columns],
                generation.slots.start + rows,
                generation.weights,
            )
            reach = np.sqrt(squares[targets]) / sum_spreads[targets]
            edges[here] = np.nan_to_num(np.abs(parameters[here]) * spreads[sources] * reach, posinf=0)
            np.add.at(squares, sources, edges[here] ** 2)
    return Saliency(edges, np.sqrt(squares), signals.outputs.mean(axis=0))


def prune_edges(network: Network, plan: Schedule, inputs: Floats, edges: int) -> None:
    """Cuts the weakest edges until about so many are left, and the hidden neurons that this leaves idle.

    Frozen values stay, and so does the strongest path to each output. Inputs stay, even without an edge.
    """
    worths = compute_saliency(plan, read_parameters(network, plan), inputs)
    worth = dict(zip(plan.links, worths.edges.tolist(), strict=True))
    means = dict(zip(plan.neuron_ids, worths.means.tolist(), strict=True))
    kept = _lifelines(network, plan, worth)
    for link in sorted(plan.links, key=worth.__getitem__):
        if network.edge_count <= edges:
            break
        if link not in kept and network.graph.has_edge(*link):
            _cut(network, link, means, kept)
    idle = ((i, network.neuron(i)) for i in nx.isolates(network.graph))
    network.remove(i for i, neuron in idle if neuron.kind == "hidden" and not neuron.bias_frozen)


def remove_pass_through_neurons(network: Network) -> None:
    """Removes hidden neurons that only rescale their one source, which their targets can do themselves."""
    graph = network.graph
    for relay in network.of_kind("hidden"):
        neuron, targets = network.neuron(relay), list(graph.succ[relay])
        if len(graph.pred[relay]) != 1 or neuron.bias_frozen:
            continue
        [source] = graph.pred[relay]
        links = [(source, relay), *((one, target) for one in (relay, source) for target in targets)]
        is_frozen = any(graph.has_edge(*link) and network.edge(link).frozen for link in links)
        if is_frozen or not all(one.has_bias and not one.bias_frozen for one in map(network.neuron, targets)):
            continue
        gain, bias, before = network.edge((source, relay)).weight, neuron.bias, network.neuron(source)
        is_second_relu = neuron.activation == before.activation == "relu" and before.kind == "hidden"
        if neuron.activation != "identity" and not (is_second_relu and gain > 0):
            continue
        if neuron.activation == "relu" and bias < 0:
            # It cuts off later than its source does, which the source can do if it serves no other.
            if len(graph.succ[source]) > 1 or not before.has_bias or before.bias_frozen:
                continue
            network.update(source, bias=before.bias + bias / gain)
            bias = 0.0
        for target in targets:
            weight, direct = network.edge((relay, target)).weight, graph.get_edge_data(source, target)
            network.connect({(source, target): Edge(gain * weight + (direct["weight"] if direct else 0))})
            network.update(target, bias=network.neuron(target).bias + weight * bias)
        network.remove([relay])


def _lifelines(network: Network, plan: Schedule, worth: dict[Link, float]) -> set[Link]:
    """The frozen edges, and the strongest path into each output and through each frozen value."""
    graph = network.graph
    kept = {link for link, is_free in zip(plan.links, plan.trainable, strict=False) if not is_free}
    anchors = {i for link in kept for i in link} | {i for i in graph if graph.nodes[i]["bias_frozen"]}
    for anchor in sorted(anchors.union(network.outputs)):
        for links_of, end in ((graph.in_edges, 0), (graph.out_edges, 1)):
            here = anchor
            while links := sorted(links_of(here)):
                kept.add(strongest := max(links, key=worth.__getitem__))
                here = strongest[end]
    return kept


def _cut(network: Network, link: Link, means: dict[int, float], kept: set[Link]) -> None:
    """The edge's mean signal goes into the bias. A neuron with no way in or out loses its other edges."""
    graph, waiting = network.graph, [link]
    while waiting:
        source, target = link = waiting.pop()
        if link in kept or not graph.has_edge(*link):
            continue
        neuron = graph.nodes[target]
        if neuron["has_bias"] and not neuron["bias_frozen"]:
            network.update(target, bias=neuron["bias"] + graph.edges[link]["weight"] * means[source])
        network.disconnect([link])
        for end in link:
            if graph.nodes[end]["kind"] == "hidden" and not (graph.pred[end] and graph.succ[end]):
                waiting += sorted([*graph.in_edges(end), *graph.out_edges(end)])
