"""The values that the document announces."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Literal

from msgspec.structs import replace

from neuroloom.engine.network.graph import Link, Neuron
from neuroloom.engine.project.project import Project
from neuroloom.gui.document.undo import UndoStep


class Change(Flag):
    NOTHING = 0
    STRUCTURE = auto()
    """Neurons, edges, activations or freezing: the plan is new."""
    WEIGHTS = auto()
    """Weights, biases or training progress. Comes with every frame of training."""
    APPEARANCE = auto()
    """Positions, names, notes or the description."""
    DATA = auto()
    """The data or the encoding."""
    SETTINGS = auto()
    SELECTION = auto()
    INSPECTION = auto()
    THEME = auto()
    OPENED = auto()
    """Another project. Comes with all the rest."""

    EDIT = STRUCTURE | APPEARANCE | DATA | SETTINGS
    MODEL = STRUCTURE | WEIGHTS | DATA
    EVERYTHING = EDIT | WEIGHTS | SELECTION | INSPECTION | THEME | OPENED


@dataclass(frozen=True)
class Selection:
    neurons: frozenset[int] = frozenset()
    links: frozenset[Link] = frozenset()
    notes: frozenset[int] = frozenset()
    """Positions in `Project.notes`."""

    def __len__(self) -> int:
        return len(self.neurons) + len(self.links) + len(self.notes)

    def __xor__(self, other: "Selection") -> "Selection":
        return Selection(self.neurons ^ other.neurons, self.links ^ other.links, self.notes ^ other.notes)

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(self.neurons | other.neurons, self.links | other.links, self.notes | other.notes)

    def restricted_to(self, project: Project) -> "Selection":
        graph = project.network.graph
        return Selection(
            frozenset(i for i in self.neurons if i in graph),
            frozenset(link for link in self.links if graph.has_edge(*link)),
            frozenset(n for n in self.notes if n < len(project.notes)),
        )


MessageLevel = Literal["hint", "done", "warning", "error"]
MessageAction = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class StatusMessage:
    """For the message bar, with buttons for what the user may want next. Several lines make a list."""

    text: str
    level: MessageLevel = "done"
    actions: tuple[MessageAction, ...] = ()


FIELD_CHANGES = {
    "data": Change.DATA,
    "formula": Change.DATA,
    "encoding": Change.DATA,
    "settings": Change.SETTINGS,
    "training": Change.WEIGHTS,
    "notes": Change.APPEARANCE,
    "description": Change.APPEARANCE,
    "runs": Change.APPEARANCE,
    "exercise": Change.DATA,
    "digits": Change.APPEARANCE | Change.WEIGHTS,
    "picture": Change.APPEARANCE,
    "student": Change.APPEARANCE,
}


def classify_change(step: UndoStep, project: Project) -> Change:
    """What differs between the project and the other side of a step."""
    change, now = Change.NOTHING, project.network.snapshot(step.patch)
    for name in step.values:
        change |= FIELD_CHANGES.get(name, Change.NOTHING)
    for neuron_id, old in step.patch.neurons.items():
        new = now.neurons[neuron_id]
        if old is None or new is None or _wiring(old) != _wiring(new):
            return change | Change.STRUCTURE | Change.WEIGHTS | Change.APPEARANCE
        if old.bias != new.bias:
            change |= Change.WEIGHTS
        if replace(old, bias=new.bias) != new:
            change |= Change.APPEARANCE
    for link, old_edge in step.patch.edges.items():
        new_edge = now.edges[link]
        if old_edge is None or new_edge is None or old_edge.frozen != new_edge.frozen:
            return change | Change.STRUCTURE | Change.WEIGHTS | Change.APPEARANCE
    return change | Change.WEIGHTS if step.patch.edges else change


def _wiring(neuron: Neuron) -> tuple[object, ...]:
    return neuron.kind, neuron.activation, neuron.has_bias, neuron.bias_frozen, neuron.order
