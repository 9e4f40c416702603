"""Paginated A4 printouts: the student's hand-in page and the handout of a worked training step."""

import base64
import dataclasses
from functools import partial
from html import escape
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF, Qt, QTimer
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QImage,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QPixmap,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)
from PySide6.QtWidgets import QDialog, QLabel, QLineEdit, QWidget

from neuroloom.engine import registry
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.files import atomic_write, write_text_atomically
from neuroloom.engine.inspection.stepper.walkthrough import Walkthrough, handout_html
from neuroloom.engine.project.project import Project
from neuroloom.gui.document.document import Document
from neuroloom.gui.export import figures
from neuroloom.gui.export.figures import render_offscreen
from neuroloom.gui.plots.karnaugh import MAX_KARNAUGH_INPUTS, KarnaughMap
from neuroloom.gui.widgets.controls import STRETCH, button, hbox, label, scroll_area, vbox
from neuroloom.gui.widgets.dialogs import add_recent_file, ask_save_path
from neuroloom.gui.widgets.panel import AppContext
from neuroloom.gui.widgets.theme import LIGHT, theme

PAGE_SIZE = QSizeF(794, 1123)
"""A4 in CSS pixels."""
MARGIN, FOOTER_PIXELS = 53, 10


class PagedDocument:
    def __init__(self, html: str, footer: str) -> None:
        self._footer, self._text = footer, QTextDocument()
        self._body = QRectF(MARGIN, MARGIN, PAGE_SIZE.width() - 2 * MARGIN, PAGE_SIZE.height() - 2 * MARGIN)
        self._text.setUseDesignMetrics(True)  # Or letters would be spaced for one scale and drawn at another.
        self._text.setHtml(html)
        self._text.setDocumentMargin(0)
        self._text.setPageSize(self._body.size())
        self._keep_headings_with_their_text()

    def __len__(self) -> int:
        return self._text.pageCount()

    def _keep_headings_with_their_text(self) -> None:
        text, height = self._text, self._body.height()
        for block in map(text.findBlockByNumber, range(text.blockCount())):
            if (look := block.blockFormat()).headingLevel():
                box = text.documentLayout().blockBoundingRect(block)
                if height - box.top() % height < 6 * box.height():
                    look.setPageBreakPolicy(QTextFormat.PageBreakFlag.PageBreak_AlwaysBefore)
                    QTextCursor(block).setBlockFormat(look)

    def _paint(self, painter: QPainter, page: int) -> None:
        body, ink = self._body, QAbstractTextDocumentLayout.PaintContext()
        ink.palette.setColor(QPalette.ColorRole.Text, QColor(LIGHT.text))
        ink.clip = QRectF(0, page * body.height(), body.width(), body.height())
        painter.save()
        painter.translate(body.left(), body.top() - ink.clip.top())
        painter.setClipRect(ink.clip)
        self._text.documentLayout().draw(painter, ink)
        painter.restore()
        font, below = self._text.defaultFont(), QRectF(body.left(), body.bottom() + 12, body.width(), 20)
        font.setPixelSize(FOOTER_PIXELS)
        painter.setFont(font)
        painter.setPen(QColor(LIGHT.muted))
        footer = painter.fontMetrics().elidedText(self._footer, Qt.TextElideMode.ElideRight, 560)
        painter.drawText(below, Qt.AlignmentFlag.AlignLeft, footer)
        painter.drawText(below, Qt.AlignmentFlag.AlignRight, f"Page {page + 1} of {len(self)}")

    def page_image(self, page: int, scale: float) -> QImage:
        """Painted at twice the size and shrunk, which keeps a large figure's lines smooth."""
        image = QImage((PAGE_SIZE * 2 * scale).toSize(), QImage.Format.Format_RGB32)
        image.fill(QColor(LIGHT.surface))
        with QPainter(image) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.scale(2 * scale, 2 * scale)
            self._paint(painter, page)
        return image.scaledToWidth(image.width() // 2, Qt.TransformationMode.SmoothTransformation)

    def write_pdf(self, path: Path) -> None:
        buffer = QBuffer()  # Writing to a file itself, Qt would not report a full disk.
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        writer = QPdfWriter(buffer)
        writer.setCreator("Neuroloom")
        writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
        writer.setPageMargins(QMarginsF())
        with QPainter(writer) as painter:
            painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
            painter.scale(writer.width() / PAGE_SIZE.width(), writer.width() / PAGE_SIZE.width())
            for page in range(len(self)):
                if page:
                    writer.newPage()
                self._paint(painter, page)
        with atomic_write(path) as draft:
            draft.write_bytes(buffer.data().data())


HANDOUT_FORMATS = {".pdf": "PDF", ".html": "Web page"}
LARGEST_FIGURE = QSize(600, 340)


def save_handout(path: Path, walkthrough: Walkthrough, project: Project, title: str) -> None:
    text = handout_html(walkthrough, title, partial(_image, walkthrough, project))
    if path.suffix.lower() == ".html":
        write_text_atomically(path, text)
    else:
        PagedDocument(text, title).write_pdf(path)


def _image(walkthrough: Walkthrough, project: Project) -> str:
    with theme.print_colours():
        figure = figures.network_figure(project, walkthrough.row.plan, walkthrough.row.weights)
        picture = base64.b64encode(figures.encode_figure(figure, ".png")).decode()
    size = figure.size.scaled(figure.size.boundedTo(LARGEST_FIGURE), Qt.AspectRatioMode.KeepAspectRatio)
    return (
        f'<img alt="The network" width="{size.width()}" height="{size.height()}" '
        f'src="data:image/png;base64,{picture}">'
    )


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
    from neuroloom.engine.exercises import hand_in

    check = hand_in.circuit_check(project)
    if check is None or check.tabulation is None or not 2 <= len(check.inputs) <= MAX_KARNAUGH_INPUTS:
        return ""
    outputs = (check.goal or check.tabulation).outputs
    if len(outputs) > MOST_MAPS:
        return ""
    cells = []
    for output in outputs:
        shown = KarnaughMap()
        shown.set_output(check, output, with_loops=with_loops)
        image = hand_in.image_html(shown.to_png(), output, MAP_HEIGHT)
        cells.append(f'<td width="50%" valign="top">{image}<p>{escape(shown.formula or output)}</p></td>')
    rows = "".join(f"<tr>{''.join(cells[start : start + 2])}</tr>" for start in range(0, len(cells), 2))
    note = "" if check.goal is None else "<p>Of the goal. Any cell that the network gets wrong is red.</p>"
    return f'{note}<table width="100%">{rows}</table>'


def _snapshot(document: Document) -> tuple[Project, str, str]:
    """The project as it stands, which training may go on to change, its figure and its maps."""
    from neuroloom.engine.exercises import hand_in

    with document.synced_project() as project, theme.print_colours():
        copy = dataclasses.replace(project, network=project.network.copy())
        maps = _maps_html(copy, with_loops=not document.exercise_restriction())
        return copy, hand_in.figure_html(copy, render_offscreen), maps


def _pages(project: Project, figure: str, maps: str) -> PagedDocument:
    from neuroloom.engine.exercises import hand_in

    footer = " · ".join(filter(None, [project.student, hand_in.hand_in_title(project)]))
    return PagedDocument(hand_in.page_html(project, figure, maps), footer)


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
