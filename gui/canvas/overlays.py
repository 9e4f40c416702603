"""Lays over the plain network whatever the user has asked to see: pictures, a row, gradients, a step."""

from dataclasses import replace

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import forward
from neuroloom.engine.data.encoding import format_cell
from neuroloom.engine.insight.slicing import PlotSample
from neuroloom.engine.insight.stepper.page import StepFocus
from neuroloom.engine.model.model import Model
from neuroloom.engine.words import format_number
from neuroloom.gui.canvas.drawing import Scene
from neuroloom.gui.canvas.look import CanvasStyle
from neuroloom.gui.canvas.pictures import THUMBNAIL_RESOLUTION, ActivationMaps
from neuroloom.gui.canvas.tiles import make_weight_images
from neuroloom.gui.state.insight import InspectionState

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
