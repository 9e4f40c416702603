"""Putting a network that was made elsewhere into a project, as an edit that can be undone."""

from dataclasses import replace

from neuroloom.engine.compute.plan import make_plan, read_parameters
from neuroloom.engine.network.graph import Network, Patch
from neuroloom.engine.network.weights import randomise
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.state import TrainingState
from neuroloom.engine.training import session


def take_network(project: Project, other: Network) -> None:
    """Makes the project's network equal to another, ids included."""
    graph = project.network.graph
    project.network.apply(
        Patch(dict.fromkeys(graph) | other.neurons(), dict.fromkeys(graph.edges) | other.edges())
    )


def install(project: Project, trained: Network, state: TrainingState | None = None) -> None:
    """For a network that fits the project's encoding. Reset then leads to random weights."""
    take_network(project, trained)
    randomise(project.network, project.settings.seed)
    project.start_weights, project.weights_matter = None, False
    plan = make_plan(trained)
    session.store(project, plan, replace(state or TrainingState(), parameters=read_parameters(trained, plan)))
    project.network.apply(Patch({**trained.neurons()}))  # A new weight would have cost a gate its name.
