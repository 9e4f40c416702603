"""The things on the palette, and what putting one down does."""

from collections.abc import Callable
from typing import NamedTuple

from neuroloom.engine.logic.building.ready import READY_CIRCUITS
from neuroloom.engine.network.gates import GATES
from neuroloom.engine.network.parts import NeuronKind
from neuroloom.engine.project.editing import fragments, layers, neurons
from neuroloom.engine.project.editing.neurons import Point
from neuroloom.engine.project.exercise import why_no_circuits, why_no_gate
from neuroloom.engine.project.project import Note, Project

PALETTE_MIME_TYPE = "application/x-neuroloom-piece"
DEFAULT_LAYER_SIZE = 4


class PaletteItem(NamedTuple):
    title: str
    tip: str
    add: Callable[[Project, Point], list[int]]
    """Adds it at a place, and returns the new neurons."""
    kind: NeuronKind = "hidden"
    can_split_edge: bool = False
    """Put down on an edge, it goes into that edge."""
    key: str = ""
    gate: str | None = None
    """Put down on a neuron, it makes that a step neuron, and this gate if one is named."""
    why_not: Callable[[Project], str] = lambda _: ""
    """The reason why this project cannot take it, or nothing."""


def _single(
    title: str, tip: str, kind: NeuronKind, key: str = "", activation: str | None = None, gate: str = ""
) -> PaletteItem:
    def put(project: Project, place: Point) -> list[int]:
        return neurons.add_neurons(project, kind, [place], activation, gate)

    def why_not(project: Project) -> str:
        return why_no_gate(project.exercise, gate)

    return PaletteItem(
        title, tip, put, kind, kind == "hidden", key, gate if gate or activation else None, why_not
    )


def _ready(title: str) -> PaletteItem:
    def put(project: Project, place: Point) -> list[int]:
        circuit = Project(READY_CIRCUITS[title](), weights_matter=True)
        return fragments.paste_fragment(
            project, fragments.copy_fragment(circuit, list(circuit.network.graph)), place
        )[0]

    tip = "A small ready circuit of step neurons."
    return PaletteItem(title, tip, put, why_not=lambda project: why_no_circuits(project.exercise))


def _layer(project: Project, place: Point) -> list[int]:
    return layers.add_layer(project, DEFAULT_LAYER_SIZE, place)


def _note(project: Project, place: Point) -> list[int]:
    project.notes += (Note("Note", *place),)
    return []


BASIC_ITEMS = {
    "input": _single("Input", "Takes a column of your table, or a 0 or 1 that you click.", "input", "I"),
    "neuron": _single("Neuron", "Adds up its weighted inputs and applies an activation.", "hidden", "N"),
    "output": _single("Output", "A neuron whose value is the answer.", "output", "O"),
    "layer": PaletteItem(
        "Layer", "A column of neurons. Dropped between two layers, it is wired in.", _layer, key="L"
    ),
    "step": _single(
        "Step", "A perceptron: fires when its sum reaches the threshold τ.", "hidden", "S", "step"
    ),
    "note": PaletteItem("Note", "Text on the canvas.", _note, key="T"),
}
LOGIC_ITEMS = {
    **{
        name: _single(gate.title, "A step neuron that stays this gate as you wire it.", "hidden", gate=name)
        for name, gate in GATES.items()
    },
    **{title: _ready(title) for title in READY_CIRCUITS},
}
PALETTE_ITEMS = BASIC_ITEMS | LOGIC_ITEMS
