"""The weights into one layer, as a matrix that can be edited."""

import math
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt

from neuroloom.engine.editing import layers, neurons
from neuroloom.engine.errors import InputError
from neuroloom.engine.network.parts import Edge
from neuroloom.engine.words import count, quoted, short_number
from neuroloom.gui.changes import Change
from neuroloom.gui.document import Document
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.tables import ROOT, CompactTable, Index, Role
from neuroloom.gui.theme import theme, tint
from neuroloom.gui.widgets import Choice, OneLine, column, label, row


class Matrix(QAbstractTableModel):
    """A row per neuron of the layer; a column per source, and a last one for the bias."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.targets: list[int] = []
        self.sources: list[int] = []
        self._names: dict[int, str] = {}
        self._places: dict[tuple[int | None, int], int] = {}

    def show_layer(self, targets: list[int]) -> None:
        network, plan = self.document.project.network, self.document.plan
        self.beginResetModel()
        feeding = {source for target in targets for source in network.graph.pred[target]}
        self.targets, self.sources = targets, [i for one in layers.columns(network, feeding) for i in one]
        self._names = {i: network.name(i) for i in (*targets, *feeding)}
        members = set(targets)
        self._places = {link: n for n, link in enumerate(plan.links) if link[1] in members}
        self._places |= {(None, i): plan.bias_index(i) for i in targets if network.neuron(i).has_bias}
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.targets)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self.sources) + 1

    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role != Role.DisplayRole:
            return None
        ids = self.targets if orientation == Qt.Orientation.Vertical else self.sources
        return self._names[ids[section]] if section < len(ids) else "bias"

    def _key(self, index: Index) -> tuple[int | None, int]:
        source = self.sources[index.column()] if index.column() < len(self.sources) else None
        return source, self.targets[index.row()]

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        place = self._places.get(self._key(index))
        if role not in (Role.DisplayRole, Role.EditRole, Role.BackgroundRole) or place is None:
            return None
        value, colours = float(self.document.parameters[place]), theme.colours
        if role == Role.BackgroundRole:
            return tint(
                colours.positive if value > 0 else colours.negative, 0.5 * math.tanh(abs(value) / 1.5)
            )
        return short_number(value, 2 if abs(value) < 0.01 else 3) if role == Role.DisplayRole else repr(value)

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        """A number in an empty cell makes the edge, and emptying a cell deletes it."""
        (source, target), typed = self._key(index), str(value).strip()
        with self.document.edit("Change weight") as project:
            network = project.network
            try:
                number = float(typed.replace(",", ".").replace("−", "-") or 0)
            except ValueError:
                raise InputError(f"“{typed}” is not a number.") from None
            if source is None:
                neurons.update_neurons(project, [target], bias=number, has_bias=bool(typed))
            elif not typed:
                network.disconnect([(source, target)])
            else:
                if not network.graph.has_edge(source, target):
                    network.connect({(source, target): Edge(number)})
                neurons.set_weights(project, {(source, target): number})
        return True


class WeightsPanel(Panel):
    follows = Change.STRUCTURE | Change.WEIGHTS | Change.LOOKS | Change.SELECTION

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.layer = Choice("Layer", letters=22)
        self.matrix, self.hint = Matrix(self.document), OneLine("small")
        self.table = CompactTable("Weights", self.matrix)
        self.layer.chosen.connect(lambda: self.matrix.show_layer(list(self.layer.value)))
        self.table.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        top = row(label("Into", "muted"), self.layer, self.hint, margin=6)
        top.setStretchFactor(self.hint, 1)
        self.setLayout(column(top, self.table, spacing=0))

    def title(self) -> str:
        return "Weights"

    def applies(self) -> bool:
        return self.document.project.network.edge_count > 0

    def refresh(self, change: Change) -> None:
        if change == Change.WEIGHTS:
            self.table.viewport().update()
            return
        project, selection = self.document.project, self.document.selection
        network = project.network
        found = [tuple(one) for one in layers.columns(network, set(network.graph).difference(network.inputs))]
        wanted = selection.neurons or {target for _, target in selection.links}
        fitting = [
            one for ids in (wanted, self.matrix.targets) for one in found if not set(ids).isdisjoint(one)
        ]
        self.layer.offer(
            (one, f"{count(len(one), 'neuron')}: {quoted(map(network.name, one), most=2)}") for one in found
        )
        self.layer.show_value((fitting or found)[0])
        if (
            change & Change.STRUCTURE
            or list(self.layer.value) != self.matrix.targets
            or change & Change.LOOKS
        ):
            self.matrix.show_layer(list(self.layer.value))
        is_scaled = any(feature.is_scaled for feature in project.encoding.inputs.values())
        self.hint.show_text(
            ("Inputs are scaled. " if is_scaled else "") + "Double-click to edit; an empty cell is no edge."
        )
        self.table.size_rows()
        self.table.horizontalHeader().setDefaultSectionSize(
            round((72 if len(self.matrix.sources) > 5 else 110) * theme.scale)
        )
