"""Rich text on numbered A4 pages, to show or to write as a PDF."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSizeF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QImage,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)

from neuroloom.engine.formats.atomic import atomic_write
from neuroloom.gui.theme import LIGHT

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
