"""Logic gates as step neurons: the weight on every wire, and the threshold for n wires."""

from collections.abc import Callable
from typing import NamedTuple


class Gate(NamedTuple):
    title: str
    weight: int
    threshold: Callable[[int, int], int]
    """τ, from the number of wires and the neuron's k."""


GATES = {
    "and": Gate("AND", 1, lambda wires, k: wires),
    "or": Gate("OR", 1, lambda wires, k: 1),
    "not": Gate("NOT", -1, lambda wires, k: 0),
    "nand": Gate("NAND", -1, lambda wires, k: 1 - wires),
    "nor": Gate("NOR", -1, lambda wires, k: 0),
    "majority": Gate("Majority", 1, lambda wires, k: wires // 2 + 1),
    "at_least": Gate("At least k", 1, lambda wires, k: k),
}
