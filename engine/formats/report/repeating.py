"""The command that repeats a run."""

import hashlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from neuroloom.engine.data import derived, splits
from neuroloom.engine.data.dataset import Dataset, guess_task
from neuroloom.engine.data.table import ReadOptions
from neuroloom.engine.errors import InputError
from neuroloom.engine.project import binding, setup
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import ALL_ROWS, Settings
from neuroloom.engine.project.state import Stop
from neuroloom.engine.training import least_squares, session

CHECKING_WORK = 2 * 10**10
"""Epochs × rows × parameters up to which the run is repeated, to see that it comes out the same."""
OUTPUT_OPTIONS = {"--out": 1, "--format": 1, "--trace": 1, "--force": 0, "--json": 0, "--importance": 0}
"""With the number of words that follow each."""
SPLIT = ("seed", "validation", "test", "time", "group")
SWITCHES = {"balance": "--balance", "shuffle": "--no-shuffle", "zero_is_mistake": "--zero-is-right"}


class Recipe(NamedTuple):
    remark: str
    command: str


def record_command(project: Project, words: Sequence[str], paths: Sequence[Path | None]) -> None:
    """Keeps what followed `train`, with files by their names alone. It holds until the model changes."""
    kept, skip = [], 0
    for word in words:
        option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if skip or option in OUTPUT_OPTIONS:
            skip = skip - 1 if skip else 0 if equals else OUTPUT_OPTIONS[option]
        else:
            kept.append(option + equals + (Path(value).name if Path(value) in paths else value))
    project.command = (_digest(project), *kept)


def recipe(project: Project) -> Recipe:
    """The recorded command; or else options that make this very model; or else one that scores it again."""
    data = project.data
    assert data is not None
    where = f"in the folder of {data.table.name}"
    if project.command[:1] == (_digest(project),):
        return Recipe(f"This command made the model. Run it {where}.", _command(project.command[1:]))
    words = [data.table.name, *_column_options(data)]
    if (options := _building_options(project)) is not None:
        remark = f"This command trains the same model, given the same table. Run it {where}."
        return Recipe(remark, _command([*words, *options]))
    remark = (
        "The network was drawn, searched for or changed along the way, so no options describe its training. "
        f"Save the project as model.nloom {where}, and this command gives its scores again."
    )
    return Recipe(remark, _command([*words, "--network", "model.nloom", "--epochs", "0"]))


def _command(words: Sequence[str]) -> str:
    return shlex.join(["neuroloom", "train", *words])


def _digest(project: Project) -> str:
    assert project.data is not None
    model = project.model()
    described = msgspec.json.encode(
        [project.settings, project.data.table.name, [h.target for h in model.heads]]
    )
    return hashlib.sha256(described + model.parameters.tobytes() + project.data.parts.tobytes()).hexdigest()


def _option(name: str, value: object) -> list[str]:
    flag, text = "--" + name.replace("_", "-"), str(value)
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def _column_options(data: Dataset) -> Iterator[str]:
    pairs = [("target", name) for name in data.named_targets]
    for column in data.table.columns:
        if column.name in (*data.targets, *data.named_targets, data.group) or column.lag:
            continue
        if (column.name in data.inputs) == bool(column.left_out):
            pairs.append(("include" if column.left_out else "ignore", column.name))
    if data.task != guess_task([data.table.column(name) for name in data.named_targets]):
        pairs.append(("task", data.task))
    if data.test_table:
        pairs.append(("test_table", data.test_table))
    for pair in pairs:
        yield from _option(*pair)
    yield from _reading_options(data.table.options)


def _reading_options(options: ReadOptions) -> Iterator[str]:
    """Those that are not as in a plain CSV file. The table does not know which of them were guessed."""
    plain = {"encoding": "utf-8", "separator": ",", "decimal": "."}
    for name in ("encoding", "sheet", "separator", "decimal", "skip_rows", "units_rows", "footer_rows"):
        if (value := getattr(options, name)) and value != plain.get(name):
            yield from _option(name, "tab" if value == "\t" else value)
    pairs = [
        *(("missing", mark) for mark in options.missing),
        *(("not_missing", mark) for mark in options.not_missing),
        *(("rename", f"{old}={new}") for old, new in options.names.items()),
        *(("type", f"{name}={kind}") for name, kind in options.types.items()),
        *(("stand_in", f"{name}={n!r}") for name, numbers in options.stand_ins.items() for n in numbers),
    ]
    for pair in pairs:
        yield from _option(*pair)
    switches = {
        "--no-header": options.header is False,
        "--keep-case": options.keep_case,
        "--day-first": options.day_first,
        "--month-first": options.day_first is False,
    }
    yield from (flag for flag, is_on in switches.items() if is_on)


def _building_options(project: Project) -> list[str] | None:
    """None unless a project built from them starts as this one did, and ends as it did if that is quick."""
    data, network, state, model = project.data, project.network, project.training, project.model()
    assert data is not None
    hidden, neurons = model.plan.layer_sizes[1:-1], network.neurons()
    activation = next((neurons[i].activation for i in network.of_kind("hidden")), None)
    layers = model.plan.layer_sizes
    shortcuts = network.edge_count > sum(a * b for a, b in pairwise(layers))
    is_solved = not state.has_begun
    changes: dict[str, Any] = msgspec.structs.asdict(project.settings)
    if state.stop in (None, Stop.EPOCH_LIMIT) and not is_solved:
        changes["epochs"] = state.epoch
    if not changes["patience"]:  # As `--epochs N --patience 0` implies.
        changes["gradient_tolerance"] = 0.0
    try:
        plain = binding.input_choices(
            replace(data, inputs=tuple(n for n in data.inputs if not data.table.column(n).lag))
        )
        texts = [f.label for f in model.features if f.terms not in [one.terms for one in plain]]
        fresh = Project(settings=Settings().changed(**{name: changes[name] for name in SPLIT}))
        dataset, more = derived.parse_features(splits.split(data, fresh.settings), texts)
        setup.use_dataset(fresh, dataset)
        biases = binding.uses_biases(network)
        setup.fit_network(
            fresh,
            hidden,
            activation,
            features=plain + more,
            shortcuts=shortcuts,
            biases=biases,
            changes=changes,
        )
        if not _repeats(fresh, project, is_solved):
            return None
    except InputError:
        return None
    words = [
        "--hidden",
        ",".join(map(str, hidden)) or "0",
        *(["--activation", activation] if activation else []),
    ]
    flags = {"--shortcuts": shortcuts, "--no-bias": not biases, "--solve": is_solved}
    words += [flag for flag, is_on in flags.items() if is_on]
    words += [word for text in texts for word in _option("derive", text)]
    thresholds = {head.target.threshold for head in model.heads} - {None}
    return [
        *words,
        *_setting_options(changes),
        *(_option("threshold", thresholds.pop()) if thresholds else []),
    ]


def _setting_options(changes: dict[str, Any]) -> Iterator[str]:
    """All that would otherwise be chosen from the data, and the others where they are not as usual."""
    usual = msgspec.structs.asdict(Settings())
    for name, value in changes.items():
        is_chosen = name in ("learning_rate", "batch_size", "epochs", "patience", "target_loss", "seed")
        if name == "gradient_tolerance" or (value == usual[name] and not is_chosen):
            continue
        if name in SWITCHES:
            yield SWITCHES[name]
        else:
            yield from _option(name, "all" if (name, value) == ("batch_size", ALL_ROWS) else value)


def _repeats(fresh: Project, project: Project, is_solved: bool) -> bool:
    model, data, start = project.model(), project.data, project.start_weights
    assert data is not None and fresh.data is not None
    if start is None or not np.array_equal(fresh.data.parts, data.parts):
        return False
    if fresh.model().features != model.features or len(fresh.model().parameters) != len(model.parameters):
        return False
    if is_solved:
        least_squares.solve(fresh)
    elif project.training.epoch * data.table.rows * len(model.parameters) <= CHECKING_WORK:
        session.train(fresh)
    else:
        drawn = sorted(edge.weight for edge in fresh.network.edges().values())
        return drawn == sorted(start.edges.values())
    return bool(np.allclose(fresh.model().parameters, model.parameters, rtol=1e-4, atol=1e-6))
