"""What the canvas's commands share: the selection, and reasons for not running."""

from collections.abc import Callable

from neuroloom.engine.project.editing import layers
from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.view import Canvas


class CommandGroup:
    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.document = canvas, canvas.document

    def commands(self) -> list[Command]:
        raise NotImplementedError

    @staticmethod
    def _needs(condition: Callable[[], object], reason: str) -> Callable[[], str]:
        return lambda: "" if condition() else reason

    def _no_neuron(self) -> str:
        return "" if self._neurons else "Select a neuron first."

    def _is_empty(self) -> str:
        return "" if len(self.document.project.network) else "The canvas is empty."

    @property
    def _neurons(self) -> frozenset[int]:
        return self.document.selection.neurons

    @property
    def _layer(self) -> list[int]:
        return layers.layer_of(self.document.project.network, min(self._neurons))
