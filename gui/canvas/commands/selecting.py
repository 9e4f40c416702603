"""Selecting, the clipboard and deleting."""

from collections.abc import Callable
from functools import partial

import msgspec
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication, QKeySequence

from neuroloom.engine.project.editing import fragments
from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.commands.group import CommandGroup

StandardKey = QKeySequence.StandardKey
FRAGMENT_MIME_TYPE = "application/x-neuroloom-fragment"


class SelectionCommands(CommandGroup):
    def commands(self) -> list[Command]:
        edit = partial(Command, menu="Edit", section=20, scope=self.canvas)
        copyable = self._needs(
            lambda: self._neurons or self.document.selection.notes, "Select neurons or notes first."
        )
        selected = self._needs(lambda: self.document.selection, "Select something first.")
        return [
            edit(
                "cut",
                "Cut",
                callback=self._cut,
                keys=(StandardKey.Cut,),
                icon="content-cut",
                disabled_reason=copyable,
            ),
            edit(
                "copy",
                "Copy",
                callback=self._copy,
                keys=(StandardKey.Copy,),
                icon="content-copy",
                disabled_reason=copyable,
            ),
            edit("paste", "Paste", callback=self._paste, keys=(StandardKey.Paste,), icon="content-paste"),
            edit(
                "duplicate", "Duplicate", callback=self._duplicate, keys=("Ctrl+D",), disabled_reason=copyable
            ),
            edit(
                "delete",
                "Delete",
                callback=self._delete,
                keys=("Del", "Backspace"),
                icon="delete-outline",
                disabled_reason=selected,
            ),
            edit(
                "select_all",
                "Select all",
                callback=self._select_all,
                keys=(StandardKey.SelectAll,),
                section=30,
            ),
            edit(
                "select_layer",
                "Select the layer",
                callback=self._select_layer,
                keys=("A",),
                section=30,
                disabled_reason=self._no_neuron,
            ),
            edit(
                "next_edge",
                "Select the next edge in",
                callback=self._next_edge,
                keys=("E",),
                section=30,
                disabled_reason=selected,
            ),
        ]

    def _fragment(self) -> fragments.Fragment:
        with self.document.synced_project() as project:
            return fragments.copy_fragment(project, self._neurons, self.document.selection.notes)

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
            self._put("Paste", lambda: fragments.decode_fragment(bytes(data.data(FRAGMENT_MIME_TYPE).data())))
        elif data is not None and "\t" in data.text():
            self.canvas.context.commands.run("paste_table")
        else:
            self.document.notify("The clipboard holds neither neurons nor spreadsheet cells.", "hint")

    def _duplicate(self) -> None:
        fragment = self._fragment()
        self._put("Duplicate", lambda: fragment)

    def _put(self, title: str, fetch: Callable[[], fragments.Fragment]) -> None:
        added: list[int] = []
        notes = range(0)
        with self.document.edit(title) as project:
            fragment = fetch()
            added, notes = fragments.paste_fragment(
                project, fragment, fragments.paste_position(project, fragment)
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
        self.document.select(self._layer)

    def _next_edge(self) -> None:
        selection, graph = self.document.selection, self.document.project.network.graph
        links = sorted(graph.in_edges(selection.neurons or {target for _, target in selection.links}))
        after = max((n + 1 for n, link in enumerate(links) if link in selection.links), default=0)
        if links:
            self.document.select(links=[links[after % len(links)]])
