"""Makes a project ready to train: sets its data, builds a network, changes settings and resets weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import asdict

from neuroloom.engine.data import derived, split_record, splits
from neuroloom.engine.data.dataset import (
    AUTOENCODER_COPY,
    Dataset,
    Subset,
    TaskType,
    check_learnable,
    make_dataset,
    merge_one_hot_targets,
)
from neuroloom.engine.data.encoding import Encoding, Feature, Target
from neuroloom.engine.data.table import Column, Table, text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.activations import THRESHOLD_ACTIVATIONS
from neuroloom.engine.io import missing
from neuroloom.engine.model.metrics import with_threshold
from neuroloom.engine.network.builders import build_layered, init_weights
from neuroloom.engine.network.graph import Network
from neuroloom.engine.project import binding, suggestions
from neuroloom.engine.project.editing import cells
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.scaling import fold_scaling
from neuroloom.engine.project.settings import FULL_BATCH, TEXTBOOK, Settings
from neuroloom.engine.project.training_state import TrainingState


def keep_thresholds(project: Project, old: Encoding) -> None:
    """Gives each target of a new encoding the threshold that it had in the old one, or its lack of one."""
    for name, target in old.targets.items():
        if project.encoding.targets.get(name, Target(name)).classes == target.classes:
            project.encoding = with_threshold(project.encoding, target.threshold, name)


SPLIT_SETTINGS = frozenset({"seed", "validation", "test", "time", "group"})
TYPED_TABLE_NAME = "Typed table"
TYPED_TABLE_SETTINGS = {"validation": 0.0, "test": 0.0, "scale": "none", "shuffle": False}
NETWORK_CHOICES = frozenset({"layers", "weights", "outputs"})
"""What can be chosen about a network, and goes with it."""


def set_table(
    project: Project,
    table: Table,
    targets: Sequence[str],
    *,
    ignore: Sequence[str] = (),
    include: Sequence[str] = (),
    task: TaskType | None = None,
    changes: Mapping[str, Any] | None = None,
) -> None:
    """Makes the table the project's data, under the column names and missing marks that its model knows."""
    table, names = cells.with_names_of(project.encoding, project.data, table)
    table = missing.with_model_na_values(project.encoding, table)
    targets, ignore, include = (
        [names.get(text_key(name), name) for name in given] for given in (targets, ignore, include)
    )
    set_dataset(
        project,
        prepare_dataset(project, table, targets, ignore=ignore, include=include, task=task, changes=changes),
    )


def prepare_dataset(
    project: Project,
    table: Table,
    targets: Sequence[str],
    *,
    ignore: Sequence[str] = (),
    include: Sequence[str] = (),
    task: TaskType | None = None,
    test_table: Table | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Dataset:
    """The table split by the project's settings. `changes` count as chosen, and those of the split apply."""
    task = task or binding.implied_task(project, table, targets)
    dataset = make_dataset(table, targets, ignore=ignore, include=include, task=task)
    if test_table is not None:
        dataset = splits.with_test_table(dataset, test_table)
    choice = merge_one_hot_targets(dataset)
    # A network that has an output of its own for each column keeps them apart, unless those are a softmax.
    is_free = not project.network.outputs or not (project.drawn or project.chosen & NETWORK_CHOICES)
    is_softmax = binding.is_softmax_over(project, dataset.targets) and not project.encoding.outputs
    if is_free or is_softmax or choice.targets[0] in project.encoding.targets:
        dataset = choice
    # A split by a column of an earlier table cannot apply to this one.
    columns = {"time": project.settings.time, "group": project.settings.group}
    stale = {
        name: "" for name, column in columns.items() if column != splits.DUPLICATES and not table.find(column)
    }
    if project.data is not None and project.data.table.name == TYPED_TABLE_NAME != table.name:
        # Typed rows all train as they are, which is no choice for the next table.
        stale |= {n: getattr(Settings(), n) for n in TYPED_TABLE_SETTINGS.keys() - project.chosen}
    given = {name: value for name, value in (changes or {}).items() if name in SPLIT_SETTINGS}
    is_new_rule = any(getattr(project.settings, name) != value for name, value in given.items())
    project.settings = project.settings.with_changes(**stale | given)
    project.chosen |= set(changes or ())
    _suggest_shares(project, dataset)
    return _split(project, dataset, is_new_rule)


def _suggest_shares(project: Project, dataset: Dataset) -> None:
    """A truth table or a small table trains on every row, unless the user asked for a split."""
    settings, old, free = project.settings, project.data, {"validation", "test"} - project.chosen
    if dataset.is_goal or dataset.table.name == TYPED_TABLE_NAME:
        return
    if dataset.needs_every_row and not (settings.time or settings.group):
        project.settings = settings.with_changes(**dict.fromkeys(free, 0.0))
    elif project.encoding.targets and (
        old is None or old.needs_every_row or old.table.name != dataset.table.name
    ):
        # A share of 0 that nobody chose was meant for the former table.
        project.settings = settings.with_changes(
            **{n: getattr(settings, n) or getattr(Settings(), n) for n in free}
        )


def _split(project: Project, dataset: Dataset, is_new_rule: bool) -> Dataset:
    """Splits by the project's settings. For trained weights, known rows keep their subset.

    If the user has asked for another split, they get it, flagged where it holds out trained rows.
    """
    old, encoding = project.data, project.encoding
    dataset = derived.sync_lags(splits.split_dataset(dataset, project.settings), encoding.sources)
    if old is None:
        return replace(dataset, held_rows_were_trained=_was_fitted_to_other_rows(encoding, dataset))
    if project.start_weights is None:
        return dataset
    columns = split_record.key_columns(encoding, old.table, dataset.table)
    if not encoding.sources.keys() & columns:
        return dataset
    follow = split_record.flag_trained_rows if is_new_rule else split_record.keep_subsets
    return follow(
        dataset, split_record.record_split(old, columns), columns, old.table.name == dataset.table.name
    )


def _was_fitted_to_other_rows(encoding: Encoding, dataset: Dataset) -> bool:
    """For a model that came without its rows: its inputs' means tell whether these are its training rows."""
    if not (dataset.parts > Subset.TRAINING)[~dataset.test_table_mask].any():
        return False
    for feature in encoding.inputs.values():
        column = dataset.table.find(feature.label)
        if feature.center and column is not None and column.is_numeric and feature.label in encoding.sources:
            values = np.nan_to_num(column.values, nan=encoding.sources[feature.label].fill)
            if abs(values[dataset.parts == Subset.TRAINING].mean() - feature.center) > 1e-9 * feature.scale:
                return True
    return False


def set_dataset(project: Project, dataset: Dataset) -> None:
    """Makes this the project's data. The network stays, and binds to it by label."""
    project.data, project.training = dataset, TrainingState()
    if not dataset.is_goal:
        project.formula = ""
    if not dataset.targets:
        return
    binding.bind_by_label(project)
    kept = _kept_settings(project)
    if project.network.outputs and project.settings == suggestions.base_settings(
        project.settings
    ).with_changes(**kept):
        suggested = suggestions.settings_for(dataset, project.network.of_kind("hidden"), project.settings)
        project.settings = suggested.with_changes(**kept)


def _kept_settings(project: Project) -> dict[str, Any]:
    """Those that no suggestion changes: what the user chose, and how the rows are dealt out."""
    is_typed = project.data is not None and project.data.table.name == TYPED_TABLE_NAME
    kept = project.chosen | SPLIT_SETTINGS | ({"shuffle"} if is_typed else set())
    return {name: value for name, value in asdict(project.settings).items() if name in kept}


def build_network(
    project: Project,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
    *,
    features: Sequence[Feature] | None = None,
    shortcuts: bool = False,
    biases: bool = True,
    changes: dict[str, Any] | None = None,
) -> None:
    """Replaces the network, and the settings that the user has not chosen, with ones that suit the data."""
    dataset = project.dataset
    check_learnable(dataset)
    features = binding.available_features(dataset) if features is None else features
    if not features:
        raise InputError(f"{dataset.table.name} has no column left to learn from, besides the target.")
    outputs = binding.available_outputs(dataset)
    project.chosen -= NETWORK_CHOICES
    if hidden and project.settings.optimizer == "perceptron":
        project.chosen -= {"optimizer"}  # It could not train the layers that are asked for.
    changes = _kept_settings(project) | (changes or {})
    # Whoever shapes the network sees it learn as it is, with no penalty that they did not ask for.
    penalised = (
        hidden is None and activation is None and not changes.keys() & {"l1", "l2", "dropout", "optimizer"}
    )
    if hidden is None:
        project.drawn = False
        is_perceptron = changes.get("optimizer") == "perceptron"
        hidden = () if is_perceptron else suggestions.suggest_layers(dataset, len(features))
    project.settings = suggestions.settings_for(dataset, hidden, project.settings).with_changes(**changes)
    network = build_layered(
        [feature.label for feature in features],
        hidden,
        [binding.output_label(dataset, output) for output in outputs],
        activation or suggestions.suggest_activation(dataset, len(features), hidden),
        suggest_output_activation(project),
        shortcuts=shortcuts,
        seed=project.settings.seed,
    )
    project.network.clear()
    project.network.insert(network)
    if not biases:
        remove_biases(project)
    old = project.encoding
    project.encoding, project.weights_matter, project.draws = Encoding(), False, 0
    _forget_training(project)
    binding.bind_inputs(project, dict(zip(project.network.inputs, features, strict=True)))
    binding.bind_outputs(project, dict(zip(project.network.outputs, outputs, strict=True)))
    keep_thresholds(project, old)
    if penalised:
        project.settings = project.settings.with_changes(
            **suggestions.suggest_regularisation(project.model(), dataset) | changes
        )


def remove_biases(project: Project) -> None:
    for neuron_id in (*project.network.of_kind("hidden"), *project.network.outputs):
        project.network.update(neuron_id, has_bias=False)


def has_threshold_outputs(network: Network) -> bool:
    """All are steps, or all are signs: what the perceptron rule trains."""
    activations = {network.neuron(i).activation for i in network.outputs}
    return len(activations) == 1 and activations <= THRESHOLD_ACTIVATIONS


def suggest_output_activation(project: Project) -> str:
    """The activation that suits the project's target and settings."""
    dataset, settings = project.data, project.settings
    if dataset is None or not dataset.targets:
        return "sigmoid"
    if dataset.task == "regression" or settings.loss == "hinge":
        return "identity"
    if settings.optimizer == "perceptron":
        return "sign" if "sign" in project.network.distinct_values("activation") else "step"
    return "softmax" if len(binding.available_outputs(dataset)) > len(dataset.targets) else "sigmoid"


def change_settings(project: Project, **changes: Any) -> None:
    """Applies new settings with all that follows from them. Typed or trained weights keep their meaning."""
    old, dataset = project.settings, project.data
    # Another optimiser brings its usual rate, but not over a typed one.
    rate = {"learning_rate": old.learning_rate} if "learning_rate" in project.chosen else {}
    project.settings = new = old.with_changes(**rate | changes)
    project.chosen |= set(changes)
    if new.seed != old.seed and not project.weights_matter:
        project.draws = 0
        init_weights(project.network, new.seed)
    if dataset is None or not dataset.targets:
        return
    resplit = any(getattr(new, name) != getattr(old, name) for name in SPLIT_SETTINGS)
    if (new.time, new.group) != (old.time, old.group):
        _suggest_shares(project, dataset)
    if resplit:
        project.data = _split(project, dataset, is_new_rule=True)
        binding.sync_reading_rules(project)
    if new.group and new.group != old.group:
        project.network.remove(binding.inputs_reading(project, [new.group]))
        project.training = project.training.without_arrays()
    if not project.weights_matter and (resplit or new.scale != old.scale):
        binding.refit_encoding(project)
    elif new.scale == "none" and old.scale != "none":
        fold_scaling(project)


def apply_textbook_settings(project: Project) -> None:
    """Plain steps on every row, in order. The shown weights stay, as do a typed rate and batch size."""
    changes = TEXTBOOK | {
        "validation": 0.0,
        "test": 0.0,
        "shuffle": False,
        "balance": False,
        "target_loss": 0.0,
    }
    if has_threshold_outputs(project.network) or project.settings.optimizer == "perceptron":
        changes["optimizer"] = "perceptron"
    if "batch_size" in project.chosen:
        del changes["batch_size"]
    fold_scaling(project)
    if project.data is not None and project.data.test_table:
        set_test_table(project, None)
    change_settings(project, **changes)


def set_test_table(project: Project, table: Table | None) -> None:
    """Takes the test rows from a separate table, or with None from the project's own again."""
    dataset = splits.with_test_table(project.dataset, table)
    set_dataset(project, _split(project, dataset, is_new_rule=table is None))


def start_new_project(project: Project) -> None:
    """Drops all that belonged to the former table. Only a network that the user drew stays."""
    if is_replaceable(project):
        project.network.clear()
        project.encoding, project.description, project.notes = Encoding(), "", ()
        project.chosen, project.weights_matter, project.drawn = frozenset(), False, False
        _forget_training(project)
    project.settings, project.chosen = Settings(), project.chosen & NETWORK_CHOICES
    project.runs, project.command, project.picture = (), (), None


def is_replaceable(project: Project) -> bool:
    """The network is a suggestion, in which the user has drawn and typed nothing."""
    return not len(project.network) or not (project.drawn or project.chosen & {"layers", "weights"})


def apply_suggested_settings(project: Project) -> None:
    """Gives up the chosen settings for those that suit the data. The rows keep their parts."""
    project.chosen &= NETWORK_CHOICES
    given = project.settings.with_changes(scale="standard")
    suggested = suggestions.settings_for(project.dataset, project.network.of_kind("hidden"), given)
    change_settings(project, **asdict(suggested.with_changes(**_kept_settings(project))))
    project.chosen &= NETWORK_CHOICES


def reset_weights(project: Project) -> None:
    """Returns to the weights from before training. Frozen values stay."""
    network, start = project.network, project.start_weights
    if start is not None:
        for link, weight in start.edges.items():
            if network.graph.has_edge(*link) and not network.edge(link).frozen:
                network.update_edge(link, weight=weight)
        for neuron_id, bias in start.biases.items():
            if neuron_id in network and not network.neuron(neuron_id).bias_frozen:
                network.update(neuron_id, bias=bias)
        project.weights_matter = start.mattered or _has_frozen(project)
        _suit_new_weights(project)
    _forget_training(project)
    refit_if_untrained(project)


def reinitialise_weights(project: Project, draw: int | None = None) -> None:
    """The seed's next random weights, or this draw, with the scaling fitted afresh. Rows keep their parts."""
    project.draws = project.draws + 1 if draw is None else draw
    init_weights(project.network, project.settings.seed, project.draws)
    project.weights_matter = _has_frozen(project)
    _suit_new_weights(project)
    _forget_training(project)
    refit_if_untrained(project)


def _suit_new_weights(project: Project) -> None:
    """The gentle steps that follow a search would get nowhere from random weights."""
    settings, gentle = project.settings, suggestions.FINE_TUNING.keys() - project.chosen
    is_gentle = all(getattr(settings, name) == suggestions.FINE_TUNING[name] for name in gentle)
    if project.data and project.data.targets and is_gentle and gentle - {"target_loss"}:
        usual = suggestions.settings_for(project.data, project.network.of_kind("hidden"), settings)
        project.settings = settings.with_changes(**{name: getattr(usual, name) for name in gentle})


def _has_frozen(project: Project) -> bool:
    """A frozen value goes with the present scaling, so that has to stay."""
    graph = project.network.graph
    has_frozen_bias = any(node["bias_frozen"] for node in graph.nodes.values())
    return has_frozen_bias or any(edge["frozen"] for *_, edge in graph.edges(data=True))


def refit_if_untrained(project: Project) -> None:
    """Fits the scaling to the table and the outputs as they are now, unless the weights rest on it."""
    if not project.weights_matter:
        project.chosen -= {"weights"}
        if project.has_targets:
            binding.refit_encoding(project)


def _forget_training(project: Project) -> None:
    project.training, project.start_weights = TrainingState(), None
    if project.data is not None:
        project.data = project.data.untrained()


LATENT_SIZE = 2
MAX_FULL_BATCH_ROWS = 2000


def autoencoder_columns(dataset: Dataset) -> list[Column]:
    """The number columns that are inputs, or would be once there is a target."""
    return [
        column
        for column in dataset.table.columns
        if column.type == "number"
        and (column.name in dataset.inputs if dataset.targets else not column.left_out)
    ]


def why_no_autoencoder(dataset: Dataset | None) -> str:
    """Why this data cannot have an autoencoder; empty if it can."""
    if dataset is None or dataset.is_goal or len(autoencoder_columns(dataset)) < 2:
        return "An autoencoder needs a table with two or more columns of numbers as inputs."
    return ""


def make_autoencoder(project: Project) -> None:
    """Adds the copies to the table, and replaces the network with a linear one that has a narrow middle."""
    if reason := why_no_autoencoder(project.data):
        raise InputError(reason)
    originals, table = autoencoder_columns(project.dataset), project.dataset.table
    table = replace(
        table, columns=tuple(column for column in table.columns if column.left_out != AUTOENCODER_COPY)
    )
    copies = [
        replace(column, name=f"rebuilt {column.name}", left_out=AUTOENCODER_COPY) for column in originals
    ]
    if taken := [copy.name for copy in copies if table.find(copy.name)]:
        raise InputError(
            f"{table.name} already has a column “{taken[0]}”, a name that the autoencoder needs."
        )
    dataset = prepare_dataset(
        project,
        replace(table, columns=(*table.columns, *copies)),
        [copy.name for copy in copies],
        task="regression",
    )
    set_dataset(project, replace(dataset, inputs=tuple(column.name for column in originals)))
    # With no noisy batches and no early stop, it ends at the principal components.
    exact = {"batch_size": FULL_BATCH, "patience": 0} if table.rows <= MAX_FULL_BATCH_ROWS else {}
    build_network(project, [min(LATENT_SIZE, len(originals) - 1)], "identity", changes=exact)
