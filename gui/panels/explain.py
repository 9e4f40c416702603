"""Can one perceptron do this? And what does the network compute, as a formula?"""

from PySide6.QtWidgets import QPlainTextEdit

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.check import tabulate_model
from neuroloom.engine.logic.goal import dataset_goal, has_boolean_inputs
from neuroloom.engine.logic.separability import check_separability
from neuroloom.engine.logic.two_level import as_formulas
from neuroloom.engine.model.model import Model
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.workers import Policy, Worker
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import hbox, label, vbox
from neuroloom.gui.widgets.panel import AppContext, Panel

LONGEST_FORMULA = 4000


class ExplainPanel(Panel):
    observed_changes = Change.MODEL | Change.APPEARANCE

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.verdicts, self.formulas = (QPlainTextEdit(readOnly=True, tabChangesFocus=True) for _ in range(2))
        self._jobs = {}
        for text, name in (
            (self.verdicts, "Can one perceptron do this?"),
            (self.formulas, "The network computes"),
        ):
            text.setAccessibleName(name)
            text.setProperty("role", "flat")
            text.setMinimumSize(60, 30)
            text.document().setDocumentMargin(0)
            self._jobs[text] = worker = Worker(self, Policy.THROTTLED)
            for signal in (worker.result_ready, worker.failed):
                signal.connect(
                    lambda words, text=text: words != text.toPlainText() and text.setPlainText(words)
                )
        right = vbox(label(self.formulas.accessibleName(), "heading"), self.formulas, spacing=2)
        layout = hbox(self.verdicts, right, margin=6, spacing=12)
        layout.setStretch(0, 7)
        layout.setStretch(1, 3)
        self.setLayout(layout)

    def title(self) -> str:
        return "Explain"

    def is_applicable(self) -> bool:
        project = self.document.project
        has_logic = has_boolean_inputs(project) and (
            project.data is not None or project.network.edge_count > 0
        )
        return has_logic and not self.document.exercise_restriction()

    def commands(self) -> list[Command]:
        return [
            Command(
                "explain",
                "Can one perceptron do this?",
                "Logic",
                self.show_requested.emit,
                40,
                icon="help-circle-outline",
                tip="The weights, or the rows that contradict each other; and the network as a formula",
                disabled_reason=self._why_not,
            )
        ]

    def _why_not(self) -> str:
        return (
            ""
            if self.is_applicable()
            else self.document.exercise_restriction() or "Draw a circuit or state a goal first."
        )

    def refresh(self, change: Change) -> None:
        model, data = self.document.model, self.document.project.data
        if change & Change.DATA or data is None or not data.is_goal:
            self._jobs[self.verdicts].start(lambda: _verdicts(model, data))
        self._jobs[self.formulas].start(lambda: _formulas(model))


def _whole(model: Model | None) -> Model:
    if model is None:
        raise InputError("Nothing yet: it needs an input and an output.")
    return model


def _verdicts(model: Model | None, data: Dataset | None) -> str:
    """About the goal, or without one, about what the network computes."""
    table = dataset_goal(data) or tabulate_model(_whole(model)).truth_table()
    return "\n\n".join(
        "\n".join(check_separability(table, output).lines()) for output in range(len(table.outputs))
    )


def _formulas(model: Model | None) -> str:
    lines = as_formulas(tabulate_model(_whole(model)).truth_table()).lines()
    return "\n".join(line if len(line) <= LONGEST_FORMULA else f"{line[:LONGEST_FORMULA]}…" for line in lines)
