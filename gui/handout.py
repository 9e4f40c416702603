"""A worked step as a file to hand out, with the network's figure at its head."""

import base64
from pathlib import Path

from PySide6.QtCore import QMarginsF, QSizeF
from PySide6.QtGui import QPageLayout, QPageSize, QPdfWriter, QTextDocument

from neuroloom.engine.formats.atomic import replacing, write_text
from neuroloom.engine.insight.walkthrough import Walkthrough, handout_html
from neuroloom.engine.project import Project
from neuroloom.gui import figures

KINDS = {".pdf": "PDF", ".html": "Web page"}
LARGEST_FIGURE = QSizeF(600, 340)
MARGIN_MILLIMETRES = 18


def save_handout(path: Path, walkthrough: Walkthrough, project: Project, title: str) -> None:
    row = walkthrough.row
    figure = figures.network_figure(project, row.plan, row.weights)
    scale = min(
        1, LARGEST_FIGURE.width() / figure.size.width(), LARGEST_FIGURE.height() / figure.size.height()
    )
    size, picture = figure.size * scale, base64.b64encode(figures.encode(figure, ".png")).decode()
    image = (
        f'<img alt="The network" width="{size.width()}" height="{size.height()}" '
        f'src="data:image/png;base64,{picture}">'
    )
    text = handout_html(walkthrough, title, image)
    if path.suffix.lower() == ".html":
        write_text(path, text)
        return
    with replacing(path) as draft:
        _print(text, draft)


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
    document.print_(writer)
