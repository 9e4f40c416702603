"""The content of the Predict panel: predicts typed values, the selected row, or every row of a file."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QProgressBar, QWidget

from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import ColumnArrays
from neuroloom.engine.data.table import Column, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.diagnostics import Evaluation
from neuroloom.engine.evaluation.scoring import has_targets, score_table
from neuroloom.engine.formats.files import atomic_write
from neuroloom.engine.formatting import format_count
from neuroloom.engine.inspection.explanations import EffectGrid
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.predictions import Predictions, predict_table
from neuroloom.engine.model.reading import read_for_model
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.workers import Worker
from neuroloom.gui.panels.results.pages import (
    ConfusionPage,
    CurvesPage,
    ImportancePage,
    PageData,
    ResidualsPage,
    ResultsPage,
    ScoresPage,
)
from neuroloom.gui.panels.results.prediction_form import PredictionForm, RowPrediction
from neuroloom.gui.panels.results.results_view import ResultsView
from neuroloom.gui.panels.results.row_views import RowTableView, data_columns, prediction_columns
from neuroloom.gui.widgets.controls import ElidedLabel, button, hbox, vbox
from neuroloom.gui.widgets.dialogs import ask_save_path
from neuroloom.gui.widgets.panel import AppContext


class ScoredFile(NamedTuple):
    predictions: Predictions
    training_data: Dataset | None
    scored: Evaluation | None
    warnings: list[str]


def _is_whole(one: Column) -> bool:
    return one.type == "number" and not (one.values % 1 > 0).any()


def score_file(model: Model, data: Dataset | None, balance: bool, path: Path) -> ScoredFile:
    table = read_for_model(model, path)
    # Whole numbers may be identifiers, and are handed back: 007 and twenty digits must stay as written.
    lagged = (source.lag for source in model.sources.values() if source.lag)
    read = [*model.sources, *(head.target.name for head in model.heads)]
    read += (name for lag in lagged for name in (lag.column, lag.time, lag.group) if name)
    read += (name for head in model.heads if head.target.one_hot for name in head.target.classes)
    if codes := [one.name for one in set(table.columns) - set(map(table.find, read)) if _is_whole(one)]:
        table = read_for_model(model, path, as_text=codes)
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


HINT = "Type values, or select a row anywhere. Blank fields count as the usual value, in grey."
PAD_HINT = "Draw a picture, or select a row anywhere."
UNTRAINED = "The weights are still random, so the answers mean nothing. Press Train."


def _save(predictions: Predictions, path: Path) -> Path:
    # Excel takes a CSV file for UTF-8 only if it starts with the byte order mark.
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        predictions.write_csv(file, with_table=True)
    return path


def _row_cells(model: Model, table: Table, number: int) -> ColumnArrays:
    return model.select_columns(table, np.array([number]))


class PredictionView(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._document = context, context.document
        self.scored_file: ScoredFile | None = None
        self._scorer: Model | None = None
        """The model that scored the file, or is scoring it."""
        self._name = self._outdated = ""
        self._selected: int | None = None
        self._about_row = ""
        self.form, self.file_results, self.prediction = (
            PredictionForm(),
            FileResultsView(context),
            RowPrediction(context.runner),
        )
        self.caption, self._progress = ElidedLabel("small"), QProgressBar(textVisible=False)
        self._back = button("Back to the form", self._go_back)
        self._save, self._cancel = button("Save as CSV…", self._ask_to_save), button("Cancel", self._go_back)
        score = context.commands.button("score_file")
        bar = hbox(self.caption, self._progress, self._cancel, self._save, self._back, score)
        body = hbox(self.form, self.file_results, self.prediction, spacing=12)
        bar.setStretch(0, 1)
        for place, stretch in enumerate((5, 7, 6)):
            body.setStretch(place, stretch)
        self.setLayout(vbox(bar, body, spacing=2))
        self.form.edited.connect(self._hear_edit)
        self.file_results.page_list.currentRowChanged.connect(self._arrange)
        self.file_results.rows.row_selected.connect(self._explain_file_row)
        self._reading, self._saving = Worker(self), Worker(self)
        self._reading.result_ready.connect(self._receive)
        self._reading.progress_changed.connect(lambda share: self._progress.setValue(round(100 * share)))
        self._reading.finished.connect(self._arrange)
        self._reading.failed.connect(self._close)
        self._saving.result_ready.connect(
            lambda path: self._document.notify(f"Saved the predictions in {path.name}.")
        )
        for task in (self._reading, self._saving):
            task.failed.connect(lambda message: self._document.notify(message, "error"))

    def refresh(self, change: Change) -> None:
        model, data, insight = self._document.model, self._data, self._context.inspection
        assert model is not None
        if change & Change.OPENED:
            self._close()
        elif self._scorer and not model.predicts_like(self._scorer):
            self._close()
            self._outdated = f"The model has changed since {self._name} was scored. Score it again."
        if change & (Change.EDIT | Change.THEME):
            self.form.set_model(
                model, insight.pixel_grid if data else None, lambda: EffectGrid(model, data).defaults
            )
            self.file_results.refresh_page()
        number = insight.selected_row if data else None
        is_new = number != self._selected or bool(change & Change.DATA and self._about_row)
        if is_new:
            self._selected, self._about_row = number, ""
            if data is not None and number is not None:
                self.form.set_row(_row_cells(model, data.table, number), number)
                self._about_row = _about(data, number)
        if is_new or change & ~(Change.INSPECTION | Change.SELECTION):
            self._answer(at_once=is_new or change != Change.WEIGHTS)
            self._arrange()

    def start_scoring(self, path: Path) -> None:
        """Scores a file with the model at rest. The last file's results go, even if this one is refused."""
        self._context.runner.pause()
        self._go_back()
        if model := self._document.model:
            self._scorer, self._name = model, path.name
            self._document.sources[path.absolute()] = "scored table"
            self._progress.reset()
            balance = self._document.project.settings.balance
            self._reading.start(partial(score_file, model, self._data, balance, path))
            self._arrange()

    @property
    def _data(self) -> Dataset | None:
        return self._document.project.data if self._document.bound_model else None

    def _hear_edit(self) -> None:
        self._about_row = self._outdated = ""
        self._answer()
        self._arrange()

    def _answer(self, at_once: bool = True) -> None:
        if self.scored_file is None and (model := self._document.model):
            try:
                self.prediction.show_prediction(model, self._data, self.form.cells(), immediately=at_once)
            except InputError as error:
                self.prediction.show_error(str(error))

    def _explain_file_row(self, number: int) -> None:
        assert self.scored_file is not None
        model, table = self.scored_file.predictions.model, self.scored_file.predictions.table
        self.prediction.show_prediction(
            model, self.scored_file.training_data, _row_cells(model, table, number)
        )
        self.prediction.show()

    def _receive(self, file: ScoredFile) -> None:
        self.scored_file = file
        self.file_results.set_file(file)
        warnings = [UNTRAINED, *file.warnings] if self._document.has_random_weights else file.warnings
        if remarks := [*warnings, *file.predictions.table.notes]:
            self._document.notify("\n".join(remarks), "warning" if warnings else "done")

    def _close(self) -> None:
        self._reading.cancel()
        self.scored_file, self._scorer, self._outdated = None, None, ""
        self.file_results.set_file(None)
        self._arrange()

    def _go_back(self) -> None:
        self._close()
        self._answer()

    def _arrange(self) -> None:
        file, is_reading = self.scored_file, self._reading.is_running
        has_row = (
            self.file_results.current_page is self.file_results.rows
            and self.file_results.rows.grid.currentIndex().isValid()
        )
        self.form.setVisible(file is None)
        self.prediction.setVisible(file is None or has_row)
        for widget in (self.file_results, self._save, self._back):
            widget.setVisible(file is not None)
        self._progress.setVisible(is_reading)
        self._cancel.setVisible(is_reading)
        if file is not None:
            rows, name = format_count(len(file.predictions), "row"), file.predictions.table.name
            self.caption.set_text(f"{rows} of {name}")
        else:
            hint = self._outdated or (HINT if self.form.fields else PAD_HINT)
            self.caption.set_text(UNTRAINED if self._document.has_random_weights else self._about_row or hint)

    def _ask_to_save(self) -> None:
        assert self.scored_file is not None
        name = f"{Path(self.scored_file.predictions.table.name).stem} predictions"
        if path := ask_save_path(self, self._context, "Save the predictions", name, ".csv", "CSV"):
            self._saving.start(partial(_save, self.scored_file.predictions, path))


def _about(data: Dataset, number: int) -> str:
    targets = map(data.table.column, data.targets)
    truth = ", ".join(f"{one.name} is {one.format_value(one.values[number]) or 'missing'}" for one in targets)
    part = Subset(data.parts[number]).name.lower()
    return f"Row {number + 1:,} ({part}), where {truth}. Change a value to see what would follow."
