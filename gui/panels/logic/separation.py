"""A two-input neuron's separating line among the four corners."""

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPolygonF
from PySide6.QtWidgets import QGraphicsPolygonItem, QSizePolicy

from neuroloom.engine.arrays import Ints
from neuroloom.engine.compute.activations import STEP_TIE
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.check import GOAL_MARKS
from neuroloom.engine.logic.describe import inequality, neuron_numbers
from neuroloom.engine.logic.goal import goal_of
from neuroloom.engine.logic.half_plane import cut_square
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.plots.plotting import Plot
from neuroloom.gui.theme import theme, tint
from neuroloom.gui.widgets import STRETCH, Choice, column, label, row

CORNERS = truth.patterns(2)
SHOWN = (-0.4, 1.4)
MOST_OFFERED = 200


class SeparationPanel(Panel):
    follows = Change.MODEL | Change.LOOKS | Change.SELECTION

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.neuron, self.plot = Choice("Neuron", letters=7), Plot("Separating line")
        self.rule, self.key = label("", "heading", wrap=True), label("", "small", wrap=True)
        self._sides = [QGraphicsPolygonItem(), QGraphicsPolygonItem()]
        self._line, self._corners = pg.PlotCurveItem(antialias=True), pg.ScatterPlotItem(antialias=True)
        self._digits = [pg.TextItem(anchor=(0.5, 0.5)) for _ in CORNERS]
        for area in self._sides:
            area.setPen(Qt.PenStyle.NoPen)
        for digit, corner in zip(self._digits, CORNERS.tolist(), strict=True):
            digit.setPos(*corner)
        for item in (*self._sides, self._line, self._corners, *self._digits):
            self.plot.box.addItem(item, ignoreBounds=True)
        self.neuron.chosen.connect(lambda neuron_id: self.document.select([neuron_id]))
        for part in (self.plot, self.rule, self.key):  # Their contents must not move the splitter.
            part.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        for side in ("bottom", "left"):
            self.plot.name_ticks(side, [(0, "0"), (1, "1")])
        self.plot.show_range(SHOWN, SHOWN)
        layout = row(self.plot, column(self.neuron, self.rule, self.key, STRETCH, margin=6), spacing=0)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)
        self.document.changed.connect(self._come_forward)

    def title(self) -> str:
        return "Separating line"

    def applies(self) -> bool:
        return self.document.is_boolean and bool(self._candidates())

    def _come_forward(self, change: Change) -> None:
        if change & Change.SELECTION and not self.isVisible() and self.document.is_boolean:
            selected, graph = self.document.selection.neurons, self.document.project.network.graph
            if len(selected) == 1 and len(graph.pred[min(selected)]) == 2:
                self.wanted.emit()

    def _candidates(self) -> list[int]:
        """Outputs first."""
        graph = self.document.project.network.graph
        found = [i for i, sources in graph.pred.items() if len(sources) == 2]
        return sorted(found, key=lambda i: (graph.nodes[i]["kind"] != "output", i))

    def refresh(self, change: Change) -> None:
        document = self.document
        network = document.project.network
        if change & Change.THEME:
            self.plot.follow_theme()
            for digit in self._digits:
                digit.setFont(theme.font(bold=True))
        if change != Change.WEIGHTS:
            self._choose(keep=not change & Change.OPENED)
        neuron_id = self.neuron.value
        numbers, threshold = neuron_numbers(network, neuron_id, (document.plan, document.parameters))
        sources, weights = list(numbers), list(numbers.values())
        names = [network.name(i) for i in sources]
        wanted = self._wanted(neuron_id, sources)
        if change != Change.WEIGHTS:
            self.plot.name_axes(*names)
        self._draw(weights, threshold, wanted)
        self.rule.setText(inequality(list(zip(names, weights, strict=True)), threshold))
        is_step = network.neuron(neuron_id).activation == "step"
        side = "It fires on the line and on its blue side." if is_step else "That holds on the blue side."
        self.key.setText(
            side + ("" if wanted is None else " The corners show the goal; wrong ones are ringed.")
        )

    def _choose(self, keep: bool) -> None:
        candidates, selection = self._candidates(), self.document.selection
        touched = selection.neurons | {target for _, target in selection.links}
        chosen = next(
            (i for i in (*touched, self.neuron.value if keep else None) if i in candidates), candidates[0]
        )
        offered = dict.fromkeys([*candidates[:MOST_OFFERED], chosen])
        self.neuron.offer((i, self.document.project.network.name(i)) for i in offered)
        self.neuron.show_value(chosen)

    def _wanted(self, neuron_id: int, sources: list[int]) -> Ints | None:
        """The goal's value at each corner, if this neuron is an output that reads the goal's two inputs."""
        project = self.document.project
        inputs, output = project.encoding.inputs, project.encoding.outputs.get(neuron_id)
        if (
            project.data is None
            or len(project.data.inputs) != 2
            or output is None
            or not inputs.keys() >= set(sources)
        ):
            return None
        goal, names = goal_of(project), tuple(inputs[i].label for i in sources)
        if goal is None or set(names) != set(goal.inputs) or output.target not in goal.outputs:
            return None
        return goal.over(names).values[:, goal.outputs.index(output.target)]

    def _draw(self, weights: list[float], threshold: float, wanted: Ints | None) -> None:
        colours, size = theme.colours, 21 * theme.scale
        for sign, area, colour in zip(
            (-1, 1), self._sides, (colours.negative, colours.positive), strict=True
        ):
            corners, edge = cut_square([sign * w for w in weights], sign * (threshold - STEP_TIE), *SHOWN)
            area.setPolygon(QPolygonF([QPointF(x, y) for x, y in corners]))
            area.setBrush(tint(colour, 0.2))
        self._line.setData([x for x, _ in edge], [y for _, y in edge], pen=pg.mkPen(colours.text, width=2))
        fires = CORNERS @ weights - threshold >= -STEP_TIE
        values = fires.astype(int) if wanted is None else wanted
        looks = {0: (colours.negative, "o"), 1: (colours.positive, "s"), truth.ANY: (colours.faint, "o")}
        spots = []
        for corner, value, does, digit in zip(
            CORNERS.tolist(), values.tolist(), fires, self._digits, strict=True
        ):
            colour, symbol = looks[value]
            spots.append(
                {"pos": corner, "size": size, "symbol": symbol, "brush": colour, "pen": colours.surface}
            )
            if value not in (truth.ANY, does):
                spots.append(
                    {
                        "pos": corner,
                        "size": 1.6 * size,
                        "brush": None,
                        "pen": pg.mkPen(colours.error, width=2),
                    }
                )
            digit.setText(GOAL_MARKS[value], colours.surface)
        self._corners.setData(spots)
