"""Where a goal is typed or loaded, and a circuit is built for it."""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QMenu, QPushButton

from neuroloom.engine.logic.building.forms import DEFAULT_SECONDS, FORMS
from neuroloom.engine.logic.goal import clear_goal, set_goal, takes_bits
from neuroloom.engine.logic.parsing.goal_files import from_table, read_goal
from neuroloom.engine.logic.truth import TruthTable
from neuroloom.engine.project.setup import is_replaceable
from neuroloom.engine.words import count, quoted
from neuroloom.gui.actions import Command
from neuroloom.gui.dialogs import ask_which_file
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.logic.coach import Coach
from neuroloom.gui.panels.logic.formula_editor import FormulaEditor
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.tasks import Task
from neuroloom.gui.widgets import STRETCH, Choice, button, column, plain_tip, row

if TYPE_CHECKING:
    from neuroloom.gui.panels.logic.building import Builder

TIME_LIMITS = {2.0: "2 s", 10.0: "10 s", 60.0: "1 min", 600.0: "10 min"}
BLANK_INPUTS = "abcdef"


class GoalPanel(Panel):
    follows = Change.NOTHING

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.editor = FormulaEditor(self.document)
        self.form = Choice(
            "Form", ((key, key.replace("as-", "as ").capitalize()) for key in FORMS), letters=9
        )
        self.seconds = Choice("Time limit", TIME_LIMITS.items(), letters=4)
        self._coach = Coach(context, self)
        self._loading = Task(self)
        self._lay_out()
        self.editor.text.textChanged.connect(context.commands.refresh)
        self.form.chosen.connect(lambda: self.refresh(Change.NOTHING))
        self._loading.produced.connect(lambda loaded: self._use_loaded(*loaded))
        self._loading.failed.connect(lambda reason: self.document.notify(reason, "error"))
        self.document.file_offered.connect(self._take_pla)
        self.document.changed.connect(self._drop_unfinished)

    def _lay_out(self) -> None:
        commands, learn = self.context.commands, QPushButton("Learn it")
        self.seconds.show_value(DEFAULT_SECONDS)
        self.seconds.setToolTip("How long to look for a smaller circuit")
        self.form.setToolTip(plain_tip("\n".join(f"{key}: {text}." for key, text in FORMS.items())))
        learn.setMenu(QMenu(learn))
        learn.menu().addActions([commands.action("learn_perceptron"), commands.action("learn_network")])
        building = (commands.button("build_circuit", primary=True), self.form, self.seconds, learn)
        loading = button("Load…", partial(commands.run, "load_goal"))
        self.setLayout(column(self.editor, row(*building, STRETCH, loading), margin=6))

    @cached_property
    def builder(self) -> "Builder":
        from neuroloom.gui.panels.logic.building import Builder

        return Builder(self.context, self)

    def title(self) -> str:
        return "Goal"

    def applies(self) -> bool:
        return self.document.is_boolean and self.document.project.exercise is None

    def commands(self) -> list[Command]:
        document = self.document

        def is_locked() -> str:
            return "The exercise sets the goal." if document.project.exercise else ""

        logic = partial(Command, menu="Logic", section=10, why_not=is_locked)

        def has_no_goal() -> str:
            data = document.project.data
            missing = (
                "" if data is not None and data.is_truth_table else "State a goal first: type a formula."
            )
            return document.why_not_solve() or missing

        def has_no_table() -> str:
            data = document.project.data
            has_table = data and data.targets and not data.is_truth_table
            return is_locked() or ("" if has_table else "Open a table of 0 and 1 first.")

        def cannot_build() -> str:
            return has_no_goal() if self.editor.is_blank else document.why_not_solve()

        def has_no_circuit() -> str:
            if reason := document.why_not_solve():
                return reason
            if not takes_bits(document.project):
                return "The inputs of this network are not 0 and 1."
            return "" if document.model else "Draw a network with an input and an output first."

        blanks = [
            logic(
                f"blank_goal_{n}",
                count(n, "input"),
                menu="Logic/Blank truth table",
                run=partial(self._blank, n),
            )
            for n in range(2, len(BLANK_INPUTS) + 1)
        ]
        return [
            logic(
                "type_goal",
                "Type a formula",
                run=self._start_typing,
                keys=("Ctrl+G",),
                icon="function-variant",
            ),
            logic("load_goal", "Load a truth table or PLA…", run=self._ask_for_file, icon="table-arrow-left"),
            logic("table_as_goal", "Use the table as a goal", run=self._use_table, why_not=has_no_table),
            *blanks,
            logic(
                "clear_goal", "Clear the goal", run=self._clear, why_not=lambda: is_locked() or has_no_goal()
            ),
            logic(
                "build_circuit",
                "Build circuit",
                run=self._build,
                section=20,
                keys=("Ctrl+Return",),
                icon="gate-and",
                tip="Replace the network with step neurons that meet the goal",
                why_not=cannot_build,
            ),
            *self._coach.commands(has_no_goal),
            logic(
                "harden",
                "Harden into step neurons",
                run=lambda: self.builder.harden(),
                section=40,
                icon="stairs",
                tip="Give a trained network step neurons and small whole weights, and check every row",
                why_not=has_no_circuit,
            ),
        ]

    def refresh(self, change: Change) -> None:
        self.seconds.setEnabled(self.form.value == "smallest")

    def _drop_unfinished(self, change: Change) -> None:
        if change & Change.OPENED:
            self._loading.cancel()

    def _build(self) -> None:
        self.wanted.emit()
        formulas = self.editor.apply()
        if formulas is None and not self.editor.is_blank:
            self.document.notify(self.editor.reading.toPlainText(), "error")
        elif self.document.project.data is not None:
            self.builder.build(self.form.value, formulas, self.seconds.value)

    def _start_typing(self) -> None:
        if not self.applies():
            self._blank(2)
        self.wanted.emit()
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
        if path := ask_which_file(self, self.context.preferences, "Load a truth table", kind):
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
        self._loading.start_thread(lambda _progress: (data.table.name, *from_table(data.table, data.targets)))

    def _use_loaded(self, name: str, goal: TruthTable, notes: list[str]) -> None:
        self._use(f"Load {name}", goal, name)
        said = f"The goal is {quoted(goal.outputs)} from {count(len(goal.inputs), 'input')}, as in {name}."
        self.document.notify(" ".join([said, *notes]), "done", self.context.commands.offer("build_circuit"))

    def _use(self, title: str, goal: TruthTable, name: str = "Goal") -> None:
        had_table = not self.document.is_boolean and self.document.project.data is not None
        with self.document.edit(title) as project:
            if is_replaceable(project) and not takes_bits(project):
                # It was fitted to a table, and so were the words about it.
                project.network.clear()
                project.description, project.notes = "", ()
            set_goal(project, goal, name=name)
        self.editor.text.clear()
        self.wanted.emit()
        if had_table:
            self.document.notify(
                "A goal has taken the place of the table.", "hint", ("Undo", self.document.undo)
            )
