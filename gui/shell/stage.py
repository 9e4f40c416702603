"""Shows all the panels, or one part that fills the window."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from neuroloom.gui.shell.arrangement import PanelSplitter
from neuroloom.gui.shell.tabs import MaximiseButton, PanelTabs
from neuroloom.gui.widgets import vbox


class PanelMaximiser(QWidget):
    def __init__(
        self, everything: PanelSplitter, canvas: QWidget, button: MaximiseButton, places: list[PanelTabs]
    ) -> None:
        super().__init__()
        self.maximised: QWidget | None = None
        self._everything, self._canvas, self._box = everything, canvas, vbox(everything)
        self._buttons = {canvas: button} | {place: place.maximise_button for place in places}
        self._home: tuple[QSplitter, int, list[int]] | None = None
        self.setLayout(self._box)
        for part, one in self._buttons.items():
            one.clicked.connect(partial(self._switch, part))
        for place in places:
            place.show_requested.connect(partial(self._make_way_for, place))

    def _switch(self, part: QWidget) -> None:
        self.maximise(None if self.maximised else part)

    def toggle_focused(self) -> None:
        focused = QApplication.focusWidget()
        self._switch(
            next((part for part in self._buttons if focused and part.isAncestorOf(focused)), self._canvas)
        )

    def _make_way_for(self, place: PanelTabs) -> None:
        if self.maximised is not place:
            self.maximise(None)

    def maximise(self, part: QWidget | None) -> None:
        """None puts everything back."""
        if part is self.maximised:
            return
        leaving, self.maximised = self.maximised, part
        self._canvas.clearFocus()  # Or hiding it would count as Tab, and select a neuron.
        if leaving is not None and self._home is not None:
            (splitter, position, sizes), is_shown = self._home, not leaving.isHidden()
            splitter.insertWidget(position, leaving)
            leaving.setVisible(is_shown)
            self._everything.show()
            splitter.setSizes(sizes)
            self._everything.apply_default_sizes()
            self._buttons[leaving].set_maximised(False)
            self._canvas.setFocus()
        if part is not None:
            if isinstance(part, PanelTabs):
                part.show_requested.emit()
            home = part.parentWidget()
            assert isinstance(home, QSplitter)
            self._home = home, home.indexOf(part), home.sizes()
            self._everything.hide()
            self._box.addWidget(part)
            self._buttons[part].set_maximised(True)
            part.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.maximise(None)
        else:
            super().keyPressEvent(event)
