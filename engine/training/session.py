"""From a project to a trainer, and its results back into the project."""

import time
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from neuroloom.engine.compute.plan import Schedule, write_parameters
from neuroloom.engine.data.encoding import Encoding
from neuroloom.engine.errors import InputError
from neuroloom.engine.model.model import Model, make_model
from neuroloom.engine.project.binding import with_class_coding
from neuroloom.engine.project.problems import find_problems, project_loss
from neuroloom.engine.project.project import Project, WeightSnapshot
from neuroloom.engine.project.state import TrainingState
from neuroloom.engine.training.job import JobCache, TrainingJob
from neuroloom.engine.training.trainer import BatchUpdate, Trainer

CHUNK_SECONDS = 0.1


def training_encoding(project: Project) -> Encoding:
    """The encoding that training leaves, which says whether outputs aim at ±1 or at 0 and 1."""
    return with_class_coding(project, project.network.outputs)


def training_model(project: Project, schedule: Schedule | None = None) -> Model:
    """The model as training sees it, and will leave it."""
    encoding = training_encoding(project)
    model = make_model(project.network, encoding, schedule)
    # Hinge loss needs targets of ±1 even for outputs that cannot be negative.
    heads = (
        replace(head, target=structs.replace(head.target, signed=True))
        if head.target.name in encoding.targets and encoding.targets[head.target.name].signed
        else head
        for head in model.heads
    )
    return replace(model, heads=tuple(heads))


def make_job(project: Project, schedule: Schedule | None = None) -> TrainingJob:
    """Raises the first problem that blocks training."""
    for problem in find_problems(project):
        if problem.is_blocking:
            raise InputError(problem.message, problem.neurons)
    dataset, loss = project.data, project_loss(project)
    assert dataset is not None and loss is not None
    return JobCache().get_job(training_model(project, schedule), dataset, loss, project.settings)


def train_project(
    project: Project,
    progress: Callable[[TrainingState], None] | None = None,
    on_update: Callable[[BatchUpdate], None] | None = None,
) -> float:
    """Trains until a stopping rule applies. Returns the seconds that the loop took.

    `on_update` hears of every update, which is slower and leaves the result as it is.
    """
    job = make_job(project)
    trainer, batches, seconds = Trainer(job, project.training), 1, 0.0
    trainer.advance(0)  # Loads the compiled kernel, which is not part of the loop's time.
    while not trainer.state.stop:
        start = time.perf_counter()
        if on_update is None:
            trainer.advance(batches)
        elif update := trainer.step():
            on_update(update)
        stretch = time.perf_counter() - start
        seconds += stretch
        # Long stretches are fast, and short ones let progress show and Ctrl+C work.
        batches *= 4 if stretch < CHUNK_SECONDS / 4 and not on_update else 1
        if progress:
            progress(trainer.state)
    store_result(project, job.schedule, trainer.state)
    return seconds


def store_result(project: Project, schedule: Schedule, state: TrainingState) -> None:
    """Writes a trainer's weights and progress into the project that it started from."""
    assert state.parameters is not None
    network = project.network
    start = project.start_weights or WeightSnapshot({}, {}, project.weights_matter)
    # Parts that were added since training began have their start now.
    if not (
        all(map(start.edges.__contains__, schedule.links)) and start.biases.keys() >= set(schedule.neuron_ids)
    ):
        edges = {(source, target): edge["weight"] for source, target, edge in network.graph.edges(data=True)}
        biases = {neuron_id: node["bias"] for neuron_id, node in network.graph.nodes(data=True)}
        project.start_weights = WeightSnapshot(edges | start.edges, biases | start.biases, start.mattered)
    write_parameters(network, schedule, state.parameters)
    project.encoding, project.weights_matter = training_encoding(project), True
    project.training = replace(state, parameters=None)  # The graph is the truth for resting weights.
