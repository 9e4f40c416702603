"""The plane of the first two principal components: the flat view of a wide table that loses least."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.encoding import ColumnArrays, Source

MIN_PCA_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class PcaPlane:
    """It lies in the columns' own values, so every point of it is a row that the table could hold."""

    sources: tuple[Source, ...]
    mean: Floats
    spread: Floats
    components: Floats
    """[2, columns], of length 1 in the standardised columns."""
    explained_variance_ratio: Floats
    """The share of all variance along each direction."""

    def transform(self, cells: ColumnArrays) -> Floats:
        """Where rows fall on the plane, [rows, 2]."""
        scores: Floats = (_matrix(self.sources, cells) - self.mean) / self.spread @ self.components.T
        return scores

    def inverse_transform(self, scores: Floats) -> ColumnArrays:
        values = scores @ self.components * self.spread + self.mean
        return {source.name: column for source, column in zip(self.sources, values.T, strict=True)}


def numeric_sources(sources: Iterable[Source]) -> tuple[Source, ...]:
    return tuple(source for source in sources if source.type != "category")


def fit_pca(sources: tuple[Source, ...], cells: ColumnArrays) -> PcaPlane:
    """Columns are standardised first, or the one with the largest unit would decide."""
    values = _matrix(sources, cells)
    mean, spread = values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    # A row of zeros changes nothing, but gives even a single row two directions.
    centred = np.r_[(values - mean) / spread, np.zeros((1, len(sources)))]
    _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    directions = directions[:2]
    signs = np.sign(directions[[0, 1], np.abs(directions).argmax(axis=1)])
    return PcaPlane(
        sources, mean, spread, directions * signs[:, None], lengths[:2] ** 2 / ((lengths**2).sum() or 1)
    )


def _matrix(sources: tuple[Source, ...], cells: ColumnArrays) -> Floats:
    return np.column_stack([np.nan_to_num(cells[source.name], nan=source.fill) for source in sources])


def first_component(values: Floats, near: Floats | None = None, rounds: int = 20) -> Floats:
    """Each row's place along the direction in which the rows vary most, by power iteration.

    Starting from places that it should be `near` fixes the sign, and keeps a moving picture from flipping.
    """
    centred = values - values.mean(axis=0)
    centred /= np.abs(centred).max(initial=0) or 1
    places = np.random.default_rng(0).normal(size=len(values)) if near is None else near
    for _ in range(rounds):
        direction = places @ centred
        places = centred @ (direction / (np.linalg.norm(direction) or 1))
    return places
