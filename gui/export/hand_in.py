"""The page to hand in, as a PDF."""

from pathlib import Path

from PySide6.QtCore import QMarginsF
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QPageLayout,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QTextDocument,
)
from PySide6.QtWidgets import QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.atomic import replacing
from neuroloom.engine.logic.sheet import PAGE_WIDTH, sheet_html
from neuroloom.gui.dialogs import ask_where_to_save
from neuroloom.gui.document import Document
from neuroloom.gui.export.figures import render_offscreen
from neuroloom.gui.panel import Context
from neuroloom.gui.theme import LIGHT, theme

MARGIN_MILLIMETRES = 15


def hand_in(context: Context, parent: QWidget) -> None:
    document = context.document
    path = ask_where_to_save(parent, context.preferences, "Export one page", document.name, ".pdf", "PDF")
    if path is None:
        return
    try:
        save_hand_in(document, path)
    except InputError as error:
        document.notify(str(error), "error")
    else:
        document.notify(f"Wrote {path.name}: the circuit, its thresholds and the checked truth table.")


def save_hand_in(document: Document, path: Path) -> None:
    with document.settled() as project, replacing(path) as draft, theme.on_paper():
        _print(sheet_html(project, render_offscreen), draft)


def _print(html: str, path: Path) -> None:
    """Shrinks the content, if need be, to keep to one page."""
    page = QTextDocument()
    page.setHtml(html)
    page.setTextWidth(PAGE_WIDTH + 2 * page.documentMargin())
    writer = QPdfWriter(str(path))
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(*[MARGIN_MILLIMETRES] * 4), QPageLayout.Unit.Millimeter)
    scale = min(writer.width() / page.size().width(), writer.height() / page.size().height())
    paper = QAbstractTextDocumentLayout.PaintContext()
    paper.palette.setColor(QPalette.ColorRole.Text, QColor(LIGHT.text))
    with QPainter(writer) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        painter.scale(scale, scale)
        page.documentLayout().draw(painter, paper)
