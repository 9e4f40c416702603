"""A tidy drawing: a column per generation, ordered to keep crossings few."""

from statistics import fmean

from neuroloom.engine.network.generations import generations
from neuroloom.engine.network.graph import Network

COLUMN_GAP = 170.0
ROW_GAP = 64.0
SWEEPS = 2
WIDEST_OPEN_LAYER = 32
"""The canvas folds a layer with more neurons into one block."""
BLOCK_HEIGHT = 420.0


def row_gap(size: int) -> float:
    """The distance between the neurons of a layer: wide ones stand closer."""
    return ROW_GAP if size <= 6 else 50.0


def tidy(network: Network) -> None:
    """Moves every neuron. Inputs and outputs keep their stored order."""
    graph = network.graph
    last_outputs = [i for i in network.outputs if not graph.succ[i]]
    at_the_end = set(last_outputs)
    inner = [[i for i in group if i not in at_the_end] for group in generations(network)[1:]]
    columns = [column for column in (network.inputs, *inner, last_outputs) if column]
    # Circuits need room for the weights and thresholds written beside each neuron.
    has_steps = "step" in network.values("activation")
    spread = 1.75 if has_steps else 1
    shown = [
        len(c) * row_gap(len(c)) * spread if len(c) <= WIDEST_OPEN_LAYER else BLOCK_HEIGHT for c in columns
    ]
    tallest = max(shown, default=0)
    height: dict[int, float] = {}

    def stack(column: list[int]) -> None:
        # Short columns spread out beside tall ones, which keeps their names legible when zoomed out.
        gap = max(row_gap(len(column)) * spread, round(min(tallest / (len(column) + 1), tallest / 6)))
        height.update({i: (row - (len(column) - 1) / 2) * gap for row, i in enumerate(column)})

    def mean_neighbour_height(neuron_id: int) -> float:
        neighbours = [*graph.pred[neuron_id], *graph.succ[neuron_id]]
        return round(fmean(height[i] for i in neighbours), 6) if neighbours else height[neuron_id]

    for column in columns:
        stack(column)
    for _ in range(SWEEPS):
        for column in inner:
            column.sort(key=mean_neighbour_height)
            stack(column)
    # Tall columns move apart, or their edges would be nearly vertical.
    column_gap = max(COLUMN_GAP, round(tallest * 1.25 / max(len(columns) - 1, 2), -1))
    for number, column in enumerate(columns):
        for neuron_id in column:
            network.update(neuron_id, x=number * column_gap, y=height[neuron_id])
