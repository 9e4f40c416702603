"""What makes a network valid. Each check raises `InputError` with the reason."""

import math

from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.network.gates import GATES
from neuroloom.engine.network.parts import NEURON_KINDS, Edge, Neuron

MAX_NEURONS = 5_000
MAX_EDGES = 500_000


def check_size(neurons: int, edges: int) -> None:
    if neurons > MAX_NEURONS:
        raise InputError(f"That makes {neurons:,} neurons; the limit is {MAX_NEURONS:,}.")
    if edges > MAX_EDGES:
        raise InputError(f"That makes {edges:,} edges; the limit is {MAX_EDGES:,}.")


def check_neuron(neuron: Neuron, has_sources: bool, has_targets: bool) -> None:
    name = f"“{neuron.label}”"
    if neuron.kind not in NEURON_KINDS:
        raise InputError(f"{name} has the kind “{neuron.kind}”; use input, hidden or output.")
    if neuron.activation not in ACTIVATIONS:
        raise InputError(f"{name} has the activation “{neuron.activation}”; use {', '.join(ACTIVATIONS)}.")
    if neuron.gate and neuron.gate not in GATES:
        raise InputError(f"{name} is the unknown gate “{neuron.gate}”.")
    if not all(map(math.isfinite, (neuron.bias, neuron.x, neuron.y))):
        raise InputError(f"The bias and position of {name} must be finite numbers.")
    if neuron.bias and not neuron.has_bias:
        raise InputError(f"{name} has its bias switched off, so it must be 0.")
    if neuron.activation == "softmax" and neuron.kind != "output":
        raise InputError(f"Only outputs can be softmax, and {name} is not one.")
    if has_sources:
        check_can_receive(neuron)
    if has_targets:
        check_can_send(neuron)


def check_can_receive(neuron: Neuron) -> None:
    if neuron.kind == "input":
        raise InputError(f"“{neuron.label}” is an input, and nothing can feed an input.")


def check_can_send(neuron: Neuron) -> None:
    if neuron.activation == "softmax":
        raise InputError(f"“{neuron.label}” is a softmax output, and those feed nothing.")


def check_edge(edge: Edge) -> None:
    if not math.isfinite(edge.weight):
        raise InputError("A weight must be a finite number.")
