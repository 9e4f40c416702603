"""Where a two-input neuron fires, within a square."""

from collections.abc import Sequence

Point = tuple[float, float]


def cut_square(
    weights: Sequence[float], threshold: float, low: float, high: float
) -> tuple[list[Point], list[Point]]:
    """The polygon where w·x ≥ τ, and the ends of its stretch along the line w·x = τ."""
    square = [(low, low), (high, low), (high, high), (low, high)]
    excess = [weights[0] * x + weights[1] * y - threshold for x, y in square]
    polygon, line = [], []
    for n in range(len(square)):
        (x0, y0), (x1, y1), before, after = square[n - 1], square[n], excess[n - 1], excess[n]
        if (before >= 0) != (after >= 0):
            share = before / (before - after)
            line.append((x0 + share * (x1 - x0), y0 + share * (y1 - y0)))
            polygon.append(line[-1])
        if after >= 0:
            polygon.append(square[n])
    return polygon, line
