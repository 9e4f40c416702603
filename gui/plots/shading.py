"""Predictions over a grid, as the colours of an image."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QColor

from neuroloom.engine.arrays import Floats
from neuroloom.gui.theme import theme

Image = NDArray[np.uint8]


def _rgb(colours: list[str] | tuple[str, ...]) -> Floats:
    return np.array([QColor(colour).getRgb() for colour in colours], np.float32)[:, :3]


def class_image(probabilities: Floats) -> Image:
    """[height, width, classes] to RGB: the winning class's colour, stronger where the network is surer."""
    classes = probabilities.shape[2]
    probabilities = np.nan_to_num(probabilities, nan=1 / classes)
    winner, sureness = (
        probabilities.argmax(axis=2),
        (probabilities.max(axis=2) - 1 / classes) / (1 - 1 / classes),
    )
    paper = _rgb([theme.colours.surface])[0]
    inks = _rgb([theme.class_colour(number) for number in range(classes)]) - paper
    strength = 0.13 + 0.22 * sureness.astype(np.float32)
    image: Image = (paper + inks[winner] * strength[..., None]).astype(np.uint8)
    return image


def boundary_segments(probabilities: Floats) -> Floats:
    """[segments, 2, 2]: where the winning class changes, as x and y in pixels, by marching squares."""
    # Logarithms are nearly linear across a pixel even where the probabilities jump.
    probabilities = np.log(np.nan_to_num(probabilities) + 1e-30)
    winner = probabilities.argmax(axis=2)
    corners = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
    top_left = winner[:-1, :-1]
    mixed = np.argwhere(
        (top_left != winner[1:, :-1]) | (top_left != winner[:-1, 1:]) | (top_left != winner[1:, 1:])
    )
    starts = mixed[:, None] + corners
    ends = np.roll(starts, -1, axis=1)
    start_values, end_values = (probabilities[at[..., 0], at[..., 1]] for at in (starts, ends))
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


def ramp_colours(values: Floats, low: float, high: float) -> Image:
    """Values of any shape to RGB, along the theme's ramp."""
    stops = _rgb(theme.colours.ramp)
    shades = np.stack(
        [np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(stops)), ink) for ink in stops.T], axis=1
    )
    levels = np.clip(np.nan_to_num((values - low) / ((high - low) or 1), nan=0.5), 0, 1) * 255
    colours: Image = shades.astype(np.uint8)[levels.astype(np.uint8)]
    return colours
