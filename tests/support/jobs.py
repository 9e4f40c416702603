"""Training jobs made straight from a network and arrays, with no table in between."""

import numpy as np

from neuroloom.engine.compute.schedule import make_schedule, read_parameters
from neuroloom.engine.functions.losses import LOSSES, find_loss
from neuroloom.engine.model.model import Examples
from neuroloom.engine.network.builders import build_layered
from neuroloom.engine.project.settings import Settings
from neuroloom.engine.project.training_state import TrainingState
from neuroloom.engine.training import reference
from neuroloom.engine.training.trainer import Trainer, TrainingJob

LOSS_CASES = [*((loss.name, loss.fused_activation or None) for loss in LOSSES), ("mse", "softmax")]
"""Each loss with the outputs that it can take. None is a mixture."""


def dense(sizes, activation="tanh", output_activation="identity", **options):
    inputs, outputs = ([f"{letter}{n}" for n in range(sizes[end])] for letter, end in (("x", 0), ("y", -1)))
    return build_layered(inputs, sizes[1:-1], outputs, activation, output_activation, **options)


def random_examples(network, loss, rows, seed=0, weighted=False):
    """One class for each row, as ±1 for hinge loss, with about a tenth of the cells don't-cares."""
    draws, outputs = np.random.default_rng(seed), len(network.outputs)
    targets = np.eye(outputs)[draws.integers(outputs, size=rows)]
    targets = 2 * targets - 1 if loss == "hinge" else targets
    targets[draws.random(targets.shape) < 0.1] = np.nan
    inputs = draws.normal(size=(rows, len(network.inputs)))
    return Examples(inputs, targets, draws.uniform(0, 2, rows) if weighted else None)


def job_for(network, training, validation=None, loss="mse", **settings):
    """No stopping rule applies but the epoch limit, unless `settings` name one."""
    schedule = make_schedule(network)
    training = Examples(
        *(np.array(part, float).reshape(len(part), -1) for part in training[:2]), *training[2:]
    )
    return TrainingJob(
        schedule,
        read_parameters(network, schedule),
        find_loss(loss, {network.neuron(i).activation for i in network.outputs}),
        Settings(**{"patience": 0, "gradient_tolerance": 0.0} | settings),
        training,
        training.take(slice(0)) if validation is None else Examples(*validation),
    )


def trained(job, batches=10**12):
    trainer = Trainer(job, TrainingState())
    trainer.advance(batches)
    return trainer.state


def stepped(job, batches):
    """The same by the NumPy reference."""
    state = Trainer(job, TrainingState()).state
    for _ in range(batches):
        state = reference.reference_step(job, state)
    return state
