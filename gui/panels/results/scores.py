"""How good the model is. This is the only place where test rows appear."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QListWidget, QStackedWidget

from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.model import Model
from neuroloom.engine.training.results import assess
from neuroloom.engine.training.verdict import Verdict, judge
from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.results.result_pages import (
    ConfusionPage,
    ImportancePage,
    Page,
    Report,
    ResidualsPage,
    ScoresPage,
)
from neuroloom.gui.tasks import Task
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import Choice, column, row

LIVE_MILLISECONDS, RESTING_MILLISECONDS = 1000, 30
UNTRAINED = Verdict("unsure", "These are the scores of random weights. Press Train.")


def _report(model: Model, dataset: Dataset, is_trained: bool, with_importance: bool, _: object) -> Report:
    results = assess(model, dataset)
    return Report(
        results,
        judge(results) if is_trained else UNTRAINED,
        results.importance() if with_importance else None,
    )


class ResultsPanel(Panel):
    follows = Change.MODEL

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.report: Report | None = None
        self.scores, self.confusion = ScoresPage(), ConfusionPage()
        self.residuals, self.importance = ResidualsPage(), ImportancePage()
        self.contents, self.pages = QListWidget(), QStackedWidget()
        for title, page in (
            ("Scores", self.scores),
            ("Confusion", self.confusion),
            ("Residuals", self.residuals),
            ("Importance", self.importance),
        ):
            self.contents.addItem(title)
            self.pages.addWidget(page)
        self.contents.setAccessibleName("Results page")
        self.contents.setCurrentRow(0)
        self.contents.currentRowChanged.connect(self._turn_page)
        self.part, self.target = Choice("Rows to show", letters=4), Choice("Target to show", letters=4)
        for choice in (self.part, self.target):
            choice.chosen.connect(self._show)
            choice.hide()
        self.setLayout(
            row(column(self.contents, self.target, self.part, spacing=3), self.pages, margin=6, spacing=10)
        )
        self._task, self._is_stale = Task(self), False
        self._task.produced.connect(self._receive)
        self._task.failed.connect(self.scores.verdict.show_text)
        self._task.ended.connect(self._schedule)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._start)
        context.runner.changed.connect(self._hurry)

    def title(self) -> str:
        return "Results"

    def applies(self) -> bool:
        data = self.document.project.data
        return data is not None and not data.is_truth_table and self.document.fitted_model is not None

    def commands(self) -> list[Command]:
        def why_not() -> str:
            return "" if self.applies() else "Results need a table, and a network bound to it."

        tip = "Scores on training, validation and test rows"
        return [Command("results", "Results", "Train", self.wanted.emit, 60, (), "poll", tip, why_not)]

    def refresh(self, change: Change) -> None:
        if change & Change.THEME:
            for widget in (self.contents, self.part, self.target):
                widget.setFixedWidth(round(124 * theme.scale))
        if change & Change.DATA:
            # A job on the old data has nothing more to say.
            self._task.cancel()
        self._is_stale = True
        self._schedule()

    def _schedule(self) -> None:
        if self._is_stale and not self._timer.isActive() and not self._task.is_running:
            is_live = self.context.runner.is_training and self.report is not None
            self._timer.start(LIVE_MILLISECONDS if is_live else RESTING_MILLISECONDS)

    def _hurry(self) -> None:
        self._timer.stop()
        self._schedule()

    def _start(self) -> None:
        model, project = self.document.fitted_model, self.document.project
        if model is not None and project.data is not None and self.applies():
            is_trained = not self.document.has_random_weights
            self._is_stale = False
            with_importance = self.pages.currentWidget() is self.importance
            self._task.start_thread(partial(_report, model, project.data, is_trained, with_importance))

    def _receive(self, report: Report) -> None:
        self.report, outcomes = report, report.results.outcomes
        model = outcomes[Part.TRAINING].model
        self.part.offer((part, f"{part.name.capitalize()} rows") for part in reversed(outcomes))
        self.target.offer(enumerate(head.target.name for head in model.heads))
        unsuited = self.pages.indexOf(self.residuals if model.classifies else self.confusion)
        if self.contents.currentRow() == unsuited:
            self.contents.setCurrentRow(0)
        for position in range(self.contents.count()):
            self.contents.setRowHidden(position, position == unsuited)
        self._show()

    def _turn_page(self, position: int) -> None:
        self.pages.setCurrentIndex(position)
        self._show()
        if self.pages.currentWidget() is self.importance:
            self._is_stale = True
            self._hurry()

    def _show(self) -> None:
        page = self.pages.currentWidget()
        assert isinstance(page, Page)
        self.part.setVisible(page.by_part)
        self.target.setVisible(page.by_part and self.target.count() > 1)
        if self.report is not None:
            page.show_report(self.report, self.part.value, self.target.value)
