"""Sweeps one setting over folds or seeds on every core, and adopts the best value."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from PySide6.QtWidgets import QCheckBox, QLineEdit, QProgressBar, QSpinBox

from neuroloom.engine.evaluation import comparison, sweeps
from neuroloom.engine.evaluation.comparison import CandidateScores
from neuroloom.engine.project.project import Project
from neuroloom.gui.actions import Command
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.forms import FormLayout
from neuroloom.gui.panels.inside.sweep_plot import SweepPlot, describe_sweep_result
from neuroloom.gui.panels.on_request import OnDemandPanel
from neuroloom.gui.plots.plotting import Legend
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.tasks import Worker
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, ComboBox, TwoLineLabel, button, frame, hbox, label, vbox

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
        self._knob, self._over = sweeps.HYPERPARAMETERS["width"], ""
        self.worker = Worker(self)
        self.legend, self.caption = Legend(), TwoLineLabel("small")
        self.setting = ComboBox(
            "Setting to sweep", ((name, knob.title) for name, knob in sweeps.HYPERPARAMETERS.items())
        )
        self.values, self.exact = QLineEdit(), QCheckBox("Solve exactly, no hidden layer")
        self.repeats = QSpinBox(minimum=2, maximum=comparison.MAX_REPEATS, value=5)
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
        return self.document.exercise_restriction() or comparison.why_no_validation(self.document.project)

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
        self.values.setText(sweeps.HYPERPARAMETERS[self.setting.value].default_values)
        self.values.setCursorPosition(0)
        self.exact.setChecked(self.setting.value == "degree")
        self._offer_exact()

    def _offer_exact(self) -> None:
        data = self.document.project.data
        self.exact.setVisible(
            self.setting.value in sweeps.EXACT_SETTINGS and data is not None and data.task == "regression"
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

        def sweep(_: Callable[[float], None]) -> list[CandidateScores]:
            candidates = sweeps.sweep_candidates(copy, setting, sweeps.parse_sweep_values(text), exact=exact)
            seeds = repeats if over_seeds else None
            return comparison.cross_validate(candidates, folds=repeats, seeds=seeds)

        self.results, self._chosen, self._swept, self._knob = [], None, copy, sweeps.HYPERPARAMETERS[setting]
        self._over = f"{repeats} {self.repeat_over.value}"
        self.document.message_posted.emit(None)
        self._show_progress(0)
        self.worker.start_thread(sweep)
        self._show_state()

    def _show_progress(self, fraction: float) -> None:
        self.progress.setMaximum(100 if fraction else 0)
        self.progress.setValue(round(100 * fraction))

    def _show_outcomes(self, outcomes: list[CandidateScores]) -> None:
        self.results, self._chosen = outcomes, comparison.best_candidate(outcomes)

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
                chosen is comparison.best_candidate(self.results),
                comparison.first_within_one_se(self.results),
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
            comparison.apply_candidate(project, candidate)
        if not candidate.exact:
            self.context.runner.start()
