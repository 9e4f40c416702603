"""Paginated A4 printouts: the student's hand-in page and the handout of a worked training step."""

import dataclasses
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QLineEdit, QWidget

from neuroloom.engine import registry
from neuroloom.engine.exercises import hand_in
from neuroloom.engine.formats.files import atomic_write, write_text_atomically
from neuroloom.engine.inspection.stepper.walkthrough import Walkthrough
from neuroloom.engine.project.project import Project
from neuroloom.engine.reports.handout import handout_html
from neuroloom.gui.document.document import Document
from neuroloom.gui.export.figures import encode_figure, network_figure
from neuroloom.gui.export.offscreen import render_offscreen
from neuroloom.gui.export.pages import PAGE_SIZE, PagedDocument
from neuroloom.gui.plots.karnaugh import MAX_KARNAUGH_INPUTS, KarnaughMap
from neuroloom.gui.widgets.controls import button, hbox, label, scroll_area, vbox
from neuroloom.gui.widgets.dialogs import add_recent_file, save_file
from neuroloom.gui.widgets.panel import AppContext
from neuroloom.gui.widgets.theme import theme

HANDOUT_FORMATS = {".pdf": "PDF", ".html": "Web page"}
PREVIEW_SCALE = 0.9
TYPING_MILLISECONDS = 250
MAX_NAME_LENGTH = 100
MAX_MAPS = 4


def save_handout(path: Path, walkthrough: Walkthrough, project: Project, title: str) -> None:
    """Writes a worked step as a web page or a PDF, as the extension says."""

    def draw_png() -> bytes:
        with theme.print_colours():
            figure = network_figure(project, walkthrough.row.schedule, walkthrough.row.weights)
            return encode_figure(figure, ".png")

    html = handout_html(walkthrough, title, draw_png)
    if path.suffix.lower() == ".html":
        write_text_atomically(path, html)
    else:
        _save_pdf(PagedDocument(html, title), path)


def save_hand_in(document: Document, path: Path) -> None:
    """Writes the page to hand in as a PDF."""
    _save_pdf(_hand_in_pages(*_snapshot(document)), path)


def _save_pdf(pages: PagedDocument, path: Path) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(pages.to_pdf())


def student_name_field(document: Document) -> QLineEdit:
    """Returns a field that edits the student's name in the project."""
    field = QLineEdit(document.project.student, placeholderText="Your name", maxLength=MAX_NAME_LENGTH)
    field.setAccessibleName("Your name")

    def write(name: str) -> None:
        with document.edit("Type the name", "student", cosmetic=True) as project:
            project.student = name

    field.textEdited.connect(write)
    return field


def _karnaugh_maps(project: Project, *, with_loops: bool) -> list[hand_in.MapImage]:
    """Draws a Karnaugh map for each output, if the project is a small enough circuit."""
    check = hand_in.circuit_check(project)
    if check is None or check.tabulation is None or not 2 <= len(check.inputs) <= MAX_KARNAUGH_INPUTS:
        return []
    outputs, images = (check.goal or check.tabulation).outputs, []
    for output in outputs if len(outputs) <= MAX_MAPS else ():
        widget = KarnaughMap()
        widget.set_output(check, output, with_loops=with_loops)
        images.append(hand_in.MapImage(output, widget.to_png(), widget.formula))
    return images


def _snapshot(document: Document) -> tuple[Project, bytes, list[hand_in.MapImage]]:
    """Returns a copy of the project that training cannot change, with its drawing and its Karnaugh maps."""
    with document.synced_project() as project, theme.print_colours():
        copy = dataclasses.replace(project, network=project.network.copy())
        maps = _karnaugh_maps(copy, with_loops=not document.exercise_restriction())
        return copy, render_offscreen(copy, "png"), maps


def _hand_in_pages(project: Project, figure: bytes, maps: list[hand_in.MapImage]) -> PagedDocument:
    footer = " · ".join(filter(None, [project.student, hand_in.hand_in_title(project)]))
    return PagedDocument(hand_in.hand_in_html(project, figure, maps), footer)


class HandInDialog(QDialog):
    """Previews the page to hand in, and saves it, or for an exercise the project itself."""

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
        buttons = hbox(self.status, button("Close", self.close), save, stretch=self.status)
        self.setLayout(vbox(hbox(label("Name", "muted"), self.name), self.preview, buttons, margin=10))
        self.resize(round(PAGE_SIZE.width() * PREVIEW_SCALE) + 56, round(0.9 * parent.window().height()))
        self._show_pages()

    def _show_pages(self) -> PagedDocument:
        self._project.student = self._document.project.student
        pages, ratio = _hand_in_pages(self._project, self._figure, self._maps), self.devicePixelRatioF()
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
        title, student = self._project.exercise.title, document.project.student.strip()
        name = f"{title or document.name} {student or 'answer'}"

        def write(path: Path) -> None:
            with document.synced_project() as project:
                registry.save(project, path)
                document.mark_saved(path)

        save = partial(save_file, whole_project=True, show_error=self.status.setText)
        if path := save(self, self._context, "Hand in", name, ".nloom", "Answer", write):
            add_recent_file(preferences, path)
            self.accept()
            document.notify(f"Saved {path.name}. That is the one file to hand in.")

    def _save_page(self) -> None:
        document = self._document
        name = " ".join(filter(None, [document.name, document.project.student]))

        def write(path: Path) -> None:
            _save_pdf(self._show_pages(), path)

        save = partial(save_file, show_error=self.status.setText)
        if path := save(self, self._context, "Save the page", name, ".pdf", "PDF", write):
            self.accept()
            document.notify(f"Wrote {path.name}.")
