"""The table of a run's updates. Training keeps no such list: it is replayed when the table is shown."""

import math

from PySide6.QtCore import QModelIndex
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.trace_file import csv_writer
from neuroloom.engine.functions.rounding import ZERO_TOLERANCE
from neuroloom.engine.insight.stepper.row_view import DIGITS
from neuroloom.engine.insight.trace import UpdateTable, UpdateTrace, tabulate_updates
from neuroloom.engine.training.job import JobCache
from neuroloom.engine.words import format_number
from neuroloom.gui.dialogs import ask_save_path
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.results.grid import TextTableView
from neuroloom.gui.state.recorder import TimelineRecorder, job_factory
from neuroloom.gui.state.tasks import Worker
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import ElidedLabel, button, hbox, label, vbox

MAX_TABLE_PARAMETERS = 1000
SHADE_ALPHA = 45


class UpdatesView(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._document = context, context.document
        self._recorder = TimelineRecorder.for_document(context.document)
        self.table: UpdateTable | None = None
        self.grid, self.hint, self.summary = (
            TextTableView("Updates"),
            label("", "muted", wrap=True),
            ElidedLabel(),
        )
        self.hint.setMargin(12)
        self.next_button = button("Next", lambda: context.runner.step(batches=1))
        self.next_button.setToolTip("Train on the next batch")
        self.export_button = button("Export…", self._save)
        self.export_button.setToolTip("Save this table as CSV, with every digit")
        self.controls = QWidget()
        """For the panel's own top row."""
        controls = hbox(self.summary, self.next_button, self.export_button)
        controls.setStretchFactor(self.summary, 1)
        self.controls.setLayout(controls)
        self.summary.setIndent(6)
        self.setLayout(vbox(self.grid, self.hint, spacing=0))
        self._replay = Worker(self)
        self._replay.result_ready.connect(self._show)
        self._replay.failed.connect(self._say)
        self.grid.clicked.connect(self._select_row)

    def refresh(self) -> None:
        document = self._document
        self._replay.cancel()
        self.next_button.setEnabled(not document.training_blocker)
        if document.training_blocker:
            self._say(document.training_blocker)
        elif len(document.parameters) > MAX_TABLE_PARAMETERS:
            self._say(
                f"This table holds up to {MAX_TABLE_PARAMETERS:,} weights and biases. "
                "On the command line, train --trace writes any number."
            )
        elif not document.training_state.has_started:
            self._show(None)
        else:
            trace, past = UpdateTrace(document.project, document.plan), self._recorder.recording().past
            make_job = job_factory(document, JobCache())
            self._replay.start_thread(lambda _: tabulate_updates(trace, past.updates(make_job())))

    def _say(self, hint: str) -> None:
        self.table = None
        self.hint.setText(hint)
        self._arrange()

    def _arrange(self) -> None:
        self.summary.set_text(self.table.summary if self.table else "")
        self.hint.setHidden(self.table is not None)
        self.grid.setHidden(self.table is None)
        self.export_button.setEnabled(self.table is not None)

    def _show(self, table: UpdateTable | None) -> None:
        if table is None:
            self._say("Press Next or Train, and every update is listed here with the weights that it leaves.")
            return
        self.table, digits = table, max(DIGITS, self._document.project.digits)

        def is_mistake(place: int) -> bool:
            return place < table.first_parameter and table.headings[place] == "mistake"

        def text(line: int, place: int) -> str:
            value = table.rows[line][place]
            if math.isnan(value):
                return ""
            if is_mistake(place):
                return ("no", "yes")[int(value)]
            return format_number(value, digits) if abs(value) > ZERO_TOLERANCE else "0"

        def shade(line: int, place: int) -> QColor | None:
            """Marks mistakes, and the weights that changed."""
            value, colour = table.rows[line][place], QColor(theme.colours.accent)
            if is_mistake(place) and value == 1:
                colour = QColor(theme.colours.warning)
            elif place < table.first_parameter or not line or value == table.rows[line - 1][place]:
                return None
            colour.setAlpha(SHADE_ALPHA)
            return colour

        headings = [heading.replace("->", " → ") for heading in table.headings]
        self._arrange()
        self.grid.set_cells(headings, ["start", *range(1, len(table.rows))], text, shade)
        self.grid.scrollToBottom()

    def _select_row(self, index: QModelIndex) -> None:
        if self.table is not None and index.row():
            self._context.inspection.select_row(int(self.table.column("row")[index.row() - 1]) - 1)

    def _save(self) -> None:
        table, name = self.table, f"{self._document.name} updates"
        path = ask_save_path(self, self._context, "Export updates", name, ".csv", "Table")
        if table is None or path is None:
            return
        try:
            with csv_writer(path, table.headings) as write:
                for line in table.rows:
                    write(line)
        except InputError as error:
            self._document.notify(str(error), "error")
        else:
            self._document.notify(f"Saved the updates as {path.name}.")
