"""A neuron or an edge in words, for tooltips and screen readers."""

from neuroloom.engine.functions.activations import ACTIVATIONS, THRESHOLD_ACTIVATIONS
from neuroloom.engine.network.parts import Link
from neuroloom.engine.words import format_number
from neuroloom.gui.state.document import Document


def describe_item(document: Document, item: int | Link) -> str:
    network, plan = document.project.network, document.plan
    shown, digits = document.display_parameters, max(4, document.project.digits)
    if isinstance(item, tuple):
        weight = format_number(shown[plan.links.index(item)], digits)
        frozen = " (frozen)" if network.edge(item).frozen else ""
        ends = " → ".join(map(network.name, item))
        return f"{ends}\nWeight {weight}{frozen}\nDrag up or down to change it."
    neuron = network.neuron(item)
    if neuron.kind == "input":
        detail = "Input. Click to switch it." if document.is_boolean else "Input"
        if document.project.data is None and document.is_boolean:
            detail += " Scroll on it, or use the inspector, for any other value."
    else:
        bias = float(shown[plan.bias_index(item)])
        offset = (
            f"τ = {format_number(-bias, digits)}"
            if neuron.activation in THRESHOLD_ACTIVATIONS
            else f"bias {format_number(bias, digits)}"
        )
        detail = f"{ACTIVATIONS[neuron.activation].title}, {offset if neuron.has_bias else 'no bias'}"
    problems = [problem.message for problem in document.marked_problems if item in problem.neurons]
    return "\n".join([network.name(item), detail, *problems])
