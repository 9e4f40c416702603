"""Edits that make a project ready to train. The window and the command line share them, and so agree."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from neuroloom.engine.data.dataset import Dataset, Part, Task, make_dataset, split
from neuroloom.engine.data.encoding import Encoding, Feature
from neuroloom.engine.data.table import Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.network.builders import layered
from neuroloom.engine.network.weights import randomise
from neuroloom.engine.project import Project
from neuroloom.engine.scaling import fold_scaling
from neuroloom.engine.training import binding, defaults
from neuroloom.engine.training.state import TrainingState


def use_table(
    project: Project,
    table: Table,
    targets: Sequence[str],
    *,
    ignore: Sequence[str] = (),
    include: Sequence[str] = (),
    task: Task | None = None,
) -> None:
    settings = project.settings
    dataset = make_dataset(
        table,
        targets,
        ignore=ignore,
        include=include,
        task=task or binding.implied_task(project, table, targets),
        validation=settings.validation,
        test=settings.test,
        seed=settings.seed,
    )
    use_dataset(project, dataset)


def use_dataset(project: Project, dataset: Dataset) -> None:
    """Makes this the project's data. The network stays, and binds to it by label."""
    project.data, project.training = _marked(project, dataset), TrainingState()
    if not dataset.is_truth_table:
        project.formula = ""
    if not dataset.targets:
        return
    binding.bind_by_label(project)
    if project.network.outputs and project.settings == defaults.plain(project.settings):
        project.settings = defaults.settings_for(dataset, project.network.of_kind("hidden"), project.settings)


def fit_network(
    project: Project,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
    *,
    features: Sequence[Feature] | None = None,
    shortcuts: bool = False,
    biases: bool = True,
    changes: dict[str, Any] | None = None,
) -> None:
    """Replaces the network and settings with ones that suit the data. `changes` overrule chosen settings."""
    dataset = project.data
    assert dataset is not None
    features = binding.input_choices(dataset) if features is None else features
    if not features:
        raise InputError(f"{dataset.table.name} has no column left to learn from, besides the target.")
    outputs = binding.output_choices(dataset)
    changes = changes or {}
    # Whoever shapes the network sees it learn as it is, with no penalty that they did not ask for.
    penalised = (
        hidden is None and activation is None and not changes.keys() & {"l1", "l2", "dropout", "optimizer"}
    )
    if hidden is None:
        is_perceptron = changes.get("optimizer") == "perceptron"
        hidden = () if is_perceptron else defaults.hidden_layers(dataset, len(features))
    project.settings = defaults.settings_for(dataset, hidden, project.settings).changed(**changes)
    network = layered(
        [feature.label for feature in features],
        hidden,
        [binding.output_label(dataset, output) for output in outputs],
        activation or defaults.hidden_activation(dataset, len(features), hidden),
        output_activation(project),
        shortcuts=shortcuts,
        seed=project.settings.seed,
    )
    project.network.clear()
    project.network.insert(network)
    if not biases:
        remove_biases(project)
    project.encoding, project.weights_matter, project.draws = Encoding(), False, 0
    _forget_training(project)
    binding.bind_inputs(project, dict(zip(project.network.inputs, features, strict=True)))
    binding.bind_outputs(project, dict(zip(project.network.outputs, outputs, strict=True)))
    if penalised:
        project.settings = project.settings.changed(l2=defaults.penalty(project.model(), dataset))


def remove_biases(project: Project) -> None:
    for neuron_id in (*project.network.of_kind("hidden"), *project.network.outputs):
        project.network.update(neuron_id, has_bias=False)


def output_activation(project: Project) -> str:
    """The activation that suits the project's target and settings."""
    dataset, settings = project.data, project.settings
    if dataset is None or not dataset.targets:
        return "sigmoid"
    if dataset.task == "regression" or settings.loss == "hinge":
        return "identity"
    if settings.optimizer == "perceptron":
        return "step"
    return "softmax" if len(binding.output_choices(dataset)) > len(dataset.targets) else "sigmoid"


def change_settings(project: Project, **changes: Any) -> None:
    """Applies new settings with all that follows from them. Typed or trained weights keep their meaning."""
    old, new = project.settings, project.settings.changed(**changes)
    project.settings, dataset = new, project.data
    if new.seed != old.seed and not project.weights_matter:
        project.draws = 0
        randomise(project.network, new.seed)
    if dataset is None or not dataset.targets:
        return
    resplit = (new.validation, new.test, new.seed) != (old.validation, old.test, old.seed)
    if resplit:
        project.data = _marked(project, split(dataset, new.validation, new.test, new.seed))
    if not project.weights_matter and (resplit or new.scale != old.scale):
        binding.refit(project)
    elif new.scale == "none" and old.scale != "none":
        fold_scaling(project)


def reset(project: Project) -> None:
    """Returns to the weights from before training. Frozen values stay."""
    network, start = project.network, project.start_weights
    if start is not None:
        for link, weight in start.edges.items():
            if network.graph.has_edge(*link) and not network.edge(link).frozen:
                network.update_edge(link, weight=weight)
        for neuron_id, bias in start.biases.items():
            if neuron_id in network and not network.neuron(neuron_id).bias_frozen:
                network.update(neuron_id, bias=bias)
        project.weights_matter = start.mattered
    _forget_training(project)


def redraw(project: Project) -> None:
    """New random weights, with the scaling fitted afresh. Every row keeps its part."""
    project.draws += 1
    randomise(project.network, project.settings.seed, project.draws)
    graph = project.network.graph
    # A frozen value was typed for the present scaling, so that has to stay.
    project.weights_matter = any(edge["frozen"] for *_, edge in graph.edges(data=True)) or any(
        node["bias_frozen"] for _, node in graph.nodes(data=True)
    )
    _forget_training(project)
    if project.data is not None and project.data.targets and not project.weights_matter:
        binding.refit(project)


def _forget_training(project: Project) -> None:
    project.training, project.start_weights = TrainingState(), None
    if project.data is not None and project.data.held_rows_were_trained:
        project.data = replace(project.data, held_rows_were_trained=False)


def _marked(project: Project, dataset: Dataset) -> Dataset:
    """The dataset, marked if it holds back rows that the project's weights have already learned from."""
    old = project.data
    if old is None or project.start_weights is None:
        return dataset
    if (old.table.name, old.table.rows) != (dataset.table.name, dataset.table.rows):
        return dataset
    moved = (old.parts == Part.TRAINING) & (dataset.parts > Part.TRAINING)
    return replace(dataset, held_rows_were_trained=old.held_rows_were_trained or bool(moved.any()))
