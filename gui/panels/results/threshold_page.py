"""Choosing the probability from which the later of two classes is the answer."""

from PySide6.QtCore import QPointF

from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.curves import class_curves
from neuroloom.engine.formats.charts.scores import draw_threshold
from neuroloom.engine.model import measures
from neuroloom.engine.model.threshold import best_threshold, threshold_subset, with_threshold
from neuroloom.engine.words import format_count
from neuroloom.gui.panels.results.pages import ConfusionMatrixView, PageData, ResultsPage
from neuroloom.gui.plots.chart import SvgChart
from neuroloom.gui.state.document import Document
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, ElidedLabel, NumberField, button, hbox, label, vbox


class ThresholdPage(ResultsPage):
    title, has_target_choice = "Threshold", True

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._drag = document, object()
        self.chart, self.matrix = (
            SvgChart("Recall and precision by threshold", draggable=True),
            ConfusionMatrixView(),
        )
        self.field, self.caption = NumberField("Threshold", step=0.01), ElidedLabel(fit_to_text=True)
        self.summary = label(role="small", wrap=True)
        self.chart.pressed.connect(self._begin_drag)
        self.chart.dragged.connect(self._follow)
        self.field.value_entered.connect(self._set)
        best, even = button("Suggest", self._suggest), button("Back to 0.5", lambda: self._set(None))
        best.setToolTip("The threshold with the highest balanced accuracy on these rows")
        body = hbox(self.chart, vbox(self.matrix, self.summary, STRETCH, spacing=2), spacing=4)
        body.setStretch(0, 1)
        self.setLayout(vbox(hbox(self.caption, self.field, best, even, STRETCH), body, spacing=4))

    def is_applicable(self, shown: PageData) -> bool:
        return len(shown.classes) == 2

    def set_results(self, shown: PageData) -> None:
        part = threshold_subset(shown.results.dataset)
        self._shown, outcome = shown, shown.results.subsets[part]
        self._target = outcome.model.heads[shown.target_index].target
        threshold = self._target.cutoff
        self.caption.set_text(f"Answer “{shown.classes[1]}” from a probability of")
        self.field.setFixedWidth(round(64 * theme.scale))
        self.field.set_value(threshold)
        self.matrix.set_evaluation(outcome, shown.target_index)
        self.matrix.setFixedSize(
            min(self.matrix.full_width, round(300 * theme.scale)), round(80 * theme.scale)
        )
        balanced = measures.BALANCED_ACCURACY
        sought = measures.positive_class(shown.results.dataset, shown.classes)
        counts = outcome.confusion_matrix(shown.target_index)
        found, false_alarms = int(counts[sought, sought]), int(counts[1 - sought, sought])
        self.summary.setText(
            f"Finds {found:,} of {counts[sought].sum():,} “{shown.classes[sought]}”, "
            f"with {format_count(false_alarms, 'false alarm')}\n"
            f"Accuracy {outcome.score}\nBalanced accuracy {balanced.format_value(outcome.metric_value(balanced))}\n"
            f"Drag the line. These are {part.name.lower()} rows, so the test rows stay a fair test."
        )
        curves = class_curves(outcome, shown.target_index, sought)
        self.chart.set_chart(curves and (lambda sheet: draw_threshold(sheet, curves, threshold, not sought)))

    def _begin_drag(self) -> None:
        self._drag = object()

    def _follow(self, point: QPointF) -> None:
        if self.chart.draw_result is not None:
            value = self.chart.draw_result.value_at(point.x())
            self._set(round(value, 2 if 0.05 < value < 0.95 else 3), self._drag)

    def _suggest(self) -> None:
        results = self._shown.results
        try:
            self._set(best_threshold(results.model, results.dataset, self._shown.target_index))
            self._document.notify("This threshold gives the highest balanced accuracy on these rows.")
        except InputError as error:
            self._document.show_error(error)

    def _set(self, threshold: float | None, gesture: object = None) -> None:
        with self._document.edit("Move the threshold", gesture) as project:
            project.encoding = with_threshold(project.encoding, threshold, self._target.name)
