"""The base classes of every view of the document, and the context that they are given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from PySide6.QtCore import QSettings, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.document import Document
from neuroloom.gui.document.inspection import InspectionState
from neuroloom.gui.document.training import TrainingRunner
from neuroloom.gui.widgets.commands import Command, CommandRegistry
from neuroloom.gui.widgets.theme import theme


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


class LazyPanel(Panel):
    """An empty plot takes tens of milliseconds to make, and launch time counts."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.show_requested.connect(self._build_if_due)

    def build(self) -> None:
        """Makes the widgets, and sets the layout."""
        raise NotImplementedError

    def _build_if_due(self) -> None:
        if self.layout() is None and self.is_applicable():
            self.build()

    def _on_changed(self, change: Change) -> None:
        if change & Change.EDIT:
            self._build_if_due()
        super()._on_changed(change)

    def _refresh_if_stale(self) -> None:
        self._build_if_due()
        super()._refresh_if_stale()


class OnDemandPanel(Panel):
    """`was_requested` lasts until another project is opened."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.was_requested = False
        context.document.changed.connect(self._forget_request)

    def request_show(self) -> None:
        self.was_requested = True
        self.show_requested.emit()

    def _forget_request(self, change: Change) -> None:
        if change & Change.OPENED:
            self.was_requested = False
