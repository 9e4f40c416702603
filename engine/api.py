"""The public Python API. Programs rely on these signatures, so they may only grow."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import networkx as nx
import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.data.dataset import Part, Task
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.files import read_pasted, read_table
from neuroloom.engine.data.table import ReadOptions, Table
from neuroloom.engine.errors import InputError as InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.formats.portable import Node, Portable, Wire, from_portable
from neuroloom.engine.insight import comparison, sweeps
from neuroloom.engine.predictions import predict_table
from neuroloom.engine.project import Project
from neuroloom.engine.training import session, setup
from neuroloom.engine.training.scores import score
from neuroloom.engine.training.settings import Settings
from neuroloom.engine.words import quoted

if TYPE_CHECKING:
    from pandas import DataFrame

File = str | os.PathLike[str]
AS_WRITTEN = ReadOptions(separator=",", decimal=".", header=True, skip_rows=0, units_rows=0, footer_rows=0)


@dataclass(frozen=True)
class Report:
    """How a run ended. Each score is an accuracy or an R², and None where there are no such rows."""

    epochs: int
    stop: str
    training: float | None
    validation: float | None
    test: float | None


class Net:
    """A network with its data, encoding and settings. Get one from `build` or `load`."""

    def __init__(self, _project: Project) -> None:
        self._project = _project

    @property
    def graph(self) -> "nx.DiGraph[int]":
        """A copy of the graph. Its weights work on encoded values, as they do in the window."""
        return self._project.network.graph.copy()

    def bind(
        self,
        table: "File | Mapping[str, Any] | DataFrame",
        target: str | Sequence[str],
        *,
        task: Task | None = None,
    ) -> None:
        """Gives the network a table to train on. Inputs and outputs bind by label, and the weights stay."""
        setup.use_table(self._project, _read(table), _names(target), task=task)

    def train(self, **settings: Any) -> Report:
        """Trains on from the present weights until a stopping rule applies. The settings are kept."""
        project = self._project
        setup.change_settings(project, **_checked(settings))
        if "optimizer" in settings:
            project.training = project.training.without_arrays()
        session.train(project)
        assert project.data is not None
        model, parts = project.model(), (Part.TRAINING, Part.VALIDATION, Part.TEST)
        scores = (score(model, project.data, project.data.rows(part)) for part in parts)
        return Report(
            project.training.epoch,
            str(project.training.stop),
            *(one.value if one else None for one in scores),
        )

    def predict(self, table: "File | Mapping[str, Any] | DataFrame") -> dict[str, NDArray[Any]]:
        """The columns that `neuroloom predict` prints, from raw values."""
        model = self._project.model()
        predictions = predict_table(model, _read(table, model.sources.values()), self._project.data)
        _warn(predictions.warnings)
        pairs = [
            (head.target.classes, values)
            for head, values in zip(model.heads, predictions.values, strict=True)
        ]
        answers = [
            np.array(classes)[values.argmax(axis=1)] if classes else values[:, 0] for classes, values in pairs
        ]
        probabilities = [column for classes, values in pairs if classes for column in values.T]
        return dict(zip(predictions.header(), [*answers, *probabilities], strict=True))

    def sweep(
        self,
        setting: str,
        values: Iterable[object],
        *,
        folds: int = 5,
        exact: bool = False,
        executor: Executor | None = None,
    ) -> list[dict[str, Any]]:
        """Cross-validates each value of a setting, without the test rows. This network stays as it is."""
        if self._project.data is None or not self._project.data.targets:
            raise InputError("A sweep needs data. Bind a table first.")
        tried = list(values)
        candidates = sweeps.vary(self._project, setting, tried, exact=exact)
        outcomes = comparison.compare(candidates, folds=folds, executor=executor)
        return [
            {
                "value": value,
                "train_mean": one.training[0],
                "validation_mean": one.validation[0],
                "validation_std": one.validation[1],
            }
            for value, one in zip(tried, outcomes, strict=True)
        ]

    def export(self, path: File, format: str | None = None) -> None:
        """Writes the format that the extension names. Drawings need the window or the command line."""
        registry.save(self._project, Path(path), format)


def build(
    table: "File | Mapping[str, Any] | DataFrame",
    target: str | Sequence[str],
    *,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
    ignore: str | Sequence[str] = (),
    task: Task | None = None,
    **settings: Any,
) -> Net:
    """An untrained network that fits a table. Whatever is left out is chosen from the data."""
    changes = _checked(settings)
    if hidden is not None and not all(size >= 1 for size in hidden):
        raise InputError("Each hidden layer needs at least one neuron. For no hidden layer, give hidden=[].")
    project = Project(
        settings=Settings().changed(**{n: changes[n] for n in ("seed", "validation", "test") if n in changes})
    )
    setup.use_table(project, _read(table), _names(target), ignore=_names(ignore), task=task)
    setup.fit_network(project, hidden, activation, changes=changes)
    return Net(project)


def load(source: "File | nx.DiGraph[Any]") -> Net:
    """A project or an importable model; or a DiGraph with the attributes of the GraphML format."""
    if not isinstance(source, nx.Graph):
        return Net(registry.load(Path(source)))
    if not source.is_directed():
        raise InputError("The graph's edges have no direction. Give a DiGraph.")
    data = nx.node_link_data(nx.relabel_nodes(source, str), edges="edges")
    try:
        plain = msgspec.to_builtins(
            data, enc_hook=lambda value: value.item() if isinstance(value, np.generic) else None
        )
        nodes, edges = msgspec.convert(
            (plain["nodes"], plain["edges"]), tuple[list[Node], list[Wire]], strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(f"The graph is no network: {error}") from error
    return Net(from_portable(Portable(nodes, edges)))


def _read(table: "File | Mapping[str, Any] | DataFrame", like: Iterable[Source] | None = None) -> Table:
    if isinstance(table, str | os.PathLike):
        read = read_table(Path(table), like=like)
    else:
        import pandas

        # Through text, so that columns are typed and identifiers are found just as in a file.
        read = read_pasted(pandas.DataFrame(table).to_csv(index=False, na_rep="#N/A"), AS_WRITTEN, like=like)
    _warn(read.notes)
    return read


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    if unknown := settings.keys() - Settings.__struct_fields__:
        raise TypeError(f"There is no setting {quoted(sorted(unknown))}.")
    given = {
        n: 0 if (n, v) == ("batch_size", "all") else v.item() if isinstance(v, np.generic) else v
        for n, v in settings.items()
    }
    if given.get("epochs") == 0:
        raise InputError("The epochs must be at least 1.")
    try:
        typed = msgspec.convert(given, Settings)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from error
    return {name: getattr(typed, name) for name in given}
