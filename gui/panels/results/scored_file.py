"""Another table's rows with the model's answers, and its full results if it holds the true ones."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.table import Column
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.scoring import ScoredTable, has_targets, score_table
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.predictions import Predictions, predict_table, read_for_model, target_sources
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.results.book import ResultsView
from neuroloom.gui.panels.results.column_pages import ImportancePage
from neuroloom.gui.panels.results.pages import (
    ConfusionPage,
    CurvesPage,
    PageData,
    ResidualsPage,
    ResultsPage,
    ScoresPage,
)
from neuroloom.gui.panels.results.row_list import RowTableView, data_columns, prediction_columns
from neuroloom.gui.widgets import vbox


class ScoredFile(NamedTuple):
    predictions: Predictions
    training_data: Dataset | None
    scored: ScoredTable | None
    warnings: list[str]


def _is_whole(one: Column) -> bool:
    return one.type == "number" and not (one.values % 1 > 0).any()


def score_file(
    model: Model, data: Dataset | None, balance: bool, path: Path, progress: Callable[[float], None]
) -> ScoredFile:
    table = read_for_model(model, path, progress=progress)
    # Whole numbers may be identifiers, and are handed back: 007 and twenty digits must stay as written.
    lagged = (source.lag for source in model.sources.values() if source.lag)
    read = [*model.sources, *(one.name for one in target_sources(model))]
    read += (name for lag in lagged for name in (lag.column, lag.time, lag.group) if name)
    read += (name for head in model.heads if head.target.one_hot for name in head.target.classes)
    if codes := [one.name for one in set(table.columns) - set(map(table.find, read)) if _is_whole(one)]:
        table = read_for_model(model, path, progress=progress, as_text=codes)
    predictions = predict_table(model, table, data)
    try:
        scored = score_table(predictions, data, balance) if has_targets(model, table) else None
    except InputError as error:  # The predictions are of use all the same.
        return ScoredFile(predictions, data, None, [*predictions.warnings, f"It was not scored. {error}"])
    return ScoredFile(predictions, data, scored, predictions.warnings)


class RowsPage(ResultsPage):
    title = "Rows"

    def __init__(self) -> None:
        super().__init__()
        self.grid = RowTableView("Predictions")
        self.grid.row_selected.connect(self.row_selected)
        self.setLayout(vbox(self.grid))

    def set_results(self, shown: PageData) -> None:
        """The rows are there with or without results."""


class FileResultsView(ResultsView):
    def __init__(self, context: AppContext) -> None:
        self.rows, self.scores, self.confusion = RowsPage(), ScoresPage(), ConfusionPage()
        pages = self.rows, self.scores, self.confusion, ResidualsPage(), CurvesPage(), ImportancePage(context)
        super().__init__(pages)

    def set_file(self, file: ScoredFile | None) -> None:
        if file is None:
            self.rows.grid.set_rows(np.empty(0, int), [])
        else:
            predictions = file.predictions
            fields = prediction_columns(predictions.model, predictions.values)
            self.rows.grid.set_rows(
                np.arange(len(predictions)), [*fields, *data_columns(predictions.table, slice(None))]
            )
        if file is None or file.scored is None:
            self.set_results(None)
        else:
            self.set_results(file.scored.results, file.scored.verdict)
            self.set_current_page(self.scores)
