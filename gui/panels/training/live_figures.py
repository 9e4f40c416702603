"""The epoch, loss and score at the end of the toolbar."""

import time
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import mean_loss
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.encoding import ColumnArrays
from neuroloom.engine.data.matching import match_columns, take_rows
from neuroloom.engine.model import measures
from neuroloom.engine.model.examples import encode_examples
from neuroloom.engine.model.model import Model
from neuroloom.engine.model.scores import MIN_RELIABLE_ROWS, true_values
from neuroloom.engine.model.threshold import threshold_subset
from neuroloom.engine.project.problems import project_loss
from neuroloom.engine.project.state import StopReason
from neuroloom.engine.words import format_count, format_number
from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.panels.training.loss import history_point
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.runner import TrainingMode
from neuroloom.gui.state.tasks import Worker
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import ElidedLabel, hbox, plain_tooltip, vbox

SCORING_WORK, MIN_SCORED_ROWS, MAX_SCORED_ROWS = 10_000_000, 2000, 10_000
"""Weights × rows that can be judged between frames, and bounds on those rows."""
SCORE_TIME_SHARE = 0.01
"""During training, the score is brought up to date as often as this share of the time allows."""
NO_VALUE = "–"


class ScoringSample(NamedTuple):
    source: object
    subset: Subset
    metric: measures.Metric
    sign: str
    cells: ColumnArrays
    actual: list[Floats]


def _sample(model: Model, rows: Ints) -> tuple[str, Ints]:
    """Few enough to judge between frames, and the sign to put before a figure that comes from them."""
    most = int(np.clip(SCORING_WORK // len(model.parameters), MIN_SCORED_ROWS, MAX_SCORED_ROWS))
    if len(rows) <= most:
        return "", rows
    return "≈", np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _scored_rows(model: Model, data: Dataset) -> ScoringSample:
    part = threshold_subset(data)
    sign, rows = _sample(model, data.rows(part))
    cells = take_rows(match_columns(model.sources.values(), data.table)[0], rows)
    return ScoringSample(
        (data, model.sources, model.heads),
        part,
        measures.default_metric(data),
        sign,
        cells,
        true_values(model, data, rows),
    )


class LiveMetrics(Panel):
    observed_changes = Change.MODEL | Change.SETTINGS

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._scored: ScoringSample | None = None
        self._score_due = 0.0
        self._lags = False
        self._exact = Worker(self)
        self._exact.result_ready.connect(self._write_score)
        context.runner.state_changed.connect(self._stop_lagging)
        self.value_labels = {name: ElidedLabel("figure") for name in ("Epoch", "Loss", "Validation")}
        self._names = {name: ElidedLabel("small") for name in self.value_labels}
        for name, title in self._names.items():
            title.set_text(name)
        self.setLayout(
            hbox(*(vbox(self._names[name], self.value_labels[name], spacing=0) for name in self.value_labels))
        )

    def _stop_lagging(self) -> None:
        """Also once training stops, since the score of its last frame may have been passed over."""
        if self._lags or not self.context.runner.is_training:
            self._on_changed(Change.SETTINGS)

    def refresh(self, change: Change) -> None:
        document = self.document
        if change & Change.THEME:
            for figure in (*self.value_labels.values(), *self._names.values()):
                figure.setFixedWidth(round(76 * theme.scale))
        self.value_labels["Epoch"].set_text(f"{document.training_state.epoch:,}")
        self._lags = bool(change & Change.EDIT) and self.context.runner.is_training
        if self._lags:
            self._score_due = 0.0
            return  # The next snapshot brings the figures, and measuring them now would delay the edit.
        self.value_labels["Loss"].set_text(self._loss())
        if (
            change != Change.WEIGHTS
            or self.context.runner.mode is TrainingMode.IDLE
            or time.monotonic() >= self._score_due
        ):
            start = time.monotonic()
            self._show_score()
            self._score_due = start + (time.monotonic() - start) / SCORE_TIME_SHARE

    def _loss(self) -> str:
        """As recorded, unless the network or data has changed since; then it is measured afresh."""
        document, project = self.document, self.document.project
        state, model = document.training_state, document.bound_model
        if len(state.history.points) and (state.moments is not None or state.stop == StopReason.NO_GAIN):
            return format_number(history_point(state)[1])
        loss = project_loss(project) if model is not None else None
        if model is None or loss is None or project.data is None or document.training_blocker:
            return NO_VALUE
        sign, rows = _sample(model, project.data.rows(Subset.TRAINING))
        with np.errstate(all="ignore"):
            rows_used = encode_examples(document.training_model, project.data, rows, project.settings.balance)
            value = mean_loss(model.schedule, model.parameters, loss, *rows_used)
        return sign + format_number(value) if np.isfinite(value) else NO_VALUE

    def _show_score(self) -> None:
        model, data = self.document.bound_model, self.document.project.data
        self._exact.cancel()
        if model is None or data is None:
            self._scored = None
            self._write_score(None)
            return
        if self._scored is None or self._scored.source != (data, model.sources, model.heads):
            self._scored = _scored_rows(model, data)
        _, part, measure, sign, cells, actual = self._scored
        self._write_score(measure.compute(model, model.predict(cells), actual), sign)
        if sign and self.context.runner.mode is TrainingMode.IDLE:  # Then it must agree with Results.
            self._exact.start_thread(lambda progress: measure.evaluate(model, data, data.rows(part)))

    def _write_score(self, value: float | None, sign: str = "") -> None:
        title, figure, scored = self._names["Validation"], self.value_labels["Validation"], self._scored
        name = scored.subset.name.capitalize() if scored else "Validation"
        if scored is None or value is None:
            title.set_text(name)
            figure.set_text(NO_VALUE)
            return
        measure, rows = scored.metric, len(scored.actual[0])
        prefix = {measures.R2: "R² ", measures.AUC: "AUC ", measures.BALANCED_ACCURACY: "bal. "}.get(
            measure, ""
        )
        # As many decimals as there is room for.
        spare = 8 - len(prefix + sign)
        if measure.is_percentage:
            number = f"{value:.{1 if spare >= 6 else 0}%}"
        else:
            number = f"{max(value, -99):z.{max(0, spare - 2 - (value < 0) - (value <= -10))}f}".replace(
                "-", "−"
            )
        is_handful = rows < MIN_RELIABLE_ROWS and scored.subset == Subset.VALIDATION
        title.set_text(f"Only {format_count(rows, 'row')}" if is_handful else name)
        figure.set_text(prefix + sign + number)
        tip = f"{name} {measure.title}: {measure.format_value(value)}, on {'a sample of ' if sign else ''}"
        tip += format_count(rows, "row") if sign or not scored.sign else "all its rows"
        figure.setToolTip(plain_tooltip(tip + (". So few say little about new rows." if is_handful else ".")))
