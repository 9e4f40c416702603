"""Seeded starting weights."""

import math
from collections.abc import Iterable

import numpy as np

from neuroloom.engine.functions.activations import ACTIVATIONS, THRESHOLD_ACTIVATIONS
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.parts import Edge, Link


def init_weights(network: Network, seed: int, draw: int = 0, links: Iterable[Link] | None = None) -> None:
    """Draws new weights for the given edges, or for all of them, with biases back at 0. Frozen values stay.

    The draw is uniform: He's range into a rectifier, and Glorot's elsewhere.
    """
    graph = network.graph
    chosen = sorted(graph.edges if links is None else links)
    units = np.random.default_rng([seed, draw]).uniform(-1, 1, len(chosen))
    targets, fan_in = dict(graph.adjacency()), dict(graph.in_degree)
    rectifiers = {i for i, node in graph.nodes.items() if ACTIVATIONS[node["activation"]].is_rectifier}
    weights = {}
    for (source, target), unit in zip(chosen, units.tolist(), strict=True):
        if not targets[source][target]["frozen"]:
            fan = fan_in[target] + (0 if target in rectifiers else len(targets[source]))
            weights[source, target] = unit * math.sqrt(6 / fan)
    network.set_weights(weights)
    if links is None:
        for neuron_id, neuron in network.neurons().items():
            if not neuron.bias_frozen:
                network.update(neuron_id, bias=0.0)


def add_missing_edges(network: Network, links: Iterable[Link], seed: int) -> list[Link]:
    """Adds those edges that are missing: weight 1 into a hard threshold, a seeded random one elsewhere."""
    graph = network.graph
    added = [link for link in links if not graph.has_edge(*link)]
    network.connect(dict.fromkeys(added, Edge(1.0)))
    smooth = [link for link in added if graph.nodes[link[1]]["activation"] not in THRESHOLD_ACTIVATIONS]
    if smooth:
        source, target = min(smooth)
        init_weights(network, seed, draw=(source << 32) + target, links=smooth)
    return added
