"""The weights into one layer, as a matrix that can be edited."""

import math
from typing import Any, cast

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QPushButton

from neuroloom.engine.formatting import format_count, format_number, quoted
from neuroloom.engine.project.editing import layers
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.document import Document
from neuroloom.gui.widgets.controls import ComboBox, ElidedLabel, hbox, label, vbox
from neuroloom.gui.widgets.panel import AppContext, Panel
from neuroloom.gui.widgets.tables import ROOT_INDEX, CellDelegate, CompactTableView, ModelIndex, Role
from neuroloom.gui.widgets.theme import theme, with_alpha

Keys = QKeySequence.StandardKey


class WeightMatrixModel(QAbstractTableModel):
    """A row per neuron of the layer; a column per source, and a last one for the bias."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.targets: list[int] = []
        self.sources: list[int] = []
        self._names: dict[int, str] = {}
        self._places: dict[tuple[int | None, int], int] = {}

    def set_layer(self, targets: list[int]) -> None:
        network, plan = self.document.project.network, self.document.plan
        self.beginResetModel()
        feeding = {source for target in targets for source in network.graph.pred[target]}
        feeding = feeding or set(network.inputs)  # So that typing can wire it.
        self.targets, self.sources = (
            targets,
            [i for one in layers.group_by_column(network, feeding) for i in one],
        )
        self._names = {i: network.name(i) for i in (*targets, *feeding)}
        members = set(targets)
        self._places = {link: n for n, link in enumerate(plan.links) if link[1] in members}
        self._places |= {(None, i): plan.bias_index(i) for i in targets if network.neuron(i).has_bias}
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.targets)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.sources) + 1

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role != Role.DisplayRole:
            return None
        ids = self.targets if orientation == Qt.Orientation.Vertical else self.sources
        return self._names[ids[section]] if section < len(ids) else "bias"

    def _key(self, index: ModelIndex) -> tuple[int | None, int]:
        source = self.sources[index.column()] if index.column() < len(self.sources) else None
        return source, self.targets[index.row()]

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        place = self._places.get(self._key(index))
        if role not in (Role.DisplayRole, Role.EditRole, Role.BackgroundRole) or place is None:
            return None
        value, colours = float(self.document.display_parameters[place]), theme.colours
        if role == Role.BackgroundRole:
            # A weight's standardised size, so that columns can be compared.
            size = abs(self.document.parameters[place] if index.column() < len(self.sources) else value)
            return with_alpha(
                colours.positive if value > 0 else colours.negative, 0.5 * math.tanh(size / 1.5)
            )
        digits = max(2 if abs(value) < 0.01 else 3, self.document.project.digits)
        return format_number(value, digits) if role == Role.DisplayRole else f"{value:.15g}"

    def setData(self, index: ModelIndex, value: Any, role: int = Role.EditRole) -> bool:
        with self.document.edit("Change weight") as project:
            layers.fill_matrix(project, {self._key(index): layers.parse_weight(str(value))})
        return True

    def paste(self, text: str, corner: tuple[int, int]) -> None:
        pasted = 0
        with self.document.edit("Paste weights") as project:
            cells, is_turned = layers.place_matrix(
                layers.parse_matrix(text), self.targets, self.sources, corner
            )
            layers.fill_matrix(project, cells)
            pasted = len(cells)
        if pasted:
            turned = ", turned so that each neuron has a row" if is_turned else ""
            self.document.notify(f"Pasted {format_count(pasted, 'number')}{turned}.")

    def format_cells(self, indexes: list[QModelIndex]) -> str:
        rows, columns = sorted({i.row() for i in indexes}), sorted({i.column() for i in indexes})
        lines = ([self.data(self.index(r, c), Role.EditRole) or "" for c in columns] for r in rows)
        return "\n".join(map("\t".join, lines))


class WeightMatrixView(CompactTableView):
    """Copies and pastes blocks of cells."""

    def __init__(self, model: WeightMatrixModel) -> None:
        super().__init__("Weights", model)
        self._matrix = model
        self.setItemDelegate(CellDelegate(self))

    def paste(self) -> None:
        chosen = self.selectedIndexes()
        corner = min(((index.row(), index.column()) for index in chosen), default=(0, 0))
        self._matrix.paste(QApplication.clipboard().text(), corner)

    def event(self, event: QEvent) -> bool:
        is_key = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride
        if is_key and any(map(cast(QKeyEvent, event).matches, (Keys.Copy, Keys.Paste))):
            event.accept()  # Or the window's own Paste would take the matrix for a table.
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(Keys.Paste):
            self.paste()
        elif event.matches(Keys.Copy):
            QApplication.clipboard().setText(self._matrix.format_cells(self.selectedIndexes()))
        else:
            super().keyPressEvent(event)


class WeightsPanel(Panel):
    observed_changes = Change.STRUCTURE | Change.WEIGHTS | Change.APPEARANCE | Change.SELECTION | Change.DATA

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.layer = ComboBox("Layer", min_chars=22)
        self.matrix, self.hint = WeightMatrixModel(self.document), ElidedLabel("small")
        self.table = WeightMatrixView(self.matrix)
        paste = QPushButton("Paste")
        paste.setToolTip("A matrix from a spreadsheet, NumPy, MATLAB or LaTeX, from the selected cell on")
        paste.clicked.connect(self.table.paste)
        self.layer.value_chosen.connect(lambda: self.matrix.set_layer(list(self.layer.value)))
        self.table.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        top = hbox(label("Into", "muted"), self.layer, self.hint, paste, margin=6)
        top.setStretchFactor(self.hint, 1)
        self.setLayout(vbox(top, self.table, spacing=0))

    def title(self) -> str:
        return "Weights"

    def is_applicable(self) -> bool:
        project = self.document.project
        can_be_wired = project.exercise is not None and len(project.network) > len(project.network.inputs)
        return project.network.edge_count > 0 or can_be_wired

    def refresh(self, change: Change) -> None:
        if change == Change.WEIGHTS:
            self.table.viewport().update()
            return
        project, selection = self.document.project, self.document.selection
        network = project.network
        found = [
            tuple(one)
            for one in layers.group_by_column(network, set(network.graph).difference(network.inputs))
        ]
        wanted = selection.neurons or {target for _, target in selection.links}
        fitting = [
            one for ids in (wanted, self.matrix.targets) for one in found if not set(ids).isdisjoint(one)
        ]
        self.layer.set_options(
            (one, f"{format_count(len(one), 'neuron')}: {quoted(map(network.name, one), limit=2)}")
            for one in found
        )
        self.layer.set_value((fitting or found)[0])
        if (
            change & Change.STRUCTURE
            or list(self.layer.value) != self.matrix.targets
            or change & Change.APPEARANCE
        ):
            self.matrix.set_layer(list(self.layer.value))
        self.hint.set_text("Type over a cell to edit it; an empty cell is no edge.")
        self.table.viewport().update()
        self.table.set_row_height()
        self.table.horizontalHeader().setDefaultSectionSize(
            round(max(72 if len(self.matrix.sources) > 5 else 110, 8 * project.digits + 44) * theme.scale)
        )
