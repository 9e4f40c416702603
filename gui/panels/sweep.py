"""The Compare panel, which sweeps one hyperparameter over folds or seeds and plots the validation curve."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QSpinBox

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
from neuroloom.gui.panels.job_panel import JobPanel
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
from neuroloom.gui.widgets.panel import AppContext
from neuroloom.gui.widgets.theme import theme

LOG_RATIO = 5
"""Errors that differ by more than this factor get a logarithmic axis."""
SMALLEST_LOG_ERROR = 1e-12
MAX_TICKS = 12
CURVE_OFFSET = 0.05


def describe_sweep_result(result: CandidateScores) -> str:
    diverged = f" ({result.diverged} diverged)" if result.diverged else ""
    name = result.candidate.metric.title
    validation, training = map(result.format_score, (result.validation, result.training))
    return f"Validation {name} {validation}, training {training}{diverged}"


class SweepPlot(Plot):
    """The validation curve: training and validation error for each value, with standard deviations."""

    value_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__("Error by value")
        self._results: Sequence[CandidateScores] = ()
        self._lines = LineLayer(self)
        self._dots, self._ring, self._crosses = (ScatterLayer(self) for _ in range(3))

    def markers(self) -> list[Marker]:
        colours = theme.colours
        markers = [
            Marker("Training ± SD", colours.accent, "line"),
            Marker("Validation ± SD", colours.good, "dashes"),
            Marker("To adopt", colours.text, "ring", hollow=True),
        ]
        has_diverged = any(result.diverged for result in self._results)
        return [*markers, Marker("Diverged", colours.error, "x")] if has_diverged else markers

    def set_results(
        self, results: Sequence[CandidateScores], chosen: CandidateScores | None, title: str
    ) -> None:
        """Plots the results. A diverged value is marked at the top, as its error would flatten the rest."""
        self._results = results
        self.plot_item.setVisible(bool(results))
        if not results:
            return
        metric, positions = results[0].candidate.metric, np.arange(len(results), dtype=float)
        diverged = np.array([result.diverged > 0 for result in results])
        scores = np.array([(result.training, result.validation) for result in results]).T
        scores[..., diverged] = np.nan
        unit = 100 if metric.is_percentage else 1
        errors, deviations = (1 - scores[0]) * unit, scores[1] * unit
        known = errors[np.isfinite(errors)]
        is_log = not metric.is_percentage and len(known) > 0 and known.max() > LOG_RATIO * known.min()
        heights = np.array([errors - deviations, errors, errors + deviations])
        if is_log:
            heights = np.log10(np.maximum(heights, max(known.min() / 2, SMALLEST_LOG_ERROR)))
        low, high = (np.nanmin(heights), np.nanmax(heights)) if len(known) else (0.0, 1.0)
        low = low if is_log else 0.0
        margin = 0.08 * (high - low) or 1.0
        training, validation, ring, *cross = self.markers()
        x = positions + np.array([[-CURVE_OFFSET], [CURVE_OFFSET]])
        self._draw([training, validation], x, np.maximum(heights, low))
        rings = np.c_[positions + CURVE_OFFSET, np.nan_to_num(heights[1, 1], nan=high)]
        self._ring.set_points(rings[[result is chosen for result in results]], 0, [ring], 16)
        self._crosses.set_points(np.c_[positions, np.full_like(positions, high)][diverged], 0, cross, 11)
        self.set_tick_labels("left", log_ticks(low - margin, high + margin) if is_log else None)
        error_title = metric.title.replace("accuracy", "error, %").capitalize()
        self.set_axis_labels(title, error_title if metric.is_percentage else f"Error, 1 − {metric.title}")
        ticks = [(float(position), result.candidate.name) for position, result in enumerate(results)]
        self.set_tick_labels("bottom", ticks[:: -(-len(ticks) // MAX_TICKS)])
        self.set_view_range((-0.5, len(results) - 0.5), (low - margin, high + margin))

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
        return position if 0 <= position < len(self._results) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self._position(event)
        result = None if position is None else self._results[position]
        tip = f"{result.candidate.name}: {describe_sweep_result(result)}." if result else ""
        self.setToolTip(plain_tooltip(tip and f"{tip}\nClick to choose it."))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (position := self._position(event)) is not None:
            self.value_clicked.emit(position)


HINT = "Sweep trains a copy for each value. Test rows take no part."


class SweepPanel(JobPanel):
    """Cross-validates each value of one hyperparameter. The chosen value can then be adopted."""

    preferred_height = 270

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.results: list[CandidateScores] = []
        self._chosen: CandidateScores | None = None
        self._hyperparameter, self._repeats_text = HYPERPARAMETERS["width"], ""

    def build(self) -> None:
        super().build()
        self.plot, self.legend, self.caption = SweepPlot(), Legend(), TwoLineLabel("small")
        titles = ((name, hyperparameter.title) for name, hyperparameter in HYPERPARAMETERS.items())
        self.setting = ComboBox("Setting to sweep", titles)
        self.values, self.exact = QLineEdit(), QCheckBox("Solve exactly, no hidden layer")
        self.repeats = QSpinBox(minimum=2, maximum=cross_validation.MAX_REPEATS, value=5)
        self.repeat_over = ComboBox("Repeat over", (("folds", "folds"), ("seeds", "seeds")))
        self.values.setAccessibleName("Values")
        self.repeats.setAccessibleName("Number of folds or seeds")
        self.run_button = button("Sweep", self._toggle, primary=True)
        self.adopt_button = button("Adopt", self._adopt)
        form = FormLayout()
        form.add_field("Vary", self.setting)
        form.add_field("Values", self.values, "A list such as 1, 2, 4, or a range such as 1-9")
        form.addRow(label("Over", "muted"), hbox(self.repeats, self.repeat_over))
        controls = self.exact, self.run_button, self.progress, self.adopt_button
        self._sidebar = frame(vbox(form, *controls, STRETCH, margin=8))
        self.caption.setContentsMargins(10, 0, 6, 4)
        self.setLayout(hbox(self._sidebar, vbox(self.plot, self.legend, self.caption, spacing=1), spacing=0))
        self.setting.value_chosen.connect(self._suggest_values)
        self.values.returnPressed.connect(self._start)
        self.plot.value_clicked.connect(self._choose)

    def title(self) -> str:
        return "Compare"

    def commands(self) -> list[Command]:
        title, icon = "Compare: sweep a setting…", "scale-balance"
        tip = "Cross-validate several values of width, depth, degree, learning rate and more"
        return [Command("compare", title, "Train", self._open, 70, (), icon, tip, self.disabled_reason)]

    def _open(self) -> None:
        project, is_first = self.document.project, not self.was_requested
        self.request_show()
        if is_first and project.data is not None:
            is_plain_fit = project.data.task == "regression" and not project.network.of_kind("hidden")
            self.setting.set_value("degree" if is_plain_fit else "width")
            self._suggest_values()
        self.setting.setFocus()

    def refresh(self, change: Change) -> None:
        self._sidebar.setFixedWidth(round(226 * theme.scale))
        if change & Change.OPENED:
            self._suggest_values()
        self._update_exact_box()
        self.update_widgets()

    def _suggest_values(self) -> None:
        self.values.setText(HYPERPARAMETERS[self.setting.value].default_values)
        self.values.setCursorPosition(0)
        self.exact.setChecked(self.setting.value == "degree")
        self._update_exact_box()

    def _update_exact_box(self) -> None:
        data = self.document.project.data
        is_regression = data is not None and data.task == "regression"
        self.exact.setVisible(is_regression and self.setting.value in EXACT_SETTINGS)

    def _toggle(self) -> None:
        if self.worker.is_running:
            self.cancel_job()
        else:
            self._start()

    def _start(self) -> None:
        setting, text, repeats = self.setting.value, self.values.text(), self.repeats.value()
        exact = self.exact.isVisible() and self.exact.isChecked()
        seeds = repeats if self.repeat_over.value == "seeds" else None

        def sweep(project: Project) -> list[CandidateScores]:
            candidates = sweep_candidates(project, setting, parse_sweep_values(text), exact=exact)
            return cross_validation.compare_candidates(candidates, folds=repeats, seeds=seeds)

        self._hyperparameter = HYPERPARAMETERS[setting]
        self._repeats_text = f"{repeats} {self.repeat_over.value}"
        self.document.message_posted.emit(None)
        self.start_job(sweep)

    def on_result(self, result: list[CandidateScores]) -> None:
        self.results, self._chosen = result, cross_validation.best_candidate(result)

    def clear_results(self) -> None:
        self.results, self._chosen = [], None

    def _choose(self, position: int) -> None:
        self._chosen = self.results[position]
        self.update_widgets()

    def update_widgets(self) -> None:
        is_running, chosen = self.worker.is_running, self._chosen
        self.run_button.setText("Cancel" if is_running else "Sweep")
        self.progress.setVisible(is_running)
        self.adopt_button.setVisible(chosen is not None)
        self.plot.set_results(self.results, chosen, self._hyperparameter.title)
        self.legend.set_markers(self.plot.markers() if self.results else [])
        if chosen is not None:
            self.adopt_button.setText(self._adopt_title(chosen))
            is_best = chosen is cross_validation.best_candidate(self.results)
            simpler = cross_validation.first_within_one_se(self.results)
            rank = "Best" if is_best else "Chosen"
            caption = f"{rank} over {self._repeats_text}: {self._describe_value(chosen)}. "
            caption += f"{describe_sweep_result(chosen)}."
            if is_best and simpler:
                caption += f" {self._describe_value(simpler)} is within one standard error of it."
            self.caption.set_text(caption)
        elif self.results:
            self.caption.set_text("Every value diverged or has no score. Try a lower learning rate.")
        else:
            self.caption.set_text("Training the copies…" if is_running else HINT)

    def _describe_value(self, result: CandidateScores) -> str:
        return f"{self._hyperparameter.title} {result.candidate.name}"

    def _adopt_title(self, result: CandidateScores) -> str:
        return f"Adopt: {self._describe_value(result)}"

    def _adopt(self) -> None:
        assert self._chosen is not None
        candidate, runner = self._chosen.candidate, self.context.runner
        runner.pause()
        self.document.run_edit(
            self._adopt_title(self._chosen),
            lambda project: cross_validation.apply_candidate(project, candidate),
            lambda _: None if candidate.exact else runner.start(),
        )
