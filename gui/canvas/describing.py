"""A neuron or an edge in words, for tooltips and screen readers."""

from neuroloom.engine.compute.activations import ACTIVATIONS
from neuroloom.engine.network.parts import Link
from neuroloom.engine.words import short_number
from neuroloom.gui.document import Document


def describe(document: Document, part: int | Link) -> str:
    network, plan = document.project.network, document.plan
    if isinstance(part, tuple):
        weight = short_number(document.parameters[plan.links.index(part)], 4)
        frozen = " (frozen)" if network.edge(part).frozen else ""
        ends = " → ".join(map(network.name, part))
        return f"{ends}\nWeight {weight}{frozen}\nDrag up or down to change it."
    neuron = network.neuron(part)
    if neuron.kind == "input":
        detail = "Input. Click to switch it." if document.is_boolean else "Input"
    else:
        bias = float(document.parameters[plan.bias_index(part)])
        offset = (
            f"τ = {short_number(-bias, 4)}"
            if neuron.activation == "step"
            else f"bias {short_number(bias, 4)}"
        )
        detail = f"{ACTIVATIONS[neuron.activation].title}, {offset if neuron.has_bias else 'no bias'}"
    problems = [problem.message for problem in document.marked_problems if part in problem.neurons]
    return "\n".join([network.name(part), detail, *problems])
