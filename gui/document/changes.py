"""What the document announces to its views: changes, the selection and messages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from neuroloom.engine.network.graph import Link
from neuroloom.engine.project.changes import Change
from neuroloom.engine.project.project import Project

__all__ = ["Change", "MessageAction", "MessageLevel", "Selection", "StatusMessage"]


@dataclass(frozen=True)
class Selection:
    """The neurons, edges and notes that are selected on the canvas."""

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
        """Returns the selection without what the project no longer has."""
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
    """A message with buttons for what the user may want next. Several lines make a list."""

    text: str
    level: MessageLevel = "done"
    actions: tuple[MessageAction, ...] = ()
    ends_training: bool = False
    """It says why a run has finished, so the message bar may add the next steps."""
