"""The main window: it places the panels and gathers their commands."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from neuroloom.gui.actions import Command, Commands
from neuroloom.gui.canvas.commands import canvas_commands
from neuroloom.gui.canvas.switches import Switches
from neuroloom.gui.canvas.view import Canvas
from neuroloom.gui.dialogs import recent
from neuroloom.gui.export.commands import export_commands
from neuroloom.gui.files.projects import Files
from neuroloom.gui.help.finder import help_commands
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels import catalogue
from neuroloom.gui.panels.editing.description import Description
from neuroloom.gui.panels.editing.inspector import Inspector
from neuroloom.gui.panels.editing.palette import Palette
from neuroloom.gui.panels.messages import MessageBar
from neuroloom.gui.panels.training.toolbar import Toolbar
from neuroloom.gui.shell.arrangement import Arrangement
from neuroloom.gui.shell.autoencoder import autoencoder_command
from neuroloom.gui.shell.curtain import Curtain
from neuroloom.gui.shell.stage import Stage
from neuroloom.gui.shell.tabs import FillButton, PanelTabs
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.document import Document
from neuroloom.gui.state.insight import Insight
from neuroloom.gui.state.runner import Runner
from neuroloom.gui.state.tasks import Task
from neuroloom.gui.theme import MODES, theme
from neuroloom.gui.widgets import STRETCH, column, frame, row

Standard = QKeySequence.StandardKey
USUAL_SIZE = QSize(1500, 900)


class Window(QMainWindow):
    def __init__(self, preferences: QSettings) -> None:
        super().__init__()
        self.preferences, self.document = preferences, Document(self)
        self.runner, self.commands = Runner(self.document), Commands(self)
        self.insight = Insight(self.document)
        context = Context(self.document, self.runner, self.commands, preferences, self.insight)
        self.files = Files(context, self)
        self.toolbar, self.messages = Toolbar(context), MessageBar(context)
        self.pieces, self.inspector = Palette(context), Inspector(context)
        self.canvas, self.description = Canvas(context), Description(context)
        self.places = [
            PanelTabs(self.document, [make(context) for make in place]) for place in catalogue.PLACES
        ]
        self._lay_out(context)
        self.commands.add([*self.files.commands(), *self._own_commands(), *canvas_commands(self.canvas)])
        self.commands.add(command for panel in self.findChildren(Panel) for command in panel.commands())
        self.commands.add(
            [
                autoencoder_command(self.document),
                *export_commands(context, self),
                *help_commands(self, self.commands),
            ]
        )
        self.commands.fill(self.menuBar())
        self._add_recent_menu()
        self._latest_edit: tuple[object, bool] = None, False
        self.document.status_changed.connect(self._show_status)
        self.document.changed.connect(self._follow)
        self.runner.changed.connect(self.commands.refresh)
        theme.changed.connect(self.commands.refresh)
        self.inspector.wanted.connect(self._show_side)
        self.pieces.wanted.connect(self._show_side)
        self.setAcceptDrops(True)
        self._restore_layout()
        self.document.open(self.document.project)

    def panel(self, kind: type[catalogue.AnyPanel]) -> catalogue.AnyPanel:
        found = self.findChild(kind)
        assert found is not None
        return found

    def _lay_out(self, context: Context) -> None:
        zooming = row(
            Switches(context),
            *(self.commands.button(name, text=False) for name in ("tidy", "zoom_out", "zoom_in", "fit")),
            spacing=0,
        )
        self.fill_canvas = FillButton()
        self.canvas.setLayout(column(row(STRETCH, self.fill_canvas), STRETCH, zooming, margin=4))
        side = frame(column(self.pieces, frame(role="line"), self.inspector, spacing=0), "card")
        self.arrangement = Arrangement(side, self.description, self.canvas, self.places)
        self.stage = Stage(self.arrangement, self.canvas, self.fill_canvas, self.places)
        self.setCentralWidget(frame(column(self.toolbar, self.messages, self.stage, spacing=0)))
        self.curtain = Curtain(self, self.messages, self.document.waiting)

    def _restore_layout(self) -> None:
        room = self.screen().availableSize()
        self.resize(room.boundedTo(USUAL_SIZE))
        if room.height() <= USUAL_SIZE.height():
            self.setWindowState(Qt.WindowState.WindowMaximized)
        if isinstance(geometry := self.preferences.value("layout/window"), QByteArray):
            self.restoreGeometry(geometry)
        self.arrangement.restore(self.preferences)

    def _own_commands(self) -> list[Command]:
        document, view = self.document, partial(Command, menu="View", section=30)

        def stack_command(name: str, steps: str, keys: tuple[str | Standard, ...]) -> Command:
            def title() -> str:
                if name == "undo" and self.runner.is_training:
                    return "Undo Training"
                return " ".join(
                    [name.capitalize(), *(step.title for step in getattr(document.undo_stack, steps)[-1:])]
                )

            def why_not() -> str:
                return f"There is nothing to {name}." if title() == name.capitalize() else ""

            return Command(name, title, "Edit", getattr(document, name), 10, keys, name, why_not=why_not)

        return [
            Command("quit", "Quit", "File", self.close, 90, ("Ctrl+Q",)),
            stack_command("undo", "done", (Standard.Undo,)),
            stack_command("redo", "undone", ("Ctrl+Shift+Z", "Ctrl+Y")),
            *(
                view(
                    f"theme_{mode}",
                    title,
                    menu="View/Theme",
                    run=partial(self._set_theme, mode),
                    is_checked=partial(lambda mode: theme.mode == mode, mode),
                )
                for mode, title in MODES.items()
            ),
            view(
                "present",
                "Presentation mode",
                run=lambda: theme.apply(presenting=not theme.presenting),
                keys=("F9", "Ctrl+Shift+F"),
                is_checked=lambda: theme.presenting,
                tip="A large network and large type, for a projector",
            ),
            view(
                "full_screen",
                "Full screen",
                run=self._switch_full_screen,
                keys=("F11", Standard.FullScreen),
                is_checked=self.isFullScreen,
            ),
            view(
                "fill_window",
                "Fill the window with this panel",
                run=self.stage.switch_focused,
                keys=("Ctrl+Shift+M",),
                icon="arrow-expand",
                is_checked=lambda: self.stage.filling is not None,
            ),
            view("reset_layout", "Reset the layout", run=self.arrangement.reset),
        ]

    def _set_theme(self, mode: str) -> None:
        self.preferences.setValue("theme", mode)
        theme.apply(mode)

    def _switch_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _add_recent_menu(self) -> None:
        self.recent_menu = menu = QMenu("Open recent", self)
        self.commands.menus["File"].insertMenu(self.commands.menus["File/Examples"].menuAction(), menu)

        def fill() -> None:
            menu.clear()
            for path in recent(self.preferences):
                menu.addAction(
                    f"{path.name}  ({path.parent})".replace("&", "&&"), partial(self.files.open, path)
                )
            if menu.isEmpty():
                menu.addAction("No files yet").setEnabled(False)

        menu.aboutToShow.connect(fill)

    def _show_side(self) -> None:
        self.stage.fill(None)
        self.arrangement.show_side()

    def _follow(self, change: Change) -> None:
        if change & Change.OPENED or (self.stage.filling and self.stage.filling.isHidden()):
            self.stage.fill(None)
        if change & Change.EDIT:
            self.arrangement.hide_what_is_empty()
        if change & Change.OPENED:
            self.canvas.setFocus()
        if change == Change.SELECTION:
            self.commands.refresh()

    def _show_status(self) -> None:
        self.setWindowTitle(f"{self.document.name.replace('[*]', '[*][*]')}[*] – Neuroloom")
        self.setWindowModified(self.document.is_modified)
        latest = self.document.undo_stack.position, self.runner.is_training
        if latest != self._latest_edit:
            self._latest_edit = latest
            self.commands.note_edit()
        self.commands.refresh()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        path = Path(next(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()))
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        # Opening may ask a question, and the program that is dragging would hang meanwhile.
        QTimer.singleShot(0, self, partial(self.files.open, path))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.may_discard():
            event.ignore()
            return
        self.runner.close()
        for task in self.findChildren(Task):
            task.cancel()
        self.preferences.setValue("layout/window", self.saveGeometry())
        self.stage.fill(None)
        self.arrangement.save(self.preferences)
