"""The commands for coursework. The lecturer's dialogs are imported when they are first wanted."""

from functools import partial

from PySide6.QtWidgets import QWidget

from neuroloom.engine.errors import InputError
from neuroloom.gui.actions import Command
from neuroloom.gui.export.hand_in import HandInDialog
from neuroloom.gui.panel import AppContext


def exercise_commands(context: AppContext, parent: QWidget) -> list[Command]:
    document, file = context.document, partial(Command, menu="File", section=45)

    def hand_in() -> None:
        try:
            HandInDialog(context, parent.window()).open()
        except InputError as error:
            document.show_error(error)

    def make() -> None:
        from neuroloom.gui.panels.exercises.maker import MakeExerciseDialog

        MakeExerciseDialog(context, parent.window()).open()

    def mark() -> None:
        from neuroloom.gui.panels.exercises.marks import MarkingDialog

        MarkingDialog(context, parent.window()).show()

    def has_no_task() -> str:
        data = document.project.data
        return "" if data and data.targets else "State a goal, or open a table and pick its target, first."

    return [
        file(
            "hand_in",
            "Hand in…",
            callback=hand_in,
            icon="file-check-outline",
            tip="Save your answer to an exercise for marking, or any other network as a PDF",
            disabled_reason=lambda: (
                "" if document.model else "Draw a network with an input and an output first."
            ),
        ),
        file(
            "make_exercise",
            "Make an exercise…",
            callback=make,
            icon="school-outline",
            tip="Set this goal or table as a task with rules, without your solution",
            disabled_reason=has_no_task,
        ),
        file(
            "mark",
            "Mark submissions…",
            callback=mark,
            icon="checkbox-multiple-marked-outline",
            tip="Check a folder of answers against your own copy of an exercise",
        ),
    ]
