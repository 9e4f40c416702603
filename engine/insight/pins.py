"""Runs that are kept for comparison, named by what sets them apart."""

from collections.abc import Sequence
from typing import NamedTuple

from neuroloom.engine.compute.optimisers import OPTIMISERS
from neuroloom.engine.network.generations import generations
from neuroloom.engine.project import Project
from neuroloom.engine.training.problems import loss_name
from neuroloom.engine.training.state import History, TrainingState


class Pin(NamedTuple):
    history: History
    traits: tuple[str, ...]


def pin_run(project: Project, state: TrainingState) -> Pin:
    network, settings = project.network, project.settings
    traits = (
        project.data.table.name if project.data else "",
        "-".join(str(len(group)) for group in generations(network)),
        "/".join(sorted({network.neuron(i).activation for i in network.of_kind("hidden")})),
        loss_name(project),
        OPTIMISERS[settings.optimizer].title,
        f"rate {settings.learning_rate:g}",
        f"batch {settings.batch_size or 'all'}",
        f"L1 {settings.l1:g}",
        f"L2 {settings.l2:g}",
        f"dropout {settings.dropout:g}",
        f"seed {settings.seed}",
    )
    return Pin(state.history, traits)


def tell_apart(pins: Sequence[Pin], present: Pin) -> list[str]:
    """A name for each pin, from the traits in which the pins and the present run are not all alike."""
    varies = [len(set(values)) > 1 for values in zip(*(one.traits for one in (*pins, present)), strict=True)]
    names = [", ".join(t for t, shown in zip(pin.traits, varies, strict=True) if shown and t) for pin in pins]
    return [f"Pin {number}" + (name and f": {name}") for number, name in enumerate(names, 1)]
