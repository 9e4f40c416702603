"""Renaming a column, in the table and in everything that refers to it. No prediction changes."""

import dataclasses
import re
from collections.abc import Mapping
from typing import TypeVar

from msgspec.structs import replace

from neuroloom.engine.data.dataset import ONE_HOT_TARGET, Dataset
from neuroloom.engine.data.encoding import Encoding, Feature
from neuroloom.engine.data.lags import lag_name
from neuroloom.engine.data.table import Lag, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.network.parts import Neuron
from neuroloom.engine.project.editing.rows import is_computed
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import Settings

Value = TypeVar("Value")


def rename_column(project: Project, old: str, new: str) -> None:
    """The model remembers the file's own name for it, so a new table may use either."""
    assert project.data is not None
    table, new = project.data.table, " ".join(new.split())
    column = table.column(old)
    if not new or table.find(new) not in (None, column):
        raise InputError(f"Another column is already called “{new}”." if new else "A column needs a name.")
    is_one_hot = any(
        other.left_out == ONE_HOT_TARGET and column.name in other.classes for other in table.columns
    )
    if is_computed(column) or is_one_hot:
        raise InputError(f"“{column.name}” takes its name from, or gives it to, another column.")
    renaming = _Renaming(table, column.name, new)
    for neuron_id, label in renaming.labels(project.network.neurons(), project.encoding).items():
        project.network.update(neuron_id, label=label)
    project.data, project.encoding = renaming.dataset(project.data), renaming.encoding(project.encoding)
    project.settings = renaming.settings(project.settings)
    project.picture = project.picture and tuple(map(renaming.name, project.picture))
    project.runs = tuple(
        replace(
            run,
            neurons=run.neurons
            | {
                i: replace(run.neurons[i], label=text)
                for i, text in renaming.labels(run.neurons, run.encoding).items()
            },
            encoding=renaming.encoding(run.encoding),
            settings=renaming.settings(run.settings),
        )
        if run.table == table.name
        else run
        for run in project.runs
    )


class _Renaming:
    def __init__(self, table: Table, old: str, new: str) -> None:
        self._names = {old: new} | {
            column.name: lag_name(replace(column.lag, column=new))
            for column in table.columns
            if column.lag and column.lag.column == old
        }
        in_file = {now: was for was, now in table.options.names.items()}.get(old, old)
        renamed = table.options.names | {in_file: new}
        self._from_file = {was: now for was, now in renamed.items() if was != now}

    def name(self, name: str) -> str:
        return self._names.get(name, name)

    def dataset(self, dataset: Dataset) -> Dataset:
        table, options = dataset.table, dataset.table.options
        columns = tuple(
            dataclasses.replace(c, name=self.name(c.name), lag=self._lag(c.lag))
            if c.lag or c.name in self._names
            else c
            for c in table.columns
        )
        options = replace(
            options,
            names=self._from_file,
            types=self._keys(options.types),
            stand_ins=self._keys(options.stand_ins),
        )
        return dataclasses.replace(
            dataset,
            table=dataclasses.replace(table, columns=columns, options=options),
            targets=tuple(map(self.name, dataset.targets)),
            inputs=tuple(map(self.name, dataset.inputs)),
            time=self.name(dataset.time),
            group=self.name(dataset.group),
        )

    def settings(self, settings: Settings) -> Settings:
        return replace(settings, time=self.name(settings.time), group=self.name(settings.group))

    def encoding(self, encoding: Encoding) -> Encoding:
        sources = self._keys(encoding.sources).items()
        return replace(
            encoding,
            sources={
                n: replace(s, name=n, lag=self._lag(s.lag), renamed=self._from_file) for n, s in sources
            },
            inputs={i: self._feature(feature) for i, feature in encoding.inputs.items()},
            targets={
                name: replace(target, name=name) for name, target in self._keys(encoding.targets).items()
            },
            outputs={
                i: replace(output, target=self.name(output.target)) for i, output in encoding.outputs.items()
            },
        )

    def labels(self, neurons: Mapping[int, Neuron], encoding: Encoding) -> dict[int, str]:
        """The new labels of the neurons that are named after the column."""
        read = {i: [term.column for term in feature.terms] for i, feature in encoding.inputs.items()}
        read |= {i: [output.target] for i, output in encoding.outputs.items()}
        labels = {i: self._label(neurons[i].label, columns) for i, columns in read.items() if i in neurons}
        return {i: label for i, label in labels.items() if label != neurons[i].label}

    def _feature(self, feature: Feature) -> Feature:
        terms = tuple(replace(term, column=self.name(term.column)) for term in feature.terms)
        return replace(
            feature, label=self._label(feature.label, [t.column for t in feature.terms]), terms=terms
        )

    def _label(self, label: str, columns: list[str]) -> str:
        """Whole names only, the longest first, and neither a function nor a class that is spelled alike."""
        names = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
        return re.sub(
            rf"(?<![^\W_])(?<!=)(?:{names})(?![A-Za-z0-9(])", lambda found: self.name(found[0]), label
        )

    def _lag(self, lag: Lag | None) -> Lag | None:
        if lag is None:
            return None
        time, group = (name and self.name(name) for name in (lag.time, lag.group))
        return Lag(self.name(lag.column), lag.rows, time, group)

    def _keys(self, values: Mapping[str, Value]) -> dict[str, Value]:
        return {self.name(name): value for name, value in values.items()}
