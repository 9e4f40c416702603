"""Where a goal is typed or loaded, and a circuit is built for it."""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QMenu, QPushButton

from neuroloom.engine.logic.building.forms import CIRCUIT_FORMS, DEFAULT_SECONDS
from neuroloom.engine.logic.goal import clear_goal, has_boolean_inputs, set_goal
from neuroloom.engine.logic.parsing.goal_files import goal_from_table, read_goal
from neuroloom.engine.logic.truth import TruthTable
from neuroloom.engine.project.setup import is_replaceable
from neuroloom.engine.words import format_count, quoted
from neuroloom.gui.actions import Command
from neuroloom.gui.dialogs import ask_open_path
from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.panels.logic.coach import LearningMonitor
from neuroloom.gui.panels.logic.formula_editor import FormulaEditor
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.tasks import Worker
from neuroloom.gui.widgets import STRETCH, ComboBox, button, hbox, plain_tooltip, vbox

if TYPE_CHECKING:
    from neuroloom.gui.panels.logic.building import CircuitBuilder

TIME_LIMITS = {2.0: "2 s", 10.0: "10 s", 60.0: "1 min", 600.0: "10 min"}
BLANK_INPUTS = "abcdef"


class GoalPanel(Panel):
    observed_changes = Change.NOTHING

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.editor = FormulaEditor(self.document)
        self.form = ComboBox(
            "Form", ((key, key.replace("as-", "as ").capitalize()) for key in CIRCUIT_FORMS), min_chars=9
        )
        self.time_limit = ComboBox("Time limit", TIME_LIMITS.items(), min_chars=4)
        self._coach = LearningMonitor(context, self)
        self._loading = Worker(self)
        self._lay_out()
        self.editor.text.textChanged.connect(context.commands.refresh)
        self.form.value_chosen.connect(lambda: self.refresh(Change.NOTHING))
        self._loading.result_ready.connect(lambda loaded: self._use_loaded(*loaded))
        self._loading.failed.connect(lambda reason: self.document.notify(reason, "error"))
        self.document.data_file_received.connect(self._take_pla)
        self.document.changed.connect(self._drop_unfinished)

    def _lay_out(self) -> None:
        commands, learn = self.context.commands, QPushButton("Learn it")
        self.time_limit.set_value(DEFAULT_SECONDS)
        self.time_limit.setToolTip("How long to look for a smaller circuit")
        self.form.setToolTip(
            plain_tooltip("\n".join(f"{key}: {text}." for key, text in CIRCUIT_FORMS.items()))
        )
        learn.setMenu(QMenu(learn))
        learn.menu().addActions([commands.action("learn_perceptron"), commands.action("learn_network")])
        building = (commands.button("build_circuit", primary=True), self.form, self.time_limit, learn)
        loading = button("Load…", partial(commands.run, "load_goal"))
        self.setLayout(vbox(self.editor, hbox(*building, STRETCH, loading), margin=6))

    @cached_property
    def builder(self) -> "CircuitBuilder":
        from neuroloom.gui.panels.logic.building import CircuitBuilder

        return CircuitBuilder(self.context, self)

    def title(self) -> str:
        return "Goal"

    def is_applicable(self) -> bool:
        return self.document.is_boolean and self.document.project.exercise is None

    def commands(self) -> list[Command]:
        document = self.document

        def is_locked() -> str:
            return "The exercise sets the goal." if document.project.exercise else ""

        logic = partial(Command, menu="Logic", section=10, disabled_reason=is_locked)

        def has_no_goal() -> str:
            data = document.project.data
            missing = (
                "" if data is not None and data.is_truth_table else "State a goal first: type a formula."
            )
            return document.exercise_restriction() or missing

        def has_no_table() -> str:
            data = document.project.data
            has_table = data and data.targets and not data.is_truth_table
            return is_locked() or ("" if has_table else "Open a table of 0 and 1 first.")

        def cannot_build() -> str:
            return has_no_goal() if self.editor.is_blank else document.exercise_restriction()

        def has_no_circuit() -> str:
            if reason := document.exercise_restriction():
                return reason
            if not has_boolean_inputs(document.project):
                return "The inputs of this network are not 0 and 1."
            return "" if document.model else "Draw a network with an input and an output first."

        blanks = [
            logic(
                f"blank_goal_{n}",
                format_count(n, "input"),
                menu="Logic/Blank truth table",
                callback=partial(self._blank, n),
            )
            for n in range(2, len(BLANK_INPUTS) + 1)
        ]
        return [
            logic(
                "type_goal",
                "Type a formula",
                callback=self._start_typing,
                keys=("Ctrl+G",),
                icon="function-variant",
            ),
            logic(
                "load_goal",
                "Load a truth table or PLA…",
                callback=self._ask_for_file,
                icon="table-arrow-left",
            ),
            logic(
                "table_as_goal",
                "Use the table as a goal",
                callback=self._use_table,
                disabled_reason=has_no_table,
            ),
            *blanks,
            logic(
                "clear_goal",
                "Clear the goal",
                callback=self._clear,
                disabled_reason=lambda: is_locked() or has_no_goal(),
            ),
            logic(
                "build_circuit",
                "Build circuit",
                callback=self._build,
                section=20,
                keys=("Ctrl+Return",),
                icon="gate-and",
                tip="Replace the network with step neurons that meet the goal",
                disabled_reason=cannot_build,
            ),
            *self._coach.commands(has_no_goal),
            logic(
                "harden",
                "Harden into step neurons",
                callback=lambda: self.builder.harden(),
                section=40,
                icon="stairs",
                tip="Give a trained network step neurons and small whole weights, and check every row",
                disabled_reason=has_no_circuit,
            ),
        ]

    def refresh(self, change: Change) -> None:
        self.time_limit.setEnabled(self.form.value == "smallest")

    def _drop_unfinished(self, change: Change) -> None:
        if change & Change.OPENED:
            self._loading.cancel()

    def _build(self) -> None:
        self.show_requested.emit()
        formulas = self.editor.apply()
        if formulas is None and not self.editor.is_blank:
            self.document.notify(self.editor.parsed_text.toPlainText(), "error")
        elif self.document.project.data is not None:
            self.builder.build(self.form.value, formulas, self.time_limit.value)

    def _start_typing(self) -> None:
        if not self.is_applicable():
            self._blank(2)
        self.show_requested.emit()
        self.editor.text.setFocus()
        self.editor.text.selectAll()

    def _blank(self, inputs: int) -> None:
        self._use(
            "Start a truth table",
            TruthTable(tuple(BLANK_INPUTS[:inputs]), ("y",), np.zeros((2**inputs, 1), np.int8)),
        )

    def _clear(self) -> None:
        with self.document.edit("Clear the goal") as project:
            clear_goal(project)

    def _ask_for_file(self) -> None:
        kind = "Truth tables (*.pla *.csv *.tsv *.txt *.xlsx)"
        if path := ask_open_path(self, self.context.preferences, "Load a truth table", kind):
            self._load(path)

    def _take_pla(self, path: Path) -> None:
        if path.suffix.lower() == ".pla":
            self._load(path)

    def _load(self, path: Path) -> None:
        self.document.sources[path.absolute()] = "truth table"
        self._loading.start_thread(lambda _progress: (path.name, *read_goal(path)))

    def _use_table(self) -> None:
        data = self.document.project.data
        assert data is not None
        self._loading.start_thread(
            lambda _progress: (data.table.name, *goal_from_table(data.table, data.targets))
        )

    def _use_loaded(self, name: str, goal: TruthTable, notes: list[str]) -> None:
        self._use(f"Load {name}", goal, name)
        said = f"The goal is {quoted(goal.outputs)} from {format_count(len(goal.inputs), 'input')}, as in {name}."
        self.document.notify(
            " ".join([said, *notes]), "done", self.context.commands.message_action("build_circuit")
        )

    def _use(self, title: str, goal: TruthTable, name: str = "Goal") -> None:
        had_table = not self.document.is_boolean and self.document.project.data is not None
        with self.document.edit(title) as project:
            if is_replaceable(project) and not has_boolean_inputs(project):
                # It was fitted to a table, and so were the words about it.
                project.network.clear()
                project.description, project.notes = "", ()
            set_goal(project, goal, name=name)
        self.editor.text.clear()
        self.show_requested.emit()
        if had_table:
            self.document.notify(
                "A goal has taken the place of the table.", "hint", ("Undo", self.document.undo)
            )
