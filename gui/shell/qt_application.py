"""The `QApplication`, with the name that the desktop shows and the files that it hands over."""

import ctypes
import sys
from pathlib import Path

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication


class Application(QApplication):
    file_opened = Signal(object)
    """Carries a path. macOS hands over a double-clicked file by an event, not on the command line."""

    def __init__(self) -> None:
        # Qt holds back that event for the files that it finds among the arguments.
        super().__init__(sys.argv if sys.platform == "darwin" else sys.argv[:1])
        self.setApplicationName("Neuroloom")
        self.setDesktopFileName("neuroloom")
        if sys.platform == "win32":
            # Or the taskbar would take the window for Python's, and show that icon.
            ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID("Neuroloom")

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_opened.emit(Path(event.file()))
            return True
        return super().event(event)
