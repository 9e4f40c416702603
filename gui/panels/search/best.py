"""Find the best network: lists the candidates as their scores arrive, and takes over the result."""

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QProgressBar

from neuroloom.engine.evaluation import runs
from neuroloom.engine.evaluation.comparison import lacks_rows
from neuroloom.engine.project.project import Project
from neuroloom.gui.actions import Command
from neuroloom.gui.panel import Context
from neuroloom.gui.panels.on_request import OnRequestPanel
from neuroloom.gui.panels.search.listing import Listing
from neuroloom.gui.state.changes import Change
from neuroloom.gui.state.tasks import Task
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import STRETCH, button, column, frame, label, row

if TYPE_CHECKING:
    from neuroloom.engine.evaluation.search.best import Standing

TITLE = "Find the best network"
INVITATION = "Candidates are cross-validated, and the best of them teach one network. Test rows take no part."
TAUGHT = "The blend mixes the candidates, and the new network imitates it. "
BENT = "Bent columns have extra inputs, called ramps, that let each number's effect bend."


class BestPanel(OnRequestPanel):
    follows = Change.DATA
    wants_height = 225

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.standing: Standing | None = None
        self._searched: Project | None = None
        """The project that the candidates were scored for."""
        self._outcome = ""
        self.task = Task(self)
        self.list, self.caption = Listing("Candidates", 0), label("", "small", wrap=True)
        self.list.horizontalHeader().setToolTip(BENT)
        self.progress = QProgressBar(textVisible=False)
        self.run, self.cancel = button(TITLE, self._toggle, primary=True), button("Cancel", self._cancel)
        self._side = frame(column(self.run, self.cancel, self.progress, self.caption, STRETCH, margin=8))
        self.setLayout(row(self._side, self.list, spacing=0))
        self.task.progressed.connect(lambda share: self.progress.setValue(round(100 * share)))
        self.task.produced.connect(self._arrive)
        self.task.failed.connect(lambda reason: self.document.notify(reason, "error"))
        self.task.ended.connect(self._show_state)
        self.document.changed.connect(self._cancel_if_outdated)

    def title(self) -> str:
        return "Best network"

    def applies(self) -> bool:
        return self.was_asked_for and not self._why_not()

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
                why_not=self._why_not,
            )
        ]

    def _why_not(self) -> str:
        return self.document.why_not_solve() or lacks_rows(self.document.project)

    def refresh(self, change: Change) -> None:
        self._side.setFixedWidth(round(240 * theme.scale))
        self._show_state()

    def _toggle(self) -> None:
        if self.task.is_running:
            self._keep()
        else:
            self._start()

    def _start(self) -> None:
        from neuroloom.engine.evaluation.search import best

        self.ask_for()
        if self.task.is_running:
            return
        self.context.runner.pause()
        self.context.runner.prepare()
        project = self.document.project
        self._searched = copy = replace(project, network=project.network.copy())
        self.standing, self._outcome = None, ""
        self.document.notify("Looking for the best network. Yours stays as it is until then.", "hint")
        self.progress.setValue(0)
        self.task.start_thread(lambda _: best.explore(copy))
        self._show_state()

    def _cancel(self) -> None:
        self.task.cancel()
        self._show_state()

    def _cancel_if_outdated(self, change: Change) -> None:
        project, searched = self.document.project, self._searched
        if searched is None:
            return
        is_outdated = searched.data is not project.data or change & Change.OPENED
        if self.task.is_running and (is_outdated or searched.settings.balance != project.settings.balance):
            self.standing, self._outcome = None, "The data changed, so the search was cancelled."
            self._cancel()
        elif is_outdated:
            self.standing, self._outcome, self._searched = None, "", None
            self._show_state()

    def _arrive(self, standing: "Standing") -> None:
        self.standing = standing
        if standing.is_final:
            self._keep()
        self._show_state()

    def _keep(self) -> None:
        from neuroloom.engine.evaluation.search import best

        assert self.standing is not None
        found, commands = self.standing.best, self.context.commands
        self.task.cancel()
        self.context.runner.pause()
        with self.document.edit(TITLE) as project:
            best.take_best(project, found)
            self._searched = replace(project)  # Taking the best deals the rows anew.
            project.runs = runs.with_present_run(project, "Best network")
        commands.run("fit")
        scores, taught = best.describe_scores(self.standing), TAUGHT if self.standing.is_final else ""
        self._outcome = f"Cross-validated {scores}. {taught}Undo brings back your network."
        self.document.notify(best.describe(found), "done", commands.offer("simplify"))
        self._show_state()

    def _show_state(self) -> None:
        is_running, standing = self.task.is_running, self.standing
        self.run.setText(
            "Stop and keep the best so far" if is_running else "Search again" if standing else TITLE
        )
        self.run.setEnabled(standing is not None or not is_running)
        for widget in (self.cancel, self.progress):
            widget.setVisible(is_running)
        if is_running and standing:
            is_teaching = standing.entries[0].share is not None
            doing = "The blend is teaching one network." if is_teaching else "Cross-validating."
            self.caption.setText(f"{doing} Best so far: {standing.best.name}.")
        else:
            self.caption.setText(self._outcome or INVITATION)
        measure = standing.measure if standing else None
        rows = [
            (name, measure.spell(score), f"{share:.0%}" if share else "")
            for name, score, share in (standing.entries if standing else ())
            if measure
        ]
        title = measure.title if measure else "score"
        titles = ("Candidate", title[0].upper() + title[1:], "In the blend")
        cells = self.list.show_rows(titles, rows)
        if standing:
            names = [entry.name for entry in standing.entries]
            for cell in cells[-1 if standing.is_final else names.index(standing.best.name)]:
                font = cell.font()
                font.setBold(True)
                cell.setFont(font)
