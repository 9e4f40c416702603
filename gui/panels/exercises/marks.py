"""Marks a folder against the lecturer's own copy of an exercise, in a process that can be stopped."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QDialog, QFileDialog, QSizePolicy, QTreeWidget, QTreeWidgetItem, QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.atomic import write_text_atomically
from neuroloom.engine.logic.exercises.marking import Mark, describe_marks, mark, marks_csv
from neuroloom.gui.dialogs import ask_open_path, ask_save_path, last_folder
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.forms import FormLayout
from neuroloom.gui.state.tasks import Worker
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import (
    ElidedLabel,
    button,
    frame,
    hbox,
    label,
    plain_tooltip,
    set_style_property,
    vbox,
)

COLUMNS = {"File": 190, "Name": 150, "Passed": 64, "Score": 64, "Reason": 0}
ASKING = "Choose your own copy of the exercise, and the folder of submissions."


class MarkingDialog(QDialog):
    """It is not modal, so a submission can be opened and looked at beside it."""

    def __init__(self, context: AppContext, parent: QWidget) -> None:
        super().__init__(parent)
        self._context, self._preferences = context, context.preferences
        self.marks: list[Mark] = []
        remembered = Path(str(self._preferences.value("marking/exercise", "")))
        self._exercise = remembered if remembered.is_file() else None
        self._folder: Path | None = None
        self.setWindowTitle("Mark submissions")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._places, self.status = (ElidedLabel(), ElidedLabel()), label(ASKING, "muted", wrap=True)
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setAllColumnsShowFocus(True)
        self.table.setAccessibleName("Marks")
        self.table.setHeaderLabels(list(COLUMNS))
        for place, width in enumerate(COLUMNS.values()):
            self.table.setColumnWidth(place, round(width * theme.scale))
        self.table.itemActivated.connect(self._open)
        self.save_button = button("Save as CSV…", self._save, primary=True)
        form = FormLayout()
        choosers = button("Choose a file…", self._ask_exercise), button("Choose a folder…", self._ask_folder)
        for title, shown, chooser in zip(("Exercise", "Submissions"), self._places, choosers, strict=True):
            shown.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
            form.add_field(title, frame(hbox(shown, chooser)))
        below = hbox(self.status, button("Close", self.close), self.save_button)
        below.setStretch(0, 1)
        self.setLayout(vbox(form, self.table, below, margin=12))
        self.resize(round(940 * theme.scale), 520)
        self.worker = Worker(self)
        self.worker.result_ready.connect(self._add)
        self.worker.failed.connect(partial(self._say, role="error"))
        self.worker.finished.connect(self._finish)
        self.finished.connect(self.worker.cancel)
        self._start()

    def _ask_exercise(self) -> None:
        if path := ask_open_path(self, self._preferences, "Your copy of the exercise", "Exercises (*.nloom)"):
            self._exercise = path
            self._preferences.setValue("marking/exercise", str(path))
            self._start()

    def _ask_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(
            self, "Submissions", str(last_folder(self._preferences))
        ):
            self._folder = Path(chosen)
            self._start()

    def _start(self) -> None:
        self.marks = []
        self.table.clear()
        self.save_button.setEnabled(False)
        for shown, path in zip(self._places, (self._exercise, self._folder), strict=True):
            shown.set_text(f"{path.name}   ({path.parent})" if path else "None chosen")
        if self._exercise and self._folder:
            self._say("Marking…")
            self.worker.start_process(mark, self._exercise, [self._folder])

    def _add(self, marked: Mark) -> None:
        self.marks.append(marked)
        cells = [marked.file, marked.name, "✓" if marked.passed else "✗", marked.shown_score, marked.reason]
        item = QTreeWidgetItem(self.table, cells)
        item.setForeground(2, QColor(theme.colours.good if marked.passed else theme.colours.error))
        for place, cell in enumerate(cells):
            item.setToolTip(place, plain_tooltip(cell))
        self._say(f"Marking… {describe_marks(self.marks)}")

    def _finish(self) -> None:
        if self.status.property("role") != "error":
            self.save_button.setEnabled(bool(self.marks))
            self._say(describe_marks(self.marks) + (" Double-click a row to open it." if self.marks else ""))

    def _say(self, text: str, role: str = "muted") -> None:
        self.status.setText(text)
        set_style_property(self.status, "role", role)

    def _open(self, item: QTreeWidgetItem) -> None:
        assert self._folder is not None
        self._context.document.open_requested.emit(self._folder / item.text(0))

    def _save(self) -> None:
        assert self._exercise is not None and self._folder is not None
        name = f"{self._exercise.stem} marks"
        sources: dict[Path | None, str] = {self._folder / one.file: "submission" for one in self.marks}
        sources[self._exercise] = "exercise"
        show_error = partial(self._say, role="error")
        if path := ask_save_path(
            self, self._context, "Save the marks", name, ".csv", "CSV", sources=sources, show_error=show_error
        ):
            try:
                write_text_atomically(
                    path, "\ufeff" + marks_csv(self.marks)
                )  # Without the mark, Excel garbles names.
            except InputError as error:
                show_error(str(error))
            else:
                self._say(f"{describe_marks(self.marks)} Wrote {path.name}.")
