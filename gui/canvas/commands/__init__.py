"""The commands that edit the drawing, and its context menu."""

from functools import partial

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu

from neuroloom.gui.actions import Command
from neuroloom.gui.canvas.commands.arranging import Arranging
from neuroloom.gui.canvas.commands.building import Building
from neuroloom.gui.canvas.commands.selecting import Selecting
from neuroloom.gui.canvas.view import Canvas

ON_SELECTION = (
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
ON_NOTHING = (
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
    canvas.menu_wanted.connect(partial(_show_menu, canvas))
    return [command for group in (Selecting, Building, Arranging) for command in group(canvas).table()]


def _show_menu(canvas: Canvas, position: QPoint) -> None:
    menu, commands = QMenu(canvas), canvas.context.commands
    for name in ON_SELECTION if canvas.document.selection else ON_NOTHING:
        if not name:
            menu.addSeparator()
        elif not commands.table[name].why_not():
            menu.addAction(commands.action(name))
    menu.aboutToHide.connect(menu.deleteLater)
    menu.popup(position)
