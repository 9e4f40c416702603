"""A project's own explanation, above the canvas: the text of a lesson, or a user's notes for others."""

import math
import re
from collections.abc import Iterator

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QFont,
    QKeyEvent,
    QMouseEvent,
    QSyntaxHighlighter,
    QTextCharFormat,
)
from PySide6.QtWidgets import QTextEdit

from neuroloom.gui.actions import Command, Commands
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import column, qt_length

SUGGESTION = "Try:"
MENU_ARROW = re.compile(r"(\w+) [▸>] ")
MOST_WINDOW_SHARE = 0.22
"""Longer text scrolls, unless the user drags it more room."""


def menu_paths(text: str, commands: Commands) -> Iterator[tuple[int, int, Command]]:
    """Where the text names a command as in “Train ▸ Solve exactly”: its start, its end and the command."""
    for arrow in MENU_ARROW.finditer(text):
        names = {
            re.split("[:…]", command.title)[0]: command
            for command in commands.table.values()
            if arrow[1] in command.menu.split("/")
        }
        if found := [name for name in names if text.startswith(name, arrow.end())]:
            name = max(found, key=len)
            yield arrow.start(), arrow.end() + len(name), names[name]


class Marks(QSyntaxHighlighter):
    """Makes suggestions stand out, and menu paths look like links. The text itself stays plain."""

    def __init__(self, editor: QTextEdit, commands: Commands) -> None:
        super().__init__(editor.document())
        self._commands = commands

    def highlightBlock(self, text: str) -> None:
        if text.startswith(SUGGESTION):
            bold = QTextCharFormat()
            bold.setFontWeight(QFont.Weight.Bold)
            self.setFormat(0, len(SUGGESTION), bold)
        for start, end, command in menu_paths(text, self._commands):
            link = QTextCharFormat()
            link.setForeground(QColor(theme.colours.accent))
            link.setFontUnderline(True)
            link.setAnchorHref(command.id)
            self.setFormat(qt_length(text[:start]), qt_length(text[start:end]), link)


class Editor(QTextEdit):
    """It takes typing only after a double click, so that a reader cannot spoil a lesson by accident."""

    def __init__(self, context: Context) -> None:
        super().__init__(acceptRichText=False, readOnly=True, tabChangesFocus=True)
        self._context = context
        self.marks = Marks(self, context.commands)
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
                return self._context.commands.table.get(mark.format.anchorHref())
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
        elif reason := command.why_not():
            self._context.document.notify(reason, "hint")
        else:
            self._context.commands.run(command.id)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self.isReadOnly():
            super().mouseDoubleClickEvent(event)
        elif self.command_at(event.position()) is None:
            self.start_editing()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.clearFocus() if event.key() == Qt.Key.Key_Escape else super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason):
            self.setReadOnly(True)
            self.textChanged.emit()


class Description(Panel):
    follows = Change.LOOKS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.editor, self._is_put_away = Editor(context), False
        self.editor.document().documentLayout().documentSizeChanged.connect(self._fit_text)
        self.editor.textChanged.connect(self._write)
        self.setLayout(column(self.editor))
        self.document.changed.connect(self._show_if_any)

    def commands(self) -> list[Command]:
        return [
            Command(
                "describe", "Describe this project", "Edit", self._start, 40, icon="text-box-edit-outline"
            ),
            Command(
                "show_description",
                "Description",
                "View",
                self._switch,
                30,
                tip="Put the text above the canvas away, or bring it back",
                why_not=lambda: (
                    "" if self.document.project.description else "This project has no description."
                ),
                is_checked=lambda: not self.isHidden(),
            ),
        ]

    def _start(self) -> None:
        self._is_put_away = False
        self.show()
        self.editor.start_editing()

    def _switch(self) -> None:
        self._is_put_away = not self._is_put_away
        self._show_if_any(Change.LOOKS)

    def _write(self) -> None:
        if not self.editor.isReadOnly() and self.editor.toPlainText() != self.document.project.description:
            with self.document.edit("Edit description", "description", cosmetic=True) as project:
                project.description = self.editor.toPlainText()
        self._show_if_any(Change.LOOKS)

    def _show_if_any(self, change: Change) -> None:
        if change & Change.OPENED:
            self._is_put_away = False
            self.editor.setReadOnly(True)
        if change & Change.LOOKS:
            is_wanted = bool(self.document.project.description) or not self.editor.isReadOnly()
            self.setVisible(is_wanted and not self._is_put_away)

    def _fit_text(self) -> None:
        needed = math.ceil(self.editor.document().size().height())
        self.setMinimumHeight(min(needed, round(self.window().height() * MOST_WINDOW_SHARE)))
        self.setMaximumHeight(needed)

    def refresh(self, change: Change) -> None:
        if self.editor.toPlainText() != self.document.project.description:
            self.editor.setPlainText(self.document.project.description)
        if change & Change.THEME:
            self.editor.marks.rehighlight()
        self._fit_text()
