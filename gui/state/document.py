"""The open project, its undo stack and its change signals. Views follow it, and never call each other.

The document and the runner take turns with the project. While a trainer runs, the runner passes its
snapshots to `show_training`, and the graph lags behind. Before anything reads or changes the graph, the
document calls `halt`, and stores what it gets back as one undo step. It then makes the edit, if there is
one, announces both as one `Change`, and calls `go_on` with the edit's own part of that. There the runner
decides whether to rest, resume or retrain. A pause is such a turn without an edit, after which it rests.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from neuroloom.engine.compute.passes import Signals, forward
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.runs import with_present_run
from neuroloom.engine.network.graph import Patch
from neuroloom.engine.network.parts import Link
from neuroloom.engine.project.exercise import SOLVES_IT
from neuroloom.engine.project.problems import Fix
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.state import TrainingState
from neuroloom.engine.training import session
from neuroloom.engine.workers import progress
from neuroloom.gui.state.changes import Change, Level, Notice, Offer, Selection, classify
from neuroloom.gui.state.derived import Derived
from neuroloom.gui.state.undo import TRAINING, Step, UndoStack, recorded
from neuroloom.gui.state.waiting import Waiting, WithdrawnError

Result = TypeVar("Result")
MANY_EDGES = 30_000
"""From here on, one walk through the graph would be felt as a stall."""


class Trained(NamedTuple):
    state: TrainingState
    follows_edit: bool
    """It was retraining for the latest edit, so the two are undone together."""


class Training(Protocol):
    @property
    def is_training(self) -> bool: ...
    def halt(self) -> Trained | None: ...
    def go_on(self, edited: Change) -> None: ...
    def pause(self) -> None: ...


def stamp(path: Path | None) -> str | None:
    """Differs once the file has been written again. None if there is no file."""
    try:
        found = path.stat() if path else None
    except OSError:
        return None
    return f"{found.st_mtime_ns} {found.st_size}" if found else None


class Document(QObject, Derived):
    changed = Signal(object)
    """Carries a `Change`."""
    status_changed = Signal()
    """The name, the saved state or the undo stack."""
    noticed = Signal(object)
    """Carries a `Notice`, or None to take the last one back."""
    file_offered = Signal(object)
    """Carries the path of a table or a PLA that the user opened or dropped, for its panel to load."""
    open_wanted = Signal(object)
    """Carries the path of a file to open, as if from the File menu."""
    runner: Training

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.waiting = Waiting(self)
        self._news: list[Change] = []
        self._reset(Project(), None, "")

    def _reset(self, project: Project, path: Path | None, name: str) -> None:
        self.project, self.path, self.name = project, path, name or (path.stem if path else "Untitled")
        self.stamp = stamp(path)
        """That of the file as it was opened or last saved."""
        self.sources: dict[Path | None, str] = {path: "project"}
        """The files that were read for this project, which no export may replace."""
        self.undo_stack = UndoStack()
        self.selection = Selection()
        self.probe: dict[int, float] = {}
        """The values that the user has put on input neurons; 0 where absent."""
        self._saved_position: object = self.undo_stack.position
        self._live = None
        self._forget(Change.EVERYTHING)

    def open(self, project: Project, path: Path | None = None, name: str = "", *, saved: bool = True) -> None:
        """`path` is where Save writes; an example or an import has none."""
        self.runner.pause()
        self._reset(project, path, name)
        if not saved:
            self._saved_position = None
        self.noticed.emit(None)
        self._announce(Change.EVERYTHING)

    @property
    def is_modified(self) -> bool:
        return self._live is not None or self._saved_position is not self.undo_stack.position

    @property
    def began_saved(self) -> bool:
        """Undoing every step would lead back to what is on disk."""
        return self._saved_position is self.undo_stack.floor

    def mark_saved(self, path: Path) -> None:
        self.path, self.name, self._saved_position = path, path.stem, self.undo_stack.position
        self.stamp, self.sources[path] = stamp(path), "project"
        self.status_changed.emit()

    def branch_off(self, name: str) -> None:
        """The latest edit has made another project of this one, which Save must not write over the old."""
        self.undo_stack.done[-1].home = self.path, self.name, self.stamp
        self.path, self.name = None, name
        self.status_changed.emit()

    def probe_signals(self) -> Signals:
        """What every neuron does for the probed input values, as one row."""
        plan = self.plan
        inputs = np.array([[self.probe.get(i, 0.0) for i in plan.neuron_ids[: plan.input_count]]])
        with np.errstate(all="ignore"):
            return forward(plan, self.parameters, inputs)

    def set_probe(self, values: dict[int, float]) -> None:
        self.probe = values
        self.announce_probe()

    def announce_probe(self) -> None:
        self._tell(Change.PROBE)

    def select(
        self, neurons: Iterable[int] = (), links: Iterable[Link] = (), notes: Iterable[int] = ()
    ) -> None:
        self.set_selection(Selection(frozenset(neurons), frozenset(links), frozenset(notes)))

    def set_selection(self, selection: Selection) -> None:
        selection = selection.within(self.project)
        if selection != self.selection:
            self.selection = selection
            self._tell(Change.SELECTION)

    def notify(self, text: str, level: Level = "done", *offers: Offer) -> None:
        self.noticed.emit(Notice(text, level, offers))

    def refuse(self, error: InputError, *offers: Offer) -> None:
        if isinstance(error, WithdrawnError):
            self.notify(str(error), "hint")
        else:
            self.notify(str(error), "error", *offers)

    def why_not_solve(self) -> str:
        """For the `why_not` of a command that would do an exercise for the student."""
        return SOLVES_IT if self.project.exercise else ""

    def offers_for(self, message: str) -> tuple[Offer, ...]:
        """The one-click fixes of the problem that has this message."""
        fixes = [fix for problem in self.problems if problem.message == message for fix in problem.fixes]
        return tuple((fix.title, partial(self._apply, fix)) for fix in fixes)

    def _apply(self, fix: Fix) -> None:
        self.perform(fix.title, fix.apply)

    def wait_for(self, title: str, job: Callable[[], Result]) -> Result:
        """The result of a job that may be long. It runs on a thread, so it must not touch Qt.

        After a tenth of a second the window shows its progress and a Cancel button, and takes no other
        input. Cancelling raises an `InputError` here, as soon as the job calls `workers.progress`.
        """
        return self.waiting.run(title, job)

    @property
    def is_large(self) -> bool:
        return self.project.network.edge_count >= MANY_EDGES

    def walk(self, title: str, job: Callable[[], Result], edges: int = 0) -> Result:
        """For work on the whole graph that cannot be left half done. Only a large one is waited for."""
        is_large = self.is_large or edges >= MANY_EDGES
        return self.waiting.run(title, job, can_cancel=False) if is_large else job()

    @contextmanager
    def settled(self) -> Iterator[Project]:
        """The project with the latest weights in it, to save or export. Training goes on afterwards."""
        try:
            self._announce(self._keep_training())
            yield self.project
        finally:
            self.runner.go_on(Change.NOTHING)

    @contextmanager
    def edit(self, title: str, merge: Hashable = None, *, cosmetic: bool = False) -> Iterator[Project]:
        """One undoable step. An `InputError` inside takes it back and is shown, not raised.

        Steps with equal `merge` keys join when they follow closely; with a bare `object()` they always do.
        A `cosmetic` edit changes only positions or text, and training runs on through it.
        """
        with self._turn(cosmetic) as steps:
            with recorded(self.project, title, merge) as step:
                yield self.project
            steps.append(step)

    def perform(self, title: str, change: Callable[[Project], Result]) -> Result | None:
        """An `edit` that may be long, made by way of `wait_for`. None if it was refused or cancelled."""

        def job() -> Result:
            with recorded(self.project, title) as step:
                result = change(self.project)
                progress()
            steps.append(step)
            return result

        with self._turn(cosmetic=False) as steps:
            return self.wait_for(title, job)
        return None

    @contextmanager
    def _turn(self, cosmetic: bool) -> Iterator[list[Step]]:
        """The document's turn with the project. The caller adds the step that it has made to the list."""
        trained, edited = Change.NOTHING if cosmetic else self._keep_training(), Change.NOTHING
        steps: list[Step] = []
        try:
            yield steps
        except InputError as error:
            self.refuse(error)
        else:
            for step in filter(None, steps):
                self.noticed.emit(None)
                edited = self.walk(step.title, partial(self._push, step))
        finally:
            self._announce(trained | edited)
            if not cosmetic:
                self.runner.go_on(edited)

    def _push(self, step: Step) -> Change:
        change = classify(step, self.project)
        self._follow_up(step, change)
        self.undo_stack.push(step, self.project)
        return change | (Change.WEIGHTS if "training" in step.values else Change.NOTHING)

    def _follow_up(self, step: Step, change: Change) -> None:
        project = self.project
        if "training" not in step.values and change & (Change.MODEL | Change.SETTINGS):
            same_rule = step.values.get("settings", project.settings).optimizer == project.settings.optimizer
            keeps_moments = same_rule and not change & Change.MODEL
            state = project.training
            step.set(project, "training", state.without_best() if keeps_moments else state.without_arrays())
        # A network that arrives trained, from a search or an earlier run, is not the user's drawing.
        is_trained = "start_weights" in step.values and project.start_weights is not None
        if change & Change.STRUCTURE and "drawn" not in step.values and not is_trained:
            graph, patch = project.network.graph, step.patch.neurons
            all_new = all(i in patch and patch[i] is None for i in graph)
            # Neurons that come and go with the table's columns are not the user's drawing.
            if all_new or "data" not in step.values:
                step.set(project, "drawn", not (all_new and len(graph) > 1 and project.data is not None))

    def undo(self) -> None:
        self.runner.pause()
        done, undone = self.undo_stack.done, self.undo_stack.undone
        self._swap(done, undone)
        if done and undone[-1].title == TRAINING != done[-1].title:
            self.notify(f"Took back the training since “{done[-1].title}”. Undo again for that too.", "hint")

    def redo(self) -> None:
        self.runner.pause()
        self._swap(self.undo_stack.undone, self.undo_stack.done)

    def take_back(self, merge: Hashable) -> None:
        """Cancels a gesture that is under way, and any training since, leaving nothing to redo."""
        with self.settled():
            done = self.undo_stack.done
            while any(step.merge is merge for step in done[-2:]):
                self._swap(done, [])

    def _swap(self, source: list[Step], destination: list[Step]) -> None:
        if source:
            step = source.pop()

            def swap() -> Change:
                step.swap(self.project)
                return classify(step, self.project)

            change = self.walk(step.title, swap, len(step.patch.edges))
            if step.home:
                step.home, (self.path, self.name, self.stamp) = (self.path, self.name, self.stamp), step.home
            destination.append(step)
            self.noticed.emit(None)
            self._announce(change)

    def show_training(self, state: TrainingState) -> None:
        """A snapshot of the running trainer."""
        is_first, self._live = self._live is None, state
        if is_first and session.training_encoding(self.project) is not self.project.encoding:
            self._announce(Change.DATA)
        elif is_first:
            self.status_changed.emit()
        self._tell(Change.WEIGHTS)

    def _keep_training(self) -> Change:
        """Halts the runner. What it has trained goes into the graph, as one undo step, unannounced."""
        trained = self.runner.halt()
        if trained is None:
            return Change.NOTHING
        self._live = None
        change = self.walk("Keeping the trained weights", partial(self._store, trained))
        self._forget(change)
        return change

    def _store(self, trained: Trained) -> Change:
        with recorded(self.project, TRAINING) as step:
            session.store(self.project, self.plan, trained.state)
        # Training can change only the weights of edges, so comparing them all again would be wasted.
        change = Change.WEIGHTS | classify(replace(step, patch=Patch(step.patch.neurons)), self.project)
        done = self.undo_stack.done
        if trained.follows_edit and done and "training" in done[-1].values:
            edit = done.pop()
            step.absorb(edit)
            step.title, step.merge, step.made_at = edit.title, edit.merge, edit.made_at
        elif trained.state.stop:
            change |= self._list_run(step, change)
        self.undo_stack.push(step, self.project)
        return change

    def _list_run(self, step: Step, stored: Change) -> Change:
        """A finished run joins the training's own step of undo, so the two come and go together."""
        self._forget(stored)
        if self.fitted_model is None:
            return Change.NOTHING
        step.set(self.project, "runs", with_present_run(self.project, plan=self.plan))
        return Change.LOOKS

    def _announce(self, change: Change) -> None:
        if not change:
            return
        self._forget(change)
        # What every view is about to ask for is worked out where it cannot stall the window.
        self.walk("Drawing the network", lambda: (self.model, self.shown_parameters, self.marked_problems))
        selection = self.selection.within(self.project)
        if selection != self.selection:
            self.selection, change = selection, change | Change.SELECTION
        self._tell(change)
        self.status_changed.emit()

    def _tell(self, change: Change) -> None:
        """Every view hears of one change before any hears of the next, even one that a view has made."""
        self._news.append(change)
        if len(self._news) == 1:
            try:
                for news in self._news:
                    self.changed.emit(news)
            finally:
                self._news.clear()
