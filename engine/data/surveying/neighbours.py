"""Which rows lie close together: a yardstick for a model that needs no training."""

from collections.abc import Sequence

import numpy as np

from neuroloom.engine.arrays import Floats, Ints

N_NEIGHBOURS = 5
MAX_NEIGHBOUR_ROWS = 1000
"""Every pair of rows is compared, so longer tables are sampled."""
DUPLICATE_STEPS = 100
"""Numbers count as the same when they round to the same hundredth of their column's deviation."""


def sample_rows(rows: int) -> Ints:
    return np.random.default_rng(0).permutation(rows)[:MAX_NEIGHBOUR_ROWS]


def z_scores(values: Floats) -> Floats:
    """Each column at mean 0 and deviation 1; all 0 where it is constant or overflows."""
    with np.errstate(all="ignore"):
        scores: Floats = (values - values.mean(axis=0)) / values.std(axis=0)
    return np.nan_to_num(scores, posinf=0, neginf=0)


def pairwise_distances(inputs: Floats) -> Floats:
    """[rows, rows]: squared, less a constant for each row, and infinite from a row to itself."""
    points = z_scores(inputs)
    squares: Floats = (points**2).sum(axis=1) - 2 * points @ points.T
    np.fill_diagonal(squares, np.inf)
    return squares


def nearest_neighbours(inputs: Floats) -> Ints:
    """For each of more than `N_NEIGHBOURS` rows, the closest others: [rows, NEIGHBOURS]."""
    return np.argpartition(pairwise_distances(inputs), N_NEIGHBOURS - 1, axis=1)[:, :N_NEIGHBOURS]


def row_hashes(columns: Sequence[Floats | Ints]) -> Ints:
    """A number for each row, which twins share: rows with all but the same cell in each of the columns."""
    marks = np.zeros(len(columns[0]), np.int64)
    factors = np.random.default_rng(0).integers(2**62, size=len(columns)) * 2 + 1
    for values, factor in zip(columns, factors, strict=True):
        if values.dtype.kind == "f":
            known, steps = ~np.isnan(values), np.full(len(values), 2**40)
            if known.any():
                steps[known] = np.rint(z_scores(np.asarray(values[known], float)) * DUPLICATE_STEPS)
            values = steps
        marks += values * factor  # Overflow wraps round, as a hash wants.
    return marks
