"""Adding and wiring neurons, with the names, activations and bindings that a user would expect."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.activations import THRESHOLD_ACTIVATIONS
from neuroloom.engine.network import rules
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.parts import Edge, Link, Neuron, NeuronKind
from neuroloom.engine.network.weights import add_missing_edges
from neuroloom.engine.project import binding, setup, units
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import UNSCALED, current_scaling, rescale, set_encoding_scaling

Point = tuple[float, float]
NAME_PREFIXES = {"input": "x", "hidden": "h", "output": "y"}
DEFAULT_STEP_BIAS = -1.0
"""The bias of a new step neuron: with τ = 1, one wire of weight 1 makes it fire."""


def unused_names(network: Network, stem: str) -> Iterator[str]:
    taken = network.distinct_values("label")
    return (name for number in itertools.count(1) if (name := f"{stem}{number}") not in taken)


def unique_name(network: Network, label: str) -> str:
    if label not in network.distinct_values("label") or not label:
        return label
    return next(unused_names(network, re.sub(r"\d+$", "", label)))


def default_activation(project: Project, kind: NeuronKind) -> str:
    """That of the network's other neurons, or else what suits the data."""
    network = project.network
    if kind == "input":
        return "identity"
    others = Counter(network.neuron(i).activation for i in network.of_kind(kind))
    if others:
        return others.most_common(1)[0][0]
    has_table = project.data is not None and not project.data.is_truth_table
    if not has_table and "step" in network.distinct_values("activation"):
        return "step"
    return "tanh" if kind == "hidden" else setup.suggest_output_activation(project)


def add_neurons(
    project: Project, kind: NeuronKind, places: Sequence[Point], activation: str | None = None, gate: str = ""
) -> list[int]:
    """New inputs and outputs take the next columns or classes that have no neuron yet."""
    network = project.network
    rules.check_size(len(network) + len(places), network.edge_count)
    activation = "step" if gate else activation or default_activation(project, kind)
    bias = DEFAULT_STEP_BIAS if activation == "step" else 0.0
    has_bias = bool(bias) or binding.uses_biases(network)
    added = [
        network.add(Neuron(kind, name, activation, bias, has_bias, x=x, y=y, gate=gate, gate_count=2))
        for (x, y), name in zip(places, unused_names(network, NAME_PREFIXES[kind]), strict=False)
    ]
    project.weights_matter |= activation == "step"
    if kind != "hidden":
        bind_new_neurons(project, added)
    return added


def bind_new_neurons(project: Project, neuron_ids: Sequence[int]) -> None:
    """Binds by label where that works, and otherwise in order, unless older neurons are waiting too."""
    if project.data is None or not project.data.targets:
        return
    binding.bind_by_label(project)
    if set(neuron_ids).issuperset([*binding.unbound_inputs(project), *binding.unbound_outputs(project)]):
        binding.bind_in_order(project)


def connect_neurons(project: Project, links: Sequence[Link]) -> list[Link]:
    """Adds the edges that are missing. A fresh output that a gate feeds becomes a step neuron too."""
    network = project.network
    if project.data is None or project.data.is_truth_table:
        for source, target in links:
            end = network.neuron(target)
            is_fresh = (end.kind, end.activation, end.bias) == ("output", "sigmoid", 0)
            if is_fresh and not network.graph.pred[target] and network.neuron(source).activation == "step":
                network.update(target, activation="step", bias=DEFAULT_STEP_BIAS)
    return add_missing_edges(network, links, project.settings.seed)


def splice_neuron(project: Project, neuron_id: int, link: Link) -> None:
    """Puts a neuron into an edge. The edge's weight moves to the second half."""
    network, (source, target) = project.network, link
    edge = network.edge(link)
    network.disconnect([link])
    network.connect({(source, neuron_id): Edge(1.0), (neuron_id, target): edge})


def update_neurons(project: Project, neuron_ids: Iterable[int], **changes: Any) -> None:
    """Changes the same fields of several neurons. A `bias` is in the table's units."""
    network, ids = project.network, list(neuron_ids)
    bias, activation = changes.pop("bias", None), changes.get("activation")
    if changes.get("has_bias") is False or changes.get("bias_frozen") or activation in THRESHOLD_ACTIVATIONS:
        units.remove_centring(project)
    if project.weights_matter and changes.keys() & {"activation", "kind"}:
        # Only inputs and linear outputs have their scaling in the weights that are shown.
        rescale(project, dict.fromkeys(current_scaling(project).keys() & ids, UNSCALED))
    switched = [i for i in ids if activation not in (None, network.neuron(i).activation)]
    for neuron_id in ids:
        old, own = network.neuron(neuron_id), dict(changes)
        if changes.get("kind") == "input":
            own |= {"activation": "identity", "bias": 0.0, "gate": ""}
        elif "kind" in changes and old.kind == "input":
            own["activation"] = default_activation(project, changes["kind"])
        if (
            old.kind == "output"
            and activation not in (None, old.activation)
            and neuron_id in project.encoding.outputs
        ):
            set_encoding_scaling(project, {neuron_id: UNSCALED})
        network.update(neuron_id, **own)
    project.encoding = binding.with_class_coding(project, switched)
    project.weights_matter |= activation in THRESHOLD_ACTIVATIONS
    if activation and not set(ids).isdisjoint(network.outputs):
        project.chosen |= {"outputs"}
        setup.refit_if_untrained(project)
    if bias is not None:
        units.set_shown_biases(project, dict.fromkeys(ids, bias))
    if "kind" in changes:
        inputs, outputs = set(network.inputs), set(network.outputs)
        project.encoding = replace(
            project.encoding,
            inputs={i: f for i, f in project.encoding.inputs.items() if i in inputs},
            outputs={i: o for i, o in project.encoding.outputs.items() if i in outputs},
        )
        bind_new_neurons(project, ids)


def is_bound(project: Project, neuron_id: int) -> bool:
    """Whether its name is free to change without changing what it stands for."""
    encoding, kind = project.encoding, project.network.neuron(neuron_id).kind
    return kind == "hidden" or neuron_id in (encoding.inputs if kind == "input" else encoding.outputs)


def rename_neuron(project: Project, neuron_id: int, label: str) -> None:
    """An unbound input or output takes the column that its new name matches."""
    if not label.strip() and project.network.neuron(neuron_id).kind != "hidden":
        raise InputError("An input or output needs a name.")
    project.network.update(neuron_id, label=label.strip())
    if not is_bound(project, neuron_id) and project.data is not None and project.data.targets:
        binding.bind_by_label(project)


def weak_links(network: Network, links: Iterable[Link], share: float = 0.1) -> list[Link]:
    """The unfrozen edges that weigh less than this share of the strongest one into the same neuron."""
    graph, links = network.graph, list(links)
    strongest = {
        t: max(abs(edge["weight"]) for edge in graph.pred[t].values()) for t in {t for _, t in links}
    }
    edges = {link: network.edge(link) for link in links}
    return [
        link
        for link, edge in edges.items()
        if not edge.frozen and abs(edge.weight) <= share * strongest[link[1]]
    ]
