"""A project's own explanation, above the canvas: the text of a lesson, or a user's notes for others."""

from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QPlainTextEdit

from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.widgets import column


class Editor(QPlainTextEdit):
    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.textChanged.emit()


class Description(Panel):
    follows = Change.LOOKS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.editor = Editor(
            placeholderText="Say what this project shows, and what to try.", tabChangesFocus=True
        )
        self.editor.setAccessibleName("Description")
        self.editor.setProperty("role", "flat")
        self.editor.document().setDocumentMargin(8)
        self.editor.setMinimumHeight(40)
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
        if self.editor.hasFocus():
            with self.document.edit("Edit description", "description", cosmetic=True) as project:
                project.description = self.editor.toPlainText()
        self._show_if_any(Change.LOOKS)

    def _show_if_any(self, change: Change) -> None:
        if change & Change.LOOKS:
            self.setVisible(bool(self.document.project.description) or self.editor.hasFocus())

    def refresh(self, change: Change) -> None:
        if self.editor.toPlainText() != self.document.project.description:
            self.editor.setPlainText(self.document.project.description)
