"""Positions, zoom and what is shown."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QKeySequence

from neuroloom.engine.network.layout import MAX_EXPANDED_LAYER, auto_layout, drawn_rows
from neuroloom.engine.project.editing import arranging
from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.commands.group import CommandGroup

Standard = QKeySequence.StandardKey


class LayoutCommands(CommandGroup):
    def commands(self) -> list[Command]:
        return [*self._arranging(), *self._viewing()]

    def _arranging(self) -> list[Command]:
        arrange = partial(Command, menu="Network/Arrange", section=50)
        several = self._needs(lambda: len(self._neurons) > 1, "Select two or more neurons first.")
        moves = {
            "Align in a column": partial(arranging.align_neurons, axis="x"),
            "Align in a row": partial(arranging.align_neurons, axis="y"),
            "Distribute downwards": partial(arranging.distribute_neurons, axis="y"),
            "Distribute across": partial(arranging.distribute_neurons, axis="x"),
        }
        return [
            Command(
                "tidy",
                "Tidy layout",
                "Network",
                self._tidy,
                50,
                ("Ctrl+T",),
                "auto-fix",
                disabled_reason=self._is_empty,
            ),
            *(
                arrange(title, title, callback=partial(self._arrange, title, move), disabled_reason=several)
                for title, move in moves.items()
            ),
            arrange(
                "snap_now",
                "Move onto the grid",
                callback=partial(self._arrange, "Snap", arranging.snap_to_grid),
                disabled_reason=self._no_neuron,
            ),
            self._switch("snap", "Snap to the grid", False),
            self._switch("weight_labels", "Show weights as numbers", True),
        ]

    def _viewing(self) -> list[Command]:
        canvas, view = self.canvas, partial(Command, menu="View", section=10)
        is_wide = self._needs(
            lambda: self._neurons and self._foldable(),
            f"Select a category's inputs, or a layer of more than {MAX_EXPANDED_LAYER} neurons, first.",
        )
        return [
            view(
                "zoom_in",
                "Zoom in",
                callback=lambda: canvas.zoom_by(1.25),
                keys=(Standard.ZoomIn, "Ctrl+="),
                icon="plus",
            ),
            view(
                "zoom_out",
                "Zoom out",
                callback=lambda: canvas.zoom_by(0.8),
                keys=(Standard.ZoomOut,),
                icon="minus",
            ),
            view(
                "fit",
                "Fit the network",
                callback=canvas.fit_to_view,
                keys=("Ctrl+0",),
                icon="fit-to-screen-outline",
            ),
            view("fold", "Fold or open the block", callback=self._fold, disabled_reason=is_wide),
            view("focus_canvas", "Go to the canvas", callback=canvas.setFocus, keys=("Ctrl+1",)),
        ]

    def _switch(self, name: str, title: str, default: bool) -> Command:
        preferences = self.canvas.context.preferences

        def is_on() -> bool:
            return bool(preferences.value(name, default, bool))

        def flip() -> None:
            preferences.setValue(name, not is_on())
            self.canvas.update()

        return Command(name, title, "View", flip, 20, is_checked=is_on)

    def _tidy(self) -> None:
        with self.document.edit("Tidy layout", cosmetic=True) as project:
            auto_layout(project.network)
        self.canvas.fit_to_view()

    def _arrange(self, title: str, move: Callable[..., None]) -> None:
        with self.document.edit(title, cosmetic=True) as project:
            move(project.network, self._neurons)

    def _foldable(self) -> frozenset[int]:
        layer, first = self._layer, min(self._neurons)
        rows = drawn_rows(self.document.project.network, layer)
        if len(rows) > MAX_EXPANDED_LAYER or first in self.canvas.pixel_inputs():
            return frozenset(layer)
        return frozenset(i for row in rows if first in row and len(row) > 1 for i in row)

    def _fold(self) -> None:
        layer, opened = self._foldable(), self.canvas.expanded
        self.canvas.expanded = opened - layer if opened & layer else opened | layer
        self.canvas.rebuild_scene()
        self.canvas.fit_to_view()
