"""Ways to find a command: the search box and the shortcut sheet."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from neuroloom.gui.actions import Command, CommandRegistry
from neuroloom.gui.help.manual import ManualDialog
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import frame, label, vbox

GESTURES = {
    "Connect": "Drag one neuron onto another",
    "Add a connected neuron": "Drag a neuron's + handle into empty space",
    "Add a neuron": "Double-click",
    "Put a neuron into an edge": "Drop it on the edge",
    "Change a weight": "Drag the edge up or down, or scroll on it",
    "Give an input any value": "Scroll on it, when there is no table",
    "Select several": "Drag a box, or Shift-click",
    "Pan": "Two fingers, Alt-drag, middle-drag, or the arrows",
    "Zoom": "Pinch, or turn the wheel",
    "Open a folded block": "Double-click it",
    "Select the next neuron": "Tab",
    "Edit the selection": "Enter",
    "Nudge the selection": "Arrows; further with Shift",
    "Cancel a drag": "Esc",
}
LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


def _two_columns(name: str) -> QTreeWidget:
    tree = QTreeWidget(columnCount=2)
    tree.setHeaderHidden(True)
    tree.setRootIsDecorated(False)
    tree.setAccessibleName(name)
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    tree.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
    return tree


class CommandSearchPopup(QWidget):
    def __init__(self, window: QWidget, commands: CommandRegistry) -> None:
        super().__init__(window, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._commands = commands
        self._found: list[Command] = []
        self.query, self.list = (
            QLineEdit(placeholderText="Type what you want to do"),
            _two_columns("Commands"),
        )
        self.query.setAccessibleName("Search commands")
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(vbox(frame(vbox(self.query, self.list, margin=10), "popup")))
        self.query.textChanged.connect(self._search)
        self.query.returnPressed.connect(self._run)
        self.query.installEventFilter(self)
        self.list.itemClicked.connect(self._run)
        self.resize(round(620 * theme.scale), 360)
        self.move(window.mapToGlobal(QPoint((window.width() - self.width()) // 2, 80)))
        self._search("")
        self.show()
        self.query.setFocus()

    def _search(self, query: str) -> None:
        words = query.casefold().split()

        def misses(text: str) -> bool:
            return not all(word in text.casefold() for word in words)

        self._found = [
            one for one in self._commands.by_id.values() if not misses(f"{one.menu} {one.title} {one.tip}")
        ]
        self._found.sort(
            key=lambda one: (
                misses(one.title),
                bool(one.disabled_reason()),
                not one.title.casefold().startswith(query.casefold()),
                len(one.title) if words else 0,
            )
        )
        self.list.clear()
        for command in self._found:
            reason = command.disabled_reason()
            item = QTreeWidgetItem(
                self.list,
                [
                    f"{command.menu.replace('/', ' › ')} › {command.title}",
                    reason or self._commands.shortcut_text(command.id),
                ],
            )
            item.setForeground(0, QColor(theme.colours.faint if reason else theme.colours.text))
            item.setForeground(1, QColor(theme.colours.muted))
        self.list.setCurrentIndex(self.list.model().index(0, 0))

    def _run(self) -> None:
        if self._found and not (command := self._found[self.list.currentIndex().row()]).disabled_reason():
            self.close()
            # Later: a modal dialog would delete this popup while it is still handling the key.
            QTimer.singleShot(0, self._commands, partial(self._commands.run, command.id))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return (
            isinstance(event, QKeyEvent)
            and event.key() in LIST_KEYS
            and QApplication.sendEvent(self.list, event)
        )


def _show_sheet(window: QWidget, title: str, content: QWidget) -> QDialog:
    sheet = QDialog(window)
    sheet.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    sheet.setWindowTitle(title)
    sheet.setLayout(vbox(frame(vbox(content, margin=14), "card")))
    sheet.show()
    return sheet


def show_shortcuts(window: QWidget, commands: CommandRegistry) -> None:
    keyed = [command for command in commands.by_id.values() if commands.shortcut_text(command.id)]

    def lines(on_canvas: bool) -> Iterable[tuple[str, str]]:
        return (
            (one.title, commands.shortcut_text(one.id))
            for one in keyed
            if (one.scope is not None) == on_canvas
        )

    tree = _two_columns("Shortcuts")
    for heading, pairs in {
        "Anywhere": lines(False),
        "On the canvas": (*GESTURES.items(), *lines(True)),
    }.items():
        group = QTreeWidgetItem(tree, [heading])
        group.setFont(0, theme.font(bold=True))
        group.addChildren([QTreeWidgetItem(list(pair)) for pair in pairs])
    tree.expandAll()
    _show_sheet(window, "Shortcuts and gestures", tree).resize(round(600 * theme.scale), 600)


def show_about(window: QWidget) -> None:
    from importlib import metadata

    text = (
        f"Neuroloom {metadata.version('neuroloom')}\n"
        "Draw a neural network and watch it learn. MIT licence.\n\n"
        "Iris data: R. A. Fisher (1936), from Edgar Anderson's measurements.\n"
        "Penguin data: Kristen Gorman and Palmer Station Antarctica LTER,\n"
        "packaged by Horst, Hill and Gorman (CC0)."
    )
    _show_sheet(window, "About Neuroloom", label(text))


def help_commands(window: QWidget, commands: CommandRegistry) -> list[Command]:
    return [
        Command(
            "manual",
            "Manual",
            "Help",
            lambda: ManualDialog(window),
            10,
            ("F1", QKeySequence.StandardKey.HelpContents),
            "book-open-page-variant-outline",
        ),
        Command(
            "search",
            "Find a command…",
            "Help",
            lambda: CommandSearchPopup(window, commands),
            10,
            ("Ctrl+K", "Ctrl+Shift+P"),
            "magnify",
        ),
        Command(
            "shortcuts",
            "Shortcuts and gestures",
            "Help",
            lambda: show_shortcuts(window, commands),
            10,
            ("Ctrl+/",),
            "keyboard-outline",
        ),
        Command("about", "About Neuroloom", "Help", lambda: show_about(window), 90),
    ]
