"""Where a goal is typed or loaded, and a circuit is built for it."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QFileDialog, QMenu, QPlainTextEdit, QPushButton, QTextEdit

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic import synthesis
from neuroloom.engine.logic.expression import Formulas
from neuroloom.engine.logic.goal import clear_goal, set_goal
from neuroloom.engine.logic.goal_files import from_table, read_goal
from neuroloom.engine.logic.parse import Guess, Reading, parse
from neuroloom.engine.logic.tokens import FormulaError
from neuroloom.engine.logic.truth import TruthTable
from neuroloom.engine.words import count, quoted
from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.dialogs import last_folder
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.logic.building import Builder
from neuroloom.gui.panels.logic.coach import Coach
from neuroloom.gui.panels.logic.sheet import hand_in
from neuroloom.gui.tasks import Task
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, Choice, button, column, plain_tip, row

TYPING_MILLISECONDS = 350
TIME_LIMITS = {2.0: "2 s", 10.0: "10 s", 60.0: "1 min", 600.0: "10 min"}
BLANK_INPUTS = "abcdef"
MOST_GUESSES_SHOWN = 12
NOTATION = "NOT ~ ! a'    AND & * ab    OR | +    XOR ^    ->  <->\nOr click the truth table's goal cells."
EXAMPLES = "Type a formula, one to a line:\n  a'b + ab'\n  wet = rain & ~umbrella"


class GoalPanel(Panel):
    follows = Change.DATA

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.editor = QPlainTextEdit(placeholderText=EXAMPLES, tabChangesFocus=True)
        self.reading = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.form = Choice(
            "Form", ((key, key.replace("as-", "as ").capitalize()) for key in synthesis.FORMS), letters=9
        )
        self.seconds = Choice("Time limit", TIME_LIMITS.items(), letters=4)
        self.words = QPushButton("Name or product?")
        self.builder, self._coach = Builder(context, self), Coach(context, self)
        self._loading, self._typing = Task(self), QTimer(self, singleShot=True, interval=TYPING_MILLISECONDS)
        self._applied = ""
        """The text that the project's goal last came from."""
        self._lay_out()
        self.editor.textChanged.connect(self._typing.start)
        self._typing.timeout.connect(self._apply_text)
        self.form.chosen.connect(lambda form: self.seconds.setEnabled(form == "smallest"))
        self._loading.produced.connect(lambda loaded: self._use_loaded(*loaded))
        self._loading.failed.connect(lambda reason: self.document.notify(reason, "error"))
        self.document.file_offered.connect(lambda path: path.suffix.lower() == ".pla" and self.load(path))
        self.document.changed.connect(self._drop_unfinished)

    def _lay_out(self) -> None:
        commands, learn = self.context.commands, QPushButton("Learn it")
        self.editor.setAccessibleName("Formulas")
        self.reading.setAccessibleName("How the formulas were read")
        self.reading.setProperty("role", "flat")
        self.seconds.show_value(synthesis.DEFAULT_SECONDS)
        self.seconds.setToolTip("How long to look for a smaller circuit")
        self.form.setToolTip(plain_tip("\n".join(f"{key}: {text}." for key, text in synthesis.FORMS.items())))
        self.words.setMenu(QMenu(self.words))
        learn.setMenu(QMenu(learn))
        learn.menu().addActions([commands.action("learn_perceptron"), commands.action("learn_network")])
        for text in (self.editor, self.reading):
            text.setMinimumSize(60, 36)
        building = (commands.button("build_circuit", primary=True), self.form, self.seconds, learn)
        loading = button("Load…", partial(commands.run, "load_goal"))
        self.setLayout(
            column(row(self.editor, self.reading), row(*building, STRETCH, self.words, loading), margin=6)
        )

    def title(self) -> str:
        return "Goal"

    def applies(self) -> bool:
        return self.document.is_boolean

    def commands(self) -> list[Command]:
        document, logic = self.document, partial(Command, menu="Logic", section=10)

        def has_no_goal() -> str:
            data = document.project.data
            return "" if data is not None and data.is_truth_table else "State a goal first: type a formula."

        def has_no_table() -> str:
            data = document.project.data
            return (
                "" if data and data.targets and not data.is_truth_table else "Open a table of 0 and 1 first."
            )

        def cannot_build() -> str:
            return "" if self.isVisible() and self.editor.toPlainText().strip() else has_no_goal()

        def has_no_circuit() -> str:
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
            logic("clear_goal", "Clear the goal", run=self._clear, why_not=has_no_goal),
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
                run=self.builder.harden,
                section=40,
                icon="stairs",
                tip="Give a trained network step neurons and small whole weights, and check every row",
                why_not=has_no_circuit,
            ),
            logic(
                "hand_in",
                "Export one page to hand in…",
                run=partial(hand_in, self.context, self),
                section=50,
                icon="file-check-outline",
                tip="The circuit, its thresholds and the checked truth table, as a PDF",
                why_not=has_no_circuit,
            ),
        ]

    def refresh(self, change: Change) -> None:
        formula = self.document.project.formula
        if formula != self._applied or change & Change.OPENED:
            self._applied = formula
            self.editor.setPlainText(formula)
            self._typing.stop()
        self._read()

    def _drop_unfinished(self, change: Change) -> None:
        if change & Change.OPENED:
            self._typing.stop()
            self._loading.cancel()

    def _read(self) -> Reading | None:
        """Shows how the text is read, or where it goes wrong."""
        text, marks, reading = self.editor.toPlainText(), [], None
        try:
            reading = parse(text) if text.strip() else None
            shown = (
                "\n".join([*reading.formulas.lines(), *reading.notes()]) if reading else self._about_goal()
            )
        except InputError as error:
            shown = error.summary if isinstance(error, FormulaError) else str(error)
            marks = [self._mark(text, error.position)] if isinstance(error, FormulaError) else []
        colours = theme.colours
        colour = colours.text if reading else colours.error if text.strip() else colours.muted
        self.reading.setStyleSheet(f"QPlainTextEdit {{ color: {colour}; }}")
        self.reading.setPlainText(shown)
        self.editor.setExtraSelections(marks)
        self._offer_other_readings(reading.guesses if reading else ())
        return reading

    def _about_goal(self) -> str:
        data = self.document.project.data
        if data is None:
            return NOTATION
        return (
            f"The goal is a table: {quoted(data.targets)} from {count(len(data.inputs), 'input')}.\n"
            "Click its cells under Truth table, or type 0, 1 or - in them."
        )

    def _mark(self, text: str, position: int) -> QTextEdit.ExtraSelection:
        position = max(0, min(position, len(text.rstrip()) - 1))
        cursor, look = self.editor.textCursor(), QTextCharFormat()
        cursor.setPosition(
            len(text[:position].encode("utf-16-le", "surrogatepass")) // 2
        )  # Qt counts in UTF-16.
        cursor.movePosition(QTextCursor.MoveOperation.NextCharacter, QTextCursor.MoveMode.KeepAnchor)
        look.setBackground(QColor(theme.colours.error))
        look.setForeground(QColor(theme.colours.surface))
        mark = QTextEdit.ExtraSelection()
        mark.cursor, mark.format = cursor, look
        return mark

    def _offer_other_readings(self, guesses: tuple[Guess, ...]) -> None:
        self.words.setVisible(bool(guesses))
        self.words.menu().clear()
        for guess in guesses[:MOST_GUESSES_SHOWN]:
            other = "one name" if guess.is_product else " ∧ ".join(guess.factors)
            self.words.menu().addAction(f"Read “{guess.word}” as {other}", partial(self._settle, guess.word))

    def _settle(self, word: str) -> None:
        reading = self._read()
        for guess in reading.guesses if reading else ():
            if guess.word == word:
                self.editor.setPlainText(guess.settled_otherwise(self.editor.toPlainText()))
                self._apply_text()

    def _apply_text(self) -> Formulas | None:
        self._typing.stop()
        text, reading = self.editor.toPlainText(), self._read()
        if text != self._applied and (reading or (self._applied and not text.strip())):
            self._applied = text if reading else ""
            with self.document.edit("Type the goal", merge="formula") as project:
                if reading:
                    set_goal(project, reading.formulas.truth_table(), text)
                else:
                    clear_goal(project)
        self.context.commands.refresh()
        return reading.formulas if reading else None

    def _build(self) -> None:
        self.wanted.emit()
        formulas = self._apply_text()
        if formulas is None and self.editor.toPlainText().strip():
            self.document.notify(self.reading.toPlainText(), "error")
        elif self.document.project.data is not None:
            self.builder.build(self.form.value, formulas, self.seconds.value)

    def _start_typing(self) -> None:
        if not self.applies():
            self._blank(2)
        self.wanted.emit()
        self.editor.setFocus()
        self.editor.selectAll()

    def _blank(self, inputs: int) -> None:
        self._use(
            "Start a truth table",
            TruthTable(tuple(BLANK_INPUTS[:inputs]), ("y",), np.zeros((2**inputs, 1), np.int8)),
        )

    def _clear(self) -> None:
        with self.document.edit("Clear the goal") as project:
            clear_goal(project)

    def _ask_for_file(self) -> None:
        kinds = "Truth tables (*.pla *.csv *.tsv *.txt *.xlsx);;All files (*)"
        name, _ = QFileDialog.getOpenFileName(
            self, "Load a truth table", str(last_folder(self.context.preferences)), kinds
        )
        if name:
            self.load(Path(name))

    def load(self, path: Path) -> None:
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
            set_goal(project, goal, name=name)
        self.editor.clear()
        self._typing.stop()
        self.wanted.emit()
        if had_table:
            self.document.notify(
                "A goal has taken the place of the table.", "hint", ("Undo", self.document.undo)
            )
