"""Modal dialogs, which are only for choosing files and for work that could be lost; and the recent files."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.overwrite import Sources, check_output, may_overwrite
from neuroloom.gui.widgets.panel import AppContext

Answer = QMessageBox.StandardButton
MAX_RECENT_FILES = 8


def ask_question(parent: QWidget, question: str, answers: Answer, default: Answer) -> Answer:
    """Asks a question with standard buttons, and returns the one that was pressed."""
    box = QMessageBox(QMessageBox.Icon.Question, "Neuroloom", "", answers, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    box.setDefaultButton(default)
    answer = Answer(box.exec())
    box.deleteLater()
    return answer


def ask_choice(parent: QWidget, question: str, answers: list[str]) -> str | None:
    """Returns the answer that the user chose, or None for Cancel. The first is the default."""
    box = QMessageBox(QMessageBox.Icon.Warning, "Neuroloom", "", Answer.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers]
    box.setDefaultButton(buttons[0])
    box.exec()
    box.deleteLater()
    clicked = box.clickedButton()
    return answers[buttons.index(clicked)] if clicked in buttons else None


def recent_files(preferences: QSettings) -> list[Path]:
    names = preferences.value("recent", [], list)
    return [Path(name) for name in names] if isinstance(names, list) else []


def add_recent_file(preferences: QSettings, path: Path) -> None:
    paths = dict.fromkeys([path.resolve(), *recent_files(preferences)])
    preferences.setValue("recent", [str(entry) for entry in paths][:MAX_RECENT_FILES])
    preferences.setValue("folder", str(path.resolve().parent))


def last_folder(preferences: QSettings) -> Path:
    folder = Path(str(preferences.value("folder", Path.cwd())))
    return folder if folder.is_dir() else Path.home()


def ask_open_path(parent: QWidget, preferences: QSettings, title: str, name_filter: str = "") -> Path | None:
    """Asks for a file to open. `name_filter` is such as "Tables (*.csv)"; any file can be chosen too."""
    filters = ";;".join(filter(None, [name_filter, "All files (*)"]))
    chosen, _ = QFileDialog.getOpenFileName(parent, title, str(last_folder(preferences)), filters)
    if not chosen:
        return None
    preferences.setValue("folder", str(Path(chosen).parent))
    return Path(chosen)


def ask_save_path(
    parent: QWidget,
    context: AppContext,
    title: str,
    name: str,
    suffix: str,
    file_type: str,
    other_suffixes: Iterable[str] = (),
    *,
    sources: Sources | None = None,
    whole_project: bool = False,
    show_error: Callable[[str], object] | None = None,
) -> Path | None:
    """Asks where to save, and returns a path that ends in `suffix` or one of the `other_suffixes`.

    Returns None if the user cancels or declines to replace a file. The document's sources and any further
    `sources` are refused, with a message to `show_error` or else to the message bar.
    """
    document, preferences = context.document, context.preferences
    suggestion = last_folder(preferences) / (re.sub(r'[\\/:*?"<>|]', "", name) + suffix)
    chosen, _ = QFileDialog.getSaveFileName(parent, title, str(suggestion), f"{file_type} (*{suffix})")
    if not chosen:
        return None
    path = Path(chosen if chosen.lower().endswith((suffix, *other_suffixes)) else chosen + suffix)
    known, data = {**document.sources, **(sources or {})}, document.project.data
    try:
        # The question about replacing stands in for `force`.
        check_output(path, known, force=True, whole_project=whole_project)
        # A saved project knows only the names of its tables.
        if data and path.name in (data.table.name, data.test_table) and not may_overwrite(path):
            raise InputError(f"{path} looks like the table that this project came from. Name another file.")
    except InputError as error:
        _report(error, context, show_error)
        return None
    # The dialog has only confirmed the name as it was typed.
    if path != Path(chosen) and path.exists():
        answer = ask_question(parent, f"Replace “{path.name}”?", Answer.Yes | Answer.No, Answer.No)
        if answer != Answer.Yes:
            return None
    preferences.setValue("folder", str(path.parent))
    return path


def save_file(
    parent: QWidget,
    context: AppContext,
    title: str,
    name: str,
    suffix: str,
    file_type: str,
    write: Callable[[Path], object],
    *,
    show_error: Callable[[str], object] | None = None,
    **options: Any,
) -> Path | None:
    """Asks for a path as `ask_save_path` does, writes to it, and returns it if the file was written.

    An `InputError` from `write` is reported to `show_error`, or else in the message bar.
    """
    path = ask_save_path(parent, context, title, name, suffix, file_type, show_error=show_error, **options)
    try:
        if path is not None:
            write(path)
    except InputError as error:
        _report(error, context, show_error)
        return None
    return path


def _report(error: InputError, context: AppContext, show_error: Callable[[str], object] | None) -> None:
    if show_error:
        show_error(str(error))
    else:
        context.document.show_error(error)
