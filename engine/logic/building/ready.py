"""Small ready circuits for the palette."""

from collections.abc import Callable

from neuroloom.engine.logic.building.circuit import Circuit, ThresholdGate
from neuroloom.engine.network.graph import Network

XOR = Circuit(
    ("a", "b"),
    ("xor",),
    (
        ThresholdGate({0: 1, 1: 1}, 1),
        ThresholdGate({0: -1, 1: -1}, -1),
        ThresholdGate({2: 1, 3: 1}, 2, output=0),
    ),
)
FULL_ADDER = Circuit(
    ("a", "b", "cin"),
    ("sum", "carry"),
    (ThresholdGate({0: 1, 1: 1, 2: 1}, 2, output=1), ThresholdGate({0: 1, 1: 1, 2: 1, 3: -2}, 1, output=0)),
)
READY_CIRCUITS: dict[str, Callable[[], Network]] = {
    "XOR": XOR.to_network,
    "Full adder": FULL_ADDER.to_network,
}
