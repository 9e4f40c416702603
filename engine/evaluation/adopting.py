"""Putting a network that was made elsewhere into a project, as an edit that can be undone."""

from dataclasses import replace

from neuroloom.engine.compute.plan import make_schedule, read_parameters
from neuroloom.engine.network.graph import Network, NetworkPatch
from neuroloom.engine.network.weights import init_weights
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.state import TrainingState
from neuroloom.engine.training import session


def replace_network(project: Project, other: Network) -> None:
    """Makes the project's network equal to another, ids included."""
    graph = project.network.graph
    project.network.apply(
        NetworkPatch(dict.fromkeys(graph) | other.neurons(), dict.fromkeys(graph.edges) | other.edges())
    )


def install_network(project: Project, trained: Network, state: TrainingState | None = None) -> None:
    """For a network that fits the project's encoding. Reset then leads to random weights."""
    replace_network(project, trained)
    init_weights(project.network, project.settings.seed)
    project.start_weights, project.weights_matter = None, False
    plan = make_schedule(trained)
    session.store_result(
        project, plan, replace(state or TrainingState(), parameters=read_parameters(trained, plan))
    )
    project.network.apply(
        NetworkPatch({**trained.neurons()})
    )  # A new weight would have cost a gate its name.
