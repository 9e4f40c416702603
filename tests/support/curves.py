"""Checks what a plot has drawn at a point of its data."""

from PySide6.QtWidgets import QApplication

from support.plots import around, has_colour, pixel_of
from support.user import pixels


def has_colour_at(plot, x, y, colour, reach=3):
    QApplication.processEvents()
    return has_colour(around(pixels(plot), pixel_of(plot, x, y), reach), colour, tolerance=70)
