"""Where a network without a table says 1: its regions and lines in the plane, or its planes in a cube."""

import math

import numpy as np
from PySide6.QtWidgets import QSizePolicy

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.logic.describe import format_inequality
from neuroloom.engine.logic.half_plane import Hyperplane, plot_bounds
from neuroloom.engine.logic.spaces import NeuronResponse, NeuronSpace, goal_at_corners, neuron_spaces
from neuroloom.engine.words import format_number
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.boundary.neuron_lines import DecisionLines
from neuroloom.gui.panels.boundary.plane_plot import SeparationPlot
from neuroloom.gui.panels.late import LazyPanel
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import STRETCH, ComboBox, hbox, label, vbox

MOST_OFFERED = 200
LIVE_WORK, RESTING_WORK = 30_000, 400_000
"""Pixels × neurons."""
WIDEST_WITH_CORNERS = 3.5
ZOOMS = (1 / 1024, 1.0)


class SeparationPanel(LazyPanel):
    observed_changes = Change.MODEL | Change.APPEARANCE | Change.SELECTION | Change.INSPECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._chosen: NeuronSpace | None = None
        self._wanted: Ints | None = None
        self._listed: tuple[object, list[NeuronSpace]] = None, []
        self._frame: tuple[Floats, Floats] | None = None
        self._zoom = 1.0
        self.document.changed.connect(self._come_forward)

    def build(self) -> None:
        self.neuron_choice, self.plot = ComboBox("Neuron", min_chars=7), SeparationPlot()
        self.lines = DecisionLines(self.document, self.plot)
        self.rule, self.caption = label("", "heading", wrap=True), label("", "small", wrap=True)
        self.neuron_choice.value_chosen.connect(self._pick)
        self.plot.point_clicked.connect(self._probe)
        self.plot.zoomed.connect(self._zoom_by)
        self.plot.view_changed.connect(self._redraw)
        for part in (self.plot, self.rule, self.caption):  # Their contents must not move the splitter.
            part.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = hbox(
            self.plot, vbox(self.neuron_choice, self.rule, self.caption, STRETCH, margin=6), spacing=0
        )
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)

    def title(self) -> str:
        return (
            "Separating plane" if all(len(one.axes) == 3 for one in self._spaces[:1]) else "Separating line"
        )

    def is_applicable(self) -> bool:
        return self.document.is_boolean and bool(self._spaces)

    @property
    def _spaces(self) -> list[NeuronSpace]:
        if self._listed[0] is not self.document.plan:
            self._listed = self.document.plan, neuron_spaces(self.document.project.network)
        return self._listed[1]

    def _come_forward(self, change: Change) -> None:
        if change == Change.SELECTION and not self.isVisible() and self.document.is_boolean:
            selected = self.document.selection.neurons
            if any(selected == {one.neuron_id} and one.is_direct for one in self._spaces):
                self.show_requested.emit()

    def _pick(self, space: NeuronSpace) -> None:
        self._chosen = space
        self.document.select([space.neuron_id] if space.is_direct else [])
        self.refresh(Change.APPEARANCE)

    def _probe(self, point: Floats) -> None:
        if self._shows_inputs and (self.document.project.data is None or not (point % 1).any()):
            self.document.set_input_values(
                self.document.input_values
                | dict(zip(self.neuron_choice.value.axes, point.tolist(), strict=True))
            )

    def _zoom_by(self, factor: float) -> None:
        self._zoom = min(max(self._zoom * factor, ZOOMS[0]), ZOOMS[1])
        self._redraw()

    def _redraw(self) -> None:
        if self.isVisible() and self.neuron_choice.value in self._spaces:
            self._draw()

    @property
    def _shows_inputs(self) -> bool:
        plan = self.document.plan
        return all(plan.slot_of[i] < plan.input_count for i in self.neuron_choice.value.axes)

    def refresh(self, change: Change) -> None:
        if change & Change.THEME:
            self.plot.apply_theme()
        if change & Change.OPENED:
            self._chosen, self._zoom = None, 1.0
        if change & (Change.EDIT | Change.SELECTION):
            self._choose()
            self._wanted = goal_at_corners(self.document.project, self.neuron_choice.value)
        self._draw()

    def _choose(self) -> None:
        """A selected neuron gets a view of its own, unless it is already seen in the network's plane."""
        spaces, selection, name = self._spaces, self.document.selection, self.document.project.network.name
        usual = self._chosen if self._chosen in spaces else spaces[0]
        touched = selection.neurons | {target for _, target in selection.links}
        chosen = next((one for one in spaces if one.is_direct and one.neuron_id in touched), usual)
        is_in_plane = len(usual.axes) == 2 and (chosen.axes == usual.axes or len(chosen.axes) == 3)
        if is_in_plane and not usual.is_direct:
            chosen = usual
        offered = dict.fromkeys([*spaces[:MOST_OFFERED], chosen])
        self.neuron_choice.set_options(
            (one, name(one.neuron_id) + ("" if one.is_direct else ", whole network")) for one in offered
        )
        self.neuron_choice.set_value(chosen)

    def _draw(self) -> None:
        document, plot, space = self.document, self.plot, self.neuron_choice.value
        network = document.project.network
        answers = NeuronResponse(network, (document.plan, document.parameters), document.model, space)
        lines, names = answers.lines(), [network.name(i) for i in space.axes]
        point = document.forward_input_values().outputs[0, [document.plan.slot_of[i] for i in space.axes]]
        point = np.clip(np.nan_to_num(point), -1e9, 1e9)
        if len(space.axes) == 3:
            plot.show_cube(answers, names)
            has_corners = True
        else:
            low, high = self._framed(answers, lines, point)
            work = LIVE_WORK if self.context.runner.is_training else RESTING_WORK
            neurons = 4 if space.is_direct else len(document.plan.neuron_ids)
            plot.show_plane(answers, names, (low, high), max(24, math.isqrt(work // neurons)))
            has_corners = self._wanted is not None or (high - low).max() <= WIDEST_WITH_CORNERS
        self.lines.set_lines([] if plot.is_cube else lines)
        plot.show_corners(answers if has_corners else None, self._wanted)
        plot.show_point(point)
        self._explain(answers, lines, names)

    def _framed(
        self, answers: NeuronResponse, lines: list[Hyperplane], point: Floats
    ) -> tuple[Floats, Floats]:
        """With a goal, only its corners matter. While a line is dragged, the frame keeps still."""
        if self._frame is None or not self.lines.drag:
            is_real = self.document.project.data is None and self._shows_inputs
            low, high = plot_bounds(lines if is_real else [], answers.corners())
            middle, half = (low + high) / 2, (high - low) / 2 / self._zoom
            reach = np.maximum(np.abs(point - middle) - half, 0) * 1.2
            self._frame = middle - half - reach * (point < middle), middle + half + reach * (point > middle)
        return self._frame

    def _explain(self, answers: NeuronResponse, lines: list[Hyperplane], names: list[str]) -> None:
        space, is_cube = answers.space, self.plot.is_cube
        name, rule = self.document.project.network.name(space.neuron_id), ""
        if space.is_direct and lines:
            terms = list(zip(names, lines[0].weights.tolist(), strict=True))
            rule = format_inequality(terms, lines[0].level - lines[0].bias)
        self.rule.setText(rule)
        self.rule.setVisible(bool(rule))
        says = "fires" if answers.activation.is_threshold else f"reaches {format_number(answers.threshold)}"
        sentences = [
            f"Blue where {name} {says}." if self._wanted is None or not is_cube else "",
            "" if self._wanted is None else "The corners show the goal; wrong ones are ringed.",
            "Drag to turn the cube."
            if is_cube
            else "Drag a line, or its handles."
            if self.lines.segments
            else "",
        ]
        self.caption.setText(" ".join(filter(None, sentences)))
        self.plot.figure_caption = " ".join([rule and f"{rule}.", *sentences[:-1]]).strip()
