"""A project's own explanation, above the canvas: the text of a lesson, an exercise's task, or notes."""

import math
import re
from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QFont,
    QKeyEvent,
    QMouseEvent,
    QSyntaxHighlighter,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QSizePolicy, QTextEdit

from neuroloom.gui.actions import Command, CommandRegistry
from neuroloom.gui.export.hand_in import save_hand_in
from neuroloom.gui.panel import AppContext, Panel, Printout
from neuroloom.gui.panels.exercises.card import ExerciseChecklist
from neuroloom.gui.panels.exercises.commands import exercise_commands
from neuroloom.gui.state.changes import Change
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import hbox, utf16_length

LEAD_IN = re.compile(r"Try:|Goal:|Hint:|Exercise( [0-9]+)?:.*")
USUAL_TASK = "Build a network that meets the rules on the right."
MENU_ARROW = re.compile(r"(\w+) [▸>] ")
MOST_WINDOW_SHARE = 0.22
"""Longer text scrolls, unless the user drags it more room."""


def find_menu_paths(text: str, commands: CommandRegistry) -> Iterator[tuple[int, int, Command]]:
    """Where the text names a command as in “Train ▸ Solve exactly”: its start, its end and the command."""
    for arrow in MENU_ARROW.finditer(text):
        names = {
            re.split("[:…]", command.title)[0]: command
            for command in commands.by_id.values()
            if arrow[1] in command.menu.split("/")
        }
        if found := [name for name in names if text.startswith(name, arrow.end())]:
            name = max(found, key=len)
            yield arrow.start(), arrow.end() + len(name), names[name]


class DescriptionHighlighter(QSyntaxHighlighter):
    """Makes suggestions stand out, and menu paths look like links. The text itself stays plain."""

    def __init__(self, editor: QTextEdit, commands: CommandRegistry) -> None:
        super().__init__(editor.document())
        self._commands = commands

    def highlightBlock(self, text: str) -> None:
        if lead_in := LEAD_IN.match(text):
            bold = QTextCharFormat()
            bold.setFontWeight(QFont.Weight.Bold)
            self.setFormat(0, utf16_length(lead_in[0]), bold)
        for start, end, command in find_menu_paths(text, self._commands):
            link = QTextCharFormat()
            link.setForeground(QColor(theme.colours.accent))
            link.setFontUnderline(True)
            link.setAnchorHref(command.id)
            self.setFormat(utf16_length(text[:start]), utf16_length(text[start:end]), link)


class DescriptionEditor(QTextEdit):
    """It takes typing only after a double click, so that a reader cannot spoil a lesson by accident."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(acceptRichText=False, readOnly=True, tabChangesFocus=True)
        self._context = context
        self.highlighter = DescriptionHighlighter(self, context.commands)
        self.setPlaceholderText(
            "Say what this project shows. “Try:” stands out, and “Train > Reset” is a link."
        )
        self.setAccessibleName("Description")
        self.setFrameShape(QTextEdit.Shape.NoFrame)
        self.setMouseTracking(True)
        self.document().setDocumentMargin(7)

    def command_at(self, pixel: QPointF) -> Command | None:
        text, scrolled = self.document(), QPointF(0, self.verticalScrollBar().value())
        position = text.documentLayout().hitTest(pixel + scrolled, Qt.HitTestAccuracy.ExactHit)
        block = text.findBlock(position)
        for mark in block.layout().formats() if block.isValid() else ():
            if mark.start <= position - block.position() < mark.start + mark.length:
                return self._context.commands.by_id.get(mark.format.anchorHref())
        return None

    def start_editing(self) -> None:
        self.setReadOnly(False)
        self.setFocus()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        shapes = Qt.CursorShape
        is_link = self.isReadOnly() and self.command_at(event.position())
        self.viewport().setCursor(shapes.PointingHandCursor if is_link else shapes.IBeamCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        command = self.command_at(event.position())
        if command is None or not self.isReadOnly() or event.button() != Qt.MouseButton.LeftButton:
            super().mousePressEvent(event)
        elif reason := command.disabled_reason():
            self._context.document.notify(reason, "hint")
        else:
            self._context.commands.run(command.id)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self.isReadOnly():
            super().mouseDoubleClickEvent(event)
        elif self.command_at(event.position()) is None and not self._context.document.project.exercise:
            self.start_editing()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.clearFocus()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self.setReadOnly(True)
            self.textChanged.emit()


class DescriptionPanel(Panel):
    observed_changes = Change.APPEARANCE

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.editor, self._is_put_away = DescriptionEditor(context), False
        self.editor.document().documentLayout().documentSizeChanged.connect(self._fit_text)
        self.editor.textChanged.connect(self._write)
        self.card, self._hints_shown = ExerciseChecklist(context), 0
        self.card.hide()
        self.card.resized.connect(self._fit_text)
        self.card.hint_requested.connect(self._show_hint)
        halves = hbox(self.editor, self.card, spacing=0)
        for half in (self.editor, self.card):
            half.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
            halves.setStretchFactor(half, 1)
        self.setLayout(halves)
        self.document.changed.connect(self._show_if_any)

    def commands(self) -> list[Command]:
        return [
            *exercise_commands(self.context, self),
            Command(
                "describe",
                "Describe this project",
                "Edit",
                self._start,
                40,
                icon="text-box-edit-outline",
                disabled_reason=lambda: (
                    "The exercise sets the task." if self.document.project.exercise else ""
                ),
            ),
            Command(
                "show_description",
                "Description",
                "View",
                self._switch,
                30,
                tip="Put the text above the canvas away, or bring it back",
                disabled_reason=lambda: "" if self._text() else "This project has no description.",
                is_checked=lambda: not self.isHidden(),
            ),
        ]

    def printouts(self) -> list[Printout]:
        details = "A4 pages with your name, the date, the task, the verdict, the network and its numbers."
        title, purpose = "Hand-in", "Your work, checked, to hand in."
        if self.document.project.exercise:
            title, purpose = "Printout", "Your work, to read. For a file that can be marked, use Hand in."
        page = Printout(title, purpose, details, partial(save_hand_in, self.document))
        return [page] if self.document.model else []

    def _text(self) -> str:
        project = self.document.project
        if (exercise := project.exercise) is None:
            return project.description
        title = exercise.title if LEAD_IN.match(exercise.title) else f"Exercise: {exercise.title}"
        hints = (f"Hint: {hint}" for hint in exercise.hints[: self._hints_shown])
        goal = [f"Goal: {'; '.join(project.formula.splitlines())}"] if project.formula else []
        return "\n".join([title, project.description or USUAL_TASK, *goal, *hints])

    def _show_hint(self) -> None:
        self._hints_shown += 1
        self.refresh(Change.APPEARANCE)
        self.editor.moveCursor(QTextCursor.MoveOperation.End)

    def _start(self) -> None:
        self._is_put_away = False
        self.show()
        self.editor.start_editing()

    def _switch(self) -> None:
        self._is_put_away = not self._is_put_away
        self._show_if_any(Change.APPEARANCE)

    def _write(self) -> None:
        if not self.editor.isReadOnly() and self.editor.toPlainText() != self.document.project.description:
            with self.document.edit("Edit description", "description", cosmetic=True) as project:
                project.description = self.editor.toPlainText()
        self._show_if_any(Change.APPEARANCE)

    def _show_if_any(self, change: Change) -> None:
        if change & Change.OPENED:
            self._is_put_away, self._hints_shown = False, 0
            self.editor.setReadOnly(True)
            self.card.setVisible(self.card.is_applicable())
        if change & Change.APPEARANCE:
            is_wanted = bool(self._text()) or not self.editor.isReadOnly()
            self.setVisible(is_wanted and not self._is_put_away)

    def _fit_text(self) -> None:
        needed = math.ceil(self.editor.document().size().height())
        beside = self.card.required_height(self.width() // 2) if self.card.is_applicable() else 0
        self.setMinimumHeight(max(beside, min(needed, round(self.window().height() * MOST_WINDOW_SHARE))))
        self.setMaximumHeight(max(beside, needed))

    def refresh(self, change: Change) -> None:
        if self.editor.toPlainText() != self._text():
            self.editor.setPlainText(self._text())
        if exercise := self.document.project.exercise:
            self.card.hint_button.setVisible(bool(exercise.hints))
            self.card.hint_button.setEnabled(self._hints_shown < len(exercise.hints))
        if change & Change.THEME:
            self.editor.highlighter.rehighlight()
        self._fit_text()
