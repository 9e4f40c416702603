"""A place for panels, which shows those that apply to the project."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QTabWidget, QToolButton

from neuroloom.gui.panel import Panel
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.document import Document
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import vbox

LEAST_HEIGHT, ANY_HEIGHT = 130, (1 << 24) - 1


class MaximiseButton(QToolButton):
    """Makes a part of the window fill it, and come back."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "corner")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._fills = False
        self._draw()
        theme.changed.connect(self._draw)

    def set_maximised(self, fills: bool) -> None:
        self._fills = fills
        self._draw()

    def _draw(self) -> None:
        self.setText("Back" if self._fills else "Fill the window")
        self.setToolTip("Back to all the panels  (Esc)" if self._fills else self.text())
        styles = Qt.ToolButtonStyle
        self.setToolButtonStyle(styles.ToolButtonTextBesideIcon if self._fills else styles.ToolButtonIconOnly)
        self.setIconSize(QSize(14, 14) * theme.scale)
        self.setIcon(
            theme.icon("arrow-collapse") if self._fills else theme.icon("arrow-expand", theme.colours.faint)
        )


class PanelTabs(QFrame):
    show_requested = Signal()
    """The user or a command has asked for one of its panels."""

    def __init__(self, document: Document, panels: Sequence[Panel]) -> None:
        super().__init__()
        self.panels = panels
        self.tabs = QTabWidget()
        self.setProperty("role", "card")
        # Otherwise the widest panel, even a hidden one, would set the least size of the window.
        self.setMinimumSize(300, LEAST_HEIGHT)
        self.setLayout(vbox(self.tabs))
        for panel in panels:
            self.tabs.addTab(panel, "")
            panel.show_requested.connect(partial(self.show_panel, panel))
        self.maximise_button = MaximiseButton()
        self.tabs.setCornerWidget(self.maximise_button)
        self.tabs.tabBarClicked.connect(self.show_requested)
        self.tabs.tabBarDoubleClicked.connect(self.maximise_button.click)
        self.tabs.tabBar().setAccessibleName("Panels")
        document.changed.connect(self._follow)

    def show_panel(self, panel: Panel) -> None:
        self._follow(Change.EDIT)
        if panel.is_applicable():
            self.tabs.setCurrentWidget(panel)
            self.show_requested.emit()

    def set_collapsed(self, is_folded: bool) -> None:
        """Folded, it shows its tabs alone."""
        bar = self.tabs.tabBar().sizeHint().height()
        self.setMinimumHeight(bar if is_folded else LEAST_HEIGHT)
        self.setMaximumHeight(bar if is_folded else ANY_HEIGHT)

    def _follow(self, change: Change) -> None:
        if not change & Change.EDIT:
            return
        applying = [panel for panel in self.panels if panel.is_applicable()]
        if applying and (change & Change.OPENED or self.tabs.currentWidget() not in applying):
            self.tabs.setTabVisible(self.tabs.indexOf(applying[0]), True)
            self.tabs.setCurrentWidget(applying[0])
        for position, panel in enumerate(self.panels):
            if self.tabs.isTabVisible(position) != (panel in applying):
                self.tabs.setTabVisible(position, panel in applying)
            if panel in applying and self.tabs.tabText(position) != panel.title():
                self.tabs.setTabText(position, panel.title())
                panel.setAccessibleName(panel.title())
        self.setVisible(bool(applying))
