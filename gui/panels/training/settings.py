"""The training settings that a beginner does not need, folded away behind one button."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QMouseEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QCheckBox, QWidget

from neuroloom.engine.compute.losses import LOSS_TITLES
from neuroloom.engine.training import setup
from neuroloom.engine.training.problems import loss_name
from neuroloom.gui.changes import Change
from neuroloom.gui.document import Document
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.forms import Form
from neuroloom.gui.widgets import STRETCH, Choice, NumberField, column, frame, label, row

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
ZERO_MEANS = {"batch_size": "all", "patience": "off", "target_loss": "off", "gradient_tolerance": "off"}


def change_setting(document: Document, name: str, value: Any) -> None:
    with document.edit(f"Change {name.replace('_', ' ')}", ("setting", name)) as project:
        setup.change_settings(project, **{name: value})


class SettingsPopup(Panel):
    follows = Change.EDIT

    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(context)
        self.setParent(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)
        self.setAccessibleName("Training settings")
        self.fields: dict[str, NumberField] = {}
        self.loss = Choice("Loss", letters=15)
        self.loss.chosen.connect(partial(change_setting, self.document, "loss"))
        self.scale = QCheckBox("Standardise numbers")
        self.scale.clicked.connect(
            lambda on: change_setting(self.document, "scale", "standard" if on else "none")
        )
        forms = {title: Form() for title in SECTIONS}
        forms["Learning"].add("Loss", self.loss)
        for title, fields in SECTIONS.items():
            for name, (words, step, tip) in fields.items():
                field = NumberField(words, step=step or 1, whole=step is None, zero=ZERO_MEANS.get(name, ""))
                field.entered.connect(partial(self._set, name, step is None))
                field.setMaximumWidth(200 if title == "Learning" else 84)
                self.fields[name] = field
                forms[title].add(words, field, tip)
        forms["Rows"].add(
            "", self.scale, "Scale each number to mean 0 and deviation 1, fitted on the training rows."
        )
        sections = row(
            *(column(label(title, "heading"), form, STRETCH) for title, form in forms.items()), spacing=22
        )
        presets = row(
            context.commands.button("textbook"), context.commands.button("suggested_settings"), STRETCH
        )
        self.setLayout(column(frame(column(sections, presets, margin=14, spacing=10), "popup")))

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

    def refresh(self, change: Change) -> None:
        project = self.document.project
        chosen = f": {LOSS_TITLES[loss_name(project)].lower()}" if project.settings.loss == "auto" else ""
        self.loss.offer([("auto", f"Auto{chosen}"), *LOSS_TITLES.items()])
        self.loss.show_value(project.settings.loss)
        self.scale.setChecked(project.settings.scale == "standard")
        for name, field in self.fields.items():
            field.show_value(getattr(project.settings, name))
