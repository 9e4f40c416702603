"""Redraws the gallery's pictures, from the real window: `python tools/make_thumbnails.py`."""

import os
import tempfile
from pathlib import Path

from PySide6.QtCore import QRectF, QSettings, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neuroloom.engine.editing.inputs import set_degree
from neuroloom.engine.training import least_squares, session, setup
from neuroloom.gui.examples import lessons
from neuroloom.gui.figures import network_figure, picture
from neuroloom.gui.panels.boundary import BoundaryPanel
from neuroloom.gui.panels.gallery import THUMBNAIL
from neuroloom.gui.panels.logic.separation import SeparationPanel
from neuroloom.gui.panels.loss import LossPanel
from neuroloom.gui.theme import theme
from neuroloom.gui.window import Window

SIZE = THUMBNAIL * 3
PLOT_SCALE = 2
"""A plot is laid out at this many times the thumbnail's size, which keeps its points visible."""
SETTLE_MILLISECONDS = 500


def overfit(project):
    set_degree(project, 9)
    least_squares.solve(project)


def train_online(project):
    setup.change_settings(project, batch_size=1)
    session.train(project)


PLOTS = {
    1: (SeparationPanel, session.train),
    5: (BoundaryPanel, session.train),
    6: (BoundaryPanel, session.train),
    7: (BoundaryPanel, overfit),
    8: (LossPanel, session.train),
    9: (BoundaryPanel, session.train),
    11: (BoundaryPanel, train_online),
    13: (BoundaryPanel, session.train),
    14: (BoundaryPanel, session.train),
    16: (BoundaryPanel, session.train),
}
"""The panel to show, and what to do first. Any other lesson shows its network."""


def plot_picture(window, kind):
    panel = window.panel(kind)
    panel.wanted.emit()
    QTest.qWait(SETTLE_MILLISECONDS)
    plot = panel.plot
    for side in ("left", "bottom"):
        plot.item.hideAxis(side)
    plot.setFixedSize(THUMBNAIL * PLOT_SCALE)
    QTest.qWait(SETTLE_MILLISECONDS)
    image = blank()
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        area = plot.box.sceneBoundingRect()
        plot.scene().render(
            painter, QRectF(image.rect()), area, Qt.AspectRatioMode.KeepAspectRatioByExpanding
        )
    return image


def network_picture(document):
    drawing = picture(network_figure(document.project, document.plan, document.parameters, False))
    drawing = drawing.scaled(
        SIZE * 0.96, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    )
    image = blank()
    with QPainter(image) as painter:
        painter.drawImage(image.rect().center() - drawing.rect().center(), drawing)
    return image


def blank():
    image = QImage(SIZE, QImage.Format.Format_RGB32)
    image.fill(QColor(theme.colours.surface))
    return image


def draw(window, lesson):
    project = lesson.make()
    kind, prepare = PLOTS.get(lesson.number, (None, None))
    if prepare:
        prepare(project)
    window.document.open(project)
    image = plot_picture(window, kind) if kind else network_picture(window.document)
    image.save(str(lesson.thumbnail), quality=0)  # For PNG, the strongest compression.


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    theme.apply("light")
    with tempfile.TemporaryDirectory() as folder:
        window = Window(QSettings(str(Path(folder) / "window.ini"), QSettings.Format.IniFormat))
        window.show()
        for lesson in lessons():
            draw(window, lesson)
        window.close()
