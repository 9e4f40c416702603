"""Short captions that say what a step neuron computes."""

import math
from collections.abc import Sequence

from neuroloom.engine.compute.activations import STEP_TIE
from neuroloom.engine.network.gates import GATES
from neuroloom.engine.network.graph import Network
from neuroloom.engine.words import short_number

LONGEST_CAPTION = 32
Terms = Sequence[tuple[str, float]]
"""Names with their weights."""


def describe_neuron(network: Network, neuron_id: int, *, boolean_inputs: bool = True) -> str:
    """'AND', 'a ∧ ¬b' or '2a + b − c ≥ 2'. Empty for any neuron but a step neuron."""
    graph, neuron = network.graph, network.neuron(neuron_id)
    if neuron.kind == "input" or neuron.activation != "step":
        return ""
    if neuron.gate:
        return f"At least {neuron.gate_count}" if neuron.gate == "at_least" else GATES[neuron.gate].title
    terms = neuron_terms(network, neuron_id)
    reads_bits = all(
        boolean_inputs if graph.nodes[i]["kind"] == "input" else graph.nodes[i]["activation"] == "step"
        for i in graph.pred[neuron_id]
    )
    captions = [_logic(terms, -neuron.bias - STEP_TIE) if reads_bits else "", inequality(terms, -neuron.bias)]
    fitting = (caption for caption in captions if 0 < len(caption) <= LONGEST_CAPTION)
    return next(fitting, f"Σ ≥ {short_number(-neuron.bias)}")


def neuron_terms(network: Network, neuron_id: int) -> Terms:
    """The neuron's sources that count, inputs first."""
    nodes, sources = network.graph.nodes, network.graph.pred[neuron_id]
    order = sorted(sources, key=lambda i: (nodes[i]["kind"] != "input", nodes[i]["order"], i))
    return [(network.name(i), sources[i]["weight"]) for i in order if sources[i]["weight"]]


def inequality(terms: Terms, threshold: float) -> str:
    return f"{weighted_sum(terms)} ≥ {_number(threshold)}"


def weighted_sum(terms: Terms) -> str:
    """'2a + b − c'."""
    text = ""
    for name, weight in terms:
        if weight:
            factor = "" if abs(weight) == 1 else _number(abs(weight)) + ("" if name[0].isalpha() else "·")
            text += f" {'−' if weight < 0 else '+'} {factor}{name}"
    return "0" if not text else text[3:] if text[1] == "+" else "−" + text[3:]


def _number(value: float) -> str:
    return short_number(value, 9 if value == round(value) else 3)


def _logic(terms: Terms, threshold: float) -> str:
    """The gate or short formula that the weights amount to, if there is one."""
    weights = [weight for _, weight in terms]
    least, most = sum(w for w in weights if w < 0), sum(w for w in weights if w > 0)
    if threshold <= least or threshold > most:
        return f"always {int(threshold <= least)}"
    smallest = min(map(abs, weights))
    literals = [name if weight > 0 else f"¬{name}" for name, weight in terms]
    if len(terms) == 1:
        return "NOT" if least else f"same as {literals[0]}"
    if threshold > most - smallest:
        return "AND" if not least else "NOR" if not most else " ∧ ".join(literals)
    if threshold <= least + smallest:
        return "OR" if not least else "NAND" if not most else " ∨ ".join(literals)
    if set(weights) == {smallest}:
        needed = math.ceil(threshold / smallest)
        return "Majority" if 2 * needed == len(terms) + 1 else f"At least {needed}"
    return ""
