"""The commands that edit the drawing."""

from collections.abc import Callable
from functools import partial

import msgspec
from PySide6.QtCore import QMimeData, QPoint
from PySide6.QtGui import QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMenu

from neuroloom.engine.editing import arranging, fragments, layers, neurons
from neuroloom.engine.network.layout import COLUMN_GAP, WIDEST_OPEN_LAYER, tidy
from neuroloom.engine.network.parts import Link
from neuroloom.engine.network.weights import randomise
from neuroloom.engine.project import Project
from neuroloom.engine.training.binding import uses_biases
from neuroloom.engine.words import count
from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.pieces import LAYER_SIZE, PIECES
from neuroloom.gui.canvas.view import Canvas

Standard = QKeySequence.StandardKey
FRAGMENT_TYPE = "application/x-neuroloom-fragment"
ON_SELECTION = (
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
ON_NOTHING = (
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


class CanvasCommands:
    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.document = canvas, canvas.document
        canvas.menu_wanted.connect(self._show_menu)

    def table(self) -> list[Command]:
        return [*self._editing(), *self._building(), *self._arranging(), *self._viewing()]

    def _editing(self) -> list[Command]:
        edit = partial(Command, menu="Edit", section=20, scope=self.canvas)
        copyable = self._needs(
            lambda: self._neurons or self.document.selection.notes, "Select neurons or notes first."
        )
        selected = self._needs(lambda: self.document.selection, "Select something first.")
        return [
            edit("cut", "Cut", run=self._cut, keys=(Standard.Cut,), icon="content-cut", why_not=copyable),
            edit(
                "copy", "Copy", run=self._copy, keys=(Standard.Copy,), icon="content-copy", why_not=copyable
            ),
            edit("paste", "Paste", run=self._paste, keys=(Standard.Paste,), icon="content-paste"),
            edit("duplicate", "Duplicate", run=self._duplicate, keys=("Ctrl+D",), why_not=copyable),
            edit(
                "delete",
                "Delete",
                run=self._delete,
                keys=("Del", "Backspace"),
                icon="delete-outline",
                why_not=selected,
            ),
            edit("select_all", "Select all", run=self._select_all, keys=(Standard.SelectAll,), section=30),
            edit(
                "select_layer",
                "Select the layer",
                run=self._select_layer,
                keys=("A",),
                section=30,
                why_not=self._no_neuron,
            ),
            edit(
                "next_edge",
                "Select the next edge in",
                run=self._next_edge,
                keys=("E",),
                section=30,
                why_not=selected,
            ),
        ]

    def _building(self) -> list[Command]:
        canvas = self.canvas
        build = partial(Command, menu="Network", section=20, scope=canvas, why_not=self._no_neuron)
        two_columns = self._needs(
            lambda: len(layers.columns(self.document.project.network, self._neurons)) > 1,
            "Select neurons in two or more columns first.",
        )
        has_edges = self._needs(lambda: self.document.project.network.edge_count, "There are no edges yet.")
        patterns: dict[layers.Pattern, tuple[str, tuple[str, ...]]] = {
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
                    partial(canvas.put, name),
                    10,
                    (piece.key,),
                    tip=piece.tip,
                    scope=canvas,
                )
                for name, piece in PIECES.items()
            ),
            build("connect", "Connect to…", run=canvas.start_connecting, keys=("C",), icon="ray-start-arrow"),
            *(
                build(
                    f"connect_{name}",
                    f"Connect the selection {words}",
                    run=partial(self._connect, name),
                    keys=keys,
                    why_not=two_columns,
                )
                for name, (words, keys) in patterns.items()
            ),
            build("grow_layer", "Grow the layer", run=partial(self._resize, 1), keys=("+", "="), section=30),
            build("shrink_layer", "Shrink the layer", run=partial(self._resize, -1), keys=("-",), section=30),
            build(
                "insert_layer",
                "Insert a layer after it",
                run=self._insert_layer,
                keys=("Shift+L",),
                section=30,
            ),
            build(
                "freeze",
                self._freeze_title,
                run=self._freeze,
                keys=("Z",),
                section=40,
                icon="snowflake",
                why_not=has_edges,
            ),
            build(
                "randomise_selection",
                "Randomise the selected edges",
                run=self._randomise,
                section=40,
                why_not=self._needs(
                    lambda: self._neurons or self.document.selection.links, "Select edges or neurons first."
                ),
            ),
            build(
                "prune",
                "Prune weak edges",
                run=self._prune,
                section=40,
                why_not=has_edges,
                tip="Deletes edges that weigh a tenth or less of the strongest into the same neuron.",
            ),
            build(
                "biases",
                "Use biases",
                run=self._switch_biases,
                section=40,
                why_not=self._is_empty,
                is_checked=lambda: uses_biases(self.document.project.network),
            ),
            build(
                "switch_input",
                "Switch the selected inputs",
                run=canvas.toggle_inputs,
                keys=("Space",),
                menu="Logic",
                section=90,
            ),
        ]

    def _arranging(self) -> list[Command]:
        arrange = partial(Command, menu="Network/Arrange", section=50)
        several = self._needs(lambda: len(self._neurons) > 1, "Select two or more neurons first.")
        moves = {
            "Align in a column": partial(arranging.align, axis="x"),
            "Align in a row": partial(arranging.align, axis="y"),
            "Distribute downwards": partial(arranging.distribute, axis="y"),
            "Distribute across": partial(arranging.distribute, axis="x"),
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
                why_not=self._is_empty,
            ),
            *(
                arrange(title, title, run=partial(self._arrange, title, move), why_not=several)
                for title, move in moves.items()
            ),
            arrange(
                "snap_now",
                "Move onto the grid",
                run=partial(self._arrange, "Snap", arranging.snap),
                why_not=self._no_neuron,
            ),
            self._switch("snap", "Snap to the grid", False),
            self._switch("weight_labels", "Show weights as numbers", True),
        ]

    def _viewing(self) -> list[Command]:
        canvas, view = self.canvas, partial(Command, menu="View", section=10)
        is_wide = self._needs(
            lambda: len(self._neurons) and len(self._layer) > WIDEST_OPEN_LAYER,
            f"Select a layer of more than {WIDEST_OPEN_LAYER} neurons first.",
        )
        return [
            view(
                "zoom_in",
                "Zoom in",
                run=lambda: canvas.zoom_by(1.25),
                keys=(Standard.ZoomIn, "Ctrl+="),
                icon="plus",
            ),
            view(
                "zoom_out",
                "Zoom out",
                run=lambda: canvas.zoom_by(0.8),
                keys=(Standard.ZoomOut,),
                icon="minus",
            ),
            view("fit", "Fit the network", run=canvas.fit, keys=("Ctrl+0",), icon="fit-to-screen-outline"),
            view("fold", "Fold or open the layer", run=self._fold, why_not=is_wide),
            view("focus_canvas", "Go to the canvas", run=canvas.setFocus, keys=("Ctrl+1",)),
        ]

    def _switch(self, name: str, title: str, default: bool) -> Command:
        preferences = self.canvas.context.preferences

        def is_on() -> bool:
            return bool(preferences.value(name, default, bool))

        def flip() -> None:
            preferences.setValue(name, not is_on())
            self.canvas.update()

        return Command(name, title, "View", flip, 20, is_checked=is_on)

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

    def _links(self) -> list[Link]:
        """The selected edges and those into the selected neurons; every edge if there are none of either."""
        graph, selection = self.document.project.network.graph, self.document.selection
        if not selection.links and not selection.neurons:
            return sorted(graph.edges)
        return sorted(selection.links.union(graph.in_edges(selection.neurons)))

    def _show_menu(self, position: QPoint) -> None:
        menu, commands = QMenu(self.canvas), self.canvas.context.commands
        for name in ON_SELECTION if self.document.selection else ON_NOTHING:
            if not name:
                menu.addSeparator()
            elif not commands.table[name].why_not():
                menu.addAction(commands.action(name))
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(position)

    def _fragment(self) -> fragments.Fragment:
        with self.document.settled() as project:
            return fragments.copy(project, self._neurons, self.document.selection.notes)

    def _copy(self) -> None:
        data = QMimeData()
        data.setData(FRAGMENT_TYPE, msgspec.json.encode(self._fragment()))
        QGuiApplication.clipboard().setMimeData(data)

    def _cut(self) -> None:
        self._copy()
        self._delete()

    def _paste(self) -> None:
        data = QGuiApplication.clipboard().mimeData()
        if data is not None and data.hasFormat(FRAGMENT_TYPE):
            self._put("Paste", lambda: fragments.decode(bytes(data.data(FRAGMENT_TYPE).data())))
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
            added, notes = fragments.paste(project, fragment, fragments.free_middle(project, fragment))
        self.document.select(added, notes=notes)
        self.canvas.reveal(added)

    def _delete(self) -> None:
        selection = self.document.selection
        self.document.select()
        self.canvas.keeps_fitting = False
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

    def _connect(self, pattern: layers.Pattern) -> None:
        with self.document.edit("Connect") as project:
            layers.connect_columns(project, self._neurons, pattern)

    def _reshape(self, title: str, change: Callable[[Project], list[int]]) -> None:
        layer = self._layer
        with self.document.edit(title) as project:
            layer = change(project)
        self.document.select(layer)
        self.canvas.reveal(list(self.document.project.network.graph))

    def _resize(self, by: int) -> None:
        layer = self._layer
        self._reshape("Resize layer", lambda project: layers.resize_layer(project, layer, len(layer) + by))

    def _insert_layer(self) -> None:
        x, y = layers.centre(self.document.project.network, self._layer)
        is_wired = layers.links_across(self.document.project.network, x + 1)
        place = (x + (1 if is_wired else COLUMN_GAP), y)
        self._reshape("Insert layer", lambda project: layers.add_layer(project, LAYER_SIZE, place))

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
            randomise(project.network, project.settings.seed, project.draws, self._links())

    def _prune(self) -> None:
        with self.document.edit("Prune") as project:
            weak = neurons.weak_links(project.network, self._links())
            project.network.disconnect(weak)
        self.document.notify(
            f"Pruned {count(len(weak), 'weak edge')}." if weak else "No edge is weak enough to prune."
        )

    def _switch_biases(self) -> None:
        with self.document.edit("Switch biases") as project:
            network = project.network
            neurons.update_neurons(
                project,
                set(network.graph).difference(network.inputs),
                has_bias=not uses_biases(network),
            )

    def _tidy(self) -> None:
        with self.document.edit("Tidy layout", cosmetic=True) as project:
            tidy(project.network)
        self.canvas.fit()

    def _arrange(self, title: str, move: Callable[..., None]) -> None:
        with self.document.edit(title, cosmetic=True) as project:
            move(project.network, self._neurons)

    def _fold(self) -> None:
        layer, opened = frozenset(self._layer), self.canvas.opened
        self.canvas.opened = opened - layer if opened & layer else opened | layer
        self.canvas.redraw()
        self.canvas.fit()
