"""Predictions over a grid, as the colours of an image."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QColor, QImage

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.reports.colours import Colours
from neuroloom.gui.widgets.theme import theme

RgbArray = NDArray[np.uint8]
SHADES = 64


def _rgb(colours: list[str] | tuple[str, ...]) -> Floats:
    return np.array([QColor(colour).getRgb() for colour in colours], np.float32)[:, :3]


def reweight_to_threshold(probabilities: Floats, threshold: float | None) -> Floats:
    """Two classes' probabilities, reweighed so that they are equal at the threshold."""
    if threshold is None:
        return probabilities
    later = min(max(threshold, 1e-12), 1 - 1e-12)
    weighed = probabilities * (later, 1 - later)
    shares: Floats = weighed / weighed.sum(axis=-1, keepdims=True)
    return shares


def class_image(probabilities: Floats) -> RgbArray:
    """[height, width, classes] to RGB: the winning class's colour, stronger where the network is surer."""
    even = 1 / probabilities.shape[2]
    winner = probabilities.argmax(axis=2)
    highest = np.take_along_axis(probabilities, winner[..., None], 2)[..., 0]
    return region_image(winner, (highest - even) / (1 - even))


def region_image(classes: Ints, confidence: Floats) -> RgbArray:
    """Sureness runs from 0 to 1."""
    shades = _region_shades(theme.colours)
    levels = (np.fmin(np.fmax(confidence, 0), 1) * (SHADES - 1)).astype(np.intp)
    return shades.take(classes * SHADES + levels, axis=0, mode="wrap")


@cache
def _region_shades(colours: Colours) -> RgbArray:
    """[colours × shades, RGB]"""
    paper, strengths = _rgb([colours.surface]), np.linspace(0.12, 0.33, SHADES)[:, None]
    shades: RgbArray = (paper + (_rgb(colours.classes) - paper)[:, None] * strengths).astype(np.uint8)
    return shades.reshape(-1, 3)


def boundary_segments(probabilities: Floats) -> Floats:
    """[segments, 2, 2]: where the winning class changes, as x and y in pixels, by marching squares."""
    winner = probabilities.argmax(axis=2)
    corners = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
    top_left = winner[:-1, :-1]
    mixed = np.argwhere(
        (top_left != winner[1:, :-1]) | (top_left != winner[:-1, 1:]) | (top_left != winner[1:, 1:])
    )
    starts = mixed[:, None] + corners
    ends = np.roll(starts, -1, axis=1)
    # Logarithms are nearly linear across a pixel even where the probabilities jump.
    start_values = np.log(np.fmax(probabilities[starts[..., 0], starts[..., 1]], 1e-30), dtype=np.float64)
    end_values = np.roll(start_values, -1, axis=1)
    first, second = start_values.argmax(axis=2)[..., None], end_values.argmax(axis=2)[..., None]
    lead, lag = (
        (np.take_along_axis(values, first, 2) - np.take_along_axis(values, second, 2))
        for values in (start_values, end_values)
    )
    crossed = (first != second)[..., 0]
    crossings = starts + (ends - starts) * lead / np.maximum(lead - lag, 1e-300)
    # Where more than two classes meet, each crossing is joined to the middle of its square's.
    count = crossed.sum(axis=1, keepdims=True)
    middles = (crossings * crossed[..., None]).sum(axis=1) / np.maximum(count, 1)
    spokes = crossed & (count > 2)
    across = crossings[crossed & (count == 2)].reshape(-1, 2, 2)
    meeting = np.stack([crossings[spokes], middles[np.nonzero(spokes)[0]]], axis=1)
    segments: Floats = np.concatenate([across, meeting])[..., ::-1] + 0.5
    return segments


def ramp_colours(values: Floats, low: float, high: float, strength: float = 1.0) -> RgbArray:
    """Values of any shape to RGB, along the theme's ramp. Less strength thins it with the paper."""
    levels = np.clip(np.nan_to_num((values - low) / ((high - low) or 1), nan=0.5), 0, 1) * 255
    colours: RgbArray = _ramp_shades(theme.colours, strength).take(levels.astype(np.intp), axis=0)
    return colours


@cache
def _ramp_shades(colours: Colours, strength: float) -> RgbArray:
    paper = _rgb([colours.surface])
    stops = paper + strength * (_rgb(colours.ramp) - paper)
    inks = [np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(stops)), ink) for ink in stops.T]
    return np.stack(inks, axis=1).astype(np.uint8)


def greyscale_colours(shares: Floats) -> RgbArray:
    """Pictures of any shape to RGB: 0 is paper, and 1 is ink."""
    paper, ink = _rgb([theme.colours.surface, theme.colours.text])
    colours: RgbArray = (paper + shares[..., None] * (ink - paper)).astype(np.uint8)
    return colours


def diverging_colours(shares: Floats) -> RgbArray:
    """From −1 to 1, to RGB: blue above zero, and orange below."""
    below, paper, above = _rgb([theme.colours.negative, theme.colours.surface, theme.colours.positive])
    inks = np.where(shares[..., None] < 0, paper - below, above - paper)
    colours: RgbArray = (paper + shares[..., None] * inks).astype(np.uint8)
    return colours


def to_qimage(image: RgbArray) -> QImage:
    height, width, _ = image.shape
    lines = np.ascontiguousarray(image)
    shared = QImage(lines.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return shared.convertToFormat(QImage.Format.Format_RGB32)
