"""The commands that change the network's structure and weights."""

from collections.abc import Callable
from functools import partial

from neuroloom.engine.formatting import format_count
from neuroloom.engine.network.builders import init_weights
from neuroloom.engine.network.graph import Link
from neuroloom.engine.network.layout import COLUMN_GAP
from neuroloom.engine.project.binding import uses_biases
from neuroloom.engine.project.editing import layers, neurons
from neuroloom.engine.project.project import Project
from neuroloom.gui.canvas.editor import Canvas
from neuroloom.gui.canvas.palette import DEFAULT_LAYER_SIZE, PALETTE_ITEMS
from neuroloom.gui.widgets.commands import Command


class NetworkCommands:
    """Add and connect neurons, resize layers, and freeze, randomise or prune weights."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.document = canvas, canvas.document

    def commands(self) -> list[Command]:
        canvas = self.canvas
        wiring, layer, weights = (
            partial(canvas.command, "Network", section, disabled_reason=canvas.why_no_neuron)
            for section in (20, 30, 40)
        )

        def connect(pattern: layers.ConnectionPattern, how: str, *keys: str) -> Command:
            text, callback = f"Connect the selection {how}", partial(self._connect, pattern)
            return wiring(f"connect_{pattern}", text, callback, *keys, disabled_reason=self._why_one_column)

        return [
            *map(self._add_command, PALETTE_ITEMS),
            wiring("connect", "Connect to…", canvas.start_connecting, "C", icon="ray-start-arrow"),
            connect("full", "fully", "Shift+C"),
            connect("one to one", "one to one"),
            connect("sparse", "sparsely"),
            layer("grow_layer", "Grow the layer", partial(self._resize, 1), "+", "="),
            layer("shrink_layer", "Shrink the layer", partial(self._resize, -1), "-"),
            layer("insert_layer", "Insert a layer after it", self._insert_layer, "Shift+L"),
            weights(
                "freeze",
                self._freeze_title,
                self._freeze,
                "Z",
                icon="snowflake",
                disabled_reason=self._why_no_edges,
            ),
            weights(
                "randomise_selection",
                "Randomise the selected edges",
                self._randomise,
                disabled_reason=self._why_no_selection,
            ),
            weights(
                "prune",
                "Prune weak edges",
                self._prune,
                disabled_reason=self._why_no_edges,
                tip="Deletes edges that weigh a tenth or less of the strongest into the same neuron.",
            ),
            weights(
                "biases",
                "Use biases",
                self._toggle_biases,
                disabled_reason=canvas.why_empty,
                is_checked=lambda: uses_biases(self.document.project.network),
            ),
            canvas.command(
                "Logic",
                90,
                "switch_input",
                "Switch the selected inputs",
                canvas.toggle_inputs,
                "Space",
                disabled_reason=canvas.why_no_neuron,
            ),
        ]

    def _add_command(self, name: str) -> Command:
        item, add = PALETTE_ITEMS[name], partial(self.canvas.command, "Network/Add", 10)
        return add(
            f"add_{name}",
            f"Add {item.title}",
            partial(self.canvas.add_item, name),
            item.key,
            tip=item.tip,
            disabled_reason=lambda: item.why_not(self.document.project),
        )

    def _why_one_column(self) -> str:
        columns = layers.group_by_column(self.document.project.network, self.document.selection.neurons)
        return "" if len(columns) > 1 else "Select neurons in two or more columns first."

    def _why_no_edges(self) -> str:
        return "" if self.document.project.network.edge_count else "There are no edges yet."

    def _why_no_selection(self) -> str:
        selection = self.document.selection
        return "" if selection.neurons or selection.links else "Select edges or neurons first."

    def _affected_links(self) -> list[Link]:
        """Returns the selected edges and those into the selected neurons, or with no selection all edges."""
        graph, selection = self.document.project.network.graph, self.document.selection
        if not selection.links and not selection.neurons:
            return sorted(graph.edges)
        return sorted(selection.links.union(graph.in_edges(selection.neurons)))

    def _connect(self, pattern: layers.ConnectionPattern) -> None:
        with self.document.edit("Connect") as project:
            layers.connect_columns(project, self.document.selection.neurons, pattern)

    def _edit_layer(self, title: str, change: Callable[[Project], list[int]]) -> None:
        """Makes an edit, and selects the neurons that `change` returns."""
        layer = self.canvas.selected_layer()
        with self.document.edit(title) as project:
            layer = change(project)
        self.document.select(layer)
        self.canvas.ensure_visible(list(self.document.project.network.graph))

    def _resize(self, by: int) -> None:
        layer = self.canvas.selected_layer()
        self._edit_layer("Resize layer", lambda project: layers.resize_layer(project, layer, len(layer) + by))

    def _insert_layer(self) -> None:
        x, y = layers.centroid(self.document.project.network, self.canvas.selected_layer())
        is_wired = layers.links_across(self.document.project.network, x + 1)
        position = (x + (1 if is_wired else COLUMN_GAP), y)
        self._edit_layer(
            "Insert layer", lambda project: layers.add_layer(project, DEFAULT_LAYER_SIZE, position)
        )
        self.canvas.fit_to_view()
        if self.document.training_state.has_started and not self.canvas.context.runner.retrains_on_edit:
            self.document.notify(
                "The new layer has random weights, so what was learnt must be learnt again.", "hint"
            )

    def _would_freeze(self) -> bool:
        """Returns whether the command freezes or unfreezes. The first affected edge decides."""
        selection, network = self.document.selection, self.document.project.network
        link = min(selection.links, default=None) or next(
            iter(network.graph.in_edges(selection.neurons or None)), None
        )
        return link is None or not network.edge(link).frozen

    def _freeze_title(self) -> str:
        what = "every weight" if self._why_no_selection() else "the selection"
        return f"{'Freeze' if self._would_freeze() else 'Unfreeze'} {what}"

    def _freeze(self) -> None:
        frozen, selection = self._would_freeze(), self.document.selection
        with self.document.edit("Freeze" if frozen else "Unfreeze") as project:
            for link in self._affected_links():
                project.network.update_edge(link, frozen=frozen)
            ids = selection.neurons if selection.links or selection.neurons else list(project.network.graph)
            neurons.update_neurons(project, set(ids).difference(project.network.inputs), bias_frozen=frozen)

    def _randomise(self) -> None:
        with self.document.edit("Randomise") as project:
            project.draws += 1
            init_weights(project.network, project.settings.seed, project.draws, self._affected_links())

    def _prune(self) -> None:
        with self.document.edit("Prune") as project:
            weak = neurons.weak_links(project.network, self._affected_links())
            project.network.disconnect(weak)
        self.document.notify(
            f"Pruned {format_count(len(weak), 'weak edge')}."
            if weak
            else "No edge is weak enough to prune. Frozen ones are spared."
        )

    def _toggle_biases(self) -> None:
        with self.document.edit("Switch biases") as project:
            network = project.network
            neurons.update_neurons(
                project, set(network.graph).difference(network.inputs), has_bias=not uses_biases(network)
            )
