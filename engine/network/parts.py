"""What a neuron and an edge hold. Both are immutable values."""

from typing import Literal

from msgspec import Struct

NeuronKind = Literal["input", "hidden", "output"]
NEURON_KINDS: tuple[NeuronKind, ...] = ("input", "hidden", "output")
Link = tuple[int, int]
"""An edge's source and target ids."""


class Neuron(Struct, frozen=True, omit_defaults=True):
    kind: NeuronKind
    label: str = ""
    activation: str = "identity"
    bias: float = 0.0
    has_bias: bool = True
    bias_frozen: bool = False
    x: float = 0.0
    y: float = 0.0
    order: int = 0
    """Its place among the inputs, or among the outputs."""
    gate: str = ""
    """The logic gate that it stays as wires come and go; a key of `gates.GATES`."""
    gate_count: int = 1
    """The k of an "at least k" gate."""


class Edge(Struct, frozen=True, omit_defaults=True, gc=False):
    weight: float
    frozen: bool = False
