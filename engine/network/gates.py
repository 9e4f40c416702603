"""Logic gates as step neurons: the weight on every wire, and the threshold for n wires."""

from collections.abc import Callable
from typing import NamedTuple


class GateType(NamedTuple):
    title: str
    weight: int
    threshold: Callable[[int, int], int]
    """τ, from the number of wires and the neuron's k."""


GATES = {
    "and": GateType("AND", 1, lambda wires, k: wires),
    "or": GateType("OR", 1, lambda wires, k: 1),
    "not": GateType("NOT", -1, lambda wires, k: 0),
    "nand": GateType("NAND", -1, lambda wires, k: 1 - wires),
    "nor": GateType("NOR", -1, lambda wires, k: 0),
    "majority": GateType("Majority", 1, lambda wires, k: wires // 2 + 1),
    "at_least": GateType("At least k", 1, lambda wires, k: k),
}
