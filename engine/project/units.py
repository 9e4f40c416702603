"""Weights as users see and type them: on the table's own values.

A scaled input carries `(raw − center) / scale`, and the stored weights work on that, since they train
better so. Every view shows the weights with the scaling worked in, as the exports hold them.
"""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.plan import Schedule
from neuroloom.engine.network.parts import Link
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import UNSCALED, current_scaling, rescale, set_encoding_scaling

EVERYDAY_DOUBLINGS = 2
"""Values within this many doublings of 1 train well enough as they are."""


def table_units_converter(project: Project, plan: Schedule) -> Callable[[Floats], Floats]:
    """A quick function from stored parameters to shown ones, until the wiring or the encoding changes."""
    scaling = current_scaling(project)
    if not scaling:
        return lambda parameters: parameters
    centers, scales = np.array([scaling.get(i, UNSCALED) for i in plan.neuron_ids]).T
    first, slots = plan.input_count, len(plan.neuron_ids)
    nothing = [np.empty(0, np.intp)]
    sources = np.concatenate(nothing + [g.sources[g.cells % len(g.sources)] for g in plan.generations])
    targets = np.concatenate(nothing + [g.slots.start + g.cells // len(g.sources) for g in plan.generations])
    source_centers, source_scales, target_scales = centers[sources], scales[sources], scales[targets]

    def convert(parameters: Floats) -> Floats:
        weights = parameters[: len(sources)] / source_scales
        shifts = np.bincount(targets, weights * source_centers, slots)[first:]
        biases = (parameters[len(sources) :] - shifts) * scales[first:] + centers[first:]
        return np.concatenate([weights * target_scales, biases])

    return convert


def shown_weights(project: Project, links: Iterable[Link]) -> dict[Link, float]:
    scaling, network = current_scaling(project), project.network
    return {
        (s, t): network.edge((s, t)).weight / scaling.get(s, UNSCALED)[1] * scaling.get(t, UNSCALED)[1]
        for s, t in links
    }


def set_shown_weights(project: Project, weights: Mapping[Link, float]) -> None:
    """Typed weights. No other number that matters changes as it is shown."""
    network = project.network
    has_bias = all(network.neuron(target).has_bias for _, target in weights)
    if not project.weights_matter or not has_bias:
        remove_centring(project)
    scaling, stored = current_scaling(project), {}
    for (source, target), weight in weights.items():
        center, scale = scaling.get(source, UNSCALED)
        stored[source, target] = new = weight / scaling.get(target, UNSCALED)[1] * scale
        if center:
            shift = (new - network.edge((source, target)).weight) * center / scale
            network.update(target, bias=network.neuron(target).bias + shift)
    network.set_weights(stored)
    _mark_typed(project)


def set_shown_biases(project: Project, biases: Mapping[int, float]) -> None:
    """Typed biases. A neuron whose bias was switched off gets one."""
    remove_centring(project)
    scaling = current_scaling(project)
    for neuron_id, bias in biases.items():
        project.network.update(neuron_id, has_bias=True, bias=bias / scaling.get(neuron_id, UNSCALED)[1])
    _mark_typed(project)


def remove_centring(project: Project) -> None:
    """Centring is a bias in disguise, which would move a typed or frozen one whenever an edge changes.

    What is left is a division by a power of two, so that typed numbers stay exact.
    """
    wanted = {i: (0.0, _plain_scale(*pair)) for i, pair in current_scaling(project).items()}
    if project.weights_matter:
        rescale(project, wanted)
    else:
        set_encoding_scaling(
            project, wanted
        )  # Random weights mean nothing, and their biases had best stay 0.


def _plain_scale(center: float, scale: float) -> float:
    doublings = round(math.log2(math.hypot(center, scale)))
    return 1.0 if abs(doublings) <= EVERYDAY_DOUBLINGS else 2.0**doublings


def _mark_typed(project: Project) -> None:
    project.weights_matter, project.chosen = True, project.chosen | {"weights"}
