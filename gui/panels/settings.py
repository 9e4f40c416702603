"""The training settings that a beginner does not need, folded away behind one button."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QMouseEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QCheckBox, QWidget

from neuroloom.engine.data.dataset import TEST_TABLE, Dataset
from neuroloom.engine.data.splits import DUPLICATES, is_time_like
from neuroloom.engine.functions.losses import LOSS_TITLES
from neuroloom.engine.project import setup
from neuroloom.engine.project.editing.neurons import update_neurons
from neuroloom.engine.project.problems import loss_name
from neuroloom.engine.project.project import MAX_DIGITS
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.document import Document
from neuroloom.gui.widgets.controls import (
    STRETCH,
    ComboBox,
    FormLayout,
    NumberField,
    frame,
    hbox,
    label,
    vbox,
)
from neuroloom.gui.widgets.panel import AppContext, Panel

# Each is a field of `Settings`: its title, the step of the arrow keys (None for a count), and a tip.
SECTIONS: dict[str, dict[str, tuple[str, float | None, str]]] = {
    "Learning": {
        "batch_size": ("Batch size", None, "Rows per update: 1 is online learning, and “all” is full batch."),
        "l2": ("L2 penalty", 0.001, "Adds λ/2·Σw² to the loss, which keeps weights small."),
        "l1": ("L1 penalty", 0.001, "Adds λ·Σ|w| to the loss, which drives weak weights towards zero."),
        "dropout": ("Dropout", 0.05, "The share of hidden neurons that is silenced at random for each row."),
    },
    "Stop": {
        "epochs": ("After epochs", None, "The most epochs that one press of Train runs."),
        "patience": (
            "Patience",
            None,
            "Stop after this many epochs without a gain on validation rows, and restore the best weights.",
        ),
        "target_loss": ("Loss below", 0.01, "Stop once the training loss is this low."),
        "gradient_tolerance": (
            "Gradient below",
            1e-6,
            "Stop once every component of the gradient is this small.",
        ),
    },
    "Rows": {
        "validation": ("Validation share", 0.05, "Held back to watch for overfitting while training."),
        "test": ("Test share", 0.05, "Held back for the final score, under Results."),
        "seed": ("Seed", None, "Decides the split, the starting weights and the shuffles."),
    },
}
SWITCHES = {
    "balance": ("Learning", "Balance the classes", "Weighs the rows so that each class counts equally."),
    "shuffle": ("Rows", "Shuffle each epoch", "Off, the rows are taken in the table's order."),
    "zero_is_mistake": (
        "Book conventions",
        "A sum of 0 is a mistake",
        "Only for labels of ±1: a step unit always fires at 0. Off, a sum of 0 answers +1, and may be right.",
    ),
}
MOST_SPLIT_COLUMNS = 200
ZERO_MEANS = {"batch_size": "all", "patience": "off", "target_loss": "off", "gradient_tolerance": "off"}


def change_setting(document: Document, name: str, value: Any) -> None:
    with document.edit(f"Change {name.replace('_', ' ')}", ("setting", name)) as project:
        setup.change_settings(project, **{name: value})


class SettingsPopup(Panel):
    observed_changes = Change.EDIT

    def __init__(self, context: AppContext, parent: QWidget) -> None:
        super().__init__(context)
        self.setParent(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)
        self.setAccessibleName("Training settings")
        self.fields: dict[str, NumberField] = {}
        self.loss = ComboBox("Loss", min_chars=19)
        self.loss.value_chosen.connect(partial(change_setting, self.document, "loss"))
        self.scale = QCheckBox("Standardise numbers")
        self.scale.clicked.connect(
            lambda on: change_setting(self.document, "scale", "standard" if on else "none")
        )
        forms = {title: FormLayout() for title in SECTIONS}
        forms["Learning"].add_field("Loss", self.loss)
        self.split = ComboBox("Split", min_chars=12)
        self.split.value_chosen.connect(self._split_by)
        forms["Rows"].add_field("Split", self.split, "Which rows are held back. Folds follow the same rule.")
        for title, fields in SECTIONS.items():
            for name, (words, step, tip) in fields.items():
                field = NumberField(
                    words, step=step or 1, integer=step is None, zero_text=ZERO_MEANS.get(name, "")
                )
                field.value_entered.connect(partial(self._set, name, step is None))
                field.setMaximumWidth(200 if title == "Learning" else 84)
                self.fields[name] = field
                forms[title].add_field(words, field, tip)
        forms["Rows"].add_field(
            "", self.scale, "Scale each number to mean 0 and deviation 1, fitted on the training rows."
        )
        self.check_boxes = {name: QCheckBox(title) for name, (_, title, _) in SWITCHES.items()}
        forms["Book conventions"] = book = FormLayout()
        self.half_loss, self.summed_loss = (
            QCheckBox("½ in the squared error"),
            QCheckBox("Sum over rows, not mean"),
        )
        self.signed_labels = QCheckBox("Labels of ±1, with a sign unit")
        self.half_loss.clicked.connect(
            lambda on: change_setting(self.document, "loss", "half-mse" if on else "mse")
        )
        self.summed_loss.clicked.connect(
            lambda on: change_setting(self.document, "loss", "half-sse" if on else "half-mse")
        )
        self.signed_labels.clicked.connect(self._use_signs)
        book.add_field(
            "", self.half_loss, "½·Σ(ŷ − y)² over the outputs, so that its derivative is plain ŷ − y."
        )
        book.add_field(
            "", self.summed_loss, "½·Σ(ŷ − y)² over the batch's rows too, without dividing by their number."
        )
        book.add_field(
            "", self.signed_labels, "The outputs answer −1 or +1, and learn by the perceptron rule."
        )
        for name, (section, _, tip) in SWITCHES.items():
            # PySide would call a partial without the checked state.
            self.check_boxes[name].clicked.connect(
                lambda on, name=name: change_setting(self.document, name, on)
            )
            forms[section].add_field("", self.check_boxes[name], tip)
        self.digits = NumberField("Digits shown", integer=True, zero_text="usual")
        self.digits.setMaximumWidth(84)
        self.digits.value_entered.connect(self._show_digits)
        book.add_field(
            "Digits shown",
            self.digits,
            f"Significant digits of weights, sums and losses, up to {MAX_DIGITS}.",
        )
        sections = hbox(
            *(vbox(label(title, "heading"), form, STRETCH) for title, form in forms.items()), spacing=22
        )
        presets = hbox(
            context.commands.button("textbook"), context.commands.button("suggested_settings"), STRETCH
        )
        self.setLayout(vbox(frame(vbox(sections, presets, margin=14, spacing=10), "popup")))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click on a button outside closes this and presses that, which Qt does on some platforms only."""
        super().mousePressEvent(event)
        clicked = None if self.isVisible() else QApplication.widgetAt(event.globalPosition().toPoint())
        if isinstance(clicked, QAbstractButton) and clicked.objectName() != "settings":
            clicked.click()

    def hideEvent(self, event: QHideEvent) -> None:
        if focused := self.focusWidget():
            focused.clearFocus()  # What was typed counts, also without Enter.

    def _set(self, name: str, is_count: bool, value: float) -> None:
        change_setting(self.document, name, int(value) if is_count else value)

    def _split_by(self, choice: tuple[str, str]) -> None:
        kind, name = choice
        if kind == "file" and not name:
            self.hide()
            self.context.commands.run("open_test_table")
        elif kind != "file":
            with self.document.edit("Change the split") as project:
                if project.data is not None and project.data.test_table:
                    setup.set_test_table(project, None)
                setup.change_settings(
                    project, **{one: name if one == kind else "" for one in ("time", "group")}
                )
        self.refresh(Change.SETTINGS)

    def _use_signs(self, is_on: bool) -> None:
        with self.document.edit("Change the labels") as project:
            update_neurons(project, project.network.outputs, activation="sign" if is_on else "step")
            setup.change_settings(project, optimizer="perceptron")
        self.refresh(Change.SETTINGS)

    def _show_digits(self, digits: float) -> None:
        with self.document.edit("Change the digits shown", "digits", cosmetic=True) as project:
            project.digits = min(max(0, int(digits)), MAX_DIGITS)

    def _show_split(self, data: Dataset | None) -> None:
        choices = {("random", ""): "At random"}
        if data is not None and data.targets and not data.is_goal:
            others = [
                c for c in data.table.columns if c.name not in data.targets and c.left_out != TEST_TABLE
            ]
            # Dates make the likeliest times, and names the likeliest groups.
            times = sorted(filter(is_time_like, others), key=lambda one: one.type != "date")
            groups = sorted(others, key=lambda one: one.is_numeric)
            choices[("file", "")] = "Test rows from a file…"
            for kind, columns in (("time", times), ("group", groups)):
                choices |= {(kind, c.name): f"By {kind}: {c.name}" for c in columns[:MOST_SPLIT_COLUMNS]}
            choices[("group", DUPLICATES)] = "Identical rows together"
            kind, name = data.split_kind, data.test_table or data.group or data.time
            choices.setdefault((kind, name), f"By {kind}: {name}")
        self.split.set_options(choices.items())
        self.split.set_value((kind, name) if len(choices) > 1 else ("random", ""))

    def refresh(self, change: Change) -> None:
        project = self.document.project
        chosen = f": {LOSS_TITLES[loss_name(project)].lower()}" if project.settings.loss == "auto" else ""
        self.loss.set_options([("auto", f"Auto{chosen}"), *LOSS_TITLES.items()])
        self.loss.set_value(project.settings.loss)
        self.scale.setChecked(project.settings.scale == "standard")
        self._show_split(project.data)
        for name, box in self.check_boxes.items():
            box.setChecked(getattr(project.settings, name))
        outputs = {project.network.neuron(i).activation for i in project.network.outputs}
        self.half_loss.setChecked(project.settings.loss in ("half-mse", "half-sse"))
        self.summed_loss.setChecked(project.settings.loss == "half-sse")
        self.signed_labels.setChecked(outputs == {"sign"})
        self.check_boxes["zero_is_mistake"].setEnabled(outputs == {"sign"})
        self.digits.set_value(project.digits)
        for name, field in self.fields.items():
            field.set_value(getattr(project.settings, name))
