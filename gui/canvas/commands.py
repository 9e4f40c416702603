"""The commands that select, edit and arrange the network, and the canvas's context menu."""

from collections.abc import Callable
from functools import partial

import msgspec
from PySide6.QtCore import QMimeData, QPoint
from PySide6.QtGui import QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMenu

from neuroloom.engine.formatting import format_count
from neuroloom.engine.network.builders import init_weights
from neuroloom.engine.network.graph import Link
from neuroloom.engine.network.layout import COLUMN_GAP, MAX_EXPANDED_LAYER, auto_layout, drawn_rows
from neuroloom.engine.project.binding import uses_biases
from neuroloom.engine.project.editing import layers, neurons
from neuroloom.engine.project.project import Project
from neuroloom.gui.canvas.editor import Canvas
from neuroloom.gui.canvas.palette import DEFAULT_LAYER_SIZE, PALETTE_ITEMS
from neuroloom.gui.widgets.commands import Command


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

    def _fragment(self) -> neurons.Fragment:
        with self.document.synced_project() as project:
            return neurons.copy_fragment(project, self._neurons, self.document.selection.notes)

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
            self._put("Paste", lambda: neurons.decode_fragment(bytes(data.data(FRAGMENT_MIME_TYPE).data())))
        elif data is not None and "\t" in data.text():
            self.canvas.context.commands.run("paste_table")
        else:
            self.document.notify("The clipboard holds neither neurons nor spreadsheet cells.", "hint")

    def _duplicate(self) -> None:
        fragment = self._fragment()
        self._put("Duplicate", lambda: fragment)

    def _put(self, title: str, fetch: Callable[[], neurons.Fragment]) -> None:
        added: list[int] = []
        notes = range(0)
        with self.document.edit(title) as project:
            fragment = fetch()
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
        self.document.select(self._layer)

    def _next_edge(self) -> None:
        selection, graph = self.document.selection, self.document.project.network.graph
        links = sorted(graph.in_edges(selection.neurons or {target for _, target in selection.links}))
        after = max((n + 1 for n, link in enumerate(links) if link in selection.links), default=0)
        if links:
            self.document.select(links=[links[after % len(links)]])


class NetworkCommands(CommandGroup):
    def commands(self) -> list[Command]:
        canvas = self.canvas
        build = partial(Command, menu="Network", section=20, scope=canvas, disabled_reason=self._no_neuron)
        two_columns = self._needs(
            lambda: len(layers.group_by_column(self.document.project.network, self._neurons)) > 1,
            "Select neurons in two or more columns first.",
        )
        has_edges = self._needs(lambda: self.document.project.network.edge_count, "There are no edges yet.")
        patterns: dict[layers.ConnectionPattern, tuple[str, tuple[str, ...]]] = {
            "full": ("fully", ("Shift+C",)),
            "one to one": ("one to one", ()),
            "sparse": ("sparsely", ()),
        }
        return [
            *(
                Command(
                    f"add_{name}",
                    f"Add {piece.title}",
                    "Network/Add",
                    partial(canvas.add_item, name),
                    10,
                    (piece.key,),
                    tip=piece.tip,
                    disabled_reason=partial(self._why_not_add, name),
                    scope=canvas,
                )
                for name, piece in PALETTE_ITEMS.items()
            ),
            build(
                "connect",
                "Connect to…",
                callback=canvas.start_connecting,
                keys=("C",),
                icon="ray-start-arrow",
            ),
            *(
                build(
                    f"connect_{name}",
                    f"Connect the selection {words}",
                    callback=partial(self._connect, name),
                    keys=keys,
                    disabled_reason=two_columns,
                )
                for name, (words, keys) in patterns.items()
            ),
            build(
                "grow_layer", "Grow the layer", callback=partial(self._resize, 1), keys=("+", "="), section=30
            ),
            build(
                "shrink_layer",
                "Shrink the layer",
                callback=partial(self._resize, -1),
                keys=("-",),
                section=30,
            ),
            build(
                "insert_layer",
                "Insert a layer after it",
                callback=self._insert_layer,
                keys=("Shift+L",),
                section=30,
            ),
            build(
                "freeze",
                self._freeze_title,
                callback=self._freeze,
                keys=("Z",),
                section=40,
                icon="snowflake",
                disabled_reason=has_edges,
            ),
            build(
                "randomise_selection",
                "Randomise the selected edges",
                callback=self._randomise,
                section=40,
                disabled_reason=self._needs(
                    lambda: self._neurons or self.document.selection.links, "Select edges or neurons first."
                ),
            ),
            build(
                "prune",
                "Prune weak edges",
                callback=self._prune,
                section=40,
                disabled_reason=has_edges,
                tip="Deletes edges that weigh a tenth or less of the strongest into the same neuron.",
            ),
            build(
                "biases",
                "Use biases",
                callback=self._switch_biases,
                section=40,
                disabled_reason=self._is_empty,
                is_checked=lambda: uses_biases(self.document.project.network),
            ),
            build(
                "switch_input",
                "Switch the selected inputs",
                callback=canvas.toggle_inputs,
                keys=("Space",),
                menu="Logic",
                section=90,
            ),
        ]

    def _why_not_add(self, name: str) -> str:
        return PALETTE_ITEMS[name].why_not(self.document.project)

    def _links(self) -> list[Link]:
        """The selected edges and those into the selected neurons; every edge if there are none of either."""
        graph, selection = self.document.project.network.graph, self.document.selection
        if not selection.links and not selection.neurons:
            return sorted(graph.edges)
        return sorted(selection.links.union(graph.in_edges(selection.neurons)))

    def _connect(self, pattern: layers.ConnectionPattern) -> None:
        with self.document.edit("Connect") as project:
            layers.connect_columns(project, self._neurons, pattern)

    def _reshape(self, title: str, change: Callable[[Project], list[int]]) -> None:
        layer = self._layer
        with self.document.edit(title) as project:
            layer = change(project)
        self.document.select(layer)
        self.canvas.ensure_visible(list(self.document.project.network.graph))

    def _resize(self, by: int) -> None:
        layer = self._layer
        self._reshape("Resize layer", lambda project: layers.resize_layer(project, layer, len(layer) + by))

    def _insert_layer(self) -> None:
        x, y = layers.centroid(self.document.project.network, self._layer)
        is_wired = layers.links_across(self.document.project.network, x + 1)
        place = (x + (1 if is_wired else COLUMN_GAP), y)
        self._reshape("Insert layer", lambda project: layers.add_layer(project, DEFAULT_LAYER_SIZE, place))
        self.canvas.fit_to_view()
        if self.document.training_state.has_started and not self.canvas.context.runner.retrains_on_edit:
            self.document.notify(
                "The new layer has random weights, so what was learnt must be learnt again.", "hint"
            )

    def _freezes(self) -> bool:
        selection, network = self.document.selection, self.document.project.network
        link = min(selection.links, default=None) or next(
            iter(network.graph.in_edges(selection.neurons or None)), None
        )
        return link is None or not network.edge(link).frozen

    def _freeze_title(self) -> str:
        whole = not self.document.selection.links and not self._neurons
        return f"{'Freeze' if self._freezes() else 'Unfreeze'} {'every weight' if whole else 'the selection'}"

    def _freeze(self) -> None:
        frozen, selection = self._freezes(), self.document.selection
        with self.document.edit("Freeze" if frozen else "Unfreeze") as project:
            for link in self._links():
                project.network.update_edge(link, frozen=frozen)
            ids = selection.neurons if selection.links or selection.neurons else list(project.network.graph)
            neurons.update_neurons(project, set(ids).difference(project.network.inputs), bias_frozen=frozen)

    def _randomise(self) -> None:
        with self.document.edit("Randomise") as project:
            project.draws += 1
            init_weights(project.network, project.settings.seed, project.draws, self._links())

    def _prune(self) -> None:
        with self.document.edit("Prune") as project:
            weak = neurons.weak_links(project.network, self._links())
            project.network.disconnect(weak)
        self.document.notify(
            f"Pruned {format_count(len(weak), 'weak edge')}."
            if weak
            else "No edge is weak enough to prune. Frozen ones are spared."
        )

    def _switch_biases(self) -> None:
        with self.document.edit("Switch biases") as project:
            network = project.network
            neurons.update_neurons(
                project,
                set(network.graph).difference(network.inputs),
                has_bias=not uses_biases(network),
            )


Standard = QKeySequence.StandardKey


class LayoutCommands(CommandGroup):
    def commands(self) -> list[Command]:
        return [*self._arranging(), *self._viewing()]

    def _arranging(self) -> list[Command]:
        arrange = partial(Command, menu="Network/Arrange", section=50)
        several = self._needs(lambda: len(self._neurons) > 1, "Select two or more neurons first.")
        moves = {
            "Align in a column": partial(neurons.align_neurons, axis="x"),
            "Align in a row": partial(neurons.align_neurons, axis="y"),
            "Distribute downwards": partial(neurons.distribute_neurons, axis="y"),
            "Distribute across": partial(neurons.distribute_neurons, axis="x"),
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
                callback=partial(self._arrange, "Snap", neurons.snap_to_grid),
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


SELECTION_MENU = (
    *(
        "inspect",
        "connect",
        "connect_full",
        "select_layer",
        "grow_layer",
        "shrink_layer",
        "insert_layer",
        "fold",
    ),
    *("", "freeze", "randomise_selection", "prune", "", "cut", "copy", "duplicate", "delete"),
)
BACKGROUND_MENU = (
    "add_input",
    "add_neuron",
    "add_output",
    "add_note",
    "",
    "paste",
    "select_all",
    "",
    "tidy",
    "fit",
)


def canvas_commands(canvas: Canvas) -> list[Command]:
    canvas.context_menu_requested.connect(partial(_show_menu, canvas))
    return [
        command
        for group in (SelectionCommands, NetworkCommands, LayoutCommands)
        for command in group(canvas).commands()
    ]


def _show_menu(canvas: Canvas, position: QPoint) -> None:
    menu, commands = QMenu(canvas), canvas.context.commands
    for name in SELECTION_MENU if canvas.document.selection else BACKGROUND_MENU:
        if not name:
            menu.addSeparator()
        elif not commands.by_id[name].disabled_reason():
            menu.addAction(commands.action(name))
    menu.aboutToHide.connect(menu.deleteLater)
    menu.popup(position)
