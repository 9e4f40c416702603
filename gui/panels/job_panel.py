"""The base of the panels that run a long job on a copy of the project: Compare, Best network and Simplify."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from neuroloom.engine.evaluation.cross_validation import why_no_validation
from neuroloom.engine.project.project import Project
from neuroloom.gui.document.changes import Change
from neuroloom.gui.document.workers import Worker
from neuroloom.gui.widgets.controls import progress_bar
from neuroloom.gui.widgets.panel import AppContext, LazyPanel, OnDemandPanel


class JobPanel(LazyPanel, OnDemandPanel):
    """Runs and cancels a job, shows its progress and errors, and drops its results once they are outdated.

    A subclass gives `on_result`, `clear_results` and `update_widgets`, and lays `progress` out in `build`.
    """

    observed_changes = Change.DATA

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.source: Project | None = None
        """The copy of the project that the job was started on. None if there is no job and no result."""
        self.worker = Worker(self)
        self.worker.result_ready.connect(self.on_result)
        self.worker.failed.connect(lambda reason: self.document.notify(reason, "error"))
        self.worker.finished.connect(self.update_widgets)
        self.document.changed.connect(self._drop_if_outdated)

    def build(self) -> None:
        self.progress = progress_bar(self.worker)

    def disabled_reason(self) -> str:
        """Returns why the job cannot run on this project, or ""."""
        return self.document.exercise_restriction() or why_no_validation(self.document.project)

    def is_applicable(self) -> bool:
        return self.was_requested and not JobPanel.disabled_reason(self)

    def refresh(self, change: Change) -> None:
        self.update_widgets()

    def start_job(self, job: Callable[[Project], object]) -> None:
        """Shows the panel and runs `job` on a copy of the project, in place of any earlier job."""
        self.request_show()
        with self.document.synced_project() as project:
            self.source = replace(project, network=project.network.copy())
        self.clear_results()
        self.progress.setMaximum(0)  # A busy indicator, until the job reports progress.
        self.worker.start(partial(job, self.source))
        self.update_widgets()

    def cancel_job(self) -> None:
        """Stops the job. The results so far stay."""
        self.worker.cancel()
        self.update_widgets()

    def is_outdated(self, source: Project, change: Change) -> bool:
        """Returns whether results for `source` no longer hold after this change of the project."""
        return bool(change & Change.OPENED) or source.data is not self.document.project.data

    def on_result(self, result: Any) -> None:
        """Takes the job's result, or each value that it yields."""
        raise NotImplementedError

    def clear_results(self) -> None:
        raise NotImplementedError

    def update_widgets(self) -> None:
        """Shows the results, and whether the job is running."""
        raise NotImplementedError

    def _drop_if_outdated(self, change: Change) -> None:
        if self.source is not None and self.is_outdated(self.source, change):
            self.source = None
            self.clear_results()
            self.cancel_job()
