"""A worked step as a file to hand out, with the network's figure at its head."""

import base64
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt

from neuroloom.engine.formats.atomic import write_text_atomically
from neuroloom.engine.insight.stepper.walkthrough import Walkthrough, handout_html
from neuroloom.engine.project.project import Project
from neuroloom.gui.export import figures
from neuroloom.gui.export.pages import PagedDocument
from neuroloom.gui.theme import theme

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
