"""The commands that select, copy and arrange what is on the canvas, and move the view."""

from collections.abc import Callable
from functools import partial

import msgspec
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication, QKeySequence

from neuroloom.engine.network.layout import MAX_EXPANDED_LAYER, auto_layout, drawn_rows
from neuroloom.engine.project.editing import neurons
from neuroloom.gui.canvas.editor import Canvas
from neuroloom.gui.canvas.network_commands import NetworkCommands
from neuroloom.gui.widgets.commands import Command

StandardKey = QKeySequence.StandardKey
FRAGMENT_MIME_TYPE = "application/x-neuroloom-fragment"


class SelectionCommands:
    """Cut, copy, paste, delete and select."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.document = canvas, canvas.document

    def commands(self) -> list[Command]:
        edit, select = partial(self.canvas.command, "Edit", 20), partial(self.canvas.command, "Edit", 30)
        copying = partial(edit, disabled_reason=self._why_nothing_to_copy)
        no_neuron, no_selection = self.canvas.why_no_neuron, self._why_no_selection
        return [
            copying("cut", "Cut", self._cut, StandardKey.Cut, icon="content-cut"),
            copying("copy", "Copy", self._copy, StandardKey.Copy, icon="content-copy"),
            edit("paste", "Paste", self._paste, StandardKey.Paste, icon="content-paste"),
            copying("duplicate", "Duplicate", self._duplicate, "Ctrl+D"),
            edit(
                "delete",
                "Delete",
                self._delete,
                "Del",
                "Backspace",
                icon="delete-outline",
                disabled_reason=no_selection,
            ),
            select("select_all", "Select all", self._select_all, StandardKey.SelectAll),
            select("select_layer", "Select the layer", self._select_layer, "A", disabled_reason=no_neuron),
            select(
                "next_edge", "Select the next edge in", self._next_edge, "E", disabled_reason=no_selection
            ),
        ]

    def _why_nothing_to_copy(self) -> str:
        selection = self.document.selection
        return "" if selection.neurons or selection.notes else "Select neurons or notes first."

    def _why_no_selection(self) -> str:
        return "" if self.document.selection else "Select something first."

    def _fragment(self) -> neurons.Fragment:
        with self.document.synced_project() as project:
            return neurons.copy_fragment(
                project, self.document.selection.neurons, self.document.selection.notes
            )

    def _copy(self) -> None:
        data = QMimeData()
        data.setData(FRAGMENT_MIME_TYPE, msgspec.json.encode(self._fragment()))
        QGuiApplication.clipboard().setMimeData(data)

    def _cut(self) -> None:
        self._copy()
        self._delete()

    def _paste(self) -> None:
        data = QGuiApplication.clipboard().mimeData()
        if data is not None and data.hasFormat(FRAGMENT_MIME_TYPE):
            self._insert(
                "Paste", lambda: neurons.decode_fragment(bytes(data.data(FRAGMENT_MIME_TYPE).data()))
            )
        elif data is not None and "\t" in data.text():
            self.canvas.context.commands.run("paste_table")
        else:
            self.document.notify("The clipboard holds neither neurons nor spreadsheet cells.", "hint")

    def _duplicate(self) -> None:
        fragment = self._fragment()
        self._insert("Duplicate", lambda: fragment)

    def _insert(self, title: str, get_fragment: Callable[[], neurons.Fragment]) -> None:
        """Pastes a fragment. It is got inside the edit, which shows the error if it is invalid."""
        added: list[int] = []
        notes = range(0)
        with self.document.edit(title) as project:
            fragment = get_fragment()
            added, notes = neurons.paste_fragment(
                project, fragment, neurons.paste_position(project, fragment)
            )
        self.document.select(added, notes=notes)
        self.canvas.ensure_visible(added)

    def _delete(self) -> None:
        selection = self.document.selection
        self.document.select()
        self.canvas.auto_fit = False
        with self.document.edit("Delete") as project:
            project.network.disconnect(selection.links)
            project.network.remove(selection.neurons)
            project.notes = tuple(note for n, note in enumerate(project.notes) if n not in selection.notes)

    def _select_all(self) -> None:
        project = self.document.project
        self.document.select(project.network.graph, notes=range(len(project.notes)))

    def _select_layer(self) -> None:
        self.document.select(self.canvas.selected_layer())

    def _next_edge(self) -> None:
        """Steps through the edges into the selection."""
        selection, graph = self.document.selection, self.document.project.network.graph
        links = sorted(graph.in_edges(selection.neurons or {target for _, target in selection.links}))
        after = max((n + 1 for n, link in enumerate(links) if link in selection.links), default=0)
        if links:
            self.document.select(links=[links[after % len(links)]])


class LayoutCommands:
    """Arrange neurons, zoom, and collapse layers."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.document = canvas, canvas.document

    def commands(self) -> list[Command]:
        canvas, view = self.canvas, partial(Command, menu="View", section=10)

        def arrange(title: str, move: Callable[..., None], axis: str) -> Command:
            callback = partial(self._arrange, title, partial(move, axis=axis))
            return Command(title, title, "Network/Arrange", callback, disabled_reason=self._why_not_several)

        snap = partial(self._arrange, "Snap", neurons.snap_to_grid)
        zoom_in, zoom_out = partial(canvas.zoom_by, 1.25), partial(canvas.zoom_by, 0.8)
        return [
            Command(
                "tidy",
                "Tidy layout",
                "Network",
                self._tidy,
                keys=("Ctrl+T",),
                icon="auto-fix",
                disabled_reason=canvas.why_empty,
            ),
            arrange("Align in a column", neurons.align_neurons, "x"),
            arrange("Align in a row", neurons.align_neurons, "y"),
            arrange("Distribute downwards", neurons.distribute_neurons, "y"),
            arrange("Distribute across", neurons.distribute_neurons, "x"),
            Command(
                "snap_now",
                "Move onto the grid",
                "Network/Arrange",
                snap,
                disabled_reason=canvas.why_no_neuron,
            ),
            self._preference_toggle("snap", "Snap to the grid", False),
            self._preference_toggle("weight_labels", "Show weights as numbers", True),
            view("zoom_in", "Zoom in", callback=zoom_in, keys=(StandardKey.ZoomIn, "Ctrl+="), icon="plus"),
            view("zoom_out", "Zoom out", callback=zoom_out, keys=(StandardKey.ZoomOut,), icon="minus"),
            view(
                "fit",
                "Fit the network",
                callback=canvas.fit_to_view,
                keys=("Ctrl+0",),
                icon="fit-to-screen-outline",
            ),
            view(
                "fold",
                "Collapse or expand the layer",
                callback=self._toggle_collapsed,
                disabled_reason=self._why_not_collapsible,
            ),
            view("focus_canvas", "Go to the canvas", callback=canvas.setFocus, keys=("Ctrl+1",)),
        ]

    def _why_not_several(self) -> str:
        return "" if len(self.document.selection.neurons) > 1 else "Select two or more neurons first."

    def _why_not_collapsible(self) -> str:
        if self.document.selection.neurons and self._collapsible():
            return ""
        return f"Select a category's inputs, or a layer of more than {MAX_EXPANDED_LAYER} neurons, first."

    def _preference_toggle(self, name: str, title: str, default: bool) -> Command:
        preferences = self.canvas.context.preferences

        def is_on() -> bool:
            return bool(preferences.value(name, default, bool))

        def toggle() -> None:
            preferences.setValue(name, not is_on())
            self.canvas.update()

        return Command(name, title, "View", toggle, 20, is_checked=is_on)

    def _tidy(self) -> None:
        with self.document.edit("Tidy layout", cosmetic=True) as project:
            auto_layout(project.network)
        self.canvas.fit_to_view()

    def _arrange(self, title: str, move: Callable[..., None]) -> None:
        with self.document.edit(title, cosmetic=True) as project:
            move(project.network, self.document.selection.neurons)

    def _collapsible(self) -> frozenset[int]:
        """Returns the wide layer or the category of the first selected neuron, if it is in one."""
        layer, first = self.canvas.selected_layer(), min(self.document.selection.neurons)
        rows = drawn_rows(self.document.project.network, layer)
        if len(rows) > MAX_EXPANDED_LAYER or first in self.canvas.pixel_inputs():
            return frozenset(layer)
        return frozenset(i for row in rows if first in row and len(row) > 1 for i in row)

    def _toggle_collapsed(self) -> None:
        layer, expanded = self._collapsible(), self.canvas.expanded
        self.canvas.expanded = expanded - layer if expanded & layer else expanded | layer
        self.canvas.rebuild_scene()
        self.canvas.fit_to_view()


def canvas_commands(canvas: Canvas) -> list[Command]:
    """Returns every command that acts on the canvas."""
    groups = SelectionCommands(canvas), NetworkCommands(canvas), LayoutCommands(canvas)
    return [command for group in groups for command in group.commands()]
