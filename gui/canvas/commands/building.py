"""Adding, wiring, reshaping layers, freezing and pruning."""

from collections.abc import Callable
from functools import partial

from neuroloom.engine.network.layout import COLUMN_GAP
from neuroloom.engine.network.parts import Link
from neuroloom.engine.network.weights import init_weights
from neuroloom.engine.project.binding import uses_biases
from neuroloom.engine.project.editing import layers, neurons
from neuroloom.engine.project.project import Project
from neuroloom.engine.words import format_count
from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.commands.group import CommandGroup
from neuroloom.gui.canvas.pieces import DEFAULT_LAYER_SIZE, PALETTE_ITEMS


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
