"""The table of a run's updates. Training keeps no such list: it is replayed when the table is shown."""

import math

from PySide6.QtCore import QModelIndex
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.trace_file import writing
from neuroloom.engine.functions.rounding import ROUNDING
from neuroloom.engine.insight.stepper.row_view import DIGITS
from neuroloom.engine.insight.trace import Trace, UpdateTable, tabulate
from neuroloom.engine.training.job import JobMaker
from neuroloom.engine.words import short_number
from neuroloom.gui.dialogs import ask_where_to_save
from neuroloom.gui.panel import Context
from neuroloom.gui.panels.results.grid import Grid
from neuroloom.gui.state.recorder import Recorder, job_maker
from neuroloom.gui.state.tasks import Task
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import OneLine, button, column, label, row

MOST_PARAMETERS = 1000
SHADE_ALPHA = 45


class UpdatesView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._document = context, context.document
        self._recorder = Recorder.of(context.document)
        self.table: UpdateTable | None = None
        self.grid, self.hint, self.summary = Grid("Updates"), label("", "muted", wrap=True), OneLine()
        self.hint.setMargin(12)
        self.step = button("Next", lambda: context.runner.step(batches=1))
        self.step.setToolTip("Train on the next batch")
        self.save = button("Export…", self._save)
        self.save.setToolTip("Save this table as CSV, with every digit")
        self.controls = QWidget()
        """For the panel's own top row."""
        controls = row(self.summary, self.step, self.save)
        controls.setStretchFactor(self.summary, 1)
        self.controls.setLayout(controls)
        self.summary.setIndent(6)
        self.setLayout(column(self.grid, self.hint, spacing=0))
        self._replay = Task(self)
        self._replay.produced.connect(self._show)
        self._replay.failed.connect(self._say)
        self.grid.clicked.connect(self._select_row)

    def refresh(self) -> None:
        document = self._document
        self._replay.cancel()
        self.step.setEnabled(not document.obstacle)
        if document.obstacle:
            self._say(document.obstacle)
        elif len(document.parameters) > MOST_PARAMETERS:
            self._say(
                f"This table holds up to {MOST_PARAMETERS:,} weights and biases. "
                "On the command line, train --trace writes any number."
            )
        elif not document.state.has_begun:
            self._show(None)
        else:
            trace, past = Trace(document.project, document.plan), self._recorder.record().past
            make_job = job_maker(document, JobMaker())
            self._replay.start_thread(lambda _: tabulate(trace, past.updates(make_job())))

    def _say(self, hint: str) -> None:
        self.table = None
        self.hint.setText(hint)
        self._arrange()

    def _arrange(self) -> None:
        self.summary.show_text(self.table.summary if self.table else "")
        self.hint.setHidden(self.table is not None)
        self.grid.setHidden(self.table is None)
        self.save.setEnabled(self.table is not None)

    def _show(self, table: UpdateTable | None) -> None:
        if table is None:
            self._say("Press Next or Train, and every update is listed here with the weights that it leaves.")
            return
        self.table, digits = table, max(DIGITS, self._document.project.digits)

        def is_mistake(place: int) -> bool:
            return place < table.first_parameter and table.headings[place] == "mistake"

        def text(line: int, place: int) -> str:
            value = table.lines[line][place]
            if math.isnan(value):
                return ""
            if is_mistake(place):
                return ("no", "yes")[int(value)]
            return short_number(value, digits) if abs(value) > ROUNDING else "0"

        def shade(line: int, place: int) -> QColor | None:
            """Marks mistakes, and the weights that changed."""
            value, colour = table.lines[line][place], QColor(theme.colours.accent)
            if is_mistake(place) and value == 1:
                colour = QColor(theme.colours.warning)
            elif place < table.first_parameter or not line or value == table.lines[line - 1][place]:
                return None
            colour.setAlpha(SHADE_ALPHA)
            return colour

        headings = [heading.replace("->", " → ") for heading in table.headings]
        self._arrange()
        self.grid.show_cells(headings, ["start", *range(1, len(table.lines))], text, shade)
        self.grid.scrollToBottom()

    def _select_row(self, index: QModelIndex) -> None:
        if self.table is not None and index.row():
            self._context.insight.select_row(int(self.table.column("row")[index.row() - 1]) - 1)

    def _save(self) -> None:
        table, name = self.table, f"{self._document.name} updates"
        path = ask_where_to_save(self, self._context, "Export updates", name, ".csv", "Table")
        if table is None or path is None:
            return
        try:
            with writing(path, table.headings) as write:
                for line in table.lines:
                    write(line)
        except InputError as error:
            self._document.notify(str(error), "error")
        else:
            self._document.notify(f"Saved the updates as {path.name}.")
