"""Which rows lie close together: a yardstick for a model that needs no training."""

import numpy as np

from neuroloom.engine.arrays import Floats, Ints

NEIGHBOURS = 5
MOST_ROWS = 1000
"""Every pair of rows is compared, so longer tables are sampled."""


def sample(rows: int) -> Ints:
    return np.random.default_rng(0).permutation(rows)[:MOST_ROWS]


def z_scores(values: Floats) -> Floats:
    """Each column at mean 0 and deviation 1; all 0 where it is constant or overflows."""
    with np.errstate(all="ignore"):
        scores: Floats = (values - values.mean(axis=0)) / values.std(axis=0)
    return np.nan_to_num(scores, posinf=0, neginf=0)


def nearest_rows(inputs: Floats) -> Ints:
    """For each of more than `NEIGHBOURS` rows, the closest others: [rows, NEIGHBOURS]."""
    points = z_scores(inputs)
    distances = (points**2).sum(axis=1) - 2 * points @ points.T  # Squared, less a constant for each row.
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
