"""`Net`, and the `Report` that training it gives."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import networkx as nx
from numpy.typing import NDArray

from neuroloom.engine.api.arguments import (
    FilePath,
    TableLike,
    _as_arrays,
    _as_list,
    _read_options,
    _read_table_like,
    _validate_settings,
    _warn,
    checked_task,
)
from neuroloom.engine.data.dataset import Dataset, Subset, TaskType
from neuroloom.engine.data.matching import match_columns
from neuroloom.engine.data.reading.files import dataset_sources
from neuroloom.engine.errors import InputError as InputError
from neuroloom.engine.evaluation import comparison, sweeps
from neuroloom.engine.evaluation.curves import curves_table
from neuroloom.engine.evaluation.explaining.contributions import ShapleyExplainer, find_head
from neuroloom.engine.evaluation.explaining.effects import EffectGrid, effects_table, parse_held_values
from neuroloom.engine.evaluation.results import SUBSETS, evaluate_model
from neuroloom.engine.evaluation.scoring import score_table, training_dataset
from neuroloom.engine.evaluation.search import best, smallest
from neuroloom.engine.evaluation.verdict import diagnose, overfitting_epoch
from neuroloom.engine.formats import registry, trace_file
from neuroloom.engine.formats.overwrite import check_output
from neuroloom.engine.model.predictions import Predictions, predict_table, target_sources
from neuroloom.engine.model.scores import score_rows
from neuroloom.engine.project import setup
from neuroloom.engine.project.editing.renaming import rename_column
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.thresholds import applying_threshold
from neuroloom.engine.training import session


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
        self._sources: dict[Path | None, str] = {}

    def _protect(self, source: "TableLike | None", role: str) -> None:
        """Keeps outputs off a file that was read, wherever the working directory goes."""
        if isinstance(source, str | PathLike):
            self._sources[Path(source).absolute()] = role

    @property
    def graph(self) -> "nx.DiGraph[int]":
        """A copy of the graph. Its weights work on encoded values."""
        return self._project.network.graph.copy()

    def bind(
        self,
        table: TableLike,
        target: str | Sequence[str],
        *,
        task: TaskType | None = None,
        test_table: "TableLike | None" = None,
        missing: Iterable[str | float] = (),
        rename: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        """Gives the network a table to train on. Inputs and outputs bind by label, and the weights stay."""
        changes = _validate_settings(settings)
        setup.set_table(
            self._project,
            _read_table_like(table, _read_options(missing, rename)),
            _as_list(target),
            task=checked_task(task),
            changes=changes,
        )
        self._protect(table, "table")
        self._protect(test_table, "test table")
        if test_table is not None:
            setup.set_test_table(
                self._project, _read_table_like(test_table, like=dataset_sources(self._data("A test")))
            )
        setup.change_settings(self._project, **changes)

    def rename(self, old: str, new: str) -> None:
        """Gives a column another name, in the table and in the model."""
        rename_column(self._project, old, new)

    def train(
        self,
        *,
        threshold: float | Literal["auto"] | None = None,
        trace: FilePath | None = None,
        force: bool = False,
        **settings: Any,
    ) -> Report:
        """Trains on from the present weights until a stopping rule applies. The settings are kept."""
        project = self._project
        if trace is not None:
            check_output(Path(trace), self._sources, force=force)
        setup.change_settings(project, **_validate_settings(settings))
        if "optimizer" in settings:
            project.training = project.training.without_arrays()
        tracing = nullcontext() if trace is None else trace_file.trace_writer(project, Path(trace))
        with applying_threshold(project, threshold), tracing as watch:
            session.train_project(project, None, watch)
        return self._report(str(project.training.stop))

    def search(self, *, executor: Executor | None = None) -> Report:
        """Replaces the network with the best that cross-validation finds. Test rows take no part."""
        best.search_best(self._project, executor=executor)
        return self._report("searched")

    def simplify(self, *, edges: int | None = None, executor: Executor | None = None) -> dict[str, Any]:
        """Removes what the network can do without, or cuts it to at most `edges`, and says what is left."""
        project = self._project
        return smallest.simplify_summary(project, *smallest.simplify(project, edges=edges, executor=executor))

    def _report(self, stop: str) -> Report:
        project, data = self._project, self._data("A report")
        model = project.model()
        scores = [score_rows(model, data, data.rows(part)) for part in SUBSETS]
        training, validation, test = (one.value if one else None for one in scores)
        return Report(project.training.epoch, stop, training, validation, test)

    def results(self) -> dict[str, Any]:
        """Each part's scores, the verdict and its warnings, as in `neuroloom train --json`."""
        data, balance = self._data("A verdict"), self._project.settings.balance
        results = evaluate_model(self._project.model(), data, balance)
        verdict = diagnose(results, balance, overfitting_epoch(self._project))
        return {part.name.lower(): results.summary(part) for part in results.subsets} | {
            "split": data.split_kind,
            "verdict": verdict.kind,
            "warnings": [doubt.text for doubt in verdict.warnings],
        }

    def _data(self, subject: str) -> Dataset:
        if self._project.data is None or not self._project.data.targets:
            raise InputError(f"{subject} needs data. Bind a table first.")
        return self._project.data

    def _predictions(self, table: TableLike) -> Predictions:
        model = self._project.model()
        rows = _read_table_like(table, like=model.sources.values(), also=target_sources(model))
        return predict_table(model, rows, training_dataset(self._project))

    def predict(self, table: TableLike) -> dict[str, NDArray[Any]]:
        """The columns that `neuroloom predict` prints, from raw values."""
        predictions = self._predictions(table)
        _warn(predictions.warnings)
        return dict(zip(predictions.header(), predictions.columns(), strict=True))

    def score(self, table: TableLike, *, importance: bool = False, curves: bool = False) -> dict[str, Any]:
        """What `neuroloom score --json` says of a table that holds the answers."""
        project = self._project
        if curves and not project.model().is_classifier:
            raise InputError("The curves are for classes, and this model predicts a number.")
        scored = score_table(self._predictions(table), training_dataset(project), project.settings.balance)
        _warn(scored.warnings)
        summary: dict[str, Any] = scored.summary()
        if importance:
            summary["importance"] = scored.results.importance()
        if curves:
            summary["curves"] = _as_arrays(curves_table(scored.results.subsets[Subset.TEST]))
        return summary

    def explain(self, table: TableLike, target: str | None = None) -> dict[str, NDArray[Any]]:
        """The columns that `neuroloom explain` prints: what each column adds to each row's prediction."""
        predictions = self._predictions(table)
        model = predictions.model
        _warn(predictions.warnings)
        explainer = ShapleyExplainer(model, training_dataset(self._project), find_head(model, target))
        cells, _ = match_columns(model.sources.values(), predictions.table)
        return _as_arrays([explainer.header(), *explainer.rows(cells)])

    def effects(
        self, hold: Mapping[str, object] | None = None, target: str | None = None
    ) -> dict[str, NDArray[Any]]:
        """Each column's effect curve, with the others at their usual values or at those in `hold`."""
        model = self._project.model()
        head, held = (
            find_head(model, target),
            parse_held_values(model, {n: str(v) for n, v in (hold or {}).items()}),
        )
        found = EffectGrid(model, self._data("An effect")).effects(model, held, head)
        return _as_arrays(effects_table(model.heads[head].target, found))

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
        self._data("A sweep")
        tried = [values] if isinstance(values, str) else list(values)
        candidates = sweeps.sweep_candidates(self._project, setting, tried, exact=exact)
        outcomes = comparison.cross_validate(candidates, folds=folds, executor=executor)
        return [
            {
                "value": value,
                "train_mean": one.training[0],
                "validation_mean": one.validation[0],
                "validation_std": one.validation[1],
            }
            for value, one in zip(tried, outcomes, strict=True)
        ]

    def export(
        self, path: FilePath, format: str | None = None, *, force: bool = False, **options: bool
    ) -> None:
        """Writes the format that the extension names. Drawings need the window or the command line."""
        registry.find_format(Path(path), format)
        check_output(Path(path), self._sources, force=force, whole_project=True)
        _warn(registry.save(self._project, Path(path), format, None, **options))

    def hand_in(self, path: FilePath, student: str = "") -> None:
        """Writes the `.nloom` file that `mark` takes, with the student's name in it."""
        self._project.student = student or self._project.student
        self.export(path, "nloom")

    def exercise(self, path: FilePath, *, force: bool = False, **rules: Any) -> None:
        """Writes an exercise of this goal or table, without the solution."""
        from neuroloom.engine.logic.exercises.making import write_exercise

        check_output(Path(path), self._sources, force=force)
        _warn(write_exercise(self._project, Path(path), **rules))
