"""Whether float32 is enough for a model, found by trying it."""

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.activations import ACTIVATIONS
from neuroloom.engine.data.encoding import Cells, feature_values
from neuroloom.engine.data.fitting import unscaled
from neuroloom.engine.data.matching import match, take
from neuroloom.engine.errors import InputError
from neuroloom.engine.model import Model
from neuroloom.engine.project import Project

TOLERANCE = 1e-5
"""As a share of the largest output."""
MARGIN = 4
"""Another runtime rounds differently, and meets other rows."""
TRIAL_ROWS = 1000


def needs_float64(project: Project, model: Model) -> bool:
    # No trial can show that a sum never lands within rounding of a threshold.
    if model.plan.has_steps:
        return True
    cells = _trial_cells(project, model)
    with np.errstate(all="ignore"):
        single = {name: _rounded(values) for name, values in cells.items()}
        same = {name: values.astype(cells[name].dtype) for name, values in single.items()}
        exact = np.hstack(model.predict(same))
        error = np.abs(_predict_in_float32(model, single) - exact).max()
    return not error * MARGIN <= TOLERANCE * np.abs(exact).max()


def _rounded(values: Floats) -> Floats:
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def _predict_in_float32(model: Model, cells: Cells) -> Floats:
    plan, parameters = model.plan, model.parameters.astype(np.float32)
    features = model.features
    raw = np.column_stack([feature_values(unscaled(feature), model.sources, cells) for feature in features])
    # The export takes each center off in two parts, so that step loses nothing.
    inputs = (raw - [feature.center for feature in features]) / [feature.scale for feature in features]
    values = np.zeros((len(inputs), len(plan.neuron_ids)), np.float32)
    values[:, : plan.input_count] = inputs
    for generation in plan.generations:
        weights, biases = generation.matrix(parameters), parameters[generation.biases]
        values[:, generation.slots] = values[:, generation.sources] @ weights.T + biases
        for name, slots in generation.activations:
            apply = _rough_sigmoid if name == "sigmoid" else ACTIVATIONS[name].apply
            values[:, slots] = apply(values[:, slots])
    return np.hstack([head.read(values[:, plan.outputs]) for head in model.heads])


def _rough_sigmoid(z: Floats) -> Floats:
    """Like ONNX Runtime's, whose error does not shrink with the value."""
    return 0.5 + 0.5 * np.tanh(z / 2)


def _trial_cells(project: Project, model: Model) -> Cells:
    """Rows of the project's table, or else rows that are drawn to suit the encoding."""
    draws = np.random.default_rng(0)
    if project.data is not None and (rows := project.data.table.rows):
        try:
            cells, _ = match(model.sources.values(), project.data.table)
            return take(cells, draws.permutation(rows)[:TRIAL_ROWS])
        except InputError:
            pass  # The network is not bound to this table.
    spreads = {
        term.column: abs(feature.scale * term.divisor)
        for feature in model.features
        for term in feature.terms
        if feature.terms == (replace(term, function="value", power=1),)
    }
    return {
        name: draws.integers(-1, len(source.classes), TRIAL_ROWS)
        if source.type == "category"
        else draws.normal(source.fill, spreads.get(name, 1.0), TRIAL_ROWS)
        for name, source in model.sources.items()
    }
