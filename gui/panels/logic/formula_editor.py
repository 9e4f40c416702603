"""The typed formulas, beside how they were read. They become the goal as the user types."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QMenu, QPlainTextEdit, QPushButton, QTextEdit, QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.expression import GoalFormulas
from neuroloom.engine.logic.goal import clear_goal, set_goal
from neuroloom.engine.logic.parsing.tokens import FormulaError
from neuroloom.engine.words import format_count, quoted
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.document import Document
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, hbox, utf16_length, vbox

if TYPE_CHECKING:
    from neuroloom.engine.logic.parsing.guesses import ProductGuess
    from neuroloom.engine.logic.parsing.parse import ParsedGoal

TYPING_MILLISECONDS = 350
MOST_GUESSES_SHOWN = 12
EXAMPLES = (
    "Type a formula, one to a line:\n  a'b + ab'\n  wet = rain & ~umbrella\n"
    "  S[2..0] = A[1..0] + B[1..0]\n  f(a, b, c) = sum m(0, 2, 6) + d(4)"
)
NOTATION = (
    "NOT:  ~a,  !a,  a'\nAND:  a & b,  a * b,  ab\nOR:  a | b,  a + b\nXOR:  a ^ b\n"
    "Also:  ->,  <->,  count(a, b, c) >= 2,  Or(p, q),  LaTeX"
)


def _other_reading(guess: "ProductGuess") -> str:
    return f"Read “{guess.word}” as {'one name' if guess.is_product else ' ∧ '.join(guess.factors)}"


class FormulaEditor(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.text = QPlainTextEdit(placeholderText=EXAMPLES, tabChangesFocus=True)
        self.parsed_text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.ambiguity_button = QPushButton("Name or product?")
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MILLISECONDS)
        self._applied = ""
        """The text that the project's goal last came from."""
        for part, name in ((self.text, "Formulas"), (self.parsed_text, "How the formulas were read")):
            part.setAccessibleName(name)
            part.setMinimumSize(60, 36)
        self.parsed_text.setProperty("role", "flat")
        self._menu = QMenu(self.ambiguity_button)
        self._guesses: tuple[ProductGuess, ...] = ()
        self.ambiguity_button.clicked.connect(self._settle_the_only_guess)
        halves = hbox(self.text, vbox(self.parsed_text, hbox(self.ambiguity_button, STRETCH), spacing=2))
        halves.setStretch(0, 1)
        halves.setStretch(1, 1)
        self.setLayout(halves)
        self.text.textChanged.connect(self._typing.start)
        self._typing.timeout.connect(self.apply)
        document.changed.connect(self._follow)
        theme.changed.connect(self._read)

    @property
    def is_blank(self) -> bool:
        return not self.text.toPlainText().strip()

    def apply(self) -> GoalFormulas | None:
        """Makes the text the goal, if it can be read. Erasing the text clears its goal."""
        self._typing.stop()
        text, reading = self.text.toPlainText(), self._read()
        if text != self._applied and (reading or (self._applied and self.is_blank)):
            self._applied, project = text if reading else "", self._document.project
            had_table = project.data is not None and not project.formula
            with self._document.edit("Type the goal", merge_key="formula") as project:
                if reading:
                    set_goal(project, reading.formulas.truth_table(), text)
                else:
                    clear_goal(project)
            if had_table:
                undo = ("Undo", self._document.undo)
                self._document.notify("The formula has taken the place of the truth table.", "hint", undo)
        return reading.formulas if reading else None

    def _follow(self, change: Change) -> None:
        if not self._document.is_boolean and self.is_blank and not self._applied:
            return
        formula = self._document.project.formula
        is_typed_here = formula == self._applied and (formula or self.text.hasFocus())
        is_draft = not self.is_blank and self.text.toPlainText() != self._applied
        # Text that cannot be read yet is in no undo step, so nothing but another project may replace it.
        if change & Change.OPENED or (change & Change.DATA and not is_typed_here and not is_draft):
            self._applied = formula
            self.text.setPlainText(formula)
            self._typing.stop()
        if change & Change.DATA:
            self._read()

    def _parse(self) -> "ParsedGoal":
        from neuroloom.engine.logic.parsing.parse import parse_goal

        network = self._document.project.network
        return parse_goal(self.text.toPlainText(), first=[network.name(i) for i in network.inputs])

    def _read(self) -> "ParsedGoal | None":
        """Shows how the text is read, or where it goes wrong."""
        text, marks, reading, colours = self.text.toPlainText(), [], None, theme.colours
        shown, colour = self._about_goal(), colours.muted
        try:
            if not self.is_blank:
                reading = self._parse()
                shown, colour = "\n".join([*reading.formulas.lines(), *reading.notes()]), colours.text
        except FormulaError as error:
            shown, colour, marks = error.summary, colours.error, [self._mark(text, error.position)]
        except InputError as error:
            shown, colour = str(error), colours.error
        self.parsed_text.setStyleSheet(f"QPlainTextEdit {{ color: {colour}; }}")
        self.parsed_text.setPlainText(shown)
        self.text.setExtraSelections(marks)
        self._offer_other_readings(reading.guesses if reading else ())
        return reading

    def _about_goal(self) -> str:
        data = self._document.project.data
        if data is None:
            return NOTATION
        return (
            f"The goal is a table: {quoted(data.targets)} from {format_count(len(data.inputs), 'input')}.\n"
            "Click its cells under Truth table, or type 0, 1 or - in them."
        )

    def _mark(self, text: str, position: int) -> QTextEdit.ExtraSelection:
        before = text[: max(0, min(position, len(text.rstrip()) - 1))]
        cursor, look = self.text.textCursor(), QTextCharFormat()
        cursor.setPosition(utf16_length(before))
        cursor.movePosition(QTextCursor.MoveOperation.NextCharacter, QTextCursor.MoveMode.KeepAnchor)
        look.setBackground(QColor(theme.colours.error))
        look.setForeground(QColor(theme.colours.surface))
        mark = QTextEdit.ExtraSelection()
        mark.cursor, mark.format = cursor, look
        return mark

    def _offer_other_readings(self, guesses: "tuple[ProductGuess, ...]") -> None:
        self.ambiguity_button.setVisible(bool(guesses))
        # One guess is settled by the button itself, and several by its menu.
        self._guesses = guesses
        self._menu.clear()
        self.ambiguity_button.setMenu(self._menu if len(guesses) > 1 else None)  # type: ignore[arg-type]
        self.ambiguity_button.setText(_other_reading(guesses[0]) if len(guesses) == 1 else "Name or product?")
        for guess in guesses[:MOST_GUESSES_SHOWN]:
            self._menu.addAction(_other_reading(guess), partial(self._settle, guess.word))

    def _settle_the_only_guess(self) -> None:
        self._settle(self._guesses[0].word)

    def _settle(self, word: str) -> None:
        """Rewrites the word, so that the choice is saved with the text. The goal follows as for typing."""
        text = self.text.toPlainText()
        try:
            guesses = self._parse().guesses
        except InputError:
            return
        for guess in guesses:
            if guess.word == word:
                self.text.setPlainText(guess.with_other_reading(text))
                self.text.setFocus()
