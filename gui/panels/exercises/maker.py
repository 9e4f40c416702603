"""The lecturer's form: turns the open project into an exercise, in a file of its own."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDoubleSpinBox,
    QGridLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.logic.exercises.making import default_pass_score, exercise_warnings, make_exercise
from neuroloom.engine.network.gates import GATES
from neuroloom.engine.network.rules import MAX_NEURONS
from neuroloom.engine.project.exercise import Exercise, allowed_title
from neuroloom.engine.project.project import Project
from neuroloom.engine.words import format_count
from neuroloom.gui.dialogs import ask_save_path
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.forms import FormLayout
from neuroloom.gui.panels.logic.latest import LatestJobWorker
from neuroloom.gui.widgets import STRETCH, ComboBox, button, frame, hbox, label, set_style_property, vbox

PER_ROW = len(GATES)


class MakeExerciseDialog(QDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        super().__init__(parent)
        context.runner.pause()
        self._context, self._document = context, context.document
        project, self._selected = self._document.project, self._document.selection.neurons
        assert project.data is not None
        old, is_goal = (
            project.exercise or Exercise(at_least=default_pass_score(project)),
            project.data.is_truth_table,
        )
        self.setWindowTitle("Make an exercise")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.title = QLineEdit(old.title or self._document.name)
        self.task = QPlainTextEdit(project.description, tabChangesFocus=True, placeholderText="What to do")
        self.hints = QPlainTextEdit(
            "\n".join(old.hints), tabChangesFocus=True, placeholderText="One to a line"
        )
        starts = [("bare", "The inputs and outputs"), ("wiring", "The whole network, with new weights")]
        if self._selected:
            chosen = format_count(len(self._selected), "selected neuron")
            starts.insert(1, ("selected", f"Those, and the {chosen} with their numbers"))
        self.start_from = ComboBox("Start from", starts)
        self.max_neurons = QSpinBox(maximum=MAX_NEURONS, value=old.most_neurons or 0)
        self.max_neurons.setSpecialValueText("No limit")
        self._is_r2 = project.data.task == "regression"
        self._unit = 1 if self._is_r2 else 100
        self.score = QDoubleSpinBox(decimals=4 if self._is_r2 else 1, suffix="" if self._is_r2 else " %")
        self.score.setRange(0.001 * self._unit, self._unit)
        self.score.setSingleStep(0.01 * self._unit)
        self.score.setValue(old.at_least * self._unit)
        self.allowed = {name: QCheckBox(allowed_title(name)) for name in (*GATES, *ACTIVATIONS)}
        for name in old.only:
            self.allowed[name].setChecked(True)
        self.formulas = QCheckBox("Show its formulas, and not only its truth table")
        self.formulas.setChecked(project.exercise is not None)
        self.derived = QCheckBox("Allow derived inputs, such as squares")
        self.derived.setChecked(old.derived_inputs)
        self.skips = QCheckBox("Allow skip connections, which pass over a layer")
        self.skips.setChecked(old.skip_connections)
        self.circuits = QCheckBox("Allow ready-made circuits, such as the palette's XOR and Full adder")
        self.circuits.setChecked(old.ready_circuits)
        self.status, self._latest = label(wrap=True), LatestJobWorker(self)
        self._lay_out(is_goal, has_formula=bool(project.formula))
        self._latest.result_ready.connect(self._say)
        self._latest.failed.connect(lambda reason: self._say([reason]))
        boxes = (box.toggled for box in (*self.allowed.values(), self.derived, self.skips))
        for signal in (
            *boxes,
            self.max_neurons.valueChanged,
            self.score.valueChanged,
            self.start_from.value_chosen,
        ):
            signal.connect(self._try_out)
        self.finished.connect(self._latest.cancel)
        self._try_out()

    def _lay_out(self, is_goal: bool, *, has_formula: bool) -> None:
        grid, form = QGridLayout(), FormLayout()
        grid.setContentsMargins(0, 2, 0, 2)
        for place, box in enumerate(self.allowed.values()):
            grid.addWidget(box, *divmod(place, PER_ROW))
        self.task.setFixedHeight(90)
        self.hints.setFixedHeight(60)
        fields = (
            ("Title", self.title, ""),
            ("Task", self.task, "Students read this above the canvas, so leave the answer out."),
            ("Hints", self.hints, "Students get one at a time, on request."),
            ("Start from", self.start_from, "To give some neurons with their numbers, select them first."),
            ("Most neurons", self.max_neurons, "Inputs are not counted."),
            ("R² to reach" if self._is_r2 else "Rows to get right", self.score, "Every row is counted."),
            ("Allow only", frame(grid), "With none ticked, all are. A neuron is a gate by what it computes."),
        )
        for title, field, tip in fields:
            field.setAccessibleName(title)
            form.add_field(title, field, tip)
        if has_formula or not is_goal:
            form.add_field("Goal" if is_goal else "Inputs", self.formulas if is_goal else self.derived)
        form.add_field("Wiring", self.skips)
        form.add_field("Circuits", self.circuits)
        self.status.setMinimumHeight(3 * self.fontMetrics().height())
        save = button("Save the exercise…", self._save, primary=True)
        self.setLayout(vbox(form, self.status, hbox(STRETCH, button("Cancel", self.close), save), margin=12))

    def _recipe(self) -> "partial[Project]":
        hints = tuple(filter(None, map(str.strip, self.hints.toPlainText().splitlines())))
        rules = Exercise(
            self.title.text().strip(),
            hints,
            self.max_neurons.value() or None,
            tuple(name for name, box in self.allowed.items() if box.isChecked()),
            round(self.score.value() / self._unit, 6),
            self.derived.isChecked(),
            self.skips.isChecked(),
            self.circuits.isChecked(),
        )
        return partial(
            make_exercise,
            self._document.project,
            rules,
            self.task.toPlainText().strip(),
            keep=self._selected if self.start_from.value == "selected" else (),
            wiring=self.start_from.value == "wiring",
            formulas=self.formulas.isChecked(),
        )

    def _try_out(self) -> None:
        make, source = self._recipe(), self._document.project
        self._latest.submit(lambda: exercise_warnings(source, make()))

    def _say(self, notes: list[str]) -> None:
        is_tried = self._document.project.network.edge_count > 0
        fine = "Your own network passes. It is not put in the file." if is_tried else ""
        self.status.setText(" ".join(notes) or fine)
        set_style_property(self.status, "role", "warning" if notes else "good")

    def _save(self) -> None:
        document, name = self._document, f"{self.title.text().strip()} exercise".strip()
        path = ask_save_path(
            self,
            self._context,
            "Save the exercise",
            name,
            ".nloom",
            "Exercise",
            show_error=lambda text: self._say([text]),
        )
        if path is None:
            return
        try:
            registry.save(self._recipe()(), path)
        except InputError as error:
            self._say([str(error)])
            return
        self._context.preferences.setValue("marking/exercise", str(path))
        self.accept()
        document.notify(f"Wrote {path.name}. Hand out copies, and keep this one to mark against.")
