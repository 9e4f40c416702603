"""Why this row? Shapley values over the columns that the model reads.

A column's contribution is how far the prediction moves when its cell takes the place of a background
row's, averaged over the background rows and over the orders in which the columns could do so.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import ColumnArrays, Target
from neuroloom.engine.data.matching import match_columns, take_rows
from neuroloom.engine.errors import InputError
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import quoted

MAX_EXACT_COLUMNS = 8
"""Up to this many columns every subset is tried. Beyond it, orders are drawn."""
BACKGROUND_ROWS = (8, 100)
CANDIDATE_ROWS = 5000
MIXED_ROWS = 8000
"""About how many mixed rows are predicted for one explanation, once orders are drawn."""
SHAPLEY_WORK = 4 * 10**8
"""Mixed rows × parameters: large models get fewer background rows."""
CHUNK_CELLS = 1 << 21


class Explanation(NamedTuple):
    """`base` and the contributions add up to `prediction`."""

    label: str
    """What is explained: the target, or `p(class)`."""
    base: float
    contributions: dict[str, float]
    prediction: float


def find_head(model: Model, target: str | None) -> int:
    """The place of the named target, or of the first."""
    names = [head.target.name for head in model.heads]
    if target is not None and target not in names:
        raise InputError(f"The model has no target “{target}”. It predicts {quoted(names)}.")
    return 0 if target is None else names.index(target)


def output_label(target: Target, code: int) -> str:
    return f"p({target.classes[code]})" if target.classes else target.name


def background_rows(model: Model, trained_on: Dataset | None, most: int) -> ColumnArrays:
    """Some training rows. A model without its table has each number's fill, and each class in turn."""
    if trained_on is not None:
        rows = np.random.default_rng(0).permutation(trained_on.rows(Subset.TRAINING))[:most]
        return take_rows(match_columns(model.sources.values(), trained_on.table)[0], rows)
    size = min(most, math.lcm(*(len(source.classes) or 1 for source in model.sources.values())))
    return {
        name: np.arange(size) % len(source.classes) if source.classes else np.full(size, source.fill)
        for name, source in model.sources.items()
    }


def _most_typical(predicted: Floats, rows: Ints) -> int:
    return int(rows[np.abs(predicted[rows] - predicted[rows].mean(axis=0)).sum(axis=1).argmin()])


class ShapleyExplainer:
    """Gives a row the same explanation whichever rows it comes with."""

    def __init__(self, model: Model, trained_on: Dataset | None, head: int = 0) -> None:
        self.model, self.head, self._width = model, head, len(model.sources)
        cells = background_rows(model, trained_on, CANDIDATE_ROWS)
        predicted = self._predict(cells)
        size = int(np.clip(SHAPLEY_WORK // (2 * self._width * len(model.parameters)), *BACKGROUND_ROWS))
        # Evenly through the range of answers, so that few rows have nearly the mean of all.
        order = np.lexsort((predicted[:, -1], predicted.argmax(axis=1)))
        self._size = min(size, len(order))
        chosen = np.array([_most_typical(predicted, rows) for rows in np.array_split(order, self._size)])
        self._background, self._bases = take_rows(cells, chosen), predicted[chosen].mean(axis=0)

    @property
    def is_exact(self) -> bool:
        return self._width <= MAX_EXACT_COLUMNS

    def explain(self, row: ColumnArrays) -> Explanation:
        """Of the target, the later of two classes' probability, or else the predicted class's."""
        target, [predicted] = self.model.heads[self.head].target, self._predict(row)
        code = 1 if len(target.classes) == 2 else int(predicted.argmax())
        with np.errstate(all="ignore"):
            shares = self._over_subsets(row, code) if self.is_exact else self._over_orders(row, code)
        contributions = dict(zip(self.model.sources, (shares + 0.0).tolist(), strict=True))
        return Explanation(
            output_label(target, code), float(self._bases[code]), contributions, float(predicted[code])
        )

    def header(self) -> list[str]:
        """A column that is itself called base or prediction keeps its place under a longer name."""
        ends = ("base", "prediction")
        return [ends[0], *(f"{n} (column)" if n in ends else n for n in self.model.sources), ends[1]]

    def rows(self, cells: ColumnArrays) -> Iterator[list[float]]:
        """The numbers under `header`, for each row."""
        for row in range(len(next(iter(cells.values())))):
            _, base, contributions, prediction = self.explain(take_rows(cells, slice(row, row + 1)))
            yield [base, *contributions.values(), prediction]

    def _predict(self, cells: ColumnArrays) -> Floats:
        return self.model.predict(cells)[self.head]

    def _mixed(self, row: ColumnArrays, code: int, own: Bools, others: Ints) -> Floats:
        """[others, mixes]: the answers for background rows with the row's cells wherever `own` says.

        `own` is [columns, 1 or others, mixes].
        """
        cells = {
            name: np.where(mask, row[name][0], values[others, None]).ravel()
            for (name, values), mask in zip(self._background.items(), own, strict=True)
        }
        return self._predict(cells)[:, code].reshape(len(others), -1)

    def _over_subsets(self, row: ColumnArrays, code: int) -> Floats:
        width, subsets = self._width, np.arange(2**self._width)
        own = (subsets >> np.arange(width)[:, None]) & 1 == 1
        worth = self._mixed(row, code, own[:, None], np.arange(self._size)).mean(axis=0)
        weights = 1 / (width * np.array([math.comb(width - 1, size) for size in range(width)]))
        shares = []
        for column, has in enumerate(own):
            gains = worth[subsets[~has] | 1 << column] - worth[~has]
            shares.append(gains @ weights[own.sum(axis=0)[~has]])
        return np.array(shares)

    @cached_property
    def _turns(self) -> Ints:
        """[walks, columns]: when each column is swapped in. Each order is also walked backwards."""
        repeats = max(1, MIXED_ROWS // (2 * self._size * self._width))
        ordered = np.tile(np.arange(self._width), (repeats * self._size, 1))
        turns = np.random.default_rng(0).permuted(ordered, axis=1)
        return np.concatenate([turns, self._width - 1 - turns])

    def _over_orders(self, row: ColumnArrays, code: int) -> Floats:
        total, step = np.zeros(self._width), max(1, CHUNK_CELLS // self._width**2)
        for start in range(0, len(self._turns), step):
            turns = self._turns[start : start + step]
            own = turns.T[:, :, None] < np.arange(self._width + 1)
            path = self._mixed(row, code, own, (start + np.arange(len(turns))) % self._size)
            total += np.take_along_axis(np.diff(path), turns, axis=1).sum(axis=0)
        return total / len(self._turns)
