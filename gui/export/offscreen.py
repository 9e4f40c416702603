"""The engine's `Renderer`: paints the formats that need Qt, with or without a window."""

import os
import sys
from functools import cache

from PySide6.QtWidgets import QApplication

from neuroloom.engine.compute.schedule import make_schedule, read_parameters
from neuroloom.engine.project.project import Project
from neuroloom.gui.export.figures import encode_figure, network_figure
from neuroloom.gui.export.pages import PagedDocument


def render_offscreen(project: Project, format_name: str) -> bytes:
    """Returns the network's drawing as "svg", "pdf" or "png", or the "report" as a PDF."""
    _ensure_application()
    if format_name == "report":
        from neuroloom.engine.reports.report import report_html, report_title

        return PagedDocument(report_html(project), report_title(project)).to_pdf()
    schedule = make_schedule(project.network)
    figure = network_figure(project, schedule, read_parameters(project.network, schedule))
    return encode_figure(figure, f".{format_name}")


@cache
def _ensure_application() -> object:
    """Returns the `QApplication`, which the cache keeps alive. Qt lays text out only while there is one."""
    if running := QApplication.instance():
        return running
    if sys.platform == "linux":
        # Elsewhere the usual platform needs no display, and the offscreen one finds no fonts.
        os.environ.update(QT_QPA_PLATFORM="offscreen", QT_QPA_PLATFORMTHEME="")
    return QApplication(["neuroloom"])
