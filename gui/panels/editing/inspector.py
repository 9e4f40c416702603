"""Shows and edits whatever is selected."""

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QLineEdit, QPlainTextEdit, QWidget

from neuroloom.engine.network.gates import GATES
from neuroloom.engine.network.parts import Link
from neuroloom.engine.project.units import set_shown_weights
from neuroloom.engine.words import format_count
from neuroloom.gui.actions import Command
from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.panels.editing.neuron_form import NeuronForm, common_value
from neuroloom.gui.panels.forms import FormLayout, set_tristate
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import STRETCH, ElidedLabel, NumberField, frame, label, scroll_area, vbox

HINT = "Click a neuron or edge to edit it.\n\nDrag from one neuron to another to connect them."


class InspectorPanel(Panel):
    observed_changes = Change.EDIT | Change.WEIGHTS | Change.SELECTION | Change.INSPECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._links: list[Link] = []
        self._weight_places: list[int] = []
        self.heading, self.summary = ElidedLabel("heading"), label(role="muted", wrap=True)
        self.neuron_form = NeuronForm(self.document)
        self.weight, self.frozen = NumberField("Weight"), QCheckBox("Freeze the weight")
        form = FormLayout()
        form.add_field("Weight", self.weight, "Up and Down change it by 0.1.")
        form.add_field("", self.frozen, "Training leaves a frozen value as it is.")
        self.edge_form = frame(form)
        self.note = QPlainTextEdit(tabChangesFocus=True)
        self.note.setAccessibleName("Note")
        self.note.setMaximumHeight(120)
        parts = (self.heading, self.summary, self.neuron_form, self.edge_form, self.note, STRETCH)
        self.setLayout(vbox(scroll_area(vbox(*parts, margin=10))))
        self.weight.value_entered.connect(self._set_weight)
        self.frozen.clicked.connect(self._freeze)
        self.note.textChanged.connect(self._write_note)
        for field in (*self.findChildren(QLineEdit), self.note):
            field.installEventFilter(self)

    def commands(self) -> list[Command]:
        def why_not() -> str:
            return "" if self.document.selection else "Select something first."

        return [
            Command(
                "inspect",
                "Edit in the inspector",
                "Edit",
                self._focus,
                30,
                (),
                "pencil-outline",
                disabled_reason=why_not,
            ),
            Command(
                "rename",
                "Rename",
                "Edit",
                lambda: self._focus(rename=True),
                30,
                ("F2",),
                disabled_reason=why_not,
            ),
        ]

    def _focus(self, rename: bool = False) -> None:
        self.show_requested.emit()
        form = self.neuron_form
        fields: list[QLineEdit | QPlainTextEdit] = [
            self.note,
            self.weight,
            form.bias,
            form.value,
            form.name,
            form.layer_size,
        ]
        field = next((one for one in ([form.name] if rename else []) + fields if one.isVisible()), None)
        if field is not None:
            field.setFocus()
            field.selectAll()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Enter and Escape lead back to the canvas, so that the keyboard can go on drawing."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            confirms = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(watched, QLineEdit)
            if confirms or event.key() == Qt.Key.Key_Escape:
                if isinstance(watched, QLineEdit) and not confirms:
                    watched.setModified(False)
                self.context.commands.run("focus_canvas")
                self.refresh(Change.SELECTION)
                return True
        return False

    def refresh(self, change: Change) -> None:
        if change & ~(Change.WEIGHTS | Change.INSPECTION):
            self._show_selection(change)
        if self.document.selection.neurons:
            self.neuron_form.update_values()
        self.weight.set_value(
            common_value(self.document.display_parameters[self._weight_places].tolist()),
            self.document.project.digits,
        )

    def _show_selection(self, change: Change) -> None:
        selection, project = self.document.selection, self.document.project
        focused = QApplication.focusWidget()
        if change & Change.SELECTION and isinstance(focused, QLineEdit) and self.isAncestorOf(focused):
            # Half-typed text was meant for what used to be selected.
            focused.setModified(False)
        self._links = sorted(selection.links)
        every = self.document.plan.links if selection.links else ()
        self._weight_places = [n for n, link in enumerate(every) if link in selection.links]
        shown: dict[QWidget, object] = {
            self.summary: not selection,
            self.neuron_form: selection.neurons,
            self.edge_form: selection.links,
            self.note: len(selection) == len(selection.notes) == 1,
        }
        for widget, applies in shown.items():
            widget.setVisible(bool(applies))
        self.heading.set_text(self._heading())
        if selection.neurons:
            self.neuron_form.set_neurons(sorted(selection.neurons))
        set_tristate(self.frozen, {project.network.edge(link).frozen for link in self._links})
        if shown[self.note] and (text := project.notes[min(selection.notes)].text) != self.note.toPlainText():
            self.note.setPlainText(text)
        if not selection:
            biases = sum(
                node["has_bias"] and node["kind"] != "input" for node in project.network.graph.nodes.values()
            )
            sizes = f"{format_count(len(self.document.plan.links), 'weight')}, {format_count(biases, 'bias', 'biases')}"
            self.summary.setText(f"{format_count(len(project.network), 'neuron')}\n{sizes}\n\n{HINT}")

    def _heading(self) -> str:
        selection, network = self.document.selection, self.document.project.network
        if len(selection) != 1:
            sizes = {
                "neuron": len(selection.neurons),
                "edge": len(selection.links),
                "note": len(selection.notes),
            }
            return ", ".join(format_count(size, noun) for noun, size in sizes.items() if size) or "Network"
        if selection.links:
            return " → ".join(map(network.name, self._links[0]))
        if selection.notes:
            return "Note"
        neuron = network.neuron(min(selection.neurons))
        return f"{GATES[neuron.gate].title} gate" if neuron.gate else f"{neuron.kind.capitalize()} neuron"

    def _set_weight(self, weight: float) -> None:
        with self.document.edit("Change weight", ("weight", frozenset(self._links))) as project:
            set_shown_weights(project, dict.fromkeys(self._links, weight))

    def _freeze(self, frozen: bool) -> None:
        with self.document.edit("Freeze" if frozen else "Unfreeze") as project:
            for link in self._links:
                project.network.update_edge(link, frozen=frozen)

    def _write_note(self) -> None:
        chosen, text = self.document.selection.notes, self.note.toPlainText()
        if self.note.hasFocus():
            with self.document.edit("Edit note", ("note", chosen), cosmetic=True) as project:
                project.notes = tuple(
                    replace(one, text=text) if n in chosen else one for n, one in enumerate(project.notes)
                )
