"""The Step through panel: one training step worked page by page, and the table of a run's updates."""

import math
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QModelIndex, QSignalBlocker, QUrl
from PySide6.QtGui import QHideEvent, QIcon, QShowEvent
from PySide6.QtWidgets import QMenu, QSpinBox, QTextBrowser, QToolButton, QWidget

from neuroloom.engine.arrays import ZERO_TOLERANCE, Ints
from neuroloom.engine.data.dataset import Subset
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.training_csv import csv_writer
from neuroloom.engine.formatting import format_number
from neuroloom.engine.inspection.stepper import pages
from neuroloom.engine.inspection.stepper.notation import DIGITS, EquationLine, Notation, StepPage, StepRow
from neuroloom.engine.inspection.stepper.walkthrough import (
    TEXTBOOK_LINK,
    Walkthrough,
    make_walkthrough,
    page_html,
    style_sheet,
)
from neuroloom.engine.inspection.stepper.worked_step import (
    apply_row_step,
    row_between,
    step_for_batch,
    step_for_row,
)
from neuroloom.engine.inspection.trace import UpdateTable, UpdateTrace, tabulate_updates
from neuroloom.engine.training.trainer import JobCache
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.recorder import TimelineRecorder, job_factory
from neuroloom.gui.document.training import TrainingMode
from neuroloom.gui.document.workers import Worker
from neuroloom.gui.export.printouts import HANDOUT_FORMATS, save_handout
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import ComboBox, ElidedLabel, button, hbox, label, vbox
from neuroloom.gui.widgets.dialogs import save_file
from neuroloom.gui.widgets.panel import AppContext, Panel, Printout
from neuroloom.gui.widgets.tables import Cell, TextTableView
from neuroloom.gui.widgets.theme import theme, with_alpha

MAX_TABLE_PARAMETERS = 1000
SHADE_OPACITY = 0.18


def _update_cell(table: UpdateTable, digits: int, row: int, column: int) -> Cell:
    """Returns a cell of the table of updates. Mistakes and the weights that changed are shaded."""
    value, is_parameter = table.rows[row][column], column >= table.first_parameter
    if math.isnan(value):
        return Cell()
    if not is_parameter and table.headings[column] == "mistake":
        return (
            Cell("yes", background=with_alpha(theme.colours.warning, SHADE_OPACITY)) if value else Cell("no")
        )
    has_changed = is_parameter and row > 0 and value != table.rows[row - 1][column]
    text = format_number(value, digits) if abs(value) > ZERO_TOLERANCE else "0"
    return Cell(text, background=with_alpha(theme.colours.accent, SHADE_OPACITY) if has_changed else None)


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
            self._replay.start(lambda: tabulate_updates(trace, past.updates(make_job())))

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
        self._arrange()
        headings = [heading.replace("->", " → ") for heading in table.headings]
        self.grid.set_cells(
            headings, ["start", *range(1, len(table.rows))], partial(_update_cell, table, digits)
        )
        self.grid.scrollToBottom()

    def _select_row(self, index: QModelIndex) -> None:
        if self.table is not None and index.row():
            self._context.inspection.select_row(int(self.table.column("row")[index.row() - 1]) - 1)

    def _save(self) -> None:
        table, name = self.table, f"{self._document.name} updates"
        assert table is not None

        def write(path: Path) -> None:
            with csv_writer(path, table.headings) as write_row:
                for row in table.rows:
                    write_row(row)

        if path := save_file(self, self._context, "Export updates", name, ".csv", "Table", write):
            self._document.notify(f"Saved the updates as {path.name}.")


class StepScope(Enum):
    ROW = "One row"
    BATCH = "Next batch"
    UPDATES = "Updates"


MOST_CHECKS = 64
"""For one press of the button. Each takes two forward passes."""


class StepperPanel(Panel):
    observed_changes = Change.EDIT | Change.WEIGHTS | Change.INSPECTION
    preferred_height = 270

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.walkthrough: Walkthrough | None = None
        self.page: StepPage | None = None
        self._rows: Ints = np.arange(0)
        """The rows of the table that the row number counts through."""
        self._picked: int | None = None
        self._checks: dict[int, EquationLine] = {}
        self._page_number = 0
        self.scope, self.page_choice = (
            ComboBox("Step for", [(one, one.value) for one in StepScope], min_chars=9),
            ComboBox("Page", min_chars=10),
        )
        self._scope_was_chosen = False
        self.updates = UpdatesView(context)
        self._place = context.document.training_state.epoch, context.document.training_state.cursor
        self.row_number = QSpinBox(minimum=1)
        self.row_number.setKeyboardTracking(False)
        self.row_number.setAccessibleName("Row")
        self.check_button = button("Check", self._check_page)
        self.check_button.setToolTip("Find this page's gradients again, by nudging each weight up and down")
        self.text = QTextBrowser(openLinks=False)
        self.text.setAccessibleName("Working")
        self.text.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.hint = label("", "muted", wrap=True)
        self._lay_out()
        self.scope.value_chosen.connect(self._choose_scope)
        self.row_number.valueChanged.connect(self._work_out)
        self.page_choice.value_chosen.connect(self._turn_to)
        self.text.anchorClicked.connect(self._check_link)
        context.runner.state_changed.connect(self._follow_runner)
        context.document.changed.connect(self._select_used_row)

    def _lay_out(self) -> None:
        commands = self.context.commands
        self.handout_button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.handout_button.setText("Handout")
        self.handout_button.setToolTip("Save the whole step as a worked example")
        self.handout_button.setMenu(QMenu(self.handout_button))
        self.handout_button.menu().addActions(
            [commands.action(f"handout{suffix}") for suffix in HANDOUT_FORMATS]
        )
        self.apply_button = button("Apply", self._take_step)
        self.apply_button.setToolTip("Make this update to the weights")
        back, on = (commands.button(name, show_text=False) for name in ("page_back", "page_on"))
        paging = hbox(
            self.row_number,
            back,
            self.page_choice,
            on,
            self.check_button,
            self.apply_button,
            self.handout_button,
            spacing=4,
        )
        paging.setStretchFactor(self.page_choice, 1)
        self._paging = QWidget()
        self._paging.setLayout(paging)
        controls = hbox(self.scope, self._paging, self.updates.controls, spacing=4)
        controls.setStretchFactor(self._paging, 1)
        controls.setStretchFactor(self.updates.controls, 1)
        controls.setContentsMargins(8, 4, 6, 2)
        self.hint.setMargin(12)
        self.text.document().setDocumentMargin(6)
        self.setLayout(vbox(controls, self.text, self.updates, self.hint, spacing=0))
        for filler in (self.text, self.updates, self.hint):
            self.layout().setStretchFactor(filler, 1)  # type: ignore[union-attr]
        self.setMinimumWidth(240)

    def title(self) -> str:
        return "Step through"

    def is_applicable(self) -> bool:
        return not self._why_not()

    def _why_not(self) -> str:
        project = self.document.project
        if not project.has_targets:
            return "Open a table, or give a truth table to learn, first."
        is_circuit = project.has_goal and self.document.plan.has_thresholds
        if is_circuit and project.settings.optimizer != "perceptron":
            return "Step neurons pass no gradient. Make them sigmoids, or use the perceptron rule."
        return ""

    def commands(self) -> list[Command]:
        def turn(pages: int) -> None:
            is_open = self.isVisible()
            self._open_pages()
            self._turn_to(self._page_number + pages * is_open)

        train = partial(Command, menu="Train/Step through", section=45, disabled_reason=self._why_not)
        return [
            train(
                "step_through",
                "Step through backpropagation",
                callback=self._open_pages,
                keys=("Ctrl+B",),
                icon="function-variant",
                tip="One step of training as the textbook writes it, with this network's numbers",
            ),
            train(
                "updates",
                "Table of updates",
                callback=partial(self._open, StepScope.UPDATES),
                icon="table-clock",
                tip="Every update so far: its row, sum, answer, mistake and new weights",
            ),
            train("page_on", "Next page", callback=partial(turn, 1), keys=("Ctrl+]",), icon="chevron-right"),
            train(
                "page_back",
                "Previous page",
                callback=partial(turn, -1),
                keys=("Ctrl+[",),
                icon="chevron-left",
            ),
            *(
                train(
                    f"handout{suffix}",
                    f"Save the step as a handout ({kind})…",
                    callback=partial(self._save, suffix),
                )
                for suffix, kind in HANDOUT_FORMATS.items()
            ),
        ]

    def _open(self, scope: StepScope) -> None:
        self.context.runner.pause()
        self.show_requested.emit()
        if scope != self.scope.value:
            self.scope.set_value(scope)
            self._choose_scope()

    def _open_pages(self) -> None:
        self.show_requested.emit()
        self._open(StepScope.BATCH if self.scope.value is StepScope.UPDATES else self.scope.value)

    def _select_used_row(self, change: Change) -> None:
        """After a step on one row, every view marks that row."""
        state = self.document.training_state
        before, self._place = self._place, (state.epoch, state.cursor)
        if self._place != before and not change & Change.OPENED:
            used = row_between(self.document.project, before, self._place)
            if used is not None:
                self._picked = used  # The pages go on to the next row.
                self.context.inspection.select_row(used)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.context.inspection.set_step_highlight(self.page and self.page.focus)

    def hideEvent(self, event: QHideEvent) -> None:
        self.context.inspection.set_step_highlight(None)

    def _follow_runner(self) -> None:
        if (
            self.context.runner.mode is not TrainingMode.STEP
        ):  # It is over at once, and the page would flicker.
            self._on_changed(Change.SETTINGS)

    def refresh(self, change: Change) -> None:
        if change & Change.OPENED:
            self._page_number, self._scope_was_chosen = 0, False
            self._show_row_number(0)
        if not self._scope_was_chosen and change & (Change.OPENED | Change.SETTINGS):
            # With the rows in order, one follows a book, and the book takes them as training does.
            self.scope.set_value(StepScope.ROW if self.document.project.settings.shuffle else StepScope.BATCH)
        if change & Change.THEME:
            # Large type leaves room for an icon alone.
            self.handout_button.setIcon(
                theme.icon("file-document-outline") if theme.is_presenting else QIcon()
            )
            self.text.document().setDefaultStyleSheet(style_sheet(theme.colours.muted, theme.colours.accent))
            self.text.setStyleSheet(f"QTextBrowser {{ font-size: {theme.font(14).pixelSize()}px; }}")
        picked, is_new = (
            self.context.inspection.inspected_row,
            self.context.inspection.inspected_row != self._picked,
        )
        self._picked = picked
        # A row that was picked in passing, as by typing it, must not lead away from the book's next step.
        in_passing = change != Change.INSPECTION and self.scope.value is StepScope.BATCH
        if is_new and picked is not None and self.scope.value is not StepScope.UPDATES and not in_passing:
            self._go_to_row(picked)
        elif change == Change.INSPECTION or (change == Change.WEIGHTS and self.context.runner.is_training):
            return
        self._work_out()

    def _go_to_row(self, picked: int) -> None:
        data = self.document.project.dataset
        if (
            not (self.scope.value is StepScope.BATCH and picked in self._rows)
            and data.parts[picked] == Subset.TRAINING
        ):
            self.scope.set_value(StepScope.ROW)
            self._rows = data.rows(Subset.TRAINING)
        if picked in self._rows:
            self._show_row_number(int(np.flatnonzero(self._rows == picked)[0]))

    def _choose_scope(self) -> None:
        self._scope_was_chosen = True
        self._show_row_number(0)
        self._work_out()

    def _show_row_number(self, place: int) -> None:
        with QSignalBlocker(self.row_number):
            self.row_number.setMaximum(max(1, len(self._rows)))
            self.row_number.setSuffix(f" of {len(self._rows):,}")
            self.row_number.setValue(place + 1)

    def _work_out(self) -> None:
        self.walkthrough, self.page, reason = None, None, "Pause training to work through its next step."
        lists = self.scope.value is StepScope.UPDATES
        self._paging.setHidden(lists)
        self.updates.setVisible(lists)
        self.updates.controls.setVisible(lists)
        if lists:
            self.updates.refresh()
        elif not self.context.runner.is_training:
            try:
                self.walkthrough = self._walk_through()
            except InputError as error:
                reason = str(error)
        self.hint.setText(reason)
        self.hint.setVisible(self.walkthrough is None and not lists)
        self.text.setVisible(self.walkthrough is not None)
        for control in (self.row_number, self.page_choice, self.check_button, self.apply_button):
            control.setEnabled(self.walkthrough is not None)
        if self.walkthrough is None:
            self.context.inspection.set_step_highlight(None)
            return
        titles = self.walkthrough.titles
        self.page_choice.set_options((n, f"{n + 1}/{len(titles)}  {title}") for n, title in enumerate(titles))
        self._turn_to(self._page_number)

    def _walk_through(self) -> Walkthrough:
        project, plan, place = self.document.project, self.document.plan, self.row_number.value() - 1
        if obstacle := self.document.training_blocker:
            raise InputError(obstacle)
        is_batch = self.scope.value is StepScope.BATCH
        if is_batch:
            step, self._rows = step_for_batch(project, plan)
        else:
            self._rows = project.dataset.rows(Subset.TRAINING)
        place = min(place, len(self._rows) - 1)
        table_row = int(self._rows[place])
        if not is_batch:
            step = step_for_row(project, plan, table_row)
        self._show_row_number(place)
        view = StepRow(
            step, Notation(project.network, plan), place if is_batch else 0, max(DIGITS, project.digits)
        )
        return make_walkthrough(project, view, table_row)

    def _turn_to(self, number: int) -> None:
        if self.walkthrough is None:
            return
        number = min(max(number, 0), self.page_choice.count() - 1)
        is_same, self._page_number = number == self._page_number, number
        self.page, self._checks = self.walkthrough.page(number), {}
        self.page_choice.setCurrentIndex(number)
        self.check_button.setEnabled(any(line.gradient_of is not None for line in self.page.lines))
        self._show_page(keep_place=is_same)
        self.context.inspection.set_step_highlight(self.page.focus if self.isVisible() else None)

    def _show_page(self, keep_place: bool = True) -> None:
        assert self.page is not None and self.walkthrough is not None
        bar = self.text.verticalScrollBar()
        position = bar.value() if keep_place else 0
        self.text.setHtml(page_html(self.page, self.walkthrough.row.digits, self._checks))
        bar.setValue(position)

    def _check_link(self, link: QUrl) -> None:
        if link.toString() == TEXTBOOK_LINK:
            self.context.commands.action("textbook").trigger()
        else:
            self._check_page(int(link.toString()))

    def _check_page(self, only: int | None = None) -> None:
        assert self.page is not None and self.walkthrough is not None
        lines = {line.gradient_of: line for line in self.page.lines if line.gradient_of is not None}
        for place in [p for p in lines if p not in self._checks and only in (None, p)][:MOST_CHECKS]:
            self._checks[place] = pages.gradient_check_line(self.walkthrough.row, lines[place])
        self._show_page()

    def _take_step(self) -> None:
        assert self.walkthrough is not None
        if self.scope.value is StepScope.BATCH:
            self.context.runner.step(batches=1)
        else:
            with self.document.edit("Step on one row") as project:
                apply_row_step(project, self.walkthrough.row.step)

    def printouts(self) -> list[Printout]:
        details = "One step of training with every number put in, for the row or batch under Step through."
        return [Printout("Worked step", "Backpropagation, as a handout.", details, self._write_handout)]

    def _write_handout(self, path: Path) -> None:
        self._open_pages()
        if self.walkthrough is None:
            raise InputError(self.hint.text())
        save_handout(path, self.walkthrough, self.document.project, self.document.name)

    def _save(self, suffix: str) -> None:
        self._open_pages()
        name, file_type, write = (
            f"{self.document.name} worked step",
            HANDOUT_FORMATS[suffix],
            self._write_handout,
        )
        if self.walkthrough is None:
            self.document.notify(self.hint.text(), "warning")
        elif path := save_file(
            self, self.context, "Save handout", name, suffix, file_type, write, other_suffixes=HANDOUT_FORMATS
        ):
            self.document.notify(f"Saved the worked step as {path.name}.")
