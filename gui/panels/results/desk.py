"""Asking the model: about values in a form, about the selected row, or about every row of a file."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QProgressBar, QWidget

from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.data.encoding import Cells
from neuroloom.engine.data.matching import match, take
from neuroloom.engine.data.table import Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.explaining.effects import Profile
from neuroloom.engine.formats.atomic import replacing
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.predictions import Predictions
from neuroloom.engine.words import count
from neuroloom.gui.dialogs import ask_where_to_save
from neuroloom.gui.panel import Context
from neuroloom.gui.panels.results.answer import Answer
from neuroloom.gui.panels.results.predict_form import PredictForm
from neuroloom.gui.panels.results.scored_file import FileBook, ScoredFile, score_file
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.tasks import Task
from neuroloom.gui.widgets import OneLine, button, column, row

HINT = "Type values, or select a row anywhere. Blank fields count as the usual value, in grey."
PAD_HINT = "Draw a picture, or select a row anywhere."
UNTRAINED = "The weights are still random, so the answers mean nothing. Press Train."


def _save(predictions: Predictions, path: Path, _: object) -> Path:
    # Excel takes a CSV file for UTF-8 only if it starts with the byte order mark.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        predictions.write_csv(file, with_table=True)
    return path


def _row_cells(model: Model, table: Table, number: int) -> Cells:
    return take(match(model.sources.values(), table)[0], np.array([number]))


class Desk(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._document = context, context.document
        self.file: ScoredFile | None = None
        self._scorer: Model | None = None
        """The model that scored the file, or is scoring it."""
        self._name = self._outdated = ""
        self._selected: int | None = None
        self._about_row = ""
        self.form, self.book, self.answer = PredictForm(), FileBook(context), Answer(context.runner)
        self.caption, self._progress = OneLine("small"), QProgressBar(textVisible=False)
        self._back = button("Back to the form", self._go_back)
        self._save, self._cancel = button("Save as CSV…", self._ask_to_save), button("Cancel", self._go_back)
        score = context.commands.button("score_file")
        bar = row(self.caption, self._progress, self._cancel, self._save, self._back, score)
        body = row(self.form, self.book, self.answer, spacing=12)
        bar.setStretch(0, 1)
        for place, stretch in enumerate((5, 7, 6)):
            body.setStretch(place, stretch)
        self.setLayout(column(bar, body, spacing=2))
        self.form.edited.connect(self._hear_edit)
        self.book.contents.currentRowChanged.connect(self._arrange)
        self.book.rows.row_chosen.connect(self._explain_file_row)
        self._reading, self._saving = Task(self), Task(self)
        self._reading.produced.connect(self._receive)
        self._reading.progressed.connect(lambda share: self._progress.setValue(round(100 * share)))
        self._reading.ended.connect(self._arrange)
        self._reading.failed.connect(self._close)
        self._saving.produced.connect(
            lambda path: self._document.notify(f"Saved the predictions in {path.name}.")
        )
        for task in (self._reading, self._saving):
            task.failed.connect(lambda message: self._document.notify(message, "error"))

    def follow(self, change: Change) -> None:
        model, data, insight = self._document.model, self._data, self._context.insight
        assert model is not None
        if change & Change.OPENED:
            self._close()
        elif self._scorer and not model.predicts_like(self._scorer):
            self._close()
            self._outdated = f"The model has changed since {self._name} was scored. Score it again."
        if change & (Change.EDIT | Change.THEME):
            self.form.show_model(model, insight.square if data else None, lambda: Profile(model, data).usual)
            self.book.show_page()
        number = insight.selected_row if data else None
        is_new = number != self._selected or bool(change & Change.DATA and self._about_row)
        if is_new:
            self._selected, self._about_row = number, ""
            if data is not None and number is not None:
                self.form.fill(_row_cells(model, data.table, number), number)
                self._about_row = _about(data, number)
        if is_new or change & ~(Change.PROBE | Change.SELECTION):
            self._answer(at_once=is_new or change != Change.WEIGHTS)
            self._arrange()

    def score(self, path: Path) -> None:
        """Scores a file with the model at rest. The last file's results go, even if this one is refused."""
        self._context.runner.pause()
        self._go_back()
        if model := self._document.model:
            self._scorer, self._name = model, path.name
            self._document.sources[path.absolute()] = "scored table"
            self._progress.reset()
            balance = self._document.project.settings.balance
            self._reading.start_thread(partial(score_file, model, self._data, balance, path))
            self._arrange()

    @property
    def _data(self) -> Dataset | None:
        return self._document.project.data if self._document.fitted_model else None

    def _hear_edit(self) -> None:
        self._about_row = self._outdated = ""
        self._answer()
        self._arrange()

    def _answer(self, at_once: bool = True) -> None:
        if self.file is None and (model := self._document.model):
            try:
                self.answer.show_answer(model, self._data, self.form.cells(), at_once=at_once)
            except InputError as error:
                self.answer.show_fault(str(error))

    def _explain_file_row(self, number: int) -> None:
        assert self.file is not None
        model, table = self.file.predictions.model, self.file.predictions.table
        self.answer.show_answer(model, self.file.trained_on, _row_cells(model, table, number))
        self.answer.show()

    def _receive(self, file: ScoredFile) -> None:
        self.file = file
        self.book.show_file(file)
        warnings = [UNTRAINED, *file.warnings] if self._document.has_random_weights else file.warnings
        if remarks := [*warnings, *file.predictions.table.notes]:
            self._document.notify("\n".join(remarks), "warning" if warnings else "done")

    def _close(self) -> None:
        self._reading.cancel()
        self.file, self._scorer, self._outdated = None, None, ""
        self.book.show_file(None)
        self._arrange()

    def _go_back(self) -> None:
        self._close()
        self._answer()

    def _arrange(self) -> None:
        file, is_reading = self.file, self._reading.is_running
        has_row = self.book.page is self.book.rows and self.book.rows.grid.currentIndex().isValid()
        self.form.setVisible(file is None)
        self.answer.setVisible(file is None or has_row)
        for widget in (self.book, self._save, self._back):
            widget.setVisible(file is not None)
        self._progress.setVisible(is_reading)
        self._cancel.setVisible(is_reading)
        if file is not None:
            rows, name = count(len(file.predictions), "row"), file.predictions.table.name
            self.caption.show_text(f"{rows} of {name}")
        else:
            hint = self._outdated or (HINT if self.form.fields else PAD_HINT)
            self.caption.show_text(
                UNTRAINED if self._document.has_random_weights else self._about_row or hint
            )

    def _ask_to_save(self) -> None:
        assert self.file is not None
        name = f"{Path(self.file.predictions.table.name).stem} predictions"
        if path := ask_where_to_save(self, self._context, "Save the predictions", name, ".csv", "CSV"):
            self._saving.start_thread(partial(_save, self.file.predictions, path))


def _about(data: Dataset, number: int) -> str:
    targets = map(data.table.column, data.targets)
    truth = ", ".join(f"{one.name} is {one.spell(one.values[number]) or 'missing'}" for one in targets)
    part = Part(data.parts[number]).name.lower()
    return f"Row {number + 1:,} ({part}), where {truth}. Change a value to see what would follow."
