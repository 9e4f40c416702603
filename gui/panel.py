"""What every view of the document has in common."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from PySide6.QtCore import QSettings, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from neuroloom.gui.actions import Command, CommandRegistry
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.document import Document
from neuroloom.gui.state.insight import InspectionState
from neuroloom.gui.state.runner import TrainingRunner
from neuroloom.gui.theme import theme


@dataclass(frozen=True)
class AppContext:
    document: Document
    runner: TrainingRunner
    commands: CommandRegistry
    preferences: QSettings
    inspection: InspectionState


class Printout(NamedTuple):
    """A PDF that a panel can write, for the export dialog to list."""

    title: str
    purpose: str
    details: str
    write: Callable[[Path], None]


class Panel(QWidget):
    """Hears of changes only while it is visible, and catches up when it is shown."""

    observed_changes: ClassVar[Change] = Change.EVERYTHING
    preferred_height: ClassVar[int] = 0
    """The least room that it should get when its tab comes forward."""
    show_requested = Signal()
    """Asks the window to bring this panel to the front."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.context, self.document = context, context.document
        self._missed = Change.EVERYTHING
        context.document.changed.connect(self._on_changed)
        theme.changed.connect(self._hear_theme)

    def title(self) -> str:
        """The name on its tab."""
        return ""

    def is_applicable(self) -> bool:
        """Whether it has anything to do with this project. If not, it stays out of sight."""
        return True

    def commands(self) -> list[Command]:
        return []

    def printouts(self) -> list[Printout]:
        return []

    def refresh(self, change: Change) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh_if_stale()

    def _hear_theme(self) -> None:
        self._on_changed(Change.THEME)

    def _on_changed(self, change: Change) -> None:
        self._missed |= change
        if self.isVisible():
            self._refresh_if_stale()

    def _refresh_if_stale(self) -> None:
        if self._missed & (self.observed_changes | Change.THEME | Change.OPENED) and self.is_applicable():
            missed, self._missed = self._missed, Change.NOTHING
            self.refresh(missed)
