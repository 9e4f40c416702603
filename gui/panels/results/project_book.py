"""The results on the project's own rows, kept up to date."""

from functools import partial

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.evaluation.flattery import ScoreWarning
from neuroloom.engine.evaluation.results import Results, evaluate_model
from neuroloom.engine.evaluation.verdict import UNTRAINED, Verdict, apply_fix, diagnose, overfitting_epoch
from neuroloom.engine.insight.pixels import PixelGrid
from neuroloom.engine.model.model import Model
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.results.book import ResultsView
from neuroloom.gui.panels.results.column_pages import EffectsPage, ImportancePage
from neuroloom.gui.panels.results.pages import ConfusionPage, CurvesPage, ResidualsPage, ScoresPage
from neuroloom.gui.panels.results.refresher import ThrottledWorker, WorkerJob
from neuroloom.gui.panels.results.threshold_page import ThresholdPage
from neuroloom.gui.state.changes import Change


def _assess(
    model: Model, dataset: Dataset, balance: bool, overrun: int | None, is_trained: bool
) -> tuple[Results, Verdict]:
    results = evaluate_model(model, dataset, balance)
    _ = results.table  # Worked out here, off the window's thread.
    return results, diagnose(results, balance, overrun) if is_trained else UNTRAINED


class ProjectResultsView(ResultsView):
    def __init__(self, context: AppContext) -> None:
        self._context, self._document = context, context.document
        self.scores, self.residuals, self.curves = ScoresPage(), ResidualsPage(), CurvesPage()
        self.confusion, self.threshold = ConfusionPage(self._square), ThresholdPage(context.document)
        self.importance, self.effects = ImportancePage(context), EffectsPage(context)
        pages = self.scores, self.confusion, self.residuals, self.threshold, self.curves
        super().__init__([*pages, self.importance, self.effects])
        self._work = ThrottledWorker(self, context.runner, self._job)
        self._work.result_ready.connect(lambda both: self.set_results(*both))
        self._work.failed.connect(self.clear_results)
        self.scores.fix_requested.connect(self._mend)
        for page in self.pages:
            page.row_selected.connect(context.inspection.select_row)
        for name in ("best_network", "simplify"):
            self.scores.button_row.addWidget(context.commands.button(name))

    def refresh(self, change: Change) -> None:
        if change & Change.OPENED or (
            self.results and self.results.dataset is not self._document.project.data
        ):
            self.clear_results("Scoring…")
        model, results = self._document.bound_model, self.results
        if change & Change.DATA:
            self._work.cancel()  # A job on the old data has nothing more to say.
        if change & (Change.MODEL | Change.SETTINGS):
            self._work.request(immediately=results is None or bool(change & Change.DATA))
        if results is None or model is None:
            return
        if change & Change.DATA and self._is_moved_threshold(results, model):
            self.set_results(results.with_model(model))
        elif change & Change.THEME or (change & Change.INSPECTION and self.current_page is self.effects):
            self.refresh_page()

    def _is_moved_threshold(self, results: Results, model: Model) -> bool:
        old = results.model
        same_classes = [h.target.classes for h in old.heads] == [h.target.classes for h in model.heads]
        return self.current_page is self.threshold and same_classes

    def _square(self) -> PixelGrid | None:
        return self._context.inspection.pixel_grid if self._document.bound_model else None

    def _job(self) -> WorkerJob | None:
        document, model, project = self._document, self._document.bound_model, self._document.project
        if model is None or project.data is None or project.data.is_truth_table:
            return None
        balance, is_trained = project.settings.balance, not document.has_random_weights
        return partial(_assess, model, project.data, balance, overfitting_epoch(project), is_trained)

    def _mend(self, doubt: ScoreWarning) -> None:
        self._context.runner.pause()
        if self._document.run_edit(doubt.fix, partial(apply_fix, doubt=doubt)):
            self._context.runner.start()
