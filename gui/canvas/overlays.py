"""Overlays on the network (activation maps, one row's values, gradients), and the bar that toggles them."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QSizePolicy, QToolButton

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import forward
from neuroloom.engine.data.encoding import format_cell
from neuroloom.engine.formatting import format_count, format_number
from neuroloom.engine.inspection.slices import PlotSample
from neuroloom.engine.inspection.stepper.notation import StepFocus
from neuroloom.engine.model.model import Model
from neuroloom.engine.project.problems import is_circuit
from neuroloom.gui.canvas.edges import MAX_DETAILED_EDGES
from neuroloom.gui.canvas.scene import CanvasStyle, Scene
from neuroloom.gui.canvas.thumbnails import THUMBNAIL_RESOLUTION, ActivationMaps, make_weight_images
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.inspection import InspectionState
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import ElidedLabel, hbox
from neuroloom.gui.widgets.panel import AppContext, Panel
from neuroloom.gui.widgets.theme import theme

DECADES = 3
"""An edge whose gradient is this many powers of ten below the largest is drawn faintest."""


@np.errstate(all="ignore")
def apply_overlays(look: CanvasStyle, drawing: Scene, insight: InspectionState, model: Model) -> CanvasStyle:
    look = replace(look, weight_images=make_weight_images(insight, model))
    if insight.step_highlight is not None and insight.hovered_row is None:
        return _with_focus(look, drawing, insight.step_highlight)
    if probed := insight.active_sample:
        look = _with_row(look, drawing, model, probed)
    elif insight.shows_activation_maps:
        pictures = ActivationMaps(model, insight.slice, drawing.class_indices, THUMBNAIL_RESOLUTION)
        look = replace(look, activation_maps=pictures, warnings=insight.unhealthy_neurons())
    if insight.shows_gradients and (gradient := insight.gradient()) is not None:
        look = _with_gradient(look, drawing, gradient)
    return look


def _with_focus(look: CanvasStyle, drawing: Scene, focus: StepFocus) -> CanvasStyle:
    return replace(
        look,
        circuit_outputs=None,
        neuron_values=focus.outputs,
        highlighted_slots=focus.slots,
        highlighted_edges=focus.edges if len(focus.edges) else None,
        edge_values=focus.edge_values if len(focus.edges) else None,
        annotations=focus.remarks,
    )


def _with_row(look: CanvasStyle, drawing: Scene, model: Model, row: PlotSample) -> CanvasStyle:
    """Each edge is as bold as the w·a that it carries."""
    outputs = np.nan_to_num(forward(model.schedule, model.parameters, row.inputs).outputs[0])
    carried = np.nan_to_num(look.parameters[: len(drawing.edge_slots)] * outputs[drawing.edge_slots[:, 0]])
    strengths = np.abs(carried) / (np.abs(carried).max(initial=0) or 1)
    cells = {
        slot: format_cell(model.sources[name], float(row.cells[name][0]))
        for slot, feature in enumerate(model.features)
        if feature.is_scaled and feature.label == (name := feature.terms[0].column)
    }
    return replace(
        look, circuit_outputs=None, neuron_values=outputs, edge_strengths=strengths, annotations=cells
    )


def _with_gradient(look: CanvasStyle, drawing: Scene, gradient: Floats) -> CanvasStyle:
    sizes = np.abs(gradient[: len(drawing.edge_slots)])
    strengths = np.nan_to_num(np.clip(1 + np.log10(sizes / sizes.max(initial=0)) / DECADES, 0, 1))
    prefix = "mean size " if len(drawing.plan.generations) <= 3 else ""
    means = [
        (float(drawing.curves[edges, 1, 0].mean()), prefix + format_number(float(sizes[edges].mean()), 2))
        for edges in (generation.weights for generation in drawing.plan.generations)
        if edges.stop > edges.start
    ]
    return replace(look, edge_values=gradient, edge_strengths=strengths**2, layer_captions=means)


class OverlayBar(Panel):
    observed_changes = Change.MODEL | Change.INSPECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.inspection, self.status = context.inspection, ElidedLabel("small")
        self._switches = [context.commands.button(name) for name in ("pictures", "gradients")]
        self.clear_button = QToolButton()
        self.clear_button.setAccessibleName("Stop probing this row")
        self.clear_button.setToolTip(self.clear_button.accessibleName())
        self.clear_button.clicked.connect(lambda: self.inspection.inspect_row(None))
        for name, short in (("pictures", "Pictures"), ("gradients", "Gradients")):
            context.commands.action(name).setIconText(short)
        line = hbox(*self._switches, self.clear_button, self.status, spacing=3)
        line.setStretchFactor(self.status, 1)
        self.setLayout(line)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def commands(self) -> list[Command]:
        insight = self.inspection

        def why_not() -> str:
            return "" if self.document.bound_model else "This needs data, and a network bound to it."

        return [
            Command(
                "pictures",
                "Neuron pictures",
                "View",
                lambda: insight.set_activation_maps_visible(not insight.shows_activation_maps),
                20,
                icon="image-filter-tilt-shift",
                tip="Show what each neuron puts out over the plotted axes",
                disabled_reason=why_not,
                is_checked=lambda: insight.shows_activation_maps,
            ),
            Command(
                "gradients",
                "Colour edges by gradient",
                "View",
                lambda: insight.set_gradients_visible(not insight.shows_gradients),
                20,
                icon="gradient-horizontal",
                tip="Colour edges by ∂L/∂w: blue above zero, orange below, and faint where it vanishes",
                disabled_reason=why_not,
                is_checked=lambda: insight.shows_gradients,
            ),
        ]

    def refresh(self, change: Change) -> None:
        model = self.document.bound_model
        if change != Change.WEIGHTS:
            is_logic = self.document.is_boolean and is_circuit(self.document.project.network)
            for switch in self._switches:
                switch.setVisible(model is not None and (switch.isChecked() or not is_logic))
            self.clear_button.setVisible(model is not None and self.inspection.inspected_row is not None)
        if change & Change.THEME:
            self.clear_button.setIcon(theme.icon("close"))
        text = self._describe(model) if model else ""
        if text != self.status.full_text:
            self.status.set_text(text)

    def _describe(self, model: Model) -> str:
        insight = self.inspection
        if insight.step_highlight is not None and insight.hovered_row is None:
            return (
                ""
                if insight.step_highlight.edge_values is None
                else "The edges in play show their gradients."
            )
        if probed := insight.active_sample:
            head, is_scaled = insight.target_index, any(feature.is_scaled for feature in model.features)
            truth, answer = probed.describe_row(0, model, head, model.predict(probed.cells)[head][0])
            return f"{truth}; predicted {answer}." + " Neurons show scaled values." * is_scaled
        if insight.shows_gradients:
            rows = format_count(len(insight.training_rows), "row")
            settings = self.document.project.settings
            penalty = " with the penalty" if settings.l1 or settings.l2 else ""
            return f"∂L/∂w{penalty}, over {rows}, on a log scale. Above each layer, its mean size."
        if insight.shows_activation_maps:
            return "Point at a neuron to see its picture large."
        edges = len(model.schedule.links)
        return f"The strong paths among {edges:,} edges." if edges > MAX_DETAILED_EDGES else ""
