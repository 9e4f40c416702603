"""The open project: its edits, undo stack, change signals and cached derived values. Views observe it, and never call each other. The document and the runner take turns with the project. While a trainer runs, its snapshots go to `show_snapshot` and the graph lags behind. Before anything reads or changes the graph, the document calls `suspend` and stores the trained weights as one undo step. It then makes the edit, emits both as one `Change`, and calls `resume`, where the runner decides whether to stay idle, continue or retrain."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.passes import Signals, forward
from neuroloom.engine.compute.schedule import Schedule, make_schedule, read_parameters
from neuroloom.engine.errors import InputError
from neuroloom.engine.evaluation.runs import with_current_run
from neuroloom.engine.functions.rounding import snap_to_zero
from neuroloom.engine.model.model import Model, make_model
from neuroloom.engine.network.graph import Link, NetworkPatch
from neuroloom.engine.project.problems import Fix, Problem, data_problems, find_problems, is_circuit
from neuroloom.engine.project.project import EXERCISE_REFUSAL, Project
from neuroloom.engine.project.scaling import table_units_converter
from neuroloom.engine.project.training_state import TrainingState
from neuroloom.engine.training import fit
from neuroloom.engine.workers import report_progress
from neuroloom.gui.document.changes import (
    Change,
    MessageAction,
    MessageLevel,
    Selection,
    StatusMessage,
    classify_change,
)
from neuroloom.gui.document.undo import TRAINING_TITLE, UndoStack, UndoStep, record_step
from neuroloom.gui.document.workers import ModalWorker, UserCancelledError


class DerivedState:
    project: Project
    _snapshot: TrainingState | None
    """The running trainer's latest snapshot."""

    @cached_property
    def plan(self) -> Schedule:
        return make_schedule(self.project.network)

    @cached_property
    def problems(self) -> list[Problem]:
        return find_problems(self.project)

    @property
    def training_blocker(self) -> str:
        """Why training cannot start, or nothing."""
        return next((problem.message for problem in self.problems if problem.is_blocking), "")

    @cached_property
    def marked_problems(self) -> list[Problem]:
        """Those worth showing unasked. A circuit of step neurons is not wrong for being hard to train."""
        if self.project.exercise and not self.project.network.edge_count:
            return []
        if not is_circuit(self.project.network) or self.project.settings.optimizer == "perceptron":
            return self.problems
        unbound = {problem.message for problem in data_problems(self.project)}
        return [one for one in self.problems if one.message in unbound or not (one.is_blocking or one.fixes)]

    @cached_property
    def resting_parameters(self) -> Floats:
        """Those in the graph."""
        return read_parameters(self.project.network, self.plan)

    @cached_property
    def _training_model(self) -> Model:
        model = fit.training_model(self.project, self.plan)
        self.resting_parameters = model.parameters  # Reading them takes a walk through the graph.
        return model

    @property
    def training_model(self) -> Model:
        """As training sees it, with the present parameters. Raises `InputError` if there is none."""
        return replace(self._training_model, parameters=self.parameters)

    @cached_property
    def _cached_model(self) -> Model | None:
        try:
            if self._snapshot is not None or fit.training_encoding(self.project) is self.project.encoding:
                return self._training_model
            return make_model(self.project.network, self.project.encoding, self.plan)
        except InputError:
            return None

    @property
    def training_state(self) -> TrainingState:
        return self._snapshot or self.project.training

    @property
    def has_random_weights(self) -> bool:
        return not (self.project.weights_matter or self.training_state.has_started)

    @property
    def parameters(self) -> Floats:
        """In the plan's order. During training these are the trainer's, and the graph lags behind."""
        return (
            self.resting_parameters
            if self._snapshot is None or self._snapshot.parameters is None
            else self._snapshot.parameters
        )

    @cached_property
    def _in_table_units(self) -> Callable[[Floats], Floats]:
        return table_units_converter(self.project, self.plan)

    @property
    def display_parameters(self) -> Floats:
        """The same in the table's own units, as they are shown and typed everywhere."""
        return self._in_table_units(snap_to_zero(self.parameters))

    @property
    def model(self) -> Model | None:
        """With the present parameters; None while the network cannot predict."""
        return self._cached_model and replace(self._cached_model, parameters=self.parameters)

    @property
    def bound_model(self) -> Model | None:
        """The model, if every input and output is bound to the project's data."""
        data, encoding, network = self.project.data, self.project.encoding, self.project.network
        if data is None or not data.targets:
            return None
        bound = encoding.inputs.keys() >= set(network.inputs) and encoding.outputs.keys() >= set(
            network.outputs
        )
        return self.model if bound else None

    @property
    def is_boolean(self) -> bool:
        """Inputs are switches: there is no table whose units they would carry."""
        data, inputs = self.project.data, self.project.encoding.inputs
        if data is not None:
            return data.is_goal
        return not any(i in self.project.network and feature.is_scaled for i, feature in inputs.items())

    def _invalidate(self, change: Change) -> None:
        for name, causes in (
            ("plan", Change.STRUCTURE),
            ("resting_parameters", Change.STRUCTURE | Change.WEIGHTS),
            ("_in_table_units", Change.STRUCTURE | Change.DATA),
            ("_training_model", Change.EDIT),
            ("_cached_model", Change.EDIT),
            ("problems", Change.EDIT),
            ("marked_problems", Change.EDIT),
        ):
            if change & causes:
                vars(self).pop(name, None)


Result = TypeVar("Result")
LARGE_NETWORK_EDGES = 30_000
"""From here on, one walk through the graph would be felt as a stall."""


class SuspendedTraining(NamedTuple):
    state: TrainingState
    is_retraining: bool
    """It was retraining for the latest edit, so the two are undone together."""


class TrainingControl(Protocol):
    @property
    def is_training(self) -> bool: ...
    def suspend(self) -> SuspendedTraining | None: ...
    def resume(self, edited: Change) -> None: ...
    def pause(self) -> None: ...


def file_stamp(path: Path | None) -> str | None:
    """Differs once the file has been written again. None if there is no file."""
    try:
        found = path.stat() if path else None
    except OSError:
        return None
    return f"{found.st_mtime_ns} {found.st_size}" if found else None


class Document(QObject, DerivedState):
    changed = Signal(object)
    """Carries a `Change`."""
    status_changed = Signal()
    """The name, the saved state or the undo stack."""
    message_posted = Signal(object)
    """Carries a `StatusMessage`, or None to take the last one back."""
    data_file_received = Signal(object)
    """Carries the path of a table or a PLA that the user opened or dropped, for its panel to load."""
    open_requested = Signal(object)
    """Carries the path of a file to open, as if from the File menu."""
    runner: TrainingControl

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.modal_worker = ModalWorker(self)
        self._news: list[Change] = []
        self._reset(Project(), None, "")

    def _reset(self, project: Project, path: Path | None, name: str) -> None:
        self.project, self.path, self.name = project, path, name or (path.stem if path else "Untitled")
        self.saved_stamp = file_stamp(path)
        """That of the file as it was opened or last saved."""
        self.sources: dict[Path | None, str] = {path: "project"}
        """The files that were read for this project, which no export may replace."""
        self.undo_stack = UndoStack()
        self.selection = Selection()
        self.input_values: dict[int, float] = {}
        """The values that the user has put on input neurons; 0 where absent."""
        self._saved_position: object = self.undo_stack.position
        self._snapshot = None
        self._invalidate(Change.EVERYTHING)

    def open(self, project: Project, path: Path | None = None, name: str = "", *, saved: bool = True) -> None:
        """`path` is where Save writes; an example or an import has none."""
        self.runner.pause()
        self._reset(project, path, name)
        if not saved:
            self._saved_position = None
        self.message_posted.emit(None)
        self._announce(Change.EVERYTHING)

    @property
    def is_modified(self) -> bool:
        return self._snapshot is not None or self._saved_position is not self.undo_stack.position

    @property
    def is_undoable_to_saved(self) -> bool:
        """Undoing every step would lead back to what is on disk."""
        return self._saved_position is self.undo_stack.base_position

    def mark_saved(self, path: Path) -> None:
        self.path, self.name, self._saved_position = path, path.stem, self.undo_stack.position
        self.saved_stamp, self.sources[path] = file_stamp(path), "project"
        self.status_changed.emit()

    def detach_from_file(self, name: str) -> None:
        """The latest edit has made another project of this one, which Save must not write over the old."""
        self.undo_stack.done[-1].previous_file = self.path, self.name, self.saved_stamp
        self.path, self.name = None, name
        self.status_changed.emit()

    def forward_input_values(self) -> Signals:
        """What every neuron does for the probed input values, as one row."""
        plan = self.plan
        inputs = np.array([[self.input_values.get(i, 0.0) for i in plan.neuron_ids[: plan.input_count]]])
        with np.errstate(all="ignore"):
            return forward(plan, self.parameters, inputs)

    def set_input_values(self, values: dict[int, float]) -> None:
        self.input_values = values
        self.emit_inspection_changed()

    def emit_inspection_changed(self) -> None:
        self._tell(Change.INSPECTION)

    def select(
        self, neurons: Iterable[int] = (), links: Iterable[Link] = (), notes: Iterable[int] = ()
    ) -> None:
        self.set_selection(Selection(frozenset(neurons), frozenset(links), frozenset(notes)))

    def set_selection(self, selection: Selection) -> None:
        selection = selection.restricted_to(self.project)
        if selection != self.selection:
            self.selection = selection
            self._tell(Change.SELECTION)

    def notify(self, text: str, level: MessageLevel = "done", *offers: MessageAction) -> None:
        self.message_posted.emit(StatusMessage(text, level, offers))

    def show_error(self, error: InputError, *offers: MessageAction) -> None:
        if isinstance(error, UserCancelledError):
            self.notify(str(error), "hint")
        else:
            self.notify(str(error), "error", *offers)

    def exercise_restriction(self) -> str:
        """For the `why_not` of a command that would do an exercise for the student."""
        return EXERCISE_REFUSAL if self.project.exercise else ""

    def fix_actions(self, message: str) -> tuple[MessageAction, ...]:
        """The one-click fixes of the problem that has this message."""
        fixes = [fix for problem in self.problems if problem.message == message for fix in problem.fixes]
        return tuple((fix.title, partial(self._apply, fix)) for fix in fixes)

    def _apply(self, fix: Fix) -> None:
        self.run_edit(fix.title, fix.apply)

    def run_modal(self, title: str, job: Callable[[], Result]) -> Result:
        """The result of a job that may be long. It runs on a thread, so it must not touch Qt.

        After a tenth of a second the window shows its progress and a Cancel button, and takes no other
        input. Cancelling raises an `InputError` here, as soon as the job calls `workers.report_progress`.
        """
        return self.modal_worker.run(title, job)

    @property
    def is_large(self) -> bool:
        return self.project.network.edge_count >= LARGE_NETWORK_EDGES

    def run_modal_if_large(self, title: str, job: Callable[[], Result], edges: int = 0) -> Result:
        """For work on the whole graph that cannot be left half done. Only a large one is waited for."""
        is_large = self.is_large or edges >= LARGE_NETWORK_EDGES
        return self.modal_worker.run(title, job, can_cancel=False) if is_large else job()

    @contextmanager
    def synced_project(self) -> Iterator[Project]:
        """The project with the latest weights in it, to save or export. Training goes on afterwards."""
        try:
            self._announce(self._keep_training())
            yield self.project
        finally:
            self.runner.resume(Change.NOTHING)

    @contextmanager
    def edit(self, title: str, merge_key: Hashable = None, *, cosmetic: bool = False) -> Iterator[Project]:
        """One undoable step. An `InputError` inside takes it back and is shown, not raised.

        Steps with equal `merge_key` keys join when they follow closely; with a bare `object()` they always do.
        A `cosmetic` edit changes only positions or text, and training runs on through it.
        """
        with self._turn(cosmetic) as steps:
            with record_step(self.project, title, merge_key) as step:
                yield self.project
            steps.append(step)

    def run_edit(self, title: str, change: Callable[[Project], Result]) -> Result | None:
        """An `edit` that may be long, made by way of `run_modal`. None if it was refused or cancelled."""

        def job() -> Result:
            with record_step(self.project, title) as step:
                result = change(self.project)
                report_progress()
            steps.append(step)
            return result

        with self._turn(cosmetic=False) as steps:
            return self.run_modal(title, job)
        return None

    @contextmanager
    def _turn(self, cosmetic: bool) -> Iterator[list[UndoStep]]:
        """The document's turn with the project. The caller adds the step that it has made to the list."""
        trained, edited = Change.NOTHING if cosmetic else self._keep_training(), Change.NOTHING
        steps: list[UndoStep] = []
        try:
            yield steps
        except InputError as error:
            self.show_error(error)
        else:
            for step in filter(None, steps):
                self.message_posted.emit(None)
                edited = self.run_modal_if_large(step.title, partial(self._push, step))
        finally:
            self._announce(trained | edited)
            if not cosmetic:
                self.runner.resume(edited)

    def _push(self, step: UndoStep) -> Change:
        change = classify_change(step, self.project)
        self._follow_up(step, change)
        self.undo_stack.push(step, self.project)
        return change | (Change.WEIGHTS if "training" in step.values else Change.NOTHING)

    def _follow_up(self, step: UndoStep, change: Change) -> None:
        project = self.project
        if "training" not in step.values and change & (Change.MODEL | Change.SETTINGS):
            same_rule = step.values.get("settings", project.settings).optimizer == project.settings.optimizer
            keeps_moments = same_rule and not change & Change.MODEL
            state = project.training
            step.set_field(
                project, "training", state.without_best() if keeps_moments else state.without_arrays()
            )
        # A network that arrives trained, from a search or an earlier run, is not the user's drawing.
        is_trained = "start_weights" in step.values and project.start_weights is not None
        if change & Change.STRUCTURE and "drawn" not in step.values and not is_trained:
            graph, patch = project.network.graph, step.patch.neurons
            all_new = all(i in patch and patch[i] is None for i in graph)
            # Neurons that come and go with the table's columns are not the user's drawing.
            if all_new or "data" not in step.values:
                step.set_field(
                    project, "drawn", not (all_new and len(graph) > 1 and project.data is not None)
                )

    def undo(self) -> None:
        self.runner.pause()
        done, undone = self.undo_stack.done, self.undo_stack.undone
        self._swap(done, undone)
        if done and undone[-1].title == TRAINING_TITLE != done[-1].title:
            self.notify(f"Took back the training since “{done[-1].title}”. Undo again for that too.", "hint")

    def redo(self) -> None:
        self.runner.pause()
        self._swap(self.undo_stack.undone, self.undo_stack.done)

    def cancel_edit(self, merge_key: Hashable) -> None:
        """Cancels a gesture that is under way, and any training since, leaving nothing to redo."""
        with self.synced_project():
            done = self.undo_stack.done
            while any(step.merge_key is merge_key for step in done[-2:]):
                self._swap(done, [])

    def _swap(self, source: list[UndoStep], destination: list[UndoStep]) -> None:
        if source:
            step = source.pop()

            def swap() -> Change:
                step.swap(self.project)
                return classify_change(step, self.project)

            change = self.run_modal_if_large(step.title, swap, len(step.patch.edges))
            if step.previous_file:
                step.previous_file, (self.path, self.name, self.saved_stamp) = (
                    (self.path, self.name, self.saved_stamp),
                    step.previous_file,
                )
            destination.append(step)
            self.message_posted.emit(None)
            self._announce(change)

    def show_snapshot(self, state: TrainingState) -> None:
        """A snapshot of the running trainer."""
        is_first, self._snapshot = self._snapshot is None, state
        if is_first and fit.training_encoding(self.project) is not self.project.encoding:
            self._announce(Change.DATA)
        elif is_first:
            self.status_changed.emit()
        self._tell(Change.WEIGHTS)

    def _keep_training(self) -> Change:
        """Halts the runner. What it has trained goes into the graph, as one undo step, unannounced."""
        trained = self.runner.suspend()
        if trained is None:
            return Change.NOTHING
        self._snapshot = None
        change = self.run_modal_if_large("Keeping the trained weights", partial(self._store, trained))
        self._invalidate(change)
        return change

    def _store(self, trained: SuspendedTraining) -> Change:
        with record_step(self.project, TRAINING_TITLE) as step:
            fit.store_result(self.project, self.plan, trained.state)
        # Training can change only the weights of edges, so comparing them all again would be wasted.
        change = Change.WEIGHTS | classify_change(
            replace(step, patch=NetworkPatch(step.patch.neurons)), self.project
        )
        done = self.undo_stack.done
        if trained.is_retraining and done and "training" in done[-1].values:
            edit = done.pop()
            step.merge_with(edit)
            step.title, step.merge_key, step.timestamp = edit.title, edit.merge_key, edit.timestamp
        elif trained.state.stop:
            change |= self._list_run(step, change)
        self.undo_stack.push(step, self.project)
        return change

    def _list_run(self, step: UndoStep, stored: Change) -> Change:
        """A finished run joins the training's own step of undo, so the two come and go together."""
        self._invalidate(stored)
        if self.bound_model is None:
            return Change.NOTHING
        step.set_field(self.project, "runs", with_current_run(self.project, plan=self.plan))
        return Change.APPEARANCE

    def _announce(self, change: Change) -> None:
        if not change:
            return
        self._invalidate(change)
        # What every view is about to ask for is worked out where it cannot stall the window.
        self.run_modal_if_large(
            "Drawing the network", lambda: (self.model, self.display_parameters, self.marked_problems)
        )
        selection = self.selection.restricted_to(self.project)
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
