"""Asking the model: about values typed into a form, or about every row of a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QProgressBar

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.files import read_table
from neuroloom.engine.data.table import Column
from neuroloom.engine.formats.atomic import replacing
from neuroloom.engine.model import Model
from neuroloom.engine.predictions import Predictions, predict_table, training_ranges
from neuroloom.engine.slicing import sample_rows, usual_values
from neuroloom.engine.words import count, short_number
from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.dialogs import ask_where_to_save, ask_which_file
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.results.grid import Grid
from neuroloom.gui.panels.results.predict_form import PredictForm
from neuroloom.gui.tasks import Task
from neuroloom.gui.widgets import OneLine, button, column, row

HINT = "Type values to see the prediction. Blank fields count as the usual value, in grey."
UNTRAINED = "The weights are still random, so the answers mean nothing. Press Train."


def _is_whole(column: Column) -> bool:
    return column.type == "number" and not (column.values % 1 > 0).any()


def _score(model: Model, data: Dataset | None, path: Path, progress: Callable[[float], None]) -> Predictions:
    sources = list(model.sources.values())
    table = read_table(path, progress=progress, like=sources)
    # Whole numbers may be identifiers, and are handed back: 007 and twenty digits must stay as written.
    unread = set(table.columns).difference(table.find(source.name) for source in sources)
    if codes := [Source(one.name, "category") for one in unread if _is_whole(one)]:
        table = read_table(path, progress=progress, like=[*sources, *codes])
    return predict_table(model, table, data)


def _save(predictions: Predictions, path: Path, _: object) -> Path:
    # Excel takes a CSV file for UTF-8 only if it starts with the byte order mark.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        predictions.write_csv(file, with_table=True)
    return path


class PredictPanel(Panel):
    follows = Change.MODEL | Change.LOOKS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.scored: Predictions | None = None
        self._ranges_of: object = None
        self.form, self.grid, self.caption = PredictForm(), Grid("Predictions"), OneLine("small")
        self._progress = QProgressBar(textVisible=False)
        self._back, self._save = (
            button("Back to the form", self._close),
            button("Save as CSV…", self._ask_to_save),
        )
        self._cancel = button("Cancel", self._close)
        score = context.commands.button("score_file")
        bar = row(self.caption, self._progress, self._cancel, self._save, self._back, score)
        bar.setStretch(0, 1)
        self.setLayout(column(bar, self.form, self.grid, margin=6, spacing=2))
        self._reading, self._saving = Task(self), Task(self)
        self._reading.produced.connect(self._receive)
        self._reading.progressed.connect(lambda share: self._progress.setValue(round(100 * share)))
        self._reading.ended.connect(self._arrange)
        self._saving.produced.connect(
            lambda path: self.document.notify(f"Saved the predictions in {path.name}.")
        )
        for task in (self._reading, self._saving):
            task.failed.connect(lambda message: self.document.notify(message, "error"))

    def title(self) -> str:
        return "Predict"

    def applies(self) -> bool:
        """A circuit has its truth table instead."""
        project, model = self.document.project, self.document.model
        if project.data is not None:
            return not project.data.is_truth_table and self.document.fitted_model is not None
        return model is not None and bool(project.encoding.inputs)

    def commands(self) -> list[Command]:
        def why_not() -> str:
            return "" if self.applies() else "Predicting needs a network that is bound to a table's columns."

        tip = "Predict every row of another table. Its columns match by name."
        return [
            Command(
                "score_file",
                "Score a file…",
                "Data",
                self._ask_to_score,
                70,
                (),
                "file-find-outline",
                tip,
                why_not,
            )
        ]

    def refresh(self, change: Change) -> None:
        model = self.document.model
        assert model is not None
        targets = [head.target.name for head in model.heads]
        if change & Change.OPENED or (self.scored and self.scored.header()[: len(targets)] != targets):
            self._close()
        data = self._data
        if self._ranges_of != (basis := (data, model.sources)):  # They take a pass over every row.
            self._ranges_of, self.form.ranges = basis, training_ranges(model, data)
        self.form.show_model(model, lambda: usual_values(model, sample_rows(model, data)) if data else {})
        self._arrange()

    @property
    def _data(self) -> Dataset | None:
        return self.document.project.data if self.document.fitted_model else None

    def _ask_to_score(self) -> None:
        chosen = ask_which_file(self, self.context.preferences, "Score a file")
        if chosen and (model := self.document.model):
            self.wanted.emit()
            self._progress.reset()
            self._reading.start_thread(partial(_score, model, self._data, chosen))
            self._arrange()

    def _receive(self, scored: Predictions) -> None:
        self.scored, header, table, targets = scored, scored.header(), scored.table, len(scored.model.heads)

        def text(number: int, place: int) -> str:
            if place >= len(header):
                source = table.columns[place - len(header)]
                return source.spell(source.values[number])
            cell = next(scored.rows(number, number + 1))[place]
            if place >= targets:
                return cell and f"{float(cell):.1%}"
            return cell if scored.model.heads[place].target.classes else cell and short_number(float(cell), 4)

        self.grid.show_cells(scored.header_with_table(), range(1, len(scored) + 1), text)
        warnings = [UNTRAINED] * self.document.has_random_weights + scored.warnings
        if remarks := [*warnings, *table.notes]:
            self.document.notify(" ".join(remarks), "warning" if warnings else "done")

    def _close(self) -> None:
        self._reading.cancel()
        self.scored = None
        self.grid.show_cells([], [], lambda number, place: "")
        self._arrange()

    def _arrange(self) -> None:
        scored, is_reading = self.scored, self._reading.is_running
        self.form.setVisible(scored is None)
        for widget in (self.grid, self._save, self._back):
            widget.setVisible(scored is not None)
        self._progress.setVisible(is_reading)
        self._cancel.setVisible(is_reading)
        if scored is None:
            self.caption.show_text(UNTRAINED if self.document.has_random_weights else HINT)
        else:
            self.caption.show_text(f"{count(len(scored), 'row')} of {scored.table.name}, as last scored")

    def _ask_to_save(self) -> None:
        assert self.scored is not None
        name = f"{Path(self.scored.table.name).stem} predictions"
        if path := ask_where_to_save(
            self, self.context.preferences, "Save the predictions", name, ".csv", "CSV"
        ):
            self._saving.start_thread(partial(_save, self.scored, path))
