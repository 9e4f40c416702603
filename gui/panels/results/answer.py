"""The model's answer for one row, and why."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from neuroloom.engine.data.dataset import Dataset
from neuroloom.engine.data.encoding import ColumnArrays, Source, format_cell
from neuroloom.engine.evaluation.explaining.contributions import Explanation, ShapleyExplainer
from neuroloom.engine.evaluation.results import cached_for_dataset
from neuroloom.engine.formats.charts.columns import draw_contributions
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.predictions import extrapolation_warnings, training_ranges
from neuroloom.engine.words import format_number
from neuroloom.gui.panels.results.refresher import ThrottledWorker, WorkerJob
from neuroloom.gui.plots.chart import SvgChart
from neuroloom.gui.state.runner import TrainingRunner
from neuroloom.gui.widgets import ComboBox, hbox, label, set_style_property, vbox

CLASSES_SHOWN = 3
PredictionQuery = tuple[Model, Dataset | None, ColumnArrays]


def _explain(question: PredictionQuery, head: int) -> tuple[PredictionQuery, int, Explanation]:
    model, data, cells = question
    return question, head, ShapleyExplainer(model, data, head).explain(cells)


def _format_input(source: Source, value: float) -> str:
    return f"usual {format_cell(source, source.fill)}" if np.isnan(value) else format_cell(source, value)


class RowPrediction(QWidget):
    def __init__(self, runner: TrainingRunner) -> None:
        super().__init__()
        self._runner = runner
        self.explanation: Explanation | None = None
        self._question: PredictionQuery | None = None
        self.headline, self.details = label(role="figure", wrap=True), label(role="muted", wrap=True)
        self.chart, self._target = (
            SvgChart("What each column contributes"),
            ComboBox("Target to explain", min_chars=6),
        )
        self.chart.setToolTip("Each bar is what one column adds, on the way from the base to the prediction.")
        self._work = ThrottledWorker(self, runner, self._job)
        self._work.result_ready.connect(self._receive)
        self._target.value_chosen.connect(lambda: self._work.request(immediately=True))
        heading = hbox(self.headline, self._target)
        heading.setStretch(0, 1)
        self.setLayout(vbox(heading, self.details, self.chart, spacing=2))

    def show_prediction(
        self, model: Model, data: Dataset | None, cells: ColumnArrays, *, immediately: bool = True
    ) -> None:
        predicted = model.predict(cells)
        if not np.isfinite(np.hstack(predicted)).all():
            self.show_error("These numbers are too large to give an answer.")
            return
        answers, shares = [], []
        for head, [values] in zip(model.heads, predicted, strict=True):
            name, classes = head.target.name, head.target.classes
            answer = classes[head.target.predict_class(values)] if classes else format_number(values[0], 5)
            answers.append(f"{name}: {answer}")
            likeliest = np.argsort(-values, kind="stable")[:CLASSES_SHOWN] if classes else ()
            shares += [f"p({classes[code]}) = {values[code]:.1%}" for code in likeliest]
            if head.target.threshold is not None:
                shares.append(f"“{classes[1]}” from {head.target.threshold * 100:g}% on")
        doubts = list(
            extrapolation_warnings(
                model, cached_for_dataset(training_ranges, model, data) if data else {}, cells
            )
        )
        self.headline.setText(",  ".join(answers))
        self.headline.show()
        self.details.setText("\n".join(filter(None, [*doubts, ",  ".join(shares)])))
        self.details.setVisible(bool(self.details.text()))
        set_style_property(self.details, "role", "warning" if doubts else "muted")
        self._target.set_options(enumerate(head.target.name for head in model.heads))
        self._target.setVisible(len(model.heads) > 1)
        self._question = model, data, cells
        self.chart.setEnabled(not immediately)  # The bars of another row fade until this one's arrive.
        self._work.request(immediately=immediately)

    def show_error(self, message: str) -> None:
        self._question = self.explanation = None
        self._work.cancel()
        self.headline.hide()
        self.details.setText(message)
        self.details.show()
        set_style_property(self.details, "role", "error")
        self.chart.set_chart(None)

    def _job(self) -> WorkerJob | None:
        return self._question and partial(_explain, self._question, self._target.value)

    def _receive(self, found: tuple[PredictionQuery, int, Explanation]) -> None:
        (model, _, cells), head, why = found
        self.explanation, is_share = why, bool(model.heads[head].target.classes)
        spelled = {
            name: _format_input(source, float(cells[name][0])) for name, source in model.sources.items()
        }
        self.chart.setEnabled(
            self._question is not None and (cells is self._question[2] or self._runner.is_training)
        )
        self.chart.set_chart(lambda sheet: draw_contributions(sheet, why, spelled, is_share))
