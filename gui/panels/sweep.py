"""The Compare panel, which sweeps one hyperparameter over folds or seeds and plots the validation curve."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QProgressBar, QSpinBox

from neuroloom.engine.arrays import Floats
from neuroloom.engine.evaluation import cross_validation
from neuroloom.engine.evaluation.cross_validation import CandidateScores
from neuroloom.engine.project.project import Project
from neuroloom.engine.reports.ticks import log_ticks
from neuroloom.engine.selection.sweep import (
    EXACT_SETTINGS,
    HYPERPARAMETERS,
    parse_sweep_values,
    sweep_candidates,
)
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.workers import Worker
from neuroloom.gui.plots.layers import LineLayer, Polyline, ScatterLayer
from neuroloom.gui.plots.plot import Legend, Marker, Plot
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import (
    STRETCH,
    ComboBox,
    FormLayout,
    TwoLineLabel,
    button,
    frame,
    hbox,
    label,
    plain_tooltip,
    vbox,
)
from neuroloom.gui.widgets.panel import AppContext, OnDemandPanel
from neuroloom.gui.widgets.theme import theme

LOG_RATIO = 5
"""Errors that differ by more than this factor get a logarithmic axis."""
SMALLEST_LOG_ERROR = 1e-12
MOST_TICKS = 12
NUDGE = 0.05


def describe_sweep_result(outcome: CandidateScores) -> str:
    diverged = f" ({outcome.diverged} diverged)" if outcome.diverged else ""
    name = outcome.candidate.metric.title
    validation, training = map(outcome.format_score, (outcome.validation, outcome.training))
    return f"Validation {name} {validation}, training {training}{diverged}"


class SweepPlot(Plot):
    value_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__("Error by value")
        self._outcomes: Sequence[CandidateScores] = ()
        self._lines = LineLayer(self)
        self._dots, self._ring, self._crosses = (ScatterLayer(self) for _ in range(3))

    def markers(self) -> list[Marker]:
        colours = theme.colours
        marks = [
            Marker("Training ± SD", colours.accent, "line"),
            Marker("Validation ± SD", colours.good, "dashes"),
            Marker("To adopt", colours.text, "ring", hollow=True),
        ]
        return marks + [Marker("Diverged", colours.error, "x")] * any(one.diverged for one in self._outcomes)

    def set_results(
        self, outcomes: Sequence[CandidateScores], chosen: CandidateScores | None, title: str
    ) -> None:
        """A value that diverged is marked at the top, since its error would flatten all others."""
        self._outcomes = outcomes
        self.plot_item.setVisible(bool(outcomes))
        if not outcomes:
            return
        measure, places = outcomes[0].candidate.metric, np.arange(len(outcomes), dtype=float)
        diverged = np.array([one.diverged > 0 for one in outcomes])
        scores = np.array([(one.training, one.validation) for one in outcomes]).T
        scores[..., diverged] = np.nan
        unit = 100 if measure.is_percentage else 1
        errors, spreads = (1 - scores[0]) * unit, scores[1] * unit
        known = errors[np.isfinite(errors)]
        is_log = not measure.is_percentage and len(known) > 0 and known.max() > LOG_RATIO * known.min()
        heights = np.array([errors - spreads, errors, errors + spreads])
        if is_log:
            heights = np.log10(np.maximum(heights, max(known.min() / 2, SMALLEST_LOG_ERROR)))
        low, high = (np.nanmin(heights), np.nanmax(heights)) if len(known) else (0.0, 1.0)
        low = low if is_log else 0.0
        margin = 0.08 * (high - low) or 1.0
        training, validation, ring, *cross = self.markers()
        self._draw([training, validation], places + np.array([[-NUDGE], [NUDGE]]), np.maximum(heights, low))
        rings = np.c_[places + NUDGE, np.nan_to_num(heights[1, 1], nan=high)]
        self._ring.set_points(rings[[outcome is chosen for outcome in outcomes]], 0, [ring], 16)
        self._crosses.set_points(np.c_[places, np.full_like(places, high)][diverged], 0, cross, 11)
        self.set_tick_labels("left", log_ticks(low - margin, high + margin) if is_log else None)
        share = measure.title.replace("accuracy", "error, %").capitalize()
        self.set_axis_labels(title, share if measure.is_percentage else f"Error, 1 − {measure.title}")
        ticks = [(float(at), one.candidate.name) for at, one in enumerate(outcomes)]
        self.set_tick_labels("bottom", ticks[:: -(-len(ticks) // MOST_TICKS)])
        self.set_view_range((-0.5, len(outcomes) - 0.5), (low - margin, high + margin))

    def _draw(self, markers: list[Marker], x: Floats, heights: Floats) -> None:
        """Draws curves with error bars. `x` is [curves, values]; `heights` has lower, mean and upper."""
        lower, means, upper = np.stack(np.broadcast_arrays(x, heights), axis=-1)
        lines = []
        for marker, curve, bars in zip(markers, means, np.stack([lower, upper], axis=2), strict=True):
            ends = bars[np.isfinite(bars).all(axis=(1, 2))].reshape(-1, 2)
            lines += [
                Polyline(ends, marker.colour, as_segments=True),
                Polyline(curve, marker.colour, 2, style=marker.pen().style()),
            ]
        self._lines.set_lines(lines)
        dots = [marker._replace(symbol="o") for marker in markers]
        self._dots.set_points(means.reshape(-1, 2), np.indices(x.shape)[0].ravel(), dots, 7 * theme.scale)

    def _position(self, event: QMouseEvent) -> int | None:
        position = round(self.pixel_to_data(event.position()).x())
        return position if 0 <= position < len(self._outcomes) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self._position(event)
        one = None if position is None else self._outcomes[position]
        self.setToolTip(
            plain_tooltip(
                f"{one.candidate.name}: {describe_sweep_result(one)}.\nClick to choose it." if one else ""
            )
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (position := self._position(event)) is not None:
            self.value_clicked.emit(position)


INVITATION = "Sweep trains a copy for each value. Test rows take no part."


class SweepPanel(OnDemandPanel):
    observed_changes = Change.DATA
    preferred_height = 270

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.results: list[CandidateScores] = []
        self._chosen: CandidateScores | None = None
        self._swept: Project | None = None
        """The copy that the last sweep began from."""
        self._knob, self._over = HYPERPARAMETERS["width"], ""
        self.worker = Worker(self)
        self.legend, self.caption = Legend(), TwoLineLabel("small")
        self.setting = ComboBox(
            "Setting to sweep", ((name, knob.title) for name, knob in HYPERPARAMETERS.items())
        )
        self.values, self.exact = QLineEdit(), QCheckBox("Solve exactly, no hidden layer")
        self.repeats = QSpinBox(minimum=2, maximum=cross_validation.MAX_REPEATS, value=5)
        self.repeat_over = ComboBox("Repeat over", (("folds", "folds"), ("seeds", "seeds")))
        self.values.setAccessibleName("Values")
        self.repeats.setAccessibleName("Number of folds or seeds")
        self.run_button, self.adopt_button = (
            button("Sweep", self._toggle, primary=True),
            button("Adopt", self._adopt),
        )
        self.progress = QProgressBar(textVisible=False)
        self._lay_out()
        self.setting.value_chosen.connect(self._suggest_values)
        self.values.returnPressed.connect(self._start)
        self.worker.progress_changed.connect(self._show_progress)
        self.worker.result_ready.connect(self._show_outcomes)
        self.worker.failed.connect(lambda reason: self.document.notify(reason, "error"))
        self.worker.finished.connect(self._show_state)
        self.document.changed.connect(self._drop_if_outdated)

    def _lay_out(self) -> None:
        form = FormLayout()
        form.add_field("Vary", self.setting)
        form.add_field("Values", self.values, "A list such as 1, 2, 4, or a range such as 1-9")
        form.addRow(label("Over", "muted"), hbox(self.repeats, self.repeat_over))
        self._side = frame(
            vbox(form, self.exact, self.run_button, self.progress, self.adopt_button, STRETCH, margin=8)
        )
        self.caption.setContentsMargins(10, 0, 6, 4)
        self._views = vbox(self.legend, self.caption, spacing=1)
        self.setLayout(hbox(self._side, self._views, spacing=0))

    @cached_property
    def plot(self) -> SweepPlot:
        """Made on first use, which keeps launching quick."""
        plot = SweepPlot()
        plot.value_clicked.connect(lambda position: self._choose(self.results[position]))
        self._views.insertWidget(0, plot)
        return plot

    def title(self) -> str:
        return "Compare"

    def is_applicable(self) -> bool:
        return self.was_requested and not self._why_not()

    def commands(self) -> list[Command]:
        tip = "Cross-validate several values of width, depth, degree, learning rate and more"
        return [
            Command(
                "compare",
                "Compare: sweep a setting…",
                "Train",
                self._open,
                70,
                icon="scale-balance",
                tip=tip,
                disabled_reason=self._why_not,
            )
        ]

    def _why_not(self) -> str:
        return self.document.exercise_restriction() or cross_validation.why_no_validation(
            self.document.project
        )

    def _open(self) -> None:
        project, is_first = self.document.project, not self.was_requested
        self.request_show()
        if is_first and project.data is not None:
            is_plain_fit = project.data.task == "regression" and not project.network.of_kind("hidden")
            self.setting.set_value("degree" if is_plain_fit else "width")
            self._suggest_values()
        self.setting.setFocus()

    def refresh(self, change: Change) -> None:
        self._side.setFixedWidth(round(226 * theme.scale))
        if change & Change.OPENED:
            self._suggest_values()
        self._offer_exact()
        self._show_state()

    def _suggest_values(self) -> None:
        self.values.setText(HYPERPARAMETERS[self.setting.value].default_values)
        self.values.setCursorPosition(0)
        self.exact.setChecked(self.setting.value == "degree")
        self._offer_exact()

    def _offer_exact(self) -> None:
        data = self.document.project.data
        self.exact.setVisible(
            self.setting.value in EXACT_SETTINGS and data is not None and data.task == "regression"
        )

    def _drop_if_outdated(self, change: Change) -> None:
        if self._swept is not None and self._swept.data is not self.document.project.data:
            self.worker.cancel()
            self.results, self._chosen, self._swept = [], None, None
            self._show_state()

    def _toggle(self) -> None:
        if self.worker.is_running:
            self.worker.cancel()
        else:
            self._start()
        self._show_state()

    def _start(self) -> None:
        with self.document.synced_project() as project:
            copy = replace(project, network=project.network.copy())
        setting, text, exact = (
            self.setting.value,
            self.values.text(),
            self.exact.isVisible() and self.exact.isChecked(),
        )
        repeats, over_seeds = self.repeats.value(), self.repeat_over.value == "seeds"

        def sweep() -> list[CandidateScores]:
            candidates = sweep_candidates(copy, setting, parse_sweep_values(text), exact=exact)
            seeds = repeats if over_seeds else None
            return cross_validation.compare_candidates(candidates, folds=repeats, seeds=seeds)

        self.results, self._chosen, self._swept, self._knob = [], None, copy, HYPERPARAMETERS[setting]
        self._over = f"{repeats} {self.repeat_over.value}"
        self.document.message_posted.emit(None)
        self._show_progress(0)
        self.worker.start(sweep)
        self._show_state()

    def _show_progress(self, fraction: float) -> None:
        self.progress.setMaximum(100 if fraction else 0)
        self.progress.setValue(round(100 * fraction))

    def _show_outcomes(self, outcomes: list[CandidateScores]) -> None:
        self.results, self._chosen = outcomes, cross_validation.best_candidate(outcomes)

    def _choose(self, outcome: CandidateScores) -> None:
        self._chosen = outcome
        self._show_state()

    def _show_state(self) -> None:
        is_running, chosen = self.worker.is_running, self._chosen
        self.run_button.setText("Cancel" if is_running else "Sweep")
        self.progress.setVisible(is_running)
        self.adopt_button.setVisible(chosen is not None)
        self.plot.set_results(self.results, chosen, self._knob.title)
        self.legend.set_markers(self.plot.markers() if self.results else [])
        if chosen is not None:
            self.adopt_button.setText(self._adoption(chosen))
            is_best, rival = (
                chosen is cross_validation.best_candidate(self.results),
                cross_validation.first_within_one_se(self.results),
            )
            rank = "Best" if is_best else "Chosen"
            close = f" {self._named(rival)} is within one standard error of it." if is_best and rival else ""
            self.caption.set_text(
                f"{rank} over {self._over}: {self._named(chosen)}. {describe_sweep_result(chosen)}.{close}"
            )
        elif self.results:
            self.caption.set_text("Every value diverged or has no score. Try a lower learning rate.")
        else:
            self.caption.set_text("Training the copies…" if is_running else INVITATION)

    def _named(self, outcome: CandidateScores) -> str:
        return f"{self._knob.title} {outcome.candidate.name}"

    def _adoption(self, outcome: CandidateScores) -> str:
        return f"Adopt: {self._named(outcome)}"

    def _adopt(self) -> None:
        assert self._chosen is not None
        candidate = self._chosen.candidate
        self.context.runner.pause()
        with self.document.edit(self._adoption(self._chosen)) as project:
            cross_validation.apply_candidate(project, candidate)
        if not candidate.exact:
            self.context.runner.start()
