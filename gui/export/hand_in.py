"""Handing in: a preview, and one file. An exercise gives the project to mark, and anything else a PDF."""

import dataclasses
from html import escape
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QLineEdit, QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.project.project import Project
from neuroloom.gui.dialogs import add_recent_file, ask_save_path
from neuroloom.gui.export.figures import render_offscreen
from neuroloom.gui.export.pages import PAGE_SIZE, PagedDocument
from neuroloom.gui.panel import AppContext
from neuroloom.gui.plots.karnaugh import MAX_KARNAUGH_INPUTS, KarnaughMap
from neuroloom.gui.state.document import Document
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, button, hbox, label, scroll_area, vbox

PREVIEW_SCALE = 0.9
TYPING_MILLISECONDS = 250
LONGEST_NAME = 100
MOST_MAPS, MAP_HEIGHT = 4, 160


def student_name_field(document: Document) -> QLineEdit:
    field = QLineEdit(document.project.student, placeholderText="Your name", maxLength=LONGEST_NAME)
    field.setAccessibleName("Your name")

    def write(name: str) -> None:
        with document.edit("Type the name", "student", cosmetic=True) as project:
            project.student = name

    field.textEdited.connect(write)
    return field


def _maps_html(project: Project, *, with_loops: bool) -> str:
    """The Karnaugh maps of a small circuit, each above its simplest sum."""
    from neuroloom.engine.logic import sheet

    check = sheet.circuit_check(project)
    if check is None or check.tabulation is None or not 2 <= len(check.inputs) <= MAX_KARNAUGH_INPUTS:
        return ""
    outputs = (check.goal or check.tabulation).outputs
    if len(outputs) > MOST_MAPS:
        return ""
    cells = []
    for output in outputs:
        shown = KarnaughMap()
        shown.set_output(check, output, with_loops=with_loops)
        image = sheet.image_html(shown.to_png(), output, MAP_HEIGHT)
        cells.append(f'<td width="50%" valign="top">{image}<p>{escape(shown.formula or output)}</p></td>')
    rows = "".join(f"<tr>{''.join(cells[start : start + 2])}</tr>" for start in range(0, len(cells), 2))
    note = "" if check.goal is None else "<p>Of the goal. Any cell that the network gets wrong is red.</p>"
    return f'{note}<table width="100%">{rows}</table>'


def _snapshot(document: Document) -> tuple[Project, str, str]:
    """The project as it stands, which training may go on to change, its figure and its maps."""
    from neuroloom.engine.logic import sheet

    with document.synced_project() as project, theme.print_colours():
        copy = dataclasses.replace(project, network=project.network.copy())
        maps = _maps_html(copy, with_loops=not document.exercise_restriction())
        return copy, sheet.figure_html(copy, render_offscreen), maps


def _pages(project: Project, figure: str, maps: str) -> PagedDocument:
    from neuroloom.engine.logic import sheet

    footer = " · ".join(filter(None, [project.student, sheet.hand_in_title(project)]))
    return PagedDocument(sheet.page_html(project, figure, maps), footer)


def save_hand_in(document: Document, path: Path) -> None:
    _pages(*_snapshot(document)).write_pdf(path)


class HandInDialog(QDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        super().__init__(parent)
        self._context, self._document = context, context.document
        self._project, self._figure, self._maps = _snapshot(self._document)
        self.setWindowTitle("Hand in")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.name, self.status = student_name_field(self._document), label(role="muted", wrap=True)
        self._sheets = vbox(margin=10, spacing=10)
        self.preview = scroll_area(self._sheets)
        self.preview.setAccessibleName("Preview")
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MILLISECONDS)
        self._typing.timeout.connect(self._show_pages)
        self.name.textEdited.connect(self._typing.start)
        if self._project.exercise:
            save = button("Save the file to hand in…", self._save_answer, primary=True)
        else:
            save = button("Save the page…", self._save_page, primary=True)
        save.setDefault(True)
        buttons = hbox(self.status, STRETCH, button("Close", self.close), save)
        buttons.setStretch(0, 100)
        self.setLayout(vbox(hbox(label("Name", "muted"), self.name), self.preview, buttons, margin=10))
        self.resize(round(PAGE_SIZE.width() * PREVIEW_SCALE) + 56, round(0.9 * parent.window().height()))
        self._show_pages()

    def _show_pages(self) -> PagedDocument:
        self._project.student = self._document.project.student
        pages, ratio = _pages(self._project, self._figure, self._maps), self.devicePixelRatioF()
        for old in self.preview.findChildren(QLabel):
            old.hide()
            old.deleteLater()
        for page in range(len(pages)):
            picture, shown = QPixmap.fromImage(pages.page_image(page, PREVIEW_SCALE * ratio)), label()
            picture.setDevicePixelRatio(ratio)
            shown.setPixmap(picture)
            self._sheets.addWidget(shown, alignment=Qt.AlignmentFlag.AlignHCenter)
        return pages

    def _save_answer(self) -> None:
        """Saves the project under the student's name, so that a later Save updates the same file."""
        document, preferences = self._document, self._context.preferences
        assert self._project.exercise is not None
        name = (
            f"{self._project.exercise.title or document.name} {document.project.student.strip() or 'answer'}"
        )
        path = ask_save_path(
            self,
            self._context,
            "Hand in",
            name,
            ".nloom",
            "Answer",
            whole_project=True,
            show_error=self.status.setText,
        )
        if path is None:
            return
        try:
            with document.synced_project() as project:
                registry.save(project, path)
                document.mark_saved(path)
        except InputError as error:
            self.status.setText(str(error))
        else:
            add_recent_file(preferences, path)
            self.accept()
            document.notify(f"Saved {path.name}. That is the one file to hand in.")

    def _save_page(self) -> None:
        document = self._document
        name = " ".join(filter(None, [document.name, document.project.student]))
        path = ask_save_path(
            self, self._context, "Save the page", name, ".pdf", "PDF", show_error=self.status.setText
        )
        if path is None:
            return
        try:
            self._show_pages().write_pdf(path)
        except InputError as error:
            self.status.setText(str(error))
        else:
            self.accept()
            document.notify(f"Wrote {path.name}.")
