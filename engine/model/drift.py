"""A model that has learned a trend over its dates carries it on, and it will be used on later days."""

from collections.abc import Iterator

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import evaluate
from neuroloom.engine.data.encoding import ColumnArrays, Term
from neuroloom.engine.data.matching import take_rows
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_number

MAX_TREND_ROWS = 1000
MIN_TREND = 0.05
"""As a share of the answers' standard deviation."""


def trend_warnings(model: Model, cells: ColumnArrays) -> Iterator[str]:
    """A warning for each date whose trend would move the answers for these rows within a year."""
    dates = {(Term(name),) for name, source in model.sources.items() if source.type == "date"}
    if not dates:
        return
    rows = len(next(iter(cells.values())))
    inputs = model.encode(take_rows(cells, np.arange(0, rows, rows // MAX_TREND_ROWS + 1)))
    now = _answers(model, inputs)
    for place, feature in enumerate(model.features):
        if feature.terms not in dates:
            continue
        later = inputs.copy()
        later[:, place] += 365 / feature.scale
        moves = np.abs(_answers(model, later) - now).mean(axis=0)
        if len(clear := moves[moves > MIN_TREND * now.std(axis=0)]):
            move = float(clear.max())
            amount = (
                f"{format_number(100 * move, 2)} points" if model.is_classifier else format_number(move, 2)
            )
            yield (
                f"The answers drift with the calendar: a year later, they move by {amount} on average. "
                f"Unless that trend is real, delete the input “{feature.label}” and train again."
            )


def _answers(model: Model, inputs: Floats) -> Floats:
    outputs = evaluate(model.schedule, model.parameters, inputs)
    return np.hstack([head.decode(outputs) for head in model.heads])
