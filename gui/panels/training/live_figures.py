"""The epoch, loss and score at the end of the toolbar."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QLabel

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.compute.passes import mean_loss
from neuroloom.engine.data.dataset import Dataset, Part
from neuroloom.engine.data.encoding import Cells
from neuroloom.engine.data.matching import match, take
from neuroloom.engine.model import Model, make_heads
from neuroloom.engine.training.job import examples
from neuroloom.engine.training.problems import project_loss
from neuroloom.engine.training.scores import actual_values, score_predictions
from neuroloom.engine.training.session import training_encoding
from neuroloom.engine.training.state import Stop
from neuroloom.engine.words import short_number
from neuroloom.gui.changes import Change
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.training.loss import history_point
from neuroloom.gui.runner import Mode
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import column, label, plain_tip, row

SCORING_WORK, FEWEST_SCORED, MOST_SCORED = 10_000_000, 2000, 10_000
"""Weights × rows that can be judged between frames, and bounds on those rows."""
SCORE_TIME_SHARE = 0.01
"""During training, the score is brought up to date as often as this share of the time allows."""
NO_FIGURE = "–"


class ScoredRows(NamedTuple):
    source: object
    name: str
    sign: str
    cells: Cells
    actual: list[Floats]


def _sample(model: Model, rows: Ints) -> tuple[str, Ints]:
    """Few enough to judge between frames, and the sign to put before a figure that comes from them."""
    most = int(np.clip(SCORING_WORK // len(model.parameters), FEWEST_SCORED, MOST_SCORED))
    if len(rows) <= most:
        return "", rows
    return "≈", np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _scored_rows(model: Model, data: Dataset) -> ScoredRows:
    rows, name = data.rows(Part.VALIDATION), "Validation"
    if not len(rows):
        rows, name = data.rows(Part.TRAINING), "Training"
    sign, rows = _sample(model, rows)
    cells = take(match(model.sources.values(), data.table)[0], rows)
    return ScoredRows((data, model.sources, model.heads), name, sign, cells, actual_values(model, data, rows))


class LiveFigures(Panel):
    follows = Change.MODEL | Change.SETTINGS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._scored: ScoredRows | None = None
        self._score_due = 0.0
        self._lags = False
        context.runner.changed.connect(self._stop_lagging)
        self.figures = {name: label(NO_FIGURE, "figure") for name in ("Epoch", "Loss", "Validation")}
        self._names = {name: label(name, "small") for name in self.figures}
        self.setLayout(
            row(*(column(self._names[name], self.figures[name], spacing=0) for name in self.figures))
        )

    def _stop_lagging(self) -> None:
        if self._lags:
            self._hear(Change.SETTINGS)

    def refresh(self, change: Change) -> None:
        document = self.document
        if change & Change.THEME:
            for figure in self.figures.values():
                figure.setFixedWidth(round(76 * theme.scale))
        _show(self.figures["Epoch"], f"{document.state.epoch:,}")
        self._lags = bool(change & Change.EDIT) and self.context.runner.is_training
        if self._lags:
            self._score_due = 0.0
            return  # The next snapshot brings the figures, and measuring them now would delay the edit.
        _show(self.figures["Loss"], self._loss())
        if (
            change != Change.WEIGHTS
            or self.context.runner.mode is Mode.RESTING
            or time.monotonic() >= self._score_due
        ):
            start = time.monotonic()
            self._show_score()
            self._score_due = start + (time.monotonic() - start) / SCORE_TIME_SHARE

    def _loss(self) -> str:
        """As recorded, unless the network or data has changed since; then it is measured afresh."""
        document, project = self.document, self.document.project
        state, model = document.state, document.fitted_model
        if len(state.history.points) and (state.moments is not None or state.stop == Stop.NO_GAIN):
            return short_number(history_point(state)[1])
        loss = project_loss(project) if model is not None else None
        if model is None or loss is None or project.data is None or document.obstacle:
            return NO_FIGURE
        sign, rows = _sample(model, project.data.rows(Part.TRAINING))
        with np.errstate(all="ignore"):
            aimed = replace(model, heads=make_heads(project.network, training_encoding(project)))
            value = mean_loss(model.plan, model.parameters, loss, *examples(aimed, project.data, rows))
        return sign + short_number(value) if np.isfinite(value) else NO_FIGURE

    def _show_score(self) -> None:
        model, data = self.document.fitted_model, self.document.project.data
        result, name, sign = None, "Validation", ""
        if model is not None and data is not None:
            if self._scored is None or self._scored.source != (data, model.sources, model.heads):
                self._scored = _scored_rows(model, data)
            _, name, sign, cells, actual = self._scored
            result = score_predictions(model, model.predict(cells), actual)
        _show(self._names["Validation"], name)
        if result is None or result.value is None:
            _show(self.figures["Validation"], NO_FIGURE)
        else:
            _show(
                self.figures["Validation"],
                f"R² {sign}{short_number(max(result.value, -99), 2)}"
                if result.right is None
                else f"{sign}{result.value:.1%}",
            )
        self.figures["Validation"].setToolTip(plain_tip(f"{name} rows: {result}" if result else ""))


def _show(widget: QLabel, text: str) -> None:
    if widget.text() != text:
        widget.setText(text)
