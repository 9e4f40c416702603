"""The report as a PDF: its blocks flow down A4 pages, as text and vectors."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QByteArray, QMarginsF, QRectF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QFont,
    QPageLayout,
    QPageSize,
    QPainter,
    QPalette,
    QPdfWriter,
    QTextDocument,
)
from PySide6.QtSvg import QSvgRenderer

from neuroloom.engine.project.project import Project
from neuroloom.engine.reports.colours import LIGHT
from neuroloom.engine.reports.report import STYLE, WIDTH, ReportSection, report_sections, report_title
from neuroloom.gui.export.figures import ensure_application

MARGIN_MILLIMETRES = 18
TALLEST_PICTURE = 400
GAP, HEADING_GAP, FOOTER = 6, 14, 26


class Flowable(NamedTuple):
    height: float
    paint: Callable[[QPainter], None]
    keep_with_next: bool


def write(project: Project, path: Path) -> None:
    blocks = report_sections(project)
    ensure_application()
    buffer = QBuffer()  # Writing to a file itself, Qt would not report a full disk.
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(report_title(project))
    writer.setCreator("Neuroloom")
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(*[MARGIN_MILLIMETRES] * 4), QPageLayout.Unit.Millimeter)
    scale = writer.width() / WIDTH
    room = writer.height() / scale - FOOTER
    pages = _paginated([_picture(one) if one.kind == "svg" else _text(one) for one in blocks], room)
    with QPainter(writer) as painter:
        painter.scale(scale, scale)
        for number, page in enumerate(pages, 1):
            if number > 1:
                writer.newPage()
            for top, piece in page:
                painter.save()
                painter.setClipRect(QRectF(-2, 0, WIDTH + 4, room))
                painter.translate(0, top)
                piece.paint(painter)
                painter.restore()
            painter.setFont(_font(11))
            painter.setPen(QColor(LIGHT.muted))
            corner = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom
            painter.drawText(QRectF(0, room, WIDTH, FOOTER), corner, f"{number} of {len(pages)}")
    path.write_bytes(buffer.data().data())


def _paginated(pieces: list[Flowable], room: float) -> list[list[tuple[float, Flowable]]]:
    """Each page's pieces with their tops. One that is taller than a page runs on over the next."""
    pages: list[list[tuple[float, Flowable]]] = [[]]
    top = 0.0
    for number, piece in enumerate(pieces):
        needed = piece.height + (
            GAP + min(pieces[number + 1].height, room / 2) if piece.keep_with_next else 0
        )
        follows = bool(number) and pieces[number - 1].keep_with_next and piece.height > room / 2
        if top + needed > room and not follows:
            pages.append([])
            top = 0.0
        pages[-1].append((top, piece))
        while top + piece.height > room:
            top -= room
            pages.append([(top, piece)])
        top += piece.height + GAP
    return pages


def _font(pixels: int) -> QFont:
    font = QFont()
    font.setPixelSize(pixels)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return font


def _text(block: ReportSection) -> Flowable:
    document, paper = QTextDocument(), QAbstractTextDocumentLayout.PaintContext()
    document.setDefaultFont(_font(13))
    document.setDefaultStyleSheet(STYLE)
    document.setDocumentMargin(0)
    # Qt would break an option's line after its hyphens.
    document.setHtml(re.sub(r"(?<= )--[a-z0-9-]+", r"<nobr>\g<0></nobr>", block.markup))
    document.setTextWidth(WIDTH)
    paper.palette.setColor(QPalette.ColorRole.Text, QColor(LIGHT.text))
    above = HEADING_GAP if block.markup.startswith("<h2") else 0

    def paint(painter: QPainter) -> None:
        painter.translate(0, above)
        document.documentLayout().draw(painter, paper)

    return Flowable(above + document.size().height(), paint, block.kind == "lead-in")


def _picture(block: ReportSection) -> Flowable:
    renderer = QSvgRenderer(QByteArray(block.markup.encode(errors="replace")))
    size = renderer.viewBoxF().size()
    size *= min(1, WIDTH / size.width(), TALLEST_PICTURE / size.height())
    area = QRectF((WIDTH - size.width()) / 2, 0, size.width(), size.height())
    return Flowable(size.height(), lambda painter: renderer.render(painter, area), keep_with_next=False)
