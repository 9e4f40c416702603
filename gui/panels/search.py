"""The panels that search for a network: Best network and Simplify."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QProgressBar

from neuroloom.engine.evaluation import runs
from neuroloom.engine.evaluation.cross_validation import why_no_validation
from neuroloom.engine.project.project import Project
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.workers import Worker
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import STRETCH, button, frame, hbox, label, vbox
from neuroloom.gui.widgets.panel import AppContext, OnDemandPanel
from neuroloom.gui.widgets.tables import Cell, ListTableView
from neuroloom.gui.widgets.theme import theme

if TYPE_CHECKING:
    from neuroloom.engine.selection.search import Leaderboard
    from neuroloom.gui.panels.simplify_view import SimplifyView


TITLE = "Find the best network"
INVITATION = "Candidates are cross-validated, and the best of them teach one network. Test rows take no part."
TAUGHT = "The blend mixes the candidates, and the new network imitates it. "
BENT = "Bent columns have extra inputs, called ramps, that let each number's effect bend."


class BestNetworkPanel(OnDemandPanel):
    observed_changes = Change.DATA
    preferred_height = 225

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.leaderboard: Leaderboard | None = None
        self._searched: Project | None = None
        """The project that the candidates were scored for."""
        self._outcome = ""
        self.worker = Worker(self)
        self.list, self.caption = ListTableView("Candidates", 0), label("", "small", wrap=True)
        self.list.horizontalHeader().setToolTip(BENT)
        self.progress = QProgressBar(textVisible=False)
        self.run_button, self.cancel_button = (
            button(TITLE, self._toggle, primary=True),
            button("Cancel", self._cancel),
        )
        self._side = frame(
            vbox(self.run_button, self.cancel_button, self.progress, self.caption, STRETCH, margin=8)
        )
        self.setLayout(hbox(self._side, self.list, spacing=0))
        self.worker.progress_changed.connect(lambda share: self.progress.setValue(round(100 * share)))
        self.worker.result_ready.connect(self._arrive)
        self.worker.failed.connect(lambda reason: self.document.notify(reason, "error"))
        self.worker.finished.connect(self._show_state)
        self.document.changed.connect(self._cancel_if_outdated)

    def title(self) -> str:
        return "Best network"

    def is_applicable(self) -> bool:
        return self.was_requested and not self._why_not()

    def commands(self) -> list[Command]:
        return [
            Command(
                "best_network",
                TITLE,
                "Train",
                self._start,
                60,
                icon="trophy-outline",
                tip=INVITATION,
                disabled_reason=self._why_not,
            )
        ]

    def _why_not(self) -> str:
        return self.document.exercise_restriction() or why_no_validation(self.document.project)

    def refresh(self, change: Change) -> None:
        self._side.setFixedWidth(round(240 * theme.scale))
        self._show_state()

    def _toggle(self) -> None:
        if self.worker.is_running:
            self._keep()
        else:
            self._start()

    def _start(self) -> None:
        from neuroloom.engine.selection import search

        self.request_show()
        if self.worker.is_running:
            return
        self.context.runner.pause()
        self.context.runner.warm_up()
        project = self.document.project
        self._searched = copy = replace(project, network=project.network.copy())
        self.leaderboard, self._outcome = None, ""
        self.document.notify("Looking for the best network. Yours stays as it is until then.", "hint")
        self.progress.setValue(0)
        self.worker.start(lambda: search.iter_search(copy))
        self._show_state()

    def _cancel(self) -> None:
        self.worker.cancel()
        self._show_state()

    def _cancel_if_outdated(self, change: Change) -> None:
        project, searched = self.document.project, self._searched
        if searched is None:
            return
        is_outdated = searched.data is not project.data or change & Change.OPENED
        if self.worker.is_running and (is_outdated or searched.settings.balance != project.settings.balance):
            self.leaderboard, self._outcome = None, "The data changed, so the search was cancelled."
            self._cancel()
        elif is_outdated:
            self.leaderboard, self._outcome, self._searched = None, "", None
            self._show_state()

    def _arrive(self, standing: "Leaderboard") -> None:
        self.leaderboard = standing
        if standing.is_final:
            self._keep()
        self._show_state()

    def _keep(self) -> None:
        from neuroloom.engine.selection import search

        assert self.leaderboard is not None
        found, commands = self.leaderboard.best, self.context.commands
        self.worker.cancel()
        self.context.runner.pause()
        with self.document.edit(TITLE) as project:
            search.apply_found(project, found)
            self._searched = replace(project)  # Taking the best deals the rows anew.
            project.runs = runs.with_current_run(project, "Best network")
        commands.run("fit")
        scores, taught = search.describe_scores(self.leaderboard), TAUGHT if self.leaderboard.is_final else ""
        self._outcome = f"Cross-validated {scores}. {taught}Undo brings back your network."
        self.document.notify(search.describe_found(found), "done", commands.message_action("simplify"))
        self._show_state()

    def _show_state(self) -> None:
        is_running, standing = self.worker.is_running, self.leaderboard
        self.run_button.setText(
            "Stop and keep the best so far" if is_running else "Search again" if standing else TITLE
        )
        self.run_button.setEnabled(standing is not None or not is_running)
        for widget in (self.cancel_button, self.progress):
            widget.setVisible(is_running)
        if is_running and standing:
            is_teaching = standing.entries[0].weight is not None
            doing = "The blend is teaching one network." if is_teaching else "Cross-validating."
            self.caption.setText(f"{doing} Best so far: {standing.best.name}.")
        else:
            self.caption.setText(self._outcome or INVITATION)
        measure = standing.metric if standing else None
        rows = [
            (name, measure.format_value(score), f"{share:.0%}" if share else "")
            for name, score, share in (standing.entries if standing else ())
            if measure
        ]
        title = measure.title if measure else "score"
        titles = ("Candidate", title[0].upper() + title[1:], "In the blend")
        best = standing and (standing.entries[-1] if standing.is_final else standing.best).name
        self.list.set_rows(titles, [[Cell(text, bold=row[0] == best) for text in row] for row in rows])


class SimplifyPanel(OnDemandPanel):
    observed_changes = Change.NOTHING
    preferred_height = 225

    @cached_property
    def view(self) -> "SimplifyView":
        from neuroloom.gui.panels.simplify_view import SimplifyView

        page = SimplifyView(self.context)
        self.setLayout(vbox(page))
        return page

    def title(self) -> str:
        return "Simplify"

    def is_applicable(self) -> bool:
        return self.was_requested and not why_no_validation(self.document.project)

    def commands(self) -> list[Command]:
        tip = "Remove the edges, neurons and columns that the network can do without"
        return [
            Command(
                "simplify",
                "Simplify",
                "Train",
                self._start,
                60,
                icon="content-cut",
                tip=tip,
                disabled_reason=self._why_not,
            )
        ]

    def _why_not(self) -> str:
        document = self.document
        return (
            document.exercise_restriction()
            or why_no_validation(document.project)
            or document.training_blocker
        )

    def _start(self) -> None:
        self.view.start()
        self.request_show()

    def refresh(self, change: Change) -> None:
        self.view.refresh()
