"""The splitters between the panels: their usual sizes, and those that the user has dragged them to."""

from PySide6.QtCore import QByteArray, QEvent, QObject, QSettings, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from neuroloom.gui.panel import Panel
from neuroloom.gui.shell.tabs import PanelTabs
from neuroloom.gui.theme import theme

SIDE_WIDTH = 226
PLOTS_SHARE, BELOW_SHARE, UPPER_PLOT_SHARE = 0.3, 0.335, 0.64
PRESENTED_PLOTS_SHARE = 0.34


class PanelSplitter(QSplitter):
    def __init__(self, side: QWidget, description: QWidget, canvas: QWidget, areas: list[PanelTabs]) -> None:
        super().__init__()
        self._below, *self._right = areas
        self._middle, self._plots = QSplitter(Qt.Orientation.Vertical), QSplitter(Qt.Orientation.Vertical)
        self._splitters = {"across": self, "middle": self._middle, "plots": self._plots}
        self._dragged: set[str] = set()
        self._lent = 0
        contents = ((side, self._middle, self._plots), (description, canvas, self._below), self._right)
        for (name, splitter), parts in zip(self._splitters.items(), contents, strict=True):
            splitter.setHandleWidth(1)
            splitter.setChildrenCollapsible(False)
            splitter.splitterMoved.connect(lambda *_, name=name: self._dragged.add(name))
            for part in parts:
                splitter.addWidget(part)
        self.setStretchFactor(1, 1)
        self._middle.setStretchFactor(1, 1)
        self._below.tabs.currentChanged.connect(self._make_room)
        self._side, self._is_presenting = side, False
        self._below.show_requested.connect(self._unfold)
        theme.changed.connect(self._follow_theme)
        description.installEventFilter(self)

    def _follow_theme(self) -> None:
        """An audience needs the network and the plots, so the rest makes way until it is asked for."""
        if self._is_presenting != theme.is_presenting:
            self._is_presenting = theme.is_presenting
            self._side.setVisible(not theme.is_presenting)
            self._below.set_collapsed(theme.is_presenting)
        self.apply_default_sizes()

    def _unfold(self) -> None:
        if self._below.maximumHeight() < self.height():
            self._below.set_collapsed(False)
            self.apply_default_sizes()

    def show_sidebar(self) -> None:
        if self._side.isHidden():
            self._side.show()
            self.apply_default_sizes()

    def hide_empty_areas(self) -> None:
        self._plots.setVisible(not all(place.isHidden() for place in self._right))

    def reset(self) -> None:
        self._dragged.clear()
        self.apply_default_sizes()

    def restore(self, preferences: QSettings) -> None:
        for name, splitter in self._splitters.items():
            if isinstance(state := preferences.value(f"layout/{name}"), QByteArray) and splitter.restoreState(
                state
            ):
                self._dragged.add(name)

    def save(self, preferences: QSettings) -> None:
        for name, splitter in self._splitters.items():
            key = f"layout/{name}"
            preferences.setValue(key, splitter.saveState()) if name in self._dragged else preferences.remove(
                key
            )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The description sizes itself to its text, and the canvas takes whatever that leaves."""
        is_sized = event.type() in (QEvent.Type.Resize, QEvent.Type.Show) and not self.isHidden()
        if isinstance(watched, QWidget) and is_sized:
            above, canvas, below = self._middle.sizes()
            if above > watched.maximumHeight():
                self._middle.setSizes(
                    [watched.maximumHeight(), above + canvas - watched.maximumHeight(), below]
                )
        return super().eventFilter(watched, event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.apply_default_sizes()

    def apply_default_sizes(self) -> None:
        if self.isHidden():  # One of its parts fills the window.
            return
        width, height = self.width(), self.height()
        side = 0 if self._side.isHidden() else round(SIDE_WIDTH * theme.scale)
        plots = round((PLOTS_SHARE if side else PRESENTED_PLOTS_SHARE) * width)
        below, upper = round(BELOW_SHARE * height), round(UPPER_PLOT_SHARE * height)
        above, below = self._middle.sizes()[0], min(below, self._below.maximumHeight())
        usual = {
            "across": [side, width - side - plots, plots],
            "middle": [above, height - below - above, below],
            "plots": [upper, height - upper],
        }
        for name in usual.keys() - self._dragged:
            self._splitters[name].setSizes(usual[name])
        if "middle" not in self._dragged:
            self._lent = 0
            self._make_room()

    def _make_room(self) -> None:
        """Lends a tall panel some of the canvas, and gives that back when the panel leaves."""
        if self.isHidden():
            return
        panel, (above, canvas, below) = self._below.tabs.currentWidget(), self._middle.sizes()
        wanted = round(panel.preferred_height * theme.scale) if isinstance(panel, Panel) else 0
        lent = max(0, min(wanted, (canvas + below) // 2, self._below.maximumHeight()) - (below - self._lent))
        if lent != self._lent:
            self._middle.setSizes([above, canvas - lent + self._lent, below + lent - self._lent])
            self._lent = lent
