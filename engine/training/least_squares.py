"""The exact answer for a network without hidden neurons, which gradient descent only approaches."""

import math
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import mean_loss
from neuroloom.engine.errors import InputError
from neuroloom.engine.project.problems import project_loss
from neuroloom.engine.project.project import Project
from neuroloom.engine.training import session
from neuroloom.engine.training.job import TrainingJob


def why_no_least_squares(project: Project) -> str:
    """Why the project cannot be solved exactly; empty if it can."""
    network = project.network
    if network.of_kind("hidden") or any(network.graph.succ[i] for i in network.outputs):
        return "Only a network without hidden neurons can be solved exactly."
    if any(network.neuron(i).activation != "identity" for i in network.outputs):
        return "Solving exactly needs identity outputs, as regression has."
    loss = project_loss(project)
    if loss is None or not loss.square_factor:
        return "Solving exactly needs squared error (mse) as the loss."
    return "An L1 penalty has no exact solution. Set it to 0, or train." if project.settings.l1 else ""


def solve_least_squares(project: Project) -> None:
    """Sets the weights that minimise squared error plus the L2 penalty. Frozen values stay."""
    if reason := why_no_least_squares(project):
        raise InputError(reason)
    job = session.make_job(project)
    parameters = job.parameters.copy()
    with threadpool_limits(limits=1):
        for position, neuron_id in enumerate(project.network.outputs):
            places, values = _solve_output(job, position, neuron_id)
            parameters[places] = values
    losses = [
        mean_loss(job.schedule, parameters, job.loss, *rows) if len(rows.inputs) else math.nan
        for rows in (job.training, job.validation)
    ]
    state = project.training.without_arrays()
    earlier = state.history.points[state.history.points[:, 0] < state.epoch]
    history = replace(state.history, points=earlier).extended(np.array([[state.epoch, *losses]]))
    session.store_result(project, job.schedule, replace(state, parameters=parameters, history=history))


def _solve_output(job: TrainingJob, position: int, neuron_id: int) -> tuple[Ints, Floats]:
    """Where one output's free parameters are, and their best values."""
    plan, (inputs, targets, row_weights) = job.schedule, job.training
    incoming = {
        index: plan.slot_of[source]
        for index, (source, target) in enumerate(plan.links)
        if target == neuron_id
    }
    places = np.array([*incoming, plan.bias_index(neuron_id)])
    known = ~np.isnan(targets[:, position])
    design = np.column_stack([inputs[:, list(incoming.values())][known], np.ones(known.sum())])
    free = plan.trainable[places]
    wanted = targets[known, position] - design[:, ~free] @ job.parameters[places[~free]]
    if row_weights is not None:
        roots = np.sqrt(row_weights[known])
        design, wanted = design * roots[:, np.newaxis], wanted * roots
    if job.settings.l2:
        # The penalty is the squared error of extra rows, one for each weight, that all ask for 0.
        per_square = job.loss.square_factor / job.loss.divisor(*targets.shape)
        penalty = math.sqrt(job.settings.l2 / 2 / per_square) * np.eye(len(incoming), len(places))
        design, wanted = np.vstack([design, penalty]), np.concatenate([wanted, np.zeros(len(incoming))])
    design = design[:, free]
    if not np.isfinite(design).all():
        raise InputError("Some inputs are too large to work with. Scale them, or use lower powers.")
    # Columns of equal size keep a small one from being mistaken for rounding error.
    sizes = np.abs(design).max(axis=0, initial=0)
    sizes[sizes == 0] = 1
    return places[free], np.linalg.lstsq(design / sizes, wanted)[0] / sizes
