"""The topological sort that both computing and layout rest on."""

import networkx as nx

from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.network.graph import Network


def topological_generations(network: Network) -> list[list[int]]:
    """Neuron ids in groups that depend on earlier groups alone. The first group is the inputs.

    Softmax outputs share the last group, because each needs the others' sums. Groups are sorted by
    id, since networkx's own order changes when undo adds an edge again.
    """
    graph = network.graph
    depth: dict[int, int] = {}
    for neuron_id in nx.topological_sort(graph):
        is_input = graph.nodes[neuron_id]["kind"] == "input"
        depth[neuron_id] = (
            0 if is_input else 1 + max(map(depth.__getitem__, graph.pred[neuron_id]), default=0)
        )
    last = max(depth.values(), default=0)
    groups: list[list[int]] = [network.inputs, *([] for _ in range(last))]
    for neuron_id in sorted(depth):
        if depth[neuron_id]:
            is_softmax = ACTIVATIONS[graph.nodes[neuron_id]["activation"]].is_joint
            groups[last if is_softmax else depth[neuron_id]].append(neuron_id)
    return groups
