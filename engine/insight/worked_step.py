"""One step of training with everything in between kept. The engine's own passes give every number."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute import passes
from neuroloom.engine.compute.plan import Plan
from neuroloom.engine.data.dataset import Part
from neuroloom.engine.errors import InputError
from neuroloom.engine.model import make_model
from neuroloom.engine.project import Project
from neuroloom.engine.training import descent, session
from neuroloom.engine.training.job import Job, JobMaker
from neuroloom.engine.training.problems import project_loss
from neuroloom.engine.training.state import TrainingState
from neuroloom.engine.training.trainer import Trainer

MOST_ROWS, MOST_CELLS = 20_000, 5_000_000
"""For a batch: the training rows to shuffle, and those rows × neurons."""
NUDGE = 1e-5


class Check(NamedTuple):
    """A gradient found without the chain rule, as (above − below) / (2·nudge)."""

    nudge: float
    above: float
    below: float
    slope: float
    agrees: bool


class WorkedStep:
    @np.errstate(all="ignore")
    def __init__(self, job: Job, state: TrainingState) -> None:
        """The step that a trainer would take next from this state."""
        self.job, self.before = job, Trainer(job, state).state
        plan, settings, parameters = job.plan, job.settings, job.parameters
        self.rows = descent.next_rows(job, self.before)
        self.inputs, self.targets = job.training.inputs[self.rows], job.training.targets[self.rows]
        self.keep = descent.next_dropout(job, self.before, len(self.rows))
        self.signals = passes.forward(plan, parameters, self.inputs, self.keep)
        self.loss = passes.loss_value(plan, self.signals, job.loss, self.targets)
        self.loss_gradient = passes.backward(
            plan, parameters, self.signals, job.loss, self.targets, self.keep
        )
        self.gradient = self.loss_gradient + passes.penalty_gradient(
            plan, parameters, settings.l1, settings.l2
        )
        self.after = descent.step(job, self.before)

    def _alone(self, place: int) -> tuple[passes.Signals, Floats]:
        return passes.Signals(*(part[[place]] for part in self.signals)), self.targets[[place]]

    def row_loss(self, place: int) -> float:
        """`place` counts within the batch."""
        signals, targets = self._alone(place)
        return passes.loss_value(self.job.plan, signals, self.job.loss, targets)

    def deltas(self, place: int) -> Floats:
        """∂ℓ/∂z of each slot for one row. That is the gradient of its bias, since ∂z/∂b = 1."""
        job, (signals, targets) = self.job, self._alone(place)
        gradient = passes.backward(job.plan, job.parameters, signals, job.loss, targets, self.keep[[place]])
        return np.pad(gradient[len(job.plan.links) :], (job.plan.input_count, 0))

    def cost(self, parameters: Floats) -> float:
        """The batch's loss with the penalty, by a forward pass alone. Dropout's mask stays as it is."""
        plan, settings = self.job.plan, self.job.settings
        signals = passes.forward(plan, parameters, self.inputs, self.keep)
        penalty = passes.penalty(plan, parameters, settings.l1, settings.l2)
        return passes.loss_value(plan, signals, self.job.loss, self.targets) + penalty

    @np.errstate(all="ignore")
    def check(self, index: int) -> Check:
        parameters = self.job.parameters
        change = np.where(np.arange(len(parameters)) == index, NUDGE, 0)
        above, below = self.cost(parameters + change), self.cost(parameters - change)
        slope = (above - below) / (2 * NUDGE)
        rounding = 1e-14 * max(1, abs(above)) / NUDGE
        agrees = bool(np.isclose(slope, self.gradient[index], rtol=1e-5, atol=rounding))
        return Check(NUDGE, above, below, slope, agrees)


def step_for_batch(project: Project, plan: Plan) -> tuple[WorkedStep, Ints]:
    """The very next batch of training, and its rows in the table."""
    assert project.data is not None
    rows = project.data.rows(Part.TRAINING)
    if len(rows) > (most := min(MOST_ROWS, MOST_CELLS // max(1, len(plan.neuron_ids)))):
        raise InputError(
            f"A batch can be worked through with up to {most:,} training rows, and there are {len(rows):,}. "
            "Choose one row instead."
        )
    step = WorkedStep(session.make_job(project, plan), project.training)
    return step, rows[step.rows]


def step_for_row(project: Project, plan: Plan, row: int) -> WorkedStep:
    """As if this row of the table were the next batch, all by itself."""
    model, loss = make_model(project.network, session.training_encoding(project), plan), project_loss(project)
    assert project.data is not None and loss is not None
    parts = np.full_like(project.data.parts, Part.UNUSED)
    parts[row] = Part.TRAINING
    job = JobMaker().make(model, replace(project.data, parts=parts), loss, project.settings)
    return WorkedStep(job, project.training.at_epoch_start())


def take_row_step(project: Project, step: WorkedStep) -> None:
    """Keeps the update. One row out of turn is no part of an epoch, so the run's place stays."""
    after = step.after
    assert after.parameters is not None and after.moments is not None
    if not (np.isfinite(after.parameters).all() and np.isfinite(after.moments).all()):
        raise InputError("This step would make the weights infinite. Try a lower learning rate.")
    state = project.training.without_best()
    state = replace(state, parameters=after.parameters, moments=after.moments, updates=after.updates)
    session.store(project, step.job.plan, state)
