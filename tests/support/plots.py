"""Opening a made-up project, and finding things among rendered pixels."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from neuroloom.gui.panels.boundary.panel import BoundaryPanel


def open_project(user, project):
    """Returns the boundary panel."""
    user.document.open(project, name="Made up")
    QApplication.processEvents()
    return user.show_tab(BoundaryPanel)


def pixel_of(plot, x, y):
    return plot.mapFromScene(plot.box.mapViewToScene(QPointF(x, y)))


def around(image, pixel, reach=0):
    """[pixels, RGB] of a square."""
    x, y = pixel.x(), pixel.y()
    return image[y - reach : y + reach + 1, x - reach : x + reach + 1].reshape(-1, 3)


def has_colour(patch, colour, tolerance=45):
    return bool((np.abs(patch - QColor(colour).getRgb()[:3]).max(axis=-1) <= tolerance).any())


def tint_among(rgb, colours):
    """Which of these colours, thinned with white, this is."""
    inks = 255 - np.array([QColor(colour).getRgb()[:3] for colour in colours], float)
    return int((inks @ (255 - rgb) / np.linalg.norm(inks, axis=1)).argmax())
