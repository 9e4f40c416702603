"""The commands that edit the drawing, and its context menu."""

from functools import partial

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu

from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.commands.arranging import LayoutCommands
from neuroloom.gui.canvas.commands.building import NetworkCommands
from neuroloom.gui.canvas.commands.selecting import SelectionCommands
from neuroloom.gui.canvas.view import Canvas

SELECTION_MENU = (
    *(
        "inspect",
        "connect",
        "connect_full",
        "select_layer",
        "grow_layer",
        "shrink_layer",
        "insert_layer",
        "fold",
    ),
    *("", "freeze", "randomise_selection", "prune", "", "cut", "copy", "duplicate", "delete"),
)
BACKGROUND_MENU = (
    "add_input",
    "add_neuron",
    "add_output",
    "add_note",
    "",
    "paste",
    "select_all",
    "",
    "tidy",
    "fit",
)


def canvas_commands(canvas: Canvas) -> list[Command]:
    canvas.context_menu_requested.connect(partial(_show_menu, canvas))
    return [
        command
        for group in (SelectionCommands, NetworkCommands, LayoutCommands)
        for command in group(canvas).commands()
    ]


def _show_menu(canvas: Canvas, position: QPoint) -> None:
    menu, commands = QMenu(canvas), canvas.context.commands
    for name in SELECTION_MENU if canvas.document.selection else BACKGROUND_MENU:
        if not name:
            menu.addSeparator()
        elif not commands.by_id[name].disabled_reason():
            menu.addAction(commands.action(name))
    menu.aboutToHide.connect(menu.deleteLater)
    menu.popup(position)
