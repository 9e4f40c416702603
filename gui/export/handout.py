"""A worked step as a file to hand out, with the network's figure at its head."""

import base64
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMarginsF, QSize, QSizeF, Qt
from PySide6.QtGui import QPageLayout, QPageSize, QPdfWriter, QTextCursor, QTextDocument, QTextFormat

from neuroloom.engine.formats.atomic import replacing, write_text
from neuroloom.engine.insight.walkthrough import Walkthrough, handout_html
from neuroloom.engine.project import Project
from neuroloom.gui.export import figures
from neuroloom.gui.theme import theme

KINDS = {".pdf": "PDF", ".html": "Web page"}
LARGEST_FIGURE = QSize(600, 340)
MARGIN_MILLIMETRES = 18


def save_handout(path: Path, walkthrough: Walkthrough, project: Project, title: str) -> None:
    text = handout_html(walkthrough, title, partial(_image, walkthrough, project))
    if path.suffix.lower() == ".html":
        write_text(path, text)
        return
    with replacing(path) as draft:
        _print(text, draft)


def _image(walkthrough: Walkthrough, project: Project) -> str:
    with theme.on_paper():
        figure = figures.network_figure(project, walkthrough.row.plan, walkthrough.row.weights)
        picture = base64.b64encode(figures.encode(figure, ".png")).decode()
    size = figure.size.scaled(figure.size.boundedTo(LARGEST_FIGURE), Qt.AspectRatioMode.KeepAspectRatio)
    return (
        f'<img alt="The network" width="{size.width()}" height="{size.height()}" '
        f'src="data:image/png;base64,{picture}">'
    )


def _print(text: str, path: Path) -> None:
    writer = QPdfWriter(str(path))
    writer.setCreator("Neuroloom")
    writer.setResolution(figures.DOTS_PER_INCH)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(1, 1, 1, 1) * MARGIN_MILLIMETRES, QPageLayout.Unit.Millimeter)
    document = QTextDocument()
    document.documentLayout().setPaintDevice(writer)
    font = document.defaultFont()
    font.setPointSize(10)
    document.setDefaultFont(font)
    document.setHtml(text)
    document.setPageSize(QSizeF(writer.width(), writer.height()))
    _keep_headings_with_their_text(document)
    document.print_(writer)


def _keep_headings_with_their_text(document: QTextDocument) -> None:
    height = document.pageSize().height()
    for block in map(document.findBlockByNumber, range(document.blockCount())):
        box, look = document.documentLayout().blockBoundingRect(block), block.blockFormat()
        if look.headingLevel() and height - box.top() % height < 4 * box.height():
            look.setPageBreakPolicy(QTextFormat.PageBreakFlag.PageBreak_AlwaysBefore)
            QTextCursor(block).setBlockFormat(look)
