"""A place for panels, which shows those that apply to the project."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QFrame, QTabWidget

from neuroloom.gui.changes import Change
from neuroloom.gui.document import Document
from neuroloom.gui.panel import Panel
from neuroloom.gui.widgets import column


class PanelTabs(QFrame):
    def __init__(self, document: Document, panels: Sequence[Panel]) -> None:
        super().__init__()
        self.panels = panels
        self.tabs = QTabWidget()
        self.setProperty("role", "card")
        # Otherwise the widest panel, even a hidden one, would set the least size of the window.
        self.setMinimumSize(300, 130)
        self.setLayout(column(self.tabs))
        for panel in panels:
            self.tabs.addTab(panel, "")
            panel.wanted.connect(partial(self.bring_forward, panel))
        self.tabs.tabBar().setAccessibleName("Panels")
        document.changed.connect(self._follow)

    def bring_forward(self, panel: Panel) -> None:
        self._follow(Change.EDIT)
        if panel.applies():
            self.tabs.setCurrentWidget(panel)

    def _follow(self, change: Change) -> None:
        if not change & Change.EDIT:
            return
        applying = [panel for panel in self.panels if panel.applies()]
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
