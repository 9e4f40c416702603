"""A project's own explanation, above the canvas: the text of a lesson, or a user's notes for others."""

import math
import re

from PySide6.QtGui import QColor, QFocusEvent, QFont, QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import QTextEdit

from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import column

SUGGESTION = re.compile(r"Try:", re.IGNORECASE)
MOST_WINDOW_SHARE = 0.22
"""Longer text scrolls, so that the canvas keeps its room."""


class Suggestions(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        if found := SUGGESTION.match(text):
            style = QTextCharFormat()
            style.setFontWeight(QFont.Weight.Bold)
            style.setForeground(QColor(theme.colours.accent))
            self.setFormat(0, found.end(), style)


class Editor(QTextEdit):
    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.textChanged.emit()


class Description(Panel):
    follows = Change.LOOKS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.editor = Editor(acceptRichText=False, tabChangesFocus=True)
        self.editor.setPlaceholderText(
            "Say what this project shows. A line that begins with “Try:” stands out."
        )
        self.editor.setAccessibleName("Description")
        self.editor.setFrameShape(QTextEdit.Shape.NoFrame)
        text = self.editor.document()
        text.setDocumentMargin(7)
        text.documentLayout().documentSizeChanged.connect(self._fit_text)
        self._suggestions = Suggestions(text)
        self.editor.textChanged.connect(self._write)
        self.setLayout(column(self.editor))
        self.document.changed.connect(self._show_if_any)

    def commands(self) -> list[Command]:
        return [
            Command(
                "describe", "Describe this project", "Edit", self._start, 40, icon="text-box-edit-outline"
            )
        ]

    def _start(self) -> None:
        self.show()
        self.editor.setFocus()

    def _write(self) -> None:
        if self.editor.hasFocus() and self.editor.toPlainText() != self.document.project.description:
            with self.document.edit("Edit description", "description", cosmetic=True) as project:
                project.description = self.editor.toPlainText()
        self._show_if_any(Change.LOOKS)

    def _show_if_any(self, change: Change) -> None:
        if change & Change.LOOKS:
            self.setVisible(bool(self.document.project.description) or self.editor.hasFocus())

    def _fit_text(self) -> None:
        needed = math.ceil(self.editor.document().size().height())
        self.setFixedHeight(min(needed, round(self.window().height() * MOST_WINDOW_SHARE)))

    def refresh(self, change: Change) -> None:
        if self.editor.toPlainText() != self.document.project.description:
            self.editor.setPlainText(self.document.project.description)
        if change & Change.THEME:
            self._suggestions.rehighlight()
        self._fit_text()
